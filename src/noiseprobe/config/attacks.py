"""The registry of attacks. It imports no attack, so that the CLI and the report can read it without torch."""

from typing import NamedTuple

from noiseprobe.config.types import Preset


class AttackInfo(NamedTuple):
    """The location and the description of an `Attack` subclass."""

    class_path: str  # `module:Class`, relative to `noiseprobe.attacks`
    description: str  # one sentence, for the report and `--help`


ATTACKS = {
    "probe": AttackInfo(
        "probe:ProbeAttack",
        "Inverts the image to noise with the base, generates from that noise with the target, and measures the "
        "distance to the image.",
    ),
    "probe-plus": AttackInfo(
        "probe_plus:ProbePlusAttack",
        "Steers both models through an attenuated copy of the image, and measures whether the target's output is "
        "closer than the base's to that of a model that memorized the image.",
    ),
    "naive": AttackInfo(
        "naive:NaiveAttack", "Generates from the caption and random noise, and measures the distance to the image."
    ),
    "loss-ratio": AttackInfo(
        "loss_ratio:LossRatioAttack", "Measures the ratio of the base's denoising loss on the image to the target's."
    ),
    "reference-probe": AttackInfo(
        "reference_probe:ReferenceProbeAttack",
        "Like probe-plus, but compares the target with reference models: fine-tunes on random halves of the images.",
    ),
    "reference-loss": AttackInfo(
        "reference_loss:ReferenceLossAttack",
        "Like loss-ratio, but compares the target with reference models: fine-tunes on random halves of the images.",
    ),
    "secmi": AttackInfo("secmi:SecMiAttack", "Measures the error of one DDIM step towards noise and back."),
    "pia": AttackInfo(
        "pia:PiaAttack",
        "Adds the noise that the model predicts for the clean image, and measures the error in recovering it.",
    ),
    "clid": AttackInfo("clid:ClidAttack", "Measures the increase in denoising loss when the caption is truncated."),
    "na-p": AttackInfo(
        "na_p:NaPAttack", "Classifies the difference between the image and a generated one. Trained on a shadow model."
    ),
    "gd": AttackInfo("gd:GdAttack", "Classifies whether the image resembles the target's generated images."),
    "feature-t": AttackInfo(
        "features:FeatureThresholdAttack",
        "Takes the highest feature similarity between the image and images generated from its caption.",
    ),
    "feature-d": AttackInfo(
        "features:FeatureDistributionAttack",
        "Scores the image's feature similarity to generated images by a likelihood ratio. Fitted on a shadow model.",
    ),
    "feature-c": AttackInfo(
        "features:FeatureClassifierAttack",
        "Classifies the image's feature similarity to generated images. Trained on a shadow model.",
    ),
}
# The attacks of the second stage, each with the first-stage attack that runs whenever it is requested.
SECOND_STAGE_ATTACKS = {"reference-probe": "probe-plus", "reference-loss": "loss-ratio"}
# `attacks.registry` derives the preset `thorough`: every attack that requires no auxiliary images.
PRESET_ATTACKS: dict[Preset, tuple[str, ...]] = {"default": ("probe-plus", "loss-ratio"), "paper": ("probe", "naive")}
