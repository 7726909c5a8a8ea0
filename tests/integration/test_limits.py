"""Small files that expand to huge sizes are rejected by a process with a memory limit and a timeout."""

import gzip
import resource
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from tests.support import tiny
from tests.support.processes import start_cli

GIB = 2**30
YAML_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 99)}]\n" for level in range(6)
)


@pytest.mark.parametrize(
    "config", [YAML_BOMB, "policy: &a [*a]", "policy: " + "[" * 5000 + "]" * 5000], ids=["aliases", "cycle", "nesting"]
)
def test_config_bomb_is_rejected_within_memory_limit(tmp_path, config):
    (tmp_path / "c.yaml").write_text(config)
    options = {"out": tmp_path / "out", "config": tmp_path / "c.yaml"}
    with start_cli("study", "snr", **options, limit=(resource.RLIMIT_AS, 2**30)) as process:
        assert "c.yaml: " in process.communicate(timeout=60)[0]
    assert process.returncode == 2


def test_oversized_image_is_rejected_without_decoding(tmp_path):
    directory = tiny.write_dataset(tmp_path / "data", tiny.generate_images(4, 0))
    Image.new("1", (20_000, 20_000)).save(directory / "huge.png")
    with start_cli("split", directory, out=tmp_path / "out", limit=(resource.RLIMIT_DATA, GIB)) as process:
        assert "huge.png: cannot be read as an image: Image size" in process.communicate(timeout=60)[0]
    assert process.returncode == 2


def write_huge_caption(directory):
    with (directory / "000.txt").open("w") as file:
        file.truncate(16 * GIB)  # a sparse file


def create_tar_writer(name, member_type):
    def write_file(directory):
        member = tarfile.TarInfo(name)
        member.type, member.size = member_type, 4 * GIB
        (directory / "shard.tar.gz").write_bytes(gzip.compress(member.tobuf()) + gzip.compress(bytes(2**22)) * 1024)

    return write_file


def create_parquet_writer(name, **columns):
    """Return a writer of a table that repeats one row. Parquet stores each value only once."""

    def write_file(directory):
        indices = np.zeros(50_000, np.int32)
        table = pa.table({title: pa.DictionaryArray.from_arrays(indices, [value]) for title, value in columns.items()})
        pq.write_table(table, directory / name, store_schema=False)

    return write_file


@pytest.mark.parametrize(
    ("write_file", "has_images", "message"),
    [
        (write_huge_caption, True, "000.txt: a caption must have at most"),
        (
            create_parquet_writer("metadata.parquet", file_name="000.png", text="a" * 200_000),
            True,
            "a table must be at most",
        ),
        (
            create_parquet_writer("shard.parquet", image=bytes(200_000)),
            False,
            "shard.parquet: must decompress to at most",
        ),
        (create_tar_writer("a.png", tarfile.REGTYPE), False, "shard.tar.gz: must decompress to at most"),
        (create_tar_writer("a.png", tarfile.XHDTYPE), False, "shard.tar.gz: a tar header must be at most"),
    ],
    ids=["caption", "table", "parquet-shard", "tar", "tar-header"],
)
def test_oversized_data_is_rejected_within_memory_limit(tmp_path, write_file, has_images, message):
    directory = tiny.write_dataset(tmp_path / "data", tiny.generate_images(4, 0)[: 4 * has_images])
    write_file(directory)
    with start_cli("inspect", members=directory, holdout=directory, limit=(resource.RLIMIT_DATA, 3 * GIB)) as process:
        assert message in process.communicate(timeout=60)[0]
    assert process.returncode == 2
