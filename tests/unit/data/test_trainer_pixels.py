"""Each trainer's buckets, filter and 16-bit values, HEIF photos, and the formats that are refused."""

import cv2
import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image
from skimage import data as photos

from noiseprobe import InputError
from noiseprobe.config.sizes import Size
from noiseprobe.config.trainers import TRAINERS
from noiseprobe.data.bit_depth import FINETUNE_DEPTH_RULE, get_recorded_depth_rule
from noiseprobe.data.buckets import list_area_buckets
from noiseprobe.data.duplicates.signatures import compute_signature
from noiseprobe.data.preprocessing import ImagePreprocessor
from tests.support.loaders import load_image, preprocess_image

CAT = photos.chelsea()  # 451 x 300
EXIF_ORIENTATION = 274
DEEP_VALUES = [0, 100, 255, 256, 1000, 4095, 30_000, 65_535]


def save_image(path, pixels, orientation=1):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    return path


# SimpleTuner's rows are outputs of its `TrainingSample`. The others follow from the trainers' formulas.
@pytest.mark.parametrize(
    ("trainer", "resolution", "step", "size", "bucket", "resized"),
    [
        ("ai-toolkit", 1024, 32, (4000, 3000), (1152, 896), (1195, 897)),
        ("ai-toolkit", 1024, 16, (500, 300), (496, 304), (507, 304)),
        ("onetrainer", 1024, 64, (4000, 3000), (1152, 896), (1195, 896)),
        ("onetrainer", 512, 8, (300, 500), (384, 680), (408, 680)),
        ("simpletuner", 256, 64, (761, 421), (320, 192), (347, 192)),
        ("simpletuner", 768, 64, (570, 842), (640, 960), (650, 960)),
        ("simpletuner", 768, 64, (772, 219), (1472, 384), (1472, 417)),
    ],
)
def test_bucket_follows_trainer(trainer, resolution, step, size, bucket, resized):
    preprocessor = ImagePreprocessor((Size(resolution, resolution),), trainer, bucket_step=step)
    transformation = preprocessor.compute_transformation(Size(*size))
    assert (transformation.bucket, transformation.resized) == (bucket, resized)


@pytest.mark.parametrize("trainer", ["ai-toolkit", "onetrainer", "simpletuner"])
def test_resized_image_covers_bucket(trainer):
    preprocessor = ImagePreprocessor((Size(512, 512),), trainer, bucket_step=64)
    for width, height in np.random.default_rng(0).integers(40, 2500, (2000, 2)).tolist():
        _, resized, bucket, _ = preprocessor.compute_transformation(Size(width, height))
        assert all(0 < side <= other and side % 64 == 0 for side, other in zip(bucket, resized, strict=True))


def test_area_buckets_match_kohya_defaults():
    tall_buckets = {(256, 1024), (320, 768), (384, 640), (448, 576), (512, 512)}
    tall_buckets |= {(256, 832), (256, 896), (256, 960), (320, 704)}
    assert set(list_area_buckets(512**2, 64, 256, 1024)) == tall_buckets | {size[::-1] for size in tall_buckets}


def test_onetrainer_pixels_match_antialiased_torch_resize(tmp_path):
    tensor = torch.tensor(CAT).permute(2, 0, 1)[None].float()
    expected = torch.nn.functional.interpolate(tensor, (106, 160), mode="bilinear", antialias=True)[..., 1:105, :]
    pixels = preprocess_image(save_image(tmp_path / "a.png", CAT), 128, trainer="onetrainer", bucket_step=8)
    assert pixels.shape[:2] == (104, 160)
    assert np.abs(pixels - expected[0].permute(1, 2, 0).numpy()).max() <= 1


def test_ai_toolkit_rotates_and_resizes_bicubically(tmp_path):
    path = save_image(tmp_path / "a.png", np.rot90(CAT), orientation=6)
    expected = np.asarray(Image.fromarray(CAT).resize((169, 112), Image.Resampling.BICUBIC))[:, 12:156]
    assert np.array_equal(preprocess_image(path, 128, trainer="ai-toolkit", bucket_step=16), expected)


def test_simpletuner_stretches_unrotated_pixels_to_upright_bucket(tmp_path):
    path = save_image(tmp_path / "a.png", np.rot90(CAT), orientation=6)
    expected = cv2.resize(np.rot90(CAT), (320, 213), interpolation=cv2.INTER_LINEAR)[10:202]
    assert np.array_equal(preprocess_image(path, 256, trainer="simpletuner", bucket_step=64), expected)


@pytest.mark.parametrize("trainer", TRAINERS)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_values_follow_trainer(tmp_path, trainer, suffix):
    path = save_image(tmp_path / f"a{suffix}", np.array([DEEP_VALUES] * 8, np.uint16))
    is_scaled = trainer == "simpletuner" or (trainer, suffix) == ("onetrainer", ".png")
    expected = [0, 0, 1, 1, 4, 16, 117, 255] if is_scaled else np.asarray(Image.open(path).convert("RGB"))[0, :, 0]
    assert np.array_equal(preprocess_image(path, 8, trainer=trainer)[0, :, 0], expected)


@pytest.mark.parametrize("offset", [0, 31_000])
def test_finetune_stretches_12_bit_scan_unless_record_predates_it(tmp_path, offset):
    gray = np.linspace(0, 255, 64 * 64).reshape(64, 64).astype(np.uint8)
    values = (gray.astype(np.uint16) << 4) + offset
    values[0, 0] = 65_535  # a hot pixel
    path = save_image(tmp_path / "a.png", values)
    stretched, truncated = (
        preprocess_image(path, 64, depth_rule=get_recorded_depth_rule(record))[..., 0]
        for record in ({"depth_rule": FINETUNE_DEPTH_RULE}, {"format_version": 1})
    )
    assert np.abs(stretched.astype(int) - gray)[1:].max() <= 2
    assert np.array_equal(truncated, values >> 8)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"trainer": "kohya"}, "clipped"), ({"trainer": "simpletuner"}, "16-bit"), ({"depth_rule": "window"}, None)],
)
def test_12_bit_scan_is_blank_if_trainer_loses_its_values(tmp_path, settings, cause):
    image = load_image(save_image(tmp_path / "a.png", CAT[..., 2].astype(np.uint16) << 4))
    assert compute_signature(image, ImagePreprocessor((Size(8, 8),), **settings)).blank_cause == cause


@pytest.mark.parametrize("trainer", ["diffusers-dreambooth", "kohya"])
@pytest.mark.parametrize("mode", ["RGB", "RGB;16"])
def test_heif_photo_is_decoded_upright(tmp_path, trainer, mode):
    upright, exif = CAT[100:164, 200:296], Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    stored = np.rot90(upright) if mode == "RGB" else np.rot90(upright).astype(np.uint16) * 257
    photo = pillow_heif.from_bytes(mode, (64, 96), stored.tobytes())
    photo.save(tmp_path / "a.HEIC", quality=-1, chroma=444, exif=exif.tobytes())
    assert np.abs(preprocess_image(tmp_path / "a.HEIC", "96x64", trainer=trainer).astype(int) - upright).max() <= 3


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.NEF", "camera raw .*darktable-cli"), ("a.dcm", "DICOM .*dcm2pnm"), ("a.jxl", "JPEG XL .*djxl")],
)
def test_unsupported_format_is_refused_by_name(tmp_path, name, message):
    Image.new("RGB", (8, 8)).save(tmp_path / name, "TIFF")  # like the thumbnail of a raw file
    with pytest.raises(InputError, match=message):
        load_image(tmp_path / name)
