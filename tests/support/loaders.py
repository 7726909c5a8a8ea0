"""Helpers that load one dataset or model as an audit does, and compare a model with a stock pipeline."""

import torch

from noiseprobe.config.sizes import Size, parse_sizes
from noiseprobe.data.entries import ImageEntry
from noiseprobe.data.pixels import open_image
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.data.readers.captions import attach_captions
from noiseprobe.data.readers.datasets import attach_units, read_dataset
from noiseprobe.diffusion.settings import InversionConfig, SamplingConfig
from noiseprobe.errors import ErrorCollector
from noiseprobe.models.model_ref import ModelOverrides
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_model
from noiseprobe.store.downloads import DownloadCache
from tests.support import stock, tiny

PROMPTS = ["red fox at dawn", "snow"]


def load_dataset(location, *, captioned=True, prompt=None, caption_column=None, group_by=None, plain_folders=False):
    errors = ErrorCollector()
    dataset = read_dataset(location, errors, plain_folders=plain_folders)
    dataset = attach_units(dataset, group_by, errors) if group_by else dataset
    dataset = attach_captions(dataset, prompt, caption_column, errors) if captioned else dataset
    errors.raise_if_any()
    return dataset


def load_image(path):
    return open_image(ImageEntry(path, path.name))


def preprocess_image(path, resolution, **settings):
    preprocessor = ImagePreprocessor(parse_sizes(resolution), **settings)
    return preprocessor(open_image(ImageEntry(path, path.name), apply_exif_rotation=preprocessor.applies_exif_rotation))


def resolve_model_ref(model, base=None, base_config=None, **overrides):
    with DownloadCache() as downloads:
        resolver = ModelResolver(downloads)
        base_model = resolver.resolve_model(str(base)) if base else None
        return resolver.resolve_model(
            str(model), base_model, ModelOverrides(**overrides), base_config=base_config and str(base_config)
        )


def load_local_model(model, base=None, device="cpu", precision="auto", **settings):
    ref = resolve_model_ref(model, base, **settings)
    return load_model(ref, DeviceConfig.select(device, precision, is_flow_matching=ref.family_info.is_flow_matching))


def measure_difference_to_stock(model, pipeline, size=(16, 16), guidance=3.5, **settings):
    """Return the maximum absolute difference between the images of `model` and `pipeline` for the same noise."""
    noise = torch.randn(2, *model.get_noise_shape(Size(*size)), generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        images = model.generate(noise, PROMPTS, SamplingConfig(4, guidance, "own"))
    return abs(images.numpy() - stock.sample_images(pipeline, noise, PROMPTS, 4, guidance, **settings)).max()


def reconstruct_images(model, scheduler="ddim", guidance=3.5):
    """Invert three fixed images and generate them again."""
    images, captions = tiny.generate_images(3, seed=5), ["red fox", "snow", "red fox"]
    with torch.inference_mode():
        noise = model.invert(images, captions, InversionConfig(6, 1.0))
        return model.generate(noise, captions, SamplingConfig(5, guidance, scheduler))
