"""Typed parts of `Result.provenance`. Their field names are released."""

from typing import Literal

from noiseprobe.schemas.record import Record

LoraScaleSource = Literal["--lora-scale", "estimated", "assumed", "its files"]


class LoraSummary(Record):
    """A LoRA's extent and scale (alpha / rank). Each list holds the sorted distinct values over its layers."""

    parts: list[str]
    layers: int
    ranks: list[int]
    scales: list[float]  # as applied in the audit
    scale_from: LoraScaleSource
    recorded_scales: list[float]  # as stored in the LoRA's files


class ScheduleSummary(Record):
    """A model's noise schedule under the audit's settings."""

    prediction_type: str
    terminal_snr: float
    scheduler: str
    inversion_ends_at: float
    sampling_starts_at: float
