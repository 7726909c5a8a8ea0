"""Access to MLflow's model registry: model versions, their files and tags, and the team's policy."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.artifacts import download_artifacts, list_artifacts
from mlflow.exceptions import MlflowException

from noiseprobe.config.parsing import parse_settings
from noiseprobe.config.settings import Policy
from noiseprobe.errors import InfrastructureError, InputError, InvalidModelError
from noiseprobe.tracking.runs import Run
from noiseprobe.tracking.server import TrackingServer, ignore_already_exists
from noiseprobe.tracking.tags import POLICY_TAG

MODEL_URI_PATTERN = re.compile(r"models:/(?P<name>[^/]+?)(@(?P<alias>[\w-]+)|/(?P<number>\d+|latest))")


@dataclass(frozen=True)
class ModelVersion:
    name: str
    number: int
    tags: Mapping[str, str]
    source: str

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"


class ModelRegistry:
    def __init__(self, tracking_server: TrackingServer | None = None) -> None:
        self.tracking_server = tracking_server or TrackingServer()
        self.client = self.tracking_server.client

    def get_version(self, uri: str) -> ModelVersion:
        uri_parts = MODEL_URI_PATTERN.fullmatch(uri)
        if not uri_parts:
            raise InputError(
                f"{uri}: invalid model URI; use models:/NAME@ALIAS, models:/NAME/NUMBER or models:/NAME/latest"
            )
        with self._translate_lookup_errors(uri):
            if uri_parts["alias"]:  # MLflow reserves the alias `latest` for the highest version
                return _convert_version(self.client.get_model_version_by_alias(uri_parts["name"], uri_parts["alias"]))
            if uri_parts["number"] == "latest":
                return self.get_version(f"models:/{uri_parts['name']}@latest")
            return _convert_version(self.client.get_model_version(uri_parts["name"], uri_parts["number"]))

    def list_versions(self, filter_string: str | None = None) -> Iterator[ModelVersion]:
        matches = self.tracking_server.search_all(self.client.search_model_versions, filter_string)
        return (_convert_version(match) for match in matches if match.status == "READY")

    def find_run_version(self, run: Run, name: str) -> ModelVersion | None:
        return next((version for version in self.list_versions(f"run_id = '{run.id}'") if version.name == name), None)

    def register(
        self, run: Run, directory: Path, files: Sequence[str], name: str, tags: Mapping[str, str]
    ) -> ModelVersion:
        """Upload `files`, which are relative to `directory`, and register them as a version of the model `name`."""
        if version := self.find_run_version(run, name):
            return version
        source = run.log_model(directory, files)
        with self.tracking_server.translate_errors():
            with ignore_already_exists():
                self.client.create_registered_model(name)
            return _convert_version(self.client.create_model_version(name, source, run.id, dict(tags)))

    def get_artifact_uri(self, uri: str) -> str:
        """Resolve the URI of a logged model, which a version may have as its source. Return other URIs unchanged."""
        if not uri.startswith("models:/m-"):
            return uri
        with self._translate_lookup_errors(uri):
            return str(self.client.get_logged_model(uri.removeprefix("models:/")).artifact_location)

    def download(self, uri: str, directory: Path) -> Path:
        tracking_uri = self.tracking_server.full_uri
        try:
            with self._translate_lookup_errors(uri):
                return Path(
                    download_artifacts(
                        uri, dst_path=str(directory), tracking_uri=tracking_uri, registry_uri=tracking_uri
                    )
                )
        except InputError:
            # For runs:/ URIs, MLflow reports every failed download as RESOURCE_DOES_NOT_EXIST, outages included.
            if uri.startswith("runs:/") and self._has_artifact(uri):
                raise InfrastructureError(
                    f"{uri}: exists, but the download from {self.tracking_server.uri} failed"
                ) from None
            raise

    def get_team_policy(self, name: str) -> Policy:
        """Return the policy in the registered model's `noiseprobe.policy` tag, or the default policy."""
        with self._translate_lookup_errors(f"models:/{name}"):
            policy_text = self.client.get_registered_model(name).tags.get(POLICY_TAG, "{}")
        origin = f"models:/{name}, tag {POLICY_TAG}"
        limits = parse_settings(policy_text.encode(), origin)
        try:
            return Policy.build(None, limits)
        except InputError as error:
            raise InvalidModelError(*(f"{origin}: {problem}" for problem in error.problems)) from None

    def get_aliases(self, name: str) -> dict[str, int]:
        with self.tracking_server.translate_errors():
            return {alias: int(number) for alias, number in self.client.get_registered_model(name).aliases.items()}

    def set_tags(self, version: ModelVersion, tags: Mapping[str, str]) -> None:
        """Write the tags that differ from the version's, in the given order."""
        with self.tracking_server.translate_errors():
            for name, value in tags.items():
                if version.tags.get(name) != value:
                    self.client.set_model_version_tag(version.name, str(version.number), name, value)

    def _has_artifact(self, uri: str) -> bool:
        run_id, _, path = uri.removeprefix("runs:/").strip("/").partition("/")
        tracking_uri = self.tracking_server.full_uri
        with self._translate_lookup_errors(uri):
            if list_artifacts(uri, tracking_uri=tracking_uri):
                return True
            # The listing of a file is empty, so look for the file in the listing of its directory.
            siblings = list_artifacts(
                run_id=run_id, artifact_path=path.rpartition("/")[0] or None, tracking_uri=tracking_uri
            )
            return any(sibling.path == path for sibling in siblings)

    @contextmanager
    def _translate_lookup_errors(self, uri: str) -> Iterator[None]:
        """Raise `InputError` if `uri` does not exist, and `InfrastructureError` for other MLflow errors."""
        with self.tracking_server.translate_errors():
            try:
                yield
            except MlflowException as error:
                if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                    raise
                raise InputError(f"{uri}: not found in MLflow at {self.tracking_server.uri}: {error.message}") from None


def _convert_version(mlflow_version: Any) -> ModelVersion:
    # The version number is an int from an embedded MLflow, and a string from a server.
    return ModelVersion(mlflow_version.name, int(mlflow_version.version), mlflow_version.tags, mlflow_version.source)
