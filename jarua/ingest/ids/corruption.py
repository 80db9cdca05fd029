"""Diagnose unknown ids that are corrupted user ids: changed case, spreadsheet rounding or lost leading zeros."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from jarua.ingest.ids.aliases import normalize_ids
from jarua.ingest.parsing import values


def _truncate_long_ids(ids: pa.Array) -> pa.Array:
    """Return the first 14 digits and the length of each id of 16 or more digits, and null for other ids.

    Both are unchanged when the 15th digit is rounded or truncated.
    """
    long_ids = pc.if_else(pc.match_substring_regex(ids, r"^\d{16,}$"), ids, values.NULL_STRING)
    return pc.binary_join_element_wise(
        pc.utf8_slice_codeunits(long_ids, 0, 14), pc.utf8_length(long_ids).cast("string"), " "
    )


_CORRUPTION_RULES: list[tuple[str, Callable[[pa.Array], pa.Array], str]] = [
    (
        "",
        normalize_ids,
        "once case and a leading @ are ignored. Add `lookup: id` to the column, or write them identically",
    ),
    (
        r"^\d{15}0+$",
        _truncate_long_ids,
        "but for being rounded to 15 digits, as by a spreadsheet. Export them again, as text",
    ),
    (r"^\d+$", lambda ids: pc.ascii_ltrim(ids, "0"), "but for leading zeros. Export them again, as text"),
]


def diagnose_id_corruption(unknown_ids: pa.Array, user_ids: pa.Array) -> tuple[pa.Array, str]:
    """Return the largest subset of `unknown_ids` that one corruption of `user_ids` explains, and a message about it."""
    diagnoses = []
    for pattern, normalize, cause in _CORRUPTION_RULES:
        suspects = unknown_ids.filter(pc.match_substring_regex(unknown_ids, pattern))
        matched = (
            suspects.filter(pc.is_in(normalize(suspects), normalize(user_ids).drop_null()))
            if len(suspects)
            else suspects
        )
        diagnoses.append(
            (matched, f"{'All ' * (len(matched) == len(unknown_ids))}{len(matched):,} fit a user's id {cause}.")
        )
    return max(diagnoses, key=lambda diagnosis: len(diagnosis[0]))
