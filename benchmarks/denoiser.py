"""Time one denoiser call on a GPU in half precision: stock diffusers, noiseprobe, and noiseprobe with --compile.

python -m benchmarks.denoiser [--model MODEL] [--batches 2 16 64] [--compile]

The default model is Stable Diffusion 1.4's architecture. A guided step on N images is a batch of 2N.
"""

import argparse
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import torch

from noiseprobe.models.runtime.compilation import DenoiserCompiler
from noiseprobe.store import open_store
from tests.support import sd14, stock
from tests.support.loaders import load_local_model

WARMUP_CALLS, TIMED_CALLS = 4, 7


def time_call(call):
    torch.cuda.synchronize()
    start_time = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start_time


def print_timings(name, predict, model, batch_sizes):
    size, timestep = model.config.sample_size, torch.tensor(500, device="cuda")
    for batch_size in batch_sizes:
        latents = torch.randn(batch_size, model.config.in_channels, size, size, device="cuda")
        call = partial(predict, latents, timestep, model.embed(["red fox"] * batch_size))
        seconds = [time_call(call) for _ in range(WARMUP_CALLS + TIMED_CALLS)]
        milliseconds = 1000 * statistics.median(seconds[WARMUP_CALLS:]) / batch_size
        print(
            f"{name}, batch {batch_size}: {milliseconds:.2f} ms per latent; first call {seconds[0]:.1f} s", flush=True
        )


def compare_denoisers(arguments, directory):
    path = arguments.model or sd14.write_inputs(directory, 2)["base"]
    model = load_local_model(path, device="cuda", precision="fp16")
    unet = stock.load_pipeline(path).unet.to("cuda", torch.float16)

    def predict_stock(latents, timestep, text_embeddings):
        return unet(latents.half(), timestep, text_embeddings["tokens"])

    with torch.inference_mode():
        if arguments.compile:
            with DenoiserCompiler(open_store(str(directory / "store"))).use_compiled_denoiser(model):
                print_timings("noiseprobe, compiled", model.predict, model, arguments.batches)
        print_timings("noiseprobe", model.predict, model, arguments.batches)
        print_timings("stock", predict_stock, model, arguments.batches)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", help="a Stable Diffusion 1 or 2 pipeline")
    parser.add_argument("--batches", type=int, nargs="+", default=[2, 16, 64])
    parser.add_argument("--compile", action="store_true")
    with tempfile.TemporaryDirectory() as temporary_directory:
        compare_denoisers(parser.parse_args(), Path(temporary_directory))
