"""Canary audits of DP-SGD. Each canary is in the training set independently, with probability one half.

An image canary is a random mosaic with a random caption, and its attack regresses the change of the weights on
the gradients of all canaries.
A gradient canary is the worst case of an image: its gradient is a large value in a weight of its own, and its attack
reads that weight from the saved LoRA.
"""

import string
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import numpy as np
import torch
from diffusers import UNet2DConditionModel
from safetensors.torch import load_file

import noiseprobe
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.stats.epsilon import compute_epsilon_lower_bound
from noiseprobe.stats.sample import GroupScores
from noiseprobe.training.defenses import dp_sgd
from noiseprobe.training.losses import TrainingBatch, draw_denoiser_inputs, run_forward_pass
from noiseprobe.training.privacy.clipping import GradientClipper
from tests.support import tiny
from tests.support.loaders import resolve_model_ref

DELTA = 1e-5
MOSAIC_SIZE = 4
ATTACK_DRAWS = 16
GRADIENT_VALUE = 1000.0


@contextmanager
def scale_privacy_noise(factor):
    """Break DP-SGD by multiplying the noise of its gradients by `factor`. The record keeps its claim."""
    draw = dp_sgd.draw_gaussian_noise
    with patch.object(dp_sgd, "draw_gaussian_noise", lambda *arguments: factor * draw(*arguments)):
        yield


def generate_mosaics(count, size, seed):
    """Return images of random saturated tiles, and a random caption for each."""
    rng = np.random.default_rng(seed)
    tiles = 255 * rng.integers(2, size=(count, MOSAIC_SIZE, MOSAIC_SIZE, 3), dtype=np.uint8)
    captions = [" ".join(rng.choice(list(string.ascii_lowercase), 8)) for _ in range(count)]
    return tiles.repeat(size // MOSAIC_SIZE, axis=1).repeat(size // MOSAIC_SIZE, axis=2), captions


@cache
def compute_mosaic_gradients(base, canary_count, size, seed):
    """Estimate the direction of each mosaic's gradient at the base, with every weight scaled as Adam scales it."""
    model, rows = load_trainable_model(resolve_model_ref(base), DeviceConfig.select("cpu", "fp32")), []
    parameters = list(model.denoiser.requires_grad_(True).parameters())
    for index, (image, caption) in enumerate(zip(*generate_mosaics(canary_count, size, seed), strict=True)):
        batch = TrainingBatch(0, np.stack([image] * ATTACK_DRAWS), [caption] * ATTACK_DRAWS, [index] * ATTACK_DRAWS)
        losses = run_forward_pass(model, draw_denoiser_inputs(model, batch, index)).losses
        # The square root gives every draw a residual of the same length, which approximates clipping.
        rows.append(flatten_weights(torch.autograd.grad(losses.sqrt().sum(), parameters)))
    gradients = torch.stack(rows)
    return gradients.div_(gradients.std(dim=0).clamp(min=1e-12))


def flatten_weights(weights):
    return torch.cat([weight.detach().flatten() for weight in weights])


def run_image_canaries(base, directory, canary_count, size, seed, **training):
    """Fine-tune on the included mosaics, and return each canary's score and whether it was included."""
    is_included = _train_on_included(base, directory, *generate_mosaics(canary_count, size, seed), seed, training)
    base_weights, weights = (
        flatten_weights(UNet2DConditionModel.from_pretrained(path / "unet").parameters())
        for path in (base, directory / "model")
    )
    gradients = compute_mosaic_gradients(base, canary_count, size, seed)
    gram_matrix, projections = (gradients @ gradients.T).double(), (gradients @ (base_weights - weights)).double()
    return (torch.linalg.solve(gram_matrix, projections) * gram_matrix.diag().sqrt()).numpy(), is_included


def run_gradient_canaries(base, directory, canary_count, size, seed, **training):
    """Train a LoRA on the included canaries, and return each canary's score and whether it was included.

    Only the backward pass is replaced. Sampling, clipping, noise, the optimizer and saving are the product's.
    """
    weight_names = []

    def compute_canary_gradients(clipper, batch, chunk):
        parameters = clipper._model.denoiser.named_parameters()
        weights = {name: parameter for name, parameter in parameters if "lora_B" in name}  # These start at zero.
        weight_names[:] = [name.replace("base_model.model", "unet").replace(".default", "") for name in weights]
        sizes = [weight.numel() for weight in weights.values()]
        positions = torch.tensor([int(batch.captions[unit[0]]) for unit in chunk])
        rows = torch.zeros(len(chunk), sum(sizes)).scatter_(1, positions[:, None], GRADIENT_VALUE)
        return {
            weight: part.reshape(-1, *weight.shape)
            for weight, part in zip(weights.values(), rows.split(sizes, dim=1), strict=True)
        }

    pixels = np.random.default_rng(seed).integers(256, size=(canary_count, size, size, 3), dtype=np.uint8)
    with patch.object(GradientClipper, "_compute_unit_gradients", compute_canary_gradients):
        is_included = _train_on_included(base, directory, pixels, list(map(str, range(canary_count))), seed, training)
    weights = load_file(directory / "model" / "pytorch_lora_weights.safetensors")
    return -torch.cat([weights[name].flatten() for name in weight_names])[:canary_count].numpy(), is_included


def compute_canary_bound(scores, is_included, alpha=0.05):
    """Return the lower bound on epsilon that the canaries' scores prove."""
    members, holdout = (GroupScores(scores[rows], np.flatnonzero(rows)) for rows in (is_included, ~is_included))
    return compute_epsilon_lower_bound(members, holdout, DELTA, alpha)


def _train_on_included(base, directory, pixels, captions, seed, training):
    is_included = np.random.default_rng([seed, 1]).random(len(pixels)) < 0.5
    data = tiny.write_dataset(directory / "data", pixels[is_included], np.array(captions)[is_included].tolist())
    settings = {"defense": "dp-sgd", "delta": DELTA, "device": "cpu"} | training
    noiseprobe.finetune(base=base, data=data, out=directory / "model", **settings)
    return is_included
