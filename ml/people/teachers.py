"""Who can teach: the anchors, or an attribute whose rare values two accounts seldom share by chance."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from rapidfuzz import fuzz, process

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import Dataset
from jarua.ml.core.pairs import Pairs
from jarua.ml.people.evidence import PoolEvidence
from jarua.ml.people.pool import Pool, pairs_within
from jarua.ml.people.teaching import Lesson, Teacher
from jarua.schemas.results import CROSS_COLUMN_GROUP

FEWEST_LABELS, LEAST_BORNE_OUT = 20, 0.25
MOST_HOLDERS, MOST_ATTRIBUTES = 20, 4
PICKED = 0.9
"""If this share of the anchors is equal in an attribute, a rule may have picked them by it."""
SAMPLE, WITHIN, OFTEN = 500, 90, 0.3
"""Two attributes say the same thing if, that often, one's value stands within the other's."""


def by_anchors(networks: Dataset, person: np.ndarray, is_chosen: np.ndarray, hidden_share: float, seed: int) -> Teacher:
    """It labels a share of the known people. The others are to be given."""
    is_known = np.bincount(person)[person] > 1
    is_hidden = (
        is_known & ~is_chosen & (np.random.default_rng([seed, *b"hidden"]).random(len(person)) < hidden_share)[person]
    )
    anchors = pairs_within(np.where(is_known & ~is_chosen, person, -1))
    blind = frozenset[str]()
    for name, codes in _rare_values(networks).items():
        if Teacher(codes, is_known).labels(anchors).mean() >= PICKED:
            blind |= _with_its_like(networks, name)
    return Teacher(np.where(is_hidden, person, -1), is_hidden | ~is_known, blind)


def by_attributes(networks: Dataset, pool: Pool) -> Iterator[Teacher]:
    """The attributes with the most rare values, of those that label enough pairs."""
    options = []
    for name, codes in _rare_values(networks).items():
        pairs = pairs_within(codes)
        if (count := int(pool.allows(pairs).sum())) >= FEWEST_LABELS:
            options.append((len(np.unique(codes)), count, name, codes))
    for *_, name, codes in sorted(options, key=lambda option: option[:3], reverse=True)[:MOST_ATTRIBUTES]:
        yield Teacher(codes, codes >= 0, _with_its_like(networks, name), name)


def is_borne_out(evidence: PoolEvidence, teacher: Teacher, pairs: Pairs, lesson: Lesson) -> bool:
    """Whether an attribute pairs the accounts of one person, and not namesakes or neighbours.

    The other evidence has to be sure of many of its pairs, and in those most of the varied attributes have to agree.
    """
    sure = pairs.take(teacher.labels(pairs) & (lesson.curve(lesson.score) > 0.5))
    if sure.size < max(FEWEST_LABELS, LEAST_BORNE_OUT * pairs_within(teacher.person).size):
        return False
    strangers = Pairs(sure.source, np.random.default_rng(0).permutation(sure.target))
    agreed: dict[str, float] = {}
    for comparison in evidence.without(teacher.blind).profiles.comparisons:
        if comparison.own and len(values := (both := comparison(sure))[~np.isnan(both)]) >= FEWEST_LABELS:
            bar, group = np.quantile(np.nan_to_num(comparison(strangers)), 0.95), comparison.measure.group
            agreed[group] = max(agreed.get(group, 0), (values > bar).mean()) if bar < 0.9 else agreed.get(group, 0)
    shares = [share for share in agreed.values() if share]
    return len(shares) > 1 and bool(np.median(shares) > 0.5)


def _rare_values(networks: Dataset) -> Mapping[str, np.ndarray]:
    """For each attribute, a number for each account's value; -1 if it has none, or a common one."""
    coded = {name: tfidf.encode_texts(texts.latin) for name, texts in networks.texts.items()}
    coded |= {name: tfidf.encode_numbers(numbers) for name, numbers in networks.numbers.items()}
    return {name: np.where(np.bincount(c + 1)[c + 1] <= MOST_HOLDERS, c, -1) for name, c in coded.items()}


def _with_its_like(networks: Dataset, name: str) -> frozenset[str]:
    """An attribute, those that repeat it or a part of it, and the comparisons across columns."""
    like = {name, CROSS_COLUMN_GROUP}
    for other, texts in networks.texts.items() if name in networks.texts else ():
        both = pa.table(
            [tfidf.normalize_alphanumeric(networks.texts[name].latin), tfidf.normalize_alphanumeric(texts.latin)],
            ["own", "theirs"],
        )
        both = both.drop_null()
        own, theirs = both.take(np.arange(0, len(both), 1 + len(both) // SAMPLE)).to_pydict().values()
        if own and (process.cpdist(own, theirs, scorer=fuzz.partial_ratio) >= WITHIN).mean() >= OFTEN:
            like.add(other)
    return frozenset(like)
