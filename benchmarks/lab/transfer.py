"""The default attacks against their baselines, on targets that no attack was tuned on."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow.parquet as pq
import torch

import noiseprobe
from benchmarks.lab.lab import Lab
from benchmarks.lab.tables import format_auc, format_percent_interval, format_tpr, measure_coverage
from noiseprobe.config.spec import StudySpec
from noiseprobe.measurements.measurement import Measurement
from noiseprobe.measurements.queries import add_noise_and_predict, scale_timestep
from noiseprobe.models.runtime.model_cache import open_model_cache
from noiseprobe.report.summaries import render_markdown_table
from noiseprobe.stats.comparisons import estimate_auc_difference
from noiseprobe.stats.scores_table import get_labels, select_attack_rows
from noiseprobe.studies.cells import build_auc_cell
from noiseprobe.studies.context import StudyContext

DEFAULT_ATTACKS = ["probe-plus", "reference-probe", "loss-ratio", "reference-loss"]
COMPARISONS = [
    ("reference-loss", ["secmi", "pia", "clid", "fremia", "fremia, scaled"]),
    ("reference-loss", ["loss-ratio"]),
    ("reference-probe", ["probe"]),
    ("probe-plus", ["probe"]),
]


@dataclass(frozen=True)
class FilteredLossQuery:
    """FreMIA's loss: the residual's frequencies beyond a radius of 5 bins are scaled by 0.2.

    That radius is for 64 x 64 latents, and keeps all of a small one. The second column scales it to the latent's size.
    """

    timesteps: tuple[int, ...] = (100, 200, 300, 400)
    cache_name: ClassVar[str] = "FilteredLoss"
    title: ClassVar[str] = "computing filtered losses"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg):
        return len(self.timesteps)

    def __call__(self, model, batch):
        latents, text_embeddings = model.encode(batch.images.pixels), model.embed(batch.images.captions)
        side = latents.shape[-1]
        bins = torch.fft.fftfreq(side, 1 / side, device=latents.device).abs()
        radii, losses = torch.maximum(bins[:, None], bins), 0
        for thousandths in self.timesteps:
            noise = batch.draw_noise(latents.shape[1:], f"filtered loss {thousandths}")
            timestep = scale_timestep(model, thousandths)
            noised, output = add_noise_and_predict(model, latents, text_embeddings, noise, timestep)
            prediction = noised.decompose_prediction(noised.latents, output, model.schedule.prediction_type)
            spectrum = torch.fft.fft2(prediction.noise - noised.noise).abs()
            filtered = [torch.where(radii <= radius, spectrum, 0.2 * spectrum) for radius in (5, max(1, 5 * side / 64))]
            losses += torch.stack(filtered, dim=1).square().mean(dim=(2, 3, 4)).log()
        return losses


def run_transfer(lab: Lab, target_names):
    """Print each attack's metrics on each target, and the paired comparisons."""
    for name in target_names:
        settings = lab.get_target_settings(name)
        is_conditional = noiseprobe.inspect(**settings).base["family"] != "pixel"
        attacks = [*DEFAULT_ATTACKS, "probe", "secmi", "pia", *(["clid"] if is_conditional else [])]
        result, rows = _run_audit(lab, name, settings | {"attack": attacks})
        labels = get_labels(rows["probe"])
        scores = {attack: np.asarray(attack_rows["score"]) for attack, attack_rows in rows.items()}
        filtered_scores = _compute_filtered_scores(lab, settings)
        table = [[attack, format_auc(metrics), format_tpr(metrics)] for attack, metrics in result.attacks.items()]
        for attack, values in filtered_scores.items():
            auc = build_auc_cell(values, labels)
            table.append([attack, format_percent_interval(auc.value, auc.interval), ""])
        print(render_markdown_table([name, "AUC", "TPR at 1% FPR"], table))
        comparisons = _iter_comparisons(scores | filtered_scores, labels)
        print(render_markdown_table(["Attack", "Baseline", "AUC gain", "Ratio of 1 − AUC"], comparisons))
        failed_controls = [control.name for control in result.controls if control.held is False]
        print(f"{result.counts}; {result.verdicts}; failed controls: {failed_controls}\n", flush=True)


def run_transfer_null(lab: Lab, target_names):
    """Audit the other split's model, which was trained on neither set, with the default attacks."""
    target = lab.get_or_train_target(target_names[0], lab.other_split)
    result, rows = _run_audit(lab, "null", lab.audit_settings | {"target": target, "attack": DEFAULT_ATTACKS})
    table = [
        [attack, format_auc(metrics), f"{measure_coverage(rows[attack]):.1%}"]
        for attack, metrics in result.attacks.items()
    ]
    print(render_markdown_table(["Null model", "AUC", "Coverage"], table))


def _run_audit(lab: Lab, name, settings):
    """Return the result, and the rows of the scores table by attack."""
    output_directory = lab.get_output_path("transfer", name)
    result = noiseprobe.audit(**settings, out=output_directory)
    table = pq.read_table(output_directory / "scores.parquet")
    return result, {attack: select_attack_rows(table, attack) for attack in result.attacks}


def _compute_filtered_scores(lab: Lab, settings):
    settings = {name: value for name, value in settings.items() if value is not None}
    with open_model_cache() as model_cache:
        context = StudyContext(StudySpec.build(kind="sweep", out=lab.get_output_path(), **settings), model_cache, None)
        spec = context.build_audit_spec()
        requests = {"losses": Measurement(FilteredLossQuery(), "target", "random")}
        losses = context.collect_outputs(spec, context.prepare_plan(spec), requests).values["losses"]
    return dict(zip(("fremia", "fremia, scaled"), -losses.T.astype(float), strict=True))


def _iter_comparisons(scores, labels):
    """Yield each attack's paired gain over whichever of its baselines has the highest AUC."""
    aucs = {attack: build_auc_cell(values, labels).value for attack, values in scores.items()}
    for attack, baselines in COMPARISONS:
        baseline = max((name for name in baselines if name in aucs), key=aucs.get)
        gain = estimate_auc_difference(scores[attack], scores[baseline], labels)
        ratio = f"{(1 - aucs[attack]) / (1 - aucs[baseline]):.2f}" if aucs[baseline] < 1 else "none"
        yield [attack, baseline, format_percent_interval(gain.value, gain.interval), ratio]
