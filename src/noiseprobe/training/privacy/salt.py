"""The secret that keeps the fingerprint of a DP-SGD model from being a test of its training set.

The fingerprint is distributed with the weights. The salt is only in the store and in the checkpoint.
"""

import secrets

from noiseprobe.config.spec import FinetuneSpec
from noiseprobe.store import Store
from noiseprobe.training.checkpoints import read_stored_record
from noiseprobe.training.training_set import find_salt
from noiseprobe.utils.hashing import hash_values

SALT_FIELD = "salt"  # in the checkpoint's record


def resolve_salt(spec: FinetuneSpec, store: Store, unsalted_fingerprint: str) -> str:
    """Return the salt of the checkpoint or model in `spec.out`, or else a random one that a retry gets again."""
    record = read_stored_record(spec.out) or {}
    if salt := record.get(SALT_FIELD) or find_salt(store, str(record.get("fingerprint"))):
        return str(salt)
    # Runs with different destinations have different noise, so they must not share a fingerprint.
    key = hash_values("salt", unsalted_fingerprint, (spec.run and spec.run.key) or str(spec.out.resolve()))
    return store.get(store.find_ref(key) or store.put_if_absent(key, secrets.token_hex(32).encode())).decode()
