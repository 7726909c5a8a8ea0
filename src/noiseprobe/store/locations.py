"""Operations on locations, which are local paths or `s3://` URIs."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from noiseprobe.config.model_names import split_model_name
from noiseprobe.errors import InputError
from noiseprobe.store.s3 import S3Directory
from noiseprobe.utils.files import create_private_directory
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE

LISTING_SUFFIXES = (".json", ".jsonl", ".toml", ".txt", ".csv", ".tsv", ".token")
DOWNLOAD_DIRECTORY_PREFIX = "noiseprobe-"  # of the temporary directory of a `DownloadCache`


def is_model_version(location: str) -> bool:
    """Return whether `location` is in MLflow's model registry. A logged model, `models:/m-ID`, or a stack is not."""
    is_logged_model = re.fullmatch(r"models:/m-[0-9a-f]+", location)
    return location.startswith("models:/") and not is_logged_model and len(split_model_name(location)) == 1


def get_image_directory(location: str) -> str | None:
    """Return the image directory of a caption list or a dataset.toml. COCO keeps its lists in `annotations`."""
    if not location.lower().endswith(LISTING_SUFFIXES):
        return None
    return re.sub(r"(/annotations)?/[^/]*$", "", location) or "/"


def is_confined(path: Path) -> bool:
    """Return whether the file `path` may name only files beneath its directory: in a pod, or if it is a download."""
    temporary_directory = Path(tempfile.gettempdir()).resolve()
    return bool(os.environ.get(LOG_DIRECTORY_VARIABLE)) or any(
        directory.parent == temporary_directory and directory.name.startswith(DOWNLOAD_DIRECTORY_PREFIX)
        for directory in path.resolve().parents
    )


def is_s3_uri(location: str) -> bool:
    """Return whether `location` is on S3. Any other URI scheme raises `InputError`."""
    if "://" in location and not location.startswith("s3://"):
        raise InputError(f"{location}: only local paths and s3:// URIs are supported")
    return location.startswith("s3://")


def is_s3_object(location: str) -> bool:
    parent, _, name = location.rpartition("/")
    try:
        return is_s3_uri(parent) and bool(S3Directory(parent).find_object_version(name))
    except InputError as error:
        raise type(error)(str(error).replace(parent, location, 1)) from None


def normalize_location(location: str) -> str:
    """Return the canonical form of `location`, which is independent of the working directory."""
    return location.rstrip("/") if is_s3_uri(location) else str(Path(location).expanduser().resolve())


def are_nested(first_location: str, second_location: str) -> bool:
    """Return whether two normalized locations are equal, or one contains the other."""
    outer, inner = sorted((f"{first_location}/", f"{second_location}/"))
    return inner.startswith(outer)


def list_file_versions(location: str) -> dict[str, str]:
    """Return a version string for each file name, which changes with the file. No file content is read."""
    location = get_image_directory(normalize_location(location)) or location
    if is_s3_uri(location):
        parent, _, name = location.rstrip("/").rpartition("/")
        version = is_s3_uri(parent) and S3Directory(parent).find_object_version(name)
        return {name: version} if version else S3Directory(location).list_object_versions()
    root = Path(location).expanduser()
    stats = {path.relative_to(root).as_posix(): path.stat() for path in (root, *root.rglob("*")) if path.is_file()}
    return {name: f"{stat.st_size} {stat.st_mtime_ns}" for name, stat in stats.items()}


def find_file(location: str) -> bytes | None:
    """Return the content of the file at `location`, or None if there is none."""
    if is_s3_uri(location):
        directory, _, name = location.rpartition("/")
        return S3Directory(directory).read(name)
    path = Path(location).expanduser()
    return path.read_bytes() if path.is_file() else None


def read_file(location: str) -> bytes:
    if (data := find_file(location)) is None:
        raise InputError(f"{location}: file not found")
    return data


def copy_directory(directory: Path, location: str) -> None:
    if is_s3_uri(location):
        S3Directory(location).upload_all(directory)
    else:
        shutil.copytree(directory, create_private_directory(Path(location).expanduser()), dirs_exist_ok=True)
