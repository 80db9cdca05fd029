"""One-to-one assignment of candidate pairs: each account has at most one match."""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

from jarua.ml.core.kernels import compute_margins, jit
from jarua.ml.core.pairs import Pairs

SINKHORN_ITERATIONS = 20
NEGLIGIBLE_LOGIT = -9.0
"""Pairs at or below this logit, the majority, barely affect their competitors and are not iterated on."""


def normalize_assignment(pairs: Pairs, log_odds: np.ndarray, account_count: int) -> np.ndarray:
    """Return each pair's logit, adjusted for competing pairs so that an account's probabilities sum to at most 1.

    This is Sinkhorn scaling with a slack of 1 for "no match", in message-passing form: a pair's odds are excluded from
    the totals that normalize it, so a pair without competitors keeps its odds.
    """
    return Assignment.from_log_odds(pairs, log_odds, account_count).score


class Assignment(NamedTuple):
    """The normalized logits of candidate pairs, and the terms that normalize them."""

    score: np.ndarray
    """[pairs] logits, as returned by `normalize_assignment`."""
    log_unmatched_probabilities: np.ndarray
    """[2, pairs]: log probability that no other pair matches the source account (row 0) or the target (row 1)."""

    @classmethod
    def from_log_odds(cls, pairs: Pairs, log_odds: np.ndarray, account_count: int) -> Self:
        """Normalize the `log_odds` of `pairs` with `SINKHORN_ITERATIONS` iterations of message passing."""
        log_odds = log_odds.astype(np.float32, copy=False).clip(-300, 300)
        active_indices = np.flatnonzero(log_odds > NEGLIGIBLE_LOGIT)
        accounts, odds = (
            np.array(pairs.take(active_indices), np.int32),
            np.exp(log_odds[active_indices].astype(np.float64)),
        )
        unmatched = np.ones(accounts.shape)
        for _, end in product(range(SINKHORN_ITERATIONS), range(2)):
            _update_unmatched_probabilities(unmatched[end], odds, unmatched[1 - end], accounts[end], account_count)
        log_unmatched = np.empty((2, pairs.size), np.float32)
        for end, end_accounts in enumerate(pairs):
            messages = np.bincount(accounts[end], odds * unmatched[1 - end], account_count)
            log_unmatched[end] = -np.log1p(messages).astype(np.float32)[end_accounts]
            log_unmatched[end, active_indices] = np.log(unmatched[end])
            log_odds += log_unmatched[end]
        return cls(log_odds, log_unmatched)


@jit
def _update_unmatched_probabilities(
    unmatched: np.ndarray, odds: np.ndarray, other_unmatched: np.ndarray, accounts: np.ndarray, account_count: int
) -> None:
    """Set `unmatched[p]` to the probability that no pair other than p matches `accounts[p]`."""
    # The largest message is stored separately: subtracting it from a total would lose the rest to rounding.
    messages = np.zeros((account_count, 2))
    for p in range(len(odds)):
        message, totals = odds[p] * other_unmatched[p], messages[accounts[p]]
        totals[0], totals[1] = max(message, totals[0]), totals[1] + min(message, totals[0])
    for p in range(len(odds)):
        totals = messages[accounts[p]]
        unmatched[p] = 1 / (1 + totals[1] + max(0.0, totals[0] - odds[p] * other_unmatched[p]))


def select_mutual_best(pairs: Pairs, scores: np.ndarray, account_count: int) -> np.ndarray:
    """Return a mask of the pairs that outscore every other pair of both accounts. Tied pairs are not selected."""
    return ~(
        (compute_margins(scores, pairs.source, account_count) <= 0)
        | (compute_margins(scores, pairs.target, account_count) <= 0)
    )
