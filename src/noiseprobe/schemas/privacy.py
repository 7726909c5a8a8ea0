"""The entry `privacy` of the training record of a model that was trained with DP-SGD."""

from typing import Literal

from pydantic import Field

from noiseprobe.schemas.record import Record


class PrivacyClaim(Record):
    """An (epsilon, delta) guarantee for adding or removing one `unit`."""

    epsilon: float = Field(gt=0)
    delta: float = Field(gt=0, lt=1)
    unit: Literal["image", "group"]


class PrivacyConfig(PrivacyClaim):
    """The claim, and the parameters of the mechanism from which it follows."""

    noise_multiplier: float
    sample_rate: float
    noise_draws: int
    clipping_norm: float
