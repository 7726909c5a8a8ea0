"""Small untrained pipelines of real architectures, each with its training loss."""

import diffusers
import torch
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

MAX_TOKEN_COUNT = 12
WIDTH = 64
SD3_T5_TOKEN_COUNT = 256


def create_text_encoder(texts, encoder_class, width, layer_count):
    """Return a tokenizer that is trained on `texts`, and an untrained encoder for it."""
    tokenizer = CLIPTokenizer(model_max_length=MAX_TOKEN_COUNT).train_new_from_iterator(
        texts, 1500, show_progress=False
    )
    config = CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=2 * width,
        projection_dim=width,
        num_hidden_layers=layer_count,
        num_attention_heads=2,
        max_position_embeddings=MAX_TOKEN_COUNT,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return tokenizer, encoder_class(config)


def tokenize_prompts(tokenizer, prompts):
    return tokenizer(prompts, padding="max_length", truncation=True, return_tensors="pt").input_ids


class StableDiffusion:
    """A cross-attention UNet with Stable Diffusion's noise schedule."""

    blocks = {
        "block_out_channels": (32, WIDTH),
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
    }

    def __init__(self, vae, texts, latent_side):
        tokenizer, text_encoder = create_text_encoder(texts, CLIPTextModel, WIDTH, 1)
        unet = diffusers.UNet2DConditionModel(
            sample_size=latent_side,
            in_channels=vae.config.latent_channels,
            out_channels=vae.config.latent_channels,
            layers_per_block=1,
            norm_num_groups=8,
            cross_attention_dim=WIDTH,
            attention_head_dim=2,
            **self.blocks,
        ).to(memory_format=torch.channels_last)
        scheduler = diffusers.PNDMScheduler(
            beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", skip_prk_steps=True, steps_offset=1
        )
        self.noise_scheduler = diffusers.DDPMScheduler.from_config(scheduler.config)
        self.networks = unet, text_encoder
        self.pipeline = diffusers.StableDiffusionPipeline(
            vae, text_encoder, tokenizer, unet, scheduler, None, None, None, False
        )

    def compute_loss(self, latents, timesteps, prompts):
        (unet, text_encoder), noise = self.networks, torch.randn_like(latents)
        tokens = text_encoder(tokenize_prompts(self.pipeline.tokenizer, prompts))[0]
        output = unet(self.noise_scheduler.add_noise(latents, noise, timesteps), timesteps, tokens).sample
        return (output - noise).square().mean()


class WideStableDiffusion(StableDiffusion):
    """Has enough attention layers for a LoRA to memorize ten images."""

    blocks = {
        "block_out_channels": (WIDTH, WIDTH),
        "down_block_types": ("CrossAttnDownBlock2D",) * 2,
        "up_block_types": ("CrossAttnUpBlock2D",) * 2,
    }


class StableDiffusion3:
    """A flow-matching transformer without the optional T5, whose tokens are then zeros."""

    def __init__(self, vae, texts, latent_side):
        vae.register_to_config(shift_factor=0.0)
        tokenizer, first_encoder = create_text_encoder(texts, CLIPTextModelWithProjection, WIDTH // 4, 2)
        second_encoder = CLIPTextModelWithProjection(first_encoder.config)
        transformer = diffusers.SD3Transformer2DModel(
            sample_size=latent_side,
            in_channels=vae.config.latent_channels,
            out_channels=vae.config.latent_channels,
            num_layers=2,
            attention_head_dim=WIDTH // 2,
            num_attention_heads=2,
            joint_attention_dim=WIDTH // 2,
            caption_projection_dim=WIDTH,
            pooled_projection_dim=WIDTH // 2,
            pos_embed_max_size=latent_side,
        )
        self.networks = transformer, first_encoder, second_encoder
        scheduler = diffusers.FlowMatchEulerDiscreteScheduler(shift=3)
        self.sigmas = scheduler.sigmas
        self.pipeline = diffusers.StableDiffusion3Pipeline(
            transformer, scheduler, vae, first_encoder, tokenizer, second_encoder, tokenizer, None, None
        )

    def compute_loss(self, latents, timesteps, prompts):
        (transformer, *encoders), noise = self.networks, torch.randn_like(latents)
        token_ids = tokenize_prompts(self.pipeline.tokenizer, prompts)
        outputs = [encoder(token_ids, output_hidden_states=True) for encoder in encoders]
        tokens = torch.cat([output.hidden_states[-2] for output in outputs], dim=-1)
        # Most steps use fewer zero tokens than inference does, which is five times as fast.
        zero_count = SD3_T5_TOKEN_COUNT if torch.rand(()) < 0.1 else 16
        tokens = torch.nn.functional.pad(tokens, (0, 0, 0, zero_count))
        pooled, sigmas = torch.cat([output.text_embeds for output in outputs], dim=-1), self.sigmas[timesteps]
        output = transformer(torch.lerp(latents, noise, sigmas.view(-1, 1, 1, 1)), tokens, pooled, 1000 * sigmas).sample
        return (output - (noise - latents)).square().mean()


ARCHITECTURES = {"sd1": StableDiffusion, "sd1-wide": WideStableDiffusion, "sd3": StableDiffusion3}
