"""The recorded caption settings that apply to each image. Those of the members also apply to the other datasets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath

from noiseprobe.data.entries import ImageEntry, Subset
from noiseprobe.data.kohya_subsets import CAPTION_SETTING_TYPES, list_mistyped_settings
from noiseprobe.errors import InputError

AFFIX_SETTINGS = ("caption_prefix", "caption_suffix")
MAX_DISTINCT_SETTINGS = 100


class CaptionSettings:
    """The training subsets, merged from a model's header and the members' dataset.toml. The header takes precedence.

    Raises:
        InputError: If the subsets have more than MAX_DISTINCT_SETTINGS different caption settings.
    """

    def __init__(self, header_subsets: Sequence[Subset] = (), config_subsets: Sequence[Subset] = ()) -> None:
        header, config = _select_training_subsets(header_subsets), _select_training_subsets(config_subsets)
        self._config_keys = set() if header else {_get_config_key(subset) for subset in config}
        config_by_name = {_get_name(subset): [subset] for subset in config}
        distinct_config_settings = _list_distinct_settings(config) or [{}]
        subsets: list[Subset] = [
            {**defaults, **subset}
            for subset in header
            for defaults in config_by_name.get(_get_name(subset), distinct_config_settings)
        ]
        subsets = subsets or config
        self.metadata_files = [subset["metadata_file"] for subset in header if "metadata_file" in subset]
        subsets_by_name = defaultdict(list)
        for subset in subsets:
            subsets_by_name[_get_name(subset)].append(subset)
        subsets_by_name[None] = subsets  # for an image in any other directory
        self._settings = {name: _list_distinct_settings(group) or [{}] for name, group in subsets_by_name.items()}
        self._class_tokens = {
            name: {subset.get("class_tokens") for subset in group} for name, group in subsets_by_name.items()
        }

    def list_candidates(self, entry: ImageEntry) -> list[Subset]:
        """Return each distinct set of caption settings that may apply to `entry`.

        Raises:
            InputError: If its own dataset.toml has an affix that training did not use.
        """
        if _get_config_key(entry.subset) in self._config_keys:
            return [entry.subset]
        affixes = {name: entry.subset[name] for name in AFFIX_SETTINGS if entry.subset.get(name)}
        candidates = [other for other in self._settings[self._find_name(entry)] if affixes.items() <= other.items()]
        if not candidates:
            raise InputError(
                f"{entry.path.parent}: its dataset.toml has a {' or '.join(affixes)} that differs from that of the "
                "target's header or of the members; all datasets must use the settings of training"
            )
        return candidates

    def find_class_tokens(self, entry: ImageEntry) -> str | None:
        """Return the caption that kohya uses if `entry` has no caption file, or None if it is unknown."""
        recorded = self._class_tokens[self._find_name(entry)]
        unique_tokens = next(iter(recorded)) if len(recorded) == 1 else None
        return entry.subset.get("class_tokens") or unique_tokens or entry.directory_caption

    def _find_name(self, entry: ImageEntry) -> str | None:
        names = (entry.subset.get("metadata_file"), entry.path.parent.name)
        return next((name for name in names if name and name in self._settings), None)


def _select_training_subsets(subsets: Iterable[Subset]) -> list[Subset]:
    """Mistyped values are dropped, because kohya records the defaults of its separators as lists."""
    typed_subsets = (
        {name: subset[name] for name in subset.keys() - list_mistyped_settings(subset)} for subset in subsets
    )
    return [subset for subset in typed_subsets if not subset.get("is_reg") and subset.get("num_repeats", 1) > 0]


def _get_name(subset: Subset) -> str | None:
    return PureWindowsPath(subset.get("metadata_file") or subset.get("image_dir") or "").name or None


def _get_config_key(subset: Subset) -> tuple[object, ...]:
    return _get_name(subset), *map(subset.get, CAPTION_SETTING_TYPES)


def _list_distinct_settings(subsets: Iterable[Subset]) -> list[Subset]:
    distinct_items = dict.fromkeys(
        tuple((name, subset[name]) for name in CAPTION_SETTING_TYPES if subset.get(name)) for subset in subsets
    )
    if len(distinct_items) > MAX_DISTINCT_SETTINGS:
        raise InputError(f"the training subsets must have at most {MAX_DISTINCT_SETTINGS} different caption settings")
    return [dict(items) for items in distinct_items]
