"""Opens files as byte streams or lines of text, with decompression and size limits."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from jarua.config.file_types import split_file_name
from jarua.ingest.readers import limits, unsupported_formats
from jarua.ingest.readers.errors import FileParseError
from jarua.storage.location import Location

TRUNCATED_LINE_MARKER = "\ufffd"
"""Replaces a last line that is truncated within a multi-byte character."""
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zstd": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
}


def read_chunks(file: Location) -> Iterator[bytes]:
    """Yield the raw bytes of `file` in chunks of 4 MiB, without decompression."""
    with file.filesystem.open_input_stream(file.path, compression=None) as stream:
        yield from iter(partial(stream.read, 1 << 22), b"")


@contextmanager
def open_stream(file: Location) -> Iterator[Any]:
    """Open `file` as a decompressed byte stream.

    The compression ratio is validated in a first pass, since decompression is much faster than parsing.
    """
    open_raw = partial(file.filesystem.open_input_stream, file.path, compression=None)
    decompress = _DECOMPRESSORS.get(split_file_name(file.uri)[2] or "")
    if decompress:
        compressed_bytes, decompressed_bytes = file.get_size_bytes(), 0
        with open_raw() as source, decompress(source) as stream:
            for chunk in iter(partial(stream.read, 1 << 22), b""):
                decompressed_bytes += len(chunk)
                limits.validate_compression_ratio(compressed_bytes, decompressed_bytes)
    with open_raw() as source, io.BufferedReader(decompress(source) if decompress else source, 1 << 16) as stream:
        yield stream


def open_seekable(file: Location) -> pa.NativeFile:
    """Open `file` for random access. A compressed file is decompressed into memory."""
    if not split_file_name(file.uri)[2]:
        return file.filesystem.open_input_file(file.path)
    with open_stream(file) as stream:
        return pa.BufferReader(stream.read())


def read_lines(file: Location, encoding: str) -> Iterator[str]:
    """Yield the lines of `file` with LF line endings. Strip a BOM from any line, as concatenated files have several."""
    line_number = 0
    with open_stream(file) as stream:
        unsupported_formats.validate_magic_bytes(stream.peek()[:1000])
        text = io.TextIOWrapper(stream, encoding=encoding)
        try:
            for line_number, line in enumerate(iter(partial(text.readline, limits.MAX_DOCUMENT_CHARACTERS), ""), 1):
                if len(line) == limits.MAX_DOCUMENT_CHARACTERS:
                    raise FileParseError(
                        f"a line reaches {len(line):,} characters, the limit. Write one record per line."
                    )
                if line_number == 1 and "\0" in line:
                    raise FileParseError(
                        f"is not {encoding} text: its first line contains NUL bytes, as UTF-16 does. "
                        "Save it as UTF-8, or set its encoding in the job, such as `encoding: utf-16-le`."
                    )
                yield line.removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            if not (line_number and error.reason.startswith(("unexpected end", "incomplete multibyte", "truncated"))):
                line_number += error.object[: error.start].count(b"\n") + 1
                raise FileParseError(
                    f"is not {encoding} text (line {line_number}). Save it as UTF-8, or set its encoding in the job, "
                    "such as `encoding: gb18030`, `cp1252` or `utf-16`."
                ) from None
            yield TRUNCATED_LINE_MARKER
