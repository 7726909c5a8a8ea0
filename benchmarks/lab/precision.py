"""The change in each attack's AUC under half precision."""

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

import noiseprobe
from benchmarks.lab.lab import Lab
from noiseprobe.report.summaries import render_markdown_table

MATMUL_FUNCTIONS = (functional.conv2d, functional.linear, functional.scaled_dot_product_attention)


class Float32AccumulationMode(TorchFunctionMode):
    """Accumulates half-precision products in float32, as a GPU does. The CPU's half kernels are six times slower."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function not in MATMUL_FUNCTIONS or args[0].is_cuda or (kwargs and kwargs.get("attn_mask") is not None):
            return function(*args, **kwargs or {})
        float32_args = (value.float() if torch.is_tensor(value) else value for value in args)
        return function(*float32_args, **kwargs or {}).to(args[0].dtype)


def compare_precision(lab: Lab, target_names, precision):
    """Audit each target in fp32 and in `precision`, and print the differences."""
    columns = {}
    for name in target_names:
        directory = lab.get_output_path(precision, name)
        settings = lab.get_target_settings(name) | {"attack": lab.config.get("precision_attacks")}
        fp32_result = noiseprobe.audit(**settings, precision="fp32", out=directory / "full")
        with Float32AccumulationMode():
            half_result = noiseprobe.audit(**settings, precision=precision, out=directory / "half")
        columns[name] = {
            attack: f"{half_result.attacks[attack].auc - metrics.auc:+.4f}"
            for attack, metrics in fp32_result.attacks.items()
        }
        columns[name]["verdict"] = "same" if half_result.verdicts == fp32_result.verdicts else "DIFFERENT"
    rows = [[title, *(column[title] for column in columns.values())] for title in columns[target_names[0]]]
    print(render_markdown_table([f"AUC in {precision} minus AUC in fp32", *columns], rows))
