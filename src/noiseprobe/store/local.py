"""A store backend in a local directory."""

from contextlib import suppress
from pathlib import Path

from noiseprobe.errors import InputError
from noiseprobe.store.backend import ObjectMetadata
from noiseprobe.utils.files import create_private_directory, create_temporary_file


class LocalDirectory:
    """A `Backend` whose objects are owner-only files under `root`."""

    def __init__(self, root: Path) -> None:
        try:
            self.root = create_private_directory(root)
        except OSError as error:
            raise InputError(f"{root}: cannot be used as the store: {error.strerror}") from None

    @property
    def location(self) -> str:
        return str(self.root)

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def create(self, name: str, data: bytes) -> None:
        with create_temporary_file(self.root / name) as temporary_path, suppress(FileExistsError):
            temporary_path.write_bytes(data)
            # A hard link, unlike a rename, fails if the name exists.
            (self.root / name).hardlink_to(temporary_path)

    def list_metadata(self, directory: str) -> dict[str, ObjectMetadata]:
        stats = {path: path.stat() for path in (self.root / directory).rglob("*") if path.is_file()}
        return {
            path.relative_to(self.root / directory).as_posix(): ObjectMetadata(stat.st_size, stat.st_mtime)
            for path, stat in stats.items()
        }

    def delete(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)
