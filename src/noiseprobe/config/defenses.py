"""The registry of defenses, which can be imported without torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal


@dataclass(frozen=True)
class DefenseInfo:
    """One value of `--defense`.

    Attributes:
        class_paths: The `Defense` subclasses that it applies, in order, each as `module:Class`.
        description: One sentence for the help text.
    """

    class_paths: tuple[str, ...]
    description: str


_AUGMENT = "noiseprobe.training.defenses.augment:AugmentDefense"
_SS_E = "noiseprobe.training.defenses.ss_e:SsEDefense"
_BIAS_ONLY = "noiseprobe.training.defenses.bias_only:BiasOnlyDefense"
_DISTILL = "noiseprobe.training.defenses.distill:DistillDefense"
_DISTILL_SAMPLES = "noiseprobe.training.defenses.distill_samples:SampleDistillDefense"
_DP_SGD = "noiseprobe.training.defenses.dp_sgd:DpSgdDefense"

DEFENSES = {
    "none": DefenseInfo((), "Trains without a defense."),
    "augment": DefenseInfo((_AUGMENT,), "Crops and horizontally flips each training image at random."),
    "ss-e": DefenseInfo((_SS_E,), "Drops samples whose prediction depends too strongly on the caption."),
    "ss-e+augment": DefenseInfo((_SS_E, _AUGMENT), "Applies both ss-e and augment."),
    "bias-only": DefenseInfo((_BIAS_ONLY,), "Trains only the biases and the normalization scales. Not for a LoRA."),
    "distill": DefenseInfo(
        (_DISTILL,), "Trains teachers on parts of the data, then learns each image from a teacher that never saw it."
    ),
    "distill-samples": DefenseInfo(
        (_DISTILL_SAMPLES,), "Like distill, but the student sees only the teachers' samples and the captions."
    ),
    "dp-sgd": DefenseInfo((_DP_SGD,), "Clips and noises the gradients, for (epsilon, delta) differential privacy."),
}

if TYPE_CHECKING:
    DefenseName = str
else:
    # pydantic and typer read the valid choices from the Literal. Type checkers cannot evaluate a computed one.
    DefenseName = Literal[tuple(DEFENSES)]

# This list is explicit, so that a new defense does not silently add a fine-tune to every comparison.
COMPARED_DEFENSES: tuple[DefenseName, ...] = ("none", "augment", "ss-e", "ss-e+augment")
