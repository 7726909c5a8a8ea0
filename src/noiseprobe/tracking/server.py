"""The connection to MLflow: the server at MLFLOW_TRACKING_URI, or else an embedded SQLite database."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import platformdirs
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from noiseprobe.errors import InfrastructureError
from noiseprobe.tracking.tags import COMMAND_TAG
from noiseprobe.utils.files import create_private_directory

DEFAULT_EXPERIMENT = "noiseprobe"
SNAPSHOT_COMMAND = "snapshot"
MODEL_ARTIFACT_PATH = "model"
PAGE_SIZE = 1000

# With MLflow's default of 7 retries, a server that is down is reported after 4 minutes. 3 retries take 12 seconds.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # the URL may contain a password
logging.getLogger("mlflow.store.db.utils").setLevel(logging.WARNING)


class TrackingServer:
    """An MLflow client. The constructor gets or creates the experiment, so it fails if MLflow is unreachable.

    `full_uri` may contain credentials. `uri` does not, and is safe to log.
    """

    def __init__(self, experiment_suffix: str = "") -> None:
        data_directory = create_private_directory(platformdirs.user_data_path("noiseprobe"))
        self.full_uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{data_directory / 'mlflow.db'}"
        self._credentials = "".join(urlsplit(self.full_uri).netloc.rpartition("@")[:2])
        self.uri = self.full_uri.replace(self._credentials, "", 1)
        # Without the lock, two concurrent first runs would both create the database's tables.
        with self.translate_errors(), FileLock(data_directory / "mlflow.lock"):
            self.client = MlflowClient(self.full_uri)
            # By default, an embedded MLflow stores artifacts in the current working directory.
            artifact_uri = (data_directory / "mlflow-artifacts").as_uri() if self.uri.startswith("sqlite:") else None
            experiment_name = (os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT) + experiment_suffix
            self.experiment_id = self._get_or_create_experiment(experiment_name, artifact_uri)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise MLflow and OS errors as `InfrastructureError`, without the URI's credentials."""
        try:
            yield
        except (MlflowException, OSError) as error:
            cause = str(error).replace(self._credentials, "")
            raise InfrastructureError(f"cannot use MLflow at {self.uri}: {cause}") from None

    def search_all(self, search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """Yield the items of every page of `search`, which is one of the client's `search_*` methods."""
        page_token = None
        while True:
            with self.translate_errors():
                page = search(*arguments, max_results=PAGE_SIZE, page_token=page_token)
            yield from page
            if not (page_token := page.token):
                return

    def has_run(self, run_id: str) -> bool:
        with self.translate_errors():
            try:
                self.client.get_run(run_id)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                return False
        return True

    def list_snapshots(self, fingerprint: str) -> dict[int, str]:
        """Return the model URI of each snapshot of the fine-tune with `fingerprint`, by training step."""
        # `fingerprint` comes from a model's files, so it is sanitized before it goes into the query.
        safe_fingerprint = "".join(filter(str.isalnum, fingerprint))
        filter_string = (
            f"tags.`{COMMAND_TAG}` = '{SNAPSHOT_COMMAND}' and params.`training.fingerprint` = '{safe_fingerprint}' "
            "and attributes.status = 'FINISHED'"
        )
        runs = self.search_all(self.client.search_runs, [self.experiment_id], filter_string)
        return {int(run.data.params["training.steps"]): format_run_model_uri(run.info.run_id) for run in runs}

    def _get_or_create_experiment(self, name: str, artifact_uri: str | None) -> str:
        if not self.client.get_experiment_by_name(name):
            with ignore_already_exists():
                self.client.create_experiment(name, artifact_uri)
        return str(self.client.get_experiment_by_name(name).experiment_id)


def format_run_model_uri(run_id: str) -> str:
    return f"runs:/{run_id}/{MODEL_ARTIFACT_PATH}"


@contextmanager
def ignore_already_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
