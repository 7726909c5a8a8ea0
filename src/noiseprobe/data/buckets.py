"""The trainers' rules for an image's bucket, and for the size to which it is resized before the crop."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from noiseprobe.config.sizes import Size
from noiseprobe.config.trainers import BucketRule, Rounding
from noiseprobe.errors import InputError

FIXED_ASPECTS = (1, 1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4)
ROUNDING_FUNCTIONS: dict[Rounding, Callable[[float], int]] = {
    "floor": math.floor,
    "half-up": lambda length: int(length + 0.5),
    "half-even": round,
    "ceil": math.ceil,
}


class BucketFit(NamedTuple):
    bucket: Size
    resized: Size  # covers `bucket`


def fit_nearest_bucket(size: Size, buckets: Sequence[Size], rounding: Rounding) -> BucketFit:
    """Return the bucket with the nearest aspect ratio, and the smallest size at which the image covers it."""
    bucket = min(buckets, key=lambda other: (other != size, abs(other.width / other.height - size.width / size.height)))
    is_wider = size.width * bucket.height > size.height * bucket.width
    bucket_side, image_side = (bucket.height, size.height) if is_wider else (bucket.width, size.width)
    return BucketFit(bucket, Size(*(ROUNDING_FUNCTIONS[rounding](bucket_side * side / image_side) for side in size)))


def list_area_buckets(area: int, step: int, min_side: int, max_side: int) -> list[Size]:
    """Return the buckets of kohya's `enable_bucket`: for each width, the tallest one within `area`, and its mirror."""
    square_side = math.isqrt(area) // step * step
    widths = range(max(step, min_side // step * step), max_side + step, step)
    sizes = [Size(width, min(widths[-1], area // width // step * step)) for width in widths]
    return [Size(square_side, square_side)] + [
        bucket for size in sizes if size.height >= widths[0] for bucket in (size, Size(*size[::-1]))
    ]


def _fit_without_upscaling(size: Size, max_area: int, step: int) -> BucketFit:
    """kohya's `bucket_no_upscale`: shrink until one side is a multiple of `step`, and crop the other to a multiple."""

    def floor_to_step(length: float) -> int:
        return max(step, int(length + 0.5) // step * step)

    aspect = size.width / size.height
    if math.prod(size) > max_area:
        width, height = floor_to_step(math.sqrt(max_area * aspect)), floor_to_step(math.sqrt(max_area / aspect))
        aspect_from_width = width / floor_to_step(width / aspect)
        aspect_from_height = floor_to_step(height * aspect) / height
        if abs(aspect_from_width - aspect) < abs(aspect_from_height - aspect):
            size = Size(width, int(width / aspect + 0.5))
        else:
            size = Size(int(height * aspect + 0.5), height)
    if min(size) < step:
        raise InputError(f"at {size.width}x{size.height}, a side is shorter than the bucket step ({step})")
    return BucketFit(Size(floor_to_step(size.width), floor_to_step(size.height)), size)


def _fit_nearest_area(size: Size, max_area: int, step: int) -> BucketFit:
    """ai-toolkit: shrink to `max_area`, then round each side up or down, whichever changes the area least."""
    area = min(math.prod(size), max_area)
    step_counts = [side * (area / math.prod(size)) ** 0.5 / step for side in size]
    neighbors = product(*((math.floor(count) * step, math.ceil(count) * step) for count in step_counts))
    bucket = min(
        (Size(*sides) for sides in neighbors if 0 < math.prod(sides) <= max_area),
        key=lambda neighbor: abs(math.prod(neighbor) - area),
        default=Size(*(max(1, math.floor(count)) * step for count in step_counts)),
    )
    # The rounding error of this quotient can add a pixel to the side that fits exactly, as it does in training.
    scale = max(bucket.width / size.width, bucket.height / size.height)
    return BucketFit(bucket, Size(*(math.ceil(side * scale) for side in size)))


def _fit_fixed_aspect(size: Size, area: int, step: int) -> BucketFit:
    """OneTrainer: among the buckets of FIXED_ASPECTS and their mirrors, the one with the nearest height / width."""
    wide_buckets = [_round_bucket(math.sqrt(area), aspect, step) for aspect in FIXED_ASPECTS]
    bucket = min(
        (*wide_buckets, *(Size(*wide_bucket[::-1]) for wide_bucket in wide_buckets)),
        key=lambda other: abs(other.height / other.width - size.height / size.width),
    )
    return fit_nearest_bucket(size, [bucket], "half-even")


def _fit_rounded_aspect(size: Size, area: int, step: int) -> BucketFit:
    """SimpleTuner: the image's aspect ratio to two decimals, with each side rounded to the nearest multiple."""
    aspect = size.width / size.height
    bucket = _round_bucket(_round_bucket(math.sqrt(area), 1, step).width, round(aspect, 2), step)
    is_tall = bucket.width < bucket.height
    width = bucket.width if is_tall else int(bucket.height * aspect)
    height = int(bucket.width / aspect) if is_tall else bucket.height
    if width < bucket.width:
        width, height = bucket.width, height + int((bucket.width - width) / aspect)
    elif height < bucket.height:
        width, height = width + int((bucket.height - height) * aspect), bucket.height
    return BucketFit(bucket, Size(width, height))


def _round_bucket(square_side: float, aspect: float, step: int) -> Size:
    sides = square_side * math.sqrt(aspect), square_side / math.sqrt(aspect)
    return Size(*(max(1, round(side / step)) * step for side in sides))


# Each takes an image's size, the area of the training resolution, and the bucket step.
BUCKET_FUNCTIONS: dict[BucketRule, Callable[[Size, int, int], BucketFit]] = {
    "no-upscale": _fit_without_upscaling,
    "nearest-area": _fit_nearest_area,
    "fixed-aspects": _fit_fixed_aspect,
    "rounded-aspect": _fit_rounded_aspect,
}
