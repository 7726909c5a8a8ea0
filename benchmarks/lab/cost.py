"""The cost of each attack per image, in denoiser calls (counted by a forward hook) and seconds."""

import json
import tempfile
import time
from collections import Counter
from itertools import chain

from benchmarks.lab.lab import Lab
from noiseprobe.config.spec import AuditSpec
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.measurements.queries import include_sources
from noiseprobe.models.runtime.model_cache import open_model_cache
from noiseprobe.steps.prepare import prepare
from noiseprobe.steps.records import Plan
from noiseprobe.store import open_store

SHARD_IMAGE_COUNT = 32


def write_costs(lab: Lab, target_names):
    target = lab.get_or_train_target(target_names[0])
    costs = measure_costs(target=target, **lab.audit_settings, **lab.all_attack_settings)
    lab.get_output_path("cost.json").write_text(json.dumps(costs))


def measure_costs(**settings):
    """Return each attack's `target` calls, `base` calls and `seconds` per image, measured on one shard.

    They include the attack's shift control, and exclude the one-time work on the auxiliary images.
    """
    with tempfile.TemporaryDirectory() as directory, open_model_cache() as model_cache:
        spec = AuditSpec.build(**settings | {"store": directory, "out": directory, "shard_images": SHARD_IMAGE_COUNT})
        store = open_store(spec.store)
        plan = store.get_record(prepare(spec, store, model_cache.resolver), Plan)
        executor = MeasurementExecutor(
            spec, store, model_cache, plan.models, plan.shard_sizes, extractor=plan.extractor
        )
        call_counts, costs = Counter(), {}
        for role, model in plan.models.items():
            denoiser = model_cache.get_or_load(model, executor.device_configs[role]).denoiser
            denoiser.register_forward_hook(lambda _, inputs, __, role=role: call_counts.update({role: len(inputs[0])}))
        measurements_by_attack = {
            name: include_sources(attack.get_measurements().values())
            for name, attack in plan.create_attacks(spec).items()
        }
        for measurement in dict.fromkeys(chain.from_iterable(measurements_by_attack.values())):
            executor.get_model(measurement)  # This keeps the loading time out of the measurement.
            call_counts.clear()
            start_time = time.perf_counter()
            executor.run_measurement(measurement, plan.shards[:1])
            costs[measurement] = {"seconds": time.perf_counter() - start_time, **call_counts}
    image_count = plan.shard_sizes[plan.shards[0]]
    return {
        name: {
            key: sum(costs[measurement].get(key, 0) for measurement in measurements) / image_count
            for key in ("target", "base", "seconds")
        }
        for name, measurements in measurements_by_attack.items()
    }
