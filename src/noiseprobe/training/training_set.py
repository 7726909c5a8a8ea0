"""The fingerprint of a fine-tune, and the stored digests of its training images.

The training record holds only a count and one hash of the whole set, because it is distributed with the weights.
The digest of each image is kept in the private store, as is the salt of a DP-SGD model's fingerprint.
"""

import hmac
import json
from collections.abc import Iterable, Mapping
from typing import Any

from noiseprobe.store import Store
from noiseprobe.training.config import TrainingConfig
from noiseprobe.utils.hashing import hash_values


def compute_fingerprint(base_digest: str, image_digests: Iterable[str], config: TrainingConfig) -> str:
    """Return the hash of a fine-tune's base model, training set and configuration."""
    return hash_values(base_digest, sorted(image_digests), config.get_fingerprint_fields())


def compute_salted_fingerprint(fingerprint: str, groups: Iterable[tuple[str, str]], salt: str) -> str:
    """Return a fingerprint that also covers each image's (digest, group), and that reveals nothing without `salt`."""
    return hmac.digest(salt.encode(), hash_values(fingerprint, sorted(groups)).encode(), "sha256").hex()


def has_salted_fingerprint(record: Mapping[str, Any]) -> bool:
    return record.get("privacy") is not None


def matches_fingerprint(record: Mapping[str, Any], image_digests: Iterable[str]) -> bool:
    """Return whether `image_digests` are exactly the training set of the model with this noiseprobe.json.

    A salted fingerprint matches no set; use `find_training_set` for it.
    """
    if has_salted_fingerprint(record):
        return False
    # A snapshot records its own step count, and shares the fingerprint of the whole run.
    config = TrainingConfig.model_validate({**record, "steps": record.get("total_steps", record.get("steps"))})
    return bool(compute_fingerprint(record["base"]["digest"], image_digests, config) == record["fingerprint"])


def save_training_set(store: Store, fingerprint: str, image_digests: Iterable[str], salt: str | None = None) -> None:
    """Store `image_digests` and `salt` under the fine-tune's `fingerprint`, unless they are already stored."""
    content = {"format_version": 1, "image_digests": sorted(image_digests), **({"salt": salt} if salt else {})}
    store.put_if_absent(_compute_store_key(fingerprint), json.dumps(content).encode())


def find_training_set(store: Store, fingerprint: str) -> set[str] | None:
    """Return the image digests that are stored under `fingerprint`, or None if there are none."""
    ref = store.find_ref(_compute_store_key(fingerprint))
    return set(json.loads(store.get(ref))["image_digests"]) if ref else None


def find_salt(store: Store, fingerprint: str) -> str | None:
    """Return the salt that is stored under `fingerprint`, or None if there is none."""
    ref = store.find_ref(_compute_store_key(fingerprint))
    return json.loads(store.get(ref)).get("salt") if ref else None


def _compute_store_key(fingerprint: str) -> str:
    return hash_values("training set", fingerprint)
