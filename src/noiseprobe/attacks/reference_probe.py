"""The reference-probe attack: `probe-plus`, with the reference models' mean generation in place of the base's."""

import numpy as np

from noiseprobe.attacks.probe_plus import NOISE_SIGNS, ProbePlusAttack, compute_restoration_score
from noiseprobe.attacks.steering import MemorizedGenerationQuery
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.measurements.queries import GenerationQuery
from noiseprobe.store.codecs import Array


class ReferenceProbeAttack(ProbePlusAttack):
    def get_measurements(self) -> MeasurementRequests:
        return dict(super().get_measurements()) | {
            f"reference {index}{suffix}": Measurement(
                GenerationQuery(self.steering), "reference", start, model_index=index
            )
            for suffix, start in self.get_steering_measurements().items()
            for index in range(self.spec.reference_models)
        }

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return np.asarray(np.mean([self._score_query(outputs, suffix) for suffix in NOISE_SIGNS], axis=0))

    def _score_query(self, outputs: MeasurementOutputs, suffix: str) -> Array:
        generations = [outputs[f"reference {index}{suffix}"] for index in range(self.spec.reference_models)]
        reference_images = np.asarray(np.mean(generations, axis=0, dtype=np.float32))
        # Memorization replaces a fraction of a model's prediction, so the rest of its difference to the base remains.
        remainder = (1 - MemorizedGenerationQuery.strength) * (reference_images - outputs["base" + suffix])
        memorized_images = outputs["memorized" + suffix] + remainder
        return compute_restoration_score(outputs["target" + suffix], reference_images, memorized_images)
