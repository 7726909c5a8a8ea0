"""The exit status and the outputs of `noiseprobe audit` when a model is broken."""

import json

import numpy as np
import pytest
import torch

from tests.support import tiny
from tests.support.controls import LENIENT_SETTINGS, create_weight_scaler


@pytest.mark.parametrize("dtype", [None, torch.float16, torch.bfloat16])
def test_audit_is_inconclusive_when_target_equals_base(cli, sd1, unseen_sets, tmp_path, dtype):
    target = sd1.base
    if dtype:
        target = tiny.copy_modified_model(
            sd1.base,
            tmp_path / "resaved",
            "unet",
            lambda weights: {name: weight.to(dtype) for name, weight in weights.items()},
        )
    (tmp_path / "lenient.json").write_text(json.dumps(LENIENT_SETTINGS | {"inversion_steps": 20, "sampling_steps": 20}))
    cli_result = cli(
        "audit", base=sd1.base, target=target, **unseen_sets, out=tmp_path / "out", config=tmp_path / "lenient.json"
    )
    assert cli_result.exit_code == 4
    assert "The target is the same as the base" in cli_result.output
    assert (tmp_path / "out" / "scores.parquet").exists()


@pytest.mark.parametrize(
    ("role", "network_name", "weight_name", "factor"),
    [
        ("target", "unet", "conv_out.bias", np.nan),
        ("base", "unet", "conv_out.bias", np.nan),
        ("target", "vae", "decoder.conv_out.bias", np.inf),
    ],
)
def test_audit_is_inconclusive_when_outputs_are_not_finite(
    cli, sd1, unseen_sets, tmp_path, role, network_name, weight_name, factor
):
    broken_model = tiny.copy_modified_model(
        getattr(sd1, role), tmp_path / "broken", network_name, create_weight_scaler(weight_name, factor)
    )
    output_directory = tmp_path / "out"
    cli_result = cli(
        "audit",
        **vars(sd1) | unseen_sets | {role: broken_model},
        out=output_directory,
        inversion_steps=5,
        sampling_steps=5,
    )
    assert cli_result.exit_code == 4
    assert f"The {role}'s outputs are NaN or infinite for 48 of 48 images" in cli_result.output
    attack_result = json.loads((output_directory / "result.json").read_text())["attacks"]["probe-plus"]
    assert attack_result["auc"] is None
    assert "not finite" in attack_result["unsupported"]["auc"]
    assert "NaN or infinite" in (output_directory / "report.html").read_text()
