"""Deletion of stored objects that derive from a dataset or exceed an age.

Records are read as raw JSON, so that those of every version can be purged.
"""

import json
import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from noiseprobe.config.spec import DATASET_SETTINGS, PREPROCESSING_SETTINGS, PurgeSpec
from noiseprobe.errors import InputError
from noiseprobe.schemas.file_names import AUDIT_FILES
from noiseprobe.store import open_store
from noiseprobe.store.backend import Backend, ObjectMetadata
from noiseprobe.store.layout import (
    BLOBS_DIRECTORY,
    CHECKPOINTS_DIRECTORY,
    KEYS_DIRECTORY,
    REFERENCE_CHECKPOINTS_DIRECTORY,
    RUNS_DIRECTORY,
    SHADOWS_DIRECTORY,
    SPLIT_SOURCE_FILE,
    SPLITS_DIRECTORY,
    get_run_directory,
)
from noiseprobe.store.locations import are_nested, normalize_location
from noiseprobe.utils.progress import log_message, track_progress

MAX_RECORD_BYTES = 8 * 2**20
SECONDS_PER_DAY = 86_400
# The store may share its directory with the user's files, so only names that match these patterns are deleted.
OBJECT_PATTERNS = {
    BLOBS_DIRECTORY: r".+",
    KEYS_DIRECTORY: r".+",
    SHADOWS_DIRECTORY: r".+",
    REFERENCE_CHECKPOINTS_DIRECTORY: r".+",
    SPLITS_DIRECTORY: r"[0-9a-f]{16}/.+",
    RUNS_DIRECTORY: rf"[^/]+/[^/]+/({'|'.join(map(re.escape, AUDIT_FILES))})",
    CHECKPOINTS_DIRECTORY: r"[0-9a-f]{32}/checkpoint\.safetensors",
}

RawRecords = Mapping[str, dict[str, Any]]  # by reference


@dataclass(frozen=True)
class PurgeResult:
    store: str
    files: int
    size: int  # in bytes
    removed: bool


def purge(spec: PurgeSpec) -> PurgeResult:
    """Count the objects that match `spec.data` and `spec.older_than`, and delete them if `spec.yes` is set."""
    if not spec.data and spec.older_than is None:
        raise InputError("--data or --older-than is required")
    backend = open_store(spec.store).backend
    objects = {
        f"{directory}/{name}": metadata
        for directory, pattern in OBJECT_PATTERNS.items()
        for name, metadata in backend.list_metadata(directory).items()
        if re.fullmatch(pattern, name)
    }
    records = dict(_read_records(backend, objects))
    paths_to_delete = set(objects)
    if spec.data:
        paths_to_delete = _find_derived_objects(backend, objects, records, normalize_location(spec.data))
    if spec.older_than is not None:
        cutoff_time = time.time() - spec.older_than * SECONDS_PER_DAY
        paths_to_delete = {path for path in paths_to_delete if objects[path].modified_time < cutoff_time}
    # A registered version's tags refer to the stored settings that hold its prompt, which cannot be recomputed.
    setting_names = {*PREPROCESSING_SETTINGS, "base_config"}
    paths_to_delete -= {
        f"{BLOBS_DIRECTORY}/{ref}"
        for ref, record in records.items()
        if "prompt" in record and record.keys() <= setting_names
    }
    if spec.yes:
        with track_progress("deleting", len(paths_to_delete)) as advance:
            # Records are deleted last, because an interrupted purge needs them to resume.
            record_names = {*records, SPLIT_SOURCE_FILE}
            for path in sorted(paths_to_delete, key=lambda path: path.rpartition("/")[2] in record_names):
                backend.delete(path)
                advance(1)
    total_size = sum(objects[path].size for path in paths_to_delete)
    return PurgeResult(backend.location, len(paths_to_delete), total_size, removed=spec.yes)


def _read_records(backend: Backend, objects: Mapping[str, ObjectMetadata]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the reference and the content of each blob that is a JSON object."""
    paths = [
        path
        for path, metadata in objects.items()
        if path.startswith(BLOBS_DIRECTORY) and metadata.size <= MAX_RECORD_BYTES
    ]
    with track_progress("reading the store", len(paths)) as advance:
        for path in paths:
            try:
                record = json.loads(backend.read(path) or b"")
            except ValueError:
                record = None
            if isinstance(record, dict):
                yield path.rpartition("/")[2], record
            advance(1)


def _find_derived_objects(backend: Backend, paths: Collection[str], records: RawRecords, dataset: str) -> set[str]:
    """Return the splits and run outputs of `dataset`, and every cached object that no other dataset accounts for.

    The cache is selected by exclusion, because an interrupted run leaves objects that have no record of their source.
    """
    split_directories = [
        path.removesuffix(f"/{SPLIT_SOURCE_FILE}")
        for path in paths
        if re.fullmatch(f"{SPLITS_DIRECTORY}/[^/]+/{SPLIT_SOURCE_FILE}", path)
        and are_nested((backend.read(path) or b"").decode(), dataset)
    ]
    purged_locations = [dataset, *(f"{backend.location}/{directory}" for directory in split_directories)]
    copies = {ref: record for ref, record in records.items() if record.keys() == {"source", "copy"}}  # from `harden`
    purged_copies = {ref: record for ref, record in copies.items() if are_nested(record["source"], dataset)}
    purged_locations += [record["copy"] for record in purged_copies.values()]

    def overlaps_dataset(locations: Iterable[str]) -> bool:
        return any(are_nested(location, purged) for location in locations for purged in purged_locations)

    plans = {ref: record for ref, record in records.items() if "shards" in record and "manifest" in record}
    # A plan without `sources` cannot be attributed to any dataset, so it retains nothing.
    purged_plans = {ref: plan for ref, plan in plans.items() if overlaps_dataset(plan.get("sources", ()))}
    other_plans = {ref: plan for ref, plan in plans.items() if plan.get("sources") and ref not in purged_plans}
    retained_refs = _list_plan_refs(backend, other_plans) - _list_plan_refs(backend, purged_plans)
    output_maps = (refs for record in records.values() for refs in record.get("answers", {}).values())
    retained_refs |= {output for refs in output_maps for shard, output in refs.items() if shard in retained_refs}
    retained_refs |= copies.keys() - purged_copies.keys()

    directories = [*split_directories, REFERENCE_CHECKPOINTS_DIRECTORY]
    if any(plan.get("auxiliary") for plan in purged_plans.values()):
        directories.append(SHADOWS_DIRECTORY)
    jobs = {ref: record for ref, record in records.items() if "shares" in record and "spec" in record}
    for ref, job in jobs.items():
        if overlaps_dataset(map(normalize_location, filter(None, map(job["spec"].get, DATASET_SETTINGS)))):
            directories.append(get_run_directory(job["run"]["pipeline_run"], job["run"]["title"]))
        else:
            retained_refs.add(ref)  # a later purge needs the job to locate its outputs
    if not purged_plans and not split_directories:
        log_message(f"No audit or split of {dataset} is recorded in this store. Use the path that the audit was given.")
    prefixes = tuple(f"{directory}/" for directory in directories)
    return {
        path
        for path in paths
        if path.startswith(prefixes)
        or (path.startswith(BLOBS_DIRECTORY) and path.rpartition("/")[2] not in retained_refs)
        or (path.startswith(KEYS_DIRECTORY) and (backend.read(path) or b"").hex() not in retained_refs)
    }


def _list_plan_refs(backend: Backend, plans: RawRecords) -> set[str]:
    """Return the references of the plans and of their manifests, features, shards, reference models and replicas."""
    refs = set()
    for plan_ref, plan in plans.items():
        refs |= {plan_ref, plan["manifest"], plan["features"], *plan["sizes"]}
        if references := plan.get("references"):
            replica_keys = (references.get("replicas") or {}).get("keys", ())
            keys = filter(None, (*references["keys"], *replica_keys, references["control_key"]))
            refs |= {digest.hex() for key in keys if (digest := backend.read(f"{KEYS_DIRECTORY}/{key}"))}
    return refs
