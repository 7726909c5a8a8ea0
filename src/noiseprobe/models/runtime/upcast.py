"""Computation in float32 with half-precision weights, which are converted one layer at a time."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# These functions reject mixed dtypes. All other operations promote their arguments automatically.
SAME_DTYPE_FUNCTIONS = (
    functional.conv2d,
    functional.linear,
    functional.group_norm,
    functional.layer_norm,
    functional.rms_norm,
    functional.scaled_dot_product_attention,
)


class UpcastMode(TorchFunctionMode):
    """A context that converts the floating-point arguments of `SAME_DTYPE_FUNCTIONS` to float32."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function not in SAME_DTYPE_FUNCTIONS:
            return function(*args, **kwargs or {})
        return function(
            *map(_upcast_value, args), **{name: _upcast_value(value) for name, value in (kwargs or {}).items()}
        )


def _upcast_value(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) and value.is_floating_point() else value
