"""`evaluate` on tables in which a lower score means member."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import noiseprobe
from noiseprobe.workflows import evaluate_file
from tests.support.synthetic_scores import generate_scores


@pytest.mark.parametrize(
    ("size", "auc", "memorized_fraction", "verdict", "is_reversed"),
    [
        (2000, 0.1, 0, "fail", True),
        (50, 0.33, 0, "inconclusive", True),
        (2000, 0.45, 0, "inconclusive", True),  # within the limits on the AUC
        (2000, 0.56, 0.1, "inconclusive", True),  # only the lowest scores identify members
        (2000, 0.49, 0, "pass", False),
        (2000, 0.55, 0, "pass", False),
        (2000, 0.9, 0, "fail", False),
    ],
)
def test_reversed_scores_are_named_and_never_pass(
    tmp_path, monkeypatch, size, auc, memorized_fraction, verdict, is_reversed
):
    monkeypatch.setattr(evaluate_file, "render_plots", lambda *_: {})
    members, holdout = generate_scores(size, auc)
    members[np.random.default_rng(0).random(size) < memorized_fraction] = -10
    table = pa.table({"score": np.concatenate([members, holdout]), "member": np.arange(2 * size) < size})
    pq.write_table(table, tmp_path / "s.parquet")
    result = noiseprobe.evaluate(tmp_path / "s.parquet", out=tmp_path / "out")
    assert result.verdict == verdict
    indices = [index for index, text in enumerate([*result.reasons, *result.notices]) if "reversed" in text]
    assert indices == ([0] if is_reversed else [])
