"""The `split` component."""

from typing import NamedTuple

from noiseprobe.components.platform import component


@component
def split(
    data: str,
    holdout_fraction: float = 0.5,
    settings: str = "{}",
) -> NamedTuple("Split", [("members", str), ("holdout", str)]):  # type: ignore[valid-type]
    """Split a dataset at random into members and holdout, and copy both sets to the store.

    Args:
        data: The directory of images, or `demo` for 100 sample faces.
        holdout_fraction: The fraction of the images to hold out.
        settings: Audit settings, of which `group_by`, `seed` and `plain_folders` apply.

    Returns:
        The directories `members` and `holdout`.
    """
    from noiseprobe.jobs import split_data

    return split_data(data, holdout_fraction, settings)
