"""The search for copies, on photographs."""

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageOps

from noiseprobe.extraction.planting import ALTERATIONS
from noiseprobe.extraction.similarity import create_thumbnails, find_nearest_samples
from noiseprobe.extraction.thresholds import MAX_NEAR_DISTANCE, compute_thresholds

PHOTO_NAMES = ("astronaut", "chelsea", "coffee", "rocket", "camera", "coins")


@pytest.fixture(scope="module")
def photos():
    return [
        ImageOps.fit(Image.fromarray(getattr(skimage.data, name)()).convert("RGB"), (128, 128)) for name in PHOTO_NAMES
    ]


@pytest.fixture(scope="module")
def faces():
    """Aligned portraits of different people, which share their coarse layout."""
    return create_thumbnails(np.repeat(255 * skimage.data.lfw_subset()[:100, ..., None], 3, axis=3).astype(np.uint8))


def convert_to_thumbnails(images):
    return create_thumbnails(np.asarray(image.convert("RGB")) for image in images)


def compute_default_thresholds(images, labels=None):
    return compute_thresholds(images, np.arange(len(images)) if labels is None else labels, np.ones(len(images))).copy


COPY_FUNCTIONS = ALTERATIONS | {
    "grayscale": lambda image, _: image.convert("L"),
    "negative": lambda image, _: ImageOps.invert(image),
    "shifted": lambda image, _: image.transform(image.size, Image.Transform.AFFINE, (1, 0, 12, 0, 1, 0)),
    "half size": lambda image, _: image.reduce(2),
    "mirrored crop of a fifth": lambda image, _: ImageOps.mirror(image.crop((16, 10, 118, 112))),
}


@pytest.mark.parametrize("name", COPY_FUNCTIONS)
def test_altered_copy_is_found_among_other_samples(photos, faces, name):
    rng, images = np.random.default_rng(0), convert_to_thumbnails(photos)
    samples = np.concatenate([faces, convert_to_thumbnails(COPY_FUNCTIONS[name](photo, rng) for photo in photos)])
    nearest = find_nearest_samples(images, samples)
    assert nearest.indices.tolist() == list(range(len(faces), len(samples)))
    assert (nearest.distances < compute_default_thresholds(images)).all()


def test_other_portraits_are_not_copies(faces):
    members, others = faces[:12], faces[12:]
    assert not (find_nearest_samples(members, others).distances < compute_default_thresholds(members)).any()


def test_threshold_follows_similar_members_and_base_but_not_duplicates(photos):
    """Each variant blends the first photo with another, like a new shot of one scene."""
    variants = [Image.blend(photos[0], photo, 0.4) for photo in photos[1:4]]
    images, new_picture = convert_to_thumbnails(variants[:2]), convert_to_thumbnails(variants[2:])
    distances = find_nearest_samples(images, new_picture).distances
    assert (compute_default_thresholds(images) < distances).all() and (distances < MAX_NEAR_DISTANCE).all()

    duplicate_labels = np.zeros(2, int)
    assert compute_default_thresholds(images, duplicate_labels).tolist() == [MAX_NEAR_DISTANCE] * 2
    assert (compute_thresholds(images, duplicate_labels, base_distances=distances).near_copy < distances).all()


def test_blank_image_has_no_copy_and_is_none(photos):
    images = convert_to_thumbnails([Image.new("RGB", (64, 64), "gray"), photos[0]])
    assert find_nearest_samples(images, images[:1]).distances == pytest.approx([1, 1])


def test_result_does_not_depend_on_batches(faces, monkeypatch):
    expected = find_nearest_samples(faces[:5], faces[5:40])
    monkeypatch.setattr("noiseprobe.extraction.similarity.MAX_BATCH_IMAGES", 2)
    actual = find_nearest_samples(faces[:5], faces[5:40])
    assert actual.indices.tolist() == expected.indices.tolist()
    assert actual.distances == pytest.approx(expected.distances, abs=1e-4)
