"""Resolution of a model name (a path, S3 URI, MLflow URI or Hub id) to a `ModelRef`."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from noiseprobe.config.model_names import STACK_SEPARATOR, split_model_name
from noiseprobe.config.spec import is_endpoint
from noiseprobe.errors import InputError
from noiseprobe.models.adapters.embedding_files import list_companion_names
from noiseprobe.models.adapters.embeddings import PIVOTAL_SUFFIX
from noiseprobe.models.families.registry import EXTRA_PARTS, NETWORK_PARTS
from noiseprobe.models.formats.layouts import FULL_PIPELINE, Layout, read_layout
from noiseprobe.models.formats.metadata import TRAINER_CONFIG_FILES
from noiseprobe.models.formats.model_files import (
    ADAPTER_CONFIG_FILE,
    MODEL_CARD_FILE,
    TRAINING_RECORD_FILE,
    hash_model_directory,
)
from noiseprobe.models.formats.single_file_keys import select_missing_parts
from noiseprobe.models.formats.stacks import stack_layouts
from noiseprobe.models.hub import HUB_ID_PATTERN, locate_model
from noiseprobe.models.model_ref import ExtractorRef, ModelOverrides, ModelRef, build_model_ref, check_headers
from noiseprobe.store.downloads import DownloadCache
from noiseprobe.store.locations import is_model_version, is_s3_uri
from noiseprobe.utils.hashing import hash_values

MLFLOW_SCHEMES = ("models:/", "runs:/")
ADAPTER_SIDECAR_FILES = (ADAPTER_CONFIG_FILE, TRAINING_RECORD_FILE, MODEL_CARD_FILE, *TRAINER_CONFIG_FILES)


class ModelFiles(NamedTuple):
    source: str  # an immutable name: an alias becomes a version number, and a Hub id gets its commit
    path: Path


class ModelResolver:
    """Fetches and identifies models. The paths in its results are valid until `downloads` is closed."""

    def __init__(self, downloads: DownloadCache, *, fetch_weights: bool = True) -> None:
        """With `fetch_weights=False`, no weights are downloaded from the Hub or hashed, so digests are empty."""
        self.downloads = downloads
        self._fetch_weights = fetch_weights
        self._files: dict[tuple[str, tuple[str, ...]], ModelFiles] = {}
        self._layouts: dict[Path, Layout] = {}

    def fetch_files(self, name: str, networks: Sequence[str] = NETWORK_PARTS) -> ModelFiles:
        """Return the files of the model `name`. From the Hub, only the weights of `networks` are downloaded."""
        networks = tuple(networks if self._fetch_weights else ())
        if (name, networks) not in self._files:
            if is_endpoint(name):
                raise InputError(f"{name}: only the target can be an endpoint")
            if len(names := split_model_name(name)) > 1:
                stacked_files = [self.fetch_files(part, networks) for part in names]
                files = ModelFiles(STACK_SEPARATOR.join(item.source for item in stacked_files), stacked_files[0].path)
            elif name.startswith(MLFLOW_SCHEMES):
                files = self._fetch_from_mlflow(name)
            elif is_s3_uri(name):
                files = ModelFiles(name.rstrip("/"), self.downloads.fetch_path(name, _list_sidecar_names(name)))
            else:
                files = ModelFiles(*locate_model(name, networks))
            self._files[name, networks] = files
        return self._files[name, networks]

    def get_layout(self, name: str, networks: Sequence[str] = NETWORK_PARTS) -> Layout:
        if len(names := split_model_name(name)) > 1:
            return stack_layouts(names, [self.get_layout(part, networks) for part in names])
        if (path := self.fetch_files(name, networks).path) not in self._layouts:
            self._layouts[path] = read_layout(name, path)
        return self._layouts[path]

    def resolve_model(
        self,
        name: str,
        base_model: ModelRef | None = None,
        overrides: ModelOverrides = ModelOverrides(),  # noqa: B008 - frozen
        *,
        base_config: str | None = None,
        with_extras: bool = False,
    ) -> ModelRef:
        """Return the reference to the model `name`, with its digest.

        Args:
            name: A path, S3 URI, MLflow URI or Hub id, or several of them with `STACK_SEPARATOR` in between.
            base_model: The base of a model that is not a full pipeline. It defaults to `base_config` for a single
                file, and otherwise to the base that the model's metadata names.
            overrides: Settings that replace those in the model's files.
            base_config: A diffusers model that provides the configs of a single file.
            with_extras: Also download the parts that only a fine-tune's output needs, such as the safety checker.
        """
        networks = (*NETWORK_PARTS, *(EXTRA_PARTS if with_extras else ()))
        source, layout = self.fetch_files(name, networks).source, self.get_layout(name, networks)
        if layout.kind != FULL_PIPELINE and not base_model:
            base_model = self._resolve_implicit_base(name, layout, base_config)
        ref = build_model_ref(name, source, layout, base_model, overrides)
        sources = (source for model in ref.lineage for source in split_model_name(model.source))
        if self._fetch_weights or not any(map(HUB_ID_PATTERN.fullmatch, sources)):
            check_headers(ref)
        return ref.attach_digest() if self._fetch_weights else ref

    def resolve_variant(self, ref: ModelRef, overrides: ModelOverrides) -> ModelRef:
        """Return the same files with other `overrides`, such as another LoRA scale."""
        variant = self.resolve_local_paths(ref.model_copy(update={"overrides": overrides}))
        return variant.attach_digest() if self._fetch_weights else variant

    def resolve_local_paths(self, ref: ModelRef) -> ModelRef:
        """Return `ref`, which another process may have resolved, with this process's paths and the original digest."""
        layout = self.get_layout(ref.source, ref.fetched_networks)
        base_model = ref.base_model and self.resolve_local_paths(ref.base_model)
        local_ref = build_model_ref(ref.name, ref.source, layout, base_model, ref.overrides)
        return local_ref.model_copy(update={"digest": ref.digest})

    def resolve_extractor(self, name: str, input_size: int | None) -> ExtractorRef:
        source, directory = self.fetch_files(name, ())
        return ExtractorRef(source=source, digest=hash_values(hash_model_directory(directory), input_size))

    def _resolve_implicit_base(self, name: str, layout: Layout, base_config: str | None) -> ModelRef:
        if layout.single_file:
            from noiseprobe.models.formats.single_file import infer_config_repository

            base_name = base_config or infer_config_repository(layout.single_file)
            networks = select_missing_parts(layout.single_file, NETWORK_PARTS)
        elif layout.metadata.base:
            base_name, networks = layout.metadata.base, NETWORK_PARTS
        else:
            raise InputError(f"{name}: is a {layout.kind}, and does not record its base model")
        source, base_layout = self.fetch_files(base_name, networks).source, self.get_layout(base_name, networks)
        if base_layout.kind != FULL_PIPELINE:
            raise InputError(f"{base_name}: must be a full diffusers pipeline, since {name} takes its configs from it")
        base_model = build_model_ref(base_name, source, base_layout, None, ModelOverrides())
        return base_model.model_copy(update={"fetched_networks": networks})

    def _fetch_from_mlflow(self, name: str) -> ModelFiles:
        from noiseprobe.tracking.registry import ModelRegistry

        registry = ModelRegistry()
        version = registry.get_version(name) if is_model_version(name) else None
        uri, source = (version.uri, version.source) if version else (name, name)

        def download_artifacts() -> Path:
            artifact_uri = registry.get_artifact_uri(source)
            if artifact_uri.startswith("s3://"):  # MLflow would need boto3, and its own credentials
                return self.downloads.fetch_path(artifact_uri, _list_sidecar_names(artifact_uri))
            return registry.download(artifact_uri, self.downloads.create_scratch_directory())

        return ModelFiles(uri, self.downloads.get_or_download(uri, download_artifacts))


def _list_sidecar_names(uri: str) -> list[str]:
    """Return the names of the objects next to the single object `uri` that may belong to its model."""
    path = PurePosixPath(uri)
    return [*ADAPTER_SIDECAR_FILES, *list_companion_names(path.name), path.parent.name + PIVOTAL_SUFFIX]
