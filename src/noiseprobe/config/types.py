"""The enumerations that settings and records share. This module imports nothing heavy, so `--help` stays fast."""

from typing import Literal, get_args

Exposure = Literal["prompt", "api", "weights"]  # each allows everything that the previous ones allow
EXPOSURES: tuple[Exposure, ...] = get_args(Exposure)
Sampler = Literal["prompt", "guided"]  # the ways in which the extraction test samples the target
Verdict = Literal["pass", "fail", "inconclusive"]
Group = Literal["member", "holdout", "candidate"]
Preset = Literal["default", "paper", "thorough"]
Distance = Literal["l2", "l1", "cosine"]
SchedulerName = Literal["own", "pndm", "ddim", "dpmsolver", "euler"]
SsCriterion = Literal["gap", "token"]
StudyKind = Literal["checkpoints", "defenses", "sweep", "snr", "noise", "attention", "weights", "tokens"]
Trainer = Literal["diffusers-text-to-image", "diffusers-dreambooth", "kohya", "ai-toolkit", "onetrainer", "simpletuner"]
PredictionType = Literal["epsilon", "v_prediction"]
Precision = Literal["auto", "fp32", "fp16", "bf16"]

EXIT_STATUS_BY_VERDICT = {"pass": 0, "error": 1, "fail": 3, "inconclusive": 4}


Role = Literal["base", "target", "shadow", "reference", "extractor", "guided", "replica"]
ROLES: tuple[Role, ...] = ("base", "target")


def is_allowed(required_exposure: Exposure, exposure: Exposure) -> bool:
    """Return whether an attacker with `exposure` can run an attack that needs `required_exposure`."""
    return EXPOSURES.index(required_exposure) <= EXPOSURES.index(exposure)
