"""A scorer for all the evidence, from one that was blind to the attribute that gave its labels."""

import numpy as np
from scipy.special import expit, logit

from jarua.ml.matcher.scorer import Examples, Scorer
from jarua.ml.people.beliefs import Beliefs
from jarua.ml.people.evidence import Gathered
from jarua.ml.people.pool import Known
from jarua.ml.people.resolving import resolve
from jarua.ml.people.teaching import MOST_LABELS, Curve, Lesson
from jarua.schemas.results import CROSS_COLUMN_GROUP

REFITS = 2
UNCLEAR = 0.05
"""A pair that is this likely, but was not matched, teaches nothing."""
SELF_TAUGHT = Curve(0, 0.7)
"""A scorer that has learnt from its own clear cases is too sure of the others."""


def with_hidden_evidence(gathered: Gathered, blind: Lesson, groups: frozenset[str], seed: int) -> Scorer:
    """What the hidden `groups` add follows from how they differ between the likely pairs and the unlikely."""
    candidates, rng = gathered.candidates, np.random.default_rng(seed)
    measures, is_seen = candidates.measures, np.array([m.group not in groups for m in candidates.measures])
    prior = blind.curve(gathered.balanced(candidates.map(lambda table: blind.scorer.log_odds(table[:, is_seen]))))
    rows = np.flatnonzero(~gathered.is_given & (rng.random(len(prior)) < 3 * MOST_LABELS / max(1, prior.sum())))
    table, prior = candidates.take(rows).table, prior[rows].clip(1e-4, 1 - 1e-3)
    # Leads over rivals, and comparisons across columns, would count the other evidence twice.
    hidden = [
        at for at, m in enumerate(measures) if m.group in groups - {CROSS_COLUMN_GROUP} and m in candidates.measured
    ]
    chance = prior
    for _ in range(REFITS):
        labels = rng.random(len(rows)) < chance
        if not Examples.suffice(examples := [Examples([measures[at] for at in hidden], table[:, hidden], labels)]):
            break
        chance = expit(logit(prior) + Scorer.fit(examples, seed).log_odds(table[:, hidden]) - logit(labels.mean()))
    return Scorer.fit([Examples(measures, table, rng.random(len(rows)) < chance)], seed, final=True)


def self_taught(known: Known, gathered: Gathered, chance: np.ndarray, seed: int) -> Scorer | None:
    """From the people that these probabilities give, whose pairs are more varied than any one rule's."""
    pairs, candidates, is_given, pool, *_ = gathered
    person = resolve(pool, known, *Beliefs.of(pairs, chance), 0.5)
    labels = person[pairs.source] == person[pairs.target]
    is_drawn = np.random.default_rng(seed).random(pairs.size) < 2 * MOST_LABELS / max(1, labels.sum())
    rows = np.flatnonzero(is_drawn & ~is_given & (labels | (chance < UNCLEAR)))
    examples = [Examples(candidates.measures, candidates.take(rows).table, labels[rows])]
    return Scorer.fit(examples, seed, final=True) if Examples.suffice(examples) else None
