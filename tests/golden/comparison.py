"""Reading the recorded values, and comparing with them so that additions are allowed."""

import json
from pathlib import Path

EXPECTED_DIRECTORY = Path(__file__).parent / "expected"


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def load_expected(name):
    return read_json(EXPECTED_DIRECTORY / f"{name}.json")


def find_differences(expected, actual, path=""):
    """A mapping may gain keys, and a list, which is a set of names, may gain items. Other values must be equal."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from find_differences(value, actual[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is missing"
    elif isinstance(expected, list) and isinstance(actual, list):
        yield from (f"{path} lacks {item!r}" for item in expected if item not in actual)
    elif expected != actual:
        yield f"{path} is {actual!r}, expected {expected!r}"


def assert_contains(actual, expected):
    differences = list(find_differences(expected, actual))
    assert not differences, "\n".join(differences)
