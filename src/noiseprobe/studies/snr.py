"""The `snr` study: the signal that remains at the last timestep of each noise schedule (the paper's Table 2)."""

from noiseprobe.diffusion.schedules import ZERO_SNR_THRESHOLD, NoiseSchedule, Schedule
from noiseprobe.models.families.base import read_schedule
from noiseprobe.schemas.study_result import Metric, Panel, Study
from noiseprobe.studies.context import StudyContext

STANDARD_SCHEDULES: dict[str, dict[str, str | float]] = {
    "linear": {"beta_schedule": "linear", "beta_start": 1e-4, "beta_end": 0.02},
    "cosine": {"beta_schedule": "squaredcos_cap_v2"},
    "Stable Diffusion": {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012},
}
SNR_COLUMN, SIGNAL_COLUMN = "terminal SNR", "signal left"


def compare_terminal_snr(context: StudyContext) -> Study:
    """Report the terminal SNR of the standard schedules, and of the base and the target if they are given."""
    schedules: dict[str, Schedule] = {
        name: NoiseSchedule({"_class_name": "DDIMScheduler", **config}, is_latent=False, force_steps_offset=False)
        for name, config in STANDARD_SCHEDULES.items()
    }
    settings, resolver = context.spec.audit_settings, context.model_cache.resolver
    findings, model = [], None
    for role in (role for role in ("base", "target") if role in settings):
        # The target is resolved on top of the base, because it may be an adapter or a single network.
        model = resolver.resolve_model(str(settings[role]), model, base_config=settings.get("base_config"))
        schedules[f"the {role}"] = schedule = read_schedule(model)
        amount = "no" if schedule.terminal_snr < ZERO_SNR_THRESHOLD else "some"
        findings.append(f"The {role}'s schedule leaves {amount} signal from a training image at its last timestep.")
    for name, schedule in schedules.items():
        values = {SNR_COLUMN: schedule.terminal_snr, SIGNAL_COLUMN: float(schedule.alphas[-1].sqrt())}
        context.add_row(name, {column: Metric(value=value) for column, value in values.items()})
    return Study(
        kind="snr",
        title="Terminal signal-to-noise ratio",
        findings=[*findings, "The signal left is the image's coefficient in the noisy input at the last timestep."],
        rows=context.rows,
        panels=[Panel(title=SNR_COLUMN, columns=[SNR_COLUMN], log=True)],
    )
