"""The training sets, keys and batches of reference models."""

from collections import Counter

import numpy as np
import pyarrow as pa

from noiseprobe.data.shards import Shard
from noiseprobe.references.batches import BatchSchedule, spool_samples
from noiseprobe.references.planning import ReferencePlan, add_positive_control, draw_training_sets, plan_references
from noiseprobe.references.recipe import Recipe
from noiseprobe.store import open_store
from noiseprobe.training.defenses.base import TrainingStage

DIGESTS = [f"{index:03}" for index in range(200)]
MANIFEST = pa.table({"digest": DIGESTS, "joined_unit": np.arange(200) // 2, "group": ["member", "holdout"] * 100})


def create_shard(digests, width):
    """Each image is filled with its index."""
    pixels = np.stack([np.full((4, width, 3), int(digest), np.uint8) for digest in digests])
    return Shard(digests, [f"caption {digest}" for digest in digests], pixels)


SHARDS = [create_shard(DIGESTS[:150], 4), create_shard(DIGESTS[150:], 6)]


def test_each_pair_divides_units_into_complementary_halves():
    training_sets = draw_training_sets(MANIFEST, 4, seed=0)
    for first_half, second_half in (training_sets[:2], training_sets[2:]):
        assert (len(first_half), sorted(first_half + second_half)) == (100, DIGESTS)
        assert set(Counter(int(digest) // 2 for digest in first_half).values()) == {2}
    assert 30 < len(set(training_sets[0]) & set(training_sets[2])) < 70


def test_keys_depend_on_images_base_recipe_and_seed_but_not_on_labels_or_order():
    def get_keys(manifest=MANIFEST, base_digest="base", recipe=None, seed=0):
        return plan_references(manifest, base_digest, recipe or Recipe(), 2, seed).keys

    relabeled_manifest = MANIFEST.set_column(2, "group", pa.array(["holdout"] * 100 + ["member"] * 100))
    assert get_keys(relabeled_manifest.take(np.arange(200)[::-1])) == get_keys()
    variants = [{}, {"manifest": MANIFEST[2:]}, {"base_digest": "other"}, {"recipe": Recipe(epochs=3)}, {"seed": 1}]
    assert len({key for variant in variants for key in get_keys(**variant)}) == 2 * len(variants)


def test_positive_control_samples_distinct_units_of_most_common_size(tmp_path):
    store = open_store(str(tmp_path))
    shard_refs = [store.put(shard.pack()) for shard in SHARDS]
    plan = add_positive_control(ReferencePlan(recipe=Recipe(), keys=[]), store, MANIFEST, shard_refs, "base", 0)
    shard = Shard.unpack(store.get(plan.control_shard))
    assert (shard.pixels.shape, len({int(digest) // 2 for digest in shard.digests})) == ((64, 4, 4, 3), 64)
    assert shard.pixels[:, 0, 0, 0].tolist() == [int(digest) for digest in shard.digests]


def test_each_epoch_routes_every_image_once_to_its_model():
    training_sets = draw_training_sets(MANIFEST, 2, seed=0)
    schedule = BatchSchedule(spool_samples(SHARDS, training_sets), batch_size=16, epochs=2, seed=0)
    counts = Counter()
    for step, pixels, captions, _ in schedule.iter_batches(
        [], TrainingStage("training", schedule.step_count), first_step=0
    ):
        digests = [f"{value:03}" for value in pixels[:, 0, 0, 0]]
        assert (captions, len(pixels) <= 16) == ([f"caption {digest}" for digest in digests], True)
        counts.update(zip((sample.model_index for sample in schedule.get_samples(step)), digests, strict=True))
    assert counts == {(index, digest): 2 for index, digests in enumerate(training_sets) for digest in digests}
