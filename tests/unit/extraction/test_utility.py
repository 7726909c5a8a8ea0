"""The units of the samples from which KID is computed."""

import numpy as np

from noiseprobe.extraction.utility import assign_sample_units


def test_samples_take_the_units_of_the_images_with_their_caption_in_turn():
    units = assign_sample_units(["fox", "owl", "fox", "owl", "fox"], ["fox", "fox", "owl"], np.array([4, 7, 9]))
    assert units.tolist() == [4, 9, 7, 9, 4]
