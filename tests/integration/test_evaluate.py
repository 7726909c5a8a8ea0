"""The `evaluate` command, including the formats that spreadsheets export."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import noiseprobe
from noiseprobe.data.readers.scores import read_scores

PLAIN_CSV = "score,member\n0.5,1\n-1.25,0\n2,1\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV,
        "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", ";").replace(".", ","),
        "sep=;\nScores of May\n\n Score ;MEMBER;\n0.5;TRUE;\n;;\n−1.25;False;\n2;yes;\n\n",
        '"member", "score"\n"member", "5e-1"\n"holdout", "-1.25"\n"member", "score"\n1.0, 2\n',
    ],
)
def test_read_scores_accepts_csv_dialects(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    rows = read_scores(tmp_path / "s.csv", (), None)
    assert (rows.scores, rows.groups) == ([0.5, -1.25, 2], ["member", "holdout", "member"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header with a 'score' column"),
        (b"score,member\n", "no rows"),
        (b"score,label\n1,1\n", "no column 'member'; it has score, label"),
        (b"score,member\n1,1\nnan,0\n", "line 3: the score 'nan' is missing, NaN or not a finite number"),
        (b"score,member\n1,1\n,0\n", "line 3: the score ''"),
        (b"score,member\n1,1\n2,2\n", "line 3: member is '2'"),
        (b"score,member\n1,1\n2,1\n", "no holdout rows"),
        (b"score,member\n0,5,1\n", "line 2: more cells than the header"),
        (b"score;member\n1,234;1\n987;0\n", "line 2: the comma in '1,234' could mark decimals or thousands"),
        (b'score,member,file\n1,1,a\n2,0,"b\n3,1,c\n', "broken quoting"),
        (b"score,Score,member\n1,2,1\n", "two columns are named 'Score'"),
        (PLAIN_CSV.encode("utf-16"), "not UTF-8"),
    ],
)
def test_evaluate_rejects_invalid_table_with_cause(cli, tmp_path, content, message):
    (tmp_path / "s.csv").write_bytes(content)
    cli_result = cli("evaluate", tmp_path / "s.csv", out=tmp_path / "out")
    assert cli_result.exit_code == 2
    assert "s.csv" in cli_result.output
    assert message in cli_result.output


@pytest.mark.parametrize(
    ("size", "shift", "exit_status", "verdict"), [(900, 0, 0, "pass"), (900, 1, 3, "fail"), (30, 0, 4, "inconclusive")]
)
def test_evaluate_exits_with_verdict_status(cli, tmp_path, size, shift, exit_status, verdict):
    is_member = np.arange(2 * size) < size
    scores = np.random.default_rng(0).normal(size=2 * size) + shift * is_member
    pq.write_table(pa.table({"score": scores, "member": is_member}), tmp_path / "s.parquet")
    assert cli("evaluate", tmp_path / "s.parquet", out=tmp_path / "out").exit_code == exit_status
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (result["verdict"], list(result["attacks"])) == (verdict, ["score"])
    assert pq.read_table(tmp_path / "out" / "scores.parquet")["score"].to_pylist() == scores.tolist()
    report = (tmp_path / "out" / "report.html").read_text()
    assert report.index(f">{verdict}<") < report.index("What to do") < report.index("<table")
    assert "accuracy at 15% FPR" in report


def test_evaluate_applies_limits_from_config(tmp_path):
    (tmp_path / "s.csv").write_text("score,member\n" + "".join(f"{index},{index % 2}\n" for index in range(60)))
    (tmp_path / "p.toml").write_text("[policy]\nmin_auc = 0.2\nmax_auc = 0.8\nmax_tpr = 0.6\nfpr = 0.2\n")
    assert noiseprobe.evaluate(tmp_path / "s.csv", out=tmp_path / "out").verdict == "inconclusive"
    result = noiseprobe.evaluate(tmp_path / "s.csv", out=tmp_path / "out", config=tmp_path / "p.toml")
    assert (result.verdict, result.attacks["score"].tpr_at_fpr["0.2"]) == ("pass", 0.2)


def test_evaluate_never_overwrites_input(tmp_path):
    pq.write_table(pa.table({"score": [1, 2], "member": [0, 1]}), tmp_path / "scores.parquet")
    with pytest.raises(noiseprobe.InputError, match="would overwrite this input"):
        noiseprobe.evaluate(tmp_path / "scores.parquet", out=tmp_path)
    assert pq.read_table(tmp_path / "scores.parquet").column_names == ["score", "member"]


def test_evaluate_does_not_import_torch():
    script = "import sys, noiseprobe.workflows.evaluate_file; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
