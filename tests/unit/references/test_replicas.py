"""The folds, the batches and the fit of replicas."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from noiseprobe.config.sizes import Size
from noiseprobe.controls.replicas import check_replica_fit
from noiseprobe.data.shards import Shard
from noiseprobe.references.batches import ReplicaSchedule, Sample
from noiseprobe.references.fitting import FitMonitor, TargetFit, compute_gain
from noiseprobe.references.replicas import draw_folds, list_training_sets

RESIDUALS = np.random.default_rng(0).normal(size=(6, 4, 4096))


def create_manifest(joined_units, duplicate_sets):
    digests = [f"{index:02}" for index in range(len(joined_units))]
    return pa.table({"digest": digests, "joined_unit": joined_units, "duplicate_set": duplicate_sets})


def create_outputs(residuals):
    """Return `residuals` in the format of `ResidualQuery`."""
    return np.concatenate([np.square(residuals).mean(axis=2, keepdims=True), residuals], axis=2)


def create_outputs_with_gain(gain):
    return create_outputs(np.exp(-gain) * RESIDUALS)


@pytest.mark.parametrize(
    ("joined_units", "duplicate_sets", "expected_fold_sizes"),
    [
        (range(10), range(10), [2, 2, 3, 3]),
        (range(3), range(3), [1, 1, 1]),
        ([0, 0, 0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 2, 3, 4, 5], [1, 2, 2, 3]),
        ([0] * 5, [0, 0, 1, 2, 3], [1, 1, 1, 2]),
    ],
    ids=["ten", "fewer than replicas", "near-duplicates", "one group"],
)
def test_each_image_is_left_out_of_one_replica(joined_units, duplicate_sets, expected_fold_sizes):
    manifest = create_manifest(list(joined_units), list(duplicate_sets))
    folds = draw_folds(manifest, 4, seed=0)
    assert sorted(np.bincount(folds.indices)) == expected_fold_sizes
    assert len(set(zip(duplicate_sets, folds.indices, strict=True))) == len(set(duplicate_sets))
    counts = Counter(digest for digests in list_training_sets(manifest, folds) for digest in digests)
    assert counts == dict.fromkeys(manifest["digest"].to_pylist(), folds.replica_count - 1)
    assert draw_folds(manifest, folds.replica_count, seed=0).indices.tolist() == folds.indices.tolist()


def test_schedule_gives_each_replica_its_own_batch_and_epochs():
    samples = [Sample(model, f"{model} {image}", Size(8, 8), None) for model in range(4) for image in range(6)]
    schedule = ReplicaSchedule(samples, batch_size=4 * 2, epochs=5, seed=0, model_count=4)
    batches = [schedule.get_samples(step) for step in range(schedule.step_count)]
    assert {tuple(sample.model_index for sample in batch) for batch in batches} == {(0, 0, 1, 1, 2, 2, 3, 3)}
    assert Counter(sample for batch in batches for sample in batch) == dict.fromkeys(samples, 5)


def test_gain_ignores_optimizer_noise():
    noisy_residuals = np.exp(-0.3) * RESIDUALS + np.random.default_rng(1).normal(0, 0.6, RESIDUALS.shape)
    assert compute_gain(create_outputs(RESIDUALS), create_outputs(noisy_residuals)) == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    ("recipe_steps", "steps_to_fit", "expected_range"),
    [
        (100, 100, (100, 100)),
        (100, 90, (100, 100)),
        (100, 30, (30, 46)),
        (100, 300, (220, 300)),
        (None, 50, (50, 60)),
        (None, 10**7, (20, 25)),
    ],
    ids=["as recorded", "within tolerance", "fits sooner", "fits later", "no recipe", "unreachable"],
)
def test_monitor_stops_at_target_fit(monkeypatch, recipe_steps, steps_to_fit, expected_range):
    digests = list("abcdef")
    fit = TargetFit(None, Shard(digests, digests, None), create_outputs(RESIDUALS), create_outputs_with_gain(0.4))
    monitor = FitMonitor(None, fit, [digests], None, recipe_steps, SimpleNamespace(steps=400, batch_size=6), 0)
    for step in range(400):
        monkeypatch.setattr(
            monitor, "_run_query", lambda _, step=step: create_outputs_with_gain(0.4 * (step / steps_to_fit) ** 0.5)
        )
        if monitor.is_finished(step):
            break
    assert expected_range[0] <= step <= expected_range[1]


@pytest.mark.parametrize(
    ("replica_gain", "expected"),
    [(0.45, (True, "sanity")), (0.2, (False, "sanity")), (0.6, (False, "shift")), (np.nan, (None, "sanity"))],
)
def test_only_overfitted_replicas_prevent_a_fail(replica_gain, expected):
    control = check_replica_fit(0.4, replica_gain)
    assert (control.held, control.kind) == expected
