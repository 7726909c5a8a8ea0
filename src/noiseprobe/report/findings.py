"""The text on extraction, replicas, the subject and pooled audits, shared by the pages, the summaries and the CLI."""

from noiseprobe.config.types import Sampler
from noiseprobe.schemas.result import CopyCount, Result

SAMPLER_LABELS: dict[Sampler, str] = {"prompt": "Prompts alone", "guided": "Guided by the weights"}
SUBJECT_CAVEAT = (
    "A model of one person reveals that person, whatever the verdict on single photos: anyone who can use it can "
    "generate their likeness."
)


def list_findings(result: Result) -> list[str]:
    return [*describe_extraction(result), *describe_replicas(result), *describe_subject(result), *describe_pool(result)]


def describe_extraction(result: Result) -> list[str]:
    if not (extraction := result.extraction):
        return []
    counts = " and ".join(
        f"{count.extracted:,} by {count.samples:,} samples "
        + ("from the prompts alone" if sampler == "prompt" else "that the weights guide")
        for sampler, count in extraction.samplers.items()
    )
    sentences = [
        f"Copies: {extraction.extracted:,} of {result.counts.members:,} members were extracted (95% interval "
        f"{format_copy_interval(extraction)}): {counts}."
        + (" More samples may find more." if extraction.extracted < result.counts.members else "")
    ]
    if extraction.near_copies:
        sentences.append(f"Another {extraction.near_copies:,} member(s) have a near copy.")
    if extraction.holdout_matches:
        sentences.append(f"The samples also match {extraction.holdout_matches:,} holdout images.")
    return sentences


def describe_replicas(result: Result) -> list[str]:
    if not (replicas := result.replicas):
        return []
    if not replicas.recipe_epochs:
        duration = ", the number that gives the target's fit, since it records none"
    elif abs(replicas.epochs / replicas.recipe_epochs - 1) > 0.1:
        duration = f", adjusted from the target's {replicas.recipe_epochs:,.4g} towards its fit"
    else:
        duration = ", like the target"
    return [
        f"Replicas: there is no holdout, so the attacks were measured on {replicas.count} replicas, not on the target. "
        f"They are {replicas.recipe} (from {replicas.recipe_from}), trained for {replicas.epochs:,.4g} epochs"
        f"{duration}. Each member is left out of one replica. The intervals count images, not replicas."
    ]


def describe_subject(result: Result) -> list[str]:
    """Return the finding of the subject test, which runs only without a holdout."""
    if pool := result.pool:
        if not pool.subject_tested:
            return []
        finding = (
            f"{pool.revealing_subject:,} of the {pool.subject_tested:,} tested models reveal their subject or style."
        )
    elif result.extraction and result.extraction.extracted and not result.counts.holdout:
        finding = "this model reveals its subject, since it produces copies."
    elif subject := result.subject:
        lower, upper = subject.auc_interval
        finding = (
            "this model reveals its subject or style."
            if subject.is_revealed
            else "this test did not show that the model reveals its subject, which does not rule it out."
        )
        finding += (
            f" Its samples resemble the members more than the base's do {subject.auc:.0%} of the time (95% interval "
            f"{100 * lower:.0f}–{upper:.0%}; chance is 50%)."
        )
    elif result.extraction and not result.counts.holdout:
        finding = "not tested, for lack of samples or of the image encoder (--extractor)."
    else:
        return []
    return [f"Subject: {finding} {SUBJECT_CAVEAT}"]


def describe_pool(result: Result) -> list[str]:
    if not (pool := result.pool):
        return []
    replicas = f" For {pool.on_replicas:,} of them, the attacks were measured on replicas." if pool.on_replicas else ""
    return [
        f"Pool: this verdict is on the recipe of {pool.audits:,} models, of which {pool.with_copies:,} produce copies."
        f"{replicas} It does not replace a fail of any one model."
    ]


def format_copy_interval(count: CopyCount) -> str:
    lower, upper = count.interval
    decimals = int(upper < 0.1)
    return f"{100 * lower:.{decimals}f}–{upper:.{decimals}%}"
