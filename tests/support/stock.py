"""A reference implementation of the paper's attack with stock diffusers only, for tests and benchmarks."""

import diffusers
import numpy as np
import torch
import transformers

SCHEDULER_CLASSES = {
    "pndm": diffusers.PNDMScheduler,
    "ddim": diffusers.DDIMScheduler,
    "dpmsolver": diffusers.DPMSolverMultistepScheduler,
    "euler": diffusers.EulerDiscreteScheduler,
}


def load_pipeline(directory, scheduler="own"):
    """Load a pipeline with the named scheduler. For a pixel model, "own" selects DDIM."""
    if diffusers.DiffusionPipeline.load_config(directory)["_class_name"] == "Flux2Pipeline":
        # Its `PixtralProcessor` requires torchvision. For text, the tokenizer has the same interface.
        pipeline = diffusers.Flux2Pipeline.from_pretrained(directory, tokenizer=None)
        pipeline.tokenizer = transformers.TokenizersBackend.from_pretrained(directory, subfolder="tokenizer")
    else:
        pipeline = diffusers.DiffusionPipeline.from_pretrained(directory)
    pipeline.set_progress_bar_config(disable=True)
    if not hasattr(pipeline, "vae"):
        pipeline.scheduler = SCHEDULER_CLASSES.get(scheduler, diffusers.DDIMScheduler).from_config(
            pipeline.scheduler.config
        )
    elif scheduler != "own":
        overrides = {"clip_sample": False} if scheduler == "ddim" else {}
        pipeline.scheduler = SCHEDULER_CLASSES[scheduler].from_config(pipeline.scheduler.config, **overrides)
    return pipeline


def encode_inputs(pipeline, images, prompts):
    """Return the latents and a tuple of the UNet's text arguments, which is empty for a pixel model."""
    pixels = torch.tensor(np.stack(images)).permute(0, 3, 1, 2).contiguous().to(pipeline.device) / 255 * 2 - 1
    pixels = pixels.to(pipeline.dtype)
    if not hasattr(pipeline, "vae"):
        return pixels, ()
    latents = pipeline.vae.encode(pixels).latent_dist.mean * pipeline.vae.config.scaling_factor
    return latents, (pipeline.encode_prompt(prompts, pipeline.device, 1, False)[0],)


@torch.no_grad()
def invert_images(pipeline, images, prompts, steps):
    latents, text_args = encode_inputs(pipeline, images, prompts)
    scheduler = diffusers.DDIMInverseScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
    scheduler.set_timesteps(steps)
    for timestep in scheduler.timesteps:
        latents = scheduler.step(pipeline.unet(latents, timestep, *text_args).sample, timestep, latents).prev_sample
    return latents


@torch.no_grad()
def generate_from_noise(pipeline, noise, prompts, steps, guidance):
    if hasattr(pipeline, "vae"):
        return pipeline(prompts, latents=noise, num_inference_steps=steps, guidance_scale=guidance).images
    # DDIMPipeline takes no initial noise, so its sampling loop is reproduced here.
    scheduler = pipeline.scheduler
    scheduler.set_timesteps(steps)
    sample = noise * scheduler.init_noise_sigma
    for timestep in scheduler.timesteps:
        prediction = pipeline.unet(scheduler.scale_model_input(sample, timestep), timestep).sample
        sample = scheduler.step(prediction, timestep, sample).prev_sample
    return pipeline.numpy_to_pil((sample / 2 + 0.5).clamp(0, 1).permute(0, 2, 3, 1).float().cpu().numpy())


def compute_probe_scores(
    base, target, images, prompts, inversion_steps=100, sampling_steps=50, guidance=3.5, batch_size=1
):
    scores = []
    for start in range(0, len(images), batch_size):
        originals, batch_prompts = images[start : start + batch_size], prompts[start : start + batch_size]
        noise = invert_images(base, originals, batch_prompts, inversion_steps)
        generated_images = generate_from_noise(target, noise, batch_prompts, sampling_steps, guidance)
        for original, image in zip(originals, generated_images, strict=True):
            scores.append(-np.sqrt(np.mean((np.asarray(image) / 255 - original / 255) ** 2)))
    return np.array(scores)


@torch.no_grad()
def sample_images(pipeline, noise, prompts, steps=4, guidance=3.5, **settings):
    """Return channels-last float images in [0, 1] from a text-to-image pipeline of any family."""
    size = {"height": noise.shape[2] * pipeline.vae_scale_factor, "width": noise.shape[3] * pipeline.vae_scale_factor}
    settings |= {"num_inference_steps": steps, "guidance_scale": guidance, "output_type": "np"}
    if isinstance(pipeline, diffusers.FluxPipeline | diffusers.QwenImagePipeline):
        noise = pipeline._pack_latents(noise, *noise.shape)
    elif isinstance(pipeline, diffusers.Flux2Pipeline | diffusers.Flux2KleinPipeline):
        noise = pipeline._patchify_latents(noise)
    if isinstance(pipeline, diffusers.QwenImagePipeline):
        settings |= {"true_cfg_scale": settings.pop("guidance_scale"), "negative_prompt": [""] * len(prompts)}
    elif isinstance(pipeline, diffusers.SanaPipeline):
        pipeline.check_inputs = lambda *arguments: None  # It requires sides that are multiples of 32.
        settings = {"use_resolution_binning": False, "complex_human_instruction": None} | settings
    return pipeline(prompt=prompts, latents=noise, **size, **settings).images
