"""The Python API leaves process-wide state unchanged."""

import ctypes
import gc
import os
import platform
import random
import signal

import diffusers
import numpy as np
import pytest
import torch
import transformers
from accelerate.state import is_initialized

import noiseprobe
from tests.support.processes import FORK_SERVER


def is_allocator_tuned():
    """With the raised mmap threshold and trim threshold, glibc keeps freed blocks instead of releasing them."""
    libc = ctypes.CDLL(None)
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
    blocks = [libc.malloc(2**20) for _ in range(500)]  # address space only: the pages are never touched
    heap_end = libc.sbrk(0)
    is_in_heap = blocks[-1] < heap_end
    for block in blocks:
        libc.free(ctypes.c_void_p(block))
    return is_in_heap and libc.sbrk(0) > heap_end - 2**20


def get_process_state():
    return {
        "allocator tuned": is_allocator_tuned(),
        "gc threshold": gc.get_threshold(),
        "SIGTERM handler": signal.getsignal(signal.SIGTERM),
        "RNGs": hash((torch.get_rng_state().numpy().tobytes(), np.random.get_state()[1].tobytes(), random.getstate())),
        "accelerate initialized": is_initialized(),
        "progress bars": [library.utils.logging.is_progress_bar_enabled() for library in (diffusers, transformers)],
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), torch.get_default_dtype()),
    }


def record_states(env, model, directory, connection):
    from noiseprobe.cli import app

    os.environ.clear()
    os.environ.update(env)
    states = [get_process_state()]
    target = noiseprobe.finetune(base=model.base, data=model.members, out=directory / "model", steps=1, device="cpu")
    noiseprobe.audit(**vars(model) | {"target": target}, out=directory / "audit", attack="loss-ratio", device="cpu")
    states.append(get_process_state())
    options = {"base": model.base, "data": model.members, "out": directory / "cli", "steps": 1, "device": "cpu"}
    app(["finetune", *(f"--{name}={value}" for name, value in options.items())], standalone_mode=False)
    connection.send([*states, get_process_state()])


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_only_cli_changes_process_state(ddpm, tmp_path):
    receiver, sender = FORK_SERVER.Pipe(duplex=False)
    process = FORK_SERVER.Process(target=record_states, args=(dict(os.environ), ddpm, tmp_path, sender))
    process.start()
    sender.close()
    initial_state, state_after_api, state_after_cli = receiver.recv()
    process.join()
    assert state_after_api == initial_state
    assert (initial_state["allocator tuned"], initial_state["progress bars"]) == (False, [True, True])
    assert state_after_cli["allocator tuned"]
