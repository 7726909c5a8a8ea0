"""The training sets and the store keys of replicas, which take the place of a holdout.

The members are divided into folds. Each replica is trained on all folds but one, which is its holdout.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noiseprobe.data.array_types import IntArray
from noiseprobe.references.recipe import Recipe
from noiseprobe.schemas.record import Record
from noiseprobe.store import Ref
from noiseprobe.utils.hashing import hash_values

FORMAT_VERSION = 1  # Increment it when the weights for an existing key would change.


class ReplicaPlan(Record):
    """The replicas of an audit. `purge` reads the stored field `keys`.

    Attributes:
        recipe: Their hyperparameters.
        recipe_from: The source of `recipe`.
        has_epochs: Whether `recipe.epochs` is the target's. If not, it is only an upper limit.
        keys: The store key of each replica.
        fit_shard: The members on which their fit is compared with the target's.
    """

    recipe: Recipe
    recipe_from: str
    has_epochs: bool
    keys: list[str]
    fit_shard: Ref


class Folds(NamedTuple):
    """For each manifest row: its independent unit, and the index of the replica that is not trained on it."""

    units: IntArray
    indices: IntArray

    @property
    def replica_count(self) -> int:
        return int(self.indices.max()) + 1


def draw_folds(manifest: pa.Table, max_count: int, seed: int) -> Folds:
    """Divide the units at random into at most `max_count` folds of similar size, independently of the file names."""
    units = np.asarray(manifest["joined_unit"])
    if len(np.unique(units)) < 2:  # all images have one --group-by value
        units = np.asarray(manifest["duplicate_set"])
    sort_keys: dict[int, str] = {}
    for digest, unit in zip(manifest["digest"].to_pylist(), units.tolist(), strict=True):  # in digest order
        sort_keys.setdefault(unit, hash_values(seed, "replicas", digest))
    unit_sizes, fold_sizes, folds_by_unit = np.bincount(units), np.zeros(max_count), {}
    for unit in sorted(sort_keys, key=lambda unit: (-unit_sizes[unit], sort_keys[unit])):
        folds_by_unit[unit] = int(fold_sizes.argmin())
        fold_sizes[folds_by_unit[unit]] += unit_sizes[unit]
    return Folds(units, np.array([folds_by_unit[unit] for unit in units.tolist()]))


def list_training_sets(manifest: pa.Table, folds: Folds) -> list[list[str]]:
    """Return the image digests of each replica."""
    digests = np.asarray(manifest["digest"], dtype=str)
    return [np.unique(digests[folds.indices != index]).tolist() for index in range(folds.replica_count)]


def compute_replica_keys(
    model_digests: list[str], recipe: Recipe, has_epochs: bool, training_sets: list[list[str]], seed: int
) -> list[str]:
    """`model_digests` are those of the base and of the target, whose fit determines when training stops."""
    inputs = hash_values(FORMAT_VERSION, model_digests, recipe.model_dump(), has_epochs, training_sets, seed)
    return [hash_values("replica", inputs, index) for index in range(len(training_sets))]
