"""Models that consist of several files: a model or an adapter, followed by further adapters."""

from collections.abc import Sequence
from dataclasses import replace

from noiseprobe.errors import InputError
from noiseprobe.models.formats.layouts import Layout
from noiseprobe.models.formats.metadata import ACCUMULATED_FIELDS, TrainingMetadata

# The other recorded settings describe one training run, so they come from the last adapter alone.
INHERITED_METADATA = ("base", "base_digest", "clip_skip", "prediction_type", "zero_snr", *ACCUMULATED_FIELDS)


def stack_layouts(names: Sequence[str], layouts: Sequence[Layout]) -> Layout:
    """Return the first of `layouts`, with the adapters of the others applied after its own."""
    stack = layouts[0]
    for name, layout in zip(names[1:], layouts[1:], strict=True):
        if not layout.is_adapter_only:
            raise InputError(
                f"{name}: is a {layout.kind}, but every model after the first must be an adapter or an embedding file"
            )
        inherited_names = {*INHERITED_METADATA, *(() if layout.metadata.trainer else ("conditioning",))}
        inherited_metadata = TrainingMetadata(**stack.metadata.model_dump(include=inherited_names))
        stack = replace(
            stack,
            metadata=layout.metadata.fill_from(inherited_metadata),
            adapters=stack.adapters | layout.adapters,
            stacked_kinds=(*stack.stacked_kinds, layout.kind),
        )
    return stack
