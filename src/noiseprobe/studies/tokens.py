"""The `tokens` study: how strongly a model depends on each token of a caption (the paper's section 7)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from noiseprobe.config.types import ROLES
from noiseprobe.diffusion.memorization import compute_caption_gap, compute_token_scores
from noiseprobe.errors import InputError
from noiseprobe.measurements.measurement import Batch, Measurement
from noiseprobe.measurements.queries import add_noise_and_predict, scale_timestep
from noiseprobe.models.families.latent import LatentModel
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.report.output_directory import write_output
from noiseprobe.report.pages import render_template
from noiseprobe.schemas.file_names import TOKENS_PAGE_FILE, TOKENS_TABLE_FILE
from noiseprobe.schemas.study_result import Cell, Metric, Panel, Study
from noiseprobe.stats.comparisons import estimate_mean
from noiseprobe.store.codecs import pack_table
from noiseprobe.studies.cells import build_auc_cell
from noiseprobe.studies.context import CollectedOutputs, StudyContext

TABLE_FORMAT_VERSION = 1
DISPLAYED_CAPTION_COUNT = 50
SCORE_COLUMNS = ("members' highest SS", "holdout's highest SS")


@dataclass(frozen=True)
class TokenScoreQuery:
    """Returns the SS score of each token of the caption, averaged over `timesteps`."""

    timesteps: tuple[int, ...] = tuple(range(50, 1000, 100))
    cache_name: ClassVar[str] = "TokenScores"
    title: ClassVar[str] = "scoring tokens"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 2 * len(self.timesteps)

    def __call__(self, model: LatentModel, batch: Batch) -> Tensor:
        latents, captions = model.encode(batch.images.pixels), batch.images.captions
        text_embeddings, empty_embeddings = model.embed(captions), model.embed([""] * len(captions))
        scores = []
        for index, unscaled_timestep in enumerate(self.timesteps):
            noise = batch.draw_noise(latents.shape[1:], f"tokens {index}")
            timestep = scale_timestep(model, unscaled_timestep)
            unconditional_output = add_noise_and_predict(model, latents, empty_embeddings, noise, timestep)[1]
            with torch.inference_mode(False):
                leaf_embeddings = {
                    name: values.clone().requires_grad_(name == "tokens") for name, values in text_embeddings.items()
                }
                gaps = compute_caption_gap(
                    add_noise_and_predict(model, latents, leaf_embeddings, noise, timestep)[1], unconditional_output
                )
                scores.append(compute_token_scores(gaps, leaf_embeddings["tokens"]))
        return torch.stack(scores).mean(dim=0)


def score_tokens(context: StudyContext) -> Study:
    """Report the base's and the target's highest token scores, and write the target's scores for every caption."""
    spec = context.build_audit_spec()
    plan = context.prepare_plan(spec)
    if spec.is_remote or not all(model.is_conditional for model in plan.models.values()):
        raise InputError(f"{spec.target}: this study requires the weights of a text-conditional model")
    requests = {str(role): Measurement(TokenScoreQuery(), role, "random") for role in ROLES}
    outputs = context.collect_outputs(spec, plan, requests)
    labels = outputs.labels
    for role, scores in outputs.values.items():
        max_scores = scores.max(axis=1).astype(np.float64)
        means = (estimate_mean(group.scores, group.units) for group in labels.split_scores(max_scores))
        cells: dict[str, Cell] = dict(zip(SCORE_COLUMNS, means, strict=True))
        cells["members' 90th percentile"] = Metric(value=np.percentile(max_scores[labels.member], 90))
        context.add_row(f"the {role}", cells | {"AUC": build_auc_cell(max_scores, labels)})

    target = plan.models["target"]
    model = context.model_cache.get_or_load(
        target, DeviceConfig.select(spec.device, spec.precision, is_flow_matching=target.family_info.is_flow_matching)
    )
    assert isinstance(model, LatentModel)
    caption_rows = _build_caption_rows(model, outputs)
    table = pa.Table.from_pylist(caption_rows, metadata={"format_version": str(TABLE_FORMAT_VERSION)})
    write_output(context.spec.out / TOKENS_TABLE_FILE, pack_table(table))
    study = Study(
        kind="tokens",
        title="Dependence on individual caption tokens",
        findings=[f"The scores of each caption are in {TOKENS_PAGE_FILE} and {TOKENS_TABLE_FILE}, which are private."],
        rows=context.rows,
        panels=[Panel(title="Highest token SS score of a caption", columns=list(SCORE_COLUMNS))],
    )
    write_output(context.spec.out / TOKENS_PAGE_FILE, _render_tokens_page(study, caption_rows).encode())
    return study


def _build_caption_rows(model: LatentModel, outputs: CollectedOutputs) -> list[dict[str, Any]]:
    """Return each image's file, group and caption, with the caption's tokens and the target's score for each."""
    rows: list[dict[str, Any]] = outputs.manifest.select(["file", "group", "caption"]).to_pylist()
    for row, scores in zip(rows, outputs.values["target"].tolist(), strict=True):
        tokens = model.get_token_texts(row["caption"])
        token_scores = [(token, score) for token, score in zip(tokens, scores, strict=False) if token]
        row |= {"tokens": [token for token, _ in token_scores], "scores": [score for _, score in token_scores]}
    return rows


def _render_tokens_page(study: Study, caption_rows: list[dict[str, Any]]) -> str:
    member_rows = (row for row in caption_rows if row["scores"] and row["group"] == "member")
    top_rows = sorted(member_rows, key=lambda row: -max(row["scores"]))[:DISPLAYED_CAPTION_COUNT]
    max_score = max((score for row in top_rows for score in row["scores"]), default=0) or 1
    return render_template(TOKENS_PAGE_FILE, result=study, rows=top_rows, max_score=max_score)
