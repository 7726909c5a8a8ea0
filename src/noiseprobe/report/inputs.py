"""The sections that identify an audit's images, models and settings. They name no image and no dataset location."""

from collections.abc import Mapping
from typing import Any

from noiseprobe.models.families.registry import FAMILIES
from noiseprobe.report.document import Block, Paragraph, Section, Table
from noiseprobe.schemas.result import Counts, Result

UNIT_NOTE = (
    "Images of one --group-by group, and near-duplicates, are not independent and form one unit. If units differ in "
    "size, the effective sample size, which the statistics use, is below the number of units."
)


def build_data_section(result: Result) -> Section:
    counts, provenance = result.counts, result.provenance
    rows = [
        ["Members (trained on)", _format_set_size(counts.members, counts.member_units)],
        ["Holdout (not trained on)", _format_set_size(counts.holdout, counts.holdout_units)],
    ]
    if counts.candidates:
        rows.append(["Candidates (unknown)", f"{counts.candidates:,} images"])
    if provenance.get("settings", {}).get("group_by"):
        rows.append(["Grouping", "By --group-by"])
    elif "target" in provenance:
        rows.append(["Grouping", "None, so different photos of one person count as independent"])
    if "data_fingerprint" in provenance:
        rows.append(["Fingerprint of the images", provenance["data_fingerprint"]])
    blocks: list[Block] = [Table([], rows)]
    if has_dependent_images(counts):
        blocks.append(Paragraph(UNIT_NOTE, is_note=True))
    return Section("Data", blocks)


def build_audit_record_section(result: Result) -> Section:
    provenance = result.provenance
    rows = [
        [label, _describe_model(provenance[role])]
        for role, label in (("target", "Fine-tuned model"), ("base", "Base model"))
        if role in provenance
    ]
    rows += [
        [f"Single audits, {exposure}", ", ".join(f"{count} {verdict}" for verdict, count in verdict_counts.items())]
        for exposure, verdict_counts in provenance.get("audit_verdicts", {}).items()
    ]
    if "target" in provenance and "settings" in provenance:
        rows.append(["Settings", _describe_settings(result)])
    if references := provenance.get("references"):
        rows.append(["Reference models", "{count} {recipe}, from {recipe_from}".format_map(references)])
    if "calibration" in provenance:
        rows.append(["Estimated preprocessing", provenance["calibration"]["view"]])
    if "versions" in provenance:
        rows.append(["Software", ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())])
    if "created" in provenance:
        rows.append(["Date", provenance["created"][:10]])
    if "mlflow" in provenance:
        rows.append(["MLflow run", provenance["mlflow"]["run_id"]])
    note = (
        "This report contains no image, caption or file name. The scores and the gallery that were written with it "
        "reveal which images are members: protect them as you do the images."
    )
    return Section("What was audited", [Table([], rows), Paragraph(note, is_note=True)])


def format_counts(counts: Counts) -> str:
    """Return the sizes of the member and holdout sets on one line."""
    return (
        f"members: {_format_set_size(counts.members, counts.member_units)}; "
        f"holdout: {_format_set_size(counts.holdout, counts.holdout_units)}"
    )


def has_dependent_images(counts: Counts) -> bool:
    return (counts.member_units, counts.holdout_units) != (counts.members, counts.holdout)


def _format_set_size(image_count: int, unit_count: int) -> str:
    if not image_count:
        return "none"
    return f"{image_count:,} images" + (f" in {unit_count:,} units" if unit_count != image_count else "")


def _describe_model(model: Mapping[str, Any]) -> str:
    layout = model.get("layout", "diffusers pipeline")
    if "lora" in model:
        layout += f" at scale {', '.join(str(round(scale, 3)) for scale in model['lora']['scales'])}"
    digest = f"SHA-256 {model['digest']}" if model.get("digest") else None
    prediction_type = f"prediction type {model['prediction_type']}" if "prediction_type" in model else None
    conditioning = (f"{name} {value}" for name, value in model.get("conditioning", {}).items())
    details = filter(None, (model.get("family"), layout, prediction_type, *conditioning, digest))
    return f"{model['name']} ({', '.join(details)})"


def _describe_settings(result: Result) -> str:
    provenance = result.provenance
    settings, target = provenance["settings"], provenance["target"]
    resolution = str(settings["resolution"]).replace(",", ", ")
    parts = [f"{resolution} px, as {provenance['preprocessing']} prepares them"]
    if result.attacks.keys() & {"probe", "naive"}:
        scheduler = target.get("scheduler", "the endpoint's scheduler")
        is_conditional = target["family"] in FAMILIES and FAMILIES[target["family"]].is_conditional
        guidance = f" at guidance {settings['guidance']}" if is_conditional else ""
        parts += [
            f"{settings['inversion_steps']} inversion steps",
            f"{settings['sampling_steps']} sampling steps of {scheduler}{guidance}",
            f"{settings['distance']} distance",
        ]
    if "probe-plus" in result.attacks and "steering" in provenance:
        parts.append("probe-plus in {steps} steps, scheduler {scheduler}".format_map(provenance["steering"]))
    return "; ".join([*parts, f"seed {settings['seed']}", f"{provenance['device']}, {provenance['precision']}"])
