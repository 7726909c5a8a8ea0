"""Crops count as duplicates, in every command that looks for duplicates."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data as photos

import noiseprobe
from noiseprobe.data.duplicates.near_duplicates import label_near_duplicates
from noiseprobe.data.duplicates.signatures import compute_signature, label_duplicates
from tests.support import tiny

CROP_BOXES = [(0, 0, 0.6, 0.6), (0.33, 0.27, 0.98, 0.94), (0, 0.14, 1, 0.77), (0.25, 0, 1, 1), (0.05, 0.05, 0.95, 0.95)]


def crop_image(image, box):
    return image.crop([round(edge * side) for edge, side in zip(box, image.size * 2, strict=True)])


def label_images(images):
    return label_duplicates([compute_signature(image) for image in images])


def generate_images(count, seed, size=32):
    return [Image.fromarray(pixels) for pixels in tiny.generate_images(count, seed, size)]


def write_images(directory, images):
    return tiny.write_dataset(directory, [np.asarray(image) for image in images])


@pytest.mark.parametrize("box", CROP_BOXES)
def test_label_duplicates_finds_crop_when_resized_mirrored_or_reencoded(box):
    originals = [Image.fromarray(pixels).reduce(2) for pixels in (photos.chelsea(), photos.astronaut())]
    cat, astronaut = (crop_image(image, box) for image in originals)
    cat.save(jpeg_file := io.BytesIO(), "JPEG", quality=60)
    for crops in ([Image.open(jpeg_file), ImageOps.mirror(astronaut)], [cat.resize((64, 64)), astronaut.reduce(2)]):
        labels = label_images([*originals, *crops])
        assert labels[0] == labels[2] != labels[1] == labels[3]


def test_label_duplicates_merges_nothing_when_there_are_no_crops():
    faces = [Image.fromarray((face * 255).astype(np.uint8)).convert("RGB") for face in photos.lfw_subset()[:100]]
    ramp = np.tile(np.linspace(0, 1, 64), (64, 1))
    simple_patterns = [ramp, ramp**2, ramp.T * ramp, ramp > 0.3, ramp > 0.5, ramp * 0]
    images = [*faces, *generate_images(600, 0, size=16), *generate_images(100, 1)]
    images += [Image.fromarray((255 * pixels).astype(np.uint8)).convert("RGB") for pixels in simple_patterns]
    signatures = [compute_signature(image) for image in images]
    expected_labels = label_near_duplicates(np.stack([signature.thumbnail for signature in signatures]))
    assert label_duplicates(signatures).tolist() == expected_labels.tolist()


def test_label_duplicates_is_independent_of_order_and_chunk_size(monkeypatch):
    originals = generate_images(20, 0)
    images = originals + [crop_image(image, CROP_BOXES[index % 5]) for index, image in enumerate(originals)]
    forward_labels = label_images(images)
    monkeypatch.setattr("noiseprobe.data.duplicates.crop_search.CHUNK_IMAGES", 7)
    monkeypatch.setattr("noiseprobe.data.duplicates.crop_search.MAX_PRODUCT_SIZE", 1)
    for labels in (forward_labels, label_images(images[::-1])[::-1]):
        assert labels[:20].tolist() == labels[20:].tolist()
        assert len(set(labels)) == 20


def test_split_keeps_crops_together_and_inspect_agrees(tmp_path):
    originals = generate_images(16, 0)
    crops = [crop_image(image, CROP_BOXES[1]) for image in originals]
    result = noiseprobe.split(write_images(tmp_path / "data", originals + crops), out=tmp_path / "out")
    members, holdout = (
        {int(path.stem) % 16 for path in directory.iterdir()} for directory in (result.members, result.holdout)
    )
    assert (len(members | holdout), members & holdout) == (16, set())
    assert noiseprobe.inspect(members=result.members, holdout=result.holdout).problems == []
    leaky_split = {"members": write_images(tmp_path / "a", originals), "holdout": write_images(tmp_path / "b", crops)}
    assert "16 of the holdout images" in noiseprobe.inspect(**leaky_split).problems[0]


def test_duplicate_control_fails_when_either_dataset_has_crop(audit, ddpm, tmp_path):
    members, holdout = generate_images(6, 1), generate_images(6, 2)
    holdout[0], members[1] = crop_image(members[0], CROP_BOXES[1]), crop_image(holdout[1], CROP_BOXES[2])
    datasets = {"members": write_images(tmp_path / "a", members), "holdout": write_images(tmp_path / "b", holdout)}
    (control,) = (
        control for control in audit(ddpm, **datasets, attack="loss-ratio").controls if control.name == "no-duplicates"
    )
    assert (control.held, control.detail[:23]) == (False, "2 of the holdout images")
    assert "<td>001.png</td><td>001.png</td>" in (tmp_path / "out" / "gallery.html").read_text()


def test_audit_excludes_auxiliary_crops_of_audited_images(audit, ddpm, tmp_path):
    members = generate_images(8, 1)
    auxiliary = write_images(
        tmp_path / "aux", [crop_image(image, CROP_BOXES[1]) for image in members[1:]] + generate_images(3, 5)
    )
    with pytest.raises(noiseprobe.InputError, match="that are not audited, and has 3"):
        audit(ddpm, members=write_images(tmp_path / "members", members), aux=auxiliary, attack="gd")
