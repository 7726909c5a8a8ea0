"""Creation of MLflow runs, and logging to them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from mlflow.entities import Metric, Param, RunTag

from noiseprobe.config.spec import RunIdentity
from noiseprobe.errors import NoiseprobeError
from noiseprobe.schemas.file_names import SUMMARY_FILE
from noiseprobe.tracking.server import MODEL_ARTIFACT_PATH, TrackingServer, format_run_model_uri
from noiseprobe.tracking.tags import COMMAND_TAG, KEY_TAG, PARENT_RUN_TAG, PIPELINE_RUN_TAG
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message


class Run:
    """An MLflow run. An `identity` with a key reopens its existing run, so a retried step creates no duplicate."""

    def __init__(self, tracking_server: TrackingServer, command: str, identity: RunIdentity) -> None:
        self.tracking_server, self.client = tracking_server, tracking_server.client
        key_digest = hash_values(identity.key) if identity.key else None
        optional_tags = {
            COMMAND_TAG: command,
            KEY_TAG: key_digest,
            PIPELINE_RUN_TAG: identity.pipeline_run,
            PARENT_RUN_TAG: identity.parent,
        }
        tags = {name: value for name, value in optional_tags.items() if value}
        experiment_id = tracking_server.experiment_id
        with tracking_server.translate_errors():
            matches = tracking_server.search_all(
                self.client.search_runs, [experiment_id], f"tags.`{KEY_TAG}` = '{key_digest}'"
            )
            if existing_runs := list(matches) if key_digest else []:
                self.id: str = existing_runs[0].info.run_id
                self.client.update_run(self.id, "RUNNING")
                self.set_tags(tags)
            else:
                self.id = self.client.create_run(experiment_id, None, tags, identity.title).info.run_id
        self.start_time = datetime.now(UTC).isoformat(timespec="seconds")

    @property
    def identifiers(self) -> dict[str, str]:
        return {
            "tracking_uri": self.tracking_server.uri,
            "experiment_id": self.tracking_server.experiment_id,
            "run_id": self.id,
        }

    def log_params(self, params: Mapping[str, Any]) -> None:
        with self.tracking_server.translate_errors():
            self.client.log_batch(self.id, params=[Param(name, str(value)) for name, value in _flatten_params(params)])

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        timestamp_ms = int(time.time() * 1000)
        with self.tracking_server.translate_errors():
            self.client.log_batch(
                self.id, metrics=[Metric(name, value, timestamp_ms, step) for name, value in metrics.items()]
            )

    def log_curve(self, metrics: Mapping[str, float], step: int) -> None:
        """Log one step of the training curves. An MLflow error is only reported, so that it does not stop training."""
        try:
            self.log_metrics(metrics, step)
        except NoiseprobeError as error:
            log_message(f"step {step} is missing from the training curve: {error}")

    def set_tags(self, tags: Mapping[str, str]) -> None:
        with self.tracking_server.translate_errors():
            self.client.log_batch(self.id, tags=[RunTag(name, value) for name, value in tags.items()])

    def log_texts(self, texts: Mapping[str, str]) -> None:
        with self.tracking_server.translate_errors():
            for name, text in texts.items():
                self.client.log_text(self.id, text, name)

    def check_uploads(self) -> None:
        """Upload a placeholder summary, since a reachable server may reject artifacts. The result replaces it."""
        self.log_texts({SUMMARY_FILE: "This run has no verdict yet.\n"})

    def log_model(self, directory: Path, files: Sequence[str]) -> str:
        """Upload only `files`, relative to `directory`, whose other files may be private. Return the model's URI."""
        with self.tracking_server.translate_errors():
            for name in files:
                artifact_directory = PurePosixPath(MODEL_ARTIFACT_PATH, name).parent
                self.client.log_artifact(self.id, str(directory / name), str(artifact_directory))
        return format_run_model_uri(self.id)

    def end(self, status: str) -> None:
        with self.tracking_server.translate_errors():
            self.client.set_terminated(self.id, status)


@contextmanager
def open_run(command: str, identity: RunIdentity) -> Iterator[Run]:
    """Yield a run that ends as FAILED if the block raises, and otherwise as FINISHED, whatever the verdict."""
    run = Run(TrackingServer(), command, identity)
    try:
        yield run
    except BaseException:
        with suppress(NoiseprobeError):
            run.end("FAILED")
        raise
    run.end("FINISHED")


def _flatten_params(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in params.items():
        if isinstance(value, Mapping):
            yield from _flatten_params(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
