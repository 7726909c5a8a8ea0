"""The training sets and the store keys of an audit's reference models. They depend on no label and no file name."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from noiseprobe.data.shards import Shard
from noiseprobe.data.splitting import draw_holdout
from noiseprobe.references.recipe import POSITIVE_CONTROL_RECIPE, Recipe
from noiseprobe.references.replicas import ReplicaPlan, draw_folds, list_training_sets
from noiseprobe.schemas.record import Record
from noiseprobe.store import Ref, Store
from noiseprobe.utils.hashing import derive_seed, hash_values

FORMAT_VERSION = 1  # Increment it when the weights for an existing key would change.
POSITIVE_CONTROL_IMAGE_COUNT = 64  # half of them are trained on
POSITIVE_CONTROL_MEMBERS = slice(None, None, 2)  # the rows of its shard that are trained on


class ReferencePlan(Record):
    """The models of an audit's second stage. `purge` reads the stored fields `keys`, `control_key` and
    `replicas`.

    Attributes:
        recipe: The hyperparameters of the reference models.
        keys: The store key of each reference model. Models 2i and 2i + 1 are trained on complementary halves.
        control_shard: The images of the positive control, if the audit needs one.
        control_key: The store key of the positive control's model.
        replicas: Set if the audit has no holdout.
    """

    recipe: Recipe
    keys: list[str]
    control_shard: Ref | None = None
    control_key: str | None = None
    replicas: ReplicaPlan | None = None


class TrainingGroup(NamedTuple):
    """Models that are trained together, with the store key and the image digests of each."""

    title: str
    recipe: Recipe
    keys: Sequence[str]
    training_sets: Sequence[Sequence[str]]
    replicas: ReplicaPlan | None = None  # set if the models are replicas


def draw_training_sets(manifest: pa.Table, model_count: int, seed: int) -> list[list[str]]:
    """Return the image digests of each model. Each pair of models divides the units of `manifest` at random."""
    digests, rows = np.unique(np.asarray(manifest["digest"], dtype=str), return_index=True)
    units = np.asarray(manifest["joined_unit"])[rows]
    if len(np.unique(units)) < 2:
        units = np.arange(len(digests))
    masks = (
        draw_holdout(digests.tolist(), units, 0.5, derive_seed(seed, "references", pair))
        for pair in range(model_count // 2)
    )
    return [digests[half].tolist() for mask in masks for half in (mask, ~mask)]


def plan_references(manifest: pa.Table, base_digest: str, recipe: Recipe, model_count: int, seed: int) -> ReferencePlan:
    training_sets = draw_training_sets(manifest, model_count, seed)
    # The two LoRAs of a pair share their batches, so each depends on the other's images too.
    keys = [
        _compute_key(base_digest, recipe, [training_sets[index], training_sets[index ^ 1]], seed)
        for index in range(model_count)
    ]
    return ReferencePlan(recipe=recipe, keys=keys)


def add_positive_control(
    plan: ReferencePlan, store: Store, manifest: pa.Table, shards: Sequence[Ref], base_digest: str, seed: int
) -> ReferencePlan:
    """Store the images of the positive control, and return `plan` with its model."""
    shard = draw_sample_shard(store, manifest, shards, POSITIVE_CONTROL_IMAGE_COUNT, seed)
    key = _compute_key(base_digest, POSITIVE_CONTROL_RECIPE, [shard.digests[POSITIVE_CONTROL_MEMBERS]], seed)
    return plan.model_copy(update={"control_shard": store.put(shard.pack()), "control_key": key})


def draw_sample_shard(
    store: Store, manifest: pa.Table, shards: Sequence[Ref], max_count: int, seed: int, unit_column: str = "joined_unit"
) -> Shard:
    """Return a random sample of images of the most common size, which differ in `unit_column`."""
    units = dict(zip(manifest["digest"].to_pylist(), manifest[unit_column].to_pylist(), strict=True))
    sizes = {digest: shard.size for shard in _iter_shards(store, shards) for digest in shard.digests}
    ((size, _),) = Counter(sizes.values()).most_common(1)
    digests_by_unit: dict[int, str] = {}
    for digest in sorted(sizes, key=lambda digest: hash_values(seed, "positive control", digest)):
        if sizes[digest] == size:
            digests_by_unit.setdefault(units[digest], digest)
    digests = list(digests_by_unit.values())[:max_count]
    images = {
        digest: (shard.captions[row], shard.pixels[row].copy())
        for shard in _iter_shards(store, shards)
        for row, digest in enumerate(shard.digests)
        if digest in digests
    }
    captions, pixels = zip(*(images[digest] for digest in digests), strict=True)
    return Shard(digests, list(captions), np.stack(pixels))


def list_training_groups(plan: ReferencePlan, store: Store, manifest: pa.Table, seed: int) -> list[TrainingGroup]:
    """Return the independent training jobs of `plan`. LoRAs without teachers are trained in groups."""
    training_sets = draw_training_sets(manifest, len(plan.keys), seed)
    group_size = 2 if plan.recipe.lora_rank and not plan.recipe.teachers else 1
    group_count = len(plan.keys) // group_size
    groups = []
    for index in range(group_count):
        models = slice(index * group_size, (index + 1) * group_size)
        title = f"training references ({index + 1} of {group_count})"
        groups.append(TrainingGroup(title, plan.recipe, plan.keys[models], training_sets[models]))
    if replicas := plan.replicas:
        training_sets = list_training_sets(manifest, draw_folds(manifest, len(replicas.keys), seed))
        group_size = len(replicas.keys) if replicas.recipe.lora_rank else 1
        for models in (slice(start, start + group_size) for start in range(0, len(replicas.keys), group_size)):
            keys = replicas.keys[models]
            groups.append(TrainingGroup("training replicas", replicas.recipe, keys, training_sets[models], replicas))
    if plan.control_shard and plan.control_key:
        digests = Shard.unpack(store.get(plan.control_shard)).digests[POSITIVE_CONTROL_MEMBERS]
        groups.append(
            TrainingGroup("training the positive control", POSITIVE_CONTROL_RECIPE, [plan.control_key], [digests])
        )
    return groups


def _iter_shards(store: Store, shards: Sequence[Ref]) -> Iterator[Shard]:
    return map(Shard.unpack, map(store.get, shards))


def _compute_key(base_digest: str, recipe: Recipe, training_sets: Sequence[Sequence[str]], seed: int) -> str:
    return hash_values("reference model", FORMAT_VERSION, base_digest, recipe.model_dump(), training_sets, seed)
