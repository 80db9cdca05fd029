"""Examples made from anchors that a rule picked, changed so that a scorer cannot learn the rule from them."""

from collections.abc import Sequence

import numpy as np

from jarua.ml.evidence.position import DEGREES
from jarua.ml.matcher.resemblance import Difference, is_by_relations
from jarua.ml.matcher.scorer import Examples
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, CROSS_COLUMN_GROUP, GRAPH_GROUPS

SHARE, SMALL_SHARE, GRAPH_SHARE = 0.25, 0.05, 0.12
"""The share of the true pairs that lose an attribute's evidence, the same where the rule has looked at the relations
alone, and the share that lose the evidence of the relations."""


def weakened(
    examples: Examples, found: Sequence[Examples], differences: Sequence[Difference], rng: np.random.Generator
) -> Examples:
    """The attributes that a rule has required take their evidence from `found` pairs instead.

    Then each kind of evidence is replaced, in some of the true pairs, by that of a false one.
    """
    table, true = examples.table.copy(), np.flatnonzero(examples.labels)
    groups = np.array(
        [COMMON_NEIGHBOURS_GROUP if measure.group in GRAPH_GROUPS else measure.group for measure in examples.measures]
    )

    def borrow(columns: np.ndarray, share: float, donors: np.ndarray) -> None:
        if len(donors):
            rows = true[rng.random(len(true)) < share]
            table[np.ix_(rows, columns)] = donors[np.ix_(rng.integers(len(donors), size=len(rows)), columns)]

    if found and (required := [difference.attribute for difference in differences if difference.attribute]):
        borrow(
            np.isin(groups, [*required, CROSS_COLUMN_GROUP]),
            1,
            np.concatenate([part.table[part.labels] for part in found]),
        )
    share, false = SMALL_SHARE if is_by_relations(differences) else SHARE, examples.table[~examples.labels]
    for group in np.unique(groups):
        borrow(groups == group, GRAPH_SHARE if group == COMMON_NEIGHBOURS_GROUP else share, false)
    return examples._replace(table=table)


def without_degrees(examples: Examples) -> Examples:
    """Both the best-known pairs and those found first have many relations, which says nothing against the others."""
    is_degree = np.array([measure in DEGREES for measure in examples.measures])
    return examples._replace(table=np.where(is_degree, 0, examples.table))
