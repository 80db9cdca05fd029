"""Ask every kind of evidence for a fold's candidates, and then for its measures of them all."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_shards, split_range
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.evidence.profiles import ProfileEvidence
from jarua.ml.evidence.protocol import SETTLED, Alignment, Breadth, Columns, Measuring, View
from jarua.ml.matcher.beliefs import Beliefs
from jarua.ml.matcher.candidates import Candidates, Shard
from jarua.ml.matcher.folds import Fold
from jarua.parallel import THREAD_COUNT
from jarua.schemas.results import Feature
from jarua.storage import array_store
from jarua.storage.array_store import StoredRef

SETTLED_LIST = 1
"""A settled user keeps only the nearest rivals: enough to take the pair back."""
FEWEST_SHARD_USERS, SHARD_USERS = 256, 8192


class Gathered(NamedTuple):
    candidates: Candidates
    rejected: Candidates


def gather(
    fold: Fold,
    rejected: Pairs,
    width: int = 1,
    far: bool = False,
    also: Pairs | None = None,
    unsettled: Pairs | None = None,
) -> Gathered:
    """The candidates among the users whom the fold is not given, and the rejected pairs among the same.

    `width` multiplies the length of each list. `far` adds the lesser profile matches, and users who only lie in the
    same part of the graph. Between two passes, neither can gain but through a believed neighbour, whose own list then
    holds them. The users of the `unsettled` pairs get whole lists, however sure their partner is.
    """
    evidence, effort = fold.evidence, fold.evidence.effort
    alignment = Alignment.of(fold.given, *fold.beliefs, evidence.size)
    if unsettled:
        alignment.certainty[np.concatenate(unsettled)] = 0
    views = [kind.given(alignment) for kind in evidence.kinds]
    breadth = Breadth(effort.graph_list * width, (effort.profile_list if far else 1) * width, far)
    pairs = Pairs.union(
        *_proposed(views, breadth, alignment, width), fold.beliefs.pairs, rejected, also or Pairs.empty()
    )
    pairs = array_store.to_memory_mapped(pairs.take(alignment.is_open[pairs.source] & alignment.is_open[pairs.target]))
    rows, kinds = shards_of(pairs, evidence.users.source), []
    while views:  # a view may be large, so each is let go once it has measured
        kinds.append(measured(views.pop(0), pairs, rows, effort))
    shards = [Shard(own, columns) for own, *columns in zip(rows, *kinds, strict=True)]
    return _set_apart(Candidates.of_shards(pairs, shards, evidence.users.stop), rejected)


def measures_of(evidence: Evidence) -> list[Feature]:
    """The columns of the table that `gather` gives."""
    nothing = Pairs.empty()
    alignment = Alignment.of(nothing, *Beliefs.empty(), evidence.size)
    views = (kind.given(alignment) for kind in evidence.propagating_from(nothing).kinds)
    return Candidates.of(nothing, {m: v for view in views for m, v in view.measure(nothing).items()}, 0).measures


def _proposed(views: Sequence[View], breadth: Breadth, alignment: Alignment, width: int) -> list[Pairs]:
    is_settled, kept = alignment.certainty > SETTLED, []
    for pairs, place in (listed for view in views for listed in view.propose(breadth)):
        is_open = ~is_settled[pairs.source] & ~is_settled[pairs.target]
        kept.append(pairs.take(is_open | (place < SETTLED_LIST * width)))
    return kept


def shards_of(pairs: Pairs, sources: range) -> list[slice]:
    """Each holds all pairs of some source users, who are the same in every pass."""
    count = max(1, len(sources) // SHARD_USERS, min(THREAD_COUNT, len(sources) // FEWEST_SHARD_USERS))
    starts = np.searchsorted(pairs.source, np.array([users.start for users in split_range(sources, count)], np.int32))
    return [slice(*ends) for ends in pairwise([*starts.tolist(), pairs.size])]


def measured(
    view: Measuring, pairs: Pairs, shards: Sequence[slice], effort: ResourceProfile
) -> list[StoredRef[Columns]]:
    if isinstance(view, ProfileEvidence):
        return view.measure_shards(pairs, shards)

    def work(rows: slice) -> StoredRef[Columns]:
        return array_store.store_value(
            {measure: effort.cast_features(values) for measure, values in view.measure(pairs.take(rows)).items()}
        )

    return map_shards(work, shards)


def _set_apart(everything: Candidates, rejected: Pairs) -> Gathered:
    """A rejected pair is measured against all its rivals, but is nobody's rival itself."""
    is_rejected = everything.pairs.isin(rejected)
    others = everything.take(~is_rejected).among_themselves() if is_rejected.any() else everything
    return Gathered(others, everything.take(is_rejected))
