"""Import what a `generate` pod imports, and load the models that the arguments name."""

import sys

import noiseprobe.jobs.workers
import noiseprobe.steps.generate  # noqa: F401 - the import time is part of the measurement
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.model_cache import open_model_cache

if __name__ == "__main__":
    with open_model_cache() as model_cache:
        for location in sys.argv[1:]:
            model_cache.get_or_load(model_cache.resolver.resolve_model(location), DeviceConfig.select("auto", "auto"))
