"""Whether the anchors are like the pairs that the run finds.

Both kinds pass the same bar first: hidden anchors count only where the run is as sure of them as of the found pairs.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.stats import fisher_exact, ks_2samp

from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.comparison import EQUAL
from jarua.ml.evidence.friends import ANCHORED_IN_COMMON
from jarua.ml.evidence.position import DEGREES
from jarua.ml.matcher.passes import Scored

MIN_GAP, LEVEL = 0.2, 0.002
"""Two distributions differ if Kolmogorov and Smirnov's gap between them is this large, and significant at this level
when all traits are counted."""
MIN_PAIRS = 5
RARE = 0.2
"""Fewer than five users hold the value: the measure of equality is one over their number."""
NEARLY_ALL, MIN_UNEQUAL = 0.97, 0.03

type Trait = Literal["equal", "filled", "relations", "anchored friends", "score"]


class Difference(NamedTuple):
    trait: Trait
    attribute: str | None
    """For the trait `equal`. None there stands for a rare value of any attribute."""
    of_anchors: float
    of_found: float
    """The two means."""


def differences(sure: Scored, sample: Pairs, hidden: Pairs) -> list[Difference] | None:
    """How the `sample` of the `hidden` anchors differs from the other sure pairs, the largest gap first.

    None if there are too few of either to tell.
    """
    pairs = sure.candidates.pairs
    is_anchor, is_found = pairs.isin(sample), ~pairs.has_account_in(hidden)
    if min(is_anchor.sum(), is_found.sum()) < MIN_PAIRS:
        return None
    traits, gaps = list(_traits(sure)), []
    level = LEVEL / len(traits)
    required = [name for name, equal in _rare_equals(sure) if _is_required(equal[is_anchor], equal[is_found], level)]
    for trait, attribute, values in traits:
        test = ks_2samp(values[is_anchor], values[is_found], method="asymp")
        if (test.statistic > MIN_GAP and test.pvalue < level) or (trait == "equal" and attribute in required):
            means = (float(values[kind].mean()) for kind in (is_anchor, is_found))
            gaps.append((test.statistic, Difference(trait, attribute, *means)))
    return [difference for _, difference in sorted(gaps, key=lambda gap: -gap[0])]


def _is_required(of_anchors: np.ndarray, of_found: np.ndarray, level: float) -> bool:
    """Whether next to all anchors share a rare value, and a part of the found pairs does not.

    The gap may be small, and yet those pairs would all be lost.
    """
    if of_anchors.mean() < NEARLY_ALL or of_anchors.mean() - of_found.mean() < MIN_UNEQUAL:
        return False
    table = [[equal.sum(), (~equal).sum()] for equal in (of_anchors, of_found)]
    return bool(fisher_exact(table, alternative="greater").pvalue < level)


def _rare_equals(sure: Scored) -> list[tuple[str | None, np.ndarray]]:
    """Which pairs share a rare value in each attribute, and last in any."""
    each = {m.group: values > RARE for m, values in sure.candidates.columns.items() if m.name == EQUAL}
    return [*each.items(), (None, np.any(list(each.values()), axis=0))] if each else []


def is_by_relations(differences: Iterable[Difference]) -> bool:
    """Whether the rule that picked the anchors seems to have looked at the relations alone."""
    traits = {difference.trait for difference in differences} - {"score"}
    return bool(traits) and traits <= {"relations", "anchored friends"}


def _traits(sure: Scored) -> Iterator[tuple[Trait, str | None, np.ndarray]]:
    columns = {measure: values.astype(np.float32) for measure, values in sure.candidates.columns.items()}
    equal = {measure.group: values for measure, values in columns.items() if measure.name == EQUAL}
    for attribute, values in equal.items():
        yield "equal", attribute, (values > 0).astype(float)
    if equal:
        yield "equal", None, _rare_equals(sure)[-1][1].astype(float)
        yield "filled", None, np.sum([~np.isnan(values) for values in equal.values()], axis=0)
    if ANCHORED_IN_COMMON in columns:
        yield "relations", None, np.mean([np.expm1(columns[side]) for side in DEGREES], axis=0).round(1)
        yield "anchored friends", None, columns[ANCHORED_IN_COMMON].round()
    yield "score", None, sure.score
