"""The limit on the number of images, which the dataset readers share."""

MAX_IMAGES = 100_000
IMAGE_LIMIT_MESSAGE = f"a dataset must contain at most {MAX_IMAGES:,} images"
