"""All of the golden tests' imports of internal modules. After a move or a rename, only this file changes."""

from contextlib import contextmanager
from importlib.metadata import version
from unittest.mock import patch

from noiseprobe import versions
from noiseprobe.cli import app
from noiseprobe.config import spec
from noiseprobe.config.settings import Policy
from noiseprobe.data.shards import Shard
from noiseprobe.measurements.measurement import Batch
from noiseprobe.models.model_ref import ModelOverrides
from noiseprobe.models.resolver import ModelResolver
from noiseprobe.store.downloads import DownloadCache

STUB_VERSIONS = {"torch": "1.0", "diffusers": "2.0", "transformers": "3.0"}
CLI_APP = app
CONFIG_SCHEMAS = {
    "audit": spec.AuditSpec,
    "evaluate": spec.EvaluateSpec,
    "finetune": spec.FinetuneSpec,
    "inspect": spec.InspectionSpec,
    "purge": spec.PurgeSpec,
    "split": spec.SplitSpec,
    "study": spec.StudySpec,
    "policy": Policy,
    "training": spec.TrainingSettings,
}


@contextmanager
def stub_library_versions():
    versions.get_library_versions.cache_clear()
    try:
        with patch.object(versions, "version", lambda name: STUB_VERSIONS.get(name) or version(name)):
            yield
    finally:
        versions.get_library_versions.cache_clear()


def draw_noise(image_digests, seed, label, shape):
    return Batch(Shard(image_digests, [], None), None, seed).draw_noise(shape, label)


def compute_model_digest(model, base=None, **overrides):
    with DownloadCache() as downloads:
        resolver = ModelResolver(downloads)
        return resolver.resolve_model(
            str(model), base and resolver.resolve_model(str(base)), ModelOverrides(**overrides)
        ).digest
