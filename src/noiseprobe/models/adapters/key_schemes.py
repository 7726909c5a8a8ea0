"""The names that trainers give to networks and layers in an adapter's keys."""

import re
from collections.abc import Collection

from noiseprobe.models.adapters.base import DENOISER
from noiseprobe.models.families.registry import T5, Family

PART_PREFIX_PATTERN = re.compile(
    r"(base_model\.model\.)?"
    r"((unet|transformer|(model\.)?diffusion_model)\.(?P<denoiser>)|lora_(unet|transformer)_(?P<kohya_denoiser>)"
    r"|text_encoders\.(?P<comfyui_encoder>\w+)\.transformer\."
    r"|(?P<encoder>text_encoder(_\d)?|clip_[lg]|t5)\.|lora_te(?P<kohya_encoder_index>\d?)_|lycoris_)?"
    r"(base_model\.model\.)?(?P<module>.+)",
    re.DOTALL,
)
# The first scheme whose pattern matches any key is part of the layout name, as in "kohya LoRA".
SCHEME_PATTERNS = {
    "kohya": r"^lora_",
    "LyCORIS": r"^lycoris_",  # SimpleTuner saves these keys
    "PEFT": r"^base_model\.",
    "XLabs": r"_blocks\.\d+\.processor\.(qkv|proj)_lora",
    "ComfyUI": r"^(diffusion_model|text_encoders)\.",
    "diffusers": r"",
}


def detect_key_scheme(keys: Collection[str]) -> str:
    return next(name for name, pattern in SCHEME_PATTERNS.items() if any(re.search(pattern, key) for key in keys))


def split_part_prefix(name: str) -> tuple[str | None, str]:
    """Return the network that the prefix of `name` denotes, if it has one, and the rest of `name`."""
    if not (match := PART_PREFIX_PATTERN.fullmatch(name)):
        return None, name
    if match["denoiser"] is not None or match["kohya_denoiser"] is not None:
        return DENOISER, match["module"]
    if (index := match["kohya_encoder_index"]) is not None:
        return "text_encoder" if index in ("", "1") else f"text_encoder_{index}", match["module"]
    return match["encoder"] or match["comfyui_encoder"], match["module"]


def resolve_part(family: Family, name: str) -> str:
    """Return the part of `family` that an adapter calls `name`. The family may not have that part."""
    if name == DENOISER:
        return family.denoiser
    if name in ("t5", "t5xxl"):
        return next((part for part, class_name in family.networks.items() if class_name == T5), name)
    if name in family.networks or name.startswith("text_encoder"):
        return family.adapter_part_aliases.get(name, name)
    return "text_encoder_2" if name == "clip_g" else "text_encoder"


def flatten_name(module_name: str) -> str:
    """Replace dots with underscores as kohya does, and drop the segments that only some library versions have."""
    return re.sub(r"^text_model_|(?<=_)processor_", "", module_name.replace(".", "_"))
