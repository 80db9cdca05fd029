"""Find the first pairs when there are few anchors or none."""

from typing import NamedTuple

import numpy as np

from jarua.ml.core.assignment import select_mutual_best
from jarua.ml.core.kernels import compute_margins
from jarua.ml.core.pairs import IndexRanges, Pairs
from jarua.ml.evidence.comparison import Comparison
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.matcher.folds import Anchors, mean_beliefs
from jarua.ml.matcher.passes import Inputs, State, begin, settle
from jarua.progress import ProgressReporter
from jarua.schemas.results import CROSS_COLUMN_GROUP

ENOUGH_ANCHORS = 75
SEED_SHARE, MIN_SEEDS = 0.15, 30
"""Seeds are this share of the smaller network at most, unless that is fewer than MIN_SEEDS."""
MIN_KEPT_RELATIONS, MIN_KEPT_SHARE, MIN_LIFT = 8, 0.05, 3
MIN_EXCESS = 0.3
MIN_FOUND_ANCHORS = 3
BLIND_PASSES, CONFIRMED = 2, 0.7


class Seeds(NamedTuple):
    pairs: Pairs
    attribute: str | None = None


def needs_seeds(anchors: Pairs) -> bool:
    return anchors.size < ENOUGH_ANCHORS


def find_seeds(evidence: Evidence, anchors: Pairs, rejected: Pairs, folds: int, seed: int) -> Seeds:
    """Pairs that one attribute proposes and the other evidence confirms; none if it confirms nothing."""
    options = []
    for comparison in (c for c in evidence.profiles.comparisons if c.own):
        listed = evidence.profiles.listed(comparison).pairs
        pairs = _clearest(comparison, listed, evidence.users)
        pairs = pairs.take(~pairs.has_account_in(anchors) & ~pairs.isin(rejected))
        if pairs.size:
            support = (
                _kept_relations(evidence, pairs, seed)
                or _other_attributes(evidence, comparison, pairs, seed)
                or _found_anchors(comparison, listed, evidence.users, anchors)
            )
            options.append((support, Seeds(pairs, comparison.measure.group)))
    support, proposed = max(options, key=lambda option: option[0], default=(0.0, Seeds(Pairs.empty())))
    if not support:
        return Seeds(Pairs.empty())

    # A scorer that saw the seeding attribute would only learn the seeding rule, so it is hidden for a while.
    blind = evidence.without({str(proposed.attribute), CROSS_COLUMN_GROUP})
    start = Anchors.split(Pairs.union(anchors, proposed.pairs), folds, evidence.effort.lean, seed)
    inputs = Inputs(evidence=blind, anchors=start, rejected=rejected, seed=seed)
    last = settle(inputs, begin(inputs, State.first(start)), BLIND_PASSES, ProgressReporter())
    pairs, weights = mean_beliefs(last.folds)
    confirmed = pairs.take(
        (weights > CONFIRMED) & select_mutual_best(pairs, weights, evidence.size) & ~pairs.has_account_in(anchors)
    )
    # Seeds that nothing contradicts stay too, or the trees would never see a true pair without other evidence.
    unopposed = proposed.pairs.take(~proposed.pairs.has_account_in(confirmed))
    return proposed._replace(pairs=Pairs.union(confirmed, unopposed))


def _clearest(comparison: Comparison, pairs: Pairs, sides: IndexRanges) -> Pairs:
    """The mutual best pairs that lead their rivals by most."""
    values = comparison(pairs)
    leads = [compute_margins(values, side, sides.stop) for side in pairs]
    lead = np.minimum(*(np.where(np.isnan(lead), values, lead) for lead in leads))
    most = max(MIN_SEEDS, int(SEED_SHARE * min(map(len, sides))))
    best = np.argsort(-lead, kind="stable")[:most]
    return pairs.take(np.sort(best[lead[best] > 0]))


def _kept_relations(evidence: Evidence, pairs: Pairs, seed: int) -> float:
    """1 + the share of the relations among the seeds that both networks have; 0 if chance could explain them."""
    if not evidence.relations:
        return 0.0
    source, target = (evidence.relations.edges[side][:, side] for side in pairs)
    shuffle = np.random.default_rng(seed).permutation(pairs.size)
    kept, by_chance = (source.multiply(other).nnz / 2 for other in (target, target[shuffle][:, shuffle]))
    share = 2 * kept / max(1, min(source.nnz, target.nnz))
    return 1 + share if kept >= max(MIN_KEPT_RELATIONS, MIN_LIFT * by_chance) and share >= MIN_KEPT_SHARE else 0.0


def _other_attributes(evidence: Evidence, comparison: Comparison, pairs: Pairs, seed: int) -> float:
    """How much more often another attribute agrees on the seeds than on lookalikes; 0 if not much more.

    Namesakes have like handles too. So the lookalikes are the pairs that the same rule finds within one network.
    """
    middle = len(evidence.users.source) // 2
    halves = IndexRanges(evidence.users.source[:middle], evidence.users.source[middle:])
    lookalikes = _clearest(comparison, comparison.search(halves, 3).pairs, halves)
    strangers = Pairs(pairs.source, np.random.default_rng(seed).permutation(pairs.target))
    excess = 0.0
    for other in evidence.profiles.comparisons:
        if other.own and other.measure.group != comparison.measure.group and lookalikes.size:
            bar = np.quantile(np.nan_to_num(other(strangers)), 0.98)
            agree, alike = (np.mean(other(some) > max(bar, 0.5)) for some in (pairs, lookalikes))
            noise = 2 * np.sqrt(0.25 / pairs.size + 0.25 / lookalikes.size)
            excess = max(excess, float(agree - alike) if agree - alike > max(MIN_EXCESS, noise) else 0.0)
    return excess


def _found_anchors(comparison: Comparison, listed: Pairs, sides: IndexRanges, anchors: Pairs) -> float:
    """The share of the anchors that the attribute alone would pair up; 0 unless that is most of them."""
    found = int(anchors.isin(listed.take(select_mutual_best(listed, comparison(listed), sides.stop))).sum())
    return found / anchors.size if found >= max(MIN_FOUND_ANCHORS, anchors.size / 2) else 0.0
