"""The delete-one-unit jackknife, for statistics that are not means of independent values."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from noiseprobe.schemas.result import INTERVAL_ALPHA, Estimate, Interval
from noiseprobe.stats.limits import ALPHA
from noiseprobe.stats.sample import Floats, GroupScores, Ints

MIN_UNIT_COUNT = 3  # A statistic of pairs needs two units after one is deleted.


@dataclass(frozen=True)
class Jackknife:
    """A statistic, and in `replicates` its value without each unit in turn."""

    value: float
    replicates: Floats
    degrees_of_freedom: float

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        """Return the paired difference. Both statistics must be over the same units."""
        return Jackknife(self.value - other.value, self.replicates - other.replicates, self.degrees_of_freedom)

    def compute_bounds(self, alpha: float) -> Interval:
        """Return the bounds by Student's t, each one-sided at level `alpha`."""
        variance = (len(self.replicates) - 1) * self.replicates.var()
        margin = float(special.stdtrit(self.degrees_of_freedom, 1 - alpha) * variance**0.5)
        return self.value - margin, self.value + margin

    def build_estimate(self) -> Estimate:
        return Estimate(
            value=self.value, interval=self.compute_bounds(INTERVAL_ALPHA), one_sided_bounds=self.compute_bounds(ALPHA)
        )


def count_degrees_of_freedom(units: Ints) -> float:
    """Return the effective sample size minus 1, which is low if a few units hold most rows."""
    return max(1.0, GroupScores(np.zeros(len(units)), units).effective_size - 1)


def jackknife_mean(values: Floats, units: Ints) -> Jackknife:
    indices = np.unique(units, return_inverse=True)[1]
    replicates = (values.sum() - np.bincount(indices, values)) / (len(values) - np.bincount(indices))
    return Jackknife(float(values.mean()), replicates, count_degrees_of_freedom(units))


def jackknife_relative_reduction(mean: Jackknife, baseline: Jackknife) -> Jackknife:
    """Return 1 - `mean` / `baseline`, paired by unit."""
    return Jackknife(
        1 - mean.value / baseline.value, 1 - mean.replicates / baseline.replicates, mean.degrees_of_freedom
    )
