"""Read a table's files through its column mapping, and record row counts, errors and warnings."""

import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from compression.zstd import ZstdError
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa

from jarua.config.file_types import split_file_name
from jarua.config.inputs import IdTable, ProfileTable, Table, normalize_column_name
from jarua.errors import Refusal, format_suggestion
from jarua.ingest.diagnostics import OPTED_OUT_REASON, format_truncated_list
from jarua.ingest.mapping import MappedBatch, ScanState, format_column_label
from jarua.ingest.readers import documents, files, limits
from jarua.ingest.readers.batches import ColumnBatch, DocumentBatch, MalformedRow, SkippedContent
from jarua.ingest.readers.errors import FileParseError
from jarua.ingest.readers.prefetch import ReaderItem, read_files
from jarua.storage.location import Location

_MAX_REPORTED_ERRORS = 10
_MAX_UNPARSED_TIME_FRACTION = 0.05
_DELIMITED_FILE_TYPES = {"csv", "edges"}
_HEADER_FILE_TYPES = _DELIMITED_FILE_TYPES | {"xlsx"}
_FILE_TYPES_BY_OPTION = {
    **dict.fromkeys(["separator", "quoted", "escape"], _DELIMITED_FILE_TYPES),
    **dict.fromkeys(["header", "ragged"], _HEADER_FILE_TYPES),
    "adjacency": _HEADER_FILE_TYPES | {"json", "jsonl"},
    "sheet": {"xlsx"},
}
"""The table options that apply only to some file types, with those types."""


@dataclass
class TableScan(ScanState):
    """One pass over a table's files. An invalid file adds an error to `diagnostics`, and the scan continues."""

    seen_columns: dict[str, None] = field(default_factory=dict)
    """The files' column names, as an ordered set."""
    skipped_content_counts: Counter[str] = field(default_factory=Counter)
    """The count of files with skipped content, by description of that content."""

    def map_batches[T](self, convert: Callable[[MappedBatch], T]) -> Iterator[T]:
        """Yield `convert(batch)` for each mapped batch, then add the table's errors and warnings to `diagnostics`."""
        try:
            paths = files.find_files(self.table, skipped := list[Location]())
        except Refusal as error:
            self.diagnostics.errors += error.errors
            return
        errors = []
        for file, items in zip(paths, read_files(paths, self.table), strict=True):
            try:
                yield from self._scan_file(file, items, convert)
            except _READ_EXCEPTIONS as error:
                errors.append(f"{file}: {_format_read_error(error, self.table)}")
        path_label = ", ".join(self.table.path)
        errors += (f"{path_label}: {message}" for message in self._find_table_errors(paths))
        self.diagnostics.warnings += (f"{self.table_name}: {warning}" for warning in self._format_warnings(skipped))
        if not errors and (missing_column_error := self._format_missing_column_error()):
            errors.append(f"{path_label}: {missing_column_error}")
        elif not errors and not self.usable_row_count:
            if self.mapped_row_count:
                reasons = ", ".join(self.diagnostics.quarantine_counts[self.table_name])
                errors.append(
                    f"{path_label}: none of its {self.mapped_row_count:,} rows can be used ({reasons}). Check "
                    f"{self.table_name}."
                )
            else:
                self.diagnostics.warnings.append(f"{self.table_name}: one of its tables holds no rows.")
        self.diagnostics.errors += errors[:_MAX_REPORTED_ERRORS]
        if len(errors) > _MAX_REPORTED_ERRORS:
            self.diagnostics.errors.append(
                f"{path_label}: {len(errors) - _MAX_REPORTED_ERRORS:,} more files have errors."
            )

    def _find_table_errors(self, paths: list[Location]) -> Iterator[str]:
        """Yield errors for options that apply to no file in `paths`, and for too many unparsed timestamps."""
        file_types = {self.table.file_type or split_file_name(file.uri)[1] for file in paths}
        for name, field_info in type(self.table).model_fields.items():
            if (
                name in _FILE_TYPES_BY_OPTION
                and getattr(self.table, name) != field_info.default
                and not file_types & _FILE_TYPES_BY_OPTION[name]
            ):
                yield f"`{name}` would have no effect on this type of file. Remove it."
        unparsed_count, max_unparsed = (
            self.time_parse_counts["unclear"],
            max(1, _MAX_UNPARSED_TIME_FRACTION * self.time_parse_counts.total()),
        )
        if unparsed_count > min(max_unparsed, self.time_parse_counts["read"]):
            yield (
                f"{unparsed_count:,} of {self.time_parse_counts.total():,} times cannot be read (first: "
                f"{self.first_unparsed_time_position}). "
                'Set time_format to their form, such as "%d/%m/%Y %H:%M", or list a placeholder under `missing`.'
            )

    def _format_warnings(self, skipped: list[Location]) -> Iterator[str]:
        """Yield warnings about `skipped` files, skipped content and invalid timestamps."""
        if skipped:  # a file name may identify a user, so report only its extension
            extensions = {
                match[0] if (match := re.search(r"\.\w{1,9}$", file.uri)) else "no ending" for file in skipped
            }
            yield f"{len(skipped):,} files of no known type were skipped: {format_truncated_list(sorted(extensions))}."
        yield from (
            f"not read, in {count:,} of its files: {description}."
            for description, count in self.skipped_content_counts.items()
        )
        if invalid_count := self.time_parse_counts["unclear"] + self.time_parse_counts["impossible"]:
            yield f"{invalid_count:,} times are impossible or cannot be read, and count as missing."

    def _scan_file[T](
        self, file: Location, items: Iterator[ReaderItem], convert: Callable[[MappedBatch], T]
    ) -> Iterator[T]:
        """Yield `convert(batch)` for each batch of `file`, and quarantine its malformed and caption rows."""
        parsed_count, malformed_lines, caption_lines = 0, list[int](), list[int]()
        initial_read_count, initial_opted_out_count = (
            self.diagnostics.read_counts[self.table_name],
            self.diagnostics.quarantine_counts[self.table_name][OPTED_OUT_REASON],
        )
        available_fields: set[str] = set()
        for batch in items:
            if isinstance(batch, SkippedContent):
                if isinstance(self.table, IdTable):
                    raise FileParseError(f"holds {batch.description}, which may be ids. Save the list as CSV.")
                self.skipped_content_counts[batch.description] += 1
                continue
            if isinstance(batch, MalformedRow):
                (caption_lines if batch.is_caption else malformed_lines).append(batch.line_number)
                if len(malformed_lines) > 100_000 + parsed_count:
                    break
                continue
            # Tabular rows all have the same columns, and every row of an opt-out list needs an id.
            if is_validated_per_batch := isinstance(batch, ColumnBatch) or isinstance(self.table, IdTable):
                self.present_fields, self.absent_fields, self.seen_columns = set(), {}, {}
            names = batch.get_column_names() + sorted(batch.skipped_paths if isinstance(batch, DocumentBatch) else ())
            self.seen_columns |= dict.fromkeys(names)
            available_fields.update(names)
            result = convert(MappedBatch(self, file, batch))
            if is_validated_per_batch and (
                missing_column_error := self._format_missing_column_error(
                    may_lack_header=split_file_name(file.uri)[1] in _HEADER_FILE_TYPES
                )
            ):
                raise FileParseError(missing_column_error)
            parsed_count += len(batch.line_numbers)
            yield result
        if len(malformed_lines) > (
            0 if isinstance(self.table, IdTable) else parsed_count
        ):  # an opt-out list allows none
            raise FileParseError(
                f"{len(malformed_lines):,} rows are malformed (first: line {malformed_lines[0]}), and "
                f"{parsed_count:,} are not. "
                "Check the separator, the quotes and the file's type; an id with a space needs CSV."
            )
        if (
            isinstance(self.table, IdTable)
            and self.table.id == IdTable.model_fields["id"].default
            and "2" in available_fields
        ):
            raise FileParseError(
                "has several ids in a row, and no header. Write one id a line, or set `id` to its column."
            )
        self.diagnostics.record_field_usage(
            self.table_name, file, frozenset(available_fields), self._used_fields or frozenset(available_fields)
        )
        # A file that contains only an opted-out user's rows may be named after that user.
        is_fully_opted_out = (
            self.diagnostics.quarantine_counts[self.table_name][OPTED_OUT_REASON] - initial_opted_out_count
            == self.diagnostics.read_counts[self.table_name] - initial_read_count
            > 0
        )
        for reason, lines in ("malformed", malformed_lines), ("title or total", caption_lines):
            self.diagnostics.read_counts[self.table_name] += len(lines)
            row_labels = [f"{file.uri.rsplit('/', 1)[-1]}:{line}" for line in lines]
            self.diagnostics.quarantine_rows(
                self.table_name, OPTED_OUT_REASON if is_fully_opted_out else reason, row_labels
            )

    @cached_property
    def _used_fields(self) -> frozenset[str]:
        """The fields that the job references, or an empty set if it uses all fields."""
        required_paths = documents.get_required_paths(self.table)
        return frozenset([*required_paths, *getattr(self.table, "ignore", ())] if required_paths else ())

    def _format_missing_column_error(self, may_lack_header: bool = False) -> str:
        """Return an error that names the required columns that no batch had, or "" if there are none."""
        missing_fields = {
            name: columns for name, columns in self.absent_fields.items() if name not in self.present_fields
        }
        if not missing_fields:
            return ""
        labels = {name: format_column_label(columns) for name, columns in missing_fields.items()}
        column_list = ", ".join(repr(name[:40]) for name in list(self.seen_columns)[:40]) or "none"
        suggestions = "".join(
            format_suggestion(normalize_column_name(name), self.seen_columns) for name in labels.values()
        )
        setting_names = " and ".join(f"{self.table_name}.{name}" for name in missing_fields)
        hint = (
            " A list of one user's friends takes `src: $owner` and `dst: 1`."
            if list(self.seen_columns) == ["1"]
            else ""
        )
        hint += (
            " In a page of users, set `records` too."
            if isinstance(self.table, ProfileTable) and "." in column_list
            else ""
        )
        if may_lack_header and len(self.table.id_fields) == 2 and self.table.header and "1" not in self.seen_columns:
            hint += f" If the first row is no header, set `header: false` in {self.table_name} instead."
        expected = " or ".join(f'"{name}"' for name in labels.values())
        return (
            f"has no column {expected}. Columns found: {column_list}.{suggestions} "
            f"Set {setting_names} to the right column.{hint}"
        )


_READ_EXCEPTIONS = (
    *(FileParseError, UnicodeError, RecursionError, OSError, pa.ArrowException, ParseError, BadZipFile),
    *(EOFError, zlib.error, lzma.LZMAError, ZstdError),
)


def _format_read_error(error: Exception, table: Table) -> str:
    """Return the user-facing message for `error`, raised while reading a file of `table`."""
    if isinstance(error, FileParseError):
        return str(error)
    if isinstance(error, UnicodeError):
        return f"holds bytes that are not {table.encoding} text. Save it again, as UTF-8."
    if isinstance(error, RecursionError):
        return limits.NESTING_DEPTH_MESSAGE
    detail = str(error).partition("\n")[0][:200]
    return f"cannot be read ({detail}). Check that it is complete, and of the type that its name says."
