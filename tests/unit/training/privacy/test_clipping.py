"""Clipped per-unit gradients, against a loop that calls autograd once for each unit."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from noiseprobe.errors import InfrastructureError, InputError
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.training.loop import create_accelerator
from noiseprobe.training.lora import attach_lora
from noiseprobe.training.losses import TrainingBatch
from noiseprobe.training.privacy import clipping
from noiseprobe.training.privacy.clipping import GradientClipper
from noiseprobe.training.privacy.unit_gradients import UnitGradientComputer
from tests.support import tiny

UNITS = [[0], [1, 2], [3]]
DRAW_COUNT = 2
BATCH = TrainingBatch(0, np.stack(tiny.generate_images(4, seed=5)), tiny.generate_captions(4, seed=5), range(4))


@pytest.fixture
def load_model(request, get_family_base):
    def load(family, lora_rank=None, device="cpu"):
        is_subject = family in ("ddpm", "sd1", "sd2")
        directory = request.getfixturevalue(family).base if is_subject else get_family_base(family)
        with DownloadCache() as downloads:
            ref = ModelResolver(downloads).resolve_model(str(directory))
            model = load_trainable_model(ref, DeviceConfig.select(device, "fp32"))
        torch.manual_seed(0)
        model.denoiser = attach_lora(model.denoiser, lora_rank) if lora_rank else model.denoiser.requires_grad_(True)
        for name, parameter in model.denoiser.named_parameters():
            if "lora_B" in name:  # At its initial value of zero, the gradient of lora_A is zero too.
                nn.init.normal_(parameter, std=0.1)
        model.denoiser.train().to(memory_format=torch.channels_last)
        return model

    return load


@pytest.fixture
def drawn_inputs(monkeypatch):
    """The `DenoiserInputs` of every micro-batch, in order."""
    calls, draw = [], clipping.draw_private_inputs

    def draw_and_record(*arguments):
        calls.append(draw(*arguments))
        return calls[-1]

    monkeypatch.setattr(clipping, "draw_private_inputs", draw_and_record)
    return calls


def list_parameters(model):
    return [parameter for parameter in model.denoiser.parameters() if parameter.requires_grad]


def sum_gradients(model, clipping_norm, max_row_count=64, precision="fp32"):
    accelerator = create_accelerator(str(model.device_config.device), precision)
    clipper = GradientClipper(model, list_parameters(model), accelerator, clipping_norm, DRAW_COUNT, max_row_count)
    return clipper.sum_gradients(BATCH, UNITS)[0]


def compute_loop_sums(model, drawn_inputs, clipping_norm, units=UNITS):
    """Call the denoiser on one row at a time, and clip the gradient of each unit's mean loss."""
    parameters = list_parameters(model)
    sums = [torch.zeros_like(parameter) for parameter in parameters]
    for unit in units:
        losses = []
        for inputs in drawn_inputs:
            for row in np.flatnonzero(np.isin(inputs.entry_indices, unit)).tolist():
                embeddings = {name: values[[row]].float() for name, values in inputs.text_embeddings.items()}
                output = model.predict(inputs.noised_latents.latents[[row]], inputs.model_timesteps[[row]], embeddings)
                losses.append(nn.functional.mse_loss(output, inputs.target[[row]]))
        assert len(losses) == len(unit) * DRAW_COUNT
        gradients = torch.autograd.grad(torch.stack(losses).mean(), parameters, materialize_grads=True)
        factor = min(1, clipping_norm / float(flatten(gradients).norm()))
        sums = [total + factor * gradient for total, gradient in zip(sums, gradients, strict=True)]
    return sums


def flatten(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors]).double()


def assert_parameters_match(sums, expected_sums):
    """Compare each parameter separately, so that a small one cannot hide in the total."""
    rounding_error = 1e-6 * flatten(expected_sums).norm()
    for actual, expected in zip(sums, expected_sums, strict=True):
        assert (actual - expected).norm() <= 1e-3 * expected.norm() + rounding_error


@pytest.mark.parametrize("lora_rank", [None, 2])
@pytest.mark.parametrize("family", ["ddpm", "sd1", "sd2", "sdxl", "sd3", "flux"])
def test_clipped_gradients_equal_a_loops(load_model, drawn_inputs, family, lora_rank):
    model = load_model(family, lora_rank)

    sums = sum_gradients(model, 1e-3)

    assert len(drawn_inputs) == 1
    assert_parameters_match(sums, compute_loop_sums(model, drawn_inputs, 1e-3))


@pytest.mark.parametrize(("family", "max_row_count"), [("sdxl", 1), ("ddpm", 2), ("ddpm", 6)])
@pytest.mark.parametrize("clipping_norm", [1e-3, 1e6])
def test_micro_batches_may_split_groups_and_draws(load_model, drawn_inputs, family, max_row_count, clipping_norm):
    model = load_model(family)

    sums = sum_gradients(model, clipping_norm, max_row_count)

    assert max(len(inputs.target) for inputs in drawn_inputs) == max_row_count
    assert_parameters_match(sums, compute_loop_sums(model, drawn_inputs, clipping_norm))


@pytest.mark.parametrize(("family", "lora_rank"), [("sd1", None), ("sd1", 2), ("sd3", None)])
def test_gradient_checkpointing_gives_the_same_gradients(load_model, drawn_inputs, family, lora_rank):
    model = load_model(family, lora_rank)
    model.denoiser.enable_gradient_checkpointing()

    sums = sum_gradients(model, 1e-3)

    model.denoiser.disable_gradient_checkpointing()
    assert_parameters_match(sums, compute_loop_sums(model, drawn_inputs, 1e-3))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("family", "lora_rank"), [("sd1", None), ("sd3", None), ("flux", 2)])
def test_bf16_approximates_the_gradients_and_clips_exactly(load_model, drawn_inputs, family, lora_rank, device):
    model = load_model(family, lora_rank, device)
    clipper = GradientClipper(model, list_parameters(model), create_accelerator(device, "bf16"), 1e-4, DRAW_COUNT, 64)

    gradient = flatten(clipper.sum_gradients(BATCH, [[1, 2]])[0])

    expected = flatten(compute_loop_sums(model, drawn_inputs, 1e-4, [[1, 2]]))
    assert float(gradient.norm()) == pytest.approx(1e-4, rel=1e-5)
    assert torch.cosine_similarity(gradient, expected, dim=0, eps=0) > 0.95


def test_running_out_of_memory_adds_no_unit_twice(load_model, drawn_inputs):
    model = load_model("ddpm")

    def limit_memory(_, arguments):
        if len(arguments[0]) > 2:
            drawn_inputs.clear()
            raise torch.OutOfMemoryError

    model.denoiser.register_forward_pre_hook(limit_memory)

    sums = sum_gradients(model, 1e-3, max_row_count=5)  # The first unit fits, and the second does not.

    assert_parameters_match(sums, compute_loop_sums(model, drawn_inputs, 1e-3))


def test_a_row_that_never_fits_is_an_error(load_model):
    def exhaust_memory(*_):
        raise torch.OutOfMemoryError

    model = load_model("ddpm")
    model.denoiser.register_forward_pre_hook(exhaust_memory)

    with pytest.raises(InfrastructureError, match="out of memory"):
        sum_gradients(model, 1e-3)


def test_a_non_finite_gradient_contributes_nothing(load_model, drawn_inputs, monkeypatch):
    model, draw = load_model("ddpm"), clipping.draw_private_inputs

    def corrupt_first_image(*arguments):
        inputs = draw(*arguments)
        noised = inputs.noised_latents
        clean = noised.clean.index_fill(0, torch.tensor(0), torch.nan)
        return replace(inputs, noised_latents=replace(noised, clean=clean))

    monkeypatch.setattr(clipping, "draw_private_inputs", corrupt_first_image)

    sums = sum_gradients(model, 1e-3)

    assert_parameters_match(sums, compute_loop_sums(model, drawn_inputs, 1e-3, UNITS[1:]))


def test_tied_and_reused_layers_get_the_gradient_of_every_use():
    first, second, inputs = nn.Linear(3, 3), nn.Linear(3, 3), torch.randn(4, 5, 3)
    second.weight = first.weight
    network, gradients = nn.Sequential(first, nn.Tanh(), second, nn.RMSNorm(3), nn.Tanh(), first), {}

    UnitGradientComputer(network).accumulate(gradients, lambda: network(inputs).square().sum(), [0, 1], 2)

    for unit, rows in enumerate(inputs.split(2)):
        for parameter in network.parameters():
            (expected,) = torch.autograd.grad(network(rows).square().sum(), parameter)
            torch.testing.assert_close(gradients[parameter][unit], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (nn.PReLU(), "no rule"),
        (nn.Conv2d(2, 2, 3, padding=1, padding_mode="circular"), "no rule"),
        (nn.BatchNorm2d(2, affine=False), "mixes the images"),
    ],
)
def test_an_unsupported_layer_is_refused_by_name(layer, reason):
    with pytest.raises(InputError, match=rf"layer block \({type(layer).__name__}\).*{reason}"):
        UnitGradientComputer(nn.ModuleDict({"block": layer}))


@pytest.mark.parametrize(
    ("compute_offset", "reason"),
    [(lambda layer: layer(torch.ones(1, 3)), "no batch dimension"), (lambda layer: layer.bias, "without calling it")],
)
def test_a_layer_that_all_rows_share_is_refused_by_name(compute_offset, reason):
    network = nn.ModuleDict({"rows": nn.Linear(3, 3), "shared": nn.Linear(3, 3)})

    def compute_loss():
        return (network["rows"](torch.ones(2, 3)) + compute_offset(network["shared"])).sum()

    with pytest.raises(InputError, match=rf"layer shared \(Linear\).*{reason}"):
        UnitGradientComputer(network).accumulate({}, compute_loss, [0, 1], 1)
