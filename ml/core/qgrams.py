"""Character q-gram extraction, for JARUA's subwords and the matcher's character n-gram features."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BITS_PER_CHARACTER = 7
"""Bits per ASCII character in a q-gram's code. Codes are left-aligned, so they sort lexicographically."""


def extract_qgrams(texts: pa.Array, lengths: range) -> tuple[np.ndarray, np.ndarray]:
    """Return the row index and code of each q-gram without a space, in text order, for q in `lengths` (at most 4)."""
    texts, max_length = texts.fill_null(""), lengths[-1]
    characters = np.frombuffer(f"{' '.join(texts.to_pylist())}{' ' * max_length}".encode("ascii"), np.uint8)
    row_indices = np.repeat(np.arange(len(texts), dtype=np.int32), pc.binary_length(texts).to_numpy() + 1)
    codes, is_valid = np.zeros(len(row_indices), np.int32), np.ones(len(row_indices), bool)
    table = np.empty((len(row_indices), len(lengths)), np.int32)
    for length in range(1, max_length + 1):
        last_characters = characters[length - 1 :][: len(row_indices)]
        is_valid &= last_characters > ord(" ")
        codes |= last_characters.astype(np.int32) << BITS_PER_CHARACTER * (max_length - length)
        if length in lengths:
            table[:, lengths.index(length)] = codes * is_valid
    return np.repeat(row_indices, np.count_nonzero(table, axis=1)), table[table > 0]
