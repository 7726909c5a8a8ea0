"""diffusers' example scripts, which record no settings except in the text of their model card."""

import re

from noiseprobe.models.formats.limitations import CAVEATS
from noiseprobe.models.formats.trainers.common import Fields, TrainerOutput

# By the start of the card's title: the defaults of a script's options that differ from the pipeline's.
SCRIPT_CONDITIONING: dict[str, Fields] = {
    "SD3": {"t5_token_count": 77},
    "Flux.2 [Klein]": {"text_layers": (10, 20, 30)},
    "Flux": {},
    "Sana": {},
}
TITLE_PATTERN = re.compile(rf"^# ({'|'.join(map(re.escape, SCRIPT_CONDITIONING))}).{{0,20}} DreamBooth", re.MULTILINE)


def read_settings(output: TrainerOutput) -> Fields:
    if not (title := TITLE_PATTERN.search(output.model_card)):
        return {}
    return {
        "conditioning": SCRIPT_CONDITIONING[title[1]],
        "caveats": (CAVEATS["unrecorded_conditioning"],),
    }
