"""The latent shape and the image size constraints that a model's configs determine."""

from pathlib import Path
from typing import Any

from noiseprobe.config.sizes import Resolution, Size, format_resolution
from noiseprobe.errors import InputError
from noiseprobe.models.families.registry import FAMILIES
from noiseprobe.models.formats.model_files import CONFIG_FILE, read_json
from noiseprobe.schemas.record import Record

UNSUPPORTED_CONDITIONING_KEYS = ("class_embed_type", "num_class_embeds", "time_cond_proj_dim", "encoder_hid_dim")


class Geometry(Record):
    channels: int  # of a latent, or of an image for a model without a VAE
    downscale_factor: int  # the ratio of an image's side to its latent's
    size_multiple: int  # an image's sides must be multiples of this
    resolution: Resolution | None  # the native resolution, if the config has one

    def get_noise_shape(self, size: Size) -> tuple[int, int, int]:
        return self.channels, size.height // self.downscale_factor, size.width // self.downscale_factor


def read_geometry(model_name: str, family_name: str, networks: dict[str, Path]) -> Geometry:
    """Read the geometry from the configs in `networks`, and reject an unsupported denoiser or VAE."""
    family = FAMILIES[family_name]
    config = read_json(networks[family.denoiser] / CONFIG_FILE)
    if (class_name := config.get("_class_name")) not in (None, family.networks[family.denoiser]):
        raise InputError(f"{model_name}: its denoiser is a {class_name}, which is not of the family {family_name}")
    if key := next(filter(config.get, family.unsupported_config_keys), None):
        raise InputError(
            f"{model_name}: its denoiser's config sets {key}, which is not supported in a {family.pipelines[0]}; "
            "it belongs to a related model, such as an editing or a guidance-distilled one"
        )
    in_channels = config.get("in_channels")
    out_channels = config.get("out_channels") or in_channels
    if family.packed_patch_size > 1 and out_channels:
        out_channels *= config.get("patch_size", 1) ** 2  # Qwen-Image's config has the count before packing.
    if family.has_vae:
        vae_config = read_json(networks["vae"] / CONFIG_FILE)
        if vae_config.get("latents_mean") and not family.uses_latent_statistics:
            raise InputError(f"{model_name}: a VAE with latents_mean and latents_std is not supported")
        channels = vae_config.get(family.latent_channels_key, 4)
        downscale_factor = _compute_downscale_factor(vae_config, family.vae_blocks_key)
        patch_size = family.packed_patch_size if family.packed_patch_size > 1 else config.get("patch_size", 1)
        size_multiple = downscale_factor * patch_size
        has_expected_channels = in_channels == channels * family.packed_patch_size**2
    else:
        channels, downscale_factor, size_multiple = (
            in_channels,
            1,
            _compute_downscale_factor(config, "block_out_channels"),
        )
        has_expected_channels = in_channels in (1, 3)
    if (
        not has_expected_channels
        or out_channels != in_channels
        or any(config.get(key) for key in UNSUPPORTED_CONDITIONING_KEYS)
        or config.get("addition_embed_type") != family.addition_embed_type
    ):
        raise InputError(
            f"{model_name}: its denoiser has inputs besides a noisy image and a prompt, or extra outputs "
            "(inpainting, class labels, distilled guidance or a learned variance), which is not supported"
        )
    resolution = None
    if sample_size := config.get("sample_size", family.default_sample_size):
        height, width = sample_size if isinstance(sample_size, list) else (sample_size, sample_size)
        resolution = format_resolution([(width * downscale_factor, height * downscale_factor)])
    return Geometry(
        channels=channels, downscale_factor=downscale_factor, size_multiple=size_multiple, resolution=resolution
    )


def _compute_downscale_factor(config: dict[str, Any], blocks_key: str) -> int:
    """Return the total downscaling of a VAE or UNet, in which every block except the last halves the size."""
    return 1 << len(config.get(blocks_key, [])[1:])
