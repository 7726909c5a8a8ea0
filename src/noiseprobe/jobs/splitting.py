"""The pod that splits a dataset into members and holdout."""

from noiseprobe.config.spec import SplitSpec
from noiseprobe.data.faces import write_faces
from noiseprobe.steps.inputs.registered import load_settings
from noiseprobe.store import open_store
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.layout import SPLIT_SOURCE_FILE, SPLITS_DIRECTORY
from noiseprobe.store.locations import copy_directory, normalize_location
from noiseprobe.utils.hashing import hash_bytes, hash_values
from noiseprobe.workflows.split import split

DEMO_DATASET = "demo"
SPLIT_SETTINGS = ("group_by", "seed", "plain_folders")


def split_data(data: str, holdout_fraction: float, settings: str) -> tuple[str, str]:
    """Split the dataset at `data`, and return the locations of the members and the holdout in the store.

    The locations are content-addressed, so their files never change. Of `settings`, only `SPLIT_SETTINGS` apply.
    """
    overrides = {name: value for name, value in load_settings(settings, "settings").items() if name in SPLIT_SETTINGS}
    with DownloadCache() as downloads:
        source = write_faces(downloads.create_scratch_directory()) if data == DEMO_DATASET else data
        output_directory = downloads.create_scratch_directory()
        split(SplitSpec.build(data=source, out=output_directory, holdout_fraction=holdout_fraction, **overrides))
        file_digests = {
            path.relative_to(output_directory).as_posix(): hash_bytes(path.read_bytes())
            for path in output_directory.rglob("*")
            if path.is_file()
        }
        location = f"{open_store().backend.location}/{SPLITS_DIRECTORY}/{hash_values(file_digests)[:16]}"
        (output_directory / SPLIT_SOURCE_FILE).write_text(normalize_location(data), encoding="utf-8")
        copy_directory(output_directory, location)
    return f"{location}/members", f"{location}/holdout"
