"""Writers that store the same six captioned images in each supported dataset layout."""

import io
import json
import tarfile
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from noiseprobe.data.pixels import open_image
from tests.support import tiny

IMAGES = tiny.generate_images(6, seed=3)
CAPTIONS = ["a fox, red", 'the "old" bridge', "snow | ice", "dawn", "café", "my garden; mine"]
FILE_NAMES = [f"{index}.png" for index in range(6)]
EXPECTED_CAPTIONS = {image.tobytes(): caption for image, caption in zip(IMAGES, CAPTIONS, strict=True)}


def get_captions_by_pixels(*datasets):
    """Return the captions of `datasets` in the form of EXPECTED_CAPTIONS, and assert that no image occurs twice."""
    pairs = [(open_image(entry).tobytes(), entry.caption) for dataset in datasets for entry in dataset.entries]
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


def encode_png(index):
    file = io.BytesIO()
    Image.fromarray(IMAGES[index]).save(file, "PNG")
    return file.getvalue()


def write_tar(path, files):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def write_imagefolder(root):
    return tiny.write_dataset(root / "train", IMAGES, CAPTIONS).parent


def write_kohya(root):
    """The last image has no caption file, so its caption comes from the directory name."""
    directory = tiny.write_dataset(root / "10_my garden; mine", IMAGES, names=FILE_NAMES)
    for index, caption in enumerate(CAPTIONS[:5]):
        sidecar = directory / f"{index}{('.txt', '.caption')[index % 2]}"
        sidecar.write_text(f"{caption}\nnever read", encoding="utf-8")
    tiny.write_dataset(root / "masks", tiny.generate_images(2, 9))
    return root


def write_coco(root):
    tiny.write_dataset(root / "val2017", [*IMAGES, *tiny.generate_images(1, 9)], names=[*FILE_NAMES, "unlisted.png"])
    (root / "annotations").mkdir()
    images = [{"id": 70 + index, "file_name": name, "license": 3} for index, name in enumerate(FILE_NAMES)]
    annotations = [
        {"image_id": 70 + index, "caption": "other" if caption_index else caption}
        for caption_index in range(5)
        for index, caption in enumerate(CAPTIONS)
    ]
    content = {"info": {}, "images": images, "annotations": annotations}
    (root / "annotations" / "captions_val2017.json").write_text(json.dumps(content))
    (root / "annotations" / "instances_val2017.json").write_text(json.dumps(content | {"annotations": []}))
    return root


def write_flickr(file_name, header, line_template, root):
    tiny.write_dataset(root / "Images", IMAGES, names=FILE_NAMES)
    lines = [
        line_template.format(name, caption_index, "other" if caption_index else caption)
        for name, caption in zip(FILE_NAMES, CAPTIONS, strict=True)
        for caption_index in range(3)
    ]
    (root / file_name).write_text(header + "\n".join(lines), encoding="utf-8")
    return root


def write_parquet(root):
    root.mkdir()
    rows = [
        {"image": {"bytes": encode_png(index), "path": f"{index % 3}.png"}, "text": caption}
        for index, caption in enumerate(CAPTIONS)
    ]
    for shard in range(2):
        pq.write_table(pa.Table.from_pylist(rows[3 * shard : 3 * shard + 3]), root / f"train-0000{shard}.parquet")
    return root


def write_webdataset(root):
    for shard, suffix in enumerate((".tar", ".tar.gz")):
        indices = range(3 * shard, 3 * shard + 3)
        files = {f"{index % 3}.png": encode_png(index) for index in indices}
        files |= {f"{index % 3}.txt": CAPTIONS[index].encode() for index in indices}
        write_tar(root / f"{shard}{suffix}", files)
    return root


# Each layout's name, and a function that writes it under a root directory and returns the location to read.
LAYOUT_CASES = [
    pytest.param("imagefolder", write_imagefolder, id="imagefolder"),
    pytest.param("kohya", write_kohya, id="kohya"),
    pytest.param("coco", write_coco, id="coco-directory"),
    pytest.param("coco", lambda root: write_coco(root) / "annotations" / "captions_val2017.json", id="coco-file"),
    pytest.param("flickr", partial(write_flickr, "Flickr8k.token.txt", "", "{}#{}\t{}"), id="flickr-tabs"),
    pytest.param(
        "flickr",
        partial(write_flickr, "results.csv", "image_name| comment_number| comment\n", "{}| {}| {}"),
        id="flickr-pipes",
    ),
    pytest.param("flickr", partial(write_flickr, "captions.txt", "image,caption\n", "{0},{2}"), id="flickr-commas"),
    pytest.param("parquet", write_parquet, id="parquet"),
    pytest.param("webdataset", write_webdataset, id="webdataset"),
]
