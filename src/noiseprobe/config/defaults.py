"""The defaults that the specs apply and the help shows. This module imports nothing heavy, so `--help` stays fast."""

from typing import Final

# The policy
MIN_AUC: Final = 0.40
MAX_AUC: Final = 0.60
MAX_TPR: Final = 0.05
FPR: Final = 0.01

# Audits
PRESET: Final = "default"
EXPOSURE: Final = "weights"
REFERENCE_MODELS: Final = 2
REPLICAS: Final = 4
MIN_EXTRACTION_SAMPLES: Final = 256
EXTRACTOR: Final = "facebook/dinov2-small"
INVERSION_STEPS: Final = 100
SAMPLING_STEPS: Final = 50
GUIDANCE: Final = 3.5
SCHEDULER: Final = "own"
DISTANCE: Final = "l2"

# Fine-tuning
DEFENSE: Final = "none"
SS_CRITERION: Final = "gap"
TEACHERS: Final = 2
EPSILON: Final = 1.0
NOISE_DRAWS: Final = 4
EPOCHS: Final = 60
SNAPSHOTS: Final = 0
PROCESSES: Final = 1

# `harden`
BUDGET: Final = 6
FINAL_FRACTION: Final = 0.4  # of the images, for the final holdout

# `split` and `evaluate`
HOLDOUT_FRACTION: Final = 0.5
SCORES_EXPOSURE: Final = "api"

# The runtime
SEED: Final = 0
DEVICE: Final = "auto"
PRECISION: Final = "auto"
