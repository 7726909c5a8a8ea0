"""Several LoRAs in one batch."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.references.stacking import LoraStack
from noiseprobe.training.lora import TARGET_MODULES
from tests.support import stock
from tests.support.loaders import load_local_model, resolve_model_ref

PROMPTS, LORA_INDICES = ["red fox", "snow", "red fox"], [1, 0, 1]


def create_stack(base, has_all_layers):
    """Return a model with two random LoRAs, their stack, and the arguments of `predict`."""
    torch.manual_seed(0)
    model = load_trainable_model(resolve_model_ref(base), DeviceConfig.select("cpu", "fp32"))
    all_layers = [name for name, module in model.denoiser.named_modules() if isinstance(module, nn.Linear | nn.Conv2d)]
    stack = LoraStack(model.denoiser, 2, 3, all_layers if has_all_layers else TARGET_MODULES)
    for name, parameter in stack.denoiser.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.01)
    model.denoiser = stack.denoiser
    stack.route_rows(LORA_INDICES)
    latents = torch.randn(3, model.ref.geometry.channels, 8, 8)
    return model, stack, (latents, torch.tensor(300), model.embed(PROMPTS))


def save_lora(stack, index, model, path):
    weights = stack.get_weights(index, model.ref.family_info.denoiser)
    save_file({key: tensor.contiguous() for key, tensor in weights.items()}, path)
    return path


@pytest.mark.parametrize("has_all_layers", [False, True])
@torch.no_grad()
def test_each_row_matches_stock_diffusers_with_only_its_lora(sd1, tmp_path, has_all_layers):
    model, stack, (latents, timestep, text_embeddings) = create_stack(sd1.base, has_all_layers)
    output = model.predict(latents, timestep, text_embeddings)
    for index in range(2):
        pipeline = stock.load_pipeline(sd1.base)
        pipeline.load_lora_weights(save_lora(stack, index, model, tmp_path / f"{index}.safetensors"))
        errors = (pipeline.unet(latents, timestep, text_embeddings["tokens"]).sample - output).abs().amax((1, 2, 3))
        assert (errors < 1e-4).tolist() == [row_index == index for row_index in LORA_INDICES]


@pytest.mark.parametrize("family", ["sdxl", "sd3", "flux"])
def test_lora_on_all_layers_merges_in_each_family(get_family_base, tmp_path, family):
    base = get_family_base(family)
    model, stack, inputs = create_stack(base, has_all_layers=True)
    merged_model = load_local_model(save_lora(stack, 1, model, tmp_path / "lora.safetensors"), base)
    errors = (merged_model.predict(*inputs) - model.predict(*inputs)).abs().amax((1, 2, 3))
    assert (errors < 1e-4).tolist() == [index == 1 for index in LORA_INDICES]


def test_lora_gets_no_gradient_from_rows_of_another(sd1):
    model, stack, inputs = create_stack(sd1.base, has_all_layers=True)
    model.predict(*inputs)[1].square().sum().backward()
    gradient_norms = torch.zeros(2)
    for name, parameter in stack.denoiser.named_parameters():
        if parameter.requires_grad:
            halves = parameter.grad.chunk(2, dim=0 if "lora_A" in name else 1)
            gradient_norms += torch.stack([half.norm() for half in halves])
    assert (gradient_norms > 0).tolist() == [True, False]
