"""The gradient of each privacy unit, from one backward pass over the rows of several units.

Opacus's module hooks are not used: they count forward calls, so gradient checkpointing breaks them, and they store one
gradient for each row rather than for each unit.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from noiseprobe.errors import InputError
from noiseprobe.training.privacy.layer_gradients import compute_layer_gradients, is_supported_layer

UnitGradients = dict[Tensor, Tensor]  # float32, by parameter, with one row for each unit


class UnitGradientComputer:
    """Computes per-unit gradients of the trainable parameters of `network`, and leaves their `grad` unchanged.

    Raises:
        InputError: If a trainable layer has no per-sample rule, or if a layer mixes the rows of a batch.
    """

    def __init__(self, network: nn.Module) -> None:
        self._layer_names: dict[nn.Module, str] = {}
        for name, layer in network.named_modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                raise _create_layer_error(name, layer, "it mixes the images of a batch")
            if _list_trainable_parameters(layer):
                if not is_supported_layer(layer):
                    raise _create_layer_error(name, layer, "it has no rule for per-sample gradients; use --lora-rank")
                self._layer_names[layer] = name

    def accumulate(
        self,
        gradients: UnitGradients,
        compute_loss: Callable[[], Tensor],
        image_units: Sequence[int],
        draw_count: int,
    ) -> None:
        """Add each unit's part of the gradient of `compute_loss()` to `gradients`. Unused parameters get no entry.

        Args:
            gradients: Empty, or the result of an earlier call with the same number of units.
            compute_loss: Calls the network on `draw_count` consecutive rows for each image, and returns a weighted sum
                of the rows' losses.
            image_units: The unit of each image, ascending from 0 without gaps.
            draw_count: The number of rows for each image.

        Raises:
            InputError: If the network uses a layer in a way that has no per-sample gradient.
        """
        image_count, unit_count = len(image_units), image_units[-1] + 1
        device = _list_trainable_parameters(next(iter(self._layer_names)))[0].device
        unit_indices = torch.tensor(image_units, device=device)
        # Differentiating with respect to this input of every `_BackwardCallback` skips the summed weight gradients.
        trigger = torch.zeros((), device=device, requires_grad=True)
        uncalled_layers = set(self._layer_names)

        def add_gradients(layer: nn.Module, inputs: Tensor, output_gradients: Tensor) -> None:
            for parameter, rows in compute_layer_gradients(layer, inputs, output_gradients, image_count).items():
                if parameter not in gradients:
                    if image_count == unit_count:
                        gradients[parameter] = rows.float()
                        continue
                    gradients[parameter] = torch.zeros(unit_count, *parameter.shape, device=device)
                gradients[parameter].index_add_(0, unit_indices, rows.float())

        def attach_callback(layer: nn.Module, arguments: tuple[Tensor, ...], output: Tensor) -> Any:
            if len(arguments) != 1 or arguments[0].ndim < 2 or len(arguments[0]) != image_count * draw_count:
                raise _create_layer_error(self._layer_names[layer], layer, "its input has no batch dimension")
            uncalled_layers.discard(layer)
            inputs, callback = arguments[0].detach(), partial(add_gradients, layer)
            return _BackwardCallback.apply(output, inputs, trigger, callback)  # type: ignore[no-untyped-call]

        with ExitStack() as hooks:  # They stay during the backward pass, in which checkpointing repeats forward calls.
            for layer in self._layer_names:
                hooks.enter_context(layer.register_forward_hook(attach_callback))
            loss = compute_loss()
            uncalled = [(layer, weight) for layer in uncalled_layers for weight in _list_trainable_parameters(layer)]
            _, *results = torch.autograd.grad(loss, [trigger, *(weight for _, weight in uncalled)], allow_unused=True)
        for (layer, _), result in zip(uncalled, results, strict=True):
            if result is not None:
                raise _create_layer_error(self._layer_names[layer], layer, "its weights are used without calling it")


class _BackwardCallback(torch.autograd.Function):
    """The identity on a layer's output. Its backward pass hands the layer's input and output gradient to `callback`."""

    @staticmethod
    def forward(
        context: Any, output: Tensor, inputs: Tensor, trigger: Tensor, callback: Callable[[Tensor, Tensor], None]
    ) -> Tensor:
        context.save_for_backward(inputs)
        context.callback = callback
        return output

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, None, None, None]:
        context.callback(*context.saved_tensors, *output_gradients)
        return output_gradients[0], None, None, None


def _list_trainable_parameters(layer: nn.Module) -> list[Tensor]:
    return [parameter for parameter in layer.parameters(recurse=False) if parameter.requires_grad]


def _create_layer_error(name: str, layer: nn.Module, reason: str) -> InputError:
    subject = f"the layer {name}" if name else "the denoiser's own parameters"
    return InputError(f"--defense dp-sgd cannot train {subject} ({type(layer).__name__}): {reason}")
