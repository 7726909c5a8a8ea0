"""Selection of the device, the precision and the batch size for a network."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import torch

from noiseprobe.config.types import Precision
from noiseprobe.errors import InfrastructureError, ResourceAccessError

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
MAX_BATCH_SIZE = 128
MAX_CPU_ACTIVATIONS = 2**21  # in a network's first layer; a larger batch is slower because of CPU cache misses
PEAK_ACTIVATION_FACTOR = 128  # peak activations over the first layer's, including guidance and a margin

T = TypeVar("T")


@dataclass(frozen=True)
class DeviceConfig:
    """A device and a precision, neither of which is "auto"."""

    device: torch.device
    precision: str

    @staticmethod
    def select(device: str, precision: Precision, *, is_flow_matching: bool = False) -> "DeviceConfig":
        """Resolve the `device` and `precision` settings. "auto" selects CUDA and half precision if CUDA is available.

        Raises:
            ResourceAccessError: This machine does not have the CUDA device.
        """
        torch_device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device)
        is_cuda = torch_device.type == "cuda"
        if is_cuda and (torch_device.index or 0) >= torch.cuda.device_count():
            raise ResourceAccessError(f"--device {device}: torch detects {torch.cuda.device_count()} CUDA devices")
        half_precision = "bf16" if is_flow_matching else "fp16"  # T5 and the flow transformers overflow float16
        default_precision = half_precision if is_cuda else "fp32"
        return DeviceConfig(torch_device, default_precision if precision == "auto" else precision)

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type

    def estimate_batch_size(self, activation_count: int) -> int:
        """Return an initial batch size for a network whose first layer outputs `activation_count` values per image."""
        activation_budget = MAX_CPU_ACTIVATIONS
        if self.device.type == "cuda":
            cached_bytes = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
            available_bytes = torch.cuda.mem_get_info(self.device)[0] + cached_bytes
            activation_budget = available_bytes // (PEAK_ACTIVATION_FACTOR * self.dtype.itemsize)
        return max(1, min(MAX_BATCH_SIZE, activation_budget // activation_count))


def map_batches(function: Callable[[slice], T], row_count: int, batch_size: int) -> Iterator[T]:
    """Yield `function` of consecutive slices of the rows. After an out-of-memory error, retry with half the size."""
    start = 0
    while start < row_count:
        rows = slice(start, min(start + batch_size, row_count))
        try:
            output = function(rows)
        except RuntimeError as error:
            batch_size = halve_batch_size(rows.stop - start, error)
            continue
        yield output
        start = rows.stop


def halve_batch_size(batch_size: int, error: RuntimeError) -> int:
    """Return the batch size for a retry if `error` is an out-of-memory error, and otherwise raise `error`."""
    if not isinstance(error, torch.OutOfMemoryError) and "can't allocate memory" not in str(error):
        raise error
    if batch_size == 1:
        raise InfrastructureError("out of memory with a single image; free the device or use a larger one") from None
    return batch_size // 2


def convert_to_channels_last(network: torch.nn.Module) -> torch.nn.Module:
    """Convert `network` in place, unless it has 3D convolutions, for which torch rejects this memory format."""
    if not any(parameter.ndim == 5 for parameter in network.parameters()):
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network
