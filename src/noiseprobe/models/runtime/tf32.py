"""Disabling TF32, which cuDNN uses by default for float32 convolutions, and whose mantissa has only 10 bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def disable_tf32() -> Iterator[None]:
    """Disable TF32 within the context. The setting is process-wide, so its previous value is restored on exit."""
    cudnn: Any = torch.backends.cudnn
    # Reading `allow_tf32` raises if it disagrees with the per-operator settings. Writing it updates all of them.
    previous_precisions = cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    cudnn.allow_tf32 = False
    try:
        yield
    finally:
        cudnn.allow_tf32 = previous_precisions[0] == "tf32"
        cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = previous_precisions
