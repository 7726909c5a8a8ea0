"""Whole audits of other trainers' adapter files."""

import pytest
import torch

from tests.support import stock
from tests.support.adapter_files import attach_lycoris, save_tensors


def test_stack_of_lokr_and_embedding_has_the_scores_of_the_merged_pipeline(audit, cli, read_scores, sd1, tmp_path):
    pipeline = stock.load_pipeline(sd1.base)
    adapter = attach_lycoris(pipeline, tmp_path / "lokr.safetensors", algo="lokr", full_matrix=True, merge=True)
    vectors = torch.randn(2, pipeline.text_encoder.config.hidden_size)
    embedding = save_tensors(tmp_path / "zork.safetensors", {"emb_params": vectors})
    pipeline.load_textual_inversion({"zork": vectors})
    pipeline.save_pretrained(tmp_path / "merged")
    settings = {"attack": "loss-ratio", "prompt": "a zork", "reference_models": 0, "extraction_samples": 0}
    audit(sd1, target=tmp_path / "merged", resolution=16, **settings)
    expected_scores = read_scores("loss-ratio")

    settings |= {"out": tmp_path / "out", "device": "cpu", "resolution": 16}
    cli("audit", "--target", adapter, **vars(sd1) | {"target": embedding} | settings)
    assert read_scores("loss-ratio") == pytest.approx(expected_scores, abs=1e-4)
    assert "LyCORIS LoKr + textual inversion" in (tmp_path / "out" / "report.html").read_text()
