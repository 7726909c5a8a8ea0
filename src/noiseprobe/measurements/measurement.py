"""The query protocol, and the measurement that applies a query to one model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol

import torch
from torch import Tensor

from noiseprobe.config.types import Role
from noiseprobe.data.shards import Shard
from noiseprobe.diffusion.settings import InversionConfig
from noiseprobe.measurements.keys import compute_measurement_id
from noiseprobe.store.codecs import Array
from noiseprobe.utils.hashing import derive_seed


@dataclass(frozen=True)
class Batch:
    """The input of a query.

    Attributes:
        images: The pixels, captions and digests.
        initial_values: The output of the source measurement, if there is one.
        seed: The seed of `draw_noise`, if the measurement has a random start.
    """

    images: Shard
    initial_values: Tensor | None
    seed: int | None

    def draw_noise(self, shape: tuple[int, ...], label: str) -> Tensor:
        """Draw Gaussian noise of `shape` for each image, on the CPU.

        The noise depends only on `seed`, `label` and the image's digest, so it is the same for any model, order,
        batch size or device. `label` is not in the cache key: changing one requires a new `STEP_VERSION`.
        """
        assert self.seed is not None, 'draw_noise requires start="random", which adds the seed to the cache key'
        seeds = (derive_seed(self.seed, label, digest) for digest in self.images.digests)
        return torch.stack([torch.randn(shape, generator=torch.Generator().manual_seed(seed)) for seed in seeds])


class Query(Protocol):
    """A computation on one model, defined as a frozen dataclass of its settings.

    Every dataclass field is in the cache key, including the fields of nested dataclasses. To rename a field and keep
    the cached outputs, declare `cache_fields: ClassVar[dict[str, str]] = {"new_name": "stored_name"}`.

    Attributes:
        cache_name: Identifies the query in cache keys. It must be unique, is not inherited and must never change.
        title: The label of the progress bar.
        generated_image_count: The number of images generated per input image, or 0 if the output is not images.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    cache_name: ClassVar[str]
    title: ClassVar[str]
    generated_image_count: ClassVar[int]

    def count_denoiser_calls(self, *, uses_cfg: bool) -> int:
        """Return the approximate denoiser calls per image. With `uses_cfg`, a guided step counts as two calls."""

    def __call__(self, model: Any, batch: Batch) -> Tensor:
        """Run the query.

        Args:
            model: A `Denoiser`, `ImageGenerator` or `FeatureEncoder`, depending on the query and the role.
            batch: The input images, and the initial values or the seed.

        Returns:
            One row per image. Generated images have values in [0, 1].
        """


@dataclass(frozen=True)
class Measurement:
    """A query applied to one model and one dataset. Equal measurements are run once.

    Attributes:
        query: The computation.
        role: The model that runs it.
        start: The source of the query's initial values: an inversion by the base, the output of another
            measurement, seeded noise (`"random"`), or nothing.
        image_limit: Restricts the query to the first images of a shard, which is enough for a sanity control.
        dataset: The audited images or the auxiliary images.
        model_index: Which model runs it, if `role` is `reference` or `replica`.
    """

    query: Query
    role: Role
    start: "InversionConfig | Measurement | Literal['random'] | None" = None
    image_limit: int | None = None
    dataset: Literal["audit", "aux"] = "audit"
    model_index: int = 0

    @property
    def model_name(self) -> str:
        """The role, with the number of a reference model or a replica."""
        return f"{self.role} {self.model_index + 1}" if self.role in ("reference", "replica") else self.role

    @property
    def has_random_start(self) -> bool:
        return self.start == "random"

    @property
    def id(self) -> str:
        """The key of this measurement in a `MeasurementRecord`."""
        return compute_measurement_id(self, self.start.id if isinstance(self.start, Measurement) else None)


MeasurementRequests = Mapping[str, Measurement]  # by a name that the caller chooses
MeasurementOutputs = Mapping[str, Array]  # by the name of the request; "original" holds the input images
