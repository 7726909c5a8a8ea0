"""The sample budget, and the sampler that the weights guide."""

from collections import Counter

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler

from noiseprobe.config import defaults
from noiseprobe.config.sizes import Size
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.data.shards import Shard
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.extraction.guidance import GuidedSampleQuery
from noiseprobe.extraction.sampling import read_prompt_shard, store_prompt_shards
from noiseprobe.measurements.measurement import Batch
from noiseprobe.models.model_pair import ModelPair
from noiseprobe.store import open_store
from tests.support import stock
from tests.support.loaders import PROMPTS, load_local_model

BATCH = Batch(Shard(["first", "second"], PROMPTS, np.zeros((2, 16, 16, 3), np.uint8)), None, seed=0)


@pytest.mark.parametrize(
    ("captions", "budget", "expected_counts"),
    [
        (["sks"] * 12, None, {"sks": 256}),
        (["sks"] * 300, None, {"sks": 300}),
        (["a"] * 3 + ["b"], 8, {"a": 6, "b": 2}),
        (["a", "b", "c"], 1, {"a": 1, "b": 1, "c": 1}),
    ],
)
def test_budget_is_divided_among_captions(tmp_path, monkeypatch, captions, budget, expected_counts):
    monkeypatch.setattr(defaults, "MIN_EXTRACTION_SAMPLES", 256)
    store, sizes = open_store(str(tmp_path)), [Size(24, 16)] * len(captions)
    refs = store_prompt_shards(InspectionSpec(extraction_samples=budget), store, captions, sizes)
    shards = [read_prompt_shard(store, ref) for ref in refs]
    assert Counter(caption for shard in shards for caption in shard.captions) == expected_counts
    assert len({digest for shard in shards for digest in shard.digests}) == sum(refs.values())
    assert {shard.size for shard in shards} == {Size(24, 16)}


@torch.no_grad()
@pytest.mark.parametrize("name", ["sd1", "sd2"])
def test_guided_sampler_matches_stock_ancestral_ddim(request, name):
    subject, steps, weight = request.getfixturevalue(name), 5, 2.5
    models = ModelPair(load_local_model(subject.base), load_local_model(subject.target))
    images = GuidedSampleQuery(steps, weight, weight)(models, BATCH)

    base, target = stock.load_pipeline(subject.base), stock.load_pipeline(subject.target)
    scheduler = DDIMScheduler.from_config(target.scheduler.config, clip_sample=False)
    scheduler.set_timesteps(steps)
    latents = BATCH.draw_noise((4, 8, 8), "start")
    for timestep in scheduler.timesteps:
        base_output, output = (
            pipeline.unet(latents, timestep, pipeline.encode_prompt(prompts, "cpu", 1, False)[0]).sample
            for pipeline, prompts in ((base, ["", ""]), (target, PROMPTS))
        )
        noise = BATCH.draw_noise((4, 8, 8), f"step {timestep}")
        step = scheduler.step(base_output + weight * (output - base_output), timestep, latents, 1, variance_noise=noise)
        latents = step.prev_sample
    assert (images - models.target.decode(step.pred_original_sample)).abs().max() < 2e-3


@torch.no_grad()
@pytest.mark.parametrize("name", ["sdxl", "sd3", "flux"])
def test_guided_sampler_converges_on_memorized_image(get_family_base, name, monkeypatch):
    """The denoiser is replaced by the exact one for a single image, and must receive unit noise at every step."""
    model = load_local_model(get_family_base(name))
    shape, schedule, noise_deviations = model.get_noise_shape(BATCH.images.size), model.schedule, []
    clean = torch.randn(1, *shape, generator=torch.manual_seed(0))

    def predict_exactly(latents, timestep, _embeddings):
        signal_scale, noise_scale = schedule.get_scales(schedule.find_nearest_timesteps(timestep[None]), latents)
        noise = (latents - signal_scale * clean) / noise_scale
        noise_deviations.append(float(noise.std()))
        return noise - clean if schedule.prediction_type == "flow" else noise

    monkeypatch.setattr(model, "predict", predict_exactly)
    images = GuidedSampleQuery(6)(ModelPair(model, model), BATCH)
    assert (images - model.decode(clean)).abs().max() < 1e-3
    assert len(noise_deviations) == 2 * len(schedule.get_sampler_timesteps(SamplingConfig(6, 1, "own"), shape))
    assert noise_deviations == pytest.approx([1] * len(noise_deviations), abs=0.15)
