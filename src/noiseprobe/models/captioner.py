"""Caption generation with a transformers image-to-text model, such as BLIP."""

from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from PIL import Image

from noiseprobe.data.preprocessing import Pixels
from noiseprobe.errors import InputError
from noiseprobe.models.runtime.device import DeviceConfig, map_batches
from noiseprobe.models.runtime.networks import load_network_strict

MAX_NEW_TOKENS = 40
BATCH_SIZE = 16
CHAT_INSTRUCTION = "Describe this image in one short sentence."


class Captioner:
    """A callable that returns one caption for each image, by greedy decoding."""

    def __init__(self, directory: Path, device_config: DeviceConfig) -> None:
        self.device_config = device_config
        self.model = load_network_strict(transformers.AutoModelForImageTextToText, directory, device_config.dtype)
        self.model.eval().to(device_config.device)
        try:
            self.processor = transformers.AutoProcessor.from_pretrained(directory, trust_remote_code=False)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
            if not hasattr(self.processor, "image_processor"):  # a vision encoder-decoder has no combined processor
                self.processor = transformers.AutoImageProcessor.from_pretrained(directory, trust_remote_code=False)
        except Exception as error:  # the exception type for a corrupt file depends on its parser
            raise InputError(f"{directory}: its image processor or tokenizer cannot be loaded: {error}") from None
        self._is_chat_model = bool(getattr(self.processor, "chat_template", None))

    @torch.inference_mode()
    def __call__(self, pixels: Sequence[Pixels]) -> list[str]:
        # A chat model's prompt length may depend on the image, and padding would change its output.
        batch_size = 1 if self._is_chat_model else BATCH_SIZE
        batches = map_batches(lambda rows: self._caption_batch(pixels[rows]), len(pixels), batch_size)
        return [caption for captions in batches for caption in captions]

    def _caption_batch(self, pixels: Sequence[Pixels]) -> list[str]:
        prompt_kwargs = {}
        if self._is_chat_model:
            messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": CHAT_INSTRUCTION}]}]
            prompt_kwargs["text"] = [self.processor.apply_chat_template(messages, add_generation_prompt=True)]
        images = [Image.fromarray(image) for image in pixels]
        inputs = self.processor(images=images, return_tensors="pt", **prompt_kwargs)
        inputs = inputs.to(self.device_config.device, self.device_config.dtype)
        tokens = self.model.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False)
        if self._is_chat_model and not self.model.config.is_encoder_decoder:
            tokens = tokens[:, inputs.input_ids.shape[1] :]
        return [caption.strip() for caption in self.tokenizer.batch_decode(tokens, skip_special_tokens=True)]
