"""Audits of candidates, which are images of unknown membership."""

import numpy as np
import pyarrow.parquet as pq

from tests.support import tiny


def test_audit_flags_trained_group_when_members_are_unknown(cli, ddpm, tmp_path):
    holdout = tiny.write_dataset(
        tmp_path / "holdout", tiny.generate_images(200, 8), person=[f"h{index // 2}" for index in range(200)]
    )
    images = np.concatenate([tiny.generate_images(24, 1)[:12], tiny.generate_images(12, 9)])
    candidates = tiny.write_dataset(tmp_path / "candidates", images, person=["<b>ann"] * 12 + ["bob"] * 12)
    settings = {"target": ddpm.target, "holdout": holdout, "candidates": candidates, "group_by": "person"}
    cli_result = cli("audit", **settings, attack="loss-ratio", out=tmp_path / "out")
    assert cli_result.exit_code == 4
    assert "There is evidence that the model was trained on some of the candidates" in cli_result.output
    assert "only if they come from the holdout's source" in cli_result.output
    assert "shift controls are undetermined" in cli_result.output
    assert "flags 1 of their 2 group(s)" in cli_result.output

    rows = [row for row in pq.read_table(tmp_path / "out" / "scores.parquet").to_pylist() if row["group"] != "holdout"]
    assert {row["unit"] for row in rows if row["unit_q_value"] <= 0.05} == {"<b>ann"}
    flagged_units = [row["unit"] for row in rows if row["overall_q_value"] <= 0.05]
    assert flagged_units.count("<b>ann") >= 10 > 2 > flagged_units.count("bob")
    report, gallery = ((tmp_path / "out" / f"{page}.html").read_text() for page in ("report", "gallery"))
    assert ("flags 1 of their 2" in report, "&lt;b&gt;ann" in report) == (True, False)
    assert ("&lt;b&gt;ann" in gallery, "<b>ann" in gallery) == (True, False)


def test_audit_reports_no_evidence_when_candidates_have_other_source(audit, ddpm, tmp_path):
    candidates = tiny.write_dataset(tmp_path / "low-contrast", tiny.generate_images(40, 9) // 3 + 80)
    result = audit(ddpm, members=None, candidates=candidates, attack="loss-ratio")
    failed_controls = [control for control in result.candidates.controls if control.held is False]
    assert "distinguishes candidates from the holdout" in failed_controls[0].detail
    assert "cannot say whether they were trained on" in (tmp_path / "out" / "report.html").read_text()


def test_candidates_change_neither_verdict_nor_auc(audit, ddpm):
    expected = audit(ddpm, attack="loss-ratio")
    result = audit(ddpm, attack="loss-ratio", candidates=ddpm.members)
    assert result.verdict == expected.verdict
    assert result.attacks["loss-ratio"].auc == expected.attacks["loss-ratio"].auc
    assert result.candidates.set_flagged
