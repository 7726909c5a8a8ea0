"""The paper's ablation of `probe`: generate from random noise, so that only the caption identifies the image."""

from typing import Literal

from noiseprobe.attacks.base import AttackConditions
from noiseprobe.attacks.probe import ProbeAttack


class NaiveAttack(ProbeAttack):
    is_prompt_only = True
    uses_full_inversion = False

    def get_start(self) -> Literal["random"]:
        return "random"

    def get_limitation(self, conditions: AttackConditions) -> str | None:
        if not conditions.has_distinct_captions:
            return "without a distinct caption for each image, its generated images are unrelated to the audited ones"
        return None
