"""A random sample of the audited images, on which the base and the target are measured in different views."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from PIL import Image

from noiseprobe.attacks.loss_ratio import NoiselessLossQuery
from noiseprobe.calibration.optimal_step import ResidualQuery, StepTerms
from noiseprobe.calibration.transforms import compute_layout_descriptor, transform_pixels
from noiseprobe.calibration.views import View
from noiseprobe.config.sizes import Size
from noiseprobe.config.spec import AuditSpec
from noiseprobe.config.types import ROLES, Role
from noiseprobe.data.bit_depth import SAMPLES_KEY
from noiseprobe.data.entries import ImageEntry, Spool, SpooledBytes
from noiseprobe.data.pixels import read_images
from noiseprobe.data.preprocessing import ImagePreprocessor, Pixels
from noiseprobe.data.shards import Shard, get_shard_capacity
from noiseprobe.measurements.executor import MeasurementExecutor
from noiseprobe.measurements.measurement import Measurement, Query
from noiseprobe.models.model_ref import ModelRef
from noiseprobe.models.runtime.model_cache import ModelCache
from noiseprobe.stats.sample import Floats, Ints, Labels
from noiseprobe.store import Ref, Store
from noiseprobe.store.codecs import Array, unpack_arrays
from noiseprobe.utils.hashing import hash_bytes, hash_values


@dataclass(frozen=True)
class GainQuery(NoiselessLossQuery):
    """One noiseless denoiser call, which separates members almost as well as the eight calls of `loss-ratio`."""

    timesteps: tuple[int, ...] = (300,)
    cache_name: ClassVar[str] = "GainQuery"
    title: ClassVar[str] = "comparing views"


Variant = tuple[View, str | None]  # a view, and the name of an entry of `TRANSFORMS` or None


class RenderedImage(NamedTuple):
    """The pixels of one row of the sample in one variant, spooled to a temporary file."""

    row: int
    pixel_digest: str
    shape: tuple[int, ...]
    spooled_bytes: SpooledBytes

    def read_pixels(self) -> Pixels:
        return np.frombuffer(self.spooled_bytes.read(), np.uint8).reshape(self.shape)


class CalibrationSample:
    """Renders the sampled images in any view, and measures both models on them.

    Rows are in random order within each set. Only model outputs are written to the store, never pixels.
    """

    def __init__(
        self,
        spec: AuditSpec,
        store: Store,
        model_cache: ModelCache,
        models: Mapping[Role, ModelRef],
        entries: Sequence[ImageEntry],
        labels: Labels,
    ) -> None:
        self.labels = labels
        self.target = model_cache.resolver.resolve_local_paths(models["target"])  # the views read its config
        self.denoiser_calls = 0
        self.has_16_bit_images = False  # among those that have been rendered
        self._spec, self._store, self._model_cache, self._models = spec, store, model_cache, models
        self._entries = entries
        self._spool = Spool()
        self._source_sizes: dict[int, Size] = {}
        self._rendered_images: dict[tuple[ImagePreprocessor, str | None, int], RenderedImage] = {}
        self._outputs: dict[tuple[Query, str, int, str], Array] = {}
        self._targets_by_scale: dict[float | None, ModelRef] = {self.target.overrides.lora_scale: self.target}

    def select_rows(self, member_count: int, holdout_count: int) -> Ints:
        """Return the first `member_count` member rows, followed by the first `holdout_count` holdout rows."""
        member_rows, holdout_rows = np.flatnonzero(self.labels.member), np.flatnonzero(self.labels.holdout)
        return np.concatenate([member_rows[:member_count], holdout_rows[:holdout_count]])

    def select_labels(self, rows: Ints) -> Labels:
        return Labels(self.labels.member[rows], self.labels.holdout[rows], self.labels.units[rows])

    def list_source_sizes(self, view: View, rows: Ints) -> list[Size]:
        """Return the size of each image before preprocessing."""
        self._render_variants([(view, None)], rows)
        return [self._source_sizes[row] for row in rows.tolist()]

    def measure_gains(self, variants: Sequence[Variant], rows: Ints) -> list[Floats]:
        """Return log(base loss / target loss) of `rows` for each variant. All must have the same LoRA scale."""
        outputs = self._measure_variants(GainQuery(), variants, rows)
        return [np.log(np.array(base, np.float64) / np.array(target))[:, 0] for base, target in outputs]

    def measure_steps(self, views: Sequence[View], rows: Ints) -> list[StepTerms]:
        """Return the terms of the optimal step on `rows` for each view. All must have the same LoRA scale."""
        outputs = self._measure_variants(ResidualQuery(), [(view, None) for view in views], rows)
        return [StepTerms.from_outputs(base, target, self.labels.units[rows]) for base, target in outputs]

    def measure_set_steps(self, view: View, member_count: int, holdout_count: int) -> tuple[StepTerms, StepTerms]:
        """Return the terms of the members and of the holdout. One pass measures both, so each model loads once.

        Without a holdout, both are the members' terms, which then show no difference between the sets.
        """
        rows = self.select_rows(member_count, holdout_count)
        ((base_outputs, target_outputs),) = self._measure_variants(ResidualQuery(), [(view, None)], rows)
        units, holdout_start = self.labels.units[rows], int(self.labels.member[rows].sum())
        member_terms, holdout_terms = (
            StepTerms.from_outputs(base_outputs[set_rows], target_outputs[set_rows], units[set_rows])
            for set_rows in (slice(holdout_start), slice(holdout_start % len(rows), None))
        )
        return member_terms, holdout_terms

    def compute_descriptors(self, view: View, transform: str | None, rows: Ints) -> list[Floats]:
        """Return the layout descriptor of each image, as rendered in `view` with `transform`."""
        (images,) = self._render_variants([(view, transform)], rows)
        return [compute_layout_descriptor(image.read_pixels()) for image in images]

    @cached_property
    def file_digests(self) -> list[str]:
        """The digests of the source files, which also cover the pixels outside the audited crop."""
        return [
            hash_bytes(entry.spooled_bytes.read() if entry.spooled_bytes else entry.path.read_bytes())
            for entry in self._entries
        ]

    def _render_variants(self, variants: Sequence[Variant], rows: Ints) -> list[list[RenderedImage]]:
        """Decode each image once for each orientation, and spool every variant of it that is not yet rendered."""
        for applies_exif_rotation in sorted({view.preprocessor.applies_exif_rotation for view, _ in variants}):
            renderings = [
                (view.preprocessor, transform)
                for view, transform in variants
                if view.preprocessor.applies_exif_rotation == applies_exif_rotation
            ]
            self._render_missing(renderings, rows, applies_exif_rotation=applies_exif_rotation)
        return [
            [self._rendered_images[view.preprocessor, transform, row] for row in rows.tolist()]
            for view, transform in variants
        ]

    def _render_missing(
        self, renderings: Sequence[tuple[ImagePreprocessor, str | None]], rows: Ints, *, applies_exif_rotation: bool
    ) -> None:
        rows_by_entry_id = {
            id(self._entries[row]): row
            for row in rows.tolist()
            if any((*rendering, row) not in self._rendered_images for rendering in renderings)
        }

        def render_image(entry: ImageEntry, image: Image.Image) -> None:
            row = rows_by_entry_id[id(entry)]
            self._source_sizes.setdefault(row, Size(*image.size))
            if SAMPLES_KEY in image.info:
                self.has_16_bit_images = True
            for preprocessor, transform in renderings:
                if (preprocessor, transform, row) not in self._rendered_images:
                    pixels = transform_pixels(preprocessor(image), transform) if transform else preprocessor(image)
                    pixel_bytes = pixels.tobytes()
                    self._rendered_images[preprocessor, transform, row] = RenderedImage(
                        row,
                        hash_values(pixels.shape, hash_bytes(pixel_bytes)),
                        pixels.shape,
                        self._spool.add(pixel_bytes),
                    )

        if rows_by_entry_id:
            entries = [self._entries[row] for row in rows_by_entry_id.values()]
            list(read_images(entries, render_image, apply_exif_rotation=applies_exif_rotation))

    def _measure_variants(
        self, query: Query, variants: Sequence[Variant], rows: Ints
    ) -> list[tuple[list[Array], list[Array]]]:
        """Return the base's and the target's outputs for each variant. Equal pixels are measured once."""
        variant_images = self._render_variants(variants, rows)
        models: dict[Role, ModelRef] = {**self._models, "target": self._get_target(variants[0][0].lora_scale)}
        for role in ROLES:
            missing_images = {
                key: image
                for images in variant_images
                for image in images
                if (key := (query, models[role].digest, image.row, image.pixel_digest)) not in self._outputs
            }
            for image, output in self._run_query(query, role, models, list(missing_images.values())):
                self._outputs[query, models[role].digest, image.row, image.pixel_digest] = output
            self.denoiser_calls += len(missing_images) * query.count_denoiser_calls(uses_cfg=False)

        def get_outputs(role: Role, images: list[RenderedImage]) -> list[Array]:
            return [self._outputs[query, models[role].digest, image.row, image.pixel_digest] for image in images]

        return [(get_outputs("base", images), get_outputs("target", images)) for images in variant_images]

    def _run_query(
        self, query: Query, role: Role, models: dict[Role, ModelRef], images: Sequence[RenderedImage]
    ) -> list[tuple[RenderedImage, Array]]:
        """Run `query` on `images` in temporary shards, and return each image with its output."""
        if not images:
            return []
        images_by_shape = defaultdict(list)
        for image in images:
            images_by_shape[image.shape].append(image)
        batches = [
            group[offset : offset + get_shard_capacity(shape)]
            for shape, group in images_by_shape.items()
            for offset in range(0, len(group), get_shard_capacity(shape))
        ]
        batches_by_ref = {
            Ref(hash_values([(self._compute_image_digest(image), image.pixel_digest) for image in batch])): batch
            for batch in batches
        }

        def read_shard(ref: Ref) -> Shard:
            batch = batches_by_ref[ref]
            captions = [self._entries[image.row].caption for image in batch]
            return Shard(
                [self._compute_image_digest(image) for image in batch],
                captions,
                np.stack([image.read_pixels() for image in batch]),
            )

        shard_sizes = {ref: len(batch) for ref, batch in batches_by_ref.items()}
        spec = self._spec.model_copy(update={"compile": False})  # Each view would trigger a recompilation.
        executor = MeasurementExecutor(spec, self._store, self._model_cache, models, shard_sizes, read_shard=read_shard)
        measurement = Measurement(query, role, "random")
        executor.run_measurement(measurement, list(batches_by_ref))
        output_refs = executor.outputs[measurement.id]
        return [
            pair
            for ref, batch in batches_by_ref.items()
            for pair in zip(batch, unpack_arrays(self._store.get(output_refs[ref]))["values"], strict=True)
        ]

    def _compute_image_digest(self, image: RenderedImage) -> str:
        """Return the digest that seeds an image's noise. It is the same in every view, for paired comparisons."""
        return hash_values(self.file_digests[image.row], self._entries[image.row].caption)

    def _get_target(self, lora_scale: float | None) -> ModelRef:
        if lora_scale not in self._targets_by_scale:
            self._model_cache.evict_models(keep=self._models["base"])
            overrides = self.target.overrides.model_copy(update={"lora_scale": lora_scale})
            self._targets_by_scale[lora_scale] = self._model_cache.resolver.resolve_variant(self.target, overrides)
        return self._targets_by_scale[lora_scale]
