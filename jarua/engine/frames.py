"""The interface between transforms and engines: SQL queries, and functions over Arrow record batches.

A transform is written once, in the subset of Spark SQL that the embedded engine supports. Queries are template strings:

    sql(t"SELECT user, raw FROM {texts} WHERE attribute IN {names}")

An interpolated `Frame` renders as its table name, and a nested template as its SQL. Any other value renders as a
literal, and is never parsed as SQL. Quote column names with backticks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from string.templatelib import Template
from typing import Any, ClassVar

import pyarrow as pa

from jarua.schemas.types import EngineName
from jarua.storage.location import Location

type BatchFunction = Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]
"""Maps a subset of a frame's batches to output batches. It may be pickled and run in other processes."""


class Frame(ABC):
    """A lazy, unordered table. It is recomputed at each use, unless it is the result of `cache`."""

    engine: Engine
    name: str
    """The table or view name in the engine's SQL."""

    @abstractmethod
    def map_batches(self, function: BatchFunction, schema: pa.Schema) -> Frame:
        """Return the result of applying `function` to the rows. The output batches must have `schema`."""

    @abstractmethod
    def cache(self) -> Frame:
        """Return a frame with the same rows that is computed only once."""

    @abstractmethod
    def add_row_index(self, *sort_columns: str) -> Frame:
        """Return the cached rows with a column `number`: their 0-based index when sorted by `sort_columns`.

        The sort key must be unique and contain no null.
        """

    @abstractmethod
    def collect(self) -> pa.Table:
        """Load all rows into this process. Use it only for results that are small for any input."""

    @abstractmethod
    def write_parquet(self, location: Location, schema: pa.Schema) -> None:
        """Write the columns of `schema` to the directory `location`, as one or more Parquet shards."""

    def collect_rows(self) -> list[dict[str, Any]]:
        """Return the result of `collect` as one dict per row."""
        return list(self.collect().to_pylist())


class Engine(ABC):
    """A query engine. It is open for one step, and its frames are valid only while it is open."""

    name: ClassVar[EngineName]

    @abstractmethod
    def read_parquet(self, location: Location, schema: pa.Schema) -> Frame:
        """Return the columns of `schema` from `location`, a Parquet file or a directory of shards."""

    @abstractmethod
    def from_arrow(self, table: pa.Table) -> Frame:
        """Return a frame of the small in-memory `table`."""

    @abstractmethod
    def run_query(self, query: str) -> Frame:
        """Return the result of the rendered SQL `query`. Transforms call `sql` instead."""

    @abstractmethod
    def render_hex_literal(self, hex_digits: str) -> str:
        """Return a SQL expression for the string whose UTF-8 bytes are `hex_digits`."""

    @abstractmethod
    def run_concurrently[T](self, *functions: Callable[[], T]) -> list[T]:
        """Call the independent `functions`, concurrently if the engine benefits, and return their results in order."""


def sql(query: Template) -> Frame:
    """Return the result of `query`, run on the engine of the frames that it interpolates."""
    engine = next(_find_frames(query)).engine
    return engine.run_query(_render_sql(query, engine))


def quote_columns(*names: str) -> Template:
    """Return `names` as a backtick-quoted SQL column list. They are not escaped: never pass user-supplied names."""
    return Template(", ".join(f"`{name}`" for name in names))


def _find_frames(query: Template) -> Iterator[Frame]:
    """Yield the frames interpolated in `query` and its nested templates."""
    for value in query.values:
        if isinstance(value, Frame):
            yield value
        elif isinstance(value, Template):
            yield from _find_frames(value)


def _render_sql(value: object, engine: Engine) -> str:
    """Render a template, frame, scalar or collection as SQL for `engine`. Raise `TypeError` for any other `value`."""
    match value:
        case Template():
            return "".join(part if isinstance(part, str) else _render_sql(part.value, engine) for part in value)
        case Frame():
            return value.name
        case str():
            # Hex, because the engines parse backslashes differently, and Spark expands ${...} even inside quotes.
            return engine.render_hex_literal(value.encode().hex())
        case int():
            return str(value)
        case float():
            return f"CAST('{float(value)!r}' AS DOUBLE)"
        case Collection():
            # The operand of IN. An empty list is a syntax error, so it renders as (NULL), which matches no value.
            return f"({', '.join(_render_sql(item, engine) for item in value) or 'NULL'})"
    raise TypeError(f"Cannot render a value of type {type(value).__name__} as SQL.")
