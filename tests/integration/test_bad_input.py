"""Invalid input exits with status 2 and a message that names the cause."""

import json
import shutil

import pytest
import torch

from tests.support import tiny


@pytest.fixture
def get_audit_error(cli, tmp_path):
    """Return a function that runs an audit, checks that it is rejected, and returns its output."""

    def run_audit(subject, **options):
        result = cli("audit", **vars(subject) | options, out=tmp_path / "out")
        assert result.exit_code == 2, result.output
        assert not (tmp_path / "out" / "result.json").exists()
        return result.output

    return run_audit


def test_audit_rejects_empty_directory(get_audit_error, ddpm, tmp_path):
    (tmp_path / "empty").mkdir()
    output = get_audit_error(ddpm, holdout=tmp_path / "empty")
    assert f"{tmp_path / 'empty'}: no images found; it is empty" in output


def test_audit_rejects_missing_caption_file(get_audit_error, sd1, tmp_path):
    holdout = shutil.copytree(sd1.holdout, tmp_path / "holdout")
    (holdout / "metadata.jsonl").unlink()
    output = get_audit_error(sd1, holdout=holdout)
    assert f"{holdout}: no captions, which a text-to-image model needs. The caption file is missing" in output


def test_audit_reports_all_problems_together(get_audit_error, ddpm, tmp_path):
    output = get_audit_error(ddpm, target=tmp_path / "typo", members=tmp_path / "gone", attack="probes")
    for cause in ("3 problems", "typo: no such model directory", "gone: directory not found", "probes: no such attack"):
        assert cause in output


def test_audit_names_every_unreadable_image(get_audit_error, ddpm, tmp_path):
    members = shutil.copytree(ddpm.members, tmp_path / "members")
    (members / "001.png").write_bytes((members / "001.png").read_bytes()[:200])
    (members / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    output = get_audit_error(ddpm, members=members)
    assert "001.png: cannot be read as an image" in output
    assert "phone.HEIC: cannot be read as an image" in output


def test_audit_rejects_incompatible_settings(get_audit_error, ddpm, sd1):
    assert "must be separate directories" in get_audit_error(ddpm, holdout=ddpm.members)
    assert "is not a fine-tune of" in get_audit_error(sd1, base=ddpm.base)
    assert "must be a multiple of 2" in get_audit_error(ddpm, resolution=15)
    assert "needs an api attack" in get_audit_error(ddpm, attack="loss-ratio", exposure="api")
    assert "no metadata column 'person'" in get_audit_error(sd1, group_by="person")
    assert "setting 'guidance'" in get_audit_error(sd1, guidance=0.5)
    assert "only local paths and s3://" in get_audit_error(ddpm, store="gs://bucket")
    assert "--device cuda:99" in get_audit_error(ddpm, device="cuda:99")


def test_audit_skips_hub_lookup_when_owner_is_local_directory(get_audit_error, ddpm, tmp_path, monkeypatch):
    (tmp_path / "google").mkdir()
    monkeypatch.chdir(tmp_path)
    assert get_audit_error(ddpm, target="google/ddpm-cifar10-32").endswith("no such model directory\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("polcy: {}", "c.yaml: unknown setting 'polcy'; did you mean 'policy'?"),
        ("policy: {max_auc: 60}", "c.yaml: setting 'policy.max_auc': Input should be less than 1"),
        ("- a list", "c.yaml: a config file must map setting names to values"),
        ("a: [", "c.yaml: cannot read the config file"),
        ("[" * 5000, "c.yaml: cannot read the config file"),
    ],
    ids=["unknown key", "out of range", "not a mapping", "syntax error", "deep nesting"],
)
def test_audit_rejects_invalid_config(get_audit_error, ddpm, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    assert message in get_audit_error(ddpm, config=tmp_path / "c.yaml")


@pytest.mark.parametrize(
    ("component", "modify_weights", "message"),
    [
        (
            "unet",
            lambda weights: {key.replace("to_q.", "to_q.base_layer."): tensor for key, tensor in weights.items()},
            "missing keys",
        ),
        ("unet", lambda weights: weights | {"mid_block.lora_A.weight": torch.ones(2)}, "unexpected keys"),
        (
            "text_encoder",
            lambda weights: {key: tensor for key, tensor in weights.items() if "fc1" not in key},
            "missing keys",
        ),
        ("vae", lambda weights: weights | {"decoder.conv_out.bias": torch.ones(5)}, "cannot be loaded"),
    ],
)
def test_audit_rejects_mismatched_weights(get_audit_error, sd1, tmp_path, component, modify_weights, message):
    target = tiny.copy_modified_model(sd1.target, tmp_path / "target", component, modify_weights)
    output = get_audit_error(sd1, target=target, attack="loss-ratio")
    assert str(tmp_path / "target" / component) in output
    assert message in output


def test_audit_rejects_model_with_missing_files(get_audit_error, sd1, tmp_path):
    target = shutil.copytree(sd1.target, tmp_path / "target")
    (target / "tokenizer" / "tokenizer.json").unlink()
    assert "vocabulary is missing" in get_audit_error(sd1, target=target, attack="loss-ratio")
    (target / "unet" / "diffusion_pytorch_model.safetensors").rename(target / "unet" / "diffusion_pytorch_model.bin")
    assert "no .safetensors weights" in get_audit_error(sd1, target=target)
    (target / "model_index.json").write_text(json.dumps({"_class_name": "KandinskyPipeline"}))
    assert "KandinskyPipeline is not supported" in get_audit_error(sd1, target=target)
    assert "contains no model" in get_audit_error(sd1, target=sd1.members)


def test_audit_rejects_scheduler_that_ignores_noise_schedule(get_audit_error, sd2, tmp_path):
    target = tiny.copy_modified_model(
        sd2.target, tmp_path / "target", _class_name="DDIMScheduler", rescale_betas_zero_snr=True
    )
    assert "PNDMScheduler does not support" in get_audit_error(sd2, target=target, scheduler="pndm")


@pytest.mark.parametrize(
    ("name", "content", "position"),
    [
        ("c.yaml", b"seed: 1\nprompt: zqxw: zqxw", "line 2, column 13"),
        ("c.yaml", b"prompt: *zqxw", "line 1, column 9"),
        ("c.yaml", b"prompt: !!int zqxw", "invalid for its type"),
        ("c.yaml", b"prompt: !!bool zqxw", "invalid for its type"),
        ("c.yaml", b"prompt: zqxw\x01", "offset 12"),
        ("c.yaml", b"prompt: zqxw\xff", "byte 12"),
        ("c.toml", b"[zqxw]\n[zqxw]", "line 2, column 6"),
        ("c.json", b'{"prompt": zqxw}', "line 1, column 12"),
    ],
)
def test_config_parse_error_reports_only_position(cli, tmp_path, name, content, position):
    (tmp_path / name).write_bytes(content)
    result = cli("audit", config=tmp_path / name, out=tmp_path / "out")
    assert (result.exit_code, position in result.output, "zqxw" in result.output) == (2, True, False)
