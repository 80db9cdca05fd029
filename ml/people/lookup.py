"""Who a new account of one network is.

A small scorer learns to repeat the run's decisions, from a sample of that network's accounts, each treated as new.
"""

from typing import NamedTuple

import numpy as np

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.candidates import Candidates
from jarua.ml.matcher.contributions import contributions
from jarua.ml.matcher.scorer import Examples, Scorer
from jarua.ml.people.newcomers import Accounts, Directory
from jarua.ml.people.pool import Pool
from jarua.schemas.results import LINKED_ACCOUNTS_GROUP, Feature

SAMPLE, ORDINARY = 2000, 200
TAKEN = Feature(LINKED_ACCOUNTS_GROUP, "the person's accounts in this network", False)
OTHERS = Feature(LINKED_ACCOUNTS_GROUP, "the person's accounts in other networks", False)


class Candidate(NamedTuple):
    account: int
    probability: float
    weights: dict[str, float]
    """The log-odds that each group of evidence adds."""


class Lookup:
    def __init__(self, known: Accounts, pool: Pool, person: np.ndarray, network: int, seed: int) -> None:
        is_own, self._person = pool.network == network, person
        self._directory = Directory(known, ~is_own | pool.repeats[network])
        self._own, self._others = (np.bincount(person, which)[person] for which in (is_own, ~is_own))
        sample = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(is_own))[:SAMPLE])
        pairs, measures, table = self._table(known.take(sample), sample)
        examples = Examples(measures, table, person[sample[pairs.source]] == person[pairs.target])
        self.scorer = Scorer.fit([examples], seed, final=True) if Examples.suffice([examples]) else None
        """None if the run has matched too few of the network's accounts."""
        self._ordinary = table[:: 1 + len(table) // ORDINARY]

    def candidates(self, new: Accounts, count: int) -> list[Candidate]:
        """For one account: the best account of each of the likeliest people."""
        assert self.scorer
        pairs, measures, table = self._table(new, np.array([-1]))
        if not pairs.size:
            return []
        log_odds = self.scorer.log_odds(table).astype(np.float64)
        order = np.argsort(-log_odds, kind="stable")
        best = order[np.sort(np.unique(self._person[pairs.target[order]], return_index=True)[1])]
        odds = np.exp(log_odds[best].clip(max=30))
        parts, _ = contributions(self.scorer, table[best[:count]], self._ordinary)
        groups = np.array([measure.group for measure in measures])
        return [
            Candidate(
                int(pairs.target[at]),
                float(own / (1 + odds.sum())),
                {str(g): float(row[groups == g].sum()) for g in np.unique(groups)},
            )
            for at, own, row in zip(best, odds, parts, strict=False)
        ]

    def _table(self, new: Accounts, numbers: np.ndarray) -> tuple[Pairs, list[Feature], np.ndarray]:
        """`numbers` are the accounts' own, or -1. One that the run has is left out of its person."""
        pairs, columns = self._directory.compare(new)
        is_other, own = numbers[pairs.source] != pairs.target, numbers[pairs.source]
        is_counted = (own >= 0) & (self._person[own] == self._person[pairs.target])
        columns |= {TAKEN: self._own[pairs.target] - is_counted, OTHERS: self._others[pairs.target]}
        pairs, columns = pairs.take(is_other), {m: values[is_other].astype(np.float32) for m, values in columns.items()}
        # Only the new account has rivals, so each pair gets a second end of its own.
        ends = Pairs(pairs.source, len(numbers) + np.arange(pairs.size, dtype=np.int32))
        candidates = Candidates.of(ends, columns, len(numbers) + pairs.size)
        return pairs, candidates.measures, candidates.table
