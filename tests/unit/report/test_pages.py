"""Rendering of every template, since mypy does not check their variables."""

import numpy as np
import pyarrow as pa
import pytest

from noiseprobe.config.settings import Policy
from noiseprobe.report.gallery import render_gallery, select_gallery_rows
from noiseprobe.report.outputs import render_plots
from noiseprobe.report.pages import render_report, render_template
from noiseprobe.report.plots import COLORS
from noiseprobe.report.study import render_study_markdown, render_study_page, render_study_plot
from noiseprobe.schemas.file_names import HEATMAPS_PAGE_FILE, TOKENS_PAGE_FILE
from noiseprobe.schemas.result import Control
from noiseprobe.schemas.study_result import Metric, Panel, Row, Study
from noiseprobe.stats.assess import AttackScores, build_result
from noiseprobe.stats.candidates import run_candidate_tests, summarize_candidate_tests
from noiseprobe.stats.scores_table import build_scores_table, get_labels
from tests.support.synthetic_scores import build_result_with_shift_control, generate_quantiles, generate_scores

CONTROLS = [
    Control(name="first", kind="sanity", held=True, detail=""),
    Control(name="second", kind="sanity", held=False, detail=""),
    Control(name="third", kind="sanity", held=None, detail=""),
    Control(name="fourth", kind="shift", held=None, detail="", auc=0.5, max_shift_auc=0.7),
]
STUDY = Study(
    kind="snr",
    title="Title",
    findings=["Finding."],
    rows=[Row(name="row", cells={"AUC": Metric(value=0.6, interval=(0.5, 0.7)), "loss": None}, run_id="run")],
    panels=[Panel(title="AUC", columns=["AUC", "loss"], line=0.5), Panel(title="Log", columns=["AUC"], log=True)],
)


@pytest.fixture(scope="module")
def manifest():
    """100 members, 100 holdout images and one group of 4 candidates. Holdout image 100 duplicates member 0."""
    indices = np.arange(204)
    units = [None] * 200 + ["ann"] * 4
    return pa.table(
        {
            "file": [f"{index}.png" for index in indices],
            "digest": indices.astype(str),
            "caption": ["a red fox"] * 204,
            "group": ["member"] * 100 + ["holdout"] * 100 + ["candidate"] * 4,
            "unit": units,
            "unit_key": units,
            "joined_unit": np.minimum(indices, 200),
            "duplicate_set": np.where(indices == 100, 0, indices),
        }
    )


@pytest.fixture(scope="module")
def failed_audit(manifest):
    """The result and the scores table of an audit in which the members and the candidates leak."""
    scores, labels = np.concatenate([*generate_scores(100, 0.9), generate_quantiles(4, 9)]), get_labels(manifest)
    tests = run_candidate_tests([scores], labels, grouped=True)
    candidates = summarize_candidate_tests(tests, labels, CONTROLS[:1])
    attacks = {"probe": AttackScores("api", scores)}
    result = build_result(attacks, labels, CONTROLS, Policy(), "api", {"versions": {}}, candidates=candidates)
    return result, build_scores_table(manifest, {"probe": scores}, tests)


def test_report_shows_plots_candidates_and_every_control_state(failed_audit):
    result, scores = failed_audit
    report = render_report(result, render_plots(result, scores))
    assert report.count('src="data:image/svg+xml') == 2
    assert "first (candidates)" in report
    for badge in ('passed">Passed', 'failed">Failed', 'not-run">Not run', 'undetermined">Undetermined'):
        assert f'<span class="badge {badge}</span>' in report


@pytest.mark.parametrize(
    ("size", "auc", "expected"),
    [(500, 0.5, "It is not an approval"), (500, 0.9, "Retrain it"), (20, 0.5, "Audit more independent images")],
)
def test_report_shows_recommendations_for_each_verdict(size, auc, expected):
    assert expected in render_report(build_result_with_shift_control(generate_scores(size, auc), 250, 0.5), {})


def test_gallery_shows_cards_groups_and_overlaps(manifest, failed_audit):
    result, scores = failed_audit
    rows_by_attack = {"probe": scores}
    images = dict.fromkeys(("original", "target", "base"), np.zeros((4, 4, 3), np.uint8))
    images_by_digest = dict.fromkeys(manifest["digest"].to_pylist(), images)
    indices_by_group = select_gallery_rows(manifest, rows_by_attack)
    gallery = render_gallery(result, manifest, rows_by_attack, indices_by_group, images_by_digest, {}, {}, {})
    assert gallery.count('src="data:image/png') == 3 * (24 + 4 + 6)
    assert gallery.count(", steered from the original</figcaption>") == 2 * (24 + 4 + 6)
    assert gallery.count(">Flagged<") == 4 + 1
    assert "<td>ann</td><td>4</td>" in gallery
    assert "<td>100.png</td><td>0.png</td>" in gallery


def test_study_page_shows_plot_and_table():
    page = render_study_page(STUDY, render_study_plot(STUDY))
    assert 'src="data:image/svg+xml' in page
    assert '<td>0.600<span class="interval">0.500 to 0.700</span></td>' in page
    assert ">none</td>" in page
    assert "AUC is how often" in page
    assert "kernel inception distance" not in page


def test_wide_study_is_transposed_and_shows_recommendation_and_definitions():
    cells = {"verdict": "pass", "KID": Metric(value=1)} | {f"metric {index}": Metric(value=1) for index in range(8)}
    rows = [Row(name="<b>model", cells=cells, run_id="run")]
    study = STUDY.model_copy(update={"rows": rows, "recommendation": "Prefer <b>model, or run `noiseprobe harden`."})
    page, markdown = render_study_page(study, ""), render_study_markdown(study)
    assert "<th>&lt;b&gt;model</th>" in page
    assert '<th class="name">KID</th>' in page
    assert "Prefer &lt;b&gt;model, or run <code>noiseprobe harden</code>." in page
    assert r"Prefer \<b\>model, or run `noiseprobe harden`." in markdown
    assert all("kernel inception distance" in text for text in (page, markdown))


def test_study_plot_gives_each_color_one_meaning():
    columns = [["a AUC", "b AUC"], ["b TPR", "c TPR"], ["KID"]]
    row = Row(name="row", cells={column: Metric(value=1) for group in columns for column in group}, run_id="run")
    panels = [Panel(title="Title", columns=group) for group in columns]
    plot = render_study_plot(STUDY.model_copy(update={"rows": [row], "panels": panels}))
    colors_by_panel = [{color for color in COLORS if color in svg} for svg in plot.split('id="axes_')[1:]]
    assert colors_by_panel == [set(COLORS[:2]), set(COLORS[1:3]), set()]


def test_histograms_use_no_color_of_an_attack(failed_audit):
    plots = render_plots(*failed_audit)
    assert COLORS[0] in plots["roc"]
    assert not any(color in plots["probe"] for color in COLORS)


def test_tokens_page_shows_each_token():
    rows = [{"file": "0.png", "tokens": ["red", "fox"], "scores": [1.0, 2.0]}]
    assert '0.80)">fox</span>' in render_template(TOKENS_PAGE_FILE, result=STUDY, rows=rows, max_score=2.0)


def test_heatmaps_page_shows_each_image():
    cards = [{"file": "0.png", "group": "member", "caption": "a red fox", "image_uris": {"image": "data:,"}}]
    assert '<img src="data:," alt="image">' in render_template(HEATMAPS_PAGE_FILE, result=STUDY, cards=cards)
