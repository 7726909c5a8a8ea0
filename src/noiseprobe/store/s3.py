"""Access to any S3 service through the minio client, for the store, datasets and models."""

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import urllib3
from minio import Minio
from minio.credentials.providers import AWSConfigProvider, ChainedProvider, EnvAWSProvider, Provider, StaticProvider
from minio.datatypes import Object
from minio.error import InvalidResponseError, S3Error, ServerError

from noiseprobe.errors import InfrastructureError, InputError, ResourceAccessError
from noiseprobe.store.backend import ObjectMetadata
from noiseprobe.utils.files import create_temporary_file
from noiseprobe.utils.progress import track_progress
from noiseprobe.utils.retries import TransientError, is_transient_status, retry_request
from noiseprobe.utils.thread_pool import DaemonThreadPool

MAX_OBJECTS = 300_000
TRANSFER_THREADS = 8
ENDPOINT_VARIABLES = ("NOISEPROBE_S3_ENDPOINT", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "MLFLOW_S3_ENDPOINT_URL")
TRANSIENT_CODES = ("RequestTimeout", "OperationAborted")  # AWS sends these with the statuses 400 and 409
# These describe the URI. Any other client error describes this machine's credentials, region or clock.
LOCATION_CODES = ("NoSuchBucket", "NoSuchKey", "InvalidBucketName", "KeyTooLongError", "XMinioInvalidResourceName")

T = TypeVar("T")


class S3Directory:
    """The objects under `s3://bucket/prefix`. It implements `Backend`, and retries transient errors."""

    def __init__(self, uri: str) -> None:
        self.location = uri.rstrip("/")
        self.bucket, _, self.prefix = f"{self.location.removeprefix('s3://')}/".partition("/")
        self.endpoint = next(filter(None, map(os.environ.get, ENDPOINT_VARIABLES)), "https://s3.amazonaws.com")
        endpoint_url = urlsplit(self.endpoint)
        if endpoint_url.scheme not in ("http", "https"):
            raise ResourceAccessError(f"the S3 endpoint {self.endpoint!r} must start with http:// or https://")
        # The client's built-in retries stop after six seconds, and do not cover an interrupted download.
        self.http = urllib3.PoolManager(
            timeout=urllib3.Timeout(connect=10, read=60), retries=False, maxsize=TRANSFER_THREADS
        )
        self.client = Minio(
            endpoint_url.netloc,
            secure=endpoint_url.scheme == "https",
            region=os.environ.get("NOISEPROBE_S3_REGION") or os.environ.get("AWS_REGION") or None,
            credentials=_create_credential_provider(),
            http_client=self.http,
        )

    def read(self, name: str) -> bytes | None:
        def read_object() -> bytes | None:
            try:
                return self.client.get_object(self.bucket, self.prefix + name).data
            except S3Error as error:
                if error.code == "NoSuchKey":
                    return None
                raise

        return self._send_request(read_object)

    def create(self, name: str, data: bytes) -> None:
        def create_object() -> None:
            # `put_object` cannot send this header, and would overwrite.
            url = self.client.get_presigned_url("PUT", self.bucket, self.prefix + name)
            response = self.http.request("PUT", url, body=data, headers={"If-None-Match": "*"})
            status = response.status
            is_timeout = status == 400 and b"<Code>RequestTimeout</Code>" in response.data
            if status == 409 or is_timeout or is_transient_status(status):  # 409: a concurrent write is in progress
                raise ServerError(f"HTTP status {status}", status)
            if status not in (200, 412):
                raise InfrastructureError(f"{self.location}: {self.endpoint} rejected a write (HTTP status {status})")

        self._send_request(create_object)

    def delete(self, name: str) -> None:
        self._send_request(lambda: self.client.remove_object(self.bucket, self.prefix + name))

    def find_object_version(self, name: str) -> str | None:
        """Return the version string of the object with exactly this `name`, or None if there is none."""

        def find_version() -> str | None:
            item = next(iter(self.client.list_objects(self.bucket, self.prefix + name)), None)
            return _format_version(item) if item and item.object_name == self.prefix + name else None

        return self._send_request(find_version)

    def list_object_versions(self) -> dict[str, str]:
        """Return the version string of each object, by name."""

        def list_versions() -> dict[str, str]:
            objects = islice(self.client.list_objects(self.bucket, self.prefix, recursive=True), MAX_OBJECTS + 1)
            return {
                str(item.object_name).removeprefix(self.prefix): _format_version(item)
                for item in objects
                if not item.is_dir
            }

        versions = self._send_request(list_versions)
        if len(versions) > MAX_OBJECTS:
            raise InputError(f"{self.location}: a directory must contain at most {MAX_OBJECTS:,} objects")
        return {name: version for name, version in versions.items() if name}

    def list_metadata(self, directory: str) -> dict[str, ObjectMetadata]:
        prefix = f"{self.prefix}{directory}/"
        objects = self._send_request(lambda: list(self.client.list_objects(self.bucket, prefix, recursive=True)))
        return {
            str(item.object_name).removeprefix(prefix): ObjectMetadata(item.size or 0, item.last_modified.timestamp())
            for item in objects
            if item.last_modified
        }

    def download(self, name: str, path: Path) -> None:
        def download_object() -> None:
            with create_temporary_file(path) as temporary_path:
                with temporary_path.open("wb") as file:
                    file.writelines(self.client.get_object(self.bucket, self.prefix + name).stream(2**20))
                temporary_path.replace(path)

        self._send_request(download_object)

    def upload(self, path: Path, name: str) -> None:
        self._send_request(lambda: self.client.fput_object(self.bucket, self.prefix + name, str(path)))

    def download_all(self, directory: Path) -> None:
        names = list(self.list_object_versions())
        if not names:
            raise InputError(f"{self.location}: directory not found or empty")
        if unsafe_names := [name for name in names if name.startswith("/") or ".." in name.split("/")]:
            raise InputError(f"{self.location}: the object name {unsafe_names[0]!r} points outside the directory")
        _transfer_files(f"downloading {len(names):,} files", names, lambda name: self.download(name, directory / name))

    def upload_all(self, directory: Path) -> None:
        names = [path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file()]
        _transfer_files(f"uploading {len(names):,} files", names, lambda name: self.upload(directory / name, name))

    def _send_request(self, request: Callable[[], T]) -> T:
        """Call `request`, and retry it while the server is unreachable, throttling or failing."""

        def attempt_request() -> T:
            try:
                return request()
            except S3Error as error:
                if not is_transient_status(error.response.status) and error.code not in TRANSIENT_CODES:
                    error_type = InputError if error.code in LOCATION_CODES else ResourceAccessError
                    raise error_type(
                        f"{self.location}: {self.endpoint} returned the S3 error {error.code}: {error.message}"
                    ) from None
                cause = str(error.code)
            except (urllib3.exceptions.HTTPError, ServerError, InvalidResponseError) as error:
                cause = type(error).__name__  # its message may contain a signed URL
            except ValueError as error:  # an invalid bucket or object name
                raise InputError(f"{self.location}: {error}") from None
            raise TransientError(f"{self.location}: cannot reach {self.endpoint} ({cause})")

        return retry_request(attempt_request)


def _format_version(item: Object) -> str:
    """Return a string that changes when the object is overwritten with different content."""
    return f"{item.size} {item.etag}"


def _create_credential_provider() -> Provider:
    # NOISEPROBE_S3_* takes precedence, because in a Kubeflow pod AWS_* belongs to Kubeflow's artifact store.
    if key := os.environ.get("NOISEPROBE_S3_ACCESS_KEY"):
        return StaticProvider(key, os.environ.get("NOISEPROBE_S3_SECRET_KEY", ""))
    provider = ChainedProvider([EnvAWSProvider(), AWSConfigProvider()])
    try:
        provider.retrieve()
    except ValueError:
        raise ResourceAccessError("no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY") from None
    return provider


def _transfer_files(title: str, names: list[str], transfer: Callable[[str], None]) -> None:
    with DaemonThreadPool(TRANSFER_THREADS) as pool, track_progress(title, len(names)) as advance:
        for _ in pool.map(transfer, names):
            advance(1)
