"""Each kind of study, checked against the paper's values or stock diffusers."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from diffusers.models.attention_processor import AttnProcessor

import noiseprobe
from noiseprobe.store import open_store
from noiseprobe.training.training_set import find_training_set
from tests.support import stock, tiny
from tests.support.attack_references import CAPTIONS, IMAGES, ReferenceModel, draw_audit_noise
from tests.support.training import load_unet_weights

FAST_SETTINGS = {"inversion_steps": 10, "sampling_steps": 10, "device": "cpu"}


@pytest.fixture
def run_study(tmp_path):
    """Return a function that runs a study on a subject's models and datasets, and writes to `tmp_path / "study"`."""
    return lambda kind, subject, **settings: noiseprobe.study(
        kind, **vars(subject) | FAST_SETTINGS | {"out": tmp_path / "study"} | settings
    )


def get_column_values(study, column):
    return [row.cells[column].value for row in study.rows if column in row.cells]


def test_snr_study_matches_paper_table_2(cli, sd1, tmp_path, mlflow_server):
    result = cli("study", "snr", base=sd1.base, out=tmp_path)
    rows = {row["name"]: row for row in json.loads((tmp_path / "study.json").read_text())["rows"]}
    for name, snr, signal in (("linear", 4.04e-5, 0.006353), ("Stable Diffusion", 4.68e-3, 0.068265)):
        assert float(f"{rows[name]['cells']['terminal SNR']['value']:.2e}") == snr
        assert rows[name]["cells"]["signal left"]["value"] == pytest.approx(signal, abs=1e-6)
    assert rows["the base"]["cells"] == rows["Stable Diffusion"]["cells"]
    assert (result.exit_code, "4.04e-05" in result.output) == (0, True)

    parent_run, *child_runs = mlflow_server.runs()
    assert [(run.info.run_name, run.data.tags["mlflow.parentRunId"]) for run in child_runs] == [
        (name, parent_run.info.run_id) for name in rows
    ]
    assert child_runs[0].data.metrics["study/terminal_snr"] == pytest.approx(4.04e-5, rel=1e-2)
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_checkpoints_study_audits_directories_in_step_order(run_study, ddpm, tmp_path):
    target = shutil.copytree(ddpm.target, tmp_path / "target")
    superset_directory = tiny.write_dataset(
        tmp_path / "data", [*tiny.generate_images(24, seed=1), *tiny.generate_images(400, seed=9)]
    )
    for step in (100, 90):
        settings = {"steps": step, "learning_rate": 5e-5, "seed": step}
        model = noiseprobe.finetune(base=ddpm.base, data=superset_directory, out=tmp_path / str(step), **settings)
        shutil.copytree(model / "unet", target / f"checkpoint-{step}" / "unet")
    policy = {"min_auc": 0.05, "max_auc": 0.95, "max_tpr": 0.99, "fpr": 0.2}
    study = run_study("checkpoints", ddpm, target=target, attack="loss-ratio", policy=policy)
    assert [(row.name, row.cells["verdict"]) for row in study.rows][:2] == [("step 90", "pass"), ("step 100", "pass")]
    assert study.rows[2].cells["verdict"] != "pass"
    assert study.last_passing == str(target / "checkpoint-100")
    assert "step 100" in study.recommendation


def test_weights_study_compares_snapshots_with_base(run_study, ddpm, tmp_path):
    target = noiseprobe.finetune(
        base=ddpm.base, data=ddpm.members, out=tmp_path / "model", learning_rate=0.01, steps=4, snapshots=1
    )
    study = run_study("weights", ddpm, target=target)
    base_vector, target_vector = (
        torch.cat([tensor.flatten() for _, tensor in sorted(load_unet_weights(model).items())])
        for model in (ddpm.base, target)
    )
    expected_cosine = float(torch.cosine_similarity(base_vector, target_vector, 0))
    assert [row.name for row in study.rows] == ["step 2", "final"]
    snapshot_cosine, final_cosine = get_column_values(study, "cosine")
    assert snapshot_cosine > final_cosine == pytest.approx(expected_cosine, abs=1e-4)


def test_sweep_study_matches_separate_audit_and_hides_prompt(run_study, audit, sd1, mlflow_server):
    study = run_study("sweep", sd1, attack="probe", vary=["sampling-steps=4,8", "prompt=secret words,none"])
    assert [row.name for row in study.rows][:2] == ["sampling_steps 4, prompt no. 1", "sampling_steps 4, prompt none"]
    runs, aucs = mlflow_server.runs(), get_column_values(study, "probe AUC")
    assert [run.data.metrics["probe/auc"] for run in runs[1:]] == aucs
    assert not any(name.startswith("study/") for run in runs for name in run.data.metrics)  # each is logged once
    assert "secret" not in str(runs) + study.model_dump_json()
    result = audit(sd1, **FAST_SETTINGS | {"sampling_steps": 8}, attack="probe")
    assert aucs[3] == result.attacks["probe"].auc
    assert len(set(aucs)) > 1


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("sweep", {"vary": "policy=1"}, "--vary policy: cannot be varied"),
        ("sweep", {"vary": "guidance=2,much"}, "setting 'guidance'"),
        ("sweep", {"vary": "guidance=2", "gruop_by": "x"}, "did you mean 'group_by'"),
        ("checkpoints", {}, "has no checkpoint-N directories"),
        ("attention", {}, "has no cross-attention"),
        ("tokens", {}, "a text-conditional model"),
    ],
)
def test_study_rejects_invalid_input_before_any_audit(run_study, ddpm, tmp_path, kind, settings, message):
    with pytest.raises(noiseprobe.InputError, match=message):
        run_study(kind, ddpm, **settings)
    assert not (tmp_path / "study" / "audits").exists()


def test_defenses_study_trains_each_defense_and_reports_paired_changes(run_study, sd1, tmp_path):
    training = {"steps": 10, "learning_rate": 2e-3, "ss_threshold": 1e-9}
    extractor = tiny.save_extractor(tmp_path / "deit")
    study = run_study(
        "defenses",
        sd1,
        target=None,
        attack="loss-ratio",
        training=training,
        extractor=extractor,
        store=tmp_path / "store",
    )
    rows = {row.name: row.cells for row in study.rows}
    assert list(rows) == ["none", "augment", "ss-e", "ss-e+augment", "the base"]
    for column in ("loss-ratio AUC", "holdout loss", "KID"):
        expected_change = rows["augment"][column].value - rows["none"][column].value
        assert rows["augment"][f"{column} change"].value == pytest.approx(expected_change)
    # This threshold drops every sample, so the model equals the base. The study must not report it as private.
    assert rows["ss-e"]["holdout loss"] == rows["the base"]["holdout loss"] != rows["none"]["holdout loss"]
    assert study.recommendation.startswith("No model passes")
    assert "kernel inception distance" in (tmp_path / "study" / "study.html").read_text()
    assert "target-differs" in rows["ss-e"]["failed controls"]
    # The digests of the private training images go to the study's store, and not to the default one.
    fingerprint = json.loads(next(tmp_path.glob("*/models/none/noiseprobe.json")).read_text())["fingerprint"]
    assert len(find_training_set(open_store(str(tmp_path / "store")), fingerprint)) == 16
    assert find_training_set(open_store(), fingerprint) is None


def test_noise_study_matches_stock_pipeline(run_study, sd1, three_image_sets):
    study = run_study("noise", sd1, **three_image_sets)
    base, target = stock.load_pipeline(sd1.base), stock.load_pipeline(sd1.target)
    generated_images = stock.generate_from_noise(
        target, draw_audit_noise(CAPTIONS, (4, 8, 8), "start"), CAPTIONS, 10, 3.5
    )
    random_noise_distances = [
        np.sqrt(np.mean((np.asarray(generated_image) / 255 - image / 255) ** 2))
        for generated_image, image in zip(generated_images, IMAGES, strict=True)
    ]
    inverted_noise_distances = [
        -stock.compute_probe_scores(inversion_model, target, IMAGES, CAPTIONS, 10, 10)
        for inversion_model in (target, base)
    ]
    distances = np.array([random_noise_distances, *inverted_noise_distances])
    assert get_column_values(study, "members' distance") == pytest.approx(distances[:, :2].mean(axis=1), abs=1e-4)
    assert get_column_values(study, "holdout's distance") == pytest.approx(distances[:, 2], abs=1e-4)


@torch.no_grad()
def test_attention_study_matches_stock_attention_processor(sd1, run_study, three_image_sets, tmp_path):
    study = run_study("attention", sd1, **three_image_sets)
    base, target, layer_attentions = stock.load_pipeline(sd1.base), stock.load_pipeline(sd1.target), []
    target.unet.set_attn_processor(AttnProcessor())
    for layer in (layer for name, layer in target.unet.named_modules() if name.endswith("attn2")):

        def record_attention(*arguments, get_attention_scores=layer.get_attention_scores):
            layer_attentions.append(get_attention_scores(*arguments))
            return layer_attentions[-1]

        layer.get_attention_scores = record_attention

    def compute_attention_map(inversion_model, image, caption):
        noise = stock.invert_images(inversion_model, [image], [caption], 10)
        layer_attentions.clear()
        target.unet(noise, 901, *stock.encode_inputs(target, [image], [caption])[1])
        end_token_index = len(target.tokenizer(caption, truncation=True).input_ids) - 1
        layer_maps = (
            attention.mean(0)[:, 1:end_token_index].sum(1).reshape(1, 1, int(attention.shape[1] ** 0.5), -1)
            for attention in layer_attentions
        )
        return sum(
            torch.nn.functional.interpolate(values, (16, 16), mode="bilinear") for values in layer_maps
        ).flatten()

    map_pairs = [
        [compute_attention_map(model, IMAGES[index], CAPTIONS[index]) for model in (target, base)] for index in (0, 1)
    ]
    expected_correlation = np.mean([np.corrcoef(*pair)[0, 1] for pair in map_pairs])
    assert get_column_values(study, "base-inverted correlation") == pytest.approx([expected_correlation], abs=1e-3)
    assert "red fox" in (tmp_path / "study" / "heatmaps.html").read_text()
    assert "red fox" not in (tmp_path / "study" / "study.html").read_text()


def test_tokens_study_matches_paper_section_7(run_study, sd1, three_image_sets, tmp_path):
    run_study("tokens", sd1, **three_image_sets)
    reference_model, expected_scores = ReferenceModel(sd1.target), 0
    for index, timestep in enumerate(range(50, 1000, 100)):
        latents = reference_model.add_noise(draw_audit_noise(CAPTIONS, (4, 8, 8), f"tokens {index}"), timestep)
        embeddings = stock.encode_inputs(reference_model.pipeline, IMAGES, CAPTIONS)[1][0].detach().requires_grad_()
        conditional_output = reference_model.pipeline.unet(latents, timestep, embeddings).sample
        (conditional_output - reference_model.predict_noise(latents, timestep, [""] * 3))[
            0
        ].square().sum().sqrt().backward()
        expected_scores += embeddings.grad[0].norm(dim=1) / 10
    rows = {row["caption"]: row for row in pq.read_table(tmp_path / "study" / "tokens.parquet").to_pylist()}
    assert rows["red fox"]["tokens"] == ["r", "e", "d", " f", "o", "x"]
    assert rows["red fox"]["scores"] == pytest.approx(expected_scores[1:7].numpy(), rel=1e-3)
