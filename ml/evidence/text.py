"""Text attributes: their words, their spelling, and the words that a user's friends have."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from rapidfuzz import fuzz, process
from rapidfuzz.distance import JaroWinkler

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import TextColumn
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.core.sparse import replace_values
from jarua.ml.evidence.comparison import Comparison, Material, Part, equality, inner_product
from jarua.schemas.results import Feature

SPELLING = "spelling"
STRING_METRICS: dict[str, Callable[..., float]] = {
    "Jaro-Winkler": JaroWinkler.similarity,
    "token-set ratio": fuzz.token_set_ratio,
}
SLOW_METRICS = {"token-set ratio"}


def parts(material: Material) -> list[Part]:
    return [partial(_of_attribute, material, *named) for named in material.networks.texts.items()]


def _of_attribute(material: Material, name: str, texts: TextColumn) -> Iterator[Comparison]:
    words = tfidf.compute_tfidf(tfidf.count_tokens(texts.words))
    yield inner_product(Feature(name, "words"), words, own=True)
    yield inner_product(Feature(name, "friends' words"), _of_friends(material, words))
    if material.networks.uses_feature(Feature(name, SPELLING), is_short(texts, material.effort)):
        yield from _by_spelling(material, name, tfidf.normalize_alphanumeric(texts.latin))
    yield from equality(name, tfidf.encode_texts(texts.latin))


def is_short(texts: TextColumn, effort: ResourceProfile) -> bool:
    """Whether an attribute's values are short enough for their spelling to count."""
    lengths = pc.utf8_length(texts.latin).drop_null().to_numpy()
    return bool(len(lengths) and np.median(lengths) <= effort.short_text)


def _of_friends(material: Material, words: sp.csr_array) -> sp.csr_array:
    weightiest = keep_top_k_per_row(words, material.effort.pooled_words)
    return tfidf.compute_tfidf(material.friends @ replace_values(weightiest, np.ones_like(weightiest.data)))


def _by_spelling(material: Material, name: str, spelt: pa.Array) -> Iterator[Comparison]:
    yield inner_product(Feature(name, SPELLING), tfidf.compute_tfidf(tfidf.count_char_ngrams(spelt)), own=True)
    present, values = np.asarray(spelt.is_valid()), pc.dictionary_encode(spelt.fill_null(""))
    for label, metric in STRING_METRICS.items():
        if material.networks.uses_feature(
            measure := Feature(name, label), not (material.effort.lean and label in SLOW_METRICS)
        ):
            compare = partial(_string_metric, values.dictionary, values.indices.to_numpy(), metric)
            yield Comparison(measure, present, compare)


def _string_metric(strings: pa.Array, codes: np.ndarray, metric: Callable[..., float], pairs: Pairs) -> np.ndarray:
    """Each user's value is `strings[codes[user]]`. Python objects are made only for a block's distinct values."""

    def as_objects(users: np.ndarray) -> np.ndarray:
        distinct = pc.dictionary_encode(codes[users])
        return strings.take(distinct.dictionary).to_numpy(zero_copy_only=False)[distinct.indices.to_numpy()]

    return map_chunks(lambda block: process.cpdist(*map(as_objects, pairs.take(block)), scorer=metric), pairs.size)
