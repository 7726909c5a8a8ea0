"""The stored identity of queries. The golden tests pin the keys themselves."""

import importlib
import pkgutil
from dataclasses import dataclass, is_dataclass
from typing import ClassVar

import pytest

import noiseprobe
from noiseprobe.measurements.keys import get_cache_name, serialize_query
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.queries import LossQuery

QUERY_PACKAGES = ("attacks", "calibration", "controls", "measurements", "studies")


def list_query_classes():
    module_names = (
        module.name
        for package in QUERY_PACKAGES
        for module in pkgutil.walk_packages([f"{noiseprobe.__path__[0]}/{package}"], f"noiseprobe.{package}.")
    )
    return {
        value
        for module_name in module_names
        for value in vars(importlib.import_module(module_name)).values()
        if isinstance(value, type) and is_dataclass(value) and hasattr(value, "generated_image_count")
    }


def test_cache_names_are_declared_and_unique():
    cache_names = [get_cache_name(query_class) for query_class in list_query_classes()]
    assert {"Invert", "Steering", "GainQuery", "RoundTrip", "TokenScores"} <= set(cache_names)
    assert len(set(cache_names)) == len(cache_names)


def test_measurement_id_rejects_inherited_cache_name():
    class UnnamedQuery(LossQuery):
        pass

    with pytest.raises(TypeError, match="UnnamedQuery must declare its own `cache_name`"):
        _ = Measurement(UnnamedQuery((100,)), "base").id


@dataclass(frozen=True)
class ExampleQuery:
    timestep: int = 1
    stride: int = 2
    cache_name: ClassVar[str] = "Example"
    cache_fields: ClassVar[dict[str, str]] = {"timestep": "t"}


def test_serialize_query_includes_every_field_under_its_stored_name():
    assert serialize_query(ExampleQuery()) == {"t": 1, "stride": 2}


@pytest.mark.parametrize(
    ("cache_fields", "message"),
    [({"step": "t"}, r"not dataclass fields: \['step'\]"), ({"timestep": "stride"}, "the same stored name")],
    ids=["unknown field", "name collision"],
)
def test_serialize_query_rejects_invalid_cache_fields(monkeypatch, cache_fields, message):
    monkeypatch.setattr(ExampleQuery, "cache_fields", cache_fields)
    with pytest.raises(TypeError, match=message):
        serialize_query(ExampleQuery())
