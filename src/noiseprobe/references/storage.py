"""Reference models and replicas in the store. They are private, because they derive from the private images."""

import json
import shutil
from collections.abc import Mapping

import safetensors.torch
from torch import Tensor

from noiseprobe.errors import NoiseprobeError
from noiseprobe.models.formats.layouts import LORA_FILE
from noiseprobe.models.formats.model_files import CONFIG_FILE
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.store import Ref, Store
from noiseprobe.utils.files import create_private_directory, write_private_file

DENOISER_FILE = "diffusion_pytorch_model.safetensors"


def save_reference(store: Store, key: str, weights: Mapping[str, Tensor], epochs: float) -> None:
    """Store the tensors of a LoRA or of a whole denoiser as a safetensors file, with the epochs in its header."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    store.put_if_absent(key, safetensors.torch.save(tensors, {"epochs": str(epochs)}))


def read_trained_epochs(store: Store, key: str) -> float:
    data = store.get(_get_model_ref(store, key))
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return float(header["__metadata__"]["epochs"])


def resolve_reference(store: Store, resolver: ModelResolver, base: ModelRef, key: str, *, is_lora: bool) -> ModelRef:
    """Write the model under `key` to a temporary directory, and resolve it like any fine-tune of `base`."""
    base, directory = resolver.resolve_local_paths(base), resolver.downloads.create_scratch_directory()
    path = directory / LORA_FILE
    if not is_lora:
        part = base.family_info.denoiser
        path = create_private_directory(directory / part) / DENOISER_FILE
        shutil.copyfile(base.networks[part] / CONFIG_FILE, path.with_name(CONFIG_FILE))
    write_private_file(path, store.get(_get_model_ref(store, key)))
    return resolver.resolve_model(str(directory), base).model_copy(update={"name": "a reference model"})


def _get_model_ref(store: Store, key: str) -> Ref:
    if not (ref := store.find_ref(key)):
        raise NoiseprobeError("a reference model or replica is not in the store; run the audit again to train it")
    return ref
