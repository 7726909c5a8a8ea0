"""Saving a fine-tuned model as a directory that unmodified diffusers can load."""

import copy
import json
import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from noiseprobe.config.sizes import parse_sizes
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.formats.layouts import LORA_FILE
from noiseprobe.models.formats.model_files import INDEX_FILE, SCHEDULER_CONFIG_FILE, TRAINING_RECORD_FILE
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.training.config import TrainingConfig
from noiseprobe.training.lora import get_adapter_weights, serialize_adapter_config
from noiseprobe.training.saved_files import list_extra_files
from noiseprobe.utils.files import create_private_directory


def is_adapter_only(base: ModelRef, lora_rank: int | None) -> bool:
    """Return whether the fine-tune is saved as a LoRA file without a merged pipeline."""
    return bool(lora_rank) and base.family_info.is_large


def save_model(
    model: LocalModel, denoiser: Any, config: TrainingConfig, record: dict[str, Any], output_directory: Path
) -> None:
    """Save `model` with `denoiser` in place of its own, and `record` as its training record.

    A LoRA is saved as an adapter file. Unless `is_adapter_only`, it is then merged into `denoiser`, which is modified,
    and the whole pipeline is saved too.
    """
    staging_directory = create_private_directory(output_directory) / ".saving"
    shutil.rmtree(staging_directory, ignore_errors=True)
    create_private_directory(staging_directory)
    marker_files = {TRAINING_RECORD_FILE: record}
    if config.lora_rank:
        network_name = model.ref.family_info.denoiser
        metadata = {"format": "pt", "lora_adapter_metadata": serialize_adapter_config(denoiser, network_name)}
        save_file(get_adapter_weights(denoiser, network_name), staging_directory / LORA_FILE, metadata=metadata)
    if not is_adapter_only(model.ref, config.lora_rank):
        merged_denoiser = denoiser.merge_and_unload() if config.lora_rank else denoiser
        marker_files[INDEX_FILE] = _save_pipeline(model, merged_denoiser, config, staging_directory)
    for name, content in marker_files.items():
        _write_json(staging_directory / name, content)
    # The index marks the directory as a model and the record marks it as finished, so those two are moved last.
    for path in sorted(staging_directory.iterdir(), key=lambda path: (path.name in marker_files, path.name)):
        shutil.rmtree(output_directory / path.name, ignore_errors=True)
        path.replace(output_directory / path.name)
    staging_directory.rmdir()


def _save_pipeline(model: LocalModel, denoiser: Any, config: TrainingConfig, directory: Path) -> dict[str, Any]:
    """Save all components of the pipeline in `directory`, and return the content of its model_index.json."""
    ref = model.ref
    _, height, width = ref.geometry.get_noise_shape(parse_sizes(config.resolution)[0])
    # SDXL's pipeline accepts only a square sample size, and a transformer's position embedding depends on that size.
    if not ref.family_info.is_flow_matching and (height == width or not ref.family_info.requires_square_sample_size):
        denoiser.register_to_config(sample_size=height if height == width else [height, width])
    denoiser.to(memory_format=torch.contiguous_format).save_pretrained(directory / ref.family_info.denoiser)
    for name, component in model.frozen_parts.items():
        if name in ref.networks:
            component = copy.deepcopy(component).to(memory_format=torch.contiguous_format)
        component.save_pretrained(directory / name)
    for relative_path in list_extra_files(ref):
        (directory / relative_path).parent.mkdir(exist_ok=True)
        shutil.copyfile(ref.directory / relative_path, directory / relative_path)
    (directory / "scheduler").mkdir()
    _write_json(directory / "scheduler" / SCHEDULER_CONFIG_FILE, ref.scheduler)

    # In early pipelines, `_module` names custom code.
    index = {name: value for name, value in ref.index.items() if name != "_module"}
    index |= {
        name: [None, None]
        for name, value in index.items()
        if isinstance(value, list) and not (directory / name).exists()
    }
    return index | {"scheduler": ["diffusers", ref.scheduler["_class_name"]]}


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
