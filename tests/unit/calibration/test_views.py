"""The initial preprocessing of each trainer, and the variants of it that the view search compares."""

import pytest

from noiseprobe import InputError
from noiseprobe.calibration.views import list_preprocessing_variants, list_resolutions
from noiseprobe.config.sizes import Size
from noiseprobe.config.spec import ModelSpec
from noiseprobe.config.trainers import TRAINERS
from noiseprobe.models.families.registry import FAMILIES
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.preprocessing import select_preprocessor
from tests.support.loaders import resolve_model_ref


@pytest.fixture(scope="module")
def model(sd1):
    return resolve_model_ref(sd1.base)


def test_profiles_name_existing_families():
    assert {family for profile in TRAINERS.values() for family in profile.family_bucket_steps} <= FAMILIES.keys()


@pytest.mark.parametrize(
    ("trainer", "resolution", "depth_rule", "step"),
    [
        ("ai-toolkit", 512, None, 16),
        ("onetrainer", 512, None, 8),
        ("simpletuner", 512, None, 64),
        ("simpletuner", 16, None, 4),
        ("simpletuner", "768x512", None, None),
        ("simpletuner", 512, "window", None),
        ("kohya", 512, None, None),
    ],
)
def test_square_resolution_selects_default_buckets(model, trainer, resolution, depth_rule, step):
    model = model.model_copy(update={"geometry": model.geometry.model_copy(update={"size_multiple": 4})})
    spec, metadata = ModelSpec.build(resolution=resolution), TrainingMetadata(trainer=trainer)
    assert select_preprocessor(spec, model, metadata, finetune_depth_rule=depth_rule).bucket_step == step


def test_recorded_interpolation_selects_filter(model):
    subsets = ({"resize_interpolation": "bilinear"}, {"is_reg": True})
    assert select_preprocessor(ModelSpec(), model, TrainingMetadata(subsets=subsets)).resampling == "linear"
    with pytest.raises(InputError, match="must share one resize_interpolation"):
        select_preprocessor(ModelSpec(), model, TrainingMetadata(subsets=(*subsets, {})))


@pytest.mark.parametrize(
    ("size", "trainers"),
    [
        (Size(128, 128), []),
        (Size(256, 256), ["diffusers-dreambooth", "kohya", "ai-toolkit", "simpletuner"]),
        (Size(384, 256), list(TRAINERS)[1:]),
    ],
)
def test_search_compares_each_distinct_trainer_once(model, size, trainers):
    initial = select_preprocessor(ModelSpec.build(resolution=128), model, TrainingMetadata())
    variants = list_preprocessing_variants(initial, model, [size], has_16_bit_images=False)
    assert [variant.trainer for variant in variants if variant.trainer != initial.trainer] == trainers


def test_search_varies_resolution_buckets_and_depth_of_bucketing_trainer(model):
    initial, sizes = select_preprocessor(ModelSpec(), model, TrainingMetadata(trainer="onetrainer")), [Size(48, 24)]
    resized = list_resolutions(initial, model, sizes)
    assert {variant.sizes[0] for variant in resized} >= {(8, 8), (32, 32)}
    assert all(variant.bucket_step and len(set(variant.sizes[0])) == 1 for variant in resized)
    variants = list_preprocessing_variants(initial, model, sizes, has_16_bit_images=True)
    assert ("onetrainer", None) in {(variant.trainer, variant.bucket_step) for variant in variants}
    assert {variant.depth_rule for variant in variants} == {None, "clip", "scale", "window"}
