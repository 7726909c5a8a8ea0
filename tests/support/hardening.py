"""A dataset and settings with which `harden` finds a passing model in seconds."""

from tests.support import tiny

# The limits are wide, so that 60 images in each set can pass.
SETTINGS = {
    "policy": {"min_auc": 0.15, "max_auc": 0.85, "max_tpr": 0.9, "fpr": 0.2},
    "epochs": 4,
    "learning_rate": 1e-3,
    "attacks": ["loss-ratio"],
    "sampling_steps": 20,
    "extraction_samples": 16,
    "reference": {"epochs": 1},
    "device": "cpu",
}


def write_shifted_dataset(directory, image_count=150):
    """Write images with less green than the tiny bases were trained on, so that a fine-tune has something to learn."""
    images = tiny.generate_images(image_count, seed=31)
    images[..., 1] //= 4
    return tiny.write_dataset(directory, images)
