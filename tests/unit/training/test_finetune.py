"""Fine-tuning through the Python API."""

import pytest
import torch
from diffusers import DDPMScheduler

import noiseprobe
from tests.support import stock, tiny


@pytest.mark.parametrize("family", ["sd1", "sd2", "ddpm"])
def test_finetune_lowers_stock_loss_on_members(request, family):
    subject = request.getfixturevalue(family)
    images, captions = tiny.generate_images(24 if family == "ddpm" else 16, 1), tiny.generate_captions(16, 1)

    @torch.no_grad()
    def compute_loss(model_directory):
        pipeline = stock.load_pipeline(model_directory)
        latents, conditioning = stock.encode_inputs(pipeline, images, captions)
        scheduler = DDPMScheduler.from_config(pipeline.scheduler.config)
        noise, timestep = torch.randn(latents.shape, generator=torch.Generator().manual_seed(0)), torch.tensor([300])
        target = scheduler.get_velocity(latents, noise, timestep) if family == "sd2" else noise
        output = pipeline.unet(scheduler.add_noise(latents, noise, timestep), timestep, *conditioning).sample
        return (output - target).square().mean()

    assert compute_loss(subject.target) < compute_loss(subject.base)


def test_finetune_records_resolution_for_audit_when_it_differs_from_base(audit, ddpm, tmp_path):
    target = noiseprobe.finetune(
        base=ddpm.base, data=ddpm.members, out=tmp_path / "model", lora_rank=2, steps=5, resolution=8
    )
    assert stock.load_pipeline(target)(num_inference_steps=2).images[0].size == (8, 8)
    result = audit(ddpm, target=target, attack="loss-ratio")
    assert result.provenance["settings"]["resolution"] == 8
    assert next(control.held for control in result.controls if control.name == "target-differs")


def test_finetune_never_overwrites_finished_model(ddpm, tmp_path):
    settings = {"base": ddpm.base, "data": ddpm.members, "out": tmp_path / "model", "steps": 2}
    modified_time = (noiseprobe.finetune(**settings) / "model_index.json").stat().st_mtime_ns
    noiseprobe.finetune(**settings)
    with pytest.raises(noiseprobe.InputError, match="is not empty"):
        noiseprobe.finetune(**settings | {"steps": 3})
    assert (tmp_path / "model" / "model_index.json").stat().st_mtime_ns == modified_time
