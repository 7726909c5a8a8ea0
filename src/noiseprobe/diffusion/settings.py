"""The settings of inversion and sampling."""

from dataclasses import dataclass

from noiseprobe.config.types import SchedulerName


@dataclass(frozen=True)
class SolverConfig:
    """The settings of an ODE solver.

    The field names of this class and its subclasses are in cache keys, so they must not change.

    Attributes:
        steps: The number of solver steps.
        guidance: The guidance scale as diffusers defines it, where 1 disables guidance.
    """

    steps: int
    guidance: float

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        """Return the denoiser calls per image. With `uses_cfg`, a guided step counts as two calls."""
        return self.steps * (2 if uses_cfg and self.guidance != 1 else 1)


@dataclass(frozen=True)
class InversionConfig(SolverConfig):
    pass


@dataclass(frozen=True)
class SamplingConfig(SolverConfig):
    scheduler: SchedulerName
