"""The attack of "Noise as a Probe": invert with the base, generate with the target, and compare with the image."""

from typing import Literal

from noiseprobe.attacks.base import Attack, AttackConditions
from noiseprobe.config.types import ROLES
from noiseprobe.diffusion.settings import InversionConfig
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import create_generation_query
from noiseprobe.metrics.distances import compute_similarity
from noiseprobe.store.codecs import Array


class ProbeAttack(Attack):
    exposure = "api"
    uses_full_inversion = True

    def get_start(self) -> InversionConfig | Literal["random"]:
        """Return the source of the initial noise."""
        return InversionConfig(self.spec.inversion_steps, self.spec.inversion_guidance)

    def get_measurements(self) -> MeasurementRequests:
        query = create_generation_query(self.spec)
        return {role: Measurement(query, role, self.get_start()) for role in reversed(ROLES)}

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return compute_similarity(self.spec.distance, outputs["target"], outputs["original"])

    def get_limitation(self, conditions: AttackConditions) -> str | None:
        if conditions.zero_terminal_snr:
            return (
                "the schedule has zero terminal SNR, as in all flow-matching models, so the inverted noise "
                "retains no signal from the image"
            )
        return None
