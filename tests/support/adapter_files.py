"""Adapter files that LyCORIS wrote, and comparisons with networks that still have their adapters attached."""

import json

import torch
from lycoris import LycorisNetwork, create_lycoris
from safetensors.torch import save_file

from tests.support import stock
from tests.support.loaders import load_local_model, measure_difference_to_stock
from tests.support.single_files import get_denoiser


def save_tensors(path, tensors, **header):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({key: tensor.detach().contiguous().clone() for key, tensor in tensors.items()}, path, header or None)
    return path


def perturb_parameters(parameters, deviation=0.1, seed=0):
    """Simulate training, since a newly initialized adapter has no effect."""
    torch.manual_seed(seed)
    for parameter in parameters:
        parameter.data += deviation * torch.randn_like(parameter)


def attach_lycoris(
    pipeline, path, *, modules=("Transformer2DModel", "ResnetBlock2D"), deviation=0.1, merge=False, **arguments
):
    """Attach a LyCORIS network with rank 2 and alpha 3 to the denoiser, and save it as SimpleTuner does."""
    LycorisNetwork.apply_preset({"target_module": list(modules), "target_name": [], "enable_conv": True})
    network = create_lycoris(get_denoiser(pipeline), 1, 2, 3, **arguments)
    network.apply_to()
    perturb_parameters(network.parameters(), deviation, seed=len(path.name))
    network.eval().save_weights(str(path), torch.float32, {"lycoris_config": json.dumps(arguments)})
    if merge:
        network.restore()
        network.merge_to(1)
    return path


def assert_matches_stock(target, base, pipeline, **settings):
    """Check that `target` generates the images of `pipeline`, and that `base` does not. Return the loaded target."""
    model = load_local_model(target, base, **settings)
    assert measure_difference_to_stock(model, pipeline) < 1e-4
    assert measure_difference_to_stock(model, stock.load_pipeline(base)) > 1e-3
    return model


def assert_equal_weights(model, expected_weights, tolerance=1e-6):
    torch.testing.assert_close(model.denoiser.state_dict(), expected_weights, rtol=0, atol=tolerance)
