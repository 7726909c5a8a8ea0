"""Measure the crop search: how many crops it finds, which other pairs it links, and how it scales.

python -m benchmarks.crops accuracy [DIRECTORY_OR_PARQUET ...] [--pairs FILE.png]
python -m benchmarks.crops scale COUNT

`accuracy` uses the second half of each dataset, in file order. The thresholds were tuned on the first half.
"""

import argparse
import io
import resource
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from PIL import Image, ImageOps
from scipy import ndimage

from noiseprobe.data.duplicates.near_duplicates import label_near_duplicates
from noiseprobe.data.duplicates.signatures import compute_signature, label_duplicates

CROP_COUNT = 200


def read_images(path):
    if path.suffix == ".parquet":
        files = [io.BytesIO(cell["bytes"]) for cell in pq.read_table(path)["image"].to_pylist()]
    else:
        files = sorted(file for file in path.rglob("*") if file.suffix in (".jpg", ".png"))
    return [Image.open(file).convert("RGB") for file in files]


def generate_field(rng, height, width, scale):
    """Return a smooth random color field. At 16 x 16 and a `scale` of 1, it resembles the tests' images."""
    layers = (
        weight * scale * ndimage.gaussian_filter(rng.normal(size=(height, width, channels)), (sigma, sigma, 0))
        for weight, sigma, channels in ((220, 3 * scale, 3), (110, scale, 1))
    )
    return Image.fromarray(np.clip(128 + sum(layers), 0, 255).astype(np.uint8))


def crop_randomly(rng, image):
    """Keep 60-95% of each side, anywhere. Half of the crops are resized, half mirrored, and half saved as JPEG."""
    width, height = (round(side * rng.uniform(0.6, 0.95)) for side in image.size)
    left, top = rng.integers(image.width - width + 1), rng.integers(image.height - height + 1)
    crop = image.crop((left, top, left + width, top + height))
    if rng.random() < 0.5:
        scale = rng.uniform(0.5, 1.5) if width > 48 else rng.uniform(1, 2)
        crop = crop.resize((round(width * scale), round(height * scale)))
    if rng.random() < 0.5:
        crop = ImageOps.mirror(crop)
    if rng.random() < 0.5:
        crop.save(jpeg_buffer := io.BytesIO(), "JPEG", quality=int(rng.integers(75, 96)))
        crop = Image.open(jpeg_buffer).convert("RGB")
    return crop


def label_thumbnails(signatures):
    return label_near_duplicates(np.stack([signature.thumbnail for signature in signatures]))


def measure_accuracy(name, images):
    """Print a table row. Return the overviews of the original images that only the crop search links, by label."""
    rng, signatures = np.random.default_rng(1), [compute_signature(image) for image in images]
    thumbnail_labels, duplicate_labels = label_thumbnails(signatures), label_duplicates(signatures)
    source_rows = rng.permutation(len(images))[:CROP_COUNT]
    all_signatures = signatures + [compute_signature(crop_randomly(rng, images[row])) for row in source_rows]
    recalls = [
        (labels[len(images) :] == labels[source_rows]).mean()
        for labels in (label_thumbnails(all_signatures), label_duplicates(all_signatures))
    ]
    link_count = len(set(thumbnail_labels)) - len(set(duplicate_labels))
    print(f"| {name} | {len(images):,} | {len(source_rows)} | {recalls[0]:.1%} | {recalls[1]:.1%} | {link_count} |")
    group_masks = (duplicate_labels == label for label in set(duplicate_labels))
    new_group_masks = [mask for mask in group_masks if len(set(thumbnail_labels[mask])) > 1]
    return [[signatures[row].overview for row in np.flatnonzero(mask)] for mask in new_group_masks]


def measure_scale(count):
    """Time both searches on `count` images, of which one in a hundred is a crop of the next."""
    rng = np.random.default_rng(0)
    signatures = []
    while len(signatures) < count:
        image = generate_field(rng, 32, 48, 2)
        if len(signatures) % 100 == 0:
            signatures.append(compute_signature(crop_randomly(rng, image)))
        signatures.append(compute_signature(image))
    for search in (label_thumbnails, label_duplicates):
        start_time = time.process_time()
        labels = search(signatures)
        seconds = time.process_time() - start_time
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        crop_count = (labels[::100] == labels[1::100]).sum()
        print(
            f"{search.__name__}: {seconds:.0f} s of CPU, peak {megabytes:.0f} MB, {crop_count} of "
            f"{count // 100} crops, {count - len(set(labels)) - crop_count} other links",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(dest="command", required=True)
    accuracy, scale = commands.add_parser("accuracy"), commands.add_parser("scale")
    accuracy.add_argument("sets", nargs="*", type=Path)
    accuracy.add_argument("--pairs", type=Path, help="save the linked original images here")
    scale.add_argument("count", type=int, help="a multiple of 100")
    arguments = parser.parse_args()
    if arguments.command == "scale":
        measure_scale(arguments.count)
        return

    rng, linked_overviews = np.random.default_rng(2), []
    print("| Set | Images | Crops | Recall of thumbnails | Recall | Additional matches among the originals |")
    for path in arguments.sets:
        images = read_images(path)
        linked_overviews += measure_accuracy(path.stem, images[len(images) // 2 :])
    for height, width, field_scale in ((16, 16, 1), (32, 48, 2)):
        fields = [generate_field(rng, height, width, field_scale) for _ in range(5000)]
        linked_overviews += measure_accuracy(f"random fields, {width} x {height}", fields)
    if arguments.pairs and linked_overviews:
        grid = Image.new("RGB", (32 * len(linked_overviews), 32 * max(map(len, linked_overviews))))
        for column, overviews in enumerate(linked_overviews):
            grid.paste(Image.fromarray(np.vstack(overviews)), (32 * column, 0))
        grid.save(arguments.pairs)


if __name__ == "__main__":
    main()
