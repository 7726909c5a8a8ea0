"""The `sanitize` command, and audits of its copies."""

import errno
import json
import os
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from safetensors.numpy import save_file

import noiseprobe
from noiseprobe.controls.records import check_training_record
from noiseprobe.models.formats.model_files import read_header
from noiseprobe.steps.inputs.notices import list_metadata_notices
from tests.support import headers, tiny
from tests.support.headers import SECRET, create_kohya_entries, create_onetrainer_entries, read_metadata, save_header
from tests.support.lora_files import create_lora_pipeline, save_kohya_lora

AUDITED_FIELDS = {
    *("trainer", "resolution", "bucket_step", "tentative_fields", "image_counts", "epochs"),
    *("clip_skip", "prediction_type", "zero_snr", "conditioning", "caveats"),
}
BUCKET_ENTRIES = {
    "ss_resolution": "(32, 32)",
    "ss_bucket_info": json.dumps({"buckets": {"0": {"resolution": [16, 48]}, "1": {"resolution": [32, 32]}}}),
    "ss_dataset_dirs": json.dumps({f"3_{SECRET}": {"n_repeats": 3, "img_count": 5}}),
}


@pytest.fixture
def sanitize_entries(tmp_path):
    def save_and_sanitize(entries, **settings):
        source_path = save_header(tmp_path / "lora.safetensors", entries)
        return noiseprobe.sanitize(source_path, out=tmp_path / "public/copy.safetensors", **settings)

    return save_and_sanitize


def read_tensor_bytes(path):
    content = path.read_bytes()
    return content[8 + int.from_bytes(content[:8], "little") :]


@pytest.mark.parametrize(
    "entries",
    [
        create_kohya_entries({"caption_prefix": SECRET, "secondary_separator": SECRET}, ss_guidance_scale="3.5"),
        BUCKET_ENTRIES,
        BUCKET_ENTRIES | {"ss_bucket_no_upscale": "True"},
        create_onetrainer_entries(force_v_prediction=True, base_model_name=f"/home/{SECRET}"),
        headers.AI_TOOLKIT_ENTRIES,
        headers.SIMPLETUNER_ENTRIES,
        {f"photo of {SECRET}": "1"},
    ],
)
def test_copy_keeps_tensors_and_settings_without_private_text(sanitize_entries, tmp_path, entries):
    source_path, result = tmp_path / "lora.safetensors", sanitize_entries(entries)
    original, copy = read_metadata(source_path), read_metadata(result.path)
    assert SECRET.encode() not in result.path.read_bytes()
    assert read_tensor_bytes(result.path) == read_tensor_bytes(source_path)
    assert read_header(result.path).shapes == read_header(source_path).shapes
    assert copy.model_dump(include=AUDITED_FIELDS) == original.model_dump(include=AUDITED_FIELDS)
    assert (copy.private_keys, result.removed_keys) == ((), original.private_keys)
    (notice,) = (notice for notice in list_metadata_notices(original) if notice.blocked_exposures)
    assert ("noiseprobe sanitize" in notice.text, SECRET in notice.text) == (True, False)
    assert not any(notice.blocked_exposures for notice in list_metadata_notices(copy))
    second_copy = noiseprobe.sanitize(result.path, out=tmp_path / "second.safetensors")
    assert second_copy.path.read_bytes() == result.path.read_bytes()


def test_copy_keeps_merge_arguments_and_shared_subset_settings(sanitize_entries):
    arguments = {"split_qkv": "True", "rs_lora": "True", "algo": "lokr"}
    subsets = ({"secondary_separator": ";;;", "resize_interpolation": name} for name in ("area", "box"))
    entries = create_kohya_entries(*subsets, ss_network_args=json.dumps(arguments | {"preset": f"/{SECRET}.toml"}))
    path = sanitize_entries(entries).path
    assert json.loads(read_header(path).metadata["ss_network_args"]) == arguments | {"preset": None}
    copy = read_metadata(path)
    assert (copy.subsets, copy.removed_settings) == (({"secondary_separator": ";;;"},), ("resize_interpolation",))


@pytest.mark.parametrize(("template", "is_contradicted"), [("{}", True), (f"{SECRET} style, {{}}", False)])
@pytest.mark.parametrize(
    ("entries", "name"),
    [
        (create_kohya_entries({"caption_prefix": f"{SECRET} style,", "img_count": 2}), "caption_prefix"),
        (headers.AI_TOOLKIT_ENTRIES, "trigger_word"),
    ],
)
def test_captions_without_removed_text_contradict_copy(sanitize_entries, entries, name, template, is_contradicted):
    result = sanitize_entries(entries)
    target = SimpleNamespace(metadata=read_metadata(result.path), training_record={})
    assert name in result.instructions[-1]
    assert name in list_metadata_notices(target.metadata)[0].text
    captions = [template.format(caption) for caption in ("red fox", "red barn", "snow")]
    columns = {"group": ["member", "member", "holdout"], "digest": captions, "joined_unit": range(3)}
    controls = check_training_record(target, pa.table(columns | {"caption": captions}), None).controls
    assert [control.held for control in controls] == [False] * is_contradicted


@pytest.mark.parametrize(
    ("entries", "name", "can_pass"),
    [
        ({"ss_vae_name": f"{SECRET}.pt"}, "vae", True),
        ({"ss_model_prediction_type": "additive"}, "model_prediction_type", False),
    ],
)
def test_copy_is_refused_until_unsupported_setting_is_ignored(sanitize_entries, tmp_path, entries, name, can_pass):
    path = sanitize_entries(entries).path
    with pytest.raises(noiseprobe.InputError, match=f"--ignore {name}"):
        read_metadata(path)
    with pytest.raises(noiseprobe.InputError, match=f"--ignore other: .*: {name}"):
        noiseprobe.sanitize(path, out=tmp_path / "accepted.safetensors", ignore="other")
    accepted_path = noiseprobe.sanitize(path, out=tmp_path / "accepted.safetensors", ignore=name).path
    (notice,) = list_metadata_notices(read_metadata(accepted_path))
    assert bool(notice.blocked_exposures) != can_pass


def test_cli_rejects_invalid_paths_and_writes_nothing(cli, tmp_path):
    source_path = save_header(tmp_path / "lora.safetensors", create_kohya_entries())
    (tmp_path / "link.safetensors").symlink_to(tmp_path / "missing")
    (tmp_path / "truncated.safetensors").write_bytes(source_path.read_bytes()[:-1])
    (tmp_path / "model.gguf").write_bytes(b"GGUF")
    original_content, paths = source_path.read_bytes(), set(tmp_path.iterdir())
    for source_name, output_name, message in [
        ("lora.safetensors", "lora.safetensors", "already exists"),
        ("lora.safetensors", "link.safetensors", "already exists"),
        ("lora.safetensors", "copy", "ends with .safetensors"),
        ("truncated.safetensors", "copy.safetensors", "corrupt"),
        ("model.gguf", "copy.safetensors", "GGUF"),
        (".", "copy.safetensors", "is not a file"),
    ]:
        output = cli("sanitize", tmp_path / source_name, out=tmp_path / output_name)
        assert (output.exit_code, message in output.stderr) == (2, True), output.stderr
    assert (source_path.read_bytes(), set(tmp_path.iterdir())) == (original_content, paths)


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_file_created_during_copy_is_not_overwritten(sanitize_entries, tmp_path, monkeypatch, has_hard_links):
    def refuse_link(*paths):
        raise OSError(errno.EPERM, "no hard links")

    output_path = tmp_path / "public/copy.safetensors"
    if not has_hard_links:
        monkeypatch.setattr(os, "link", refuse_link)
    assert read_metadata(sanitize_entries(BUCKET_ENTRIES).path).trainer == "kohya"
    output_path.unlink()
    monkeypatch.setattr(os, "fsync", lambda descriptor: output_path.write_text("other"))
    with pytest.raises(noiseprobe.InputError, match="already exists"):
        sanitize_entries(BUCKET_ENTRIES)
    assert [path.read_text() for path in output_path.parent.iterdir()] == ["other"]


def test_copy_does_not_load_tensors(sanitize_entries, tmp_path):
    sanitize_entries({})  # imports the workflow
    save_file({"a.weight": np.zeros(32 << 20, np.uint8)}, tmp_path / "large.safetensors", {"note": SECRET})
    tracemalloc.start()
    noiseprobe.sanitize(tmp_path / "large.safetensors", out=tmp_path / "copy.safetensors")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2 << 20


def test_audit_of_copy_has_same_scores_and_no_output_quotes_header(audit, cli, read_scores, sd1, tmp_path, capfd):
    entries = create_kohya_entries({"img_count": 3, "class_tokens": SECRET})
    source_path = save_kohya_lora(create_lora_pipeline(sd1.base)[1], tmp_path / "lora.safetensors", **entries)
    settings = {"attack": "loss-ratio", "reference_models": 0, "extraction_samples": 0}
    for seed, name in enumerate(("members", "holdout"), start=1):
        settings[name] = tiny.write_dataset(
            tmp_path / name, tiny.generate_images(3, seed), tiny.generate_captions(3, seed)
        )
    result = audit(sd1, target=source_path, **settings)
    expected_scores = read_scores("loss-ratio")
    assert any("ss_datasets" in text for text in (*result.reasons, *result.notices))
    output_files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in output_files)
    assert SECRET not in "".join(capfd.readouterr())

    document = json.loads(cli("sanitize", source_path, "--json", out=tmp_path / "copy.safetensors").stdout)
    assert "--base" in document["instructions"][0]
    result = audit(sd1, target=document["path"], **settings)
    np.testing.assert_array_equal(read_scores("loss-ratio"), expected_scores)
    assert not any("ss_datasets" in text for text in (*result.reasons, *result.notices))
