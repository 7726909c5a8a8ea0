"""Kernel Inception Distance between generated and real images."""

import numpy as np

from noiseprobe.stats.jackknife import Jackknife, count_degrees_of_freedom
from noiseprobe.stats.sample import Floats, Ints


def jackknife_kid(
    generated_features: Floats, generated_units: Ints, real_features: Floats, real_units: Ints
) -> Jackknife:
    """Return the unbiased squared MMD with the kernel (x.y / d + 1)^3 (Binkowski et al. 2018).

    Rows with the same unit index, in one set or in both, are dependent. They are not compared with each other, and are
    deleted together. The sets may differ in size, and each needs `MIN_UNIT_COUNT` units.
    """
    units, indices = np.unique(np.concatenate([generated_units, real_units]), return_inverse=True)
    generated = generated_features.astype(np.float64), indices[: len(generated_units)]
    real = real_features.astype(np.float64), indices[len(generated_units) :]
    kid = sum(
        weight * _average_kernel(*rows, *columns, len(units))
        for weight, rows, columns in ((1, generated, generated), (1, real, real), (-2, generated, real))
    )
    values = np.asarray(kid)
    return Jackknife(float(values[-1]), values[:-1], min(map(count_degrees_of_freedom, (generated_units, real_units))))


def _average_kernel(rows: Floats, row_units: Ints, columns: Floats, column_units: Ints, unit_count: int) -> Floats:
    """Return the kernel's mean over the pairs from different units: without each unit in turn, and last with all."""
    is_independent = row_units[:, None] != column_units
    kernel = (rows @ columns.T / rows.shape[1] + 1) ** 3 * is_independent
    sums, pair_counts = (
        matrix.sum()
        - np.bincount(row_units, matrix.sum(axis=1), unit_count + 1)
        - np.bincount(column_units, matrix.sum(axis=0), unit_count + 1)
        for matrix in (kernel, is_independent)
    )
    return np.asarray(sums / pair_counts)
