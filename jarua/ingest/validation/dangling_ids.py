"""Analyse dangling ids, which occur in relations or posts but have no profile.

Most are users outside the crawl, but some result from parsing errors.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.inputs import Network
from jarua.ingest.ids.aliases import normalize_ids, to_string_array
from jarua.ingest.ids.corruption import diagnose_id_corruption
from jarua.ingest.parsing.null_values import NULL_ID_PATTERN
from jarua.ingest.parsing.values import count_true, format_id_examples

_LIST_DELIMITERS = " \t,;:|/[]{}()'\"，、；"
"""The characters that separate or enclose the items of a list."""
_HEADER_NAME_PATTERN = r"(?i)^(src|dst|source|target|from|to|id|user|friend|follow(er|ee|ed|ing))([ _]?(id|name))?$"
_MIN_ROW_COUNT = 3
"""A dangling id in fewer rows is not treated as a hub, and may be a real user named `NA`."""
EXACT_IDS_HINT = "If the ids are right as they are, set `exact_ids: true`."


@dataclass
class DanglingIds:
    """The dangling `ids` of one network, with heuristics that detect id variants and parsing errors."""

    network: Network
    profile_ids: pa.Array
    """The ids that have a profile."""
    ids: pa.Array
    row_counts: pa.Array
    """The count of rows that reference each of `ids`."""
    relations: pa.Table
    """The `src` and `dst` of all of the network's relations."""

    def find_id_variants(self) -> dict[str, str]:
        """Map each dangling id that differs from another id only in case, `@` or `.0` to its canonical form.

        That is the profile id if there is one, and otherwise the most frequent variant.
        """
        order = pc.sort_indices(
            pa.table({"n": self.row_counts, "id": self.ids}), [("n", "descending"), ("id", "ascending")]
        )
        all_ids = pa.concat_arrays([self.profile_ids.sort(), self.ids.take(order)])
        keys = normalize_ids(all_ids)
        canonical_ids = all_ids.take(pc.index_in(keys[len(self.profile_ids) :], keys))
        pairs = pa.table({"id": all_ids[len(self.profile_ids) :], "first": canonical_ids})
        pairs = pairs.filter(pc.field("id") != pc.field("first"))
        return dict(zip(pairs["id"].to_pylist(), pairs["first"].to_pylist(), strict=True))

    def can_merge_variants(self, variants: dict[str, str]) -> bool:
        """Return whether `variants` can be merged safely.

        They can if no two profile ids normalize to the same key, if a table sets `exact_ids: false`, or if no variant
        differs only in case (`4.0` is always `4`).
        """
        is_case_insensitive = 0 < len(self.profile_ids) == len(normalize_ids(self.profile_ids).unique())
        is_merge_requested = any(table.exact_ids is False for table in (*self.network.relations, *self.network.posts))
        return (
            is_case_insensitive
            or is_merge_requested
            or all(variant.lower() != canonical_id.lower() for variant, canonical_id in variants.items())
        )

    def find_parsing_errors(self, handles: pa.Array) -> Iterator[str]:
        """Yield a cause and a fix for each type of parsing error detected.

        `handles` has the users' normalized handles.
        """
        if len(lists := self._find_unsplit_lists()):
            yield (
                f"{len(lists):,} ids look like lists of ids (such as {format_id_examples(lists)}). Give their column "
                "a `split`."
            )
        if header_names := self._find_header_row():
            yield (
                f"{format_id_examples(header_names)} look like a header, not users. Remove that row, or name the "
                "columns in the job."
            )
        if len(self.profile_ids) and len(sentinels := self._find_null_sentinels()):
            yield (
                f"{format_id_examples(sentinels)} has no profile and looks like a placeholder. List it under `missing`."
            )
        elif hub := self._find_implausible_hub():
            yield (
                f"{format_id_examples([hub])} has no profile but is in most relations, as a label, a placeholder or "
                "the directory "
                "of a list that is not named after its owner would be."
            )
        non_numeric_ids = self.ids.filter(pc.invert(pc.ascii_is_decimal(self.ids)))
        if (
            len(handle_ids := non_numeric_ids.filter(pc.is_in(normalize_ids(non_numeric_ids), handles)))
            > len(non_numeric_ids) / 2
        ):
            yield (
                f"{len(handle_ids):,} ids have no profile, but are users' handles. Add `lookup` with the handles' "
                "column."
            )
        corrupted_ids, cause = diagnose_id_corruption(self.ids, self.profile_ids)
        if len(corrupted_ids) > max(1, len(self.ids) / 2):
            yield f"{len(self.ids):,} ids have no profile (such as {format_id_examples(corrupted_ids)}). {cause}"

    def _find_null_sentinels(self) -> pa.Array:
        """Return the likely null sentinels. Each needs `_MIN_ROW_COUNT` rows, or one if all other ids are numeric."""
        is_sentinel = pc.match_substring_regex(self.ids, NULL_ID_PATTERN)
        other_ids = pa.concat_arrays([self.profile_ids, self.ids.filter(pc.invert(is_sentinel))])
        min_row_count = 1 if pc.all(pc.ascii_is_decimal(other_ids)).as_py() else _MIN_ROW_COUNT
        return self.ids.filter(pc.and_(is_sentinel, pc.greater_equal(self.row_counts, min_row_count)))

    def _find_unsplit_lists(self) -> pa.Array:
        """Return the ids that split into other ids at delimiters that no profile id contains."""
        delimited_ids = _filter_by_pattern(self.ids, f"[{re.escape(_LIST_DELIMITERS)}]")
        delimiters = "".join(
            delimiter
            for delimiter in _LIST_DELIMITERS
            if len(delimited_ids) and not count_true(pc.match_substring(self.profile_ids, delimiter))
        )
        if not delimiters or not len(
            delimited_ids := _filter_by_pattern(delimited_ids, delimiter := f"[{re.escape(delimiters)}]+")
        ):
            return to_string_array()
        parts = pc.split_pattern_regex(
            pc.replace_substring_regex(delimited_ids, f"^{delimiter}|{delimiter}$", ""), delimiter
        )
        is_existing_id = pc.is_in(parts.flatten(), pa.concat_arrays([self.profile_ids, self.ids]))
        is_user = pc.is_in(parts.flatten(), self.profile_ids)
        table = pa.table({"at": pc.list_parent_indices(parts), "known": is_existing_id, "user": is_user})
        matches = table.group_by("at", use_threads=False).aggregate([("known", "all"), ("user", "any")])
        # A few names, such as AC/DC, split into other dangling ids by coincidence.
        is_majority = count_true(matches["known_all"]) > len(delimited_ids) / 2
        is_list = pc.or_(matches["user_any"], pc.and_(matches["known_all"], is_majority))
        return delimited_ids.take(matches["at"].filter(is_list).combine_chunks())

    def _find_header_row(self) -> list[str]:
        """Return two dangling ids that look like a header row, or an empty list.

        They are related only to each other, and are typical column names or the only non-numeric ids.
        """
        non_numeric_ids = self.ids.filter(pc.invert(pc.ascii_is_decimal(self.ids)))
        are_others_numeric = len(non_numeric_ids) == 2 < len(self.ids) + len(
            self.profile_ids
        ) and _is_pattern_matched_by_all(self.profile_ids, r"^\d+$")
        if (
            len(
                suspects := non_numeric_ids
                if are_others_numeric
                else _filter_by_pattern(non_numeric_ids, _HEADER_NAME_PATTERN)
            )
            < 2
        ):
            return []
        suspect_relations = self.relations.filter(pc.field("src").isin(suspects) | pc.field("dst").isin(suspects))
        pairs = set(zip(suspect_relations["src"].to_pylist(), suspect_relations["dst"].to_pylist(), strict=True))
        degrees = Counter(end for pair in pairs for end in pair)
        degree_one_ids = {name for name in suspects.to_pylist() if degrees[name] == 1}
        return next((list(pair) for pair in sorted(pairs) if degree_one_ids.issuperset(pair)), [])

    def _find_implausible_hub(self) -> str | None:
        """Return the dangling id, if any, that is in too many relations to be a plausible user."""
        if not len(self.profile_ids):
            return None
        max_row_count, relation_count = pc.max(self.row_counts).as_py(), len(self.relations)
        hub = self.ids[pc.index(self.row_counts, max_row_count).as_py()].as_py()
        columns = [column for table in self.network.relations for column in table.list_columns()]
        if any(column.column.startswith("$") or column.pattern or column.value for column in columns):
            # A list's owner is in all its rows, but if every profile id contains `@`, a word without one is no owner.
            return (
                hub
                if max_row_count == relation_count
                and not re.search(r"@|^\d+$", hub)
                and _is_pattern_matched_by_all(self.profile_ids, "@")
                else None
            )
        has_different_format = not re.search(r"\d", hub) and _is_pattern_matched_by_all(self.profile_ids, r"\d")
        is_dominant = relation_count >= max_row_count > relation_count * (0.5 if has_different_format else 0.9)
        return hub if is_dominant and max_row_count >= max(_MIN_ROW_COUNT, len(self.profile_ids) / 2) else None


def _filter_by_pattern(ids: pa.Array, pattern: str) -> pa.Array:
    return ids.filter(pc.match_substring_regex(ids, pattern))


def _is_pattern_matched_by_all(ids: pa.Array, pattern: str) -> bool:
    return count_true(pc.match_substring_regex(ids, pattern)) == len(ids)
