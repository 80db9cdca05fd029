"""Text of one column that turns up in another, such as a handle inside a bio."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jarua.ml.core import tfidf
from jarua.ml.core.dataset import TextColumn
from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.sparse import scale_matrix
from jarua.ml.evidence.comparison import Comparison, Material, Part, inner_product
from jarua.schemas.results import CROSS_COLUMN_GROUP, Feature

MIN_HANDLE = 5
CODE = r"^[a-z]+\d[a-z0-9]+$|^\d+[a-z]+\d[a-z0-9]*$|^\d{4,}[a-z]*$"
CODES = Feature(CROSS_COLUMN_GROUP, "spelling of the codes in the profile")
BY_COLUMN = Feature(CROSS_COLUMN_GROUP, "words of all columns, each with its own")
INSIDE = Feature(CROSS_COLUMN_GROUP, "one user's value inside the other's profile")
WHOLE = Feature(CROSS_COLUMN_GROUP, "words of the whole profile")


def parts(material: Material) -> Iterator[Part]:
    columns, sources = list(material.networks.texts.values()), len(material.networks.users.source)
    if (counts := material.networks.column_token_counts) is not None:
        yield lambda: [inner_product(BY_COLUMN, tfidf.compute_tfidf(counts))]
    if len(columns) > 1:
        yield lambda: [inner_product(INSIDE, handles_and_mentions(columns, sources))]
        yield lambda: [inner_product(WHOLE, _all_words(columns))]
    if columns:
        yield partial(_codes, columns)


def _codes(columns: list[TextColumn]) -> Iterator[Comparison]:
    """Model numbers and the like, whatever hyphens are in them. Where few users have any, they are not compared."""
    joined = pc.binary_join_element_wise(*(text.latin.fill_null("") for text in columns), " ")
    words = pc.split_pattern_regex(pc.replace_substring_regex(joined, r"[-/.]", ""), "[^a-z0-9]+")
    tokens, owners = pc.list_flatten(words), pc.list_parent_indices(words)
    is_code = pc.match_substring_regex(tokens, CODE)
    owners = owners.filter(is_code).to_numpy()
    of_user = sp.csr_array(
        (np.ones(len(owners), np.float32), (owners, np.arange(len(owners)))), (len(words), len(owners))
    )
    if len(owners):
        yield inner_product(
            CODES, tfidf.compute_tfidf((of_user @ tfidf.count_char_ngrams(tokens.filter(is_code))).sign()), own=True
        )


def _all_words(columns: list[TextColumn]) -> sp.csr_array:
    joined = pc.binary_join_element_wise(*(text.latin for text in columns), " ", null_handling="replace")
    words = tfidf.count_tokens(pc.split_pattern_regex(pc.utf8_trim(joined, " "), "[^a-z0-9]+"))
    filled = np.any([np.asarray(text.latin.is_valid()) for text in columns], axis=0)
    return tfidf.compute_tfidf(scale_matrix(words, filled))


def handles_and_mentions(texts: list[TextColumn], sources: int) -> sp.csr_array:
    """Rows whose inner product weighs the whole values of one user that turn up anywhere in the other's profile.

    A value is compared without its spaces and punctuation, so `Ilva Q` meets `@ilva_q` and `moss.example/ilvaq`.
    """
    size, owners, tokens, is_whole = len(texts[0].latin), [], [], []
    for text in texts:
        chunks = pc.split_pattern_regex(text.latin, r"[^a-z0-9_.\-]+")
        whole = np.arange(size), text.latin.fill_null("")
        for kind, (owner, token) in enumerate([(pc.list_parent_indices(chunks), pc.list_flatten(chunks)), whole]):
            bare = pc.replace_substring_regex(token, "[^a-z0-9]+", "")
            usable = pc.greater_equal(pc.utf8_length(bare), MIN_HANDLE)
            owners.append(np.asarray(owner, np.int32)[np.asarray(usable)])
            tokens.append(bare.filter(usable))
            is_whole.append(np.full(len(tokens[-1]), bool(kind)))
    codes = pc.dictionary_encode(pa.concat_arrays(tokens))
    owner, code, whole_value = np.concatenate(owners), codes.indices.to_numpy(), np.concatenate(is_whole)

    def held(which: np.ndarray) -> sp.csr_array:
        where = owner[which], code[which]
        return sp.csr_array((np.ones(which.sum(), np.float32), where), (size, len(codes.dictionary) + 1)).sign()

    wholes, anywhere = held(whole_value), held(np.isin(code, code[whole_value]))
    weights = np.sqrt(tfidf.compute_idf(anywhere))
    wholes, anywhere = scale_matrix(wholes, columns=weights), scale_matrix(anywhere, columns=weights)
    crossed = [[wholes[:sources], anywhere[:sources]], [anywhere[sources:], wholes[sources:]]]
    return keep_top_k_per_row(sp.block_array(crossed, format="csr"), tfidf.MAX_TOKENS_PER_ROW)
