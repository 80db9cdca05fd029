"""Parses the text files of a large table in worker processes, while the consumer maps the preceding files."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from jarua.config.file_types import split_file_name
from jarua.config.inputs import Table
from jarua.ingest.readers import dispatch
from jarua.ingest.readers.batches import Batch, MalformedRow, SkippedContent
from jarua.ingest.readers.delta import DeltaDirectory
from jarua.parallel import map_in_processes
from jarua.storage.location import Location

MIN_TABLE_BYTES, MIN_GROUP_BYTES, MAX_FILE_BYTES = 32 * 2**20, 4 * 2**20, 256 * 2**20
"""In decompressed bytes: the smallest table that uses workers, the smallest task, and the largest prefetched file."""
ESTIMATED_COMPRESSION_RATIO = 5
"""The assumed ratio of a compressed file's decompressed size to its stored size."""

type ReaderItem = Batch | MalformedRow | SkippedContent


def read_files(files: Sequence[Location], table: Table) -> Iterator[Iterator[ReaderItem]]:
    """Yield an iterator for each of `files`, with the same items and exceptions as `dispatch.read_file`."""
    sizes = [_estimate_text_bytes(file, table) for file in files] if files[1:] else [0] * len(files)
    prefetched = [(file, size) for file, size in zip(files, sizes, strict=True) if 0 < size <= MAX_FILE_BYTES]
    if len(prefetched) < 2 or sum(size for _, size in prefetched) < MIN_TABLE_BYTES:
        prefetched = []
    parsed = chain.from_iterable(map_in_processes(partial(_parse_files, table), _group_files_by_size(prefetched)))
    for file, size in zip(files, sizes, strict=True):
        items = next(parsed) if prefetched and 0 < size <= MAX_FILE_BYTES else None
        yield dispatch.read_file(file, table) if items is None else iter(items)


def _estimate_text_bytes(file: Location, table: Table) -> int:
    """Estimate the decompressed size of `file`. Return 0 for Parquet and Delta, which native code decodes."""
    if isinstance(file, DeltaDirectory):
        return 0
    _, file_type, compression = split_file_name(file.uri)
    return (
        0
        if (table.file_type or file_type) == "parquet"
        else file.get_size_bytes() * (ESTIMATED_COMPRESSION_RATIO if compression else 1)
    )


def _group_files_by_size(sized_files: Sequence[tuple[Location, int]]) -> Iterator[list[Location]]:
    """Yield consecutive groups of files with at least `MIN_GROUP_BYTES` each. The last group may be smaller."""
    group, group_bytes = [], 0
    for position, (file, size) in enumerate(sized_files, 1):
        group.append(file)
        if (group_bytes := group_bytes + size) >= MIN_GROUP_BYTES or position == len(sized_files):
            yield group
            group, group_bytes = [], 0


def _parse_files(table: Table, files: Sequence[Location]) -> list[list[ReaderItem] | None]:
    """Return the items of each of `files`, or None for a file that raises an exception.

    The consumer reads such a file again, so that the exception is raised at the same position as in a serial read.
    """

    def try_parse_file(file: Location) -> list[ReaderItem] | None:
        try:
            return list(dispatch.read_file(file, table))
        except Exception:
            return None

    return list(map(try_parse_file, files))
