"""The control on blank inputs: blank sets prevent a pass, and dark or low-contrast sets do not."""

import numpy as np
import pytest

import noiseprobe
from tests.support import tiny
from tests.support.controls import LENIENT_SETTINGS, get_failed_controls


def generate_pixels(seed, count=24):
    return tiny.generate_images(count, seed, size=32)


def convert_to_12_bits(pixels):
    return pixels[..., 0].astype(np.uint16) << 4


def add_hot_pixel(pixels):
    pixels[:, 0, 0] = 65535
    return pixels


def inspect_sets(tmp_path, members, holdout):
    sets = {"members": members, "holdout": holdout}
    return noiseprobe.inspect(**{name: tiny.write_dataset(tmp_path / name, images) for name, images in sets.items()})


@pytest.mark.parametrize(
    ("convert", "cause"),
    [
        (convert_to_12_bits, "16-bit files"),
        (lambda pixels: convert_to_12_bits(pixels) + 31_000, "16-bit files"),
        (lambda pixels: add_hot_pixel(convert_to_12_bits(pixels)), "16-bit files"),
        (lambda pixels: np.concatenate([pixels * 0, pixels[..., :1]], axis=-1), "transparent images"),
        (lambda pixels: np.stack([pixels[..., 0] * 0 + 255, pixels[..., 0]], axis=-1), "transparent images"),
        (lambda pixels: pixels >> 4, "nearly black"),
        (lambda pixels: pixels // 64 + 200, "nearly uniform in color"),
    ],
    ids=["12-bit", "12-bit with offset", "12-bit with hot pixel", "RGBA", "LA", "black", "uniform"],
)
def test_inspect_reports_cause_of_blank_set(tmp_path, convert, cause):
    (message,) = inspect_sets(tmp_path, generate_pixels(1), convert(generate_pixels(2))).problems
    assert f"24 of 24 holdout images are blank or nearly blank as decoded: 24 are {cause}" in message


@pytest.mark.parametrize(
    "convert",
    [
        lambda pixels: pixels // 8,
        lambda pixels: pixels // 12 + 120,
        lambda pixels: np.where(pixels > 200, pixels, 0),
        lambda pixels: pixels[..., 0].astype(np.uint16) << 6,
        lambda pixels: np.concatenate([pixels, pixels[..., :1]], axis=-1),
    ],
    ids=["dark", "faint", "sparse", "14-bit", "transparent"],
)
def test_inspect_accepts_dark_and_low_contrast_sets(tmp_path, convert):
    assert inspect_sets(tmp_path, convert(generate_pixels(1)), convert(generate_pixels(2))).problems == []


def test_blank_inputs_prevent_pass_only_above_max_fraction(audit, ddpm, train_briefly, tmp_path):
    def audit_sets(name, convert):
        sets = {
            set_name: tiny.write_dataset(tmp_path / name / set_name, convert(tiny.generate_images(40, seed)))
            for set_name, seed in (("members", 21), ("holdout", 22))
        }
        return audit(train_briefly(ddpm, **sets), **LENIENT_SETTINGS, attack="loss-ratio")

    blank_result = audit_sets("black", lambda pixels: pixels >> 4)
    assert blank_result.verdict == "inconclusive"
    assert "40 of 40 members are blank" in get_failed_controls(blank_result)["inputs-not-blank"]
    # The same black image occurs twice in each set.
    mostly_valid_result = audit_sets("few", lambda pixels: np.concatenate([pixels[:2] * 0, pixels[2:]]))
    assert mostly_valid_result.verdict == "pass", mostly_valid_result.reasons


def test_audit_rejects_blank_auxiliary_set(audit, ddpm, tmp_path):
    auxiliary = tiny.write_dataset(tmp_path / "aux", generate_pixels(3) >> 4)
    with pytest.raises(noiseprobe.InputError, match="24 of 24 auxiliary images are blank"):
        audit(ddpm, aux=auxiliary, attack="gd")
