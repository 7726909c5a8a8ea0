"""Lookup of an extractor in the Hub's local cache, so that an audit that has used it once needs no network."""

from pathlib import Path

from noiseprobe.models.formats.model_files import CONFIG_FILE
from noiseprobe.models.hub import HUB_ID_PATTERN

EXTRACTOR_FILES = (CONFIG_FILE, "preprocessor_config.json", "model.safetensors")


def is_hub_id(location: str) -> bool:
    return bool(HUB_ID_PATTERN.fullmatch(location)) and not Path(location).parent.is_dir()


def find_cached_extractor(location: str) -> Path | None:
    """Return the cached snapshot, whose name is its commit, if `location` is a Hub id and all files are cached."""
    if not is_hub_id(location):
        return None
    from huggingface_hub import try_to_load_from_cache

    repository, _, revision = location.partition("@")
    try:
        paths = [try_to_load_from_cache(repository, name, revision=revision or None) for name in EXTRACTOR_FILES]
    except (OSError, ValueError):  # an unreadable cache or an invalid id, which a download then reports
        return None
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None
