"""Saving and restoring the single checkpoint of an unfinished fine-tune."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.optim import Optimizer

from noiseprobe.errors import InputError
from noiseprobe.models.formats.model_files import TRAINING_RECORD_FILE, read_json
from noiseprobe.training.defenses.base import Defense
from noiseprobe.utils.files import create_temporary_file

CHECKPOINT_FILE = "checkpoint.safetensors"
FORMAT_VERSION = "1"
DEFENSE_KEY_PREFIX = "defense."
MIN_INTERVAL_SECONDS = 30
MAX_OVERHEAD_FRACTION = 0.05


def read_stored_record(directory: Path) -> dict[str, Any] | None:
    """Return the record fields of the checkpoint in `directory`, or else its training record, or else None."""
    if (checkpoint_path := directory / CHECKPOINT_FILE).is_file():
        try:
            with safe_open(checkpoint_path, "pt") as file:
                return dict(json.loads((file.metadata() or {}).get("record", "{}")))
        except (SafetensorError, ValueError) as error:
            raise _create_corruption_error(checkpoint_path, error) from None
    return read_json(record_path) if (record_path := directory / TRAINING_RECORD_FILE).is_file() else None


class Checkpoint:
    """A safetensors file with the state of a fine-tune.

    Its keys are `INDEX.weight` for a trainable parameter, `INDEX.NAME` for that parameter's optimizer state, and
    `defense.INDEX.NAME` for a defense's state. It has no generator state, because seeds are derived from the step.

    Args:
        directory: The fine-tune's output directory.
        fingerprint: The fine-tune's fingerprint, which a restored checkpoint must match.
        interval_steps: The number of steps between saves. With None, saves are at least MIN_INTERVAL_SECONDS apart
            and take at most MAX_OVERHEAD_FRACTION of the training time.
        after_save: A callback that receives the file's path after each save.
        record_fields: The fields of the training record that a resumed run reuses; see `read_stored_record`.
    """

    def __init__(
        self,
        directory: Path,
        fingerprint: str,
        interval_steps: int | None,
        after_save: Callable[[Path], None] | None = None,
        record_fields: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = directory / CHECKPOINT_FILE
        self.interval_steps = interval_steps
        self.after_save = after_save
        self._identity_metadata = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint}
        self._record_metadata = {"record": json.dumps(record_fields)} if record_fields else {}
        self._next_save_time = 0.0
        self.stage_index = 0  # the stage that the stored step count refers to

    def exists(self) -> bool:
        return self.path.is_file()

    def is_due(self, completed_steps: int) -> bool:
        if self.interval_steps:
            return completed_steps % self.interval_steps == 0
        return time.monotonic() >= self._next_save_time

    def save(
        self, completed_steps: int, parameters: Sequence[Tensor], optimizer: Optimizer, defenses: Sequence[Defense]
    ) -> None:
        """Replace the file atomically, and schedule the next save."""
        start_time = time.monotonic()
        tensors = {f"{index}.weight": parameter for index, parameter in enumerate(parameters)}
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{index}.{name}": value for name, value in state.items()}
        for index, defense in enumerate(defenses):
            tensors |= {f"{DEFENSE_KEY_PREFIX}{index}.{name}": value for name, value in defense.state_dict().items()}
        metadata = self._identity_metadata | self._record_metadata | {"steps_done": str(completed_steps)}
        metadata |= {"stage": str(self.stage_index)} if self.stage_index else {}
        with create_temporary_file(self.path) as temporary_path:
            cpu_tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
            save_file(cpu_tensors, temporary_path, metadata=metadata)
            temporary_path.chmod(0o600)
            temporary_path.replace(self.path)
        if self.after_save:
            self.after_save(self.path)
        save_seconds = time.monotonic() - start_time
        self._next_save_time = time.monotonic() + max(MIN_INTERVAL_SECONDS, save_seconds / MAX_OVERHEAD_FRACTION)

    @torch.no_grad()
    def restore(self, parameters: Sequence[Tensor], optimizer: Optimizer, defenses: Sequence[Defense]) -> int:
        """Load the stored state in place, and return the number of completed steps, which is 0 without a file.

        Raises:
            InputError: If the file is corrupt or has another fingerprint.
        """
        self._next_save_time = time.monotonic() + MIN_INTERVAL_SECONDS
        if not self.exists():
            return 0
        optimizer_state: dict[int, dict[str, Tensor]] = {}
        defense_states: list[dict[str, Tensor]] = [{} for _ in defenses]
        try:
            with safe_open(self.path, "pt") as file:
                metadata = file.metadata() or {}
                if not self._identity_metadata.items() <= metadata.items():
                    raise InputError(
                        f"{self.path}: belongs to a fine-tune with different data or settings. "
                        "Resume it with its original data and settings, or choose another --out"
                    )
                for key in file.keys():  # noqa: SIM118 - the file is not a dict
                    index, name = key.removeprefix(DEFENSE_KEY_PREFIX).split(".", 1)
                    value = file.get_tensor(key)
                    if key.startswith(DEFENSE_KEY_PREFIX):
                        defense_states[int(index)][name] = value
                    elif name == "weight":
                        parameters[int(index)].copy_(value)
                    else:
                        # The fused optimizer pairs values by memory offset, so its state needs the parameter's layout.
                        optimizer_state.setdefault(int(index), {})[name] = (
                            torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
                        )
        except SafetensorError as error:
            raise _create_corruption_error(self.path, error) from None
        optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
        for defense, state in zip(defenses, defense_states, strict=True):
            defense.load_state_dict(state)
        self.stage_index = int(metadata.get("stage", 0))
        return int(metadata["steps_done"])

    def remove(self) -> None:
        """Delete the file, and the temporary files of any interrupted saves."""
        for path in (self.path, *self.path.parent.glob(f".{CHECKPOINT_FILE}.*.part")):
            path.unlink(missing_ok=True)


def _create_corruption_error(path: Path, cause: Exception) -> InputError:
    return InputError(f"{path}: the checkpoint is corrupt ({cause}); delete it to restart training")
