"""The weight of each embedding component in the distance between two users.

In a simple concatenation (JARUA eq. 14), a component's weight is its scale, which is unrelated to its accuracy.
Training anchors cannot estimate the accuracy either, because the encoder memorizes them. Held-out anchors can: they
behave like unlabelled pairs, including that one round may predict some of them and add them to the next round's
training pairs.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

DEFAULT_MISSING_DISTANCE = 0.7
"""The prior distance of a component that either user lacks, as a fraction of the component's mean distance."""
NEGATIVE_COUNT, STEP_COUNT, LEARNING_RATE = 200, 150, 0.1
INITIAL_LOGIT_SCALE = 10.0
"""The logit penalty of one mean distance at the start of the fit."""
PROBABILITY_FLOOR = 0.02
"""Added to each true match's probability, so that pairs which no weighting ranks well do not distort the fit."""
PRIOR_STRENGTH = 0.5
"""The strength of the L2 prior towards uniform weights, in units of anchors."""


class ComponentWeights(NamedTuple):
    """The parameters that combine per-component distances into one distance."""

    weights: list[float]
    """Each component's fraction of the distance between two average users."""
    missing: list[float]
    """Each component's imputed distance if either user lacks it, as a fraction of its mean distance."""

    @classmethod
    def create_uniform(cls, component_count: int) -> Self:
        """Return equal weights, and `DEFAULT_MISSING_DISTANCE` for every component."""
        return cls([1 / component_count] * component_count, [DEFAULT_MISSING_DISTANCE] * component_count)

    @classmethod
    def fit(cls, distances: Tensor, match_indices: Tensor) -> Self:
        """Fit the weights that maximize the softmax probability of each of H users' true match among C candidates.

        `distances` is [H, C, components], scaled to a mean of 1, with NaN for missing. `match_indices` is [H] indices
        into C.
        """
        component_count = distances.shape[-1]
        if component_count == 1:
            return cls.create_uniform(1)
        # Use as negatives only the candidates that rank high in some component. The true match sorts first.
        min_ranks = (
            distances.argsort(dim=1, stable=True).argsort(dim=1).amin(-1).scatter_(1, match_indices[:, None], -1)
        )
        nearest_distances = distances.take_along_dim(
            min_ranks.argsort(dim=1, stable=True)[:, :NEGATIVE_COUNT, None], 1
        ).cpu()
        offsets = torch.zeros(2, component_count, requires_grad=True)

        def compute_parameters() -> tuple[Tensor, Tensor]:
            return offsets[0].exp() * INITIAL_LOGIT_SCALE / component_count, DEFAULT_MISSING_DISTANCE + offsets[1] / 3

        optimizer = torch.optim.Adam([offsets], LEARNING_RATE)
        for _ in range(STEP_COUNT):
            match_probabilities = (-_combine_distances(nearest_distances, *compute_parameters())).softmax(1)[:, 0]
            penalty = PRIOR_STRENGTH * ((offsets[0] - offsets[0].mean()).square().sum() + offsets[1].square().sum())
            (penalty - (match_probabilities + PROBABILITY_FLOOR).log().sum()).backward()
            optimizer.step()
            optimizer.zero_grad()
        weights, missing = compute_parameters()
        return cls((weights / weights.sum()).tolist(), missing.tolist())

    def combine_distances(self, distances: Tensor) -> Tensor:
        """Map [..., components] `distances` to their weighted sum, [...], imputing NaN from `missing`."""
        return _combine_distances(distances, *map(distances.new_tensor, self))


def _combine_distances(distances: Tensor, weights: Tensor, missing: Tensor) -> Tensor:
    return (torch.where(distances.isnan(), missing, distances) * weights).sum(-1)
