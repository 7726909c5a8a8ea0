"""Identification of each trainer, its recorded settings, and the header entries that are private."""

import json
from types import SimpleNamespace

import pytest
import yaml

import noiseprobe
from noiseprobe import InputError
from noiseprobe.config.sizes import parse_sizes
from noiseprobe.controls.datasets import check_resolution
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.models.formats.metadata import read_directory_metadata, read_header_metadata
from noiseprobe.models.formats.model_files import read_header
from noiseprobe.models.formats.private_entries import find_private_keys
from tests.support import headers
from tests.support.headers import SECRET, create_kohya_entries, create_onetrainer_entries


@pytest.fixture
def read_entries(tmp_path):
    return lambda entries: headers.read_metadata(headers.save_header(tmp_path / "lora.safetensors", entries))


def get_conditioning(metadata):
    return metadata.conditioning.model_dump(exclude_defaults=True)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (create_kohya_entries(), "kohya"),
        ({"modelspec.implementation_version": "sd-scripts/unknown"}, "kohya"),
        ({"modelspec.implementation_version": "sd-scripts/unknown", "modelspec.merged_from": "a, b"}, None),
        (headers.AI_TOOLKIT_ENTRIES | {"ss_network_dim": "4"}, "ai-toolkit"),
        ({"software": '{"name": "other"}', "ss_network_dim": "4"}, None),
        ({"ot_revision": "abc", "ss_v2": "True"}, "onetrainer"),
        (headers.SIMPLETUNER_ENTRIES | {"ss_tag_frequency": '{"a": {}}'}, "simpletuner"),
        ({"modelspec.implementation": "diffusers", "ss_base_model_version": "sd_1.5", "ss_v2": "True"}, None),
        ({"note": "a\nss_steps=1\not_branch=main"}, None),
    ],
)
def test_header_identifies_trainer(read_entries, entries, expected):
    assert read_entries(entries).trainer == expected


@pytest.mark.parametrize(
    ("model_card", "expected_trainer", "expected_conditioning"),
    [
        ("# LoRA text2image fine-tuning - a/b", "diffusers-text-to-image", {}),
        ("# Text-to-image finetuning - a/b", "diffusers-text-to-image", {}),
        ("# SDXL LoRA DreamBooth - a/b", "diffusers-text-to-image", {}),
        ("# LoRA DreamBooth - a/b", "diffusers-dreambooth", {}),
        ("# SD3 DreamBooth LoRA - a/b", "diffusers-dreambooth", {"t5_token_count": 77}),
        ("---\ntags:\n  - simpletuner\n---", "simpletuner", {}),
        ("# A model\nIt is better than DreamBooth - really.", None, {}),
    ],
)
def test_model_card_identifies_trainer(tmp_path, model_card, expected_trainer, expected_conditioning):
    (tmp_path / "README.md").write_text(model_card)
    metadata = read_directory_metadata(tmp_path)
    assert (metadata.trainer, get_conditioning(metadata)) == (expected_trainer, expected_conditioning)
    assert metadata.get_confirmed("trainer") is None


@pytest.mark.parametrize(
    ("entries", "is_confirmed"),
    [
        ({"ss_resolution": "(768, 768)", "modelspec.resolution": "1024x1024"}, True),
        ({"ss_network_dim": "4", "modelspec.resolution": "768x768"}, False),
        (headers.SIMPLETUNER_ENTRIES | {"modelspec.resolution": "768x768"}, False),
        (create_onetrainer_entries() | {"modelspec.resolution": "1024x1024"}, False),
    ],
)
def test_only_training_resolution_contradicts_options(read_entries, entries, is_confirmed):
    metadata = read_entries(entries)
    assert (metadata.resolution, metadata.get_confirmed("resolution")) == (768, 768 if is_confirmed else None)
    control = check_resolution(
        SimpleNamespace(metadata=metadata), ImagePreprocessor(parse_sizes(512), metadata.trainer)
    )
    assert control.held != is_confirmed


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        *(({"modelspec.prediction_type": label}, "v_prediction") for label in ("v", "V-Prediction", "v_pred", "vpred")),
        ({"modelspec.predict_key": "v"}, "v_prediction"),
        ({"ss_v_parameterization": "true", "modelspec.prediction_type": "epsilon"}, "v_prediction"),
        ({"modelspec.prediction_type": "EPS"}, "epsilon"),
        ({"modelspec.prediction_type": "rectified_flow", "modelspec.architecture": "flux-1-dev"}, None),
        (create_onetrainer_entries(force_v_prediction=True) | {"modelspec.prediction_type": "epsilon"}, "v_prediction"),
        (create_onetrainer_entries(rescale_noise_scheduler_to_zero_terminal_snr=True), "v_prediction"),
    ],
)
def test_header_prediction_type_accepts_every_spelling(read_entries, entries, expected):
    assert read_entries(entries).prediction_type == expected


def test_kohya_subsets_inherit_dataset_and_global_settings(read_entries):
    entries = create_kohya_entries({"caption_prefix": SECRET}, {"is_reg": True, "resize_interpolation": "box"})
    metadata = read_entries(entries | {"ss_resize_interpolation": "area"})
    settings = [(subset.get("caption_prefix"), subset["resize_interpolation"]) for subset in metadata.subsets]
    assert settings == [(SECRET, "area"), (None, "box")]
    assert (metadata.image_counts, metadata.epochs, metadata.subsets[0]["resolution"]) == ((6,), 20, [16, 16])
    assert SECRET not in repr(metadata.model_copy(update={"base": None}))

    directories = {"3_red fox": {"n_repeats": 3, "img_count": 2}, "meta.json": {"n_repeats": 1, "img_count": 4}}
    first, second = read_entries({"ss_dataset_dirs": json.dumps(directories), "ss_keep_tokens": "1"}).subsets
    assert (first["class_tokens"], first["keep_tokens"], second["metadata_file"]) == ("red fox", 1, "meta.json")


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"ss_guidance_scale": "1.0", "ss_apply_t5_attn_mask": "False", "ss_max_token_length": "75"}, {}),
        ({"ss_steps": "1", "ss_sd_model_name": "flux1-schnell.safetensors"}, {"t5_token_count": 256}),
        ({"ot_branch": "master", "modelspec.architecture": "Flux.1-dev/lora"}, {"t5_token_count": 77}),
        ({"ot_branch": "master", "modelspec.architecture": "stable-diffusion-xl-v1-base/lora"}, {}),
        (
            create_onetrainer_entries(text_encoder_2_sequence_length=256, prior={"guidance_scale": 2}),
            {"t5_token_count": 256, "guidance": 2},
        ),
        (headers.SIMPLETUNER_ENTRIES, {"t5_token_count": 154}),
    ],
)
def test_header_conditioning_has_trainer_defaults(read_entries, entries, expected):
    assert get_conditioning(read_entries(entries)) == expected


def test_onetrainer_config_supplies_base_epochs_and_clip_skip(read_entries):
    metadata = read_entries(create_onetrainer_entries("STABLE_DIFFUSION_15", text_encoder_layer_skip=1))
    assert (metadata.base, metadata.epochs, metadata.clip_skip) == ("black-forest-labs/FLUX.1-dev", 20, 2)


@pytest.mark.parametrize("is_same_job", [True, False])
def test_ai_toolkit_config_applies_only_to_its_job(read_entries, tmp_path, is_same_job):
    process = {
        "model": {"name_or_path": "a/b", "attn_masking": True},
        "datasets": [{"resolution": [512, 768], "num_repeats": 3}],
    }
    config = {"config": {"name": SECRET if is_same_job else "other", "process": [process]}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    metadata = read_entries(headers.AI_TOOLKIT_ENTRIES)
    actual = metadata.base, metadata.resolution, metadata.epochs, get_conditioning(metadata)
    assert actual == (("a/b", 768, 42, {"zeroes_t5_padding": True}) if is_same_job else (None, None, None, {}))
    assert metadata.subsets == ({"trigger_word": SECRET},)


def test_directory_metadata_includes_network_headers_and_simpletuner_config(tmp_path):
    headers.save_header(tmp_path / "transformer/model.safetensors", headers.SIMPLETUNER_ENTRIES)
    headers.save_header(tmp_path / "vae/model.safetensors", {"workflow": SECRET})
    config = {"model_family": "flux", "t5_padding": "zero", "flux_guidance_value": 3.5, "resolution": 512.0}
    (tmp_path / "simpletuner_config.json").write_text(json.dumps(config))
    metadata = read_directory_metadata(tmp_path, [tmp_path / "transformer", tmp_path / "vae"])
    assert (metadata.private_keys, metadata.resolution) == (("trained_words", "workflow"), 512)
    assert get_conditioning(metadata) == {"guidance": 3.5, "zeroes_t5_padding": True}


@pytest.mark.parametrize(
    ("entries", "expected_message"),
    [
        ({"ss_model_prediction_type": "sigma_scaled"}, "ss_model_prediction_type.*--ignore model_prediction_type"),
        ({"ss_weighted_captions": "True"}, "ss_weighted_captions.*--ignore weighted_captions"),
        ({"ss_vae_name": f"{SECRET}.pt"}, "ss_vae_name.*--ignore vae"),
        ({"modelspec.prediction_type": "sample"}, "--ignore prediction_type"),
        ({"modelspec.prediction_type": "flow", "modelspec.architecture": "stable-diffusion-xl"}, "--ignore prediction"),
        (create_onetrainer_entries(force_circular_padding=True), "--ignore force_circular_padding"),
        (create_onetrainer_entries(text_encoder_2_layer_skip=1), "--ignore text_encoder_layer_skip"),
        (create_onetrainer_entries(text_encoder={"include": False}), "--ignore text_encoder_include"),
        ({"ss_guidance_scale": SECRET}, "cannot be read: conditioning.guidance"),
        ({"ss_guidance_scale": "nan"}, "cannot be read: conditioning.guidance"),
        ({"ss_max_token_length": "1000000"}, "cannot be read: conditioning.clip_chunk_count"),
        ({"ss_datasets": "[1]"}, "cannot be read"),
        ({"ot_config": "[1]"}, "cannot be read"),
        ({"noiseprobe_training": '{"format_version": 2}'}, "another version"),
    ],
)
def test_unsupported_or_malformed_setting_is_refused_by_name(read_entries, entries, expected_message):
    with pytest.raises(InputError, match=rf"lora\.safetensors: .*{expected_message}") as error:
        read_entries(entries)
    assert SECRET not in str(error.value).partition("lora.safetensors")[2]


def test_public_entries_are_not_private():
    from peft import LoraConfig

    config = LoraConfig(r=4, target_modules=["to_q", "to_out.0"], init_lora_weights="gaussian").to_dict()
    config["rank_pattern"] = {r"^up_blocks\.1.*to_q": 8}
    entries = headers.KOHYA_PUBLIC_ENTRIES | {
        "format": "pt",
        "lora_adapter_metadata": json.dumps({f"unet.{name}": value for name, value in config.items()}, default=list),
        "lycoris_config": json.dumps({"algo": "lokr", "apply_preset": {"target_module": ["Attention"]}}),
        "software": headers.AI_TOOLKIT_ENTRIES["software"],
        "ss_bucket_info": json.dumps({"buckets": {"0": {"resolution": [512, 768], "count": 6}}}),
        "ss_sd_model_name": "sd_xl_base_1.0.safetensors",
        "modelspec.title": "LoRA@1720000000.123",
        "string_to_param": '{"*": "emb_params"}',
        "unknown_number": "-1.5e-3",
    }
    assert find_private_keys(entries) == ()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("unknown", SECRET),
        ("unknown", "美咲"),
        ("unknown", "facade1"),
        ("unknown", json.dumps({SECRET: 3})),
        (f"photo of {SECRET}", "1"),
        ("ss_output_name", "20240117"),
        ("ss_output_name", "model-4471902"),
        ("ss_sd_model_name", f"/home/{SECRET}/sd_xl_base_1.0.safetensors"),
        ("ss_tag_frequency", json.dumps({"10_a": {SECRET: 3}})),
        ("ss_optimizer", f"trained on {SECRET}"),
        ("modelspec.thumbnail", "data:image/png;base64,AAAA"),
        ("ss_network_args", json.dumps({"preset": f"{SECRET}.toml"})),
        ("ss_network_args", json.dumps({"preset": f"C:\\Users\\{SECRET}"})),
        ("lycoris_config", json.dumps({"apply_preset": {"note": SECRET}})),
        ("lora_adapter_metadata", json.dumps({"unet.base_model_name_or_path": f"/home/{SECRET}"})),
        ("lora_adapter_metadata", SECRET),
    ],
)
def test_entry_outside_allowlist_is_private(key, value):
    assert find_private_keys({"format": "pt", key: value}) == (key,)


def test_sana_instruction_is_required_and_survives_sanitize(tmp_path):
    entries = headers.SIMPLETUNER_ENTRIES | {"modelspec.architecture": "sana/lora"}
    path = headers.save_header(tmp_path / "lora.safetensors", entries)
    with pytest.raises(InputError, match="sana_complex_human_instruction"):
        read_header_metadata(path, read_header(path))
    config = {"model_family": "sana", "sana_complex_human_instruction": ["Describe it.", "Prompt: "]}
    (tmp_path / "simpletuner_config.json").write_text(json.dumps(config))
    copy_path = noiseprobe.sanitize(path, out=tmp_path / "public" / "lora.safetensors").path
    metadata = read_header_metadata(copy_path, read_header(copy_path))
    assert (metadata.conditioning.prompt_instruction, metadata.private_keys) == ("Describe it.\nPrompt: ", ())
