"""Lookup of the local file or directory for a path or a Hugging Face Hub id."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from noiseprobe.errors import InfrastructureError, InputError, NoiseprobeError, ResourceAccessError
from noiseprobe.models.formats.model_files import INDEX_FILE, WEIGHT_SUFFIXES
from noiseprobe.utils.resource_errors import detect_resource_errors, iter_causes
from noiseprobe.utils.retries import TransientError, is_transient_status, retry_request

HUB_ID_PATTERN = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w.-]+)?")
NON_WEIGHT_PATTERNS = ["*.json", "README.md", "config.yaml", "*merges.txt", "*vocab.txt", "*.model", "*.jinja"]


def locate_model(name: str, networks: Sequence[str]) -> tuple[str, Path]:
    """Find a local model, or download one from the Hub.

    Args:
        name: A path, or a Hub id with an optional `@revision`.
        networks: The parts whose weights are downloaded.

    Returns:
        An immutable name (an absolute path, or a Hub id with its commit) and the local path.
    """
    path = Path(name).expanduser()
    if path.exists():
        # A file in the Hub's cache is a symlink to a blob. Resolving it would lose its name and its sibling files.
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        return str(path), path
    # A mistyped path such as `models/final` must not download an unrelated Hub repository of that name.
    is_file_name = path.suffix.lower() in WEIGHT_SUFFIXES
    if not HUB_ID_PATTERN.fullmatch(name) or path.parent.is_dir() or is_file_name:
        raise InputError(f"{name}: no such model {'file' if is_file_name else 'directory'}")
    repository, _, revision = name.partition("@")

    def attempt_download() -> Path:
        try:
            with detect_resource_errors():
                return _download_snapshot(repository, revision or None, networks)
        except InfrastructureError:
            raise
        except Exception as error:  # the Hub client raises its HTTP library's errors as well as its own
            cause = str(error).strip().partition("\n")[0]
            message = f"{name}: no such model directory, and the download from the Hugging Face Hub failed: {cause}"
            raise _classify_hub_error(error)(message) from None

    directory = retry_request(attempt_download)
    return f"{repository}@{directory.name}", directory


def _classify_hub_error(error: Exception) -> type[NoiseprobeError]:
    """Select the error type by the root cause, which `snapshot_download` wraps in `LocalEntryNotFoundError`."""
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

    for cause in iter_causes(error):
        if isinstance(cause, HFValidationError):
            return InputError
        if isinstance(cause, OfflineModeIsEnabled | PermissionError):
            return ResourceAccessError
        if isinstance(cause, HfHubHTTPError) and not is_transient_status(cause.response.status_code):
            return InputError if cause.response.status_code == 404 else ResourceAccessError
    return TransientError


def _download_snapshot(repository: str, revision: str | None, networks: Sequence[str]) -> Path:
    """Download the configs and one variant of each of `networks`. A whole repository can be ten times as large."""
    from huggingface_hub import snapshot_download

    prefixes = [f"{part}/" for part in networks]
    root_prefixes = [""] if "unet" in networks else []
    patterns = NON_WEIGHT_PATTERNS + _list_weight_patterns(root_prefixes + prefixes, "")
    directory = Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    commit = directory.name
    if missing_prefixes := [
        prefix
        for prefix in prefixes
        if (directory / prefix).is_dir() and not any((directory / prefix).glob("*.safetensors"))
    ]:
        snapshot_download(repository, revision=commit, allow_patterns=_list_weight_patterns(missing_prefixes, ".fp16"))
    if not (directory / INDEX_FILE).is_file() and not any(directory.glob("*.safetensors")):
        # The repository is presumably an adapter, whose file can have any name.
        snapshot_download(repository, revision=commit, allow_patterns="*.safetensors", ignore_patterns="*/*")
    return directory


def _list_weight_patterns(prefixes: Iterable[str], variant: str) -> list[str]:
    return [
        f"{prefix}{stem}{variant}{shard_suffix}.safetensors"
        for prefix in prefixes
        for stem in ("diffusion_pytorch_model", "model", "adapter_model")
        for shard_suffix in ("", "-*-of-*")
    ]
