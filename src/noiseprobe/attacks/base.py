"""The base classes of attacks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from noiseprobe.config.spec import InspectionSpec
from noiseprobe.config.types import ROLES, Exposure
from noiseprobe.diffusion.settings import SamplingConfig
from noiseprobe.measurements.measurement import Measurement, MeasurementOutputs, MeasurementRequests, Query
from noiseprobe.store.codecs import Array

DEFAULT_STEERING = SamplingConfig(2, 1.0, "ddim")  # for Stable Diffusion's schedule


@dataclass(frozen=True)
class AttackConditions:
    """Properties of the models and the data that determine whether an attack can detect leakage."""

    zero_terminal_snr: bool
    has_distinct_captions: bool


@dataclass(frozen=True)
class AuxiliaryOutputs:
    """The model outputs on the auxiliary images.

    Attributes:
        read_shards: Returns an iterable of each shard's outputs.
        is_member: A mask of the images that the shadow model was trained on.
    """

    read_shards: Callable[[], Iterable[MeasurementOutputs]]
    is_member: Array

    def collect_rows(self, compute_rows: Callable[[MeasurementOutputs], Array]) -> Array:
        """Apply `compute_rows` to each shard's outputs, and concatenate the results."""
        return np.concatenate([compute_rows(outputs) for outputs in self.read_shards()])

    def get_outputs(self, name: str) -> Array:
        """Return the output of the request `name` for all auxiliary images."""
        return self.collect_rows(lambda outputs: outputs[name])


class Attack(ABC):
    """A membership inference attack, which requests measurements and scores their outputs.

    An attack has no access to the store or to the labels of the audited images.

    Attributes:
        exposure: The access to the target that the attacker needs.
        is_prompt_only: Whether the attack also works if the caller cannot choose the initial noise. It then counts
            towards the `prompt` verdict too.
        requires_captions: Whether the attack applies only to a text-conditional model.
        uses_full_inversion: Whether the attack inverts and samples with all configured steps. The round-trip sanity
            control then uses the same steps.
    """

    exposure: ClassVar[Exposure]
    is_prompt_only: ClassVar[bool] = False
    requires_captions: ClassVar[bool] = False
    uses_full_inversion: ClassVar[bool] = False

    def __init__(self, spec: InspectionSpec, steering: SamplingConfig = DEFAULT_STEERING) -> None:
        """`steering` is the sampler of the attacks that steer it, as selected for the audited models."""
        self.spec, self.steering = spec, steering

    @abstractmethod
    def get_measurements(self) -> MeasurementRequests:
        """Return the measurements to run on the audited images, by the names that their outputs will have."""

    @abstractmethod
    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        """Score one shard.

        Args:
            outputs: The outputs of `get_measurements` by name, and the input images as `"original"`.

        Returns:
            One score per image. A higher score indicates a member.
        """

    def compute_control_scores(self, outputs: MeasurementOutputs) -> Array:
        """Return the scores of the shift control. They use only models whose training ignored the labels."""
        return self.compute_scores({**outputs, "target": outputs["base"]})

    def get_auxiliary_measurements(self) -> MeasurementRequests:
        """Return the measurements to run on the auxiliary images. If there are any, `fit` must be implemented."""
        return {}

    def fit(self, auxiliary: AuxiliaryOutputs) -> None:
        """Fit the attack on the outputs of `get_auxiliary_measurements`. Called once, before any image is scored."""
        raise NotImplementedError

    def compute_steering_correlation(self, outputs: MeasurementOutputs) -> Array | None:
        """Return the correlation of each image with the generation steered to it, or None if there is no steering."""
        return None

    def get_limitation(self, conditions: AttackConditions) -> str | None:
        """Return why a negative result cannot support a pass under `conditions`, or None if it can."""
        return None


class DenoiserErrorAttack(Attack):
    """An attack that measures one error of the denoiser per image. The error is lower for a member."""

    exposure = "weights"

    @abstractmethod
    def create_query(self) -> Query:
        """Return the query that computes the error."""

    def get_measurements(self) -> MeasurementRequests:
        return {role: Measurement(self.create_query(), role) for role in ROLES}

    def compute_scores(self, outputs: MeasurementOutputs) -> Array:
        return -outputs["target"].astype(np.float64)


class AuxiliaryAttack(Attack):
    """An attack that requires auxiliary images (`--aux`)."""

    exposure = "api"
    is_prompt_only = True

    def get_limitation(self, conditions: AttackConditions) -> str:
        return "it detects no leakage if the auxiliary images are too few or differ from the members"
