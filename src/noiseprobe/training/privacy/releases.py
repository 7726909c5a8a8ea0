"""The order of checkpoints and releases that keeps the privacy accounting true when a run resumes.

A resumed run repeats the steps after its checkpoint with new noise. That costs no privacy only if nothing that depends
on the discarded steps was released, so a step is checkpointed before anything that depends on it leaves the process.
"""

from collections.abc import Callable, Collection
from typing import Any

from noiseprobe.training.checkpoints import Checkpoint
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.early_stopping import is_evaluation_step


def is_release_step(config: TrainingConfig, snapshot_steps: Collection[int], completed_steps: int) -> bool:
    """Return whether a DP-SGD step yields a snapshot, a validation loss or the final model."""
    is_evaluated = bool(config.validation_digest) and is_evaluation_step(completed_steps)
    return config.privacy is not None and (is_evaluated or completed_steps in (config.steps, *snapshot_steps))


class ReleasingCheckpoint(Checkpoint):
    """A checkpoint that is also due at each step for which `is_release_step` is true, and delays that step's output."""

    def __init__(self, *arguments: Any, is_release_step: Callable[[int], bool]) -> None:
        super().__init__(*arguments)
        self._is_release_step = is_release_step
        self._pending_releases: list[Callable[[], None]] = []

    def schedule_release(self, completed_steps: int, release: Callable[[], None]) -> None:
        """Call `release` after the next save if this is a release step, and otherwise now."""
        if self._is_release_step(completed_steps):
            self._pending_releases.append(release)
        else:
            release()

    def is_due(self, completed_steps: int) -> bool:
        return self._is_release_step(completed_steps) or super().is_due(completed_steps)

    def save(self, *arguments: Any, **keywords: Any) -> None:
        super().save(*arguments, **keywords)
        while self._pending_releases:
            self._pending_releases.pop(0)()
