"""Three test images, and reference implementations of the attacks' formulas on stock diffusers."""

import numpy as np
import torch

from noiseprobe.data.pixels import hash_image
from noiseprobe.data.shards import Shard
from noiseprobe.measurements.measurement import Batch
from tests.support import stock, tiny

IMAGES = [*tiny.generate_images(16, seed=1)[:2], *tiny.generate_images(1, seed=7)]
CAPTIONS = ["red fox", "a caption that is far too long for the tokenizer to take whole", "snow"]


def draw_audit_noise(captions, shape, label, seed=0, images=IMAGES):
    """Return the noise that an audit draws for `images` with these `captions`."""
    digests = [hash_image(image, caption) for image, caption in zip(images, captions, strict=True)]
    return Batch(Shard(digests, captions, np.stack(images)), None, seed).draw_noise(shape, label)


class ReferenceModel:
    """A stock pipeline and the latents of `images`. `s` and `t` are timesteps."""

    def __init__(self, directory, images=IMAGES, captions=CAPTIONS):
        self.pipeline, self.images, self.captions = stock.load_pipeline(directory), images, captions
        self.alphas = self.pipeline.scheduler.alphas_cumprod
        with torch.no_grad():
            self.clean_latents = stock.encode_inputs(self.pipeline, images, captions)[0]

    @torch.no_grad()
    def predict_noise(self, latents, t, captions=None):
        conditioning = stock.encode_inputs(self.pipeline, self.images, captions or self.captions)[1]
        output = self.pipeline.unet(latents, t, *conditioning).sample
        if self.pipeline.scheduler.config.prediction_type == "v_prediction":
            return self.alphas[t].sqrt() * output + (1 - self.alphas[t]).sqrt() * latents
        return output

    def add_noise(self, noise, t):
        return self.alphas[t].sqrt() * self.clean_latents + (1 - self.alphas[t]).sqrt() * noise

    def take_ddim_step(self, latents, s, t, model_timestep=None):
        """Step from `s` to `t` with the noise predicted at `model_timestep`, which defaults to `s`."""
        noise = self.predict_noise(latents, s if model_timestep is None else model_timestep)
        clean_latents = (latents - (1 - self.alphas[s]).sqrt() * noise) / self.alphas[s].sqrt()
        return self.alphas[t].sqrt() * clean_latents + (1 - self.alphas[t]).sqrt() * noise

    def compute_clid_terms(self):
        """Return the mean loss increase under truncated captions, and the loss with the full caption."""

        def compute_loss(captions):
            total = 0
            for index, t in enumerate((440, 450, 460)):
                noise = draw_audit_noise(self.captions, (4, 8, 8), f"clid {index}", images=self.images)
                total += (self.predict_noise(self.add_noise(noise, t), t, captions) - noise).square().mean((1, 2, 3))
            return total / 3

        def truncate_caption(caption):
            start, end = len(caption) // 3, 2 * len(caption) // 3
            return caption[:start], caption[start:end], caption[end:], ""

        full_loss = compute_loss(self.captions)
        variants = zip(*map(truncate_caption, self.captions), strict=True)
        return (sum(compute_loss(list(captions)) - full_loss for captions in variants) / 4).numpy(), full_loss.numpy()
