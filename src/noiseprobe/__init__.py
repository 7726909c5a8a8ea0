"""Audit fine-tuned diffusion models for membership leakage."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from noiseprobe.errors import InputError, NoiseprobeError

if TYPE_CHECKING:
    from noiseprobe.api import audit, evaluate, finetune, harden, inspect, pool, publish, purge, sanitize, split, study
    from noiseprobe.schemas.result import Result

__all__ = [
    "InputError",
    "NoiseprobeError",
    "Result",
    "audit",
    "evaluate",
    "finetune",
    "harden",
    "inspect",
    "pool",
    "publish",
    "purge",
    "sanitize",
    "split",
    "study",
]

# Both libraries send telemetry by default, and read these variables when they are imported.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that `noiseprobe --help` stays fast."""
    if name not in __all__:
        raise AttributeError(f"module 'noiseprobe' has no attribute {name!r}")
    return getattr(import_module("noiseprobe.schemas.result" if name == "Result" else "noiseprobe.api"), name)
