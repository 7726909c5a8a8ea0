"""Agreement between the output files, the MLflow run and the printed result."""

import json
from xml.etree import ElementTree

import pyarrow as pa

from noiseprobe.cli.printing import print_result
from noiseprobe.config.spec import RunIdentity
from noiseprobe.report.outputs import write_outputs
from noiseprobe.report.summaries import render_junit, render_markdown
from noiseprobe.tracking.runs import open_run
from tests.support.synthetic_scores import build_result_with_shift_control, generate_scores


def test_every_output_shows_undetermined_control(tmp_path, capsys):
    result = build_result_with_shift_control(generate_scores(12, 0.92), 6, 0.8)
    with open_run("evaluate", RunIdentity(title="undetermined")) as run:
        result = write_outputs(tmp_path, result, pa.table({"score": [0.0]}), {}, run)
    metrics = run.client.get_run(run.id).data.metrics
    assert (metrics["controls/failed"], metrics["controls/undetermined"]) == (0, 1)
    assert "assessment.md" in {artifact.path for artifact in run.client.list_artifacts(run.id)}
    assert json.loads((tmp_path / "result.json").read_text())["controls"][0]["held"] is None

    print_result(result, None)
    report = (tmp_path / "report.html").read_text()
    assert '<span class="badge undetermined">Undetermined</span>' in report
    error = ElementTree.fromstring(render_junit({"model": result})).find("*/*/error")
    for text in (
        capsys.readouterr().out,
        report,
        (tmp_path / "assessment.md").read_text(),
        render_markdown({"model": result}),
        error.get("message") + error.text,
    ):
        assert "they may differ in something other than training" in text
        assert "Undetermined controls" in text
        assert "could not run" not in text
