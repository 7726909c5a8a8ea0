"""The selection of the reference models' hyperparameters."""

import json
from types import SimpleNamespace

import pytest

from noiseprobe import InputError
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.models.formats.metadata import TrainingMetadata, read_header_metadata
from noiseprobe.references.recipe import Recipe, select_recipe

RECORD = {"steps": 50, "batch_size": 4, "processes": 2, "image_count": 40, "learning_rate": 1e-3, "lora_rank": None}


def select(record=None, metadata=None, **settings):
    target = SimpleNamespace(training_record=record or {}, metadata=metadata or TrainingMetadata())
    return select_recipe(InspectionSpec.build(holdout="holdout", **settings), target)


def test_recipe_follows_training_record():
    expected = Recipe(
        epochs=10, batch_size=8, learning_rate=1e-3, lora_rank=None, lora_layers="attention", defense="augment"
    )
    assert select(RECORD | {"defense": "augment"}) == (expected, "the training record")


@pytest.mark.parametrize("change", [{"image_count": None}, {"steps": 0}, {"defense": "other"}, {"learning_rate": -1}])
def test_unusable_record_selects_defaults(change):
    assert select(RECORD | change) == (Recipe(), "the defaults")


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"defense": "bias-only", "ema": True, "best_step": 25}, ("bias-only", None, True, 5)),
        ({"defense": "distill", "teachers": 3}, ("distill", 3, False, 10)),
        ({"defense": "distill-samples", "teachers": 2}, ("distill", 2, False, 10)),
    ],
)
def test_recipe_reproduces_recorded_defense(entries, expected):
    recipe, _ = select(RECORD | entries)
    assert (recipe.defense, recipe.teachers, recipe.ema, recipe.epochs) == expected


def test_recipe_follows_epochs_and_repeats_in_kohya_header(tmp_path):
    directories = {"5_cat": {"n_repeats": 5, "img_count": 20}}
    entries = {"ss_epoch": "4", "ss_num_train_images": "100", "ss_dataset_dirs": json.dumps(directories)}
    metadata = read_header_metadata(tmp_path, SimpleNamespace(metadata=entries, shapes={}))
    recipe, source = select(metadata=metadata)
    assert (recipe.epochs, recipe.lora_layers, source) == (20, "attention", "the target's header")


def test_setting_overrides_only_its_fields():
    recipe, source = select(RECORD, reference={"epochs": 3})
    assert (recipe.epochs, recipe.learning_rate, source) == (3, 1e-3, "the setting `reference`")


@pytest.mark.parametrize("count", [1, -2, 18])
def test_reference_count_must_be_even_and_bounded(count):
    with pytest.raises(InputError, match="setting 'reference_models'"):
        select(reference_models=count)
