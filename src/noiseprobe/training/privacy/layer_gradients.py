"""The per-image gradients of one layer, from Opacus's per-sample rules.

An image has several consecutive rows, one for each noise draw, and its gradient is their sum.
"""

from collections.abc import Callable
from typing import Any

import torch
from diffusers.models.normalization import RMSNorm
from torch import Tensor, nn
from torch.nn import functional

from noiseprobe.training.privacy.opacus_imports import GradSampleModule, unfold2d

LayerGradients = dict[Tensor, Tensor]  # by parameter, with one row for each image


def is_supported_layer(layer: nn.Module) -> bool:
    """Return whether `compute_layer_gradients` is correct for `layer`. A subclass may compute something else."""
    if type(layer) is nn.Conv2d:
        return layer.groups == 1 and layer.padding_mode == "zeros"
    if type(layer) is nn.LayerNorm:
        return layer.bias is not None  # Opacus's rule reads the bias unconditionally.
    return type(layer) in _RULES


def compute_layer_gradients(
    layer: nn.Module, inputs: Tensor, output_gradients: Tensor, image_count: int
) -> LayerGradients:
    """Return the gradients of the parameters of `layer`, in the dtype of `output_gradients`."""
    gradients = _RULES[type(layer)](layer, inputs.to(output_gradients.dtype), output_gradients, image_count)
    return {parameter: gradient for parameter, gradient in gradients.items() if parameter.requires_grad}


def _apply_opacus_rule(layer: nn.Module, inputs: Tensor, output_gradients: Tensor, image_count: int) -> LayerGradients:
    """These rules sum over all inner dimensions, so the draws become one, and no per-row gradient is stored."""
    rule = GradSampleModule.GRAD_SAMPLERS[type(layer)]
    shape = (image_count, -1)
    return dict(rule(layer, [inputs.unflatten(0, shape)], output_gradients.unflatten(0, shape)))


def _compute_group_norm_gradients(
    layer: nn.Module, inputs: Tensor, output_gradients: Tensor, image_count: int
) -> LayerGradients:
    row_gradients = GradSampleModule.GRAD_SAMPLERS[nn.GroupNorm](layer, [inputs], output_gradients)
    return {parameter: rows.unflatten(0, (image_count, -1)).sum(dim=1) for parameter, rows in row_gradients.items()}


def _compute_convolution_gradients(
    layer: Any, inputs: Tensor, output_gradients: Tensor, image_count: int
) -> LayerGradients:
    # `unfold2d` assumes contiguous strides, and returns wrong values for channels_last without an error.
    patches = unfold2d(
        inputs.contiguous(),
        kernel_size=layer.kernel_size,
        padding=layer.padding,
        stride=layer.stride,
        dilation=layer.dilation,
    ).unflatten(0, (image_count, -1))
    output_gradients = output_gradients.flatten(2).unflatten(0, (image_count, -1))
    weight_gradients = torch.einsum("ndoq,ndpq->nop", output_gradients, patches)
    gradients = {layer.weight: weight_gradients.reshape(image_count, *layer.weight.shape)}
    return gradients if layer.bias is None else gradients | {layer.bias: output_gradients.sum(dim=(1, 3))}


def _compute_rms_norm_gradients(
    layer: Any, inputs: Tensor, output_gradients: Tensor, image_count: int
) -> LayerGradients:
    """diffusers has its own class for this layer, for which Opacus has no rule."""
    shape = (image_count, -1, *layer.weight.shape)
    normalized_inputs = functional.rms_norm(inputs, inputs.shape[-1:], eps=layer.eps)
    gradients = {layer.weight: (normalized_inputs * output_gradients).reshape(shape).sum(dim=1)}
    return gradients if layer.bias is None else gradients | {layer.bias: output_gradients.reshape(shape).sum(dim=1)}


_RULES: dict[type, Callable[[Any, Tensor, Tensor, int], LayerGradients]] = {
    nn.Linear: _apply_opacus_rule,
    nn.LayerNorm: _apply_opacus_rule,
    nn.RMSNorm: _apply_opacus_rule,
    nn.GroupNorm: _compute_group_norm_gradients,
    nn.Conv2d: _compute_convolution_gradients,
    RMSNorm: _compute_rms_norm_gradients,
}
