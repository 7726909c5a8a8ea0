"""The content of report.html and assessment.md, and of the parts that the summary and the console share."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from noiseprobe.cli.printing import print_result
from noiseprobe.config.settings import Policy
from noiseprobe.report.assessment import build_assessment, render_assessment_markdown
from noiseprobe.report.document import Table
from noiseprobe.report.limits import LIMITS, build_limits_section
from noiseprobe.report.pages import render_report
from noiseprobe.report.scope import build_coverage_section
from noiseprobe.report.summaries import render_markdown
from noiseprobe.report.training_record import build_training_section
from noiseprobe.schemas.privacy import PrivacyClaim
from noiseprobe.schemas.result import Control, Notice, Result
from noiseprobe.stats.pooling import pool_audits
from tests.support.synthetic_audits import create_audit, create_utility
from tests.support.synthetic_scores import build_result_with_shift_control, generate_scores

MLFLOW = {"mlflow": {"tracking_uri": "sqlite:///mlflow.db", "run_id": "run"}}
MARKUP = "<script>x</script> [a](b) | *c* $d$ https://example.com www.example.com\n# e"


def convert_markdown(markdown):
    return MarkdownIt().enable("table").render(markdown)


def extract_text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page)).split())


def get_rows(section):
    (table,) = (block for block in section.blocks if isinstance(block, Table))
    return {row[0]: list(map(str, row[1:])) for row in table.rows}


@pytest.fixture
def render_outputs(capsys):
    """Return a function from a result to the text of its report, assessment, summary and console output."""

    def render_texts(result):
        print_result(result.model_copy(update={"provenance": result.provenance | MLFLOW}), None)
        markdown_files = render_assessment_markdown(result), render_markdown({"model": result})
        pages = render_report(result, {}), *map(convert_markdown, markdown_files)
        return [*map(extract_text, pages), capsys.readouterr().out]

    return render_texts


@pytest.mark.parametrize(
    "create_result",
    [
        lambda: create_audit(0, 1500, 1500, utility=create_utility(0.1)).result,
        lambda: create_audit(0, 450, 450, auc=0.8).result,
        lambda: create_audit(0, 12).result,
        lambda: pool_audits([create_audit(seed, 12) for seed in range(2)], Policy(), "weights")[0],
        lambda: build_result_with_shift_control(generate_scores(20, 0.5), 250, 0.5),
    ],
    ids=["pass", "fail", "replicas", "pool", "scores"],
)
def test_page_and_markdown_contain_every_sentence(create_result, render_outputs):
    result = create_result()
    assessment = build_assessment(result)
    sentences = [assessment.headline, assessment.summary, assessment.disclaimer, "must already hold the photo"]
    for block in (block for section in (*assessment.sections, *assessment.appendices) for block in section.blocks):
        sentences += [getattr(block, "text", ""), *getattr(block, "items", ())]
        sentences += [str(cell) for row in getattr(block, "rows", ()) for cell in row]
    for text in render_outputs(result)[:2]:
        assert [sentence for sentence in sentences if sentence.replace("`", "") not in text] == []
        assert not re.search("may be (published|released|served)", text)


@pytest.mark.parametrize(
    ("result", "expected_coverage"),
    [
        (create_audit(0, 100, 100).result, ("Tested", "Tested", "Partly tested")),
        (
            create_audit(0, 100, 100, controls=[Control(name="view", kind="sanity", held=False, detail="")]).result,
            ("Not valid",) * 3,
        ),
        (
            create_audit(0, 100, 100, notices=[Notice(text="Restricted.", blocked_exposures=("weights",))]).result,
            ("Partly tested", "Tested", "Partly tested"),
        ),
        (
            build_result_with_shift_control(generate_scores(20, 0.5), 250, 0.5),
            ("Partly tested", "Not tested", "Not tested"),
        ),
    ],
)
def test_coverage_follows_the_tests_that_ran(result, expected_coverage):
    coverage = {name: row[0] for name, row in get_rows(build_coverage_section(result)).items()}
    tested_names = "Membership inference", "Regurgitation of training data", "Reconstruction"
    untested_rows = dict.fromkeys(("Attribute inference", "Exfiltration", "Model inversion"), "Not tested")
    assert coverage == dict(zip(tested_names, expected_coverage, strict=True)) | untested_rows


def test_limits_section_names_each_change():
    section = build_limits_section(Policy(max_auc=0.7, min_auc=0.45, fpr=0.001, min_loss_gain=0.02))
    assert LIMITS.keys() == Policy.model_fields.keys()
    assert {name: row[1] for name, row in get_rows(section).items()} == {
        "max_auc": "Looser than the default of 0.6",
        "min_auc": "Stricter than the default of 0.4",
        "max_tpr": "Default",
        "fpr": "Looser than the default of 1%",
        "min_loss_gain": "Added by the user",
    }
    assert "changed none" in build_limits_section(Policy()).blocks[0].text


def test_training_section_shows_only_known_fields_and_values():
    record = {
        "base": {"source": "/secret/base"},
        "secret": "secret",
        "steps": 1200,
        "lora_rank": 8,
        "learning_rate": "secret",
        "batch_size": 10**400,
        "image_count": ["secret"],
        "defense": ["secret"],
        "resolution": 512,
        "privacy": "secret",
    }
    result = create_audit(0, 12, copied_rows={"prompt": [0]}, provenance={"training": record}).result
    rows = get_rows(build_training_section(result))
    assert (rows["Steps"], rows["Method"], rows["Resolution"]) == (["1,200"], ["LoRA of rank 8"], ["512"])
    assert rows["Learning rate"] == rows["Defense"] == ["an unrecognized value"]
    assert "secret" not in render_report(result, {}) + render_assessment_markdown(result)


def test_training_section_falls_back_to_the_lora_file():
    lora = {"parts": ["unet"], "layers": 32, "ranks": [4, 8], "scales": [1.0], "recorded_scales": [0.5]}
    result = create_audit(0, 12, provenance={"target": {"name": "target", "layout": "kohya LoKr", "lora": lora}}).result
    assert get_rows(build_training_section(result))["Method"] == ["kohya LoKr, rank 4, 8"]
    assert build_training_section(create_audit(0, 12).result).blocks[0].text.startswith("Unknown")


@pytest.mark.parametrize("suffix", ["", " `<i>` `", " `a``<i>`", " \\`<i>`"])
def test_user_text_is_not_markup(suffix):
    text = MARKUP + suffix
    result = create_audit(0, 12, provenance={"target": {"name": text}}, notices=[Notice(text=text)]).result
    markdown = render_assessment_markdown(result)
    for page in (render_report(result, {}), convert_markdown(markdown)):
        assert not re.search("<(script|a |em>|i>|h1>e)", page)
        assert extract_text(page).count(" ".join(MARKUP.split())) >= 2
    assert not re.search(r"https://|www\.|[^\\]\$", markdown)


@pytest.mark.parametrize("gain", [0, 0.1])
def test_every_output_shows_utility_and_warns_of_a_pass_without_learning(gain, render_outputs):
    for text in render_outputs(create_audit(0, 1500, 1500, utility=create_utility(gain)).result):
        assert f"{gain:.1%} ({gain - 0.01:.1%} to {gain + 0.01:.1%})" in text
        assert ("The pass comes from a model that learned nothing" in text) == (not gain)


def test_every_output_warns_of_a_pass_under_looser_limits(render_outputs):
    for text in render_outputs(create_audit(0, 1500, 1500, auc=0.65, policy=Policy(max_auc=0.8, max_tpr=0.2)).result):
        assert "looser than the defaults (max_auc, max_tpr)" in text


@pytest.mark.parametrize(("epsilon", "expected_text"), [(0.125, "refute the claim"), (7.25, "does not prove it")])
def test_every_output_shows_the_claim_beside_its_lower_bound(epsilon, expected_text, render_outputs):
    claim = PrivacyClaim(epsilon=epsilon, delta=1e-9, unit="group")
    result = create_audit(0, 1500, 1500, auc=0.8, privacy_claim=claim).result
    bound = f"{result.privacy.epsilon_lower_bound:.3g} (by {result.privacy.attack})"
    for text in render_outputs(result):
        assert all(part in text for part in (str(epsilon), "1e-09", "one group of images", bound, expected_text))


def test_summary_shows_the_verdict_of_each_exposure():
    summary = render_markdown({"model": create_audit(0, 1500, 1500, auc=0.8, api_auc=0.5).result})
    assert re.findall(r"^\| (prompt|api|weights).*\| (Pass|Fail)", summary, re.MULTILINE) == [
        ("prompt", "Pass"),
        ("api", "Pass"),
        ("weights", "Fail"),
    ]


def test_result_without_newer_fields_renders():
    fields = create_audit(0, 1500, 1500).result.model_dump(exclude={"utility", "privacy", "extraction"})
    del fields["verdicts"]["prompt"]
    markdown = render_assessment_markdown(Result.model_validate(fields))
    assert "Not measured. A model can pass by learning nothing" in markdown
    assert "Differential privacy" not in markdown
