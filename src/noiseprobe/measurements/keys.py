"""Measurement ids and cache keys.

Every string and value that is hashed here is part of the stored format: changing one invalidates existing stores.
"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from noiseprobe.diffusion.settings import InversionConfig
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.store import Ref
from noiseprobe.utils.hashing import hash_values
from noiseprobe.versions import get_library_versions

if TYPE_CHECKING:
    from noiseprobe.measurements.measurement import Measurement, Query

STEP_VERSION = 1  # Increment it when the outputs of an existing query change.

# Constant entries that keep the keys of version 0.1.0 valid. `computed_in` also keeps SecMI from reusing outputs
# that were computed in half precision.
_CONSTANT_SETTINGS = {"model": None}
_CONSTANT_FIELDS_BY_CACHE_NAME = {"StepError": {"computed_in": "float32"}}


def get_cache_name(query_class: "type[Query]") -> str:
    """Return the `cache_name` that `query_class` itself declares.

    Raises:
        TypeError: If the name is missing or inherited. A subclass would otherwise reuse its parent's cached outputs.
    """
    if "cache_name" not in vars(query_class):
        raise TypeError(
            f"{query_class.__name__} must declare its own `cache_name`, which identifies its cached outputs"
        )
    return query_class.cache_name


def serialize_query(query: "Query") -> dict[str, Any]:
    """Return every dataclass field of `query` by its stored name: its entry in `cache_fields`, or else its own name.

    Raises:
        TypeError: If `cache_fields` names an unknown field, or gives two fields the same stored name.
    """
    class_name, fields = type(query).__name__, asdict(query)
    stored_names = getattr(query, "cache_fields", {})
    if unknown_names := sorted(stored_names.keys() - fields.keys()):
        raise TypeError(f"{class_name}.cache_fields has names that are not dataclass fields: {unknown_names}")
    stored_fields = {stored_names.get(name, name): value for name, value in fields.items()}
    if len(stored_fields) < len(fields):
        raise TypeError(f"{class_name}.cache_fields gives two fields the same stored name: {stored_names}")
    return _CONSTANT_FIELDS_BY_CACHE_NAME.get(get_cache_name(type(query)), {}) | stored_fields


def compute_measurement_id(measurement: "Measurement", source_id: str | None) -> str:
    """Return the id of `measurement`. `source_id` is the id of its `start`, if that is another measurement."""
    return hash_values(
        measurement.model_name, _serialize_settings(measurement), measurement.dataset, source_id or False
    )


def compute_cache_key(
    measurement: "Measurement",
    *,
    model_digest: str,
    shard: Ref,
    source_output: Ref | None,
    seed: int | None,
    device_config: DeviceConfig,
    is_compiled: bool,
) -> str:
    """Return the store key of the output of `measurement` on one shard.

    Args:
        measurement: Provides the query, the kind of start and the image limit.
        model_digest: The digest of the model that runs the query.
        shard: The input images and captions.
        source_output: The output that `measurement` starts from, if any.
        seed: The seed of the noise, if `measurement` has a random start.
        device_config: Provides the device type and the precision, which affect rounding.
        is_compiled: Whether the denoiser is compiled, which also affects rounding.
    """
    numerics = (
        device_config.device.type,
        device_config.precision,
        get_library_versions("torch", "diffusers", "transformers"),
        *(["compiled"] if is_compiled else []),
    )
    settings = _serialize_settings(measurement)
    return hash_values(STEP_VERSION, settings, model_digest, shard, source_output, seed, numerics)


def _serialize_settings(measurement: "Measurement") -> dict[str, Any]:
    """Return what the output depends on, other than the model, the images and the source output."""
    start: dict[str, Any] | str | None = None
    if isinstance(measurement.start, InversionConfig):
        start = asdict(measurement.start)
    elif measurement.has_random_start:
        start = "random"
    return {
        "kind": get_cache_name(type(measurement.query)),
        "query": serialize_query(measurement.query),
        "start": start,
        "first": measurement.image_limit,
        **_CONSTANT_SETTINGS,
    }
