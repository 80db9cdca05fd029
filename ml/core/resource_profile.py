"""The matcher's per-account limits and precision, derived from the user count and `matcher.budget`."""

import math
from typing import NamedTuple

import numpy as np

OUT_OF_CORE_BUDGET_RATIO, MIN_LIMITS_BUDGET_RATIO, HALF_PRECISION_BUDGET_RATIO = 6, 16, 64
"""Ratios of user count to budget at which, respectively, `lean` is set, the limits reach `MIN_LIMITS`, and `cramped` is
set.
"""
MIN_PUBLISHED_CANDIDATES = 10


class ResourceProfile(NamedTuple):
    """The limits of a run. Field names are stored in step summaries and the manifest.

    The defaults are the maxima, used within the budget. Difficult graphs need candidate lists of this length.
    """

    profile_list: int = 5
    """Candidates per account from each profile-based generator, and from the encoder."""
    graph_list: int = 25
    """Candidates per account from graph search."""
    widest: int = 3
    """The multiplier of the candidate limits in the last pass, whose candidates are published."""
    code_width: int = 256
    """The dimension of the random projections that estimate multi-hop proximity."""
    short_text: int = 100
    """An attribute also gets character-level features if its median length is at most this many characters."""
    pooled_neighbours: int = 50
    pooled_words: int = 8
    """The number of neighbours whose values are aggregated per account, and of words that each one contributes."""
    attributes: int = 24
    """The maximum number of attributes compared individually. The remainder are compared jointly."""
    published: int = 100
    """The maximum number of published candidates per source account."""
    lean: bool = False
    """Whether to run out of core, and on a cluster's executors. Such a run uses one fold if there are many anchors, and
    skips the multi-hop search, the slower string metric, and profile-based generators that add no anchor recall.
    """
    cramped: bool = False
    """Whether feature matrices and encoder inputs, a run's largest arrays, are stored as float16."""

    @property
    def max_profile_candidates(self) -> int:
        """Candidates per account from each profile-based generator in the last pass."""
        return self.profile_list * self.widest

    @property
    def feature_dtype(self) -> type[np.floating]:
        return np.float16 if self.cramped else np.float32

    def cast_features(self, values: np.ndarray) -> np.ndarray:
        """Return `values` clipped and cast to float16 if `cramped` is set, otherwise unchanged."""
        max_value = np.finfo(np.float16).max
        return values.clip(-max_value, max_value).astype(np.float16) if self.cramped else values


MIN_LIMITS = {
    "profile_list": 3,
    "graph_list": 6,
    "widest": 1,
    "code_width": 64,
    "short_text": 25,
    "pooled_neighbours": 10,
    "pooled_words": 2,
    "attributes": 16,
}


def derive_resource_profile(user_count: int, budget: int) -> ResourceProfile:
    """Return the profile for `user_count` users in both networks together.

    Above `budget`, each limit decreases by a constant factor per doubling of `user_count`, down to `MIN_LIMITS`.
    """
    budget_ratio, maxima = max(1, user_count / budget), ResourceProfile()
    reduction = min(1, math.log(budget_ratio, MIN_LIMITS_BUDGET_RATIO))
    limits = {
        name: round(getattr(maxima, name) ** (1 - reduction) * minimum**reduction)
        for name, minimum in MIN_LIMITS.items()
    }
    published = maxima.published if budget_ratio < MIN_LIMITS_BUDGET_RATIO else MIN_PUBLISHED_CANDIDATES
    return ResourceProfile(
        **limits,
        published=published,
        lean=budget_ratio > OUT_OF_CORE_BUDGET_RATIO,
        cramped=budget_ratio > HALF_PRECISION_BUDGET_RATIO,
    )
