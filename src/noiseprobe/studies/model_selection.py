"""Selecting the models of a study: the `--model` arguments, or the target's checkpoints."""

import re
from pathlib import Path

from noiseprobe.config.spec import is_endpoint
from noiseprobe.errors import InputError
from noiseprobe.models.formats.layouts import CHECKPOINT_DIRECTORY_PATTERN
from noiseprobe.models.formats.model_files import INDEX_FILE, TRAINING_RECORD_FILE, read_optional_json
from noiseprobe.studies.context import StudyContext


def parse_model_arguments(context: StudyContext) -> dict[str, str]:
    """Return the location of each `--model [NAME=]MODEL` by name. The default name is the location."""
    models = {}
    for argument in context.spec.models:
        match = re.fullmatch(r"([^=/]+)=(.+)", argument) if not Path(argument).exists() else None
        name, location = match.groups() if match else (argument, argument)
        if name in models:
            raise InputError(f"--model: the name {name} is used twice; give each model a unique name")
        models[name] = location
    return models


def list_checkpoints(context: StudyContext) -> dict[str, str]:
    """Return model locations by row name, earliest first.

    They are the `--model` arguments, if there are any. Otherwise they are the target's `checkpoint-N` directories or
    its snapshots in MLflow, followed by the target itself unless its training is unfinished.
    """
    if models := parse_model_arguments(context):
        return models
    if not (target := str(context.spec.audit_settings.get("target", ""))):
        raise InputError("--target or --model is required")
    if is_endpoint(target):
        return {"final": target}
    directory = context.model_cache.resolver.fetch_files(target).path
    location_by_step = {
        # A hub ID or an MLflow URI cannot name a subdirectory, so those use the downloaded copy.
        int(match[1]): f"{target}/{path.name}" if target.startswith("s3://") else str(path)
        for path in directory.glob("*")
        if (match := CHECKPOINT_DIRECTORY_PATTERN.fullmatch(path.name))
    }
    record = read_optional_json(directory / TRAINING_RECORD_FILE)
    if record and not location_by_step:
        location_by_step = context.run.tracking_server.list_snapshots(record["fingerprint"])
    checkpoints = {f"step {step:,}": location for step, location in sorted(location_by_step.items())}
    has_final_model = any(directory.glob("*.safetensors")) or (directory / INDEX_FILE).exists()
    return checkpoints | {"final": target} if has_final_model or not checkpoints else checkpoints
