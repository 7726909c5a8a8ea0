"""Importing and instantiating the classes that `config.defenses.DEFENSES` names."""

from pkgutil import resolve_name
from typing import Any

from noiseprobe.config.defenses import DEFENSES, DefenseName
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.defenses.base import Defense, TrainingContext
from noiseprobe.training.defenses.early_stopping import EarlyStopping
from noiseprobe.training.defenses.moving_average import MovingAverage


def requires_captions(name: DefenseName) -> bool:
    """Return whether the defense `name` needs a text-conditional base model."""
    return any(defense_class.requires_captions for defense_class in _import_defense_classes(name))


def calibrate_defenses(config: TrainingConfig, context: TrainingContext) -> tuple[TrainingConfig, dict[str, Any]]:
    """Return `config` with the defenses' settings resolved, and their fields for the training record."""
    record_fields: dict[str, Any] = {}
    for defense_class in _list_defense_classes(config):
        config, defense_fields = defense_class.calibrate(config, context)
        record_fields |= defense_fields
    return config, record_fields


def create_defenses(config: TrainingConfig) -> list[Defense]:
    """Return one instance of each class that `config` applies."""
    return [defense_class(config) for defense_class in _list_defense_classes(config)]


def _list_defense_classes(config: TrainingConfig) -> list[type[Defense]]:
    """Early stopping evaluates the moving average, so it comes last."""
    return [
        *_import_defense_classes(config.defense),
        *([MovingAverage] if config.ema else []),
        *([EarlyStopping] if config.validation_digest else []),
    ]


def _import_defense_classes(name: DefenseName) -> list[type[Defense]]:
    return [resolve_name(class_path) for class_path in DEFENSES[name].class_paths]
