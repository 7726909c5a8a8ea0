"""The work of one training process. torchrun runs this module once for each process."""

import copy
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

from accelerate import Accelerator

from noiseprobe.config.spec import FinetuneSpec, RunIdentity
from noiseprobe.data.entries import ImageEntry
from noiseprobe.data.pixels import hash_image, read_images
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.data.readers.captions import attach_captions
from noiseprobe.data.readers.datasets import attach_units, read_dataset
from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.formats.model_files import TRAINING_RECORD_FILE, read_json
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.schemas.record import Record
from noiseprobe.store import open_store
from noiseprobe.store.s3 import S3Directory
from noiseprobe.tracking.runs import Run, open_run
from noiseprobe.tracking.server import SNAPSHOT_COMMAND
from noiseprobe.training.checkpoints import CHECKPOINT_FILE, Checkpoint
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import TrainingContext
from noiseprobe.training.defenses.registry import calibrate_defenses, create_defenses
from noiseprobe.training.loop import create_accelerator, select_weight_precision, train_denoiser
from noiseprobe.training.privacy.releases import ReleasingCheckpoint, is_release_step
from noiseprobe.training.privacy.salt import SALT_FIELD, resolve_salt
from noiseprobe.training.saved_files import list_saved_files
from noiseprobe.training.saving import is_adapter_only, save_model
from noiseprobe.training.training_set import (
    compute_fingerprint,
    compute_salted_fingerprint,
    has_salted_fingerprint,
    save_training_set,
)
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.pod_messages import forward_worker_messages
from noiseprobe.utils.process import configure_process
from noiseprobe.utils.progress import log_message
from noiseprobe.utils.signals import exit_on_sigterm

RECORD_FORMAT_VERSION = 1


class TrainingInputs(Record):
    """The settings of a fine-tune, with its base model and dataset resolved to local files."""

    spec: FinetuneSpec
    base: ModelRef
    preprocessor: ImagePreprocessor
    data_path: Path
    validation_path: Path | None = None

    def read_entries(self) -> tuple[list[ImageEntry], list[ImageEntry]]:
        """Return the training and the validation images, with captions if the base model is text-conditional."""
        validation_entries = self._read_dataset(self.validation_path) if self.validation_path else []
        return self._read_dataset(self.data_path), validation_entries

    def _read_dataset(self, path: Path) -> list[ImageEntry]:
        spec, errors = self.spec, ErrorCollector()
        dataset = read_dataset(path, errors, plain_folders=spec.plain_folders)
        if spec.group_by:
            dataset = attach_units(dataset, spec.group_by, errors)
        if self.base.is_conditional:
            trainer = self.preprocessor.trainer
            dataset = attach_captions(dataset, spec.prompt, spec.caption_column, errors, trainer=trainer)
        errors.raise_if_any()
        return dataset.entries


def get_run_identity(spec: FinetuneSpec, fingerprint: str) -> RunIdentity:
    """Return the identity of the fine-tune's MLflow run, which stays the same when the fine-tune resumes."""
    return spec.run or RunIdentity(title=f"finetune {spec.out}", key=f"{spec.out.resolve()} {fingerprint}")


def run_training(inputs: TrainingInputs) -> None:
    """Train in this process, unless the fine-tune is already finished. Only the main process logs and saves."""
    spec, base, preprocessor = inputs.spec, inputs.base, inputs.preprocessor
    entries, validation_entries = inputs.read_entries()
    entries, digests = _sort_by_digest(entries, preprocessor)
    accelerator = create_accelerator(spec.device, spec.precision)
    config = TrainingConfig.from_spec(spec, base, preprocessor.sizes[0], len(entries), accelerator.num_processes)
    if validation_entries:
        validation_entries, validation_digests = _sort_by_digest(validation_entries, preprocessor)
        config = config.model_copy(update={"validation_digest": hash_values(validation_digests)})
    device_config = select_weight_precision(accelerator, base, config.lora_rank)
    load_model = cache(lambda: load_trainable_model(base, device_config))
    context = TrainingContext(spec, base, entries, digests, validation_entries, preprocessor, accelerator, load_model)
    config, defense_fields = calibrate_defenses(config, context)

    store, fingerprint = open_store(spec.store), compute_fingerprint(base.digest, digests, config)
    if salt := resolve_salt(spec, store, fingerprint) if config.privacy else None:
        groups = zip(digests, (entry.unit or "" for entry in entries), strict=True)
        fingerprint = compute_salted_fingerprint(fingerprint, groups, salt)
    snapshot_steps = {config.steps * index // (spec.snapshots + 1) for index in range(1, spec.snapshots + 1)}
    remote_directory = S3Directory(spec.checkpoint_uri) if spec.checkpoint_uri else None
    upload_checkpoint = (lambda path: remote_directory.upload(path, CHECKPOINT_FILE)) if remote_directory else None
    checkpoint = ReleasingCheckpoint(
        spec.out,
        fingerprint,
        spec.checkpoint_steps,
        upload_checkpoint,
        defense_fields | ({SALT_FIELD: salt} if salt else {}),
        is_release_step=partial(is_release_step, config, snapshot_steps),
    )
    is_finished = _is_finished(spec.out, fingerprint, checkpoint)
    save_training_set(store, fingerprint, digests, salt)
    if is_finished:
        log_message(f"{spec.out} already contains this fine-tune; skipping training")
        return

    model = load_model()
    if spec.gradient_checkpointing:
        model.denoiser.enable_gradient_checkpointing()
    conditioning = base.metadata.conditioning.model_dump(exclude_defaults=True)
    record: dict[str, Any] = {
        "format_version": RECORD_FORMAT_VERSION,
        "fingerprint": fingerprint,
        "base": {"name": base.name, "source": base.source, "digest": base.digest},
        "image_count": len(entries),
        "preprocessing": preprocessor.trainer,
        "depth_rule": preprocessor.depth_rule,
        **({"clip_skip": base.clip_skip} if base.clip_skip > 1 else {}),
        **({"conditioning": conditioning} if conditioning else {}),
        **config.get_fingerprint_fields(),
        **defense_fields,
    }
    if config.privacy and config.privacy.unit == "group":
        del record["image_count"]  # Only the number of units is public. This one would reveal a group's size.

    def log_step(run: Run, metrics: Mapping[str, float], step: int) -> None:
        checkpoint.schedule_release(step, partial(run.log_curve, metrics, step))
        if step in snapshot_steps:
            checkpoint.schedule_release(step, _save_snapshot(run, model, accelerator, config, record, metrics, step))

    run_identity = get_run_identity(spec, fingerprint)
    with open_run("finetune", run_identity) if accelerator.is_main_process else nullcontext() as run:
        if run:
            run.log_params({"training": record})
            if spec.snapshots or spec.register_as:
                run.check_uploads()
        log_metrics = partial(log_step, run) if run else None
        defenses = create_defenses(config)
        train_denoiser(context, config, defenses, checkpoint, log_metrics, snapshot_steps)
        if run:
            final_fields = {name: value for defense in defenses for name, value in defense.get_record_fields().items()}
            save_model(model, model.denoiser, config, record | final_fields, spec.out)
            run.log_params({"training": final_fields})
            checkpoint.remove()
    accelerator.wait_for_everyone()


def _sort_by_digest(entries: list[ImageEntry], preprocessor: ImagePreprocessor) -> tuple[list[ImageEntry], list[str]]:
    """Return `entries` and their digests in digest order, so that training does not depend on file names."""
    digests = list(
        read_images(
            entries,
            lambda entry, image: hash_image(preprocessor(image), entry.caption),
            apply_exif_rotation=preprocessor.applies_exif_rotation,
        )
    )
    return [entries[index] for index in sorted(range(len(entries)), key=digests.__getitem__)], sorted(digests)


def _is_finished(output_directory: Path, fingerprint: str, checkpoint: Checkpoint) -> bool:
    """Return whether `output_directory` contains the finished fine-tune with this `fingerprint`.

    Raises:
        InputError: If it has no checkpoint and contains anything else, which must not be overwritten.
    """
    if checkpoint.exists() or not output_directory.exists():
        return False
    record_path = output_directory / TRAINING_RECORD_FILE
    record = read_json(record_path) if record_path.is_file() else {}
    if record.get("fingerprint") == fingerprint:
        return True
    if has_salted_fingerprint(record):
        raise InputError(
            f"{output_directory}: contains a dp-sgd model that has other data or settings, or whose record is not in "
            "this store. Use the --store that it was trained with, or choose another --out"
        )
    if not output_directory.is_dir() or any(output_directory.glob("[!.]*")):
        raise InputError(f"{output_directory}: is not empty and does not contain this fine-tune; choose another --out")
    return False


def _save_snapshot(
    run: Run,
    model: LocalModel,
    accelerator: Accelerator,
    config: TrainingConfig,
    record: dict[str, Any],
    metrics: Mapping[str, float],
    step: int,
) -> Callable[[], None]:
    """Save the current model to a temporary directory, and return a function that uploads it to a child of `run`."""
    temporary_directory = tempfile.TemporaryDirectory(prefix="noiseprobe-")
    directory = Path(temporary_directory.name)
    denoiser = accelerator.unwrap_model(model.denoiser)
    if not is_adapter_only(model.ref, config.lora_rank):  # Saving a pipeline modifies the denoiser.
        denoiser = copy.deepcopy(denoiser)
    save_model(model, denoiser, config, record | {"steps": step, "total_steps": config.steps}, directory)

    def upload_snapshot() -> None:
        identity = RunIdentity(title=f"step {step}", key=f"{run.id} {step}", parent=run.id)
        with temporary_directory, open_run(SNAPSHOT_COMMAND, identity) as child_run:
            child_run.log_params({"training": record | {"steps": step}})
            child_run.log_metrics(metrics, step)
            child_run.log_model(directory, list_saved_files(directory, model.ref))

    return upload_snapshot


if __name__ == "__main__":
    configure_process()
    forward_worker_messages()
    with exit_on_sigterm():
        run_training(TrainingInputs.model_validate_json(Path(sys.argv[1]).read_bytes()))
