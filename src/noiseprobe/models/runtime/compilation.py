"""Execution of a denoiser with torch.compile, and CUDA graphs on a GPU, verified against eager execution."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree

from noiseprobe.errors import NoiseprobeError
from noiseprobe.models.families.base import LocalModel
from noiseprobe.models.formats.model_files import drop_private_keys
from noiseprobe.store import Store
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message
from noiseprobe.versions import get_library_versions

RELATIVE_TOLERANCES = {"fp32": 1e-3, "fp16": 2e-2, "bf16": 1e-1}  # relative to each output's norm, by precision
REMEDY = "Run again without --compile"


class DenoiserCompiler:
    """Compiles denoisers, and caches the compiled artifacts in `store` for later audits and other pods."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._initialized_keys: set[str] = set()

    @contextmanager
    def use_compiled_denoiser(self, model: LocalModel) -> Iterator[None]:
        """Replace the `forward` of `model.denoiser` with a compiled version until the context exits.

        Raises:
            NoiseprobeError: Compilation fails, or a compiled output differs from the eager output.
        """
        eager_forward, is_cuda = model.denoiser.forward, model.device_config.device.type == "cuda"
        compiled_forward = torch.compile(eager_forward, mode="reduce-overhead" if is_cuda else None)
        call_count = 0

        def forward(latents: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor]:
            nonlocal call_count
            if latents.dtype != model.device_config.dtype:  # a query that runs under `use_float32`
                return (eager_forward(latents, *args, **kwargs)[0],)
            call_count += 1
            latents, args, kwargs = _pytree.tree_map_only(
                Tensor, lambda tensor: _mark_batch_dynamic(tensor, len(latents)), (latents, args, kwargs)
            )
            # The output is cloned because a CUDA graph reuses its output buffer.
            output = self._call_with_cache(model, latents, lambda: compiled_forward(latents, *args, **kwargs))[
                0
            ].clone()
            # Verify calls 1, 2, 4 and so on, because a CUDA graph is replayed only from the third call.
            if call_count.bit_count() == 1:
                _check_outputs_match(model, output, eager_forward(latents, *args, **kwargs)[0])
            return (output,)

        model.denoiser.forward = forward
        try:
            yield
        except torch._dynamo.exc.TorchDynamoException as error:
            raise NoiseprobeError(f"{model.ref.name}: cannot be compiled on this machine. {REMEDY}.\n{error}") from None
        finally:
            del model.denoiser.forward

    def _call_with_cache(self, model: LocalModel, latents: Tensor, call_denoiser: Callable[[], Any]) -> Any:
        """Load or save the compiled artifacts around the first call with each configuration."""
        # torch uses only the artifacts that match, so this key need not be exact.
        machine = model.device_config.name, platform.machine(), torch.backends.cpu.get_cpu_capability()
        input_signature = len(latents) > 1, latents.shape[1:], model.device_config.precision
        versions = get_library_versions("torch", "diffusers")
        key = hash_values("compiled", drop_private_keys(model.config), input_signature, machine, versions)
        if key in self._initialized_keys:
            return call_denoiser()
        self._initialized_keys.add(key)
        if cached_ref := self.store.find_ref(key):
            torch.compiler.load_cache_artifacts(self.store.get(cached_ref))
            log_message("loading the compiled denoiser from the store")
        else:
            log_message("compiling the denoiser, which takes minutes")
        output = call_denoiser()
        if not cached_ref and (artifacts := torch.compiler.save_cache_artifacts()):
            self.store.put_if_absent(key, artifacts[0])
        return output


def _mark_batch_dynamic(tensor: Tensor, batch_size: int) -> Tensor:
    """Return a contiguous copy with a dynamic batch dimension, so that one compilation serves every batch size."""
    tensor = tensor.clone(memory_format=torch.contiguous_format)
    if tensor.shape[:1] == (batch_size,):
        torch._dynamo.maybe_mark_dynamic(tensor, 0)
    return tensor


def _check_outputs_match(model: LocalModel, compiled_output: Tensor, eager_output: Tensor) -> None:
    """Compare each row, except those whose eager output is not finite, which the controls report."""
    actual, expected = (output.float().flatten(1) for output in (compiled_output, eager_output))
    tolerance = RELATIVE_TOLERANCES[model.device_config.precision]
    is_close = (actual - expected).norm(dim=1) <= tolerance * expected.norm(dim=1)
    if not (is_close | ~expected.isfinite().all(dim=1)).all():
        raise NoiseprobeError(f"{model.ref.name}: the compiled denoiser's outputs differ from eager mode's. {REMEDY}")
