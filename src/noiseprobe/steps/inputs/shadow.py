"""The shadow model: the attacker's own fine-tune of the base, on half of the auxiliary images."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
from PIL import Image

from noiseprobe.config.sizes import format_resolution
from noiseprobe.config.spec import AuditSpec, FinetuneSpec, RunIdentity, TrainingSettings
from noiseprobe.data.shards import Shard
from noiseprobe.errors import NoiseprobeError
from noiseprobe.models.formats.model_files import TRAINING_RECORD_FILE
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.steps.records import Plan
from noiseprobe.store import Ref, Store
from noiseprobe.store.layout import SHADOWS_DIRECTORY
from noiseprobe.store.locations import copy_directory, is_s3_uri
from noiseprobe.utils.files import create_private_directory
from noiseprobe.utils.hashing import hash_values
from noiseprobe.utils.progress import log_message


def get_or_train_shadow_model(spec: AuditSpec, store: Store, resolver: ModelResolver, plan: Plan) -> ModelRef:
    """Return the shadow model from the store. It is trained once for each base, dataset and training settings."""
    assert plan.auxiliary
    # The plan's local paths belong to the process that prepared it, and may no longer exist.
    planned_base = plan.models["base"]
    base = resolver.resolve_model(planned_base.source, overrides=planned_base.overrides, base_config=spec.base_config)
    if base.digest != planned_base.digest:
        raise NoiseprobeError(f"{base.name}: its files changed after the audit was prepared; run the audit again")
    settings = spec.shadow.model_dump(exclude_defaults=True) if spec.shadow else _infer_training_settings(plan)
    settings |= {"resolution": format_resolution(plan.preprocessor.sizes[:1]), "seed": spec.seed}
    key = hash_values("shadow", base.digest, plan.auxiliary.members, settings)
    location = f"{store.backend.location}/{SHADOWS_DIRECTORY}/{key}"
    if not store.find_ref(key) or not store.backend.read(f"{SHADOWS_DIRECTORY}/{key}/{TRAINING_RECORD_FILE}"):
        from noiseprobe.training.finetune import finetune

        log_message("training the shadow model")
        is_remote = is_s3_uri(location)
        output_directory = resolver.downloads.create_scratch_directory() / "shadow" if is_remote else Path(location)
        finetune_spec = FinetuneSpec.build(
            **settings | spec.model_dump(include={"base_config", "device", "precision", "store"}),
            base=base.source,
            data=_export_shards(store, plan.auxiliary.members, resolver.downloads.create_scratch_directory()),
            out=output_directory,
            checkpoint_uri=location if is_remote else None,
            run=RunIdentity(title="shadow model", key=key),
        )
        with FileLock(create_private_directory(output_directory.parent) / f"{key}.lock"):
            finetune(finetune_spec)
        if is_remote:
            copy_directory(output_directory, location)
        store.put_if_absent(key, b"trained")
    return resolver.resolve_model(location, base)


def _infer_training_settings(plan: Plan) -> dict[str, Any]:
    """Return the target's recorded settings with the same number of epochs or, without a record, its LoRA's rank."""
    assert plan.auxiliary
    record = plan.models["target"].training_record
    settings = {name: record[name] for name in TrainingSettings.model_fields if record.get(name) is not None}
    if isinstance(privacy := record.get("privacy"), dict):
        settings |= {name: privacy.get(name) for name in ("epsilon", "delta", "noise_draws")}
    if record and plan.member_count:
        step_count = record.get("best_step", record["steps"])
        image_count = sum(plan.auxiliary.shard_sizes[shard] for shard in plan.auxiliary.members)
        settings["steps"] = math.ceil(step_count * record["processes"] * image_count / plan.member_count)
    if plan.target_lora:
        settings.setdefault("lora_rank", max(plan.target_lora.ranks))
    return settings


def _export_shards(store: Store, shard_refs: Sequence[Ref], directory: Path) -> Path:
    """Write the shards into `directory` as an imagefolder dataset, and return `directory`."""
    with (directory / "metadata.jsonl").open("w", encoding="utf-8") as metadata:
        for shard in (Shard.unpack(store.get(ref)) for ref in shard_refs):
            for digest, caption, pixels in zip(shard.digests, shard.captions, shard.pixels, strict=True):
                Image.fromarray(pixels).save(directory / f"{digest}.png", compress_level=1)
                metadata.write(json.dumps({"file_name": f"{digest}.png", "text": caption}) + "\n")
    return directory
