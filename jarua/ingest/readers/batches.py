"""Batches of tabular or nested records, with one interface for accessing a column by name or dotted path."""

import ast
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from jarua.config.inputs import as_list, normalize_column_name
from jarua.ingest.readers import limits
from jarua.ingest.readers.errors import FileParseError

STRING_LIST_TYPE = pa.list_(pa.string())
JSON_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
"""Decodes numbers as strings, so that no numeric id is rounded."""
_UNNAMED_COLUMN_PATTERN = re.compile(r"|unnamed:_\d+|_index_level_\d+_")
_LIST_ITEM_PATTERN = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*"""
_NUMPY_LIST_PATTERN = re.compile(rf"\[\s*(?:{_LIST_ITEM_PATTERN})(?:\s+(?:{_LIST_ITEM_PATTERN}))+\s*\]")
FlatRecord = dict[str, list[str]]


@dataclass(frozen=True)
class MalformedRow:
    """A row that could not be parsed, or that is not a record."""

    line_number: int
    is_caption: bool = False
    """Whether the row is a title above the records or a total below them."""


@dataclass(frozen=True)
class SkippedContent:
    """A part of a file that is not read. `description` follows the table's name in a warning."""

    description: str


@dataclass(frozen=True)
class ColumnBatch:
    """Rows of a table, by column. `line_numbers` contains each row's position in its file."""

    columns: dict[str, pa.Array]
    line_numbers: Sequence[int]
    sheet: str = ""
    """The worksheet's name. Empty unless several worksheets are read."""

    @classmethod
    def from_arrays(cls, header: Sequence[str], arrays: Sequence[pa.Array], line_numbers: Sequence[int]) -> ColumnBatch:
        """Create a batch with normalized column names. Unnamed columns are dropped, and duplicates are an error."""
        limits.validate_column_count(len(header))
        columns = {}
        for name, array in zip(map(normalize_column_name, header), arrays, strict=True):
            if name in columns:
                raise FileParseError(f'has two columns named "{name}". Rename or remove one.')
            if not _UNNAMED_COLUMN_PATTERN.fullmatch(name):
                columns[name] = array
        return cls(columns, line_numbers)

    def get_column_names(self) -> list[str]:
        return list(self.columns)

    def get_column(self, path: str) -> pa.Array | None:
        """Return the column named `path`, or the values at `path` in a column of nested cells, or None if absent."""
        key = normalize_column_name(path)
        column = self.columns.get(key)
        if column is not None and not (path.endswith("[]") and pa.types.is_string(column.type)):
            return column
        for name in list_path_prefixes(key)[::-1]:
            if name in self.columns:
                cells = self.columns[name].to_pylist(maps_as_pydicts="lossy")
                return DocumentBatch(
                    [flatten_record({name: parse_nested_cell(cell)}) for cell in cells], self.line_numbers
                ).get_column(key)
        return None

    def add_constant_columns(self, constants: Mapping[str, str]) -> ColumnBatch:
        """Return a copy with a column for each item of `constants`. Existing columns take precedence."""
        constant_columns = {
            normalize_column_name(name): pa.repeat(value, len(self.line_numbers)) for name, value in constants.items()
        }
        return replace(self, columns=constant_columns | self.columns)

    def select_nested_columns(self, paths: Sequence[str]) -> ColumnBatch:
        """Return the columns under the first matching prefix in `paths`, with it removed, or `self` if none matches.

        In a flattened export, the nested record `author` is stored as the columns `author.id`, `author.name` and so on.
        """
        for prefix in (f"{normalize_column_name(path)}." for path in paths):
            if nested := {
                name.removeprefix(prefix): column for name, column in self.columns.items() if name.startswith(prefix)
            }:
                return replace(self, columns=nested)
        return self


@dataclass(frozen=True)
class DocumentBatch:
    """Nested records, each flattened to a mapping from dotted path to values."""

    records: list[FlatRecord]
    line_numbers: Sequence[int]
    skipped_paths: set[str] = field(default_factory=set)
    """The paths that were skipped because the table mapping does not use them."""

    def add_constant_columns(self, constants: Mapping[str, str]) -> DocumentBatch:
        """Return a batch with `constants` added to each record. Existing fields take precedence."""
        constant_fields = {normalize_column_name(name): [value] for name, value in constants.items()}
        return replace(self, records=[constant_fields | record for record in self.records]) if constant_fields else self

    def get_column_names(self) -> list[str]:
        """Return the distinct paths of all records, in order of first occurrence."""
        names = list(dict.fromkeys(name for record in self.records for name in record))
        limits.validate_column_count(len(names))
        return names

    def get_column(self, path: str) -> pa.Array | None:
        """Return each record's list of values at `path`, or None if no record has that path."""
        key = normalize_column_name(path)
        values = [record.get(key) for record in self.records]
        for parent in list_path_prefixes(key)[:-1]:  # a path into an empty list is empty, not absent
            values = [
                [] if record.get(parent) == [] else value for record, value in zip(self.records, values, strict=True)
            ]
        if values.count(None) == len(values):
            return None
        try:
            return pa.array(values, STRING_LIST_TYPE)
        except UnicodeEncodeError:  # JSON can encode an unpaired surrogate and UTF-8 cannot, so keep it escaped
            escaped = (
                texts and [text.encode(errors="backslashreplace").decode() for text in texts] for texts in values
            )
            return pa.array(escaped, STRING_LIST_TYPE)


Batch = ColumnBatch | DocumentBatch


def list_path_prefixes(key: str) -> list[str]:
    """Return the prefixes of the dotted path `key`: `a`, `a.b` and `a.b.c` for `a.b.c`."""
    return [key[: match.start()] for match in re.finditer(r"\.|$", key)]


def flatten_record(
    record: Any, required_paths: Collection[str] | None = None, skipped_paths: set[str] | None = None
) -> FlatRecord:
    """Return the strings in `record` by dotted path.

    Lists add no path component, so an object and a list of objects have the same paths. If `required_paths` is not
    None, other paths are omitted and added to `skipped_paths`.
    """
    flat: FlatRecord = {}

    def visit_value(value: Any, path: str, depth: int) -> None:
        if isinstance(value, str):
            flat.setdefault(path, []).append(value)
        elif depth > limits.MAX_NESTING_DEPTH:
            raise FileParseError(limits.NESTING_DEPTH_MESSAGE)
        elif isinstance(value, dict):
            for key, child in value.items():
                child_path = f"{path}.{normalize_column_name(str(key))}" if path else normalize_column_name(str(key))
                if required_paths is None or child_path in required_paths:
                    visit_value(child, child_path, depth + 1)
                elif skipped_paths is not None:
                    skipped_paths.add(child_path)
        elif isinstance(value, list | tuple | set):
            if not value:
                flat.setdefault(path, [])
            for child in value:
                visit_value("nan" if child != child else child, path, depth + 1)
        elif value is None or value != value:
            flat.setdefault(path, [])
        else:
            visit_value(str(value).lower() if isinstance(value, bool) else str(value), path, depth)

    if not isinstance(record, dict):  # a scalar id, or a list such as a pair of ids
        record = {str(position): value for position, value in enumerate(as_list(record), 1)}
    visit_value(record, "", 0)
    return flat


def extract_records(document: Any, paths: Sequence[str]) -> list[Any]:
    """Return the records at `paths` in `document`, or `document` itself if no path matches an object or a list."""
    if isinstance(document, list) and all(
        isinstance(item, dict) for item in document
    ):  # a list of objects, nested in an array of pages
        return [record for item in document for record in extract_records(item, paths)]
    matches = [
        value
        for path in paths
        for value in _resolve_path(normalize_column_name(path).split("."), document)
        if isinstance(value, dict | list)
    ]
    return [record for value in matches for record in as_list(value)] if matches else [document]


def _resolve_path(components: list[str], value: Any) -> Iterator[Any]:
    """Yield the values at the path `components` in `value`. `*` matches any key.

    A final `*` yields one record for each key, with the key in `$key` and a non-object value in `$value`.
    """
    if not components:
        yield value
        return
    for container in as_list(value):
        for key, child in container.items() if isinstance(container, dict) else ():
            if components == ["*"]:
                yield {"$key": key} | (child if isinstance(child, dict) else {"$value": child})
            elif components[0] in ("*", normalize_column_name(key)):
                yield from _resolve_path(components[1:], child)


def parse_nested_cell(cell: Any) -> Any:
    """Parse a `cell` that contains a list or object as JSON, or as the Python or NumPy repr that pandas writes.

    Other cells are returned unchanged, or as None if falsy. Raise `FileParseError` for an invalid or truncated literal.
    """
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")):
        return cell or None
    text = cell.strip()
    if _NUMPY_LIST_PATTERN.fullmatch(text):  # without commas, Python would concatenate adjacent strings
        text = f"[{', '.join(re.findall(_LIST_ITEM_PATTERN, text))}]"
    for parse in JSON_DECODER.decode, ast.literal_eval:
        try:
            value = parse(text)
        except ValueError, SyntaxError, TypeError:
            continue
        if ... not in as_list(value):  # an ellipsis indicates a truncated repr
            return value
    raise FileParseError("a cell starts like a list but is not valid JSON. Repair it, or read the column with `split`.")
