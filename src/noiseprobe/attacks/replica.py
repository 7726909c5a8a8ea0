"""An attack that is directed at a replica in place of the target."""

from collections.abc import Mapping
from dataclasses import replace

from noiseprobe.attacks.base import Attack
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, MeasurementRequests
from noiseprobe.store.codecs import Array


class ReplicaAttack(Attack):
    """Delegates to `attack`, which must not need fitting."""

    def __init__(self, attack: Attack, replica_index: int) -> None:
        super().__init__(attack.spec, attack.steering)
        self.attack, self.replica_index = attack, replica_index

    def get_measurements(self) -> MeasurementRequests:
        requests = self.attack.get_measurements()
        return {name: redirect_measurement(measurement, self.replica_index) for name, measurement in requests.items()}

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return self.attack.compute_scores(outputs)

    def compute_control_scores(self, outputs: MeasurementOutputs) -> Array:
        return self.attack.compute_control_scores(outputs)

    def compute_steering_correlation(self, outputs: MeasurementOutputs) -> Array | None:
        return self.attack.compute_steering_correlation(outputs)


def redirect_measurement(measurement: Measurement, replica_index: int) -> Measurement:
    """Return `measurement` on a replica if it is on the target."""
    is_on_target = measurement.role == "target"
    return replace(measurement, role="replica", model_index=replica_index) if is_on_target else measurement


def redirect_attacks(attacks: Mapping[str, Attack], replica_count: int) -> dict[str, list[Attack]]:
    """Return each attack once for each replica, or alone if there are no replicas."""
    return {
        name: [ReplicaAttack(attack, index) for index in range(replica_count)] or [attack]
        for name, attack in attacks.items()
    }
