"""Checkpoints, single files, and the base that a model records."""

import shutil

import diffusers
import pytest
import torch
from diffusers.loaders import single_file_utils
from safetensors.torch import load_file, save_file

import noiseprobe
from noiseprobe import InputError
from tests.support import stock, tiny
from tests.support.loaders import load_local_model, measure_difference_to_stock, resolve_model_ref
from tests.support.single_files import convert_to_original_keys, get_denoiser, rename_keys, save_single_file


def load_perturbed_pipeline(directory):
    """Return a stock pipeline with noise added to each part that `save_single_file` writes."""
    pipeline = stock.load_pipeline(directory)
    torch.manual_seed(0)
    for part in ("unet", "transformer", "vae", *["text_encoder", "text_encoder_2"] * hasattr(pipeline, "unet")):
        for weight in getattr(pipeline, part, torch.nn.Identity()).parameters():
            weight.data += 0.01 * torch.randn_like(weight)
    return pipeline


@pytest.mark.parametrize("name", ["sd1", "sdxl", "sd3", "flux"])
def test_key_rules_invert_diffusers_converters(get_base, name):
    denoiser = get_denoiser(stock.load_pipeline(get_base(name)))
    weights = denoiser.state_dict()
    if name == "flux":  # its converter requires the real row counts, so each weight is reduced to one column
        with torch.device("meta"):
            denoiser = diffusers.FluxTransformer2DModel(num_layers=2, num_single_layers=2, guidance_embeds=True)
        weights = {
            key: torch.randn(len(value), *[1] * (value.ndim - 1)) for key, value in denoiser.state_dict().items()
        }
    convert_to_diffusers = {
        "sd3": single_file_utils.convert_sd3_transformer_checkpoint_to_diffusers,
        "flux": single_file_utils.convert_flux_transformer_checkpoint_to_diffusers,
    }.get(name, single_file_utils.convert_ldm_unet_checkpoint)
    original_weights = rename_keys(convert_to_original_keys(denoiser, weights), {}, "model.diffusion_model.")
    restored_weights = convert_to_diffusers(original_weights, config=denoiser.config)
    assert restored_weights.keys() == weights.keys()
    assert all(torch.equal(restored_weights[key], weights[key]) for key in weights)


@pytest.mark.parametrize("name", ["sd1", "sd2", "sdxl", "sd3", "flux"])
def test_single_file_matches_stock(get_base, name, tmp_path):
    base = get_base(name)
    pipeline = load_perturbed_pipeline(base)
    path = save_single_file(pipeline, tmp_path / "model.safetensors")
    assert measure_difference_to_stock(load_local_model(path, base), pipeline) < 1e-4
    assert measure_difference_to_stock(load_local_model(base), pipeline) > 1e-2


def test_single_file_markers_select_v_prediction_and_zero_snr(sd1, tmp_path):
    pipeline = stock.load_pipeline(sd1.target)
    path = save_single_file(pipeline, tmp_path / "model.safetensors", v_pred=torch.zeros(0), ztsnr=torch.zeros(0))
    settings = {"prediction_type": "v_prediction", "rescale_betas_zero_snr": True, "timestep_spacing": "trailing"}
    pipeline.scheduler = diffusers.DDIMScheduler.from_config(pipeline.scheduler.config, clip_sample=False, **settings)
    model = load_local_model(path, sd1.base)
    assert measure_difference_to_stock(model, pipeline) < 1e-4
    assert model.schedule.terminal_snr == 0


@pytest.mark.parametrize(
    ("transform_weights", "message"),
    [
        (
            lambda weights: {key: value for key, value in weights.items() if "middle_block.1.norm" not in key},
            "2 missing keys",
        ),
        (lambda weights: weights | {"model.diffusion_model.more.weight": torch.ones(1)}, "1 unexpected keys"),
        (lambda weights: weights | {"control_model.a.weight": torch.ones(1)}, "belong to no part"),
    ],
    ids=["missing-key", "unexpected-key", "unknown-prefix"],
)
def test_inspect_reports_single_file_that_does_not_match_base(sd1, tmp_path, transform_weights, message):
    weights = load_file(save_single_file(stock.load_pipeline(sd1.target), tmp_path / "valid.safetensors"))
    save_file(transform_weights(weights), tmp_path / "model.safetensors")
    (problem,) = noiseprobe.inspect(**vars(sd1) | {"target": tmp_path / "model.safetensors"}).problems
    assert message in problem


def test_resolve_rejects_pickle_without_loading_it(sd1, tmp_path):
    marker_path = tmp_path / "unpickled"

    class MarkerPayload:
        def __reduce__(self):
            return open, (str(marker_path), "w")

    torch.save(MarkerPayload(), tmp_path / "model.ckpt")
    for target in (tmp_path / "model.ckpt", tmp_path):
        with pytest.raises(InputError, match="can run code"):
            resolve_model_ref(target, sd1.base)
    assert not marker_path.exists()


@pytest.mark.parametrize("part", ["unet", "unet_ema"])
def test_load_selects_checkpoint_with_highest_step(sd1, tmp_path, part):
    shutil.copytree(sd1.base / "unet", tmp_path / "checkpoint-900" / part)
    shutil.copytree(sd1.target / "unet", tmp_path / "checkpoint-1000" / part)
    (tmp_path / "checkpoint-1000" / "optimizer.bin").write_bytes(b"never opened")
    for path, expected_model in ((tmp_path, sd1.target), (tmp_path / "checkpoint-900", sd1.base)):
        assert measure_difference_to_stock(load_local_model(path, sd1.base), stock.load_pipeline(expected_model)) < 1e-4


def test_lora_checkpoint_matches_stock_and_takes_base_from_model_card(sd1, tmp_path):
    lora = noiseprobe.finetune(
        base=sd1.base, data=sd1.members, out=tmp_path / "lora", lora_rank=2, steps=5, learning_rate=0.01
    )
    checkpoint = tmp_path / "checkpoint-5"
    checkpoint.mkdir()
    shutil.copy(lora / "pytorch_lora_weights.safetensors", checkpoint)
    assert measure_difference_to_stock(load_local_model(checkpoint, sd1.base), stock.load_pipeline(lora)) < 1e-4
    inputs = {"target": checkpoint, "members": sd1.members, "holdout": sd1.holdout}
    assert noiseprobe.inspect(**inputs).problems[0].startswith("--base is required")
    (checkpoint / "README.md").write_text(f"---\nbase_model: {sd1.base}\n---\n# A model card")
    assert noiseprobe.inspect(**inputs).base["name"] == str(sd1.base)


def test_audit_rejects_recorded_base_when_its_files_changed(audit, sd1, tmp_path):
    base = shutil.copytree(sd1.base, tmp_path / "base")
    target = noiseprobe.finetune(base=base, data=sd1.members, out=tmp_path / "target", steps=1)
    assert audit(sd1, base=None, target=target, attack="loss-ratio").provenance["base"]["name"] == str(base)
    shutil.rmtree(base)
    tiny.copy_modified_model(sd1.base, base, "unet", lambda weights: {key: 2 * value for key, value in weights.items()})
    with pytest.raises(InputError, match="have changed since"):
        audit(sd1, base=None, target=target)
