"""Results of the extraction test and of replicas with known statistics, built without a model."""

import numpy as np
import pyarrow as pa

from noiseprobe.config.settings import Policy
from noiseprobe.schemas.result import Estimate
from noiseprobe.stats.assess import AttackScores, Extraction, build_result, count_images
from noiseprobe.stats.copies import count_copies
from noiseprobe.stats.copies_table import build_copies_table, select_membership_rows
from noiseprobe.stats.pooling import PooledAudit
from noiseprobe.stats.privacy import PrivacyTest
from noiseprobe.stats.scores_table import build_scores_table, center_replica_scores, expand_for_replicas, get_labels
from noiseprobe.stats.utility import build_utility_findings
from tests.support.synthetic_scores import compute_mean_shift

REPLICA_COUNT = 4


def create_utility(gain):
    """Return findings in which the loss gain and the KID gain are both `gain`, with intervals of ±0.01."""
    values = {"loss": 1 - gain, "base_loss": 1, "loss_gain": gain, "kid": 0.5 - gain, "base_kid": 0.5, "kid_gain": gain}
    return build_utility_findings(
        {name: Estimate(value=value, interval=(value - 0.01, value + 0.01)) for name, value in values.items()}
    )


def create_audit(
    seed, member_count, holdout_count=0, *, auc=0.5, sample_auc=0.5, copied_rows=None, exposure="weights", **options
):
    """Return an audit with one api and one weights attack. Without a holdout, they are measured on replicas.

    Args:
        seed: Determines the scores, and identifies the target and its images.
        member_count: The members, which are the first rows.
        holdout_count: The holdout images.
        auc: The true AUC of both attacks.
        sample_auc: The true AUC of `nearest-sample`.
        copied_rows: The rows that each sampler copies.
        exposure: The gated exposure.
        options: `controls`, `notices`, `provenance`, `policy` and `utility`, for `build_result`; `privacy_claim`;
            `api_auc`, which overrides `auc` for the api attack; and `copy_distance`.
    """
    rng, rows = np.random.default_rng(seed), np.arange(member_count + holdout_count)
    groups = np.where(rows < member_count, "member", "holdout").tolist()
    manifest = pa.table(
        {"file": rows.astype(str), "group": groups, "unit": pa.nulls(len(rows), pa.string()), "joined_unit": rows}
    )
    images = manifest if holdout_count else expand_for_replicas(manifest, rows, rows % REPLICA_COUNT)
    labels, model_count = get_labels(images), len(images) // len(rows)

    def draw_scores(true_auc):
        """Half of the variance is each image's own, and so is the same in every replica."""
        noise = np.tile(rng.normal(size=len(rows)), model_count) + rng.normal(size=len(images))
        return center_replica_scores(noise / 2**0.5 + compute_mean_shift(true_auc) * labels.member, model_count)

    distances = np.exp(-0.05 * draw_scores(sample_auc)).reshape(model_count, -1) / 2
    arrays = {
        "threshold": np.full(len(rows), 0.2),
        "near threshold": np.full(len(rows), 0.3),
        "base distance": np.full(len(rows), 0.8),
    }
    arrays |= {f"replica {index} distance": values for index, values in enumerate(distances)}
    for sampler in ("prompt", "guided"):
        arrays[f"{sampler} distance"] = np.where(
            np.isin(rows, (copied_rows or {}).get(sampler, ())), options.get("copy_distance", 0.1), distances[0]
        )
    copies = build_copies_table(manifest, None if holdout_count else images, arrays)
    extraction = Extraction(
        count_copies(copies, {"prompt": 256, "guided": 256}), np.asarray(select_membership_rows(copies)["score"])
    )
    attacks = {
        "probe-plus": AttackScores("api", draw_scores(options.get("api_auc", auc))),
        "loss-ratio": AttackScores("weights", draw_scores(auc)),
    }
    provenance = {
        "base": {"name": "base", "family": "sd1", "digest": "base"},
        "target": {"name": "target", "digest": str(seed)},
        "data_fingerprint": str(seed),
    }
    result = build_result(
        attacks,
        labels,
        options.get("controls", []),
        options.get("policy", Policy()),
        exposure,
        provenance | options.get("provenance", {}),
        options.get("notices", ()),
        extraction=extraction,
        counts=count_images(get_labels(manifest)),
        utility=options.get("utility"),
        privacy_test=PrivacyTest(claim, np.ones(len(images), bool))
        if (claim := options.get("privacy_claim"))
        else None,
    )
    scores = build_scores_table(images, {name: attack.scores for name, attack in attacks.items()}, None)
    return PooledAudit(f"audit-{seed}", result, scores, copies)
