"""The `noise` study: reconstruction from random, self-inverted and base-inverted noise (the paper's Table 3)."""

from noiseprobe.config.spec import AuditSpec
from noiseprobe.diffusion.settings import InversionConfig
from noiseprobe.errors import InputError
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, Query
from noiseprobe.measurements.queries import InversionQuery, create_generation_query
from noiseprobe.metrics.distances import compute_similarity
from noiseprobe.schemas.study_result import Panel, Study
from noiseprobe.stats.comparisons import estimate_mean
from noiseprobe.studies.cells import build_auc_cell
from noiseprobe.studies.context import StudyContext

RANDOM, SELF_INVERTED, BASE_INVERTED = "random", "self-inverted", "base-inverted"
DISTANCE_COLUMNS = ("members' distance", "holdout's distance")


def build_noise_requests(query: Query, spec: AuditSpec) -> dict[str, Measurement]:
    """Return one measurement of `query` on the target for each kind of initial noise."""
    if spec.is_remote:
        raise InputError(f"{spec.target}: this study requires weights, but an endpoint returns only images")
    inversion = InversionConfig(spec.inversion_steps, spec.inversion_guidance)
    return {
        RANDOM: Measurement(query, "target", "random"),
        SELF_INVERTED: Measurement(query, "target", Measurement(InversionQuery(inversion), "target")),
        BASE_INVERTED: Measurement(query, "target", inversion),
    }


def compare_initial_noise(context: StudyContext) -> Study:
    """Report the distance between each image and its reconstruction, and its AUC, for each kind of initial noise."""
    spec = context.build_audit_spec()
    requests = build_noise_requests(create_generation_query(spec), spec)

    def compute_similarities(outputs: MeasurementOutputs) -> MeasurementOutputs:
        return {name: compute_similarity("l2", outputs[name], outputs["original"]) for name in requests}

    similarities = context.collect_outputs(spec, context.prepare_plan(spec), requests, compute_similarities)
    labels = similarities.labels
    for noise_kind, scores in similarities.values.items():
        mean_distances = (estimate_mean(group.scores, group.units) for group in labels.split_scores(-scores))
        cells = dict(zip(DISTANCE_COLUMNS, mean_distances, strict=True))
        context.add_row(noise_kind, cells | {"AUC": build_auc_cell(scores, labels)})
    return Study(
        kind="noise",
        title="Reconstruction by kind of initial noise",
        findings=["The distance is the RMS difference between an image and the target's output, from 0 to 1."],
        rows=context.rows,
        panels=[Panel(title="Distance", columns=list(DISTANCE_COLUMNS)), Panel(title="AUC", columns=["AUC"], line=0.5)],
    )
