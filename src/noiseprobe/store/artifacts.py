"""Immutable artifacts, addressed by their checksum and optionally indexed by a key: the digest of their inputs."""

from collections.abc import Callable
from typing import NewType, TypeVar

from pydantic import BaseModel, TypeAdapter

from noiseprobe.errors import NoiseprobeError
from noiseprobe.store.backend import Backend
from noiseprobe.store.layout import BLOBS_DIRECTORY, KEYS_DIRECTORY
from noiseprobe.utils.hashing import hash_bytes, hash_values
from noiseprobe.versions import compute_code_digest

Ref = NewType("Ref", str)  # the SHA-256 of an artifact's bytes
RecordT = TypeVar("RecordT", bound=BaseModel)
T = TypeVar("T")


class Store:
    """A content-addressed store that verifies the checksum of every artifact that it reads."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def put(self, data: bytes) -> Ref:
        ref = Ref(hash_bytes(data))
        if not self.contains(ref):
            self.backend.create(_get_blob_name(ref), data)
        return ref

    def get(self, ref: Ref) -> bytes:
        data = self._read_verified_blob(ref)
        if data is None:
            raise NoiseprobeError(f"{self.get_uri(ref)} is missing or corrupt. Run the audit again to rebuild it.")
        return data

    def contains(self, ref: Ref) -> bool:
        return self._read_verified_blob(ref) is not None

    def get_uri(self, ref: Ref) -> str:
        return f"{self.backend.location}/{_get_blob_name(ref)}"

    def put_record(self, record: BaseModel) -> Ref:
        return self.put(record.model_dump_json().encode())

    def get_record(self, ref: Ref, record_type: type[RecordT]) -> RecordT:
        return record_type.model_validate_json(self.get(ref))

    def find_ref(self, key: str) -> Ref | None:
        """Return the artifact under `key`, or None. The key of a corrupt artifact is deleted, so it is recomputed."""
        digest = self.backend.read(_get_key_name(key))
        if digest is None:
            return None
        ref = Ref(digest.hex())
        if ref and self.contains(ref):
            return ref
        self.backend.delete(_get_key_name(key))
        return None

    def put_if_absent(self, key: str, data: bytes) -> Ref:
        """Store `data` under `key`, unless the key exists. Concurrent writers all get the first writer's ref."""
        ref = self.put(data)
        self.backend.create(_get_key_name(key), bytes.fromhex(ref))
        stored_digest = self.backend.read(_get_key_name(key))
        return Ref(stored_digest.hex()) if stored_digest else ref

    def get_or_compute(self, inputs: object, value_type: type[T], compute: Callable[[], T]) -> T:
        """Return the cached result of `compute`, keyed by `inputs` and the digest of noiseprobe's source code.

        It is meant for small JSON-serializable values whose computation needs libraries that are slow to import.
        """
        key, codec = hash_values("recalled", inputs, compute_code_digest()), TypeAdapter(value_type)
        ref = self.find_ref(key) or self.put_if_absent(key, codec.dump_json(compute()))
        return codec.validate_json(self.get(ref))

    def _read_verified_blob(self, ref: Ref) -> bytes | None:
        """Return the blob, or None if it is missing or corrupt. A corrupt blob is deleted."""
        data = self.backend.read(_get_blob_name(ref))
        if data is not None and hash_bytes(data) != ref:
            self.backend.delete(_get_blob_name(ref))
            return None
        return data


def _get_blob_name(ref: Ref) -> str:
    return f"{BLOBS_DIRECTORY}/{ref}"


def _get_key_name(key: str) -> str:
    return f"{KEYS_DIRECTORY}/{key}"
