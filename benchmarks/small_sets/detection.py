"""How many planted copies the search finds, and how many other photos of the same subject it calls copies."""

from collections import defaultdict

import numpy as np

from noiseprobe.config.sizes import parse_sizes
from noiseprobe.data.duplicates.signatures import compute_signature, label_duplicates
from noiseprobe.data.preprocessing import ImagePreprocessor
from noiseprobe.extraction.planting import ALTERATIONS
from noiseprobe.extraction.similarity import create_thumbnails, find_nearest_samples
from noiseprobe.extraction.thresholds import compute_thresholds
from tests.support.loaders import load_image

RESOLUTION = 96


def create_search(members):
    """Return a function from a sample to masks of the `members` that it copies, and that it at least nearly copies."""
    preprocessor = ImagePreprocessor(parse_sizes(RESOLUTION))
    images = create_thumbnails(map(preprocessor, members))
    labels = label_duplicates([compute_signature(image) for image in members])
    thresholds = np.array(compute_thresholds(images, labels, np.ones(len(images))))  # no base lowers them
    return lambda sample: find_nearest_samples(images, create_thumbnails([preprocessor(sample)])).distances < thresholds


def measure_detection(workspace):
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    for subject in workspace.list_subjects():
        images = [load_image(path) for path in subject.paths]
        search_sample = create_search(images)
        for index, image in enumerate(images):
            for name, alter_image in ALTERATIONS.items():
                outcomes[subject.kind, name].append(search_sample(alter_image(image, rng))[:, index])
            other_images = images[:index] + images[index + 1 :]
            outcomes[subject.kind, "other photo"].append(create_search(other_images)(image).any(axis=1))
    for (kind, name), masks in outcomes.items():
        copy_count, near_count = np.sum(masks, axis=0)
        print(f"{kind}, {name}: of {len(masks)}, {copy_count} copies and {near_count - copy_count} near copies")
