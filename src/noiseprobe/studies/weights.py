"""The `weights` study: the change in the denoiser's parameters during fine-tuning (the paper's Table 13)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from noiseprobe.errors import ErrorCollector, InputError
from noiseprobe.models.runtime.device import DeviceConfig
from noiseprobe.models.runtime.loading import load_model
from noiseprobe.schemas.study_result import Metric, Panel, Study
from noiseprobe.steps.inputs.resolution import resolve_models
from noiseprobe.studies.context import StudyContext
from noiseprobe.studies.model_selection import list_checkpoints

COSINE_COLUMN, DISTANCE_COLUMN = "cosine", "relative distance"


def compare_weights(context: StudyContext) -> Study:
    """Report the cosine similarity and the relative distance between each checkpoint's denoiser and the base's."""
    device_config = DeviceConfig.select("cpu", "fp32")
    for name, location in list_checkpoints(context).items():
        spec, errors = context.build_audit_spec(target=location, holdout="unused"), ErrorCollector()
        models = resolve_models(spec, spec.target, context.model_cache.resolver, errors).models
        errors.raise_if_any()
        if spec.is_remote:
            raise InputError(f"{location}: this study requires weights, but an endpoint returns only images")
        base_state = context.model_cache.get_or_load(models["base"], device_config).denoiser.state_dict()
        target_state = load_model(models["target"], device_config).denoiser.state_dict()
        if _get_shapes(base_state) != _get_shapes(target_state):
            raise InputError(f"{location}: its denoiser's layers differ from those of {models['base'].name}")
        context.add_row(name, _compare_state_dicts(base_state, target_state))
    return Study(
        kind="weights",
        title="Parameter similarity to the base",
        findings=["All of the denoiser's parameters are concatenated into one vector. A LoRA is merged first."],
        rows=context.rows,
        panels=[Panel(title=column, columns=[column]) for column in (COSINE_COLUMN, DISTANCE_COLUMN)],
    )


def _get_shapes(state: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {key: tensor.shape for key, tensor in state.items()}


def _compare_state_dicts(base_state: Mapping[str, Tensor], target_state: Mapping[str, Tensor]) -> dict[str, Metric]:
    # The sums are taken layer by layer, so that only one layer is held in float64 at a time.
    pairs = ((base_state[key].flatten().double(), target_state[key].flatten().double()) for key in base_state)
    layer_sums = torch.tensor([[a @ a, b @ b, a @ b, (a - b) @ (a - b)] for a, b in pairs])
    base_squared_norm, target_squared_norm, dot_product, squared_distance = layer_sums.sum(dim=0).tolist()
    return {
        COSINE_COLUMN: Metric(value=dot_product / (base_squared_norm * target_squared_norm) ** 0.5),
        DISTANCE_COLUMN: Metric(value=(squared_distance / base_squared_norm) ** 0.5),
    }
