"""Recorded conditioning settings, against direct calls of the stock pipelines' networks."""

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

import noiseprobe
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.errors import ErrorCollector
from noiseprobe.models.families.text_encoding import encode_with_clip
from noiseprobe.models.runtime.model_cache import open_model_cache
from noiseprobe.steps.inputs.resolution import resolve_models
from tests.support import stock
from tests.support.adapter_files import save_tensors
from tests.support.headers import create_onetrainer_entries
from tests.support.loaders import PROMPTS, load_local_model, measure_difference_to_stock

WINDOW = 24  # the tiny CLIP's context length; each letter is one token
LONG_PROMPTS = ["snow", "abcdefghijklmnopqrstuv", "red fox at dawn in the snow by an old barn", "wxyz" * 30]


@pytest.fixture(autouse=True)
def disable_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def load_models(get_base, tmp_path):
    """Return a function that loads a base's own denoiser from a file with `entries`, and the stock pipeline."""

    def load_with_entries(name, entries):
        pipeline = stock.load_pipeline(get_base(name))
        denoiser = pipeline.unet if hasattr(pipeline, "unet") else pipeline.transformer
        weights = {key: tensor.contiguous() for key, tensor in denoiser.state_dict().items()}
        save_file(weights, tmp_path / "model.safetensors", entries)
        return load_local_model(tmp_path / "model.safetensors", get_base(name)), pipeline

    return load_with_entries


def tokenize_prompts(tokenizer, length):
    return tokenizer(PROMPTS, padding="max_length", max_length=length, truncation=True, return_tensors="pt")


def encode_chunks(encoder, tokenizer, prompt, clip_skip):
    """Encode three chunks one by one, and return the joined states and the first chunk's output."""
    start_id, end_id, padding_id = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    word_ids, outputs = tokenizer(prompt, add_special_tokens=False).input_ids, []
    for start in range(0, 3 * (WINDOW - 2), WINDOW - 2):
        token_ids = [start_id, *word_ids[start : start + WINDOW - 2], end_id]
        token_ids += [padding_id] * (WINDOW - len(token_ids))
        outputs.append(encoder(torch.tensor([token_ids]), output_hidden_states=True))
    first, second, third = (output.hidden_states[-clip_skip][0] for output in outputs)
    return torch.cat([first[:-1], second[1:-1], third[1:]]), outputs[0]


def test_stable_diffusion_encodes_long_captions_in_chunks(load_models):
    model, pipeline = load_models("sd1", {"ss_max_token_length": "225", "ss_clip_skip": "2"})
    for prompt, actual in zip(LONG_PROMPTS, model.embed(LONG_PROMPTS)["tokens"], strict=True):
        states, _ = encode_chunks(pipeline.text_encoder, pipeline.tokenizer, prompt, clip_skip=2)
        torch.testing.assert_close(actual, pipeline.text_encoder.final_layer_norm(states))


def test_sdxl_chunks_end_before_distinct_padding_token(load_models):
    model, pipeline = load_models("sdxl", {"ss_max_token_length": "225"})
    for tokenizer in (model.frozen_parts["tokenizer_2"], pipeline.tokenizer_2):
        tokenizer.pad_token_id = tokenizer.convert_tokens_to_ids("z</w>")  # the real one pads with "!"
    prompts = [*LONG_PROMPTS[:-1], "wxy" * 30]
    encoding = encode_with_clip(model, "text_encoder_2", prompts, clip_skip=2)
    for prompt, states, pooled in zip(prompts, *encoding, strict=True):
        expected_states, output = encode_chunks(pipeline.text_encoder_2, pipeline.tokenizer_2, prompt, clip_skip=2)
        torch.testing.assert_close((states, pooled), (expected_states, output.text_embeds[0]))
    assert model.predict(torch.zeros(4, 4, 8, 8), torch.tensor(500), model.embed(prompts)).isfinite().all()


def test_sdxl_layer_skip_matches_stock(load_models):
    skips = {"text_encoder_layer_skip": 1, "text_encoder_2_layer_skip": 1}
    model, pipeline = load_models("sdxl", create_onetrainer_entries("STABLE_DIFFUSION_XL_10_BASE", **skips))
    torch.testing.assert_close(model.embed(PROMPTS)["tokens"], pipeline.encode_prompt(PROMPTS, clip_skip=1)[0])


def test_sd3_masks_padding_in_each_encoder(load_models):
    model, pipeline = load_models("sd3", {"ss_apply_lg_attn_mask": "True", "ss_apply_t5_attn_mask": "True"})
    clip_states = [
        encoder(**tokenize_prompts(pipeline.tokenizer, WINDOW), output_hidden_states=True).hidden_states[-2]
        for encoder in (pipeline.text_encoder, pipeline.text_encoder_2)
    ]
    t5_states = pipeline.text_encoder_3(**tokenize_prompts(pipeline.tokenizer_3, 256)).last_hidden_state
    expected = torch.cat([functional.pad(torch.cat(clip_states, dim=-1), (0, 16)), t5_states], dim=1)
    torch.testing.assert_close(model.embed(PROMPTS)["tokens"], expected)


@pytest.mark.parametrize("includes_t5", [True, False])
def test_sd3_zeroes_padding_outputs(load_models, includes_t5):
    settings = {"transformer": {"attention_mask": True}, "text_encoder_3": {"include": includes_t5}}
    model, pipeline = load_models("sd3", create_onetrainer_entries("STABLE_DIFFUSION_35", **settings))
    clip_mask = tokenize_prompts(pipeline.tokenizer, WINDOW).attention_mask
    mask = torch.cat([clip_mask, includes_t5 * tokenize_prompts(pipeline.tokenizer_3, 77).attention_mask], dim=1)
    states = pipeline.encode_prompt(PROMPTS, None, None, max_sequence_length=77)[0]
    torch.testing.assert_close(model.embed(PROMPTS)["tokens"], states * mask[..., None])


def test_flux_mask_equals_unpadded_prompt_at_recorded_guidance(load_models):
    model, pipeline = load_models("flux", {"ss_apply_t5_attn_mask": "True", "ss_guidance_scale": "3.5"})
    latents = torch.randn(2, 16, 8, 8, generator=torch.Generator().manual_seed(0))
    outputs = model.predict(latents, torch.tensor(500.0), model.embed(PROMPTS))
    image_ids = pipeline._prepare_latent_image_ids(1, 4, 4, "cpu", torch.float32)
    for prompt, latent, output in zip(PROMPTS, latents, outputs, strict=True):
        token_count = len(pipeline.tokenizer_2(prompt).input_ids)
        tokens, pooled, text_ids = pipeline.encode_prompt(prompt, None, max_sequence_length=token_count)
        patches, actual = (pipeline._pack_latents(tensor[None], 1, 16, 8, 8) for tensor in (latent, output))
        arguments = patches, tokens, pooled, torch.tensor([0.5]), image_ids, text_ids
        torch.testing.assert_close(
            actual, pipeline.transformer(*arguments, torch.tensor([3.5])).sample, atol=1e-4, rtol=0
        )
        assert not torch.allclose(actual, pipeline.transformer(*arguments, torch.ones(1)).sample, atol=1e-3)


def test_flux_samples_with_recorded_length_and_requested_guidance(load_models):
    model, pipeline = load_models("flux", create_onetrainer_entries(transformer={"guidance_scale": 2}))
    assert measure_difference_to_stock(model, pipeline, guidance=3.5, max_sequence_length=77) < 1e-4
    assert measure_difference_to_stock(model, pipeline, guidance=3.5) > 1e-3


def test_base_and_its_reference_models_run_with_the_conditioning_of_the_target(get_base, tmp_path):
    tensors = {"transformer.x_embedder.diff_b": torch.ones(64)}
    target = save_tensors(tmp_path / "target.safetensors", tensors, ss_guidance_scale="3.5")
    spec, errors = InspectionSpec(base=get_base("flux"), target=target), ErrorCollector()
    with open_model_cache() as model_cache:
        resolver = model_cache.resolver
        resolved = resolve_models(spec, spec.target, resolver, errors)
        errors.raise_if_any()
        base = resolver.resolve_local_paths(resolved.models["base"])
        reference = resolver.resolve_model(str(save_tensors(tmp_path / "reference.safetensors", tensors)), base)
    guidances = [model.metadata.conditioning.guidance for model in (resolved.true_base, base, reference)]
    assert guidances == [1, 3.5, 3.5]
    assert base.digest != resolved.true_base.digest


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"t5_token_count": 20}, {"guidance": 3.5, "t5_token_count": 20}),
        ({"guidance": 2}, "the target's files record another value"),
        ({"guidence": 2}, "conditioning.guidence"),
    ],
)
def test_conditioning_setting_completes_the_header(get_base, three_image_sets, tmp_path, settings, expected):
    tensors = {"transformer.x_embedder.diff_b": torch.ones(64)}
    target = save_tensors(tmp_path / "target.safetensors", tensors, ss_guidance_scale="3.5")
    inspection = noiseprobe.inspect(base=get_base("flux"), target=target, conditioning=settings, **three_image_sets)
    if isinstance(expected, str):
        assert expected in inspection.problems[0]
    else:
        assert inspection.target["conditioning"] == inspection.base["conditioning"] == expected
