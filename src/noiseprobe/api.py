"""The Python API.

Each function takes its command's settings as keyword arguments, and `config`, the path of a config file that they
override. Invalid input raises `InputError`. A verdict of fail or inconclusive is returned, not raised.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noiseprobe.config.spec import (
    EvaluateSpec,
    FinetuneSpec,
    HardenSpec,
    InspectionSpec,
    OutputSpec,
    PoolSpec,
    PurgeSpec,
    SplitSpec,
    StudySpec,
    find_path_setting,
)
from noiseprobe.errors import InputError
from noiseprobe.report.hardening_directory import clear_hardening_outputs
from noiseprobe.report.output_directory import clear_outputs, clear_study_outputs, lock_output_directory
from noiseprobe.schemas.file_names import SCORES_FILE
from noiseprobe.schemas.result import Result
from noiseprobe.utils.process import preserve_torch_state
from noiseprobe.utils.signals import exit_on_sigterm

if TYPE_CHECKING:
    from noiseprobe.schemas.hardening import Hardening
    from noiseprobe.schemas.study_result import Study
    from noiseprobe.training.finetune import FinetuneResult
    from noiseprobe.workflows.inspect import Inspection
    from noiseprobe.workflows.purge import PurgeResult
    from noiseprobe.workflows.sanitize import SanitizeResult
    from noiseprobe.workflows.split import SplitResult

# Each function imports its workflow when it is called, so that a command without a model never imports torch.


@exit_on_sigterm()
def audit(**settings: Any) -> Result:
    """Test whether an attacker can extract a model's training images, or distinguish them from others.

    Args:
        settings: `target` is the fine-tuned model, and `base` the model that it was fine-tuned from. `members` is the
            dataset that it was trained on, and `holdout` one from the same source that it was not trained on; without
            it, the attacks are measured on replicas. `out` is the output directory. `min_auc`, `max_auc`, `max_tpr` and
            `fpr` each override one limit of the policy. docs/reference/settings.md lists the others.

    Returns:
        The verdict and metrics, as written to `result.json`.

    Raises:
        InputError: The settings, datasets or models are invalid.
        NoiseprobeError: The audit could not finish, for example because MLflow is unavailable.
    """
    with _claim_output_directory(settings):
        from noiseprobe.steps.inputs.registered import build_audit_spec

        spec = build_audit_spec(**settings)
        from noiseprobe.workflows.audit import run_audit

        with preserve_torch_state():
            return run_audit(spec)


@exit_on_sigterm()
def inspect(**settings: Any) -> "Inspection":
    """Validate an audit's inputs without loading weights. Problems in the data or models are returned, not raised."""
    from noiseprobe.steps.inputs.registered import build_spec_with_tags

    spec = build_spec_with_tags(InspectionSpec, **settings)
    from noiseprobe.workflows.inspect import inspect

    return inspect(spec)


@exit_on_sigterm()
def study(kind: str | None = None, **settings: Any) -> "Study":
    """Run the audits or measurements of a study of `kind`, and write their table and plot to `out`."""
    with _claim_output_directory(settings, clear_study_outputs):
        spec = StudySpec.build(kind=kind, **settings)
        from noiseprobe.studies.registry import run_study

        with preserve_torch_state():
            return run_study(spec)


def finetune(**settings: Any) -> Path:
    """Fine-tune the model `base` on the dataset `data`, save it in the directory `out`, and return that path."""
    return run_finetune(**settings).directory


@exit_on_sigterm()
def run_finetune(**settings: Any) -> "FinetuneResult":
    """Fine-tune as `finetune` does, and also return the URI of the registered version, which `--json` reports."""
    spec = FinetuneSpec.build(**settings)
    from noiseprobe.training.finetune import finetune

    with preserve_torch_state():
        return finetune(spec)


@exit_on_sigterm()
def harden(**settings: Any) -> "Hardening":
    """Search for the most useful fine-tune of `base` on the dataset `data` that passes an audit.

    Args:
        settings: `out` is the output directory, and `budget` the number of candidates to train. `lora_rank`, `epochs`,
            `learning_rate` and `batch_size` apply to every candidate, and the settings of `audit` to their audits.

    Returns:
        The record that is written to `harden.json`. Its `model` is None unless a candidate passed.

    Raises:
        InputError: The settings, the dataset or the base are invalid, or there are too few images for a pass.
    """
    with _claim_output_directory(settings, clear_hardening_outputs):
        spec = HardenSpec.build(**settings)
        from noiseprobe.hardening.search import harden

        with preserve_torch_state():
            return harden(spec)


@exit_on_sigterm()
def split(data: str | Path | None = None, **settings: Any) -> "SplitResult":
    """Copy each image of the dataset `data` at random into `out`/members or `out`/holdout."""
    spec = SplitSpec.build(data=data, **settings)
    from noiseprobe.workflows.split import split

    return split(spec)


@exit_on_sigterm()
def sanitize(model: str | Path, *, out: str | Path, ignore: str | Iterable[str] = ()) -> "SanitizeResult":
    """Copy the safetensors file `model` to the new file `out`, without the captions, names and paths in its header.

    `ignore` names unsupported training settings that the copy omits, so that an audit accepts it.
    """
    from noiseprobe.workflows.sanitize import sanitize

    ignored_settings = [ignore] if isinstance(ignore, str) else list(ignore)
    return sanitize(Path(model).expanduser(), Path(out).expanduser(), ignored_settings)


def evaluate(scores: str | Path | None = None, **settings: Any) -> Result:
    """Compute a verdict from a CSV or Parquet table with the columns `score` and `member`, and write it to `out`."""
    scores_path = find_path_setting("scores", settings | {"scores": scores})
    if not scores_path and (directory := find_path_setting("out", settings)):
        scores_path = directory / SCORES_FILE  # an unreadable config file may name it as the input
    with _claim_output_directory(settings, input_paths=[scores_path] if scores_path else []):
        spec = EvaluateSpec.build(scores=scores, **settings)
        from noiseprobe.workflows.evaluate_file import evaluate_file

        return evaluate_file(spec)


def pool(audits: Iterable[str | Path], **settings: Any) -> Result:
    """Combine the output directories `audits`, each of one model, into a verdict on the models' recipe."""
    audits, out = [audits] if isinstance(audits, str | Path) else list(audits), find_path_setting("out", settings)
    if out and out.resolve() in {Path(location).expanduser().resolve() for location in audits}:
        raise InputError(f"--out ({out}) must not be one of the pooled audits")
    with _claim_output_directory(settings):
        spec = PoolSpec.build(audits=audits, **settings)
        from noiseprobe.workflows.pool import pool

        return pool(spec)


def publish(out: str | Path) -> Result:
    """Log the finished audit in the directory `out` to MLflow, as a new run."""
    from noiseprobe.workflows.republish import republish

    directory = OutputSpec.build(out=out).out
    with lock_output_directory(directory) if directory.is_dir() else nullcontext():  # `republish` reports a missing one
        return republish(directory)


def purge(**settings: Any) -> "PurgeResult":
    """Count the stored files that derive from `data` or are `older_than` that many days. With `yes`, delete them."""
    spec = PurgeSpec.build(**settings)
    from noiseprobe.workflows.purge import purge

    return purge(spec)


@contextmanager
def _claim_output_directory(
    settings: Mapping[str, Any],
    clear_directory: Callable[[Path], None] = clear_outputs,
    input_paths: Collection[Path] = (),
) -> Iterator[None]:
    """Lock and clear `out` before `settings` are validated, so that invalid settings leave no stale verdict."""
    directory = find_path_setting("out", settings)
    if directory is None:  # validation reports it
        yield
        return
    with lock_output_directory(directory, input_paths):
        clear_directory(directory)
        yield
