"""Feature extraction with a frozen transformers image encoder, such as DINOv2 or DeiT."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch
import transformers
from PIL import Image
from torch import Tensor
from torch.nn import functional

from noiseprobe.config.sizes import Size
from noiseprobe.errors import InputError
from noiseprobe.models.formats.model_files import CONFIG_FILE, read_json
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.networks import load_network_strict
from noiseprobe.models.runtime.tf32 import disable_tf32

BATCH_SIZE = 32


class FeatureExtractor:
    """A `FeatureEncoder`. It always runs in float32, because it is cheap and the attacks measure small differences.

    Args:
        directory: The transformers model, with its image processor.
        input_size: The side length to which images are resized, or None for the image processor's.
        device_config: The device to run on. Its precision is ignored.
    """

    def __init__(self, directory: Path, input_size: int | None, device_config: DeviceConfig) -> None:
        class_name = next(iter(read_json(directory / CONFIG_FILE).get("architectures") or ()), "AutoModel")
        model = load_network_strict(getattr(transformers, class_name, transformers.AutoModel), directory, torch.float32)
        self.network = getattr(model, "vision_model", model.base_model).eval().to(device_config.device)
        if self.network.main_input_name != "pixel_values":
            raise InputError(f"{directory}: is a {class_name}, but an extractor must be an image encoder")
        try:
            processor = transformers.AutoImageProcessor.from_pretrained(directory, trust_remote_code=False)
        except Exception as error:  # the exception type for a corrupt file depends on its parser
            raise InputError(f"{directory}: its image processor cannot be loaded: {error}") from None
        self.input_size = (
            input_size or processor(Image.new("RGB", (64, 64)), return_tensors="pt").pixel_values.shape[-1]
        )
        self.mean, self.std = (
            torch.tensor(values, device=device_config.device).reshape(-1, 1, 1)
            for values in (processor.image_mean, processor.image_std)
        )

    @disable_tf32()
    def extract_tokens(self, pixels: Tensor) -> Tensor:
        images = pixels.to(self.mean.device).permute(0, 3, 1, 2) / 255
        size = self.input_size, self.input_size
        images = functional.interpolate(images, size, mode="bicubic", antialias=True).clamp(0, 1)
        features = self.network((images - self.mean) / self.std, interpolate_pos_encoding=True).last_hidden_state
        return torch.as_tensor(features if features.ndim == 3 else features.flatten(2).transpose(1, 2))

    def estimate_batch_size(self, size: Size) -> int:
        return BATCH_SIZE

    def register_call_hook(self, callback: Callable[[], None]) -> AbstractContextManager[None]:
        return nullcontext()
