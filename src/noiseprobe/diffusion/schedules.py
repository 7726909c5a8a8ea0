"""A model's noise schedule, and the diffusers schedulers that are configured from it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from noiseprobe.config.types import SchedulerName
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.errors import InputError

SCHEDULER_CLASS_NAMES = {
    "pndm": "PNDMScheduler",
    "ddim": "DDIMScheduler",
    "dpmsolver": "DPMSolverMultistepScheduler",
    "euler": "EulerDiscreteScheduler",
}
DETERMINISTIC_SCHEDULERS = {
    *SCHEDULER_CLASS_NAMES.values(),
    "DEISMultistepScheduler",
    "DPMSolverSinglestepScheduler",
    "HeunDiscreteScheduler",
    "KDPM2DiscreteScheduler",
    "LMSDiscreteScheduler",
    "UniPCMultistepScheduler",
}
# These add new noise at each step, which masks the initial noise. DDIM replaces them, as the attacker's best case.
STOCHASTIC_SCHEDULERS = {"DDPMScheduler", "EulerAncestralDiscreteScheduler", "KDPM2AncestralDiscreteScheduler"}
ZERO_SNR_THRESHOLD = 1e-6  # The linear schedule ends at 4e-5, and the cosine schedule at 2e-9.

Scheduler = Any  # diffusers' schedulers share no base class that declares `step`


def get_scheduler_class(class_name: str) -> Any:
    import diffusers  # The import takes seconds, and the steps after `generate` need only this module's types.

    return getattr(diffusers, class_name)


class Schedule(ABC):
    """The noise levels that a model was trained on.

    Timesteps are CPU tensors that index the levels from the least noise to the most. `shape` is the latents' shape.

    Attributes:
        prediction_type: `epsilon`, `v_prediction` or `flow`.
        alphas: The signal's fraction of the variance at each timestep (`alphas_cumprod` in diffusers).
        first_order_scheduler: The scheduler setting that selects a first-order sampler.
    """

    prediction_type: str
    alphas: Tensor
    first_order_scheduler: SchedulerName = "ddim"

    @property
    def terminal_snr(self) -> float:
        return float(self.alphas[-1] / (1 - self.alphas[-1]))

    def get_sampler_timesteps(self, sampling: SamplingConfig, shape: Sequence[int]) -> Tensor:
        """Return the timesteps nearest to those at which the sampler calls the model, in ascending order."""
        return torch.as_tensor(self.find_nearest_timesteps(self.create_sampler(sampling, shape).timesteps).unique())

    def find_nearest_timesteps(self, model_timesteps: Tensor) -> Tensor:
        """Invert `get_model_timesteps`, rounding each of `model_timesteps` to the nearest noise level."""
        return (model_timesteps[:, None] - self.get_model_timesteps(torch.arange(len(self.alphas)))).abs().argmin(dim=1)

    @abstractmethod
    def create_sampler(self, sampling: SamplingConfig, shape: Sequence[int]) -> Scheduler:
        """Return a new scheduler that steps from noise to an image.

        Raises:
            InputError: If the scheduler or the step count of `sampling` is incompatible with this schedule.
        """

    @abstractmethod
    def create_inverter(self, inversion: InversionConfig, shape: Sequence[int]) -> Scheduler:
        """Return a new scheduler that steps from an image to noise."""

    @abstractmethod
    def get_scales(self, timesteps: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Return the signal scale and the noise scale, broadcastable to `latents` and on the same device."""

    @abstractmethod
    def get_model_timesteps(self, timesteps: Tensor) -> Tensor:
        """Convert `timesteps` to the values that the denoiser takes as input."""


class NoiseSchedule(Schedule):
    """The variance-preserving schedule of a model that predicts epsilon or v."""

    def __init__(self, config: Mapping[str, Any], *, is_latent: bool, force_steps_offset: bool) -> None:
        """Initialize the schedule.

        Args:
            config: The content of `scheduler_config.json`.
            is_latent: Whether the model is a latent model. Its samples must not be clipped, as DDIM does by default.
            force_steps_offset: Force `steps_offset` to 1, as `StableDiffusionPipeline` does when it loads.

        Raises:
            InputError: If the scheduler or the prediction type is not supported.
        """
        class_name = str(config.get("_class_name"))
        if class_name not in DETERMINISTIC_SCHEDULERS | STOCHASTIC_SCHEDULERS:
            raise InputError(f"the scheduler {class_name} is not supported")
        scheduler = get_scheduler_class(class_name).from_config(dict(config))
        if force_steps_offset:
            scheduler.register_to_config(steps_offset=1)
        if is_latent:
            scheduler.register_to_config(clip_sample=False)
        self._config = dict(scheduler.config)
        self._ddim_overrides = {"clip_sample": False} if is_latent else {}
        is_stochastic = class_name in STOCHASTIC_SCHEDULERS or self._config.get("algorithm_type", "").startswith("sde")
        self._default_class_name = SCHEDULER_CLASS_NAMES["ddim"] if is_stochastic else class_name
        self.prediction_type = self._config.get("prediction_type", "epsilon")
        if self.prediction_type not in ("epsilon", "v_prediction"):
            raise InputError(f"the prediction type '{self.prediction_type}' is not supported")
        self.alphas = get_scheduler_class("DDPMScheduler").from_config(self._config).alphas_cumprod

    def create_sampler(self, sampling: SamplingConfig, shape: Sequence[int]) -> Scheduler:
        class_name = SCHEDULER_CLASS_NAMES.get(sampling.scheduler, self._default_class_name)
        overrides = self._ddim_overrides if class_name == SCHEDULER_CLASS_NAMES["ddim"] else {}
        scheduler = get_scheduler_class(class_name).from_config(self._config, **overrides)
        if not torch.allclose(scheduler.alphas_cumprod, self.alphas, atol=1e-6):
            raise InputError(f"{class_name} does not support this model's noise schedule; use --scheduler ddim")
        return self._set_timesteps(scheduler, sampling.steps)

    def create_inverter(self, inversion: InversionConfig, shape: Sequence[int]) -> Scheduler:
        # The inverse scheduler does not support the linspace spacing that Euler and DPM-Solver configs specify.
        spacing = "trailing" if self._config.get("timestep_spacing") == "trailing" else "leading"
        scheduler = get_scheduler_class("DDIMInverseScheduler").from_config(
            self._config, clip_sample=False, timestep_spacing=spacing
        )
        return self._set_timesteps(scheduler, inversion.steps)

    def get_scales(self, timesteps: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
        alphas = self.alphas[timesteps].reshape(-1, 1, 1, 1).to(latents.device, non_blocking=True)
        return alphas.sqrt(), (1 - alphas).sqrt()

    def get_model_timesteps(self, timesteps: Tensor) -> Tensor:
        return timesteps

    def _set_timesteps(self, scheduler: Scheduler, steps: int) -> Scheduler:
        # The timesteps stay on the CPU: a scheduler branches on them, which would stall a GPU at every step.
        try:
            scheduler.set_timesteps(steps)
        except ValueError:  # PNDM's Runge-Kutta start needs four steps.
            raise InputError(f"{type(scheduler).__name__} cannot run {steps} steps; use more steps") from None
        if float(scheduler.timesteps.max()) >= len(self.alphas):
            raise InputError(
                f"{steps} steps are too many for this model's {len(self.alphas)} timesteps; use fewer steps"
            )
        return scheduler
