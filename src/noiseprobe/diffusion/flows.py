"""The flow-matching schedule: z = (1 - sigma) x + sigma n, and the model predicts dz/dsigma = n - x."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noiseprobe.diffusion.schedules import SCHEDULER_CLASS_NAMES, Schedule, Scheduler, get_scheduler_class
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.errors import InputError

FLOW_SCHEDULER = "FlowMatchEulerDiscreteScheduler"
DPM_SOLVER = SCHEDULER_CLASS_NAMES["dpmsolver"]
DPM_SIGMA_OPTIONS = (
    "use_karras_sigmas",
    "use_lu_lambdas",
    "use_exponential_sigmas",
    "use_beta_sigmas",
    "use_dynamic_shifting",
)


class EulerIntegrator:
    """Euler's method over increasing or decreasing `sigmas`, with the interface of a diffusers scheduler."""

    init_noise_sigma = 1.0

    def __init__(self, sigmas: Tensor, timesteps: Tensor) -> None:
        self.timesteps = timesteps
        self._step_sizes = iter(sigmas.diff().tolist())

    def scale_model_input(self, latents: Tensor, timestep: Tensor) -> Tensor:
        return latents

    def step(self, velocity: Tensor, timestep: Tensor, latents: Tensor, return_dict: bool) -> tuple[Tensor]:
        return (latents + next(self._step_sizes) * velocity,)


class FlowSchedule(Schedule):
    """The schedule of a flow-matching model."""

    prediction_type = "flow"

    def __init__(
        self, config: Mapping[str, Any], patch_size: int, *, has_uniform_sigmas: bool, has_empirical_shift: bool
    ) -> None:
        """Initialize the schedule.

        Args:
            config: The content of `scheduler_config.json`.
            patch_size: The side of one transformer patch, in latent pixels.
            has_uniform_sigmas: Use the sigmas 1, 1 - 1/steps, ... before the shift, as Flux's pipeline does.
            has_empirical_shift: Compute the dynamic shift as Flux.2's pipeline does.

        Raises:
            InputError: If the scheduler is not supported.
        """
        self._config, self._patch_size = dict(config), patch_size
        self._has_uniform_sigmas, self._has_empirical_shift = has_uniform_sigmas, has_empirical_shift
        self._is_multistep = _is_flow_dpm_solver(config) and not has_uniform_sigmas  # It accepts no custom sigmas.
        if not self._is_multistep and (config.get("_class_name") != FLOW_SCHEDULER or config.get("invert_sigmas")):
            alternative = "" if has_uniform_sigmas else f", or {DPM_SOLVER} with flow sigmas and a fixed flow_shift"
            raise InputError(
                f"the scheduler {config.get('_class_name')} is not supported; "
                f"this flow-matching model requires {FLOW_SCHEDULER} without invert_sigmas{alternative}"
            )
        self.first_order_scheduler = "euler" if self._is_multistep else "own"
        # diffusers' training scripts read every config with this class, which ignores DPM-Solver's `flow_shift`.
        self._sigmas: Tensor = get_scheduler_class(FLOW_SCHEDULER).from_config(self._config).sigmas.flip(0)
        self.alphas = (1 - self._sigmas) ** 2 / ((1 - self._sigmas) ** 2 + self._sigmas**2)

    def create_sampler(self, sampling: SamplingConfig, shape: Sequence[int]) -> Scheduler:
        if sampling.scheduler not in ("own", "euler", *(["dpmsolver"] if self._is_multistep else [])):
            raise InputError(f"--scheduler {sampling.scheduler} does not support flow-matching models; omit the option")
        scheduler = self._create_scheduler(sampling.steps, shape)
        # Euler's method replaces a stochastic sampler, whose new noise would mask the initial noise.
        if self._is_multistep and sampling.scheduler != "euler" and "sde" not in scheduler.config.algorithm_type:
            scheduler.set_begin_index(0)  # Its integer timesteps can repeat, so it cannot look up the first one.
            return scheduler
        return EulerIntegrator(*_get_grid(scheduler))

    def create_inverter(self, inversion: InversionConfig, shape: Sequence[int]) -> EulerIntegrator:
        """Return a reversed sampler. As in DDIM inversion, each step uses the destination timestep."""
        sigmas, timesteps = _get_grid(self._create_scheduler(inversion.steps, shape))
        return EulerIntegrator(sigmas.flip(0), timesteps.flip(0))

    def get_scales(self, timesteps: Tensor, latents: Tensor) -> tuple[Tensor, Tensor]:
        sigmas = self._sigmas[timesteps].reshape(-1, 1, 1, 1).to(latents.device, non_blocking=True)
        return 1 - sigmas, sigmas

    def get_model_timesteps(self, timesteps: Tensor) -> Tensor:
        return self._sigmas[timesteps] * len(self._sigmas)

    def _create_scheduler(self, steps: int, shape: Sequence[int]) -> Scheduler:
        """Return the model's own scheduler, with the timesteps that its pipeline sets."""
        scheduler = get_scheduler_class(self._config["_class_name"]).from_config(self._config)
        options = {"sigmas": np.linspace(1, 1 / steps, steps)} if self._has_uniform_sigmas else {}
        if steps == 1 and self._config.get("shift_terminal"):
            raise InputError("a schedule with shift_terminal cannot run 1 step; use more steps")
        shift = self._compute_shift(scheduler.config, steps, shape) if scheduler.config.use_dynamic_shifting else None
        scheduler.set_timesteps(steps, mu=shift, **options)
        return scheduler

    def _compute_shift(self, config: Any, steps: int, shape: Sequence[int]) -> float:
        """A larger image needs more noise to lose the same information, so the shift grows with the patch count."""
        patch_count = shape[-2] * shape[-1] // self._patch_size**2
        if self._has_empirical_shift:
            from diffusers.pipelines.flux2.pipeline_flux2 import compute_empirical_mu

            return float(compute_empirical_mu(patch_count, steps))
        fraction = (patch_count - config.base_image_seq_len) / (config.max_image_seq_len - config.base_image_seq_len)
        return float(config.base_shift + fraction * (config.max_shift - config.base_shift))


def _is_flow_dpm_solver(config: Mapping[str, Any]) -> bool:
    """Return whether `config` is a DPM-Solver with the flow sigmas, which each of `DPM_SIGMA_OPTIONS` would replace."""
    return (
        (config.get("_class_name"), config.get("prediction_type")) == (DPM_SOLVER, "flow_prediction")
        and bool(config.get("use_flow_sigmas"))
        and not any(map(config.get, DPM_SIGMA_OPTIONS))
    )


def _get_grid(scheduler: Scheduler) -> tuple[Tensor, Tensor]:
    return torch.as_tensor(scheduler.sigmas), torch.as_tensor(scheduler.timesteps)
