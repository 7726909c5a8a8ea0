"""Sample photographs for the demo: the faces in scikit-image's subset of Labeled Faces in the Wild."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage.data import lfw_subset

from noiseprobe.utils.files import create_private_directory

FACE_COUNT = 100  # the remaining images of the subset are backgrounds


def write_faces(directory: Path) -> Path:
    create_private_directory(directory)
    for index, face in enumerate(lfw_subset()[:FACE_COUNT]):
        Image.fromarray(np.round(face * 255).astype(np.uint8)).save(directory / f"face-{index:02}.png")
    return directory
