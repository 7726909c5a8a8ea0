"""The section on how the target was trained.

The training record comes from the target's files, so it is untrusted. Only known fields are read, and only numbers
and known names are shown, so that a record cannot put a path, a caption or a statement into the report.
"""

import math
import re
from collections.abc import Mapping
from typing import Any, get_args

from noiseprobe.config.defenses import DEFENSES
from noiseprobe.config.types import Trainer
from noiseprobe.report.document import Block, Paragraph, Section, Table
from noiseprobe.schemas.result import Result

TRAINING_CONTROL = "training-record"
UNRECOGNIZED_VALUE = "an unrecognized value"
MAX_INTEGER = 2**63
NUMBER_LABELS = {
    "image_count": "Training images",
    "steps": "Steps",
    "best_step": "Step that early stopping kept",
    "batch_size": "Batch size per process",
    "processes": "Processes",
    "learning_rate": "Learning rate",
    "ss_threshold": "SS-e threshold",
    "teachers": "Teachers",
}
PRIVACY_LABELS = {"noise_multiplier": "Noise multiplier", "sample_rate": "Sample rate"}
TEXT_FIELDS = {  # the label, and the pattern of the valid values
    "defense": ("Defense", "|".join(map(re.escape, DEFENSES))),
    "resolution": ("Resolution", r"[\dx, ]{1,200}"),
    "preprocessing": ("Preprocessing", "|".join(get_args(Trainer))),
    "fingerprint": ("Training fingerprint", "[0-9a-f]{64}"),
}


def build_training_section(result: Result) -> Section:
    blocks: list[Block]
    if record := _get_record(result):
        blocks = [Paragraph(_describe_record_source(result)), Table([], _list_record_rows(record))]
    elif lora := result.provenance.get("target", {}).get("lora"):
        source = (
            "The model has no training record. Its adapter gives the values below. The learning rate and any "
            "defense are unknown."
        )
        blocks = [Paragraph(source), Table([], _list_lora_rows(result, lora))]
    elif result.pool:
        blocks = [Paragraph("Not part of a pooled result. See the report of each model.")]
    else:
        blocks = [Paragraph("Unknown: the audit had no training record. Obtain it from whoever trained the model.")]
    return Section("Training configuration", blocks)


def get_recorded_defense(result: Result) -> str | None:
    """Return the defense that the training record names, or None if it names no known one."""
    defense = _get_record(result).get("defense")
    return defense if isinstance(defense, str) and defense in DEFENSES else None


def get_recorded_image_count(result: Result) -> int:
    """Return the size of the training set according to the training record, or 0 if it has none."""
    image_count = _get_record(result).get("image_count")
    return image_count if type(image_count) is int and 0 < image_count < MAX_INTEGER else 0


def _get_record(result: Result) -> Mapping[str, Any]:
    record = result.provenance.get("training")
    return record if isinstance(record, Mapping) else {}


def _describe_record_source(result: Result) -> str:
    outcome = next((control.held for control in result.controls if control.name == TRAINING_CONTROL), None)
    check = {
        True: "The audit confirmed that the record covers the members, but cannot confirm that training ran this way.",
        False: "The record contradicts the audited images.",
        None: "The audit could not check the record.",
    }[outcome]
    return f"These values are claims of the training record in the model's own files. {check}"


def _list_record_rows(record: Mapping[str, Any]) -> list[list[str]]:
    rows = []
    if "lora_rank" in record:
        rank = record["lora_rank"]
        rows.append(["Method", "Full fine-tune" if rank is None else f"LoRA of rank {_format_number(rank)}"])
    rows += _list_number_rows(record, NUMBER_LABELS)
    if isinstance(privacy := record.get("privacy"), Mapping):
        rows += _list_number_rows(privacy, PRIVACY_LABELS)
    if record.get("ema") is True:
        rows.append(["Weights", "Exponential moving average"])
    if record.get("validation_digest"):
        rows.append(["Early stopping", "On reserved images, so the steps are an upper limit"])
    for name, (label, pattern) in TEXT_FIELDS.items():
        if (value := record.get(name)) is not None:
            rows.append([label, str(value) if re.fullmatch(pattern, str(value)) else UNRECOGNIZED_VALUE])
    return rows or [["Fields", "None that this version recognizes"]]


def _list_number_rows(fields: Mapping[str, Any], labels: Mapping[str, str]) -> list[list[str]]:
    return [[label, _format_number(fields[name])] for name, label in labels.items() if fields.get(name) is not None]


def _list_lora_rows(result: Result, lora: Mapping[str, Any]) -> list[list[str]]:
    method = result.provenance["target"].get("layout", "LoRA")
    rows = [
        ["Method", f"{method}, rank {', '.join(map(_format_number, lora['ranks']))}"],
        ["Layers", f"{lora['layers']:,}, in {', '.join(lora['parts'])}"],
        ["Recorded scale", ", ".join(map(_format_number, lora["recorded_scales"]))],
    ]
    replicas = result.replicas
    if replicas and replicas.recipe_epochs and replicas.recipe_from == "the target's header":
        rows.append(["Epochs", _format_number(replicas.recipe_epochs)])
    return rows


def _format_number(value: object) -> str:
    if type(value) is int and abs(value) < MAX_INTEGER:
        return f"{value:,}"
    return f"{value:,.4g}" if isinstance(value, float) and math.isfinite(value) else UNRECOGNIZED_VALUE
