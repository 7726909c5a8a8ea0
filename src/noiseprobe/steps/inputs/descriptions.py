"""Descriptions of an audit's models and preprocessing, for the provenance and for `inspect`."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from noiseprobe.attacks.base import DEFAULT_STEERING
from noiseprobe.attacks.steering import find_shortest_sampling
from noiseprobe.config.sizes import format_resolution
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import ROLES, Role
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.diffusion.flows import FLOW_SCHEDULER, EulerIntegrator
from noiseprobe.diffusion.schedules import ZERO_SNR_THRESHOLD
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.models.families.base import read_schedule
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.schemas.provenance import ScheduleSummary
from noiseprobe.steps.inputs.resolution import ResolvedModels
from noiseprobe.store import Store
from noiseprobe.versions import get_library_versions


@dataclass(frozen=True)
class ModelDescriptions:
    provenance: dict[Role, dict[str, Any]] = field(default_factory=dict)
    plus_steps: int | None = None  # the step count of probe-plus, unless it can use the fewest steps
    steering: SamplingConfig = DEFAULT_STEERING
    has_zero_terminal_snr: bool = False  # true if any model's schedule has


class ScheduleAnalysis(NamedTuple):
    summary: ScheduleSummary
    short_sampling: SamplingConfig  # the sampler with the fewest steps that probe-plus can use
    short_alphas: list[float]  # the noise levels that it visits


def describe_models(
    spec: InspectionSpec, resolved_models: ResolvedModels, preprocessor: ImagePreprocessor, store: Store | None
) -> ModelDescriptions:
    """Describe each model. `store` caches the schedules, since building one imports diffusers.

    Raises:
        InputError: If a model's schedule does not support the scheduler or the step counts of `spec`.
    """
    inversion = InversionConfig(spec.inversion_steps, spec.inversion_guidance)
    sampling = SamplingConfig(spec.sampling_steps, 1, spec.scheduler)
    versions = get_library_versions("torch", "diffusers")
    provenance: dict[Role, dict[str, Any]] = {}
    analyses = []
    for role, model in resolved_models.models.items():
        provenance[role] = model.model_dump(include={"name", "family", "layout"})
        if model.is_remote:
            continue
        shape = model.geometry.get_noise_shape(preprocessor.sizes[0])
        analyze = partial(_analyze_schedule, model, shape, inversion, sampling)
        model_inputs = model.model_dump(include={"family", "geometry", "scheduler"})
        cache_inputs = model_inputs, shape, repr((inversion, sampling)), versions
        analyses.append(store.get_or_compute(cache_inputs, ScheduleAnalysis, analyze) if store else analyze())
        provenance[role] |= {
            "digest": model.digest or None,
            **({"laid_over": model.base_model.name} if model.base_model else {}),
            **({"clip_skip": model.clip_skip} if model.clip_skip > 1 else {}),
            **({"conditioning": conditioning} if (conditioning := _describe_conditioning(model)) else {}),
            **({"lora": lora.model_dump()} if (lora := resolved_models.loras.get(role)) else {}),
            **analyses[-1].summary.model_dump(),
        }
    # probe-plus uses few steps only if both samplers are known to visit the same timesteps. With many steps, any two
    # samplers converge.
    may_differ = provenance.keys() >= set(ROLES) and (
        spec.is_remote or analyses[0].short_alphas != analyses[1].short_alphas
    )
    plus_steps = spec.plus_steps or (spec.sampling_steps if may_differ else None)
    steering = analyses[0].short_sampling if analyses else DEFAULT_STEERING
    if plus_steps:
        # An endpoint accepts no scheduler, and a flow model cannot use the one of a substitute base.
        can_select = not spec.is_remote and len({analysis.short_sampling.scheduler for analysis in analyses}) == 1
        steering = SamplingConfig(plus_steps, 1.0, steering.scheduler if can_select else spec.scheduler)
    return ModelDescriptions(
        provenance,
        plus_steps=plus_steps,
        steering=steering,
        has_zero_terminal_snr=any(analysis.summary.terminal_snr < ZERO_SNR_THRESHOLD for analysis in analyses),
    )


def describe_preprocessor(preprocessor: ImagePreprocessor) -> dict[str, Any]:
    description: dict[str, Any] = {
        "resolution": format_resolution(preprocessor.sizes),
        "trainer": preprocessor.trainer,
        "bucket_step": preprocessor.bucket_step,
    }
    # These are omitted at their defaults, which keeps stored fingerprints valid.
    if preprocessor.crop != "center":
        description["crop"] = preprocessor.crop
    if preprocessor.exif_rotation is not None:
        description["exif_rotation"] = preprocessor.exif_rotation
    if preprocessor.resampling:  # kohya's `resize_interpolation`
        description["resampling"] = preprocessor.resampling
    return description


def _describe_conditioning(model: ModelRef) -> dict[str, Any]:
    """Return the settings that differ from the stock pipeline's, with True in place of any text."""
    settings = model.metadata.conditioning.model_dump(mode="json", exclude_defaults=True)
    return {name: isinstance(value, str) or value for name, value in settings.items()}


def _analyze_schedule(
    model: ModelRef, shape: tuple[int, ...], inversion: InversionConfig, sampling: SamplingConfig
) -> ScheduleAnalysis:
    schedule = read_schedule(model)
    sampler = schedule.create_sampler(sampling, shape)
    summary = ScheduleSummary(
        prediction_type=schedule.prediction_type,
        terminal_snr=schedule.terminal_snr,
        scheduler=FLOW_SCHEDULER if isinstance(sampler, EulerIntegrator) else type(sampler).__name__,
        inversion_ends_at=float(schedule.create_inverter(inversion, shape).timesteps[-1]),
        sampling_starts_at=float(sampler.timesteps[0]),
    )
    # A multistep sampler extrapolates from its earlier steps, which distorts or reverses the effect of memorization.
    scheduler = schedule.first_order_scheduler if sampling.scheduler == "own" else sampling.scheduler
    short_sampling = find_shortest_sampling(schedule, scheduler, shape)
    short_alphas = schedule.alphas[schedule.get_sampler_timesteps(short_sampling, shape)]
    return ScheduleAnalysis(summary, short_sampling, short_alphas.tolist())
