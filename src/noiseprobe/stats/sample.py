"""The labels and scores of an audit's images, and the independent units that the images form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class GroupScores:
    """The scores of one image set. Images with the same index in `units` are statistically dependent."""

    scores: Floats
    units: Ints

    def __len__(self) -> int:
        return len(self.scores)

    @cached_property
    def unit_sizes(self) -> Ints:
        sizes = np.bincount(self.units)
        return sizes[sizes > 0]

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective sample size, which assumes that the scores within a unit are perfectly correlated.

        If all units have the same size, it equals the number of units.
        """
        return float(len(self) ** 2 / np.square(self.unit_sizes).sum())


@dataclass(frozen=True)
class Labels:
    """Boolean masks of the members and the holdout, and each image's unit index. All other images are candidates.

    `models` has the index of each image's model, if the audits of several models are pooled.
    """

    member: NDArray[np.bool_]
    holdout: NDArray[np.bool_]
    units: Ints
    models: Ints | None = None

    @property
    def candidate(self) -> NDArray[np.bool_]:
        return ~(self.member | self.holdout)

    @property
    def unscored_groups(self) -> tuple[GroupScores, GroupScores]:
        """The members and the holdout with zero scores, for callers that need only their sizes."""
        return self.split_scores(np.zeros(len(self.units)))

    def split_scores(self, scores: Floats) -> tuple[GroupScores, GroupScores]:
        """Return the members' scores and the holdout's scores."""
        members, holdout = (GroupScores(scores[mask], self.units[mask]) for mask in (self.member, self.holdout))
        return members, holdout

    def select_rows(self, keep_mask: NDArray[np.bool_]) -> "Labels":
        return Labels(self.member[keep_mask], self.holdout[keep_mask], self.units[keep_mask])
