"""The content-addressed store through which the steps exchange artifacts."""

import os
from pathlib import Path

import platformdirs

from noiseprobe.store.artifacts import Ref, Store
from noiseprobe.store.local import LocalDirectory
from noiseprobe.store.locations import is_s3_uri, normalize_location
from noiseprobe.store.s3 import S3Directory

__all__ = ["Ref", "Store", "open_store"]


def open_store(location: str | None = None) -> Store:
    """Open the store at `location`, which defaults to $NOISEPROBE_STORE and then to the user's cache directory."""
    default_location = os.environ.get("NOISEPROBE_STORE") or str(platformdirs.user_cache_path("noiseprobe") / "store")
    location = normalize_location(location or default_location)
    return Store(S3Directory(location) if is_s3_uri(location) else LocalDirectory(Path(location)))
