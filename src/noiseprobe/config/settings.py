"""The base class of validated settings, and the policy."""

import difflib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from noiseprobe.config.defaults import FPR, MAX_AUC, MAX_TPR, MIN_AUC
from noiseprobe.config.parsing import normalize_settings, read_settings
from noiseprobe.errors import InputError
from noiseprobe.utils.redaction import mark_private

MIN_TYPO_SIMILARITY = 0.8  # a pod's log shows an unknown setting's name only if it is this similar to a known one
UTILITY_MINIMUMS = ("min_loss_gain", "min_kid_gain")


class Settings(BaseModel):
    """Immutable, validated settings. Unknown names and non-finite numbers are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def build(
        cls, config: str | Path | None = None, defaults: dict[str, Any] | None = None, /, **overrides: Any
    ) -> Self:
        """Merge the settings from all sources, and validate them.

        In a class with a `policy` field, a top-level setting with the name of a limit, such as `max_auc`, replaces
        that limit of the merged `policy`.

        Args:
            config: The path of a config file, which overrides `defaults`. It may also be passed as a keyword.
            defaults: Values that replace the fields' own defaults, such as a registered version's tags.
            overrides: Values that override the config file. None means not set.

        Raises:
            InputError: The config file is unreadable, or settings are invalid. It lists every invalid setting.
        """
        config = overrides.pop("config", config)
        file_settings = read_settings(Path(config).expanduser()) if config else {}
        overrides = normalize_settings({name: value for name, value in overrides.items() if value is not None})
        if "policy" in overrides:  # it also overrides the file's top-level limits
            file_settings = {name: value for name, value in file_settings.items() if name not in Policy.model_fields}
        settings = (defaults or {}) | file_settings | overrides
        limits = select_limits(settings)
        try:
            return cls.model_validate(_merge_limits(settings) if "policy" in cls.model_fields else settings)
        except ValidationError as validation_error:
            messages = []
            for error in validation_error.errors():
                location = error["loc"]
                if location in [("policy", name) for name in limits]:
                    location = location[1:]  # report the top-level setting that the user wrote
                is_from_file = (file_settings.keys() - overrides.keys()) & set(location[:1])
                message = cls._format_error(error, ".".join(map(str, location)), overrides)
                messages.append(f"{config}: {message}" if is_from_file else message)
            raise InputError(*messages) from None

    @classmethod
    def _format_error(cls, error: ErrorDetails, name: str, override_names: Collection[str]) -> str:
        flag = f"--{name.replace('_', '-')}"
        if error["type"] == "missing":
            return f"{flag} is required"
        if error["type"] == "extra_forbidden":
            return cls._format_unknown_setting(name)
        flag_suffix = f" ({flag})" if name in Policy.model_fields and name in override_names else ""
        return f"setting '{name}'{flag_suffix}: {error['msg'].removeprefix('Value error, ')}"

    @classmethod
    def _format_unknown_setting(cls, name: str) -> str:
        known_names = list(cls.model_fields)
        if "policy" in cls.model_fields:
            known_names += [prefix + limit for limit in Policy.model_fields for prefix in ("", "policy.")]
        suggestions = difflib.get_close_matches(name, known_names, n=1)
        message = f"unknown setting '{name}'"
        if not suggestions or difflib.SequenceMatcher(None, name, suggestions[0]).ratio() < MIN_TYPO_SIMILARITY:
            mark_private(message)  # in `{prompt: a photo, Jane: age 9}`, YAML reads part of the prompt as a name
        return message + (f"; did you mean '{suggestions[0]}'?" if suggestions else "")


class Policy(Settings):
    """The limits that every attack must stay within for a pass, and the optional minimums of utility.

    `max_tpr` applies at the false positive rate `fpr`.
    """

    min_auc: float = Field(MIN_AUC, gt=0, lt=0.5)
    max_auc: float = Field(MAX_AUC, gt=0.5, lt=1)
    max_tpr: float = Field(MAX_TPR, gt=0, lt=1)
    fpr: float = Field(FPR, gt=0, lt=0.5)
    # Unset minimums are not serialized, so that stored results and audit keys stay valid.
    min_loss_gain: float | None = Field(None, ge=0, lt=1, exclude_if=lambda value: value is None)
    min_kid_gain: float | None = Field(None, ge=0, exclude_if=lambda value: value is None)

    def drop_minimums(self) -> Self:
        """Return the limits on leakage alone."""
        return self.model_copy(update=dict.fromkeys(UTILITY_MINIMUMS))


def get_strictest_policy(policies: Collection[Policy]) -> Policy:
    """Return the policy with the strictest value of each limit in `policies`."""
    limits = {}
    for name in Policy.model_fields:
        values = [value for policy in policies if (value := getattr(policy, name)) is not None]
        limits[name] = (min if name.startswith("max_") else max)(values, default=None)
    return Policy.model_validate(limits)


def select_limits(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the top-level entries of `settings` that override one limit of the policy. None means not set."""
    return {name: settings[name] for name in Policy.model_fields if settings.get(name) is not None}


def list_overridden_limits(settings: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the names of the limits that `settings` override in a team policy. `policy` overrides all of them."""
    return tuple(Policy.model_fields if settings.get("policy") is not None else select_limits(settings))


def _merge_limits(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` with their top-level limits moved into `policy`."""
    merged_settings = {name: value for name, value in settings.items() if name not in Policy.model_fields}
    policy = settings.get("policy", {})
    if (limits := select_limits(settings)) and isinstance(policy, Policy | Mapping):  # validation rejects other types
        merged_settings["policy"] = dict(policy) | limits
    return merged_settings
