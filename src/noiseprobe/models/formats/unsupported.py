"""The formats that are recognized by their tensor names only to be rejected by name."""

import re
from collections.abc import Collection
from pathlib import Path

from noiseprobe.errors import InputError

MERGE_ADVICE = "Merge it into its base with the library that trained it, and pass the merged model"
SERVE_ADVICE = "It needs inputs besides a prompt; pass the fine-tuned denoiser or its adapter instead"
DEQUANTIZE_ADVICE = "Pass the weights from before quantization, or dequantize them and save them as safetensors"
UNSUPPORTED_FORMATS = {  # the key pattern, and the way to convert
    "an OFT or BOFT adapter": (r"\.b?oft_(blocks|diag|R|r)\b", MERGE_ADVICE),
    "a GLoRA adapter": (r"^(lora|lycoris)_\w+\.[ab][12]\.weight$", MERGE_ADVICE),
    "a T-LoRA adapter": (r"\.lambda_layer$", "Its weights depend on the timestep; audit it as an endpoint"),
    "an AdaLoRA adapter": (r"\.lora_E\b", MERGE_ADVICE),
    "a LoRA on an embedding layer": (r"\.lora_embedding_[AB]\b", MERGE_ADVICE),
    "a ControlNet": (r"^(lllite_|controlnet[._]|lora_controlnet)|^(control_model\.)?input_hint_block\.", SERVE_ADVICE),
    "an IP-Adapter": (r"(^|[._])(ip_adapter|to_k_ip)[._]", SERVE_ADVICE),
    "weights quantized by bitsandbytes": (r"\.(quant_state\.bitsandbytes__\w+|SCB)$", DEQUANTIZE_ADVICE),
    "weights quantized by quanto": (r"\.weight\._data", DEQUANTIZE_ADVICE),
    "weights quantized by SVDQuant, AWQ or GPTQ": (r"\.qweight$", DEQUANTIZE_ADVICE),
    "weights quantized to NVFP4": (r"\.weight_scale_2$", DEQUANTIZE_ADVICE),
}
ANY_FORMAT_PATTERN = re.compile("|".join(pattern for pattern, _ in UNSUPPORTED_FORMATS.values()))


def reject_unsupported_formats(path: Path, keys: Collection[str]) -> None:
    for key in filter(ANY_FORMAT_PATTERN.search, keys):
        for name, (pattern, advice) in UNSUPPORTED_FORMATS.items():
            if re.search(pattern, key):
                raise InputError(f"{path}: contains {name} ({key}), which is not supported. {advice}")
