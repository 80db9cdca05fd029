"""People's names, part by part: in any order, and allowing for nicknames, initials and other romanisations."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jarua.ml.core import tfidf
from jarua.ml.core.kernels import jit
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import replace_values
from jarua.ml.evidence.comparison import Comparison, inner_product
from jarua.schemas.results import Feature

PARTS, FORMS = 4, 8
"""The most parts of a name that are compared, and the most full names that a nickname may stand for."""
_SOUNDS = [
    ("ph", "f"), ("x", "ks"), ("eo|oo|ou|o|w", "u"), ("ee|y|j(?![aeiu])", "i"), ("sh|z", "s"), ("t?ch|j", "c"),
    ("c(?![eiuah])|g|q", "k"), ("d", "t"), ("b", "p"), ("l", "r"), ("(?<=.)h", ""), (r"(.)\1+", r"\1"),
]  # fmt: skip
"""Letters that romanisations and clerks confuse, and what each is taken as."""


def parts_of(latin: pa.Array) -> pa.Array:
    """A hyphen joins, as in Soo-bin and Jean-Luc."""
    spaced = pc.replace_substring_regex(pc.replace_substring_regex(latin, "[-']", ""), "[^a-z]+", " ")
    return pc.list_slice(pc.ascii_split_whitespace(pc.utf8_trim(spaced, " ")), 0, PARTS)


def sound(word: str) -> str:
    for letters, taken_as in _SOUNDS:
        word = re.sub(letters, taken_as, word)
    return word


def best_readings(latin: pa.Array, others: pa.Array) -> pa.Array:
    """Each name in the reading of which more parts sound like those of the names that have only one.

    Chinese characters may be a Japanese name, and only the names that others wrote in Latin letters can tell.
    """
    if others.null_count == len(others):
        return latin
    plain = pc.list_flatten(parts_of(latin.filter(others.is_null()))).unique()
    known = {sound(word) for word in plain.to_pylist()}

    def heard(names: pa.Array) -> np.ndarray:
        """Single syllables are in every language, so letters count."""
        words = parts_of(names.filter(others.is_valid())).fill_null([]).to_pylist()
        return np.array([sum(len(word) ** 2 for word in name if sound(word) in known) for name in words])

    is_better = np.asarray(others.is_valid()).copy()
    is_better[is_better] = heard(others) > heard(latin)
    return pc.if_else(is_better, others, latin)


class _Words(NamedTuple):
    """An entry for each distinct part."""

    forms: np.ndarray
    """[words, FORMS]: its sound, and those of the names that it is short for; padded with -1."""
    initial: np.ndarray
    """Its first letter; negative if that is all of it."""
    rarity: np.ndarray


def comparisons(name: str, latin: pa.Array) -> Iterator[Comparison]:
    parts = parts_of(latin)
    codes = pc.dictionary_encode(pc.list_flatten(parts))
    owner, words = pc.list_parent_indices(parts).to_numpy(), codes.dictionary.to_pylist()
    if not any(words):
        return
    users = np.full((len(latin), PARTS), -1, np.int32)
    users[owner, np.arange(len(owner)) - np.searchsorted(owner, owner)] = codes.indices.to_numpy()
    users[np.isin(users, words.index("") if "" in words else -1)] = -1
    forms, counts = _forms(words), tfidf.count_tokens(parts)
    word, place = np.nonzero(forms >= 0)
    spread = sp.csr_array((np.where(place, 0.5, 1).astype(np.float32), (word, forms[word, place])))
    present, sounds = users[:, 0] >= 0, counts @ spread
    initials = np.array([ord(word[0]) * (1 if word[1:] else -1) if word else 0 for word in words])
    known = _Words(forms, initials, tfidf.compute_idf(sounds)[forms[:, 0]])
    yield inner_product(
        Feature(name, "parts that sound alike, or are nicknames"),
        tfidf.compute_tfidf(replace_values(sounds, sounds.data * np.repeat(present, np.diff(sounds.indptr)))),
        own=True,
    )
    for column, label in enumerate(["parts that agree, by their rarity", "no part that contradicts"]):
        yield Comparison(Feature(name, label), present, partial(_compared, users, known, column))


def _forms(words: list[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    forms = np.full((len(words), FORMS), -1, np.int32)
    for row, word in zip(forms, words, strict=True):
        sounds = list(dict.fromkeys(map(sound, [word, *sorted(_full_names().get(word, ()))])))[:FORMS]
        row[: len(sounds)] = [numbers.setdefault(heard, len(numbers)) for heard in sounds]
    return forms


@cache
def _full_names() -> dict[str, set[str]]:
    """English ones."""
    from nicknames import NickNamer

    return dict(NickNamer().canonical_lookup)


def _compared(users: np.ndarray, words: _Words, column: int, pairs: Pairs) -> np.ndarray:
    return _agreement(users[pairs.source], users[pairs.target], *(part.copy() for part in words))[:, column]


@jit
def _agreement(
    source: np.ndarray, target: np.ndarray, forms: np.ndarray, initial: np.ndarray, rarity: np.ndarray
) -> np.ndarray:
    """[pairs, 2]: the rarity of the parts that both names have, and minus the parts that neither can account for."""
    result = np.zeros((len(source), 2), np.float32)
    for p in range(len(source)):
        left, right = np.int64(0), np.int64(0)  # a bit for each part that has no counterpart yet
        for i in range(PARTS):
            left, right = left | (source[p, i] >= 0) << i, right | (target[p, i] >= 0) << i
        for by_initial in (False, True):
            for i in range(PARTS):
                for j in range(PARTS):
                    one, other = source[p, i], target[p, j]
                    if not (left >> i & right >> j & 1):
                        continue
                    if (
                        by_initial
                        and abs(initial[one]) == abs(initial[other])
                        and min(initial[one], initial[other]) < 0
                    ):
                        result[p, 0] += 1
                    elif not by_initial and _share_a_form(forms[one], forms[other]):
                        result[p, 0] += min(rarity[one], rarity[other])
                    else:
                        continue
                    left, right = left ^ 1 << i, right ^ 1 << j
        while left and right:
            left, right, result[p, 1] = left & left - 1, right & right - 1, result[p, 1] - 1
    return result


@jit
def _share_a_form(one: np.ndarray, other: np.ndarray) -> bool:
    for mine in one:
        for theirs in other:
            if mine < 0 or theirs < 0:
                break
            if mine == theirs:
                return True
    return False
