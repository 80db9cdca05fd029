"""Searches files for a marker string, including encoded and compressed files."""

import base64
import gzip
import io
import os
import re
import stat
import struct
import zipfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

MARKER = "qzvxkwj"
"""A substring of every name and e-mail address in a job with marked profiles, which occurs nowhere else."""


def decompress_lz4_blocks(content):
    """Yield the blocks of lz4-java's stream format, which Spark uses for shuffle, spill and broadcast files."""
    for header in re.finditer(rb"LZ4Block(.)(.{8}).{4}", content, re.DOTALL):
        compressed_size, size = struct.unpack("<II", header[2])
        block = content[header.end() : header.end() + compressed_size]
        if header[1][0] & 0xF0 == 0x20 and len(block) == compressed_size:  # other blocks are raw or incomplete
            yield pa.decompress(block, size, codec="lz4_raw", asbytes=True)


def decode_content(content):
    """Yield `content`, and its decoded LZ4 blocks, Base64 gzip data, Parquet rows and zip entries."""
    yield content
    yield from decompress_lz4_blocks(content)
    for encoded in re.findall(rb"H4sI[A-Za-z0-9+/]{20,}=*", content):  # gzip in Base64, as in the report's index
        yield gzip.decompress(base64.b64decode(encoded))
    if content.startswith(b"PAR1") and content.endswith(b"PAR1") and len(content) > 4:
        yield str(pq.ParquetFile(pa.BufferReader(content)).read().to_pydict()).encode()
    if content.startswith(b"PK") and zipfile.is_zipfile(stream := io.BytesIO(content)):
        with zipfile.ZipFile(stream) as archive:
            yield from map(archive.read, archive.namelist())


def contains_marker(content):
    """Return whether `content` contains `MARKER` in any letter case. Deleting NUL bytes covers UTF-16 and UTF-32."""
    return any(MARKER.encode() in decoded.replace(b"\0", b"").lower() for decoded in decode_content(content))


def file_contains_marker(path):
    """Return whether the file at `path` contains `MARKER`.

    Jars are skipped: Spark copies 690 MB of them to each executor, under several names.
    """
    with path.open("rb") as file:
        header = file.read(39)
        is_jar = header.startswith(b"PK") and header.endswith(b"META-INF/")  # the name of the first entry
        return not is_jar and contains_marker(header + file.read())


class MarkerScanner:
    """Searches the files below `root`, while processes create and delete them. Unchanged files are read only once."""

    def __init__(self, root):
        self.root, self.results = root, {}

    def find_marked_files(self, pattern="**"):
        """Return the files that contain the marker and whose path below `root` matches the glob `pattern`."""
        paths = [Path(parent, name) for parent, _, names in os.walk(self.root) for name in names]
        paths = [path for path in paths if path.relative_to(self.root).full_match(pattern)]
        return sorted(filter(self._is_marked, paths))

    def find_exposed_files(self):
        """Return the marked files that a user other than the owner can read."""
        return list(filter(self._is_exposed, self.find_marked_files()))

    def _is_marked(self, path):
        """Return whether `path` is a regular file that contains `MARKER`, cached by its size and modification time."""
        with suppress(FileNotFoundError):
            status = path.lstat()
            key = path, status.st_size, status.st_mtime_ns
            if key not in self.results:
                self.results[key] = stat.S_ISREG(status.st_mode) and file_contains_marker(path)
            return self.results[key]
        return False

    def _is_exposed(self, path):
        """Return whether the group or other users can read `path` and traverse its parent directories below `root`."""
        with suppress(FileNotFoundError):
            directory_modes = [
                (self.root / parent).stat().st_mode for parent in path.relative_to(self.root).parents[:-1]
            ]
            return any(
                path.stat().st_mode & read_bit and all(mode & search_bit for mode in directory_modes)
                for read_bit, search_bit in [(stat.S_IRGRP, stat.S_IXGRP), (stat.S_IROTH, stat.S_IXOTH)]
            )
        return False
