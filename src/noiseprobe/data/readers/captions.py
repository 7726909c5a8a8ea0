"""Selection of each image's caption, by the rules of its trainer."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from noiseprobe.config.spec import MAX_CAPTION_CHARACTERS
from noiseprobe.config.trainers import DEFAULT_TRAINER, TRAINERS, CaptionRule, TrainerProfile
from noiseprobe.config.types import Trainer
from noiseprobe.data.entries import Dataset, ImageEntry, Subset
from noiseprobe.data.kohya_subsets import apply_subset, join_tags
from noiseprobe.data.readers.caption_settings import CaptionSettings
from noiseprobe.data.readers.kohya_metadata import get_texts
from noiseprobe.data.readers.tables import format_cell, normalize_column_name
from noiseprobe.errors import ErrorCollector, InputError

CAPTION_COLUMNS = ("text", "caption", "prompt", "captions", "txt")
FILE_NAME_COLUMN = "file_name"
DIRECTORY_NAME_SOURCE = "folder names"  # a released value of `caption_source`
CLASS_TOKENS_SOURCE, TRIGGER_WORD_SOURCE = "class tokens", "the trigger word"


def attach_captions(
    dataset: Dataset,
    prompt: str | None,
    column: str | None,
    errors: ErrorCollector,
    *,
    optional: bool = False,
    trainer: Trainer = DEFAULT_TRAINER,
    settings: CaptionSettings | None = None,
) -> Dataset:
    """Return `dataset` with captions from `prompt`, its metadata, or caption files and class tokens.

    Args:
        dataset: The result of `read_dataset`.
        prompt: If set, the caption of every image. It gets the recorded affixes that it does not already have.
        column: The metadata column with the captions. None selects the first of CAPTION_COLUMNS that exists.
        errors: Receives a problem for each image without a valid caption.
        optional: Whether a dataset without any captions is valid. It is returned unchanged.
        trainer: The trainer whose caption rules apply.
        settings: The settings of training. None selects those of the dataset's own dataset.toml.

    Raises:
        InputError: If `column` is set and does not exist, or if the metadata that training used is missing.
    """
    profile, settings = TRAINERS[trainer], settings or CaptionSettings(config_subsets=dataset.subsets)
    if profile.ignores_directory_names:
        dataset = replace(dataset, entries=[replace(entry, directory_caption=None) for entry in dataset.entries])
    if prompt is None:
        column = _find_caption_column(dataset, column)
    if not (source := "--prompt" if prompt is not None else _describe_source(dataset, column, settings)):
        if not optional:
            errors.append(_describe_missing_captions(dataset))
        return dataset
    entries = []
    for entry in dataset.entries:
        captions = set()
        with errors.collect_errors():
            for subset in settings.list_candidates(entry):
                if prompt is not None:
                    captions.add(_complete_prompt(prompt, subset))
                else:
                    captions.add(_build_caption(entry, column, profile, settings, subset))
        if len(captions) > 1 and prompt is None:
            errors.append(
                f"{entry.path.parent}: the training subsets differ in caption_prefix, caption_suffix or another "
                "caption setting, and this directory's name selects none of them; name it as in training, or list it "
                "in a dataset.toml with the affixes of its subset"
            )
        entries.append(replace(entry, caption=captions.pop() if len(captions) == 1 else prompt or ""))
    return replace(dataset, entries=entries, caption_source=source)


def check_caption_sources(datasets: Iterable[Dataset], errors: ErrorCollector) -> None:
    """Reject datasets with different kinds of captions, which an attack would separate regardless of membership."""
    kinds = {None: "none"} | dict.fromkeys((DIRECTORY_NAME_SOURCE, CLASS_TOKENS_SOURCE, TRIGGER_WORD_SOURCE), "shared")
    datasets_by_kind = {kinds.get(dataset.caption_source, "explicit"): dataset for dataset in datasets}
    if len(datasets_by_kind) > 1:
        sources = (
            f"{dataset.root} has {dataset.caption_source or 'no captions'}" for dataset in datasets_by_kind.values()
        )
        errors.append(f"{', but '.join(sources)}: all datasets must use the same kind of caption source")


def _find_caption_column(dataset: Dataset, requested_column: str | None) -> str | None:
    columns = {normalize_column_name(title) for entry in dataset.entries for title in entry.fields}
    if requested_column and normalize_column_name(requested_column) not in (*columns, FILE_NAME_COLUMN):
        raise InputError(f"{dataset.root}: no metadata file with a caption column '{requested_column}'")
    if requested_column or any("metadata_file" in entry.subset for entry in dataset.entries):
        return requested_column
    return next((name for name in CAPTION_COLUMNS if name in columns), None)


def _describe_source(dataset: Dataset, column: str | None, settings: CaptionSettings) -> str | None:
    """Return the `caption_source` of `dataset`, or None if it has no captions."""
    entries = dataset.entries
    if column:
        return f"the column '{column}'"
    if metadata_files := {entry.subset["metadata_file"] for entry in entries if "metadata_file" in entry.subset}:
        return ", ".join(sorted(metadata_files))
    if any(entry.sidecars for entry in entries):
        return "caption files"
    if settings.metadata_files:
        raise InputError(
            f"{dataset.root}: the target was trained on the captions in {settings.metadata_files[0]}, and this "
            "dataset has no such file; add it, or pass it instead of the directory"
        )
    if any(map(settings.find_class_tokens, entries)):
        is_directory_name = all(settings.find_class_tokens(entry) == entry.directory_caption for entry in entries)
        return DIRECTORY_NAME_SOURCE if is_directory_name else CLASS_TOKENS_SOURCE
    has_trigger_word = any(subset.get("trigger_word") for subset in settings.list_candidates(entries[0]))
    return TRIGGER_WORD_SOURCE if has_trigger_word else None


def _describe_missing_captions(dataset: Dataset) -> str:
    remedy = (
        "Its metadata has no column named text, caption or prompt: select one with --caption-column"
        if any(entry.fields for entry in dataset.entries)
        else "The caption file is missing: add a metadata.jsonl, or a .txt file next to each image"
    )
    return (
        f"{dataset.root}: no captions, which a text-to-image model needs. {remedy}, or pass the training prompt with "
        f"--prompt, or `--caption-column {FILE_NAME_COLUMN}` if the file names were the captions. An audit can also "
        "generate captions with --captioner"
    )


def _complete_prompt(prompt: str, subset: Subset) -> str:
    prefix, suffix, trigger_word = (
        subset.get(name, "") for name in ("caption_prefix", "caption_suffix", "trigger_word")
    )
    prefix = "" if prompt.startswith(prefix) else prefix
    suffix = "" if prompt.endswith(suffix) else suffix
    return " ".join(filter(None, ("" if trigger_word in prompt else trigger_word, prefix, prompt, suffix)))


def _build_caption(
    entry: ImageEntry, column: str | None, profile: TrainerProfile, settings: CaptionSettings, subset: Subset
) -> str:
    source, caption = _read_caption(entry, column, profile, settings, subset)
    trigger_word = subset.get("trigger_word", "")
    if not caption.strip() and not (profile.allows_empty_caption or subset.get("caption_prefix")):
        raise InputError(f"{source}: the caption of {entry.name} is empty")
    if len(caption) > MAX_CAPTION_CHARACTERS:
        raise InputError(f"{source}: a caption must have at most {MAX_CAPTION_CHARACTERS:,} characters")
    if subset.keys() - {"trigger_word"} or entry.subset:
        caption = apply_subset(caption, subset)
    for old_text, new_text in profile.caption_replacements:
        caption = caption.replace(old_text, new_text)
    for placeholder in profile.trigger_placeholders:
        if placeholder in caption and not trigger_word:
            raise InputError(f"{source}: the target records no trigger word for {placeholder}; write it in its place")
        caption = caption.replace(placeholder, trigger_word)
    return caption if trigger_word in caption else f"{trigger_word} {caption}"


def _read_caption(
    entry: ImageEntry, column: str | None, profile: TrainerProfile, settings: CaptionSettings, subset: Subset
) -> tuple[object, str]:
    """Return the location of the caption, for error messages, and its text."""
    if column and normalize_column_name(column) == FILE_NAME_COLUMN:
        return entry.path, entry.path.stem.replace(profile.file_name_space, " ").strip()
    if column:
        cell = entry.get_field(column)
        cell = (cell[0] if cell else None) if isinstance(cell, list) else cell
        if isinstance(cell, dict | list):
            raise InputError(f"{entry.source}: the caption of {entry.name} is not text")
        return entry.source, format_cell(cell)
    sidecars = [path for path in entry.sidecars if path.suffix.lower() == profile.caption_suffix] or entry.sidecars
    if "metadata_file" in entry.subset:
        caption, tags = get_texts(entry.fields)
        combined_caption = join_tags(caption, tags, subset)
        # Only a header shows whether training read the metadata or the caption files.
        texts = {_read_caption_file(path, "first-line") for path in sidecars if not settings.metadata_files}
        if texts and combined_caption.partition("\n")[0].strip() not in texts:
            raise InputError(
                f"{sidecars[0]}: differs from {entry.subset['metadata_file']}, so the training caption is ambiguous; "
                "pass that file instead of the directory, or remove it"
            )
        return entry.source, combined_caption
    if sidecars:
        rule: CaptionRule = "whole-file" if subset.get("enable_wildcard") else profile.caption_rule
        caption, *other_captions = (_read_caption_file(path, rule) for path in sidecars)
        if subset.get("enable_wildcard"):
            caption, *other_captions = ("\n".join(_list_lines(text)) for text in (caption, *other_captions))
        if conflicts := [path for path, other in zip(sidecars[1:], other_captions, strict=True) if other != caption]:
            raise InputError(
                f"{sidecars[0]}: differs from {conflicts[0].name}, so the training caption is ambiguous; remove one"
            )
        return sidecars[0], caption
    if (class_tokens := settings.find_class_tokens(entry)) or subset.get("trigger_word"):
        return entry.path, class_tokens or ""
    remedy = "; create an empty one if it was trained without a caption" if profile.allows_empty_caption else ""
    file_name = entry.path.stem + entry.subset.get("caption_extension", ".txt")
    raise InputError(f"{entry.path}: its caption file {file_name} is missing{remedy}")


def _read_caption_file(path: Path, rule: CaptionRule) -> str:
    """Of several lines that a trainer chooses from at random, return the first."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = (file.readline if rule == "first-line" else file.read)(MAX_CAPTION_CHARACTERS + 2)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 text: {error}") from None
    return text if rule == "whole-file" else next(iter(_list_lines(text)), "")


def _list_lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n"))))
