"""Maps file extensions to file types and compression codecs."""

import re
from typing import Literal

FileType = Literal["csv", "json", "jsonl", "parquet", "delta", "xlsx", "edges", "graphml"]
FILE_TYPES: dict[str, FileType] = {
    **dict.fromkeys(["csv", "tsv", "tab"], "csv"),
    **dict.fromkeys(["txt", "edges", "edgelist"], "edges"),
    **dict.fromkeys(["jsonl", "ndjson"], "jsonl"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    "delta": "delta",
    "json": "json",
    "xlsx": "xlsx",
    "graphml": "graphml",
}
COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "xz": "xz"}
_FILE_NAME_PATTERN = re.compile(
    rf"(.*?)(?:\.({'|'.join(FILE_TYPES)})(?:\.\d+)?)?(?:\.({'|'.join(COMPRESSIONS)}))?", re.I | re.S
)
"""Captures the stem, type extension and compression extension. Accepts a rotation suffix, as in `users.jsonl.1`."""


def split_file_name(path: str) -> tuple[str, FileType | None, str | None]:
    """Return the stem of the file name in `path`, and the file type and compression of its extensions."""
    stem, extension, codec = _FILE_NAME_PATTERN.fullmatch(path.rsplit("/", 1)[-1]).groups("")  # type: ignore[union-attr]
    return stem, FILE_TYPES.get(extension.lower()), COMPRESSIONS.get(codec.lower())
