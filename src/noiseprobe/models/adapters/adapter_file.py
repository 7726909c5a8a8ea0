"""An adapter's safetensors file and its config, independent of its format."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import safe_open

from noiseprobe.errors import InputError
from noiseprobe.models.adapters.base import LayerDelta
from noiseprobe.models.adapters.key_schemes import flatten_name, split_part_prefix
from noiseprobe.models.formats.model_files import ADAPTER_CONFIG_FILE, Header, parse_json, read_optional_json
from noiseprobe.models.formats.trainers.common import is_true

if TYPE_CHECKING:
    from torch import Tensor

NETWORK_ARGUMENT_KEYS = ("ss_network_args", "lycoris_config")  # the header entries of kohya and SimpleTuner


@dataclass(frozen=True)
class AdapterFile:
    """The input of `AdapterFormat.read`. `header` lists only the tensors that no earlier format has read."""

    path: Path
    header: Header

    def group_by_layer(self, suffix_patterns: Mapping[str, str]) -> list[LayerDelta]:
        """Group the tensors whose keys consist of a layer name and a known suffix.

        Args:
            suffix_patterns: The regular expression for the key suffix of each role. The first match applies.

        Returns:
            A delta for each layer, without rank or scale. A layer's second tensor for the same role is omitted.
        """
        # The first match starts at the lowest index, so it has the longest suffix.
        patterns = {role: re.compile(rf"(?:{suffix})$") for role, suffix in suffix_patterns.items()}
        deltas: dict[tuple[str | None, str], LayerDelta] = {}
        for key, shape in self.header.shapes.items():
            for role, pattern in patterns.items():
                if suffix_match := pattern.search(key, 1):
                    part, module = split_part_prefix(key[: suffix_match.start()])
                    # diffusers' conversion to kohya's keys leaves a dot in the layer name of a DoRA's norms.
                    delta = deltas.setdefault((part, flatten_name(module)), LayerDelta(part, module))
                    if role not in delta.keys:
                        delta.keys[role], delta.shapes[role] = key, shape
                    break
        return list(deltas.values())

    @cached_property
    def _handle(self) -> Any:
        return safe_open(self.path, "pt")

    def read_tensor(self, key: str) -> "Tensor":
        tensor: Tensor = self._handle.get_tensor(key)
        return tensor.float()

    def read_alpha(self, delta: LayerDelta) -> float | None:
        return float(self.read_tensor(delta.keys["alpha"]).mean()) if "alpha" in delta.keys else None

    def assign_rank(self, delta: LayerDelta, rank: int) -> None:
        """Set the rank of `delta`, and the scale that its alpha tensor or else the PEFT config gives at that rank."""
        alpha = self.read_alpha(delta)
        delta.rank, delta.recorded_scale = (
            rank,
            self.read_configured_scale(delta, rank) if alpha is None else alpha / rank,
        )

    def read_configured_scale(self, delta: LayerDelta, rank: int | None = None) -> float | None:
        """Return the scale that the PEFT config specifies for `delta`, or None if there is no config."""
        if not (config := self.get_peft_config(delta.part)):
            return None

        def get_layer_value(pattern_setting: str, default: Any) -> float:
            patterns = (config.get(pattern_setting) or {}).items()
            values = (value for pattern, value in patterns if re.fullmatch(rf"(.*\.)?({pattern})", delta.module))
            return float(next(values, default))

        try:
            alpha = get_layer_value("alpha_pattern", config.get("lora_alpha", config.get("alpha")))
            divisor = rank or get_layer_value("rank_pattern", config.get("r"))
            return alpha / (math.sqrt(divisor) if config.get("use_rslora") else divisor)
        except (re.error, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise InputError(f"{self.path}: its config has no valid lora_alpha, alpha or r: {error}") from None

    @cached_property
    def peft_configs(self) -> dict[str | None, dict[str, Any]]:
        """The PEFT config of each part from diffusers' header entry, or else `adapter_config.json` under None."""
        settings = self._parse_header_entry("lora_adapter_metadata")
        configs: dict[str | None, dict[str, Any]] = {}
        for key in filter(None, settings):
            part, setting_name = split_part_prefix(key)
            configs.setdefault(part, {})[setting_name] = settings[key]
        return configs or {None: read_optional_json(self.path.parent / ADAPTER_CONFIG_FILE)}

    def get_peft_config(self, part: str | None) -> dict[str, Any] | None:
        """Return the config of `part`, or else the config that is not specific to a part."""
        return self.peft_configs.get(part) or self.peft_configs.get(None)

    @cached_property
    def network_arguments(self) -> dict[str, Any]:
        """The arguments with which kohya's or LyCORIS's network was created, if the header has them."""
        return {name: value for key in NETWORK_ARGUMENT_KEYS for name, value in self._parse_header_entry(key).items()}

    def is_enabled(self, argument_name: str) -> bool:
        """Return the value of a boolean network argument, which kohya stores as text."""
        return is_true(self.network_arguments.get(argument_name))

    def _parse_header_entry(self, key: str) -> dict[str, Any]:
        text = self.header.metadata.get(key, "")
        return {} if text in ("", "None", "null") else parse_json(text, f"{self.path}, {key} in its header")
