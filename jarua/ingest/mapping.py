"""Apply a table's column mapping to one batch of records."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.file_types import split_file_name
from jarua.config.inputs import Column, EdgeTable, IdTable, PostTable, ProfileTable, Table
from jarua.ingest.diagnostics import OPTED_OUT_REASON, Diagnostics
from jarua.ingest.ids.aliases import ALIAS_COLUMN, AliasIndex, normalize_ids
from jarua.ingest.parsing import mojibake, values
from jarua.ingest.parsing.null_values import is_null_sentinel
from jarua.ingest.readers import limits
from jarua.ingest.readers.batches import STRING_LIST_TYPE, Batch, ColumnBatch, DocumentBatch
from jarua.ingest.readers.errors import FileParseError
from jarua.storage.location import Location

_EMPTY_ALIAS_INDEX = AliasIndex()


@dataclass
class ScanState:
    """The state of one table scan that each `MappedBatch` reads and updates."""

    table_name: str
    table: Table
    diagnostics: Diagnostics
    alias_indexes: Mapping[str, AliasIndex] = field(default_factory=dict)
    """For each id field, the alias index of its network, which includes the opted-out keys."""
    mapped_row_count: int = 0
    """The count of rows produced by well-formed records."""
    usable_row_count: int = 0
    """The count of mapped rows that were kept, or removed by the opt-out list."""
    present_fields: set[str] = field(default_factory=set)
    """The fields whose column was present in at least one batch."""
    absent_fields: dict[str, list[Column]] = field(default_factory=dict)
    """The fields whose column was absent from at least one batch, with their configured columns."""
    time_parse_counts: Counter[str] = field(default_factory=Counter)
    """Timestamp counts by outcome: "read" (parsed), "unclear" (unparsed) or "impossible" (invalid)."""
    first_unparsed_time_position: str = ""


class MappedBatch:
    """The valid rows of one batch. A record with a list of neighbours is expanded to one row per neighbour."""

    def __init__(self, scan: ScanState, file: Location, batch: Batch) -> None:
        self.scan, self.table, self.file, self.batch = scan, scan.table, file, batch
        self.record_indices = np.arange(len(batch.line_numbers))
        self.ids: dict[str, pa.Array] = {}
        self.source_columns: dict[str, str] = {}
        """For each field that has been read, the first of its configured columns that the batch contains."""
        for name in self.table.id_fields:
            self._add_ids(name)
        if isinstance(self.table, EdgeTable) and self.table.ego:
            self._add_ego_edges()
        scan.diagnostics.read_counts[scan.table_name] += len(self)
        scan.mapped_row_count += len(self)
        # Drop opted-out users first: other quarantined rows are recorded with a file name, which may identify them.
        for name, alias_index in scan.alias_indexes.items():
            if len(alias_index.opted_out_keys):
                is_opted_out = pc.is_in(normalize_ids(self.ids[name]), alias_index.opted_out_keys)
                alias_index.removed_ids.update(self.ids[name].filter(is_opted_out).unique().to_pylist())
                scan.usable_row_count += values.count_true(is_opted_out)
                self.drop_rows(is_opted_out, OPTED_OUT_REASON)
        for path, pattern in self.table.where.items():
            column = Column(column=path, optional=bool(pattern.fullmatch("")))
            cells = values.to_trimmed_text(self.get_cells(f"where.{path}", [column])).to_pylist()
            self.drop_rows(
                pa.array([not pattern.fullmatch(cell or "") for cell in cells], pa.bool_()), f"excluded by {path}"
            )
        for name in self.table.id_fields:
            is_empty = self.ids[name].is_null()
            if (
                isinstance(self.table, IdTable)
                and name not in self._get_missing_fields()
                and values.count_true(is_empty)
            ):
                line_label = self.format_line_labels()[pc.index(is_empty, True).as_py()]
                raise FileParseError(
                    f"{line_label} has no id, so someone might stay in. Fill it in, or remove the row."
                )
            self.drop_rows(is_empty, "empty id")
        scan.usable_row_count += len(self)

    def __len__(self) -> int:
        return len(self.record_indices)

    def format_line_labels(self) -> list[str]:
        """Return each row's position in its file: the line number and, in a workbook, the sheet."""
        sheet = f'sheet "{self.batch.sheet}", ' if isinstance(self.batch, ColumnBatch) and self.batch.sheet else ""
        return [f"{sheet}line {self.batch.line_numbers[index]}" for index in self.record_indices.tolist()]

    def get_cells(self, name: str, columns: list[Column] | None = None) -> pa.Array:
        """Return each row's value of the field `name`, read from `columns` if provided."""
        return self._coalesce_columns(name, getattr(self.table, name) if columns is None else columns).take(
            self.record_indices
        )

    def get_text(self, name: str) -> pa.Array:
        """Return the field `name` as cleaned text, with null for missing values."""
        cells = self.get_cells(name)
        if cells.null_count == len(cells):
            return pa.nulls(len(cells), pa.string())
        return values.clean_text(
            self.repair_mojibake(name, cells), self.table.missing, self.table.kinds.get(name) == "html"
        )

    def parse_numbers(self, name: str) -> tuple[pa.Array, int]:
        """Return the field `name` as float64, with null for invalid values, and the count of non-empty cells."""
        if values.is_numeric((cells := self.get_cells(name)).type) and not self.table.missing:
            numbers = cells.cast(pa.float64(), safe=False)
            return pc.if_else(pc.is_finite(numbers), numbers, None), values.count_true(pc.invert(pc.is_nan(numbers)))
        if (text := self.get_text(name)).null_count == len(text):
            return pa.nulls(len(text), pa.float64()), 0
        decimal = None if values.is_numeric(cells.type) else self.table.decimal
        # The column may have been auto-detected, so an ambiguous number becomes null instead of an error.
        unambiguous = (
            text if decimal else pc.if_else(pc.match_substring_regex(text, r"[,'\pZ]"), values.NULL_STRING, text)
        )
        return values.normalize_numbers(unambiguous, name, decimal).cast(pa.float64()), len(text) - text.null_count

    def repair_mojibake(self, name: str, cells: pa.Array) -> pa.Array:
        """Repair the UTF-8 in `cells` that was decoded as Latin-1, and count the repairs in a warning about `name`."""
        cells, repaired_count = mojibake.repair_mojibake(cells)
        if repaired_count:
            self.scan.diagnostics.value_warning_counts[
                self.scan.table_name, f'values of "{name}" were garbled UTF-8, and are repaired'
            ] += repaired_count
        return cells

    def replace_null_sentinels(self, name: str, text: pa.Array) -> pa.Array:
        """Replace sentinels such as `N/A` in `text` with null, and count them under the field or attribute `name`."""
        is_sentinel = is_null_sentinel(text)
        if sentinel_count := values.count_true(is_sentinel):
            self.scan.diagnostics.null_sentinel_counts[self.scan.table_name][name] += sentinel_count
        return pc.if_else(is_sentinel, values.NULL_STRING, text) if sentinel_count else text

    def parse_times(self) -> pa.Array:
        """Return the `time` field as Unix seconds or null.

        Raise `FileParseError` if the day-month order is ambiguous.
        """
        cells, time_format, time_zone = self.get_cells("time"), self.table.time_format, self.table.time_zone
        if pa.types.is_timestamp(cells.type):
            cells, time_zone = cells.cast(pa.timestamp(cells.type.unit)), None if cells.type.tz else time_zone
        text = values.clean_text(cells, self.table.missing)
        if text.null_count == len(text):
            return pa.nulls(len(text), pa.float64())
        from jarua.ingest.parsing import timestamps  # pandas is slow to load

        seconds, is_unparsed, is_ambiguous = timestamps.parse_timestamps(
            text, None if pa.types.is_temporal(cells.type) else time_format, time_zone
        )
        if is_ambiguous.any():
            raise FileParseError(
                f'{is_ambiguous.sum():,} times in "{format_column_label(self.table.get_columns_by_field()["time"])}" '
                "do not start with the year "
                f"(first: {self.format_line_labels()[is_ambiguous.argmax()]}), and 01/02/2024 could be either of two "
                "days. "
                'Set time_format, such as "%d/%m/%Y %H:%M", or write them as 2024-02-01T13:30.'
            )
        if is_unparsed.any() and not self.scan.first_unparsed_time_position:
            self.scan.first_unparsed_time_position = (
                f"{self.file.uri.rsplit('/', 1)[-1]}, {self.format_line_labels()[is_unparsed.argmax()]}"
            )
        invalid_count, unparsed_count = seconds.null_count - text.null_count, int(is_unparsed.sum())
        self.scan.time_parse_counts.update(
            read=len(text) - seconds.null_count, unclear=unparsed_count, impossible=invalid_count - unparsed_count
        )
        return seconds

    def drop_rows(self, mask: pa.Array, reason: str) -> None:
        """Remove the rows selected by `mask`, and quarantine them under `reason`."""
        is_dropped = mask.to_numpy(zero_copy_only=False)
        if is_dropped.any():
            file_name = self.file.uri.rsplit("/", 1)[-1]
            row_labels = [f"{file_name}:{self.batch.line_numbers[index]}" for index in self.record_indices[is_dropped]]
            self.scan.diagnostics.quarantine_rows(self.scan.table_name, reason, row_labels)
            self._select_rows(np.flatnonzero(~is_dropped))

    def _get_missing_fields(self) -> set[str]:
        """Return the fields whose columns the file lacks. That is a file-level error, not a row-level one."""
        return self.scan.absent_fields.keys() - self.scan.present_fields

    def _get_alias_index(self, name: str) -> AliasIndex:
        """Return the alias index of the id field `name`, or else the scan's first index, or else an empty one."""
        return self.scan.alias_indexes.get(name) or next(iter(self.scan.alias_indexes.values()), _EMPTY_ALIAS_INDEX)

    def _select_rows(self, row_indices: np.ndarray) -> None:
        """Keep the rows at `row_indices`, which may repeat."""
        self.record_indices, self.ids = (
            self.record_indices[row_indices],
            {name: ids.take(row_indices) for name, ids in self.ids.items()},
        )

    def _add_ids(self, name: str) -> None:
        """Parse the id field `name` into `self.ids`, expanding lists to one row per id and resolving aliases."""
        columns = getattr(self.table, name)
        cells = self.get_cells(name)
        if pa.types.is_nested(cells.type):
            lists = values.to_string_lists(cells)
            if isinstance(self.table, EdgeTable | PostTable | IdTable):
                lists = pc.coalesce(self._restore_null_lists(lists, columns), pa.scalar([""], STRING_LIST_TYPE))
                lengths = pc.list_value_length(lists).to_numpy()
                if np.bincount(self.record_indices, lengths).max(initial=0) > limits.MAX_EDGES_PER_RECORD:
                    raise FileParseError(
                        f"one record makes more than {limits.MAX_EDGES_PER_RECORD:,} rows, the limit. Split it."
                    )
                cells = lists.flatten()
                self._select_rows(np.repeat(np.arange(len(self)), lengths))
            elif values.count_true(pc.greater(pc.list_value_length(lists), 1)):
                raise FileParseError(
                    f'"{format_column_label(columns)}" holds several ids in one record. Set `records` to their list.'
                )
        ids = values.replace_with_null(values.to_trimmed_text(cells), self.table.missing)
        values.validate_ids(ids, format_column_label(columns), is_float=False)
        if self._get_alias_index(name).get_ids_by_key(ALIAS_COLUMN) and not isinstance(self.table, ProfileTable):
            resolve_id = self._get_alias_index(name).resolve_id
            ids = pa.array(
                [
                    raw_id if not raw_id or raw_id.isdigit() else resolve_id(raw_id, [ALIAS_COLUMN])
                    for raw_id in ids.to_pylist()
                ],
                pa.string(),
            )
        self.ids[name] = ids
        if all(column.optional for column in columns) and not isinstance(self.table, IdTable):
            self._select_rows(np.flatnonzero(ids.is_valid().to_numpy(zero_copy_only=False)))

    def _restore_null_lists(self, lists: pa.Array, columns: list[Column]) -> pa.Array:
        """Replace empty lists with null in a scalar field or an opt-out list, so that they become rows without an id.

        Applies only to a `DocumentBatch`, which returns an empty list for a null value.
        """
        lengths = pc.list_value_length(lists)
        is_list = values.count_true(pc.greater(lengths, 1)) or any("[]" in c.column or c.split for c in columns)
        if isinstance(self.batch, DocumentBatch) and (not is_list or isinstance(self.table, IdTable)):
            return pc.if_else(pc.equal(lengths, 0), pa.scalar(None, STRING_LIST_TYPE), lists)
        return lists

    def _add_ego_edges(self) -> None:
        """Add an edge from the ego to each distinct user in the batch."""
        egos, row_count = values.to_trimmed_text(self.get_cells("ego")), len(self)
        if egos.null_count < row_count:
            endpoints = pa.concat_arrays([self.ids["src"], self.ids["dst"]])
            rows = pa.table(
                {"src": pa.concat_arrays([egos, egos]), "dst": endpoints, "at": np.tile(self.record_indices, 2)}
            ).drop_null()
            rows = rows.group_by(["src", "dst"], use_threads=False).aggregate([("at", "min")])
            self.record_indices = np.concatenate([self.record_indices, rows["at_min"].to_numpy()])
            self.ids = {end: pa.concat_arrays([ids, *rows[end].chunks]) for end, ids in self.ids.items()}

    def _coalesce_columns(self, name: str, columns: list[Column]) -> pa.Array:
        """Return each record's value in the first of `columns` that it has, and record whether `name` is present."""
        arrays = []
        for column in columns:
            if (constant := self._resolve_constant(name, column)) is not None:
                singleton = _apply_column_transforms(pa.array([constant]), column, self._get_alias_index(name))
                arrays.append(singleton.take(np.zeros(len(self.batch.line_numbers), np.int64)))
            elif (
                cells := self._join_columns(column.join) if column.join else self.batch.get_column(column.column)
            ) is not None:
                arrays.append(
                    _apply_column_transforms(
                        self._validate_and_expand_ids(name, column, cells), column, self._get_alias_index(name)
                    )
                )
            else:
                continue
            self.source_columns.setdefault(name, column.column)
            if isinstance(self.batch, ColumnBatch) and not column.pattern:
                break
        if arrays:
            self.scan.present_fields.add(name)
        elif not all(column.optional for column in columns):
            self.scan.absent_fields[name] = columns
        if len(arrays) > 1:
            return pc.coalesce(*map(values.to_string_lists, arrays))
        return arrays[0] if arrays else pa.nulls(len(self.batch.line_numbers), pa.string())

    def _join_columns(self, columns: list[str]) -> pa.Array | None:
        """Concatenate the text of `columns`. Return None if all are absent, or if a `ColumnBatch` lacks any."""
        arrays = [cells for column in columns if (cells := self.batch.get_column(column)) is not None]
        if not arrays or (isinstance(self.batch, ColumnBatch) and len(arrays) < len(columns)):
            return None
        parts = (values.clean_text(cells, self.table.missing) for cells in arrays)
        return values.join_nonempty([pc.if_else(is_null_sentinel(part), values.NULL_STRING, part) for part in parts])

    def _validate_and_expand_ids(self, name: str, column: Column, cells: pa.Array) -> pa.Array:
        """Validate floating-point ids, and parse list literals in `cells` if the field `name` allows several ids."""
        if pa.types.is_floating(cells.type) and name in (*self.table.id_fields, "id"):
            values.validate_ids(values.to_trimmed_text(cells), column.column, is_float=True)
        allows_lists = name in self.table.id_fields and isinstance(self.table, EdgeTable | IdTable)
        is_literal = column.pattern or column.replace or self.table.exact_ids
        return values.parse_list_literals(cells) if allows_lists and not is_literal else cells

    def _resolve_constant(self, name: str, column: Column) -> str | None:
        """Return the value of `$name`, `$file` or `$owner` for this file, or else `column.value`, which may be None."""
        match column.column:
            case "$name":
                return self.file.uri.rsplit("/", 1)[-1]
            case "$file":
                return split_file_name(self.file.uri)[0]
            case "$owner":
                return self._get_alias_index(name).resolve_file_owner(self.file, column.lookup)
        return column.value


def format_column_label(columns: list[Column]) -> str:
    """Return the name of `columns` for messages: the first that is not a `$` variable, or else the first."""
    names = [column.column or " and ".join(column.join) for column in columns]
    return next((name for name in names if not name.startswith("$")), names[0])


def _apply_column_transforms(cells: pa.Array, column: Column, alias_index: AliasIndex) -> pa.Array:
    """Apply the `replace`, `split`, `pattern` and `lookup` options of `column` to `cells`."""
    if not (column.split or column.pattern or column.lookup or column.replace):
        return cells

    def transform_cell(texts: list[str]) -> list[str] | None:
        for pattern, replacement in column.replace.items():
            texts = [pattern.sub(replacement.replace("\\", r"\\"), text) for text in texts]
        texts = [part.strip() for text in texts for part in (text.split(column.split) if column.split else [text])]
        if column.pattern:
            template = column.template or (r"\1" if column.pattern.groups else r"\g<0>")
            texts = [match.expand(template) for match in map(column.pattern.search, texts) if match]
            if not texts:
                return None
        texts = [text for text in texts if text or not column.split]
        return [alias_index.resolve_id(text, column.lookup) for text in texts] if column.lookup else texts

    return pa.array(
        [cell and transform_cell(cell) for cell in values.to_string_lists(cells).to_pylist()], STRING_LIST_TYPE
    )
