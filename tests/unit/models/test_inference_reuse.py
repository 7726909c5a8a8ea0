"""Fused projections, cached latents and shared weights, which must not change any output."""

import torch

import noiseprobe
from noiseprobe.models.families.latent import LatentModel
from noiseprobe.models.formats.layouts import LORA_FILE
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_trainable_model
from noiseprobe.models.runtime.model_cache import open_model_cache
from tests.support import tiny
from tests.support.loaders import load_local_model, reconstruct_images, resolve_model_ref

CPU = DeviceConfig.select("cpu", "fp32")


def get_data_pointers(network):
    return {name: weight.data_ptr() for name, weight in network.named_parameters()}


def test_fused_projections_match_unfused_outputs_and_project_text_once(sd1):
    model, unfused_model, calls = (
        load_local_model(sd1.target),
        load_trainable_model(resolve_model_ref(sd1.target), CPU),
        [],
    )
    block = model.denoiser.mid_block.attentions[0].transformer_blocks[0]
    for linear in (block.attn1.to_q, block.attn2.to_k):
        linear.register_forward_hook(lambda module, *_: calls.append(module))
    assert (reconstruct_images(model) - reconstruct_images(unfused_model)).abs().max() < 1e-4
    assert calls == [block.attn2.to_k] * 2  # once for the inversion and once for the generation, in 11 steps
    # Stored samples of unfused weights are compared with samples of these.
    assert all(torch.equal(*pair) for pair in zip(model.list_weights(), unfused_model.list_weights(), strict=True))


def test_attacks_encode_each_image_once_per_model(audit, sd1, tmp_path, monkeypatch):
    batch_sizes, to_latents = [], LatentModel.to_latents

    def record_batch_size(self, pixels):
        batch_sizes.append(len(pixels))
        return to_latents(self, pixels)

    monkeypatch.setattr(LatentModel, "to_latents", record_batch_size)
    audit(sd1, store=tmp_path / "store")
    # For each model: 8 images for the sanity controls, the holdout for the utility, and both sets for all attacks.
    assert sorted(batch_sizes) == [8, 8, 16, 16, 32, 32]


def test_lora_target_shares_unchanged_weights_with_base(sd1, tmp_path):
    settings = {"lora_rank": 2, "steps": 5, "learning_rate": 0.01}
    lora = noiseprobe.finetune(base=sd1.base, data=sd1.members, out=tmp_path / "target", **settings) / LORA_FILE
    with open_model_cache() as model_cache:
        base = model_cache.get_or_load(base_ref := model_cache.resolver.resolve_model(str(sd1.base)), CPU)
        target = model_cache.get_or_load(model_cache.resolver.resolve_model(str(lora), base_ref), CPU)
    unshared_names = {
        name for name, _ in get_data_pointers(target.denoiser).items() - get_data_pointers(base.denoiser).items()
    }
    assert unshared_names == {
        name for name in get_data_pointers(base.denoiser) if ".attn" in name and name.endswith("weight")
    }
    assert all(
        get_data_pointers(target.frozen_parts[network_name]) == get_data_pointers(base.frozen_parts[network_name])
        for network_name in ("vae", "text_encoder")
    )
    assert torch.equal(reconstruct_images(base), reconstruct_images(load_local_model(sd1.base)))
    assert torch.equal(reconstruct_images(target), reconstruct_images(load_local_model(lora, sd1.base)))
    assert (reconstruct_images(target) - reconstruct_images(base)).abs().max() > 0.01


def test_full_finetune_shares_only_equal_networks_with_base(sd1, tmp_path):
    modified_target = tiny.copy_modified_model(
        sd1.target,
        tmp_path / "other",
        "text_encoder",
        lambda weights: {name: weight * 1.01 for name, weight in weights.items()},
    )
    with open_model_cache() as model_cache:
        base, target = (
            model_cache.get_or_load(model_cache.resolver.resolve_model(str(model)), CPU)
            for model in (sd1.base, modified_target)
        )
    assert get_data_pointers(target.vae) == get_data_pointers(base.vae)
    assert torch.equal(reconstruct_images(target), reconstruct_images(load_local_model(modified_target)))
