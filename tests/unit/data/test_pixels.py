"""Image decoding, and preprocessing that matches each trainer."""

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

import noiseprobe
from noiseprobe import InputError
from tests.support import stock, tiny
from tests.support.loaders import load_image, preprocess_image

CAT = photos.chelsea()  # 451 x 300


@pytest.fixture
def cat_path(tmp_path):
    Image.fromarray(CAT).save(tmp_path / "cat.png")
    return tmp_path / "cat.png"


@pytest.mark.parametrize(
    ("trainer", "resampling"),
    [("diffusers-text-to-image", Image.Resampling.LANCZOS), ("diffusers-dreambooth", Image.Resampling.BILINEAR)],
)
def test_preprocessor_matches_diffusers_scripts(cat_path, trainer, resampling):
    """torchvision's Resize truncates the long side (451 * 64 / 300 = 96.2), and CenterCrop starts at (96 - 64) / 2."""
    expected = np.asarray(Image.fromarray(CAT).resize((96, 64), resampling))
    assert np.array_equal(preprocess_image(cat_path, 64, trainer=trainer), expected[:, 16:80])
    assert np.array_equal(preprocess_image(cat_path, "32x64", trainer=trainer), expected[:, 32:64])


def test_kohya_preprocessor_uses_area_filter_and_nearest_bucket(cat_path):
    expected = cv2.resize(CAT, (96, 64), interpolation=cv2.INTER_AREA)
    assert np.array_equal(preprocess_image(cat_path, "64x64,88x64,64x88", trainer="kohya"), expected[:, 4:92])


def test_kohya_preprocessor_only_crops_small_image_when_bucket_step_is_set(cat_path):
    assert np.array_equal(preprocess_image(cat_path, 512, trainer="kohya", bucket_step=64), CAT[22:278, 1:449])
    assert preprocess_image(cat_path, 256, trainer="kohya", bucket_step=64).shape == (192, 256, 3)


@pytest.mark.parametrize(("trainer", "quarter_turns"), [("diffusers-text-to-image", -1), ("kohya", 0)])
def test_exif_rotation_follows_trainer(tmp_path, trainer, quarter_turns):
    pixels, exif = tiny.generate_images(1, 0)[0], Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(preprocess_image(tmp_path / "a.png", 16, trainer=trainer), np.rot90(pixels, quarter_turns))


@pytest.mark.parametrize(
    ("image", "name", "expected_color"),
    [
        (Image.fromarray(np.full((4, 4), 30_000, np.uint16)), "a.png", (117, 117, 117)),
        (Image.new("RGBA", (4, 4), (10, 20, 30, 0)), "a.png", (10, 20, 30)),
        (Image.new("L", (4, 4), 90), "a.png", (90, 90, 90)),
        (Image.new("RGB", (4, 4), (255, 0, 0)).convert("P"), "a.gif", (255, 0, 0)),
        (Image.new("CMYK", (4, 4), (255, 0, 0, 0)), "a.tif", (0, 255, 255)),
        (Image.new("RGB", (4, 4), (200, 100, 50)), "a.webp", (200, 100, 50)),
        (Image.new("RGB", (4, 4), (200, 100, 50)), "a.avif", (200, 100, 50)),
        (Image.new("RGB", (8064, 6048), (200, 100, 50)), "phone.jpg", (200, 100, 50)),
    ],
    ids=["16-bit", "alpha", "grayscale", "palette", "cmyk", "webp", "avif", "48-megapixel"],
)
def test_open_image_converts_common_formats_to_rgb(tmp_path, image, name, expected_color):
    image.save(tmp_path / name)
    assert load_image(tmp_path / name).getpixel((0, 0)) == pytest.approx(
        expected_color, abs=0 if name[-3:] == "png" else 2
    )


def test_open_image_returns_first_mpo_frame(tmp_path):
    first_frame, second_frame = (Image.new("RGB", (8, 8), color) for color in ("#202020", "#e0e0e0"))
    first_frame.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[second_frame])
    assert load_image(tmp_path / "a.jpg").getpixel((0, 0)) == (32, 32, 32)


def test_open_image_rejects_extreme_aspect_ratio(tmp_path):
    """Resizing this image to cover a bucket would allocate gigabytes."""
    Image.new("L", (60_000, 1)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="at most 64:1"):
        load_image(tmp_path / "a.png")


def test_audit_scores_each_image_in_its_bucket(audit, read_scores, sd1, tmp_path):
    images = [
        image[:16] if index % 2 else image[:, :16]
        for index, image in enumerate(tiny.generate_images(8, seed=7, size=24))
    ]
    captions = tiny.generate_captions(8, 7)
    audit(sd1, members=tiny.write_dataset(tmp_path / "m", images, captions), attack="probe", resolution="24x16,16x24")
    expected = stock.compute_probe_scores(
        stock.load_pipeline(sd1.base), stock.load_pipeline(sd1.target), images, captions, 20, 20
    )
    assert read_scores("probe")[:8] == pytest.approx(expected, abs=1e-4)


def test_audit_uses_resolution_and_trainer_recorded_by_finetune(audit, sd1, tmp_path):
    settings = {"resolution": "24x16", "trainer": "diffusers-dreambooth"}
    target = noiseprobe.finetune(base=sd1.base, data=sd1.members, out=tmp_path / "t", steps=2, **settings)
    assert stock.load_pipeline(target)("fox", num_inference_steps=2).images[0].size == (24, 16)
    assert settings.items() <= audit(sd1, target=target, attack="loss-ratio").provenance["settings"].items()
    kohya_result = audit(sd1, target=target, attack="loss-ratio", trainer="kohya")
    assert any("Omit --trainer" in reason for reason in kohya_result.reasons)
