"""Detection of near-duplicate and cropped images."""
