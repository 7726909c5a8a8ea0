"""Local copies of datasets and models that are stored on S3 or in a zip archive."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from noiseprobe.errors import InputError
from noiseprobe.store.layout import SPLIT_RECORD_FILE
from noiseprobe.store.locations import (
    DOWNLOAD_DIRECTORY_PREFIX,
    get_image_directory,
    is_s3_object,
    is_s3_uri,
    normalize_location,
)
from noiseprobe.store.s3 import S3Directory
from noiseprobe.store.zip_extraction import extract_zip, is_archive
from noiseprobe.utils.files import delete_files
from noiseprobe.utils.path_aliases import add_path_alias, remove_path_alias
from noiseprobe.utils.redaction import mark_private


class DownloadCache:
    """Downloads or extracts each location once, into a private temporary directory that is deleted on exit.

    An `InputError` that leaves the context names the original locations instead of the temporary paths.
    """

    def __init__(self) -> None:
        self._root = tempfile.TemporaryDirectory(prefix=DOWNLOAD_DIRECTORY_PREFIX)
        self._paths: dict[str, Path] = {}
        self._archive_roots: dict[Path, Path] = {}
        self._archive_locations: dict[Path, str] = {}  # by output directory

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _error_type: object, error: BaseException | None, _traceback: object) -> None:
        for directory in self._archive_locations:
            remove_path_alias(directory)
            delete_files(directory)
        self._root.cleanup()
        if isinstance(error, InputError):
            raise type(error)(*map(self.restore_locations, error.problems)) from None

    def create_scratch_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._root.name)).resolve()

    def fetch_dataset(self, location: str) -> Path:
        """Return the local path of a dataset, and exclude errors about its files from a pod's log.

        For a zip archive, the path is that of the extracted directory.
        """
        _mark_dataset_private(location.rstrip("/"), normalize_location(location))
        path = self.fetch_path(location)
        _mark_dataset_private(str(path), str(path.absolute()))
        if archive_path := next(filter(is_archive, path.parents), None):
            raise InputError(f"{location}: a path inside an archive is not supported; extract {archive_path}")
        if is_archive(path) and path not in self._archive_roots:
            self._archive_roots[path] = self._extract_archive(location.rstrip("/"), path)
        return self._archive_roots.get(path, path)

    def fetch_path(self, location: str, sibling_names: Sequence[str] = ()) -> Path:
        """Return the local path of a directory or file. A download keeps its base name, which may be a caption.

        If `location` is a single S3 object, those of `sibling_names` that exist are downloaded next to it.
        """
        if not is_s3_uri(location):
            return Path(location).expanduser()
        location = location.rstrip("/")
        if location not in self._paths:
            parent, _, name = location.rpartition("/")
            if name in (".", ".."):
                raise InputError(f"{location}: an S3 URI must not end in '.' or '..'")
            if image_directory := get_image_directory(location):
                return self.fetch_path(image_directory) / location.removeprefix(f"{image_directory}/")
            path = self.create_scratch_directory() / name
            if is_s3_object(location):
                directory = S3Directory(parent)
                for object_name in (name, *filter(directory.find_object_version, sibling_names)):
                    directory.download(object_name, path.with_name(object_name))
            else:
                S3Directory(location).download_all(path)
            self._paths[location] = path
        return self._paths[location]

    def get_or_download(self, location: str, download: Callable[[], Path]) -> Path:
        """Return the cached path of `location`, which another service provides. `download` runs on a cache miss."""
        if location not in self._paths:
            self._paths[location] = download()
        return self._paths[location]

    def restore_locations(self, message: str) -> str:
        """Replace each temporary path in `message` with the location that it was downloaded or extracted from."""
        for directory, location in self._archive_locations.items():
            message = message.replace(str(directory), location)
        for location, path in self._paths.items():
            message = message.replace(str(path), location)
        return message

    def _extract_archive(self, location: str, path: Path) -> Path:
        """Extract into a directory that is named after the archive, because that name may be a caption."""
        directory = self.create_scratch_directory() / (path.stem.lstrip(".") or "archive")
        mark_private(str(directory))
        self._archive_locations[directory] = location
        add_path_alias(directory, location)
        root = extract_zip(path, directory)
        if (record_path := path.with_name(SPLIT_RECORD_FILE)).is_file():  # it applies to the directory that was zipped
            shutil.copyfile(record_path, root.with_name(SPLIT_RECORD_FILE))
        return root


def _mark_dataset_private(*locations: str) -> None:
    """The scheme is dropped, because an S3 server names an object as `bucket/key` in its errors."""
    directories = filter(None, map(get_image_directory, locations))
    mark_private(*(location.removeprefix("s3://") for location in (*locations, *directories)))
