"""Near-duplicate labels, and the units that they form."""

import io

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from skimage import data as photos

from noiseprobe.data.duplicates.near_duplicates import create_thumbnail, join_units, label_near_duplicates


def test_label_near_duplicates_groups_copies_but_not_different_faces(monkeypatch):
    monkeypatch.setattr("noiseprobe.data.duplicates.near_duplicates.BLOCK_SIZE", 16)  # several blocks
    faces = [Image.fromarray((face * 255).astype(np.uint8)).convert("RGB") for face in photos.lfw_subset()[:100]]
    cat, jpeg_file = Image.fromarray(photos.chelsea()), io.BytesIO()
    cat.save(jpeg_file, "JPEG", quality=50)
    copies = [
        cat,
        Image.open(jpeg_file),
        cat.reduce(3),
        ImageOps.mirror(cat),
        ImageEnhance.Brightness(cat).enhance(1.2),
    ]
    uniform_images = [Image.new("RGB", (9, 9), color) for color in ("red", "red", "blue")]
    labels = label_near_duplicates(np.stack([create_thumbnail(image) for image in (*faces, *copies, *uniform_images)]))
    assert len(set(labels[:100])) == 100
    assert len(set(labels[100:105])) == 1
    assert labels[105] == labels[106]
    assert len(set(labels)) == 103


def test_join_units_links_duplicates_and_groups_transitively():
    units = join_units(np.array([0, 1, 1, 2, 3, 4]), ["ann", "ANN", "bob", "bob", None, None])
    assert len({*units[:4]}) == 1
    assert len({*units}) == 3
