"""Time `inspect`, which decodes every image and searches for duplicates, on datasets of several sizes.

python -m benchmarks.photos
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

IMAGE_SIZE = 640, 480
IMAGE_COUNTS = 20, 2_000, 20_000


def write_photos(directory: Path, count: int) -> None:
    directory.mkdir()
    rng = np.random.default_rng(count)
    for index in range(count):
        small_image = Image.fromarray(rng.integers(0, 256, (24, 32, 3), dtype=np.uint8))
        small_image.resize(IMAGE_SIZE, Image.Resampling.NEAREST).save(directory / f"{index}.jpg", quality=90)


def time_inspect(directory: Path, image_count: int) -> None:
    members, holdout = directory / f"members{image_count}", directory / f"holdout{image_count}"
    # The count is also the seed, so unequal counts give different images.
    write_photos(members, image_count // 2 - 1)
    write_photos(holdout, image_count // 2 + 1)
    command = [sys.executable, "-m", "noiseprobe", "inspect", f"--members={members}", f"--holdout={holdout}"]
    start_time = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds = time.perf_counter() - start_time
    core_count, megabytes = (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss / 1024
    print(f"{image_count:,}: {seconds:.1f} s, {megabytes:.0f} MB, {core_count:.1f} cores, status {status}", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for image_count in IMAGE_COUNTS:
            time_inspect(Path(directory), image_count)


if __name__ == "__main__":
    main()
