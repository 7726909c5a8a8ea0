"""The name of a model that consists of several files, such as "style.safetensors + person.safetensors"."""

import os
from typing import Any

STACK_SEPARATOR = " + "


def join_model_names(value: Any) -> Any:
    """Return the single name of a list of models. Any other value is returned unchanged."""
    is_list = isinstance(value, list | tuple) and all(isinstance(name, str | os.PathLike) for name in value)
    return STACK_SEPARATOR.join(map(os.fspath, value)) if is_list else value


def split_model_name(name: str) -> list[str]:
    """Return the models that `name` lists. The separator may also be part of one path or URI.

    After a URI, it separates only URIs and absolute paths.
    """
    names = name.split(STACK_SEPARATOR)
    is_one_uri = ":/" in names[0] and not any(":/" in part or part.startswith("/") for part in names[1:])
    return [name] if is_one_uri or os.path.exists(os.path.expanduser(name)) else names  # noqa: PTH110, PTH111
