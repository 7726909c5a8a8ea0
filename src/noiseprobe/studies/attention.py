"""The `attention` study: cross-attention at the first sampling step (the paper's Figure 4 and Table 4)."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from matplotlib import colormaps
from torch import Tensor
from torch.nn import functional

from noiseprobe.data.shards import Shard
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.errors import InputError
from noiseprobe.measurements.measurement import Batch
from noiseprobe.measurements.queries import create_generation_query, get_initial_noise
from noiseprobe.models.families.latent import LatentModel
from noiseprobe.report.gallery import encode_image_uri
from noiseprobe.report.output_directory import write_output
from noiseprobe.report.pages import render_template
from noiseprobe.schemas.file_names import HEATMAPS_PAGE_FILE
from noiseprobe.schemas.study_result import Cell, Panel, Study
from noiseprobe.stats.comparisons import estimate_mean
from noiseprobe.steps.records import Plan
from noiseprobe.store import Store, open_store
from noiseprobe.store.codecs import Array
from noiseprobe.studies.context import CollectedOutputs, StudyContext
from noiseprobe.studies.model_selection import list_checkpoints
from noiseprobe.studies.noise import BASE_INVERTED, RANDOM, SELF_INVERTED, build_noise_requests

MAP_SIZE = 16
DISPLAYED_IMAGES_PER_GROUP = 6
SIMILARITY_METRICS = ("cosine", "correlation")


@dataclass(frozen=True)
class AttentionMapQuery:
    """Returns each spatial position's attention to the caption's words, averaged over all heads and layers."""

    sampling: SamplingConfig
    cache_name: ClassVar[str] = "HeatMap"
    title: ClassVar[str] = "reading attention"
    generated_image_count: ClassVar[int] = 0

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        return 1

    def __call__(self, model: LatentModel, batch: Batch) -> Tensor:
        noise = get_initial_noise(model, batch).to(model.device_config.device)
        text_embeddings = model.embed(batch.images.captions)
        word_mask = torch.zeros(text_embeddings["tokens"].shape[:2])
        for row, caption in enumerate(batch.images.captions):
            word_mask[row, [index for index, token in enumerate(model.get_token_texts(caption)) if token]] = 1
        layer_maps = []

        def record_attention(layer: Any, inputs: tuple[Tensor, ...]) -> None:
            query = layer.head_to_batch_dim(layer.to_q(inputs[0]))
            key = layer.head_to_batch_dim(layer.to_k(text_embeddings["tokens"]))
            attention = layer.get_attention_scores(query, key).unflatten(0, (len(noise), -1)).float().mean(dim=1)
            downscale_factor = 2 ** round(math.log(noise[0, 0].numel() / attention.shape[1], 4))
            height = math.ceil(noise.shape[2] / downscale_factor)
            layer_map = (attention @ word_mask[..., None].to(noise.device)).unflatten(1, (height, -1)).movedim(3, 1)
            layer_maps.append(functional.interpolate(layer_map, (MAP_SIZE, MAP_SIZE), mode="bilinear", antialias=True))

        scheduler = model.schedule.create_sampler(self.sampling, noise.shape)
        first_timestep = scheduler.timesteps[0]
        latents = scheduler.scale_model_input(noise * scheduler.init_noise_sigma, first_timestep)
        with ExitStack() as hooks:
            for name, layer in model.denoiser.named_modules():
                if name.endswith(".attn2"):
                    hooks.enter_context(layer.register_forward_pre_hook(record_attention))
            model.predict(latents, first_timestep.to(noise.device), text_embeddings)
        return torch.cat(layer_maps, dim=1).mean(dim=1)


def compare_attention_maps(context: StudyContext) -> Study:
    """Report how similar each checkpoint's attention maps from other noise are to those from self-inverted noise."""
    for name, location in list_checkpoints(context).items():
        spec = context.build_audit_spec(target=location)
        requests = build_noise_requests(AttentionMapQuery(create_generation_query(spec).sampling), spec)
        plan = context.prepare_plan(spec)
        if not plan.models["target"].is_conditional or plan.models["target"].family_info.is_flow_matching:
            raise InputError(
                f"{location}: has no cross-attention UNet; this study requires Stable Diffusion 1, 2 or XL"
            )
        outputs = context.collect_outputs(spec, plan, requests)
        maps, labels, cells = outputs.values, outputs.labels, dict[str, Cell]()
        for metric in SIMILARITY_METRICS:
            for noise_kind in (BASE_INVERTED, RANDOM):
                similarities = _compute_cosines(maps[SELF_INVERTED], maps[noise_kind], center=metric == "correlation")
                cells[f"{noise_kind} {metric}"] = estimate_mean(
                    similarities[labels.member], labels.units[labels.member]
                )
        context.add_row(name, cells)
    study = Study(
        kind="attention",
        title="Similarity to the cross-attention from self-inverted noise",
        findings=[
            "Attention maps are positive, so any two have a high cosine. The correlation subtracts their means first.",
            f"The metrics are means over the members. The last model's maps are in {HEATMAPS_PAGE_FILE}, which is "
            "private.",
        ],
        rows=context.rows,
        panels=[
            Panel(title=metric, columns=[f"{BASE_INVERTED} {metric}", f"{RANDOM} {metric}"])
            for metric in SIMILARITY_METRICS
        ],
    )
    cards = _build_cards(outputs, plan, open_store(spec.store))
    write_output(
        context.spec.out / HEATMAPS_PAGE_FILE, render_template(HEATMAPS_PAGE_FILE, result=study, cards=cards).encode()
    )
    return study


def _compute_cosines(maps: Array, other_maps: Array, *, center: bool) -> Array:
    """Return the cosine similarity of each pair of maps. With `center`, it is their Pearson correlation."""
    a, b = (torch.tensor(stack, dtype=torch.float64).flatten(1) for stack in (maps, other_maps))
    if center:
        a, b = (rows - rows.mean(dim=1, keepdim=True) for rows in (a, b))
    return torch.cosine_similarity(a, b).numpy()


def _build_cards(outputs: CollectedOutputs, plan: Plan, store: Store) -> list[dict[str, Any]]:
    """Return the manifest row, image and colored attention maps of the first members and holdout images."""
    cards = []
    for group_mask in (outputs.labels.member, outputs.labels.holdout):
        for index in np.flatnonzero(group_mask)[:DISPLAYED_IMAGES_PER_GROUP]:
            card = outputs.manifest.slice(index, 1).to_pylist()[0]
            shard = Shard.unpack(store.get(plan.shards[card["shard"]]))
            maps = np.stack([values[index] for values in outputs.values.values()])
            colored_maps = colormaps["viridis"]((maps - maps.min()) / max(np.ptp(maps), 1e-12), bytes=True)[..., :3]
            images = {"image": shard.pixels[shard.digests.index(card["digest"])]}
            images |= dict(zip(outputs.values, colored_maps, strict=True))
            cards.append(card | {"image_uris": {title: encode_image_uri(pixels) for title, pixels in images.items()}})
    return cards
