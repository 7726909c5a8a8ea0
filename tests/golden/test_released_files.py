"""Files that version 0.1.0 wrote, for a tiny model and made-up pictures."""

import json
import shutil
from pathlib import Path

import pytest

import noiseprobe
from noiseprobe.report.pages import render_report

FILES = Path(__file__).parent / "released"
RESULT = json.loads((FILES / "result.json").read_text())


def test_a_result_opens_whole():
    result = noiseprobe.Result.model_validate(RESULT)
    assert RESULT.items() <= result.model_dump(mode="json").items()
    assert result.provenance["target"]["digest"] in render_report(result, {})


def test_its_scores_give_the_same_figures(tmp_path):
    result = noiseprobe.evaluate(FILES / "scores.parquet", attack="probe", out=tmp_path)
    assert result.attacks["score"].auc_interval == pytest.approx(RESULT["attacks"]["probe"]["auc_interval"])


def test_a_training_record_still_says_how_the_model_was_trained(sd1, tmp_path):
    target = shutil.copytree(sd1.target, tmp_path / "target")
    shutil.copy(FILES / "noiseprobe.json", target)
    (problem,) = noiseprobe.inspect(**vars(sd1) | {"target": target}, resolution=32).problems
    assert "fine-tuned at 16 px" in problem
