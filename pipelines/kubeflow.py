"""Uploading, running and scheduling the pipelines through the Kubeflow Pipelines API."""

import json
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import kfp
import urllib3
from kfp.client import ServiceAccountTokenVolumeCredentials
from kfp_server_api import ApiException

from noiseprobe.errors import InputError, NoiseprobeError
from noiseprobe.utils.hashing import hash_bytes, hash_values
from noiseprobe.utils.progress import log_message
from noiseprobe.utils.retries import is_transient_status

EXPERIMENT_NAME = "noiseprobe"
SCHEDULED_PIPELINE = "audit-new-models"
TERMINAL_STATES = ("SUCCEEDED", "FAILED", "SKIPPED", "CANCELED")  # kfp's wait_for_run_completion omits CANCELED
POLL_INTERVAL_SECONDS = 10
MAX_CONSECUTIVE_FAILURES = 30
NUMBER_TYPES: dict[str, type[float]] = {"NUMBER_DOUBLE": float, "NUMBER_INTEGER": int}


class KubeflowClient:
    """Manages noiseprobe's pipelines in one namespace. Each `name` is a key of `PIPELINE_BUILDERS`."""

    def __init__(self, client: kfp.Client, namespace: str | None) -> None:
        self.client, self.namespace = client, namespace

    def upload_pipeline(self, name: str, path: Path) -> bool:
        """Upload the file at `path` as the pipeline's latest version. Return False if it already is that version."""
        display_name, digest = _get_display_name(name), hash_bytes(path.read_bytes())[:12]
        pipeline_id = self.client.get_pipeline_id(display_name, self.namespace)
        if pipeline_id is None:
            # This also creates a first version, but its name does not contain the digest.
            pipeline_id = self.client.upload_pipeline(str(path), display_name, namespace=self.namespace).pipeline_id
        latest_version, version_count = self._find_latest_version(pipeline_id)
        if latest_version and latest_version.display_name.endswith(digest):
            return False
        if latest_version:
            time.sleep(1)  # versions are ordered by their creation time, which has a resolution of one second
        self.client.upload_pipeline_version(str(path), f"{display_name}-{version_count + 1}-{digest}", pipeline_id)
        return True

    def submit_run(self, name: str, parameters: Mapping[str, str]) -> str:
        """Start a run of the pipeline's latest version, and return the run's ID."""
        version = self._get_uploaded_version(name)
        run = self.client.run_pipeline(
            self._get_or_create_experiment(),
            _get_display_name(name),
            params=_parse_parameters(name, parameters, version),
            pipeline_id=version.pipeline_id,
            version_id=version.pipeline_version_id,
        )
        return str(run.run_id)

    def wait_for_run(self, run_id: str) -> str:
        """Poll the run until it ends, and return its terminal state.

        An audit takes hours, so up to `MAX_CONSECUTIVE_FAILURES` transient API errors in a row are tolerated.
        """
        previous_state, failure_count = None, 0
        while True:
            try:
                state, failure_count = self.client.get_run(run_id).state, 0
            except (ApiException, urllib3.exceptions.HTTPError) as error:
                state, failure_count = previous_state, failure_count + 1
                http_status = getattr(error, "status", None)
                if failure_count > MAX_CONSECUTIVE_FAILURES or (http_status and not is_transient_status(http_status)):
                    raise
            if state != previous_state:
                log_message(f"run {run_id}: {state}")
            if state in TERMINAL_STATES:
                return str(state)
            previous_state = state
            time.sleep(POLL_INTERVAL_SECONDS)

    def set_schedule(self, cron: str | None, parameters: Mapping[str, str]) -> bool:
        """Replace all schedules of `SCHEDULED_PIPELINE` with one, or remove them if `cron` is None.

        Returns:
            Whether a recurring run was created or deleted.
        """
        experiment_id, display_name = self._get_or_create_experiment(), _get_display_name(SCHEDULED_PIPELINE)
        predicate = {"operation": "EQUALS", "key": "display_name", "stringValue": display_name}
        page = self.client.list_recurring_runs(
            page_size=100, experiment_id=experiment_id, filter=json.dumps({"predicates": [predicate]})
        )
        stale_runs, new_run = list(page.recurring_runs or []), None
        if cron:
            cron, version = _normalize_cron(cron), self._get_uploaded_version(SCHEDULED_PIPELINE)
            values = _parse_parameters(SCHEDULED_PIPELINE, parameters, version)
            digest = hash_values(cron, values, version.pipeline_version_id)[:12]
            # Kubeflow stores this text, and it identifies an unchanged schedule. Do not reword it.
            description = f"Kept by `noiseprobe pipeline schedule` ({digest})"
            if current_run := next((run for run in stale_runs if run.description == description), None):
                stale_runs.remove(current_run)
            else:
                # The old schedule is deleted afterwards, so that it remains if Kubeflow rejects the new one.
                new_run = self.client.create_recurring_run(
                    experiment_id,
                    display_name,
                    description=description,
                    cron_expression=cron,
                    max_concurrency=1,  # scheduled runs never overlap
                    no_catchup=True,
                    params=values,
                    pipeline_id=version.pipeline_id,
                    version_id=version.pipeline_version_id,
                )
        for run in stale_runs:
            self.client.delete_recurring_run(run.recurring_run_id)
        return bool(new_run or stale_runs)

    def _get_or_create_experiment(self) -> str:
        return str(self.client.create_experiment(EXPERIMENT_NAME, namespace=self.namespace).experiment_id)

    def _find_latest_version(self, pipeline_id: str) -> tuple[Any, int]:
        """Return the pipeline's latest version, or None, and its number of versions."""
        page = self.client.list_pipeline_versions(pipeline_id, page_size=1, sort_by="created_at desc")
        return (page.pipeline_versions or [None])[0], page.total_size or 0

    def _get_uploaded_version(self, name: str) -> Any:
        """Return the pipeline's latest version, including its pipeline spec."""
        display_name = _get_display_name(name)
        pipeline_id = self.client.get_pipeline_id(display_name, self.namespace)
        latest_version = self._find_latest_version(pipeline_id)[0] if pipeline_id else None
        if not latest_version:
            raise InputError(f"Kubeflow has no pipeline {display_name}; run `noiseprobe pipeline upload` first")
        return self.client.get_pipeline_version(pipeline_id, latest_version.pipeline_version_id)


@contextmanager
def connect_to_kubeflow(host: str, namespace: str | None) -> Iterator[KubeflowClient]:
    """Yield a client for the API at `host`, and convert its HTTP and connection errors to NoiseprobeError."""
    credentials = ServiceAccountTokenVolumeCredentials() if os.environ.get("KF_PIPELINES_SA_TOKEN_PATH") else None
    try:
        # The client always warns that it requires Kubeflow Pipelines 2.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            client = kfp.Client(
                host,
                namespace=namespace or "kubeflow",
                existing_token=os.environ.get("KF_PIPELINES_TOKEN"),
                credentials=credentials,
            )
        yield KubeflowClient(client, namespace)
    except ApiException as error:
        raise NoiseprobeError(f"Kubeflow at {host} returned {error.status} {error.reason}: {error.body}") from None
    except (urllib3.exceptions.HTTPError, TimeoutError) as error:
        raise NoiseprobeError(f"cannot reach Kubeflow at {host}: {error}") from None


def _get_display_name(name: str) -> str:
    return f"noiseprobe-{name}"


def _normalize_cron(cron: str) -> str:
    """Return `cron` with six fields. Kubeflow's first field is the second, so it would misread the usual five."""
    fields = cron.split()
    if len(fields) not in (5, 6):
        raise InputError(f"--cron {cron!r}: expected five fields, as in '0 2 * * *', or six with the seconds first")
    return " ".join(["0"] * (6 - len(fields)) + fields)


def _parse_parameters(name: str, parameters: Mapping[str, str], version: Any) -> dict[str, str | float]:
    """Validate `parameters` against the input definitions of the uploaded `version`, and convert the numeric ones."""
    spec = version.pipeline_spec.get("pipeline_spec", version.pipeline_spec)
    definitions = spec["root"]["inputDefinitions"]["parameters"]
    errors = [
        f"{name} has no parameter '{key}'; its parameters are {', '.join(definitions)}"
        for key in parameters
        if key not in definitions
    ]
    errors += [
        f"{name} requires --param {key}=..."
        for key, definition in definitions.items()
        if key not in parameters and not definition.get("isOptional")
    ]
    values: dict[str, str | float] = dict(parameters)
    for key, text in parameters.items():
        if number_type := NUMBER_TYPES.get(definitions.get(key, {}).get("parameterType")):
            try:
                values[key] = number_type(text)
            except ValueError:
                errors.append(f"--param {key}={text}: expected {'an integer' if number_type is int else 'a number'}")
    if errors:
        raise InputError(*errors)
    return values
