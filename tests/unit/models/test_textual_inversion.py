"""Textual inversion: alone, next to a LoRA, or bundled in it. The reference is diffusers' `load_textual_inversion`."""

import pytest
import torch
from safetensors.torch import load_file

import noiseprobe
from noiseprobe import InputError
from noiseprobe.config.spec import AuditSpec
from noiseprobe.config.types import EXPOSURES
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.model_cache import open_model_cache
from noiseprobe.steps.prepare import prepare
from noiseprobe.steps.records import Plan
from noiseprobe.store import open_store
from tests.support import stock
from tests.support.adapter_files import save_tensors
from tests.support.loaders import load_local_model, resolve_model_ref
from tests.support.lora_files import create_lora_pipeline, save_diffusers_lora, save_kohya_lora


def load_embedding(pipeline, token, suffix="", vector_count=2):
    """Add random vectors for `token` to a text encoder of the stock pipeline, and return them."""
    encoder, tokenizer = (getattr(pipeline, name + suffix) for name in ("text_encoder", "tokenizer"))
    vectors = torch.randn(vector_count, encoder.get_input_embeddings().embedding_dim)
    tokens, embeddings = (token, list(vectors)) if isinstance(token, list) else ([token], [vectors])
    state_dicts = [{token: embedding} for token, embedding in zip(tokens, embeddings, strict=True)]
    pipeline.load_textual_inversion(state_dicts, tokens, tokenizer, encoder)
    return vectors


def assert_matches_stock_prompt(target, base, pipeline, prompt, stock_prompt=None):
    """Compare the text embeddings, whose differences a tiny denoiser would attenuate."""
    model, stock_prompt = load_local_model(target, base), stock_prompt or prompt
    with torch.inference_mode():
        if hasattr(pipeline, "text_encoder_2"):
            expected = pipeline.encode_prompt(stock_prompt, stock_prompt)[0]
        else:
            expected = pipeline.encode_prompt(stock_prompt, "cpu", 1, False)[0]
        torch.testing.assert_close(model.embed([prompt])["tokens"], expected, rtol=0, atol=1e-5)
        assert not torch.allclose(load_local_model(base).embed([prompt])["tokens"], expected, atol=1e-2)
    return model


@pytest.mark.parametrize(
    ("file_name", "key", "header"),
    [
        ("learned_embeds.safetensors", "zork", {}),
        ("zork.safetensors", "emb_params", {}),
        ("zork-000003.safetensors", "emp_params", {}),
        ("run.safetensors", "emb_params", {"name": "zork", "string_to_param": "{}"}),
    ],
    ids=["diffusers", "kohya", "OneTrainer", "ai-toolkit"],
)
def test_embedding_file_matches_stock(sd1, tmp_path, file_name, key, header):
    pipeline = stock.load_pipeline(sd1.base)
    save_tensors(tmp_path / file_name, {key: load_embedding(pipeline, "zork")}, **header)
    assert assert_matches_stock_prompt(tmp_path, sd1.base, pipeline, "a zork, red").ref.layout == "textual inversion"


def test_pipeline_that_was_saved_with_a_multivector_token_matches_stock(sd1, tmp_path):
    load_embedding(pipeline := stock.load_pipeline(sd1.base), "<zork>", vector_count=3)
    pipeline.save_pretrained(tmp_path)
    assert_matches_stock_prompt(tmp_path, sd1.base, pipeline, "a <zork> fox")


@pytest.mark.parametrize("target_name", ["", "learned_embeds-steps-1000.safetensors"])
def test_sdxl_has_one_file_for_each_encoder_and_step(get_family_base, tmp_path, target_name):
    pipeline = stock.load_pipeline(base := get_family_base("sdxl"))
    for suffix in ("", "_2"):
        vectors = load_embedding(pipeline, "<zork>", suffix)
        save_tensors(tmp_path / f"learned_embeds{suffix}-steps-1000.safetensors", {"<zork>": vectors})
        save_tensors(tmp_path / f"learned_embeds{suffix}-steps-500.safetensors", {"<zork>": -vectors})
    assert_matches_stock_prompt(tmp_path / target_name, base, pipeline, "a <zork> fox")


@pytest.mark.parametrize(
    ("family", "encoder_name", "target_name", "prompt"),
    [
        ("sdxl", "clip_g", "pytorch_lora_weights.safetensors", "a <s0><s1> fox"),
        ("sdxl", "clip_g", "checkpoint-5", "a TOK fox"),
        ("flux", "t5", "", "a TOK fox"),
    ],
)
def test_pivotal_tuning_loads_lora_and_embeddings(get_family_base, tmp_path, family, encoder_name, target_name, prompt):
    pipeline, state_dicts = create_lora_pipeline(base := get_family_base(family))
    save_diffusers_lora(pipeline, state_dicts, tmp_path / target_name if "checkpoint" in target_name else tmp_path)
    tensors = {"clip_l": load_embedding(pipeline, ["<s0>", "<s1>"])}
    tensors[encoder_name] = load_embedding(pipeline, ["<s0>", "<s1>"], "_2")
    save_tensors(tmp_path / "run_emb.safetensors", tensors)
    model = assert_matches_stock_prompt(tmp_path / target_name, base, pipeline, prompt, "a <s0><s1> fox")
    assert model.ref.layout == "diffusers LoRA + textual inversion"


@pytest.mark.parametrize(
    ("file_name", "key", "header"),
    [
        ("a.safetensors", "bundle_emb.zork.clip_l", {}),
        ("a.safetensors", "bundle_emb.zork.string_to_param.*", {}),
        ("a.safetensors_embeddings/zork.safetensors", "emp_params", {}),
        ("zork.safetensors", "emb_params", {"name": "zork", "string_to_param": "{}"}),
    ],
    ids=["OneTrainer-bundle", "LyCORIS-bundle", "OneTrainer-directory", "ai-toolkit"],
)
def test_lora_file_loads_its_embedding(sd1, tmp_path, file_name, key, header):
    pipeline, state_dicts = create_lora_pipeline(sd1.base)
    target = save_kohya_lora(state_dicts, tmp_path / "a.safetensors", **({"software": "{}"} if header else {}))
    tensors = load_file(target) if file_name == target.name else {}
    save_tensors(tmp_path / file_name, tensors | {key: load_embedding(pipeline, "zork")}, **header)
    save_tensors(tmp_path / "unrelated.safetensors", {"emb_params": torch.ones(1, 3)})
    assert_matches_stock_prompt(target, sd1.base, pipeline, "a zork fox")


@pytest.fixture
def save_embedding(sd1, tmp_path):
    vectors = load_embedding(stock.load_pipeline(sd1.base), "zork")
    return lambda name, key="emb_params": save_tensors(tmp_path / f"{name}.safetensors", {key: vectors})


def test_embedding_leaves_the_loaded_base_unchanged(sd1, save_embedding):
    with open_model_cache() as model_cache:
        base_ref, device_config = model_cache.resolver.resolve_model(str(sd1.base)), DeviceConfig.select("cpu", "fp32")
        base = model_cache.get_or_load(base_ref, device_config)
        model_cache.get_or_load(model_cache.resolver.resolve_model(str(save_embedding("red")), base_ref), device_config)
    assert torch.equal(base.embed(["red"])["tokens"], load_local_model(sd1.base).embed(["red"])["tokens"])
    assert all(map(torch.equal, base.list_weights(), load_local_model(sd1.base).list_weights()))


def test_digest_covers_the_trigger_in_the_file_name(sd1, save_embedding):
    assert len({resolve_model_ref(save_embedding(name), sd1.base).digest for name in ("red", "fox")}) == 2


@pytest.mark.parametrize(("prompt", "expected_exposures"), [(None, {*EXPOSURES}), ("a zork", set())])
def test_embedding_that_no_caption_activates_prevents_a_pass(sd1, save_embedding, tmp_path, prompt, expected_exposures):
    spec = AuditSpec.build(**vars(sd1) | {"target": save_embedding("zork")}, prompt=prompt, out=tmp_path / "out")
    store = open_store(str(tmp_path / "store"))
    with open_model_cache() as model_cache:
        notices = store.get_record(prepare(spec, store, model_cache.resolver), Plan).notices
    assert {exposure for notice in notices for exposure in notice.blocked_exposures} == expected_exposures
    assert any("with its textual inversion embeddings" in notice.text for notice in notices)
    assert not any("zork" in notice.text for notice in notices)


def test_inspect_rejects_pivotal_captions_without_embeddings(sd1, tmp_path):
    target = save_diffusers_lora(*create_lora_pipeline(sd1.base), tmp_path)
    (problem,) = noiseprobe.inspect(**vars(sd1) | {"target": target}, prompt="a <s0><s1>").problems
    assert "there is no *_emb.safetensors" in problem


def test_resolve_rejects_lora_next_to_pickled_embeddings(sd1, tmp_path):
    save_diffusers_lora(*create_lora_pipeline(sd1.base), tmp_path)
    (tmp_path / "learned_embeds.bin").write_bytes(b"never opened")
    with pytest.raises(InputError, match="embeddings must be safetensors"):
        resolve_model_ref(tmp_path, sd1.base)


@pytest.mark.parametrize(("key", "message"), [("clip_g", "matches no text_encoder_2"), ("t5_out", "output embeddings")])
def test_load_rejects_embedding_that_cannot_be_used(sd1, save_embedding, key, message):
    with pytest.raises(InputError, match=message):
        load_local_model(save_embedding("zork", key), sd1.base)
