"""Process-wide settings. They apply only in noiseprobe's own processes, never in a program that imports it."""

import atexit
import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h

_is_standalone_process = False


def configure_process() -> None:
    """Permit process-wide settings. Call only from entry points: the CLI, a pod and a training worker.

    It raises the generation-0 GC threshold, because imports allocate about a million long-lived objects.
    """
    global _is_standalone_process
    _is_standalone_process = True
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def is_standalone_process() -> bool:
    """Return whether a noiseprobe entry point started this process, as opposed to a program that imports it."""
    return _is_standalone_process


def configure_malloc() -> None:
    """Make glibc keep freed memory. By default it releases each layer's activations, which causes page faults."""
    if is_standalone_process() and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 2**30)


@contextmanager
def preserve_torch_state() -> Iterator[None]:
    """Restore what training changes: torch's global RNGs, the current CUDA device and accelerate's singletons.

    If the singletons stayed set, the host could not create an `Accelerator` with another device or precision.
    """
    if is_standalone_process():
        yield
        return
    import torch
    from accelerate.state import AcceleratorState, GradientState, PartialState

    # accelerate has no public way to save or reset them.
    shared_states = [singleton._shared_state for singleton in (AcceleratorState, GradientState, PartialState)]
    saved_states = [dict(state) for state in shared_states]
    uses_cuda = torch.cuda.is_initialized()  # reading a CUDA RNG would initialize CUDA
    with (
        torch.random.fork_rng(range(torch.cuda.device_count() if uses_cuda else 0), device_type="cuda"),
        torch.cuda.device(torch.cuda.current_device() if uses_cuda else -1),
    ):
        try:
            yield
        finally:
            for state, saved_state in zip(shared_states, saved_states, strict=True):
                state.clear()
                state.update(saved_state)
