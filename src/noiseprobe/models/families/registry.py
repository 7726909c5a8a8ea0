"""The supported model families, described without importing torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

UNET = "UNet2DConditionModel"
VAE = "AutoencoderKL"
CLIP = "CLIPTextModel"
PROJECTED_CLIP = "CLIPTextModelWithProjection"
T5 = "T5EncoderModel"
QWEN_VL = "Qwen2_5_VLForConditionalGeneration"
QWEN3 = "Qwen3ForCausalLM"
MISTRAL = "Mistral3ForConditionalGeneration"
GEMMA = "Gemma2Model"
EXTRA_PARTS = ("safety_checker", "feature_extractor")  # an audit never runs these; a fine-tune copies them


@dataclass(frozen=True, kw_only=True)
class Family:
    """The properties in which model architectures differ. Other code tests these fields, never a family's name."""

    pipelines: tuple[str, ...]  # the supported values of `_class_name` in model_index.json
    class_path: str  # "module:Class" of the `LocalModel` subclass
    networks: dict[str, str]  # the class name of each part, with the denoiser first
    optional_parts: tuple[str, ...] = ()
    is_large: bool = False  # only one such model is loaded at a time, and a LoRA is saved without the full pipeline
    fp16_unsafe_parts: tuple[str, ...] = ()  # these overflow float16, so they stay in float32

    # VAE config
    latent_channels_key: str = "latent_channels"
    vae_blocks_key: str = "block_out_channels"  # a list with one entry for each resolution of the encoder
    uses_latent_statistics: bool = False  # the pipeline normalizes with `latents_mean` and `latents_std`

    # Denoiser inputs
    packed_patch_size: int = 1  # the side of the patches that the pipeline packs into channels before the denoiser
    default_sample_size: int | None = None  # the latent size, if the denoiser's config has no `sample_size`
    requires_square_sample_size: bool = False  # the pipeline rejects a [height, width] pair
    addition_embed_type: str | None = None  # the value that the denoiser's config must have
    unsupported_config_keys: tuple[str, ...] = ()  # denoiser options that belong to a related pipeline
    has_distilled_guidance: bool = False  # guidance is an input of the denoiser, so a guided step is one call
    supports_clip_skip: bool = False

    # Schedule
    is_flow_matching: bool = False
    has_uniform_sigmas: bool = False  # the pipeline's noise levels are 1, 1 - 1/steps, ... before the shift
    has_empirical_shift: bool = False  # the pipeline computes the shift from the step count, not from the config
    forces_steps_offset: bool = False  # the pipeline sets the scheduler's `steps_offset` to 1 when it loads

    # Single files and adapters
    key_rules_path: str | None = None  # "module:function" that returns the `KeyRules` for a denoiser
    adapter_part_aliases: dict[str, str] = field(default_factory=dict)  # from an adapter's name for a part to ours

    @property
    def denoiser(self) -> str:
        """The name of the part that is the denoiser."""
        return next(iter(self.networks))

    @property
    def has_vae(self) -> bool:
        return "vae" in self.networks

    @property
    def is_conditional(self) -> bool:
        return any(map(is_text_encoder, self.networks))

    def uses_cfg(self, index: Mapping[str, Any]) -> bool:
        """Return whether the pipeline with the model_index.json `index` applies classifier-free guidance."""
        return self.is_conditional and not self.has_distilled_guidance and not index.get("is_distilled")


FAMILIES = {
    "pixel": Family(
        pipelines=("DDPMPipeline", "DDIMPipeline"),
        class_path="noiseprobe.models.families.pixel:PixelModel",
        networks={"unet": "UNet2DModel"},
    ),
    "stable-diffusion": Family(
        pipelines=("StableDiffusionPipeline",),
        class_path="noiseprobe.models.families.stable_diffusion:StableDiffusion",
        networks={"unet": UNET, "vae": VAE, "text_encoder": CLIP},
        supports_clip_skip=True,
        forces_steps_offset=True,
        key_rules_path="noiseprobe.models.families.unet:get_key_rules",
    ),
    "sdxl": Family(
        pipelines=("StableDiffusionXLPipeline",),
        class_path="noiseprobe.models.families.sdxl:Sdxl",
        networks={"unet": UNET, "vae": VAE, "text_encoder": CLIP, "text_encoder_2": PROJECTED_CLIP},
        is_large=True,
        fp16_unsafe_parts=("vae",),
        requires_square_sample_size=True,
        addition_embed_type="text_time",
        key_rules_path="noiseprobe.models.families.unet:get_key_rules",
    ),
    "sd3": Family(
        pipelines=("StableDiffusion3Pipeline",),
        class_path="noiseprobe.models.families.sd3:Sd3",
        networks={
            "transformer": "SD3Transformer2DModel",
            "vae": VAE,
            "text_encoder": PROJECTED_CLIP,
            "text_encoder_2": PROJECTED_CLIP,
            "text_encoder_3": T5,
        },
        optional_parts=("text_encoder_3",),
        is_large=True,
        is_flow_matching=True,
        key_rules_path="noiseprobe.models.families.sd3:get_key_rules",
    ),
    "flux": Family(
        pipelines=("FluxPipeline",),
        class_path="noiseprobe.models.families.flux:Flux",
        networks={"transformer": "FluxTransformer2DModel", "vae": VAE, "text_encoder": CLIP, "text_encoder_2": T5},
        is_large=True,
        packed_patch_size=2,
        default_sample_size=128,
        has_distilled_guidance=True,
        is_flow_matching=True,
        has_uniform_sigmas=True,
        key_rules_path="noiseprobe.models.families.flux:get_key_rules",
        adapter_part_aliases={"text_encoder_3": "text_encoder_2"},  # kohya calls T5 "te3", as in SD3
    ),
    "flux2": Family(
        pipelines=("Flux2Pipeline",),
        class_path="noiseprobe.models.families.flux2:Flux2Dev",
        networks={"transformer": "Flux2Transformer2DModel", "vae": "AutoencoderKLFlux2", "text_encoder": MISTRAL},
        is_large=True,
        packed_patch_size=2,
        default_sample_size=128,
        has_distilled_guidance=True,
        is_flow_matching=True,
        has_uniform_sigmas=True,
        has_empirical_shift=True,
        key_rules_path="noiseprobe.models.families.flux2:get_key_rules",
    ),
    "flux2-klein": Family(
        pipelines=("Flux2KleinPipeline",),
        class_path="noiseprobe.models.families.flux2:Flux2Klein",
        networks={"transformer": "Flux2Transformer2DModel", "vae": "AutoencoderKLFlux2", "text_encoder": QWEN3},
        is_large=True,
        packed_patch_size=2,
        default_sample_size=128,
        unsupported_config_keys=("guidance_embeds",),
        is_flow_matching=True,
        has_uniform_sigmas=True,
        has_empirical_shift=True,
        key_rules_path="noiseprobe.models.families.flux2:get_key_rules",
    ),
    "qwen-image": Family(
        pipelines=("QwenImagePipeline",),
        class_path="noiseprobe.models.families.qwen_image:QwenImage",
        networks={
            "transformer": "QwenImageTransformer2DModel",
            "vae": "AutoencoderKLQwenImage",
            "text_encoder": QWEN_VL,
        },
        is_large=True,
        latent_channels_key="z_dim",
        vae_blocks_key="dim_mult",
        uses_latent_statistics=True,
        packed_patch_size=2,
        default_sample_size=128,
        unsupported_config_keys=("guidance_embeds", "zero_cond_t", "use_additional_t_cond", "use_layer3d_rope"),
        is_flow_matching=True,
        has_uniform_sigmas=True,
    ),
    "sana": Family(
        pipelines=("SanaPipeline",),
        class_path="noiseprobe.models.families.sana:Sana",
        networks={"transformer": "SanaTransformer2DModel", "vae": "AutoencoderDC", "text_encoder": GEMMA},
        is_large=True,
        fp16_unsafe_parts=("vae", "text_encoder"),
        vae_blocks_key="encoder_block_out_channels",
        unsupported_config_keys=("guidance_embeds",),
        is_flow_matching=True,
        key_rules_path="noiseprobe.models.families.sana:get_key_rules",
    ),
}
NETWORK_PARTS = tuple(dict.fromkeys(part for family in FAMILIES.values() for part in family.networks))
DENOISER_PARTS_BY_CLASS = {family.networks[family.denoiser]: family.denoiser for family in FAMILIES.values()}


def is_text_encoder(part: str) -> bool:
    return part.startswith("text_encoder")


def get_tokenizer_name(part: str) -> str:
    """Return the name of the tokenizer of the text encoder `part`. Any other part is returned unchanged."""
    return part.replace("text_encoder", "tokenizer")
