"""Reading of a model card. An invalid card is ignored, since a model needs none."""

import tempfile
from pathlib import Path
from typing import Any

import yaml


def read_model_card(path: Path) -> str:
    """Return the card's text without trailing spaces, or an empty string if there is no card."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n") if path.is_file() else []
    return "\n".join(line.rstrip() for line in lines)


def find_base_model(model_card: str) -> Any:
    """Return `base_model` from the card's YAML front matter."""
    if not model_card:
        return None
    from huggingface_hub import metadata_load  # takes 0.3 s to import

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:  # `metadata_load` accepts only a path
        file.write(model_card)
        file.flush()
        try:
            base_model = (metadata_load(file.name) or {}).get("base_model")
        except (yaml.YAMLError, RecursionError, ValueError):
            return None
    return base_model[0] if isinstance(base_model, list) and len(base_model) == 1 else base_model
