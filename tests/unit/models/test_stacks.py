"""Several adapters on one base."""

import pytest

import noiseprobe
from noiseprobe import InputError
from noiseprobe.config.model_names import split_model_name
from tests.support import stock
from tests.support.adapter_files import assert_matches_stock, attach_lycoris
from tests.support.loaders import load_local_model, measure_difference_to_stock, resolve_model_ref
from tests.support.lora_files import create_lora_pipeline, save_diffusers_lora


@pytest.fixture
def stack(sd1, tmp_path):
    """A stock pipeline with a LoKr, and a LoRA of scale 4 whose file has no alpha, followed by their paths."""
    pipeline, state_dicts = create_lora_pipeline(sd1.base, ())
    lora = save_diffusers_lora(pipeline, state_dicts, tmp_path / "lora", include_config=False)
    pipeline.fuse_lora()
    pipeline.unload_lora_weights()
    return pipeline, lora, attach_lycoris(pipeline, tmp_path / "lokr.safetensors", algo="lokr")


def test_lora_scale_applies_only_to_the_adapter_without_alpha(sd1, stack):
    pipeline, lora, lokr = stack
    model = assert_matches_stock(f"{lora} + {lokr}", sd1.base, pipeline, lora_scale=4)
    assert model.ref.layout == "diffusers LoRA + LyCORIS LoKr"
    summary = noiseprobe.inspect(**vars(sd1) | {"target": [lora, lokr]}).target["lora"]
    assert (summary["scale_from"], summary["recorded_scales"]) == ("assumed", [])


def test_adapter_applies_on_top_of_a_base_with_an_adapter(sd1, stack):
    pipeline, lora, lokr = stack
    assert measure_difference_to_stock(load_local_model(lora, f"{sd1.base} + {lokr}", lora_scale=4), pipeline) < 1e-4


def test_adapter_applies_on_top_of_a_full_finetune_whose_record_is_dropped(sd1, tmp_path):
    pipeline = stock.load_pipeline(sd1.target)
    adapter = attach_lycoris(pipeline, tmp_path / "loha.safetensors", algo="loha")
    assert not assert_matches_stock(f"{sd1.target} + {adapter}", sd1.base, pipeline).ref.training_record
    with pytest.raises(InputError, match="every model after the first must be an adapter"):
        resolve_model_ref(f"{adapter} + {sd1.target}", sd1.base)


def test_separator_can_be_part_of_one_name(tmp_path):
    (tmp_path / "a + b").mkdir()
    assert split_model_name(f"{tmp_path}/a + b") == [f"{tmp_path}/a + b"]
    assert split_model_name("s3://bucket/a + b/model") == ["s3://bucket/a + b/model"]
    assert split_model_name("s3://bucket/a + s3://bucket/b") == ["s3://bucket/a", "s3://bucket/b"]
