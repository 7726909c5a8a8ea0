"""The text on what the target learned, shared by the report, the summaries and the CLI."""

from noiseprobe.report.document import Block, Paragraph, Section, Table
from noiseprobe.schemas.result import Estimate, Result, UtilityFindings
from noiseprobe.stats.formatting import format_percent

TITLE = "Did the model learn anything?"
NOT_MEASURED = "not measured"
KID_DEFINITION = (
    "KID (kernel inception distance) measures how much a model's samples differ from the holdout images, so lower is "
    "better. Its scale depends on the image encoder."
)
LOSS_GAIN_DEFINITION = "The loss gain is the fraction by which the denoising loss on the holdout is below the base's."


def build_utility_section(result: Result) -> Section:
    if not (utility := result.utility):
        text = "Not measured. A model can pass by learning nothing, so check that this one is useful."
        return Section(TITLE, [Paragraph(text)] if result.verdict == "pass" else [])
    min_loss_gain, min_kid_gain = result.policy.min_loss_gain, result.policy.min_kid_gain
    rows = [
        ["Loss gain", format_loss_gain(utility), "none" if min_loss_gain is None else format_percent(min_loss_gain)],
        ["KID gain", _format_kid(utility.kid_gain), "none" if min_kid_gain is None else f"{min_kid_gain:g}"],
        ["KID of the model", _format_kid(utility.kid), "–"],
        ["KID of the base", _format_kid(utility.base_kid), "–"],
    ]
    blocks: list[Block] = [Paragraph(_describe_learning(utility))]
    if utility.loss_gain or utility.kid or utility.kid_gain:
        note = f"{LOSS_GAIN_DEFINITION} {KID_DEFINITION} The KID gain is the base's KID minus the model's."
        blocks += [
            Table(["Measure", "Value (95% interval)", "Required minimum"], rows, is_numeric=True),
            Paragraph(note, is_note=True),
        ]
    if reasons := " ".join(dict.fromkeys(utility.unsupported.values())):
        blocks.append(Paragraph(f"Why a value is missing: {reasons}", is_note=True))
    return Section(TITLE, blocks)


def describe_utility(result: Result) -> list[str]:
    """Return one line for the console, or none if the result has no measured utility."""
    utility = result.utility
    if not utility or not (utility.loss_gain or utility.kid_gain):
        return []
    return [
        f"Utility: loss gain {format_loss_gain(utility)}; KID gain {_format_kid(utility.kid_gain)}. "
        + _describe_learning(utility)
    ]


def format_loss_gain(utility: UtilityFindings | None) -> str:
    return format_estimate(utility.loss_gain if utility else None, ".1%")


def _format_kid(estimate: Estimate | None) -> str:
    return format_estimate(estimate, ".3g")


def format_estimate(estimate: Estimate | None, format_spec: str) -> str:
    if not estimate:
        return NOT_MEASURED
    lower, upper = estimate.interval
    return f"{estimate.value:{format_spec}} ({lower:{format_spec}} to {upper:{format_spec}})"


def _describe_learning(utility: UtilityFindings) -> str:
    return {
        True: "The model is significantly better than its base on images that it was not trained on.",
        False: "The model is not measurably better than its base on images that it was not trained on.",
        None: "This audit could not measure whether the model is better than its base.",
    }[utility.has_learned]
