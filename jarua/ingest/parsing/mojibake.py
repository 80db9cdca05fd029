"""Repairs mojibake: UTF-8 text that was decoded as Latin-1 or Windows-1252, such as `JosÃ©` for `José`."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_MOJIBAKE_PATTERN = "[\xc2-\xf4][\x80-\xbf\u0152-\u0192\u02c6\u02dc\u2013-\u203a\u20ac\u2122]"
"""A UTF-8 lead byte and a continuation byte, decoded as Latin-1 or Windows-1252."""


def repair_text(text: str) -> str:
    """Return `text` with its mojibake decoded."""
    if not re.search(_MOJIBAKE_PATTERN, text):
        return text
    import ftfy

    return ftfy.fix_encoding(text)


def repair_mojibake(cells: pa.Array) -> tuple[pa.Array, int]:
    """Return the repaired `cells` (strings or lists of strings) and the count of changed strings.

    Call this before trimming, since some continuation bytes decode to whitespace.
    """
    if cells.type == pa.list_(pa.string()):
        texts, changed_count = repair_mojibake(cells.values)
        if not changed_count:
            return cells, 0
        return pa.ListArray.from_arrays(cells.offsets.to_numpy(), texts, mask=cells.is_null()), changed_count
    if cells.type != pa.string() or pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells, 0
    if not len(
        suspects := cells.filter(is_suspect := pc.match_substring_regex(cells, _MOJIBAKE_PATTERN).fill_null(False))
    ):
        return cells, 0
    repaired = pa.array(map(repair_text, suspects.to_pylist()), pa.string())
    return pc.replace_with_mask(cells, is_suspect, repaired), pc.sum(pc.not_equal(repaired, suspects)).as_py()
