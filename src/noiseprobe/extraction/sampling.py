"""The prompts that the extraction test samples, and the measurements that sample them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from torch import Tensor

from noiseprobe.attacks.gd import MeanFeatureQuery
from noiseprobe.config import defaults
from noiseprobe.config.sizes import Size
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import Role
from noiseprobe.data.shards import Shard, get_shard_capacity
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.extraction.guidance import GuidedSampleQuery
from noiseprobe.measurements.measurement import Batch, Measurement
from noiseprobe.measurements.queries import GenerationQuery
from noiseprobe.models.interfaces import Denoiser
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.schemas.record import Record
from noiseprobe.store import Ref, Store
from noiseprobe.utils.hashing import hash_values

MAX_SAMPLING_STEPS = 20
SUBJECT_SAMPLE_COUNT = 32  # of each model, for the subject test


@dataclass(frozen=True)
class SampleQuery(GenerationQuery):
    cache_name: ClassVar[str] = "Sample"
    title: ClassVar[str] = "sampling"


@dataclass(frozen=True)
class AutoencodingQuery:
    """Each image after a round trip through the VAE, which is the best copy that a latent model can generate."""

    cache_name: ClassVar[str] = "Autoencode"
    title: ClassVar[str] = "autoencoding"
    generated_image_count: ClassVar[int] = 1

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 0

    def __call__(self, model: Denoiser, batch: Batch) -> Tensor:
        return model.decode(model.encode(batch.images.pixels))


class PromptShard(Record):
    """The prompts of some samples. Each digest seeds one sample's noise, and depends on no image."""

    size: Size
    digests: list[str]
    captions: list[str]


def store_prompt_shards(
    spec: InspectionSpec, store: Store, captions: Sequence[str], sizes: Sequence[Size]
) -> dict[Ref, int]:
    """Divide the sample budget among the images' `captions` and `sizes`, and return the size of each stored shard.

    Every distinct caption is sampled at least once, unless the budget is 0.
    """
    budget = get_sample_budget(spec, len(captions))
    captions_by_size: dict[Size, dict[str, str]] = {}
    for (size, caption), image_count in Counter(zip(sizes, captions, strict=True)).items():
        indices = range(math.ceil(budget * image_count / len(captions)))
        captions_by_size.setdefault(size, {}).update({hash_values(size, caption, index): caption for index in indices})
    shard_sizes = {}
    for size, captions_by_digest in sorted(captions_by_size.items()):
        digests = sorted(captions_by_digest)
        capacity = spec.shard_images or get_shard_capacity((size.height, size.width, 3))
        for batch in (digests[start : start + capacity] for start in range(0, len(digests), capacity)):
            shard = PromptShard(size=size, digests=batch, captions=[captions_by_digest[digest] for digest in batch])
            shard_sizes[store.put_record(shard)] = len(batch)
    return shard_sizes


def get_sample_budget(spec: InspectionSpec, image_count: int) -> int:
    """Return the least number of samples of each sampler."""
    default_budget = max(defaults.MIN_EXTRACTION_SAMPLES, image_count)
    return default_budget if spec.extraction_samples is None else spec.extraction_samples


def read_prompt_shard(store: Store, ref: Ref) -> Shard:
    """Return the prompts as a shard of black images, which take no memory."""
    shard = store.get_record(ref, PromptShard)
    shape = len(shard.digests), shard.size.height, shard.size.width, 3
    return Shard(shard.digests, shard.captions, np.broadcast_to(np.uint8(0), shape))


def get_sample_measurements(spec: InspectionSpec) -> dict[str, Measurement]:
    """Return the measurements of the samplers `base` and `prompt`, and of `guided` if both models' weights allow it."""
    steps = min(spec.sampling_steps, MAX_SAMPLING_STEPS)
    query = SampleQuery(SamplingConfig(steps, spec.guidance, spec.scheduler))
    requests = {"base": Measurement(query, "base", "random")}
    if not spec.is_remote and not spec.inversion_model:
        requests["guided"] = Measurement(GuidedSampleQuery(steps), "guided", "random")
    return requests | {"prompt": Measurement(query, "target", "random")}  # in this order, each model loads once


def get_rendering_measurement(models: Mapping[Role, ModelRef]) -> Measurement | None:
    """Return the measurement of the images as the target can draw them, or None if it draws pixels directly."""
    target = models["target"]
    return (
        Measurement(AutoencodingQuery(), "base" if target.is_remote else "target")
        if target.family_info.has_vae
        else None
    )


def get_subject_measurements(sample_requests: Mapping[str, Measurement]) -> dict[str, Measurement]:
    """Return the extractor's measurements on the first samples of `base` and `target`, and on `members`."""
    sources = {"base": sample_requests["base"], "target": sample_requests["prompt"], "members": None}
    return {
        name: Measurement(MeanFeatureQuery(), "extractor", source, SUBJECT_SAMPLE_COUNT)
        for name, source in sources.items()
    }
