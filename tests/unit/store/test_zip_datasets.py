"""A zip archive gives the dataset that was zipped, and an invalid one is rejected with its cause."""

import contextlib
import io
import shutil
import stat
import struct
import zipfile
import zlib

import numpy as np
import pytest

import noiseprobe
from noiseprobe import InputError
from noiseprobe.store import archive_limits, zip_extraction
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.utils.redaction import LOG_DIRECTORY_VARIABLE, redact_error
from tests.support.dataset_layouts import LAYOUT_CASES, encode_png, write_imagefolder, write_kohya
from tests.support.loaders import load_dataset

PNG = encode_png(0)
# Offsets in a central directory header.
FLAGS_OFFSET, METHOD_OFFSET, COMPRESSED_SIZE_OFFSET, SIZE_OFFSET = 8, 10, 20, 24


def zip_directory(directory, *, top_level=True):
    arguments = (directory.parent, directory.name) if top_level else (directory,)
    return shutil.make_archive(str(directory), "zip", *arguments)


def build_zip(*entries, method=zipfile.ZIP_DEFLATED):
    """Return an archive of `entries`, each a name or `ZipInfo` with its content."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, data in entries:
            archive.writestr(name, data)
    return file.getvalue()


def patch_header(content, offset, code, value):
    content = bytearray(content)
    struct.pack_into(f"<{code}", content, content.index(b"PK\1\2") + offset, value)
    return bytes(content)


def create_entry(name, **attributes):
    entry = zipfile.ZipInfo(name)
    for attribute, value in attributes.items():
        setattr(entry, attribute, value)
    return entry


def build_unflagged_zip(raw_name, **attributes):
    """Return an archive of one image, whose name is `raw_name` without the UTF-8 flag."""
    placeholder = "x" * len(raw_name)
    return build_zip((create_entry(placeholder, **attributes), PNG)).replace(placeholder.encode(), raw_name)


def describe_dataset(location, **options):
    with DownloadCache() as downloads:
        dataset = load_dataset(downloads.fetch_dataset(str(location)), **options)
        contents = [
            (entry.name, entry.caption, entry.spooled_bytes.read() if entry.spooled_bytes else entry.path.read_bytes())
            for entry in dataset.entries
        ]
        return dataset.layout, contents, dataset.skipped


@pytest.mark.parametrize(("layout", "write_layout"), [case for case in LAYOUT_CASES if case.id != "coco-file"])
@pytest.mark.parametrize("top_level", [True, False])
def test_zip_equals_directory(tmp_path, layout, write_layout, top_level):
    directory = write_layout(tmp_path / "data")
    (directory / "README.md").touch()  # a second top-level entry, without which `train` would be taken as the root
    description = describe_dataset(zip_directory(directory, top_level=top_level))
    assert (description[0], description) == (layout, describe_dataset(directory))


@pytest.mark.parametrize("top_level", [True, False])
def test_zip_keeps_caption_in_name_of_zipped_directory(tmp_path, top_level):
    directory = write_kohya(tmp_path) / "10_my garden; mine"
    assert describe_dataset(zip_directory(directory, top_level=top_level)) == describe_dataset(directory)


GBK_NAME = "10_女孩/a.png".encode("gbk")
UNICODE_PATH = struct.pack("<BL", 1, zlib.crc32(GBK_NAME)) + "10_女孩/a.png".encode()
NAME_CASES = {
    "finder": build_zip(("/", b""), ("10_女孩/a.png", PNG), ("__MACOSX/10_女孩/._a.png", b"fork"), (".DS_Store", b"")),
    "backslashes": build_zip(("10_女孩\\", b""), ("10_女孩\\a.png", PNG)),
    "unflagged-utf8": build_unflagged_zip("10_女孩/a.png".encode()),
    "unicode-path": build_unflagged_zip(GBK_NAME, extra=struct.pack("<HH", 0x7075, len(UNICODE_PATH)) + UNICODE_PATH),
}


@pytest.mark.parametrize("case", NAME_CASES)
def test_zip_names_are_decoded(tmp_path, case):
    (tmp_path / "a.ZIP").write_bytes(NAME_CASES[case])
    assert describe_dataset(tmp_path / "a.ZIP") == ("kohya", [("a.png", "女孩", PNG)], [])


def test_file_name_defaults_to_cp437(tmp_path):
    (tmp_path / "a.zip").write_bytes(build_unflagged_zip("10_fox/café.png".encode("cp437")))
    assert describe_dataset(tmp_path / "a.zip")[1] == [("café.png", "fox", PNG)]


VALID_ZIP = build_zip(("secret.png", PNG))
with pytest.warns(UserWarning, match="Duplicate name"):
    DUPLICATE_ZIP = build_zip(("secret.png", PNG), ("secret.png", PNG))
INVALID_ZIPS = {
    "parent": (build_zip(("../../secret.png", PNG)), "points outside"),
    "parent-backslash": (build_zip(("a\\..\\..\\secret.png", PNG)), "points outside"),
    "absolute": (build_zip(("/secret/a.png", PNG)), "points outside"),
    "drive": (build_zip(("C:\\secret.png", PNG)), "points outside"),
    "symlink": (build_zip((create_entry("secret", external_attr=stat.S_IFLNK << 16), b"..")), "symbolic link"),
    "duplicate": (DUPLICATE_ZIP, "occurs twice"),
    "equivalent": (build_zip(("a/secret.png", PNG), ("./a\\secret.png", PNG)), "occurs twice"),
    "file-then-directory": (build_zip(("secret", b""), ("secret/a/b.png", PNG)), "conflicts"),
    "directory-then-file": (build_zip(("secret/a.png", PNG), ("secret", b"")), "conflicts"),
    "long-name": (build_zip(("secret" * 50, b"")), "invalid name"),
    "deep": (build_zip(("secret/" * 40 + "a.png", PNG)), "1 to 32 components"),
    "code-page": (build_unflagged_zip(GBK_NAME), "not UTF-8.*unzip -O"),
    "nested": (build_zip(("secret.zip", VALID_ZIP)), "nested archives.*7z x"),
    "encrypted": (patch_header(VALID_ZIP, FLAGS_OFFSET, "H", 1), "encrypted.*7z x"),
    "deflate64": (patch_header(VALID_ZIP, METHOD_OFFSET, "H", 9), "Deflate64.*7z x"),
    "bzip2": (build_zip(("secret.png", PNG), method=zipfile.ZIP_BZIP2), "bzip2"),
    "renamed-rar": (b"Rar!\x1a\x07\x01\0", "RAR archives"),
    "last-volume": (VALID_ZIP[:-18] + b"\1" + VALID_ZIP[-17:], "multi-volume"),
    "truncated": (VALID_ZIP[:-30], "truncated, corrupt or not a zip"),
    "empty": (build_zip(), "no images found"),
    "large-entry": (patch_header(VALID_ZIP, SIZE_OFFSET, "L", 500_000_001), "at most 500,000,000 bytes"),
    "bomb": (patch_header(build_zip(("secret.tar", PNG)), SIZE_OFFSET, "L", 2**31), "at most 100 times its size"),
    "understated-size": (patch_header(VALID_ZIP, SIZE_OFFSET, "L", 10), "truncated or corrupt"),
    "overlap": (patch_header(VALID_ZIP, COMPRESSED_SIZE_OFFSET, "L", 10**6), "overlap"),
    "missing-caption": (build_zip(("a.png", PNG), ("a.txt", "fox"), ("secret.png", PNG)), "/secret.png: its caption"),
}


@pytest.mark.parametrize("case", INVALID_ZIPS)
def test_invalid_zip_is_rejected_without_exposing_names(tmp_path, monkeypatch, case):
    monkeypatch.setenv(LOG_DIRECTORY_VARIABLE, str(tmp_path))
    content, pattern = INVALID_ZIPS[case]
    (path := tmp_path / "photos.zip").write_bytes(content)
    with pytest.raises(InputError, match=f"^{path}.*{pattern}") as error_info:
        describe_dataset(path)
    public_text = redact_error(error_info.value)
    assert "secret" not in public_text
    assert (public_text == str(error_info.value)) == (f"{path}/" not in str(error_info.value) and case != "bomb")


@pytest.mark.parametrize(
    ("name", "pattern"), [("a.7z", "7z archives"), ("a.rar", "RAR archives"), ("a.zip/train", "inside an archive")]
)
def test_unsupported_location_is_rejected_by_name(tmp_path, name, pattern):
    (tmp_path / name.partition("/")[0]).touch()
    with pytest.raises(InputError, match=pattern):
        describe_dataset(tmp_path / name)


@pytest.mark.parametrize("names", [["a", "b", "c"], ["a/b/c"]])
def test_entry_limit_applies_before_extraction(tmp_path, monkeypatch, names):
    monkeypatch.setattr(zip_extraction, "MAX_ARCHIVE_ENTRIES", 2)
    (tmp_path / "a.zip").write_bytes(build_zip(*((name, b"") for name in names)))
    with pytest.raises(InputError, match="at most 500,000 files and directories"):
        zip_extraction.extract_zip(tmp_path / "a.zip", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_size_limit_applies_to_sum_of_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(archive_limits, "MAX_FILE_BYTES", 1_500_000)
    (tmp_path / "a.zip").write_bytes(build_zip(("a.bmp", bytes(10**6)), ("b.bmp", bytes(10**6))))
    with pytest.raises(InputError, match="at most 100 times its size"):
        zip_extraction.extract_zip(tmp_path / "a.zip", tmp_path / "out")


def test_corrupt_byte_raises_input_error_or_keeps_content(tmp_path):
    content = build_zip(("a.txt", "fox"))
    for offset in range(len(content)):
        (tmp_path / "a.zip").write_bytes(content[:offset] + b"\xf7" + content[offset + 1 :])
        with contextlib.suppress(InputError):
            root = zip_extraction.extract_zip(tmp_path / "a.zip", tmp_path / str(offset))
            assert [path.read_text() for path in root.iterdir()] == ["fox"]


def test_log_names_archive_and_extracted_files_are_deleted(tmp_path, capsys):
    location = zip_directory(write_kohya(tmp_path / "data"))
    with DownloadCache() as downloads:
        root = downloads.fetch_dataset(location)
        assert downloads.fetch_dataset(location) == root
        load_dataset(root)
    assert f"{location}/data: skipped" in capsys.readouterr().err
    assert not root.exists()


def test_split_record_detects_swapped_archives(tmp_path):
    result = noiseprobe.split(zip_directory(write_imagefolder(tmp_path / "data")), out=tmp_path / "out")
    members, holdout = zip_directory(result.members), zip_directory(result.holdout, top_level=False)
    assert not any("opposite set" in text for text in noiseprobe.inspect(members=members, holdout=holdout).problems)
    assert any("opposite set" in text for text in noiseprobe.inspect(members=holdout, holdout=members).problems)


def test_audit_scores_zip_and_directory_equally_and_purge_finds_zip(audit, read_scores, sd1, tmp_path):
    directory, store = write_kohya(tmp_path / "data"), str(tmp_path / "zip-store")
    audit(sd1, members=directory, attack="loss-ratio")
    expected_scores, location = read_scores("loss-ratio"), zip_directory(directory)
    audit(sd1, members=location, attack="loss-ratio", store=store)
    assert np.array_equal(read_scores("loss-ratio"), expected_scores)
    other_count, zip_count = (noiseprobe.purge(data=str(data), store=store).files for data in (directory, location))
    assert other_count < zip_count
