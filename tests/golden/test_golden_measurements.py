"""Each query's cache key and stored output, and the noise that the queries draw."""

import hashlib
import json

import numpy as np
import pytest
import safetensors.numpy

from .adapter import STUB_VERSIONS, draw_noise
from .comparison import load_expected

REMOVED_QUERIES = ("Steer", "Reconstruct")  # of the released probe-plus, whose scores could be reversed
MEASUREMENTS = {
    name: measurement
    for name, measurement in load_expected("measurements").items()
    if not measurement.get("source", name).startswith(REMOVED_QUERIES)
}
NOISE = load_expected("noise")
SAMPLE_COUNT = 6
RELATIVE_TOLERANCE = 0.01  # of the largest sampled value
PIXEL_TOLERANCE = 2  # of 255


def get_cache_key(scenarios, name):
    """A key that hashes another measurement's output depends on the CPU's rounding, so its hash input is recorded."""
    measurement = MEASUREMENTS[name]
    if "key" in measurement:
        return measurement["key"]
    source_reference, _ = scenarios.read_store_entry(get_cache_key(scenarios, measurement["source"]))
    step_version, settings, model_digest, shard, seed = measurement["hash_input"]
    values = [step_version, settings, model_digest, shard, source_reference, seed, ["cpu", "fp32", STUB_VERSIONS]]
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def sample_values(array):
    return array.flatten()[np.linspace(0, array.size - 1, SAMPLE_COUNT).astype(int)].tolist()


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurement_is_stored_under_released_key_with_released_output(scenarios, name):
    expected = MEASUREMENTS[name]
    getattr(scenarios, expected["scenario"])
    key = get_cache_key(scenarios, name)
    assert (scenarios.store / "v1/keys" / key).exists(), "the cache key changed"
    arrays = safetensors.numpy.load(scenarios.read_store_entry(key)[1])
    values = arrays["values"]
    assert arrays["finite"].all()
    assert f"{values.dtype}{list(values.shape)}" == expected["type"]
    is_image = values.dtype == np.uint8
    tolerance = PIXEL_TOLERANCE if is_image else RELATIVE_TOLERANCE * np.abs(expected["samples"]).max()
    assert sample_values(values) == pytest.approx(expected["samples"], abs=tolerance)


@pytest.mark.parametrize("label", NOISE)
def test_noise_depends_on_seed_label_and_image_digest(label):
    noise = draw_noise(["a" * 64, "b" * 64], seed=7, label=label, shape=(4, 8, 8))
    assert sample_values(noise.numpy()) == pytest.approx(NOISE[label], abs=1e-4)
