"""Header entries and config files with the keys that each trainer's source writes. Every private value has SECRET."""

import json

import numpy as np
from safetensors.numpy import save_file

from noiseprobe.models.formats.metadata import read_header_metadata
from noiseprobe.models.formats.model_files import read_header

SECRET = "zelda"

KOHYA_PUBLIC_ENTRIES = {
    "ss_session_id": "3735928559",
    "ss_training_started_at": "1720000000.123",
    "ss_learning_rate": "1e-05",
    "ss_text_encoder_lr": "[5e-05, 5e-05]",
    "ss_num_train_images": "60",
    "ss_steps": "120",
    "ss_epoch": "2",
    "ss_lr_scheduler": "cosine_with_restarts",
    "ss_network_module": "networks.lora",
    "ss_network_args": json.dumps({"conv_dim": "4", "algo": "lora", "exclude_patterns": r"['.*\.norm', 'ff']"}),
    "ss_mixed_precision": "bf16",
    "ss_base_model_version": "sdxl_base_v1-0",
    "ss_clip_skip": "2",
    "ss_max_token_length": "225",
    "ss_caption_dropout_rate": "0.0",
    "ss_training_comment": "None",
    "ss_optimizer": "bitsandbytes.optim.adamw.AdamW8bit(weight_decay=0.1,betas=(0.9, 0.99))",
    "ss_sd_scripts_commit_hash": "(unknown)",
    "ss_sd_model_hash": "be9edd61",
    "ss_vae_name": "sdxl_vae.safetensors",
    "ss_loss_type": "l2",
    "sshs_model_hash": "ab" * 32,
    "modelspec.sai_model_spec": "1.0.1",
    "modelspec.architecture": "stable-diffusion-xl-v1-base/lora",
    "modelspec.implementation": "https://github.com/Stability-AI/generative-models",
    "modelspec.implementation_version": "sd-scripts/" + "c0" * 20,
    "modelspec.date": "2024-07-03T09:46:40",
    "modelspec.resolution": "1024x1024",
    "modelspec.prediction_type": "epsilon",
}


def create_kohya_entries(*subset_settings, **entries):
    subsets = [
        {"image_dir": f"{SECRET}_{index}", "img_count": 6, "num_repeats": 10, "caption_prefix": None} | settings
        for index, settings in enumerate(subset_settings or [{}])
    ]
    dataset = {"num_train_images": 60, "resolution": [16, 16], "tag_frequency": {"a": {SECRET: 6}}, "subsets": subsets}
    private_entries = {
        "ss_datasets": json.dumps([dataset]),
        "ss_output_name": SECRET,
        "ss_sd_model_name": f"{SECRET}_mix.safetensors",
        "modelspec.title": SECRET,
        "modelspec.thumbnail": f"data:image/png;base64,{SECRET}",
    }
    return KOHYA_PUBLIC_ENTRIES | private_entries | entries


def create_onetrainer_entries(model_type="FLUX_DEV_1", **settings):
    config = {
        "model_type": model_type,
        "base_model_name": "black-forest-labs/FLUX.1-dev",
        "resolution": "512,768",
        "epochs": 10,
        "concepts": [{"name": SECRET, "path": f"/home/{SECRET}", "balancing": 2.0}],
        "vae": {"model_name": ""},
    }
    return {"ot_branch": "master", "ot_revision": "0c23f3a", "ot_config": json.dumps(config | settings)}


AI_TOOLKIT_ENTRIES = {
    "software": json.dumps({"name": "ai-toolkit", "repo": "https://github.com/ostris/ai-toolkit", "version": "0.3.4"}),
    "training_info": json.dumps({"step": 2000, "epoch": 7}),
    "ss_base_model_version": "flux1",
    "ss_output_name": SECRET,
    "ss_tag_frequency": json.dumps({f"1_{SECRET}": {SECRET: 1}}),
}
SIMPLETUNER_ENTRIES = {
    "global_step": "500",
    "modelspec.architecture": "sd3-medium/lora",
    "modelspec.implementation": "diffusers",
    "modelspec.resolution": "1x1",  # one megapixel
    "modelspec.title": "checkpoint-500",
    "trained_words": SECRET,
}


def save_header(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file({"a.lora_up.weight": np.arange(6, dtype=np.float16), "a.alpha": np.ones((), np.float32)}, path, entries)
    return path


def read_metadata(path):
    return read_header_metadata(path, read_header(path))
