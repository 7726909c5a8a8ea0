"""Tiny pipelines of the large families. SDXL, SD3, Flux and Sana are pretrained, without noiseprobe's code."""

import json
import string
from functools import cache, partial

import diffusers
import torch
from transformers import CLIPTextModel, CLIPTextModelWithProjection, T5Config, T5EncoderModel, T5Tokenizer

from tests.support import tiny, tiny_language_models

LATENT_SHIFT = 0.1
TRAINING_STEPS = 200


@cache
def create_autoencoder(channels):
    """Return a VAE and its normalized training latents. With 16 channels, it has a shift, as in SD3 and Flux."""
    torch.manual_seed(channels)
    images, is_flow = tiny.convert_to_tensor(tiny.generate_images(512, seed=0)), channels == 16
    settings = {"shift_factor": LATENT_SHIFT, "use_quant_conv": False, "use_post_quant_conv": False} if is_flow else {}
    vae = tiny.train_vae(images, latent_channels=channels, **settings)
    with torch.no_grad():
        latents = vae.encode(images).latent_dist.mean - LATENT_SHIFT * is_flow
    vae.register_to_config(scaling_factor=float(1 / latents.std()))
    return vae, latents / latents.std()


def create_clip(encoder_class=CLIPTextModelWithProjection):
    return encoder_class(tiny.create_clip_config(num_hidden_layers=2, projection_dim=16)).eval()


def create_t5():
    pieces = [(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase)]
    config = T5Config(vocab_size=len(pieces), d_model=48, d_kv=4, d_ff=16, num_layers=1, num_heads=1)
    return T5EncoderModel(config).eval(), T5Tokenizer(vocab=pieces, extra_ids=0, model_max_length=512)


def train_flow(network, latents, predict_velocity, steps=TRAINING_STEPS):
    def compute_loss(rows):
        noise, sigmas = torch.randn_like(latents[rows]), torch.rand(len(rows))
        noisy_latents = torch.lerp(latents[rows], noise, sigmas.reshape(-1, *[1] * (latents.ndim - 1)))
        return (predict_velocity(noisy_latents, sigmas) - (noise - latents[rows])).square().mean()

    tiny.train_network(network, compute_loss, steps)


def create_sdxl():
    vae, latents = create_autoencoder(4)
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(16, 32),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=32,
        attention_head_dim=(2, 4),
        transformer_layers_per_block=(1, 2),
        use_linear_projection=True,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=16 + 6 * 4,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
    )
    scheduler = diffusers.EulerDiscreteScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", timestep_spacing="leading", steps_offset=1
    )
    noise_scheduler = diffusers.DDPMScheduler.from_config(scheduler.config)

    def compute_loss(rows):
        noise, timesteps = torch.randn_like(latents[rows]), torch.randint(1000, (16,))
        conditions = {"text_embeds": torch.randn(16, 16), "time_ids": torch.tensor([[16, 16, 0, 0, 16, 16]] * 16)}
        noisy_latents = noise_scheduler.add_noise(latents[rows], noise, timesteps)
        prediction = unet(noisy_latents, timesteps, torch.randn(16, 4, 32), added_cond_kwargs=conditions).sample
        return (prediction - noise).square().mean()

    tiny.train_network(unet, compute_loss, TRAINING_STEPS)
    text_components = (
        create_clip(CLIPTextModel),
        create_clip(),
        tiny.create_clip_tokenizer(),
        tiny.create_clip_tokenizer(),
    )
    return diffusers.StableDiffusionXLPipeline(vae, *text_components, unet, scheduler)


def create_sd3():
    """Return a pipeline with the dual attention and the QK norms of SD 3.5."""
    vae, latents = create_autoencoder(16)
    network = diffusers.SD3Transformer2DModel(
        sample_size=8,
        num_layers=2,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=48,
        caption_projection_dim=64,
        pooled_projection_dim=32,
        pos_embed_max_size=8,
        dual_attention_layers=(0,),
        qk_norm="rms_norm",
    )

    def predict_velocity(noisy_latents, sigmas):
        return network(noisy_latents, torch.randn(16, 16, 48), torch.randn(16, 32), 1000 * sigmas).sample

    train_flow(network, latents, predict_velocity)
    text_components = (
        create_clip(),
        tiny.create_clip_tokenizer(),
        create_clip(),
        tiny.create_clip_tokenizer(),
        *create_t5(),
    )
    return diffusers.StableDiffusion3Pipeline(
        network, diffusers.FlowMatchEulerDiscreteScheduler(shift=3), vae, *text_components
    )


def create_flux():
    vae, latents = create_autoencoder(16)
    network = diffusers.FluxTransformer2DModel(
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=64,
        num_attention_heads=1,
        joint_attention_dim=48,
        pooled_projection_dim=16,
        guidance_embeds=True,
        axes_dims_rope=(8, 28, 28),
    )
    position_ids = diffusers.FluxPipeline._prepare_latent_image_ids(16, 4, 4, "cpu", torch.float32), torch.zeros(16, 3)

    def predict_velocity(noisy_latents, sigmas):
        tokens, pooled = torch.randn(16, 16, 48), torch.randn(16, 16)
        return network(noisy_latents, tokens, pooled, sigmas, *position_ids, torch.ones(16)).sample

    train_flow(network, diffusers.FluxPipeline._pack_latents(latents, *latents.shape), predict_velocity)
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=3, use_dynamic_shifting=True)
    return diffusers.FluxPipeline(
        scheduler, vae, create_clip(CLIPTextModel), tiny.create_clip_tokenizer(), *create_t5(), network
    )


def create_flux2(*, is_klein):
    vae = diffusers.AutoencoderKLFlux2(
        block_out_channels=(8, 16),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        layers_per_block=1,
        latent_channels=8,
        norm_num_groups=2,
    )
    vae.bn.running_mean.normal_(0, 0.2)
    vae.bn.running_var.uniform_(0.05, 0.5)
    network = diffusers.Flux2Transformer2DModel(
        in_channels=32,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=32,
        num_attention_heads=1,
        joint_attention_dim=3 * tiny_language_models.WIDTH,
        axes_dims_rope=(4, 12, 12, 4),
        guidance_embeds=not is_klein,
    )
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=3, use_dynamic_shifting=True)
    if is_klein:
        return diffusers.Flux2KleinPipeline(scheduler, vae, *tiny_language_models.create_qwen3(), network)
    return diffusers.Flux2Pipeline(scheduler, vae, *tiny_language_models.create_mistral(), network)


def create_qwen_image():
    vae = diffusers.AutoencoderKLQwenImage(base_dim=8, dim_mult=[1, 2], num_res_blocks=1, temperal_downsample=[True])
    network = diffusers.QwenImageTransformer2DModel(
        num_layers=2,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=tiny_language_models.WIDTH,
        axes_dims_rope=(8, 12, 12),
    )
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(
        use_dynamic_shifting=True, max_shift=0.9, max_image_seq_len=8192, shift_terminal=0.02
    )
    return diffusers.QwenImagePipeline(scheduler, vae, *tiny_language_models.create_qwen_vl(), network)


def create_sana():
    """Return a pipeline with the QK norms of Sana 1.5, and a `timestep_scale` other than 1."""
    block_settings = {
        "block_types": ("ResBlock", "EfficientViTBlock"),
        "block_out_channels": (8, 16),
        "layers_per_block": (1, 1),
        "qkv_multiscales": ((), ()),
    }
    vae = diffusers.AutoencoderDC(
        latent_channels=4,
        attention_head_dim=8,
        downsample_block_type="Conv",
        upsample_block_type="interpolate",
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in block_settings.items()},
    )
    images = tiny.convert_to_tensor(tiny.generate_images(512, seed=0))
    tiny.train_network(vae, lambda rows: (vae(images[rows]).sample - images[rows]).square().mean(), 100)
    with torch.no_grad():
        latents = vae.encode(images).latent
    vae.register_to_config(scaling_factor=float(1 / latents.std()))
    network = diffusers.SanaTransformer2DModel(
        in_channels=4,
        out_channels=4,
        num_attention_heads=2,
        attention_head_dim=16,
        num_layers=2,
        num_cross_attention_heads=1,
        cross_attention_head_dim=32,
        cross_attention_dim=32,
        caption_channels=tiny_language_models.WIDTH,
        mlp_ratio=1.5,
        sample_size=8,
        interpolation_scale=1,
        qk_norm="rms_norm_across_heads",
        timestep_scale=0.1,
    )

    def predict_velocity(noisy_latents, sigmas):
        return network(noisy_latents, torch.randn(16, 4, tiny_language_models.WIDTH), 100 * sigmas).sample

    train_flow(network, latents / latents.std(), predict_velocity, 100)
    scheduler = diffusers.DPMSolverMultistepScheduler(
        prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3
    )
    return diffusers.SanaPipeline(*reversed(tiny_language_models.create_gemma()), vae, network, scheduler)


PIPELINE_FACTORIES = {
    "sdxl": create_sdxl,
    "sd3": create_sd3,
    "flux": create_flux,
    "flux2": partial(create_flux2, is_klein=False),
    "flux2-klein": partial(create_flux2, is_klein=True),
    "qwen-image": create_qwen_image,
    "sana": create_sana,
}


def update_json(path, **overrides):
    path.write_text(json.dumps(json.loads(path.read_text()) | overrides))


def save_family(directory, name):
    torch.manual_seed(0)
    PIPELINE_FACTORIES[name]().save_pretrained(directory)
    if name == "flux2":  # `PixtralProcessor` requires torchvision, and ignores the tokenizer class in the config.
        update_json(directory / "tokenizer/tokenizer_config.json", tokenizer_class="LlamaTokenizerFast")
        update_json(directory / "model_index.json", tokenizer=["transformers", "PixtralProcessor"])
        (directory / "tokenizer/processor_config.json").write_text('{"processor_class": "PixtralProcessor"}')
    return directory
