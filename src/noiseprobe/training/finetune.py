"""The entry point of fine-tuning: resolve the inputs, start the workers, and register the saved model."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from noiseprobe.config.spec import PREPROCESSING_SETTINGS, FinetuneSpec
from noiseprobe.data.bit_depth import FINETUNE_DEPTH_RULE
from noiseprobe.errors import ErrorCollector, NoiseprobeError
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.formats.model_files import TRAINING_RECORD_FILE, read_json
from noiseprobe.models.preprocessing import select_preprocessor
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.store import open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.locations import normalize_location
from noiseprobe.store.s3 import S3Directory
from noiseprobe.tracking.registry import ModelRegistry
from noiseprobe.tracking.runs import open_run
from noiseprobe.tracking.tags import BASE_TAG, HOLDOUT_TAG, MEMBERS_TAG, SETTINGS_TAG
from noiseprobe.training.checkpoints import CHECKPOINT_FILE
from noiseprobe.training.defenses.registry import requires_captions
from noiseprobe.training.saved_files import list_saved_files
from noiseprobe.training.worker import TrainingInputs, get_run_identity, run_training
from noiseprobe.utils.files import write_private_file
from noiseprobe.utils.progress import log_message


@dataclass(frozen=True)
class FinetuneResult:
    """The saved model's directory and, if the model was registered, its `models:/NAME/NUMBER` URI."""

    directory: Path
    version_uri: str | None


def finetune(spec: FinetuneSpec) -> FinetuneResult:
    """Fine-tune `spec.base` on `spec.data`, and save the result to `spec.out` as a standard diffusers model.

    A second call with the same settings resumes from the checkpoint, or reuses the finished model.

    Args:
        spec: The settings. With `register_as`, the model is also registered in MLflow.

    Returns:
        The locations of the model.

    Raises:
        InputError: If the inputs are invalid, or if `spec.out` holds anything other than this fine-tune.
        NoiseprobeError: If training fails.
    """
    remote_directory = S3Directory(spec.checkpoint_uri) if spec.checkpoint_uri else None
    # Under the user's own `accelerate launch`, every process calls this function.
    is_main_process = os.environ.get("RANK", "0") == "0"
    with DownloadCache() as downloads:
        inputs = resolve_training_inputs(spec, ModelResolver(downloads))
        if (
            remote_directory
            and not (spec.out / CHECKPOINT_FILE).exists()
            and CHECKPOINT_FILE in remote_directory.list_object_versions()
        ):
            remote_directory.download(CHECKPOINT_FILE, spec.out / CHECKPOINT_FILE)
        if spec.processes == 1:
            run_training(inputs)
        else:
            _launch_workers(inputs, downloads)
        # Register before the downloads are deleted, because they may include the base model.
        version_uri = _register_model(inputs, spec.register_as) if spec.register_as and is_main_process else None
    if remote_directory and is_main_process:
        remote_directory.delete(CHECKPOINT_FILE)
    return FinetuneResult(spec.out, version_uri)


def resolve_training_inputs(spec: FinetuneSpec, resolver: ModelResolver) -> TrainingInputs:
    """Download the base model and the dataset, and raise one `InputError` for all problems with them."""
    if spec.defense == "dp-sgd":
        from noiseprobe.training.defenses.dp_sgd import DpSgdDefense  # Only this defense imports Opacus.

        DpSgdDefense.check_runtime(spec.processes, spec.precision)
    errors = ErrorCollector()
    with errors.collect_errors():
        base = resolver.resolve_model(spec.base, base_config=spec.base_config, with_extras=True)
        preprocessor = select_preprocessor(spec, base, TrainingMetadata(), finetune_depth_rule=FINETUNE_DEPTH_RULE)
        if len(preprocessor.sizes) > 1 or preprocessor.bucket_step:
            errors.append(
                "--resolution: finetune requires a single size; buckets apply only to audits of other trainers' models"
            )
        if base.adapters:
            errors.append(f"{spec.base}: is a LoRA adapter. Pass its base model as --base, or merge the two first")
        if requires_captions(spec.defense) and not base.is_conditional:
            errors.append(
                f"--defense {spec.defense} requires a text-conditional model, but {spec.base} takes no captions"
            )
    with errors.collect_errors():
        data_path = resolver.downloads.fetch_dataset(spec.data)
    with errors.collect_errors():
        validation_path = resolver.downloads.fetch_dataset(spec.validation) if spec.validation else None
    errors.raise_if_any()
    return TrainingInputs(
        spec=spec, base=base, preprocessor=preprocessor, data_path=data_path, validation_path=validation_path
    )


def _launch_workers(inputs: TrainingInputs, downloads: DownloadCache) -> None:
    """Run one worker per process with torchrun, as `accelerate launch` does, and wait for them to exit."""
    inputs.read_entries()  # This reports invalid data once, as an InputError, rather than as a worker failure.
    inputs_path = downloads.create_scratch_directory() / "training.json"
    write_private_file(inputs_path, inputs.model_dump_json().encode())
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={inputs.spec.processes}"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    with subprocess.Popen([*command, "-m", "noiseprobe.training.worker", str(inputs_path)]) as launcher:
        try:
            exit_status = launcher.wait()
        finally:
            launcher.terminate()  # On SIGTERM torchrun stops its workers, whereas SIGKILL would orphan them.
    if exit_status:
        raise NoiseprobeError(f"the training processes exited with status {exit_status}; see their output above")


def _register_model(inputs: TrainingInputs, model_name: str) -> str:
    """Upload the saved model as a version of `model_name`, tagged with its audit inputs, and return its URI."""
    spec = inputs.spec
    tags = {BASE_TAG: inputs.base.source, MEMBERS_TAG: normalize_location(spec.data)}
    if spec.holdout:
        tags[HOLDOUT_TAG] = normalize_location(spec.holdout)
    if settings := spec.model_dump(include={*PREPROCESSING_SETTINGS, "base_config"}, exclude_defaults=True):
        tags[SETTINGS_TAG] = json.dumps(settings)
        if spec.prompt is not None:  # The prompt is a private caption, so MLflow gets only a store URI.
            store = open_store(spec.store)
            tags[SETTINGS_TAG] = store.get_uri(store.put(tags[SETTINGS_TAG].encode()))
    files = list_saved_files(spec.out, inputs.base)
    fingerprint = read_json(spec.out / TRAINING_RECORD_FILE)["fingerprint"]
    with open_run("finetune", get_run_identity(spec, fingerprint)) as run:
        version = ModelRegistry(run.tracking_server).register(run, spec.out, files, model_name, tags)
    log_message(f"registered as {version.uri}")
    return version.uri
