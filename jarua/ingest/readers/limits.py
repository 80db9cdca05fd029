"""Size limits for input files, and their validation."""

from jarua.ingest.readers.errors import FileParseError

MAX_CELL_CHARACTERS = 1_000_000
MAX_COLUMNS = 2_000
MAX_NESTING_DEPTH = 32
MAX_DOCUMENT_CHARACTERS = 500_000_000
"""The maximum length of a line or of a multi-line JSON value, each of which is parsed in memory."""
MAX_COMPRESSION_RATIO = 200
COMPRESSION_RATIO_EXEMPT_BYTES = 32_000_000
"""A file may decompress to this size or to `MAX_COMPRESSION_RATIO` times its size, whichever is larger."""
MAX_EDGES_PER_RECORD = 5_000_000


def validate_column_count(count: int) -> None:
    """Raise `FileParseError` if `count` exceeds `MAX_COLUMNS`."""
    if count > MAX_COLUMNS:
        raise FileParseError(
            f"has more than {MAX_COLUMNS:,} columns, the limit. Drop some, or put a vector in one column."
        )


def validate_compression_ratio(compressed_bytes: int, decompressed_bytes: int) -> None:
    """Raise `FileParseError` if the sizes indicate a decompression bomb."""
    if decompressed_bytes > max(COMPRESSION_RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * compressed_bytes):
        raise FileParseError(
            f"decompresses to more than {MAX_COMPRESSION_RATIO} times its size, the limit. "
            "If you trust it, decompress it first."
        )


CELL_LENGTH_MESSAGE = (
    f"a value is longer than {MAX_CELL_CHARACTERS:,} characters, the limit. Shorten it, or close its quote."
)
NESTING_DEPTH_MESSAGE = f"is nested more than {MAX_NESTING_DEPTH} levels deep, the limit. Flatten it."
