"""Write the base model and the datasets of `benchmarks.scale`. The arguments are DIRECTORY IMAGES..."""

import sys
from pathlib import Path

from tests.support import tiny


def write_inputs(directory: Path, *image_counts: int) -> None:
    tiny.save_stable_diffusion(directory / "base", 1)
    for count in image_counts:
        images, captions = tiny.generate_images(count, count, size=64), tiny.generate_captions(count, count)
        tiny.write_dataset(directory / f"photos{count}", images, captions)


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), *map(int, sys.argv[2:]))
