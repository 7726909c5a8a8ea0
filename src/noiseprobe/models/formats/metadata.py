"""The training settings that a model's files record, such as its base, resolution and prediction type."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from noiseprobe.config.sizes import Resolution, format_resolution, parse_sizes
from noiseprobe.config.types import PredictionType, Trainer
from noiseprobe.errors import InputError
from noiseprobe.models.families.registry import NETWORK_PARTS
from noiseprobe.models.formats.conditioning import ConditioningSettings
from noiseprobe.models.formats.limitations import describe_unsupported_setting
from noiseprobe.models.formats.model_card import find_base_model, read_model_card
from noiseprobe.models.formats.model_files import (
    ADAPTER_CONFIG_FILE,
    CONFIG_FILE,
    INDEX_FILE,
    MODEL_CARD_FILE,
    TRAINING_RECORD_FILE,
    Header,
    read_header,
    read_optional_json,
)
from noiseprobe.models.formats.private_entries import EMPTY_VALUES, SANITIZED_SETTINGS_KEY, find_private_keys
from noiseprobe.models.formats.sanitized_settings import parse_sanitized_settings
from noiseprobe.models.formats.trainers import ai_toolkit, diffusers_scripts, kohya, onetrainer, simpletuner
from noiseprobe.models.formats.trainers.common import Fields, TrainerOutput, read_modelspec
from noiseprobe.models.formats.trainers.identification import identify_trainer
from noiseprobe.schemas.record import Record

SETTINGS_READERS: dict[Trainer, Callable[[TrainerOutput], Fields]] = {
    "diffusers-text-to-image": diffusers_scripts.read_settings,
    "diffusers-dreambooth": diffusers_scripts.read_settings,
    "kohya": kohya.read_settings,
    "ai-toolkit": ai_toolkit.read_settings,
    "onetrainer": onetrainer.read_settings,
    "simpletuner": simpletuner.read_settings,
}
TRAINER_CONFIG_FILES = (ai_toolkit.CONFIG_FILE, simpletuner.CONFIG_FILE)  # read if they are next to the weights
LORA_FILE_PATTERN = "pytorch_lora_weights.safetensors"
ACCUMULATED_FIELDS = ("private_keys", "caveats", "unsupported_settings", "ignored_settings", "removed_settings")


class TrainingMetadata(Record):
    """The recorded settings of a training run. A field has its default value if the files do not record it."""

    base: str | None = None
    base_digest: str | None = None
    resolution: Resolution | None = None
    bucket_step: PositiveInt | None = None
    trainer: Trainer | None = None
    # "resolution" or "trainer", if its value is only a default: options may contradict it, and the search replace it.
    tentative_fields: tuple[str, ...] = ()
    clip_skip: PositiveInt | None = None
    prediction_type: PredictionType | None = None
    zero_snr: bool = False
    conditioning: ConditioningSettings = ConditioningSettings()
    # The settings for each image directory, named as in kohya's dataset.toml, and ai-toolkit's `trigger_word`.
    # They are private: no output may show them.
    subsets: tuple[dict[str, Any], ...] = Field(default=(), repr=False)
    image_counts: tuple[int, ...] = ()  # the training set's size, with and without directories that are listed twice
    epochs: PositiveFloat | None = None  # how often each image was seen, including its repeats
    private_keys: tuple[str, ...] = ()  # the header keys that may contain captions, names or paths
    caveats: tuple[str, ...] = ()  # sentences that become notices in the result
    unsupported_settings: tuple[str, ...] = ()  # keys of `UNSUPPORTED_SETTINGS`, for which the model is refused
    ignored_settings: tuple[str, ...] = ()  # those that `sanitize --ignore` removed
    removed_settings: tuple[str, ...] = ()  # the settings for captions and pixels that `sanitize` could not keep
    prefix_word_counts: tuple[PositiveInt, ...] = ()  # of each removed caption prefix, if every subset had one

    def fill_from(self, fallback: "TrainingMetadata") -> "TrainingMetadata":
        """Return a copy whose unrecorded fields are taken from `fallback`, with the findings of both."""
        recorded_names = self.model_dump(exclude_defaults=True)
        fields = {name: getattr(self, name) for name in recorded_names}
        for name in ACCUMULATED_FIELDS:
            fields[name] = tuple(dict.fromkeys(getattr(self, name) + getattr(fallback, name)))
        inherited_names = (name for name in fallback.tentative_fields if name not in recorded_names)
        return fallback.model_copy(update=fields | {"tentative_fields": (*self.tentative_fields, *inherited_names)})

    def get_confirmed(self, name: str) -> Any:
        """Return the field `name`, or None if it is tentative."""
        return None if name in self.tentative_fields else getattr(self, name)


def read_header_metadata(path: Path, header: Header) -> TrainingMetadata:
    """Read a file's header entries and marker tensors, and the config that its trainer saved next to it.

    Raises:
        InputError: A setting is malformed, or changes the forward pass in a way that is not supported.
    """
    return _reject_unsupported_settings(path, parse_header_metadata(path, header))


def parse_header_metadata(path: Path, header: Header) -> TrainingMetadata:
    """Read the settings as `read_header_metadata` does, but return the unsupported ones instead of raising."""
    entries = {key: value for key, value in header.metadata.items() if value not in EMPTY_VALUES}
    output = TrainerOutput(entries, path.parent.parent if path.parent.name in NETWORK_PARTS else path.parent)
    metadata = TrainingMetadata(
        prediction_type="v_prediction" if "v_pred" in header.shapes else None,
        zero_snr="ztsnr" in header.shapes,
        private_keys=find_private_keys(header.metadata),
    )
    with _report_malformed_settings(path):
        if SANITIZED_SETTINGS_KEY in entries:
            return metadata.fill_from(_build_metadata(parse_sanitized_settings(entries[SANITIZED_SETTINGS_KEY])))
        trainer_metadata = _read_trainer_settings(identify_trainer(entries), output)
        return metadata.fill_from(trainer_metadata).fill_from(_build_metadata(read_modelspec(output)))


def read_directory_metadata(directory: Path, part_directories: Sequence[Path] = ()) -> TrainingMetadata:
    """Read the headers of a directory's weights, and its training record or else its model card and configs."""
    metadata = TrainingMetadata()
    part_paths = (path for part in part_directories for path in sorted(part.glob("[!.]*.safetensors")))
    for path in (*part_paths, *directory.glob(LORA_FILE_PATTERN)):
        try:
            header = read_header(path)
        except InputError:  # reported if the file is one that the model loads
            continue
        metadata = metadata.fill_from(read_header_metadata(path, header))
    if record := read_optional_json(record_path := directory / TRAINING_RECORD_FILE):
        return _parse_training_record(record_path, record).model_copy(update={"private_keys": metadata.private_keys})
    model_card = read_model_card(directory / MODEL_CARD_FILE)
    if not metadata.trainer and (trainer := identify_trainer({}, model_card)):
        with _report_malformed_settings(directory):
            card_metadata = _read_trainer_settings(trainer, TrainerOutput({}, directory, model_card))
        # A card may be inherited from another model, and diffusers' scripts have options for their preprocessing.
        tentative_fields = ("trainer", *card_metadata.tentative_fields)
        metadata = card_metadata.model_copy(update={"tentative_fields": tentative_fields}).fill_from(metadata)
    candidates = [
        *(
            read_optional_json(path / ADAPTER_CONFIG_FILE).get("base_model_name_or_path")
            for path in (directory, *part_directories)
        ),
        find_base_model(model_card),
        read_optional_json(directory / INDEX_FILE).get("_name_or_path"),
        *(read_optional_json(path / CONFIG_FILE).get("_name_or_path") for path in part_directories[:1]),
    ]
    base_name = next((name for name in candidates if name and isinstance(name, str)), None)
    base_metadata = TrainingMetadata(base=base_name and re.sub(rf"/({'|'.join(NETWORK_PARTS)})/?$", "", base_name))
    return _reject_unsupported_settings(directory, base_metadata.fill_from(metadata))


def _parse_training_record(path: Path, record: dict[str, Any]) -> TrainingMetadata:
    try:
        return TrainingMetadata(
            base=record["base"].get("source") or _get_legacy_base_source(record),
            base_digest=record["base"]["digest"],
            resolution=format_resolution(parse_sizes(record["resolution"])),
            trainer=record["preprocessing"],
            clip_skip=record.get("clip_skip"),
            conditioning=record.get("conditioning", {}),
        )
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path}: not a valid noiseprobe training record: {error}") from None


def _get_legacy_base_source(record: dict[str, Any]) -> Any:
    """Return the base's location from a training record that has no `base.source`."""
    # Stored data: the first `finetune` wrote only `base.name` and `base.digest` to noiseprobe.json, as in
    # tests/golden/released/noiseprobe.json. Without this fallback, auditing such a model would require --base.
    return record["base"]["name"]


def _read_trainer_settings(trainer: Trainer | None, output: TrainerOutput) -> TrainingMetadata:
    return _build_metadata(SETTINGS_READERS[trainer](output) | {"trainer": trainer} if trainer else {})


def _build_metadata(fields: Fields) -> TrainingMetadata:
    return TrainingMetadata(**{name: value for name, value in fields.items() if value is not None})


def _reject_unsupported_settings(path: Path, metadata: TrainingMetadata) -> TrainingMetadata:
    if metadata.unsupported_settings:
        reasons = map(describe_unsupported_setting, metadata.unsupported_settings)
        raise InputError("\n".join(f"{path}: {reason}" for reason in reasons))
    return metadata


@contextmanager
def _report_malformed_settings(path: Path) -> Iterator[None]:
    message = f"{path}: the training settings in its header or its trainer's config cannot be read"
    try:
        yield
    except InputError:
        raise
    except ValidationError as error:  # its text quotes the input, which may be private
        details = error.errors()[0]
        raise InputError(f"{message}: {'.'.join(map(str, details['loc']))}: {details['msg']}") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{message}: {error}") from None
