"""Parsing of YAML, TOML and JSON config files."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import yaml

from noiseprobe.config.model_names import join_model_names
from noiseprobe.errors import InputError

MAX_CONFIG_BYTES = 100_000
MAX_CONFIG_DEPTH, MAX_CONFIG_VALUES = 8, 10_000
REPEATABLE_FLAGS = ("attack", "model")  # their fields have plural names


def normalize_setting_names(settings: dict[Any, Any]) -> dict[str, Any]:
    """Convert flag spellings to field names: `group-by` to `group_by`, and `attack` to `attacks`."""
    underscored_settings = {str(name).replace("-", "_"): value for name, value in settings.items()}
    return {f"{name}s" if name in REPEATABLE_FLAGS else name: value for name, value in underscored_settings.items()}


def normalize_settings(settings: dict[Any, Any]) -> dict[str, Any]:
    """Normalize the names, and convert a list of models to the name of their stack."""
    items = normalize_setting_names(settings).items()
    return {name: join_model_names(value) if name in ("base", "target") else value for name, value in items}


def read_settings(path: Path) -> dict[str, Any]:
    """Return the unvalidated settings in the config file at `path`."""
    try:
        with path.open("rb") as file:
            return parse_settings(file.read(MAX_CONFIG_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot read the config file: {error.strerror}") from None


def parse_settings(content: bytes, origin: str) -> dict[str, Any]:
    """Parse `content` as TOML or JSON if `origin` has that suffix, and otherwise as YAML. Errors name `origin`."""
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{origin}: a config file may hold at most {MAX_CONFIG_BYTES:,} bytes")
    parse = {".toml": tomllib.loads, ".json": json.loads}.get(Path(origin).suffix.lower(), yaml.safe_load)
    try:
        settings = parse(content.decode("utf-8-sig"))
    except Exception as error:  # PyYAML's constructors also raise KeyError and AttributeError, as for `!!bool text`
        raise InputError(f"{origin}: cannot read the config file: {_describe_parse_error(error)}") from None
    if not isinstance(settings, dict | None):
        raise InputError(f"{origin}: a config file must map setting names to values")
    _check_expanded_size(settings, origin)
    return normalize_settings(settings or {})


def _describe_parse_error(error: Exception) -> str:
    """Return the position of the error. The parser's message is omitted, because it may quote a private prompt."""
    if isinstance(error, UnicodeDecodeError):
        return f"invalid UTF-8 at byte {error.start}"
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark or error.context_mark):
        return f"syntax error at line {mark.line + 1}, column {mark.column + 1}"
    if isinstance(error, yaml.reader.ReaderError):
        return f"unprintable character at offset {error.position}"
    if isinstance(error, json.JSONDecodeError):
        return f"syntax error at line {error.lineno}, column {error.colno}"
    # Before Python 3.14, TOMLDecodeError has its position only in its message.
    position = re.search(r"\((at line \d+, column \d+|at end of document)\)$", str(error))
    if isinstance(error, tomllib.TOMLDecodeError) and position:
        return f"syntax error {position[1]}"
    return "a value is invalid for its type, such as a date or a tagged number"


def _check_expanded_size(settings: object, origin: str) -> None:
    """Limit the value count and depth, because a few YAML aliases can expand to billions of values, or to a cycle."""
    stack = [(settings, 0)]
    for _ in range(MAX_CONFIG_VALUES):
        if not stack:
            return
        value, depth = stack.pop()
        if depth > MAX_CONFIG_DEPTH:
            break
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        stack += [(child, depth + 1) for child in children]
    raise InputError(
        f"{origin}: a config may hold {MAX_CONFIG_VALUES:,} values and {MAX_CONFIG_DEPTH} nesting levels at most"
    )
