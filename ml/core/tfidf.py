"""Sparse token counts, character n-gram counts and TF-IDF weighting of text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jarua.ml.core.kernels import keep_top_k_per_row
from jarua.ml.core.parallel_map import map_chunks
from jarua.ml.core.qgrams import BITS_PER_CHARACTER, extract_qgrams
from jarua.ml.core.sparse import replace_values, scale_matrix

MAX_TOKENS_PER_ROW = 128
"""A row keeps only this many highest-weight tokens, which bounds the cost of hubs and long texts."""
MAX_NORMALIZED_LENGTH = 120


def count_tokens(tokens: pa.Array) -> sp.csr_array:
    """Return a [rows, distinct tokens] count matrix for `tokens`, an array of string lists."""
    codes = pc.dictionary_encode(pc.list_flatten(tokens))
    coordinates = pc.list_parent_indices(tokens).to_numpy().astype(np.int32), codes.indices.to_numpy()
    return sp.csr_array(
        (np.ones(len(codes), np.float32), coordinates), shape=(len(tokens), max(1, len(codes.dictionary)))
    )


def normalize_alphanumeric(latin: pa.Array, mask: np.ndarray | bool = True) -> pa.Array:
    """Truncate each value and reduce it to space-separated alphanumeric runs; null if empty or outside `mask`."""
    spaced = pc.replace_substring_regex(pc.utf8_slice_codeunits(latin, 0, MAX_NORMALIZED_LENGTH), "[^a-z0-9]+", " ")
    trimmed = pc.utf8_trim(spaced, " ")
    return pc.if_else(pc.and_(pc.not_equal(trimmed, ""), mask), trimmed, None)


def count_unqualified_names(latin: pa.Array) -> sp.csr_array:
    """One-hot encode each name without its qualifier: `Ada, Oklahoma` and `Ada (city)` are both `ada`."""
    names = pc.dictionary_encode(normalize_alphanumeric(pc.replace_substring_regex(latin, r"(?s)\s*[,(].*", "")))
    return encode_one_hot(names.indices.fill_null(-1).to_numpy())


def encode_texts(text: pa.Array) -> np.ndarray:
    """Return an integer code per distinct text, and -1 for null or empty values."""
    return pc.dictionary_encode(pc.if_else(pc.equal(text, ""), None, text)).indices.fill_null(-1).to_numpy()


def encode_numbers(numbers: np.ndarray) -> np.ndarray:
    """Return an integer code per distinct number, and -1 for NaN."""
    return np.where(np.isnan(numbers), -1, np.unique(numbers, return_inverse=True)[1])


def encode_one_hot(codes: np.ndarray) -> sp.csr_array:
    """Return one one-hot row per code; the row of code -1 is empty."""
    rows = np.flatnonzero(codes >= 0)
    return sp.csr_array((np.ones(len(rows), np.float32), (rows, codes[rows])), (len(codes), codes.max(initial=0) + 1))


def build_exact_match_matrix(codes: np.ndarray) -> sp.csr_array:
    """Return rows whose inner product is 1 / (the code's frequency) for equal `codes`, and 0 otherwise."""
    document_frequency = np.bincount(codes[codes >= 0], minlength=1)[codes.clip(0)]
    return scale_matrix(encode_one_hot(codes), np.maximum(document_frequency, 1) ** -0.5)


def count_char_ngrams(normalized: pa.Array, lengths: range = range(2, 5)) -> sp.csr_array:
    """Count each value's character n-grams for n in `lengths` (at most 4), with start and end delimiters.

    Spaces are removed, because usernames and pinyin occur both with and without them.
    """
    values = pc.dictionary_encode(pc.replace_substring(normalized.fill_null(""), " ", ""))
    delimited = pc.replace_substring_regex(values.dictionary, "^(.+)$", r"^\1$")

    def count_chunk(chunk: slice) -> sp.csr_array:
        rows, codes = extract_qgrams(delimited[chunk], lengths)
        return sp.csr_array(
            (np.ones(len(rows), np.float32), (rows, codes)), (len(delimited[chunk]), 1 << 4 * BITS_PER_CHARACTER)
        )

    counts = map_chunks(count_chunk, len(delimited))
    ngrams = pc.dictionary_encode(pa.array(counts.indices))
    shape = len(delimited), max(1, len(ngrams.dictionary))
    return sp.csr_array((counts.data, ngrams.indices.to_numpy(), counts.indptr), shape)[values.indices.to_numpy()]


def count_char_ngrams_across_columns(columns: list[pa.Array]) -> sp.csr_array:
    """Return each user's `count_char_ngrams`, summed over `columns`."""
    counts, user_count = count_char_ngrams(pa.concat_arrays(columns)), len(columns[0])
    return sum(counts[index * user_count :][:user_count] for index in range(len(columns)))


def compute_idf(counts: sp.csr_array) -> np.ndarray:
    """Return each token's inverse document frequency, log(1 + non-empty rows / document frequency)."""
    document_frequency = np.zeros(counts.shape[1], np.int64)
    np.add.at(document_frequency, counts.indices, 1)  # `bincount` would first copy the indices to int64
    return np.log1p(np.count_nonzero(np.diff(counts.indptr)) / np.maximum(document_frequency, 1)).astype(np.float32)


def compute_tfidf(counts: sp.csr_array, weights: np.ndarray | None = None) -> sp.csr_array:
    """Return L2-normalized rows of `log1p(counts) * weights`. `weights` defaults to `compute_idf(counts)`."""
    weights = compute_idf(counts) if weights is None else weights

    def compute_chunk_tfidf(chunk: slice) -> sp.csr_array:
        rows = counts[chunk]
        rows = keep_top_k_per_row(
            scale_matrix(replace_values(rows, np.log1p(rows.data)), columns=weights), MAX_TOKENS_PER_ROW
        )
        return scale_matrix(rows, 1 / np.sqrt(replace_values(rows, rows.data**2).sum(1)).clip(1e-12))

    return map_chunks(compute_chunk_tfidf, counts.shape[0])
