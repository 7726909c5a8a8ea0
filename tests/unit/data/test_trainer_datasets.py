"""The images and captions that each trainer reads from a directory, a dataset.toml or kohya's metadata."""

import json
import tomllib
from itertools import count

import pytest
from PIL import Image

import noiseprobe
from noiseprobe import InputError
from noiseprobe.config.spec import InspectionSpec
from noiseprobe.data.kohya_subsets import apply_subset
from noiseprobe.data.readers.caption_settings import CaptionSettings
from noiseprobe.data.readers.captions import attach_captions
from noiseprobe.data.readers.datasets import read_dataset
from noiseprobe.errors import ErrorCollector
from noiseprobe.models.formats.metadata import TrainingMetadata
from noiseprobe.models.preprocessing import fill_from_dataset_config
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.steps.inputs.validation import validate_inputs
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE
from tests.support import tiny
from tests.support.loaders import load_dataset

SEEDS = count()
CONFIG = """
[general]
caption_extension = ".cap"
caption_prefix = "general"

[[datasets]]
resolution = [24, 16]
caption_suffix = "end"
  [[datasets.subsets]]
  image_dir = "cats"
  class_tokens = "cat"
  conditioning_data_dir = "edges"
  [[datasets.subsets]]
  image_dir = 'C:\\training\\dogs'
  caption_prefix = "own"
  [[datasets.subsets]]
  image_dir = "/missing/generic"
  is_reg = true

[[datasets]]
  [[datasets.subsets]]
  image_dir = "birds"
  metadata_file = "birds.json"
"""
CONFIG_FILES = {
    **dict.fromkeys(["cats/a.png", "cats/b.png", "cats/old/c.png", "edges/a.png", "dogs/a.png", "birds/a.png"]),
    **{"cats/a.cap": "tabby", "cats/b.txt": "unread", "dogs/a.cap": "pug", "dataset.toml": CONFIG},
    "birds.json": json.dumps({"a": {"caption": "owl", "tags": "night"}}),
}
CONFIG_CAPTIONS = {
    "birds/a.png": "general owl,night",
    "cats/a.png": "general tabby end",
    "cats/b.png": "general cat end",
    "dogs/a.png": "own pug end",
}


def write_files(root, files):
    """Write each text, and a new image for each name without one."""
    for name, text in files.items() if isinstance(files, dict) else dict.fromkeys(files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.fromarray(tiny.generate_images(1, next(SEEDS))[0]).save(root / name)
        else:
            (root / name).write_text(text, encoding="utf-8")
    return root


def read_captions(location, trainer="kohya", header=(), prompt=None, column=None):
    errors = ErrorCollector()
    dataset = read_dataset(location, errors, trainer=trainer)
    settings = CaptionSettings(header, dataset.subsets)
    dataset = attach_captions(dataset, prompt, column, errors, trainer=trainer, settings=settings)
    errors.raise_if_any()
    return {entry.name: entry.caption for entry in dataset.entries}


def validate_datasets(**settings):
    errors = ErrorCollector()
    with DownloadCache() as downloads:
        inputs = validate_inputs(InspectionSpec.build(**settings), None, ModelResolver(downloads), errors)
    errors.raise_if_any()
    return inputs


@pytest.mark.parametrize(
    ("trainer", "text", "expected"),
    [
        ("kohya", " a,b \nc\n", "a,b"),
        ("ai-toolkit", "a,b\nc", "a, b\nc"),
        ("ai-toolkit", "", ""),
        ("onetrainer", "\n a,b \nc", "a,b"),
        ("simpletuner", "\na,b\nc", "a,b"),
    ],
)
def test_caption_file_follows_trainer(tmp_path, trainer, text, expected):
    files = {"a.png": None, "a.txt": text} | ({} if trainer == "kohya" else {"a.caption": "unread"})
    assert read_captions(write_files(tmp_path, files), trainer) == {"a.png": expected}


def test_trigger_word_is_inserted_once(tmp_path):
    files = dict.fromkeys(["a.png", "b.png", "c.png", "d.png"]) | {
        "a.txt": "a [trigger]",
        "b.txt": "b zq",
        "c.txt": "c",
    }
    captions = read_captions(write_files(tmp_path, files), "ai-toolkit", [{"trigger_word": "zq"}])
    assert list(captions.values()) == ["a zq", "b zq", "zq c", "zq "]
    with pytest.raises(InputError, match=r"no trigger word for \[trigger\]"):
        read_captions(tmp_path, "ai-toolkit")


def test_names_are_captions_only_if_trainer_reads_them(tmp_path):
    write_files(tmp_path, ["10_sks/red_fox.png"])
    with pytest.raises(InputError, match="--caption-column file_name"):
        read_captions(tmp_path, "simpletuner")
    assert read_captions(tmp_path, "simpletuner", column="file_name") == {"10_sks/red_fox.png": "red fox"}


def test_formats_that_trainer_does_not_read_are_skipped(tmp_path):
    write_files(tmp_path, ["a.bmp"])
    assert read_captions(tmp_path, "ai-toolkit", prompt="x").keys() == {"a.bmp"}
    assert read_captions(write_files(tmp_path, ["b.png"]), "ai-toolkit", prompt="x").keys() == {"b.png"}


@pytest.mark.parametrize(
    ("caption", "subset", "expected"),
    [
        ("a", {"caption_prefix": "p,", "caption_suffix": "s"}, "p, a s"),
        ("{a|b} {{c}}\nd", {"enable_wildcard": True, "caption_prefix": "p", "caption_suffix": "s"}, "p a {c}"),
        ("{a|b} ||| c;;;d", {"keep_tokens_separator": "|||", "secondary_separator": ";;;"}, "{a|b} ||| c,d"),
        ("a,|||b,c|||d", {"keep_tokens_separator": "|||", "shuffle_caption": True}, "a, b, c, d"),
        ("a. b;c", {"caption_separator": ".", "secondary_separator": ";", "caption_tag_dropout_rate": 0.1}, "a, b.c"),
    ],
)
def test_apply_subset_processes_caption_as_kohya(caption, subset, expected):
    assert apply_subset(caption, subset) == expected


def test_header_settings_apply_to_unnamed_directory_unless_ambiguous(tmp_path):
    write_files(tmp_path, {"holdout/a.png": None, "holdout/a.txt": "fox", "holdout/b.png": None})
    subset = {"image_dir": "members", "caption_prefix": "zq", "class_tokens": "dog", "keep_tokens_separator": [None]}
    header = [subset, {"image_dir": "reg", "is_reg": True}]
    assert list(read_captions(tmp_path, header=header).values()) == ["zq fox", "zq dog"]
    for prompt in ("fox", "zq fox"):
        assert set(read_captions(tmp_path, header=header, prompt=prompt).values()) == {"zq fox"}
    other_subset = subset | {"image_dir": "other", "caption_prefix": "xy"}
    with pytest.raises(InputError, match="holdout: the training subsets differ in caption_prefix"):
        read_captions(tmp_path, header=[subset, other_subset])
    assert (
        read_captions(tmp_path, header=[subset, other_subset | {"image_dir": "holdout"}])["holdout/a.png"] == "xy fox"
    )


@pytest.mark.parametrize("name", ["dataset.toml", ""])
def test_dataset_config_gives_images_and_captions(tmp_path, name):
    location = write_files(tmp_path, CONFIG_FILES) / name
    assert read_captions(location) == CONFIG_CAPTIONS
    assert dict(load_dataset(location).skipped).keys() == {"/missing/generic", "cats/old/c.png", "edges/a.png"}


def test_affix_in_header_and_config_is_applied_once(tmp_path):
    config = '[[datasets]]\n[[datasets.subsets]]\nimage_dir = "."\ncaption_prefix = "zq"\nclass_tokens = "dog"'
    write_files(tmp_path, {"a.png": None, "dataset.toml": config})
    for header_subset in ({"caption_prefix": "zq"}, {}):
        assert read_captions(tmp_path, header=[header_subset | {"image_dir": "img"}]) == {"a.png": "zq dog"}
    with pytest.raises(InputError, match="caption_prefix that differs"):
        read_captions(tmp_path, header=[{"image_dir": "img", "caption_prefix": "xy"}])


def test_members_config_applies_to_plain_holdout(tmp_path):
    config = '[[datasets]]\n[[datasets.subsets]]\nimage_dir = "."\ncaption_prefix = "zq"'
    files = {"a.png": None, "a.txt": "fox"}
    configured = write_files(tmp_path / "configured", files | {"dataset.toml": config})
    plain = write_files(tmp_path / "plain", files)
    datasets = validate_datasets(members=configured, holdout=plain).datasets
    assert [dataset.entries[0].caption for dataset in datasets.values()] == ["zq fox", "zq fox"]
    with pytest.raises(InputError, match="caption_prefix that differs"):
        validate_datasets(members=plain, holdout=configured)


def test_dataset_config_fills_unrecorded_preprocessing(tmp_path):
    config = "[general]\nresolution = 32\nenable_bucket = true\nbucket_reso_steps = 16\nmin_bucket_reso = 16\n"
    config += 'max_bucket_reso = 48\n[[datasets]]\n[[datasets.subsets]]\nimage_dir = "."'
    members = load_dataset(write_files(tmp_path, {"a.png": None, "dataset.toml": config}), captioned=False)
    metadata = fill_from_dataset_config(TrainingMetadata(), members)
    assert (metadata.trainer, metadata.resolution) == ("kohya", "16x48,32x32,48x16")
    assert fill_from_dataset_config(TrainingMetadata(trainer="kohya", resolution=8), members).resolution == 8


def test_split_keeps_config_captions_and_conditioning_images(tmp_path):
    result = noiseprobe.split(write_files(tmp_path / "data", CONFIG_FILES) / "dataset.toml", out=tmp_path / "out")
    assert read_captions(result.members) | read_captions(result.holdout) == CONFIG_CAPTIONS
    (side,) = [side for side in (result.members, result.holdout) if (side / "cats/a.png").exists()]
    subsets = [dataset["subsets"][0] for dataset in tomllib.loads((side / "dataset.toml").read_text())["datasets"]]
    assert {"image_dir": "cats", "conditioning_data_dir": "edges"} in subsets
    assert (side / "edges/a.png").exists()


@pytest.mark.parametrize("template", ["{}", "../outside", "config/../../outside"])
def test_config_cannot_leave_its_directory_in_download_or_pod(tmp_path, monkeypatch, template):
    def write_config(root):
        image_directory = template.format(write_files(root, ["outside/a.png"]) / "outside")
        config = f"[[datasets]]\n[[datasets.subsets]]\nimage_dir = '{image_directory}'\nclass_tokens = 'dog'"
        return write_files(root / "config", {"dataset.toml": config}) / "dataset.toml"

    local_path = write_config(tmp_path)
    assert read_captions(local_path) == {"a.png": "dog"}
    with DownloadCache() as downloads, pytest.raises(InputError, match="not found beneath"):
        read_captions(write_config(downloads.create_scratch_directory()))
    monkeypatch.setenv(LOG_DIRECTORY_VARIABLE, str(tmp_path))
    with pytest.raises(InputError, match="not found beneath"):
        read_captions(local_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a kohya dataset config"),
        ("[[datasets.subsets]]\nimage_dir = ", "not valid TOML"),
        ("[[datasets]]\n[[datasets.subsets]]\nimage_dir = 3", "subset 1: image_dir has the wrong type"),
        ("[[datasets]]\n[[datasets.subsets]]\nis_reg = true", "image_dir or metadata_file is required"),
        ("[[datasets]]\nvalidation_split = 0.1\n[[datasets.subsets]]\nimage_dir = '.'", "validation_split is not"),
    ],
)
def test_invalid_config_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_captions(write_files(tmp_path, {"10_a/a.png": None, "dataset.TOML": text}))


@pytest.mark.parametrize("key", ["10_photos/{}.png", "{}", "D:\\data\\10_photos\\{}.png", "/old/10_photos/{}.png"])
@pytest.mark.parametrize("name", ["meta_cap.json", "metadata.jsonl"])
def test_metadata_replaces_directory_caption_and_survives_split(tmp_path, key, name):
    rows = {key.format(stem): {"caption": stem, "tags": "x"} for stem in ("a", "b", "gone")}
    lines = "".join(json.dumps({"image_path": path, **row}) + "\n" for path, row in rows.items())
    files = dict.fromkeys(f"10_photos/{stem}.png" for stem in ("a", "b", "unlisted"))
    root = write_files(tmp_path / "data", files | {name: lines if name.endswith("l") else json.dumps(rows)})
    expected = {"10_photos/a.png": "a,x", "10_photos/b.png": "b,x"}
    assert read_captions(root) == read_captions(root / name) == expected
    assert dict(load_dataset(root).skipped).keys() == {key.format("gone"), "10_photos/unlisted.png"}
    result = noiseprobe.split(root, out=tmp_path / "out")
    assert read_captions(result.members) | read_captions(result.holdout) == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"meta_clean.json": '{"a": {"caption": "other"}}'}, "meta.json and meta_clean.json have different captions"),
        ({"10_x/a.txt": "other"}, "a.txt: differs from meta.json"),
        ({"10_y/a.png": None}, "matches both 10_x/a.png and 10_y/a.png"),
        ({"meta.json": '{"a": {"caption": "fox"'}, "not valid JSON"),
        ({"meta.json": ""}, "not valid JSON"),
    ],
)
def test_ambiguous_metadata_is_rejected(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_captions(write_files(tmp_path, {"10_x/a.png": None, "meta.json": '{"a": {"caption": "fox"}}'} | files))


def test_missing_metadata_of_header_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"trained on the captions in meta\.json"):
        read_captions(write_files(tmp_path, ["10_x/a.png"]), header=[{"metadata_file": "meta.json"}])


def test_companions_are_skipped_and_split_with_their_image(tmp_path):
    companions = ["a-masklabel.png", "a-condlabel.png", "_controls/a.depth.jpg", "masks/a.png"]
    outputs = [
        "samples/1712345678901__000000250_0.jpg",
        "sample/lora_e000001_00_20240101120000_7.png",
        "samples/0 - fox/2024-01-01_12-00-00-training-sample-100-1-0.jpg",
        "validation_images/step_100_fox_0.png",
    ]
    caches = {"a_0512x0512_sd.npz": "", "_latent_cache/a_x.safetensors": ""}
    root = write_files(tmp_path / "data", dict.fromkeys(["a.png", "b.png", *companions, *outputs]) | caches)
    dataset = load_dataset(root, captioned=False)
    assert [entry.name for entry in dataset.entries] == ["a.png", "b.png"]
    assert dict(dataset.skipped).keys() == {*companions, *outputs, *caches}
    assert "OneTrainer's mask" in dict(dataset.skipped)["a-masklabel.png"]
    result = noiseprobe.split(root, out=tmp_path / "out")
    names = [
        {path.relative_to(side).as_posix() for path in side.rglob("*.*")} for side in (result.members, result.holdout)
    ]
    assert sorted(names, key=len) == [{"b.png"}, {"a.png", *companions}]


@pytest.mark.parametrize(
    "files",
    [
        dict.fromkeys(["masks/1.png", "hats/1.png", "samples/1.png", "a_mask.png"]),
        dict.fromkeys(["1.png", "masks/2.png"]),
        dict.fromkeys(["1.png", "masks/1.png"]) | {"masks/1.txt": "a carnival mask"},
    ],
)
def test_similar_names_remain_members(tmp_path, files):
    dataset = load_dataset(write_files(tmp_path, files), captioned=False)
    assert {entry.name for entry in dataset.entries} == {name for name in files if name.endswith(".png")}


def test_imagefolder_skips_conditioning_images_and_masks(tmp_path):
    row = {"file_name": "a.png", "text": "fox", "conditioning_file_name": "edges/a.png"}
    files = dict.fromkeys(["a.png", "a-masklabel.png", "edges/a.png"]) | {"metadata.jsonl": json.dumps(row)}
    (entry,) = load_dataset(write_files(tmp_path, files)).entries
    assert entry.companions.keys() == {"a-masklabel.png", "edges/a.png"}


def test_audit_confirms_pixels_and_captions_of_finetune(sd1, tmp_path):
    sets = {name: tmp_path / name for name in ("members", "holdout")}
    for directory in sets.values():
        scans = tiny.generate_images(2, next(SEEDS))[..., 0].astype("uint16") << 4
        write_files(tiny.write_dataset(directory, scans), {"000.txt": "red,fox\nsnow", "001.txt": "dawn"})
    target = noiseprobe.finetune(base=sd1.base, data=sets["members"], out=tmp_path / "t", steps=1, trainer="ai-toolkit")
    assert noiseprobe.inspect(target=target, **sets).problems == []
    (sets["members"] / "000.txt").write_text("red,fox")
    assert "record" in noiseprobe.inspect(target=target, **sets).problems[0]
