"""SHA-256 digests of bytes and of plain values, and seeds derived from them."""

import hashlib
import json


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_values(*values: object) -> str:
    """Return the digest of JSON-serializable `values`, independent of the order of dictionary keys."""
    return hash_bytes(json.dumps(values, sort_keys=True).encode())


def derive_seed(*values: object) -> int:
    """Return a 60-bit seed that depends only on `values`."""
    return int(hash_values(*values)[:15], 16)
