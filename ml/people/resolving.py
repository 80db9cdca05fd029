"""From likely pairs to people.

Two groups of accounts merge when they are each other's best fit, and their pairs are likely enough on average. So one
link cannot chain two groups whose other accounts are strangers.
"""

import numpy as np
import scipy.sparse as sp

from jarua.config.inputs import MAX_ACCOUNTS_PER_PERSON
from jarua.ml.core.dot_products import compute_paired_dot
from jarua.ml.core.kernels import find_group_argmax, rank_within_groups
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import scale_matrix
from jarua.ml.people.pool import Known, Pool, people_of

LISTED = 8
"""An account is not compared with all of a large group, so its unlisted pairs count against it only up to this many."""


def resolve(pool: Pool, known: Known, pairs: Pairs, chance: np.ndarray, threshold: float) -> np.ndarray:
    """Each account's person, as in `people_of`."""
    person, size = known.person, pool.size
    # Two groups clash if both have an entry in the same column.
    only_one = sp.hstack([scale_matrix(pool.membership, columns=~pool.repeats), known.named[:, None]], format="csr")
    while True:
        groups, strength = _between_groups(person, pairs, chance)
        groups, strength = groups.take(strength > threshold), strength[strength > threshold]
        members = sp.csr_array((np.ones(size, np.float32), (person, np.arange(size))), (size, size))
        sizes = np.diff(members.indptr)
        may_merge = compute_paired_dot((members @ only_one).astype(np.float32), groups) == 0
        may_merge &= ~groups.isin(_of_groups(person, known.rejected))
        may_merge &= sizes[groups.source] + sizes[groups.target] <= MAX_ACCOUNTS_PER_PERSON
        if not may_merge.any():
            return person
        person = people_of(_mutual_best(groups.take(may_merge), strength[may_merge], size), size)[person]


def _of_groups(person: np.ndarray, pairs: Pairs) -> Pairs:
    one, other = (person[side] for side in pairs)
    return Pairs(np.minimum(one, other), np.maximum(one, other))


def _between_groups(person: np.ndarray, pairs: Pairs, chance: np.ndarray) -> tuple[Pairs, np.ndarray]:
    """The mean probability of the pairs between each two groups that have any."""
    ends = _of_groups(person, pairs)
    is_between = ends.source != ends.target
    keys, at, listed = np.unique(ends.keys[is_between], return_inverse=True, return_counts=True)
    groups = Pairs.from_keys(keys)
    one, other = (np.bincount(person)[side] for side in groups)
    due = np.minimum(one * other, LISTED * np.minimum(one, other))
    return groups, np.bincount(at, chance[is_between], len(keys)) / np.maximum(listed, due)


def _mutual_best(pairs: Pairs, strength: np.ndarray, size: int) -> Pairs:
    """Ties go by lot. By number, a group of equal accounts would grow by only one at a time."""
    order = np.lexsort((np.random.default_rng(0).random(pairs.size), strength))
    place = np.argsort(order).astype(np.float64)
    best = find_group_argmax(np.tile(place, 2), np.concatenate(pairs), size)
    return pairs.take(np.bincount(best % pairs.size, minlength=pairs.size) == 2)


def belonging(person: np.ndarray, pairs: Pairs, chance: np.ndarray) -> np.ndarray:
    """The probability that each account is with the right people.

    With others, that is the probability of its middle pair with them. Alone, it is that its likeliest pair is false.
    """
    owners, both = np.concatenate(pairs), np.tile(chance.astype(np.float32), 2)
    is_within = np.tile(person[pairs.source] == person[pairs.target], 2)
    probability = np.ones(len(person), np.float32)
    np.minimum.at(probability, owners, 1 - both)
    owners, both = owners[is_within], both[is_within]
    is_middle = rank_within_groups(both, owners) == (np.bincount(owners, minlength=1)[owners] - 1) // 2
    probability[owners[is_middle]] = both[is_middle]
    return probability
