"""The pods that validate the inputs of a fine-tune and run it."""

from pathlib import Path
from typing import Any

from noiseprobe.config.spec import PREPROCESSING_SETTINGS, FinetuneSpec
from noiseprobe.errors import InputError
from noiseprobe.jobs.job import create_run_identity
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.steps.inputs.registered import load_settings
from noiseprobe.store import open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.layout import CHECKPOINTS_DIRECTORY
from noiseprobe.store.locations import is_s3_uri
from noiseprobe.tracking.registry import ModelRegistry
from noiseprobe.tracking.runs import Run
from noiseprobe.training.finetune import finetune, resolve_training_inputs

SHARED_SETTINGS = {*PREPROCESSING_SETTINGS, "seed", "base_config"}  # the audit settings that also apply to training


def check_training_inputs(base: str, defense: str, model_name: str, training: str, settings: str) -> None:
    """Raise on a CPU node the errors that `finetune_model` would raise for this base model and these settings."""
    with DownloadCache() as downloads:
        placeholder = downloads.create_scratch_directory()
        spec = _build_training_spec(
            training, settings, base=base, data=placeholder, out=placeholder, defense=defense, register_as=model_name
        )
        resolve_training_inputs(spec, ModelResolver(downloads))


def finetune_model(
    pipeline_run: str, title: str, parent: str, model_name: str, training: str, settings: str, **overrides: Any
) -> str:
    """Fine-tune a model, register it, and return the URI of its version. A retry resumes the training.

    Args:
        pipeline_run: The ID of the Kubeflow run.
        title: The name of the MLflow run.
        parent: The ID of a parent MLflow run, or `AUTO` for none.
        model_name: The name of the registered model.
        training: Fine-tuning settings as YAML, or the location of a YAML file.
        settings: Audit settings in the same form, of which `SHARED_SETTINGS` apply.
        **overrides: Fields of `FinetuneSpec`, which take precedence over both.
    """
    run_identity, registry = create_run_identity(pipeline_run, title, parent), ModelRegistry()
    run = Run(registry.tracking_server, "finetune", run_identity)
    if version := registry.find_run_version(run, model_name):  # an earlier attempt failed after it had registered
        run.end("FINISHED")
        return version.uri
    with DownloadCache() as downloads:
        overrides |= {
            "out": Path(downloads.create_scratch_directory(), "model"),
            "register_as": model_name,
            "run": run_identity,
            "checkpoint_uri": get_checkpoint_uri(run.id),
        }
        return str(finetune(_build_training_spec(training, settings, **overrides)).version_uri)


def get_checkpoint_uri(run_id: str) -> str | None:
    """Return where the fine-tune of an MLflow run keeps its checkpoint, since a pod's disk does not survive a retry."""
    store_location = open_store().backend.location
    return f"{store_location}/{CHECKPOINTS_DIRECTORY}/{run_id}" if is_s3_uri(store_location) else None


def _build_training_spec(training: str, settings: str, **overrides: Any) -> FinetuneSpec:
    training_settings, audit_settings = load_settings(training, "training"), load_settings(settings, "settings")
    if misplaced_settings := sorted(training_settings.keys() & PREPROCESSING_SETTINGS):
        raise InputError(
            f"training: '{misplaced_settings[0]}' belongs in the parameter `settings`, "
            "because the audit must use the same value"
        )
    shared_settings = {name: value for name, value in audit_settings.items() if name in SHARED_SETTINGS}
    return FinetuneSpec.build(**shared_settings | training_settings | overrides | {"store": None, "config": None})
