"""The interface between the store and a local directory or an S3 bucket."""

from typing import NamedTuple, Protocol


class ObjectMetadata(NamedTuple):
    size: int
    modified_time: float  # Unix time in seconds


class Backend(Protocol):
    """Storage for immutable objects with slash-separated names, relative to `location`."""

    @property
    def location(self) -> str:
        """The absolute path or URI of the root directory."""

    def read(self, name: str) -> bytes | None:
        """Return the content of the object `name`, or None if it does not exist."""

    def create(self, name: str, data: bytes) -> None:
        """Write `data` atomically. If the object `name` exists, leave it unchanged and do not raise."""

    def list_metadata(self, directory: str) -> dict[str, ObjectMetadata]:
        """List the objects under `directory`, recursively.

        Returns:
            The metadata of each object, by its name relative to `directory`.
        """

    def delete(self, name: str) -> None:
        """Delete the object `name`, if it exists."""
