"""Comparing accounts that a run has not seen with those that it has, without going over the others again.

The matcher's own comparisons number and weigh their tokens for one run. These keep their vocabulary.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import Dataset, TextColumn
from jarua.ml.core.dot_products import compute_paired_dot, search_sparse_top_k
from jarua.ml.core.neighbours import search_nearest
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.qgrams import extract_qgrams
from jarua.ml.core.search import MIN_POSTINGS_BUDGET
from jarua.ml.core.sparse import compute_degrees, scale_matrix
from jarua.ml.core.vectors import normalize_rows
from jarua.ml.evidence.protocol import Columns
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, CROSS_COLUMN_GROUP, GRAPH_POSITION_GROUP, Feature

LIST = 5

type Tokens = Callable[[dict[str, TextColumn]], tuple[np.ndarray, pa.Array]]
"""Each token of some accounts' texts, after the row that has it."""


class Accounts(NamedTuple):
    texts: dict[str, TextColumn]
    numbers: dict[str, np.ndarray]
    vectors: dict[str, np.ndarray]
    friends: sp.csr_array
    """[accounts, people]"""

    @classmethod
    def of(cls, networks: Dataset, person: np.ndarray) -> Self:
        size = len(person)
        friends = (networks.relations[:size, :size] @ tfidf.encode_one_hot(person)).sign()
        return cls(networks.texts, networks.numbers, networks.vectors, friends)

    def take(self, rows: np.ndarray) -> Accounts:
        texts = {name: TextColumn(*(form.take(rows) for form in forms)) for name, forms in self.texts.items()}
        numbers, vectors = (
            {name: values[rows] for name, values in part.items()} for part in (self.numbers, self.vectors)
        )
        return Accounts(texts, numbers, vectors, self.friends[rows])


class Vocabulary:
    """One kind of token, with the weights that the run's accounts give it."""

    def __init__(self, tokens: Tokens, known: Accounts) -> None:
        owners, found = tokens(known.texts)
        codes = pc.dictionary_encode(found)
        self._tokens, self._numbers = tokens, {token: at for at, token in enumerate(codes.dictionary.to_pylist())}
        counts = self._counts(owners, codes.indices.to_numpy(), known)
        self._weights = tfidf.compute_idf(counts)
        self.rows = tfidf.compute_tfidf(counts, self._weights)

    def of(self, new: Accounts) -> sp.csr_array:
        owners, found = self._tokens(new.texts)
        codes = np.array([self._numbers.get(token, len(self._numbers)) for token in found.to_pylist()], np.int32)
        return tfidf.compute_tfidf(self._counts(owners, codes, new), self._weights)

    def _counts(self, owners: np.ndarray, codes: np.ndarray, accounts: Accounts) -> sp.csr_array:
        """The last column is for unknown tokens."""
        shape = accounts.friends.shape[0], len(self._numbers) + 1
        return sp.csr_array((np.ones(len(codes), np.float32), (owners.astype(np.int32), codes)), shape)


class Directory:
    """A run's accounts, of which the `wanted` ones can be searched."""

    def __init__(self, known: Accounts, wanted: np.ndarray) -> None:
        self.known, kinds = known, {}
        for group, names in [
            *((name, [name]) for name in known.texts),
            *[(CROSS_COLUMN_GROUP, [*known.texts])] * (len(known.texts) > 1),
        ]:
            kinds[Feature(group, "words")], kinds[Feature(group, "spelling")] = (
                partial(_words, names),
                partial(_grams, names),
            )
        self._vocabularies = {measure: Vocabulary(tokens, known) for measure, tokens in kinds.items()}
        self._quiet = scale_matrix(known.friends, columns=1 / np.log(known.friends.sum(0) + 2))
        self._units = {name: normalize_rows(np.nan_to_num(rows)) for name, rows in known.vectors.items()}
        searched = [
            *(words.rows for words in self._vocabularies.values()),
            scale_matrix(self._quiet, 1 / np.sqrt(compute_degrees(known.friends) + 1)),
        ]
        self._wanted = np.flatnonzero(wanted)
        self._wanted_units = {name: units[wanted] for name, units in self._units.items()}
        self._postings = [scale_matrix(rows, wanted).T.tocsr() for rows in searched]
        for postings in self._postings:
            postings.eliminate_zeros()

    def compare(self, new: Accounts) -> tuple[Pairs, Columns]:
        """Each new account's candidates, as its row and their number, and the evidence."""
        rows, asked = (
            {measure: words.of(new) for measure, words in self._vocabularies.items()},
            np.arange(new.friends.shape[0]),
        )
        found = [
            search_sparse_top_k(own, postings, asked, LIST, 2 * MIN_POSTINGS_BUDGET)
            for own, postings in zip([*rows.values(), new.friends], self._postings, strict=True)
        ]
        for name, units in self._wanted_units.items():
            found.append(self._wanted[search_nearest(normalize_rows(np.nan_to_num(new.vectors[name])), units, LIST)[0]])
        listed = np.hstack(found)
        pairs = Pairs.union(Pairs(np.nonzero(listed >= 0)[0], listed[listed >= 0]))
        return pairs, dict(self._measures(new, rows, pairs))

    def _measures(
        self, new: Accounts, rows: dict[Feature, sp.csr_array], pairs: Pairs
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        known = self.known
        for measure, own in rows.items():
            theirs = self._vocabularies[measure].rows
            is_filled = (own.indptr[pairs.source + 1] > own.indptr[pairs.source]) & (
                theirs.indptr[pairs.target + 1] > theirs.indptr[pairs.target]
            )
            yield measure, np.where(is_filled, compute_paired_dot(own, pairs, theirs), np.nan)
        for name in known.texts:
            values = [
                tfidf.normalize_alphanumeric(side.texts[name].latin.take(at))
                for side, at in zip((new, known), pairs, strict=True)
            ]
            alike = process.cpdist(
                *(column.fill_null("").to_pylist() for column in values), scorer=JaroWinkler.similarity
            )
            yield (
                Feature(name, "Jaro-Winkler"),
                np.where(pc.and_(*(column.is_valid() for column in values)), alike, np.nan),
            )
        for name, numbers in known.numbers.items():
            yield Feature(name, "closeness"), -np.log1p(np.abs(new.numbers[name][pairs.source] - numbers[pairs.target]))
        for name, units in self._units.items():
            yield (
                Feature(name, "cosine"),
                (normalize_rows(new.vectors[name])[pairs.source] * units[pairs.target]).sum(1),
            )
        own_count, their_count = (
            compute_degrees(new.friends)[pairs.source],
            compute_degrees(known.friends[pairs.target]),
        )
        common = np.where(own_count > 0, compute_paired_dot(new.friends, pairs, known.friends), np.nan)
        yield Feature(COMMON_NEIGHBOURS_GROUP, "in common"), common
        yield (
            Feature(COMMON_NEIGHBOURS_GROUP, "in common, the quiet ones counting more"),
            compute_paired_dot(new.friends, pairs, self._quiet) + 0 * common,
        )
        yield Feature(COMMON_NEIGHBOURS_GROUP, "cosine"), common / np.sqrt(own_count * their_count + 1)
        yield Feature(COMMON_NEIGHBOURS_GROUP, "the new account's that disagree", False), own_count - common
        yield Feature(GRAPH_POSITION_GROUP, "the other's relations", False), their_count


def _words(names: list[str], texts: dict[str, TextColumn]) -> tuple[np.ndarray, pa.Array]:
    lists = [texts[name].words for name in names]
    return np.concatenate([pc.list_parent_indices(words) for words in lists]), pa.concat_arrays(
        [pc.list_flatten(words) for words in lists]
    )


def _grams(names: list[str], texts: dict[str, TextColumn]) -> tuple[np.ndarray, pa.Array]:
    marked = (
        pc.replace_substring_regex(
            pc.replace_substring(tfidf.normalize_alphanumeric(texts[name].latin), " ", ""), "^(.+)$", r"^\1$"
        )
        for name in names
    )
    owners, codes = map(np.concatenate, zip(*(extract_qgrams(text, range(3, 4)) for text in marked), strict=True))
    return owners, pa.array(codes)
