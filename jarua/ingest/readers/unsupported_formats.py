"""Detects unsupported file formats by extension or magic bytes, so that an error message can name the format."""

import re

from jarua.ingest.readers.errors import FileParseError

_ARCHIVE_HINT, _TABLE_EXPORT_HINT = "Unpack it first.", "Export it as CSV, JSON Lines or Parquet."
_GRAPH_EXPORT_HINT = "Export it as GraphML, or as a list of edges."
# Each entry: description, extensions, pattern of the magic bytes, and suggested fix.
_UNSUPPORTED_FORMATS = [
    ("a Pajek file", "net paj", rb"(?i)(%.*\s+)*\*(vertices|network)\s", _GRAPH_EXPORT_HINT),
    ("a GML file", "gml", rb"((Creator|Version) .*\s+)*graph\s*\[", _GRAPH_EXPORT_HINT),
    ("a GEXF file", "gexf", rb"(<\?xml.*?>\s*)?<gexf", _GRAPH_EXPORT_HINT),
    ("a Graphviz file", "dot gv", rb"(strict )?(di)?graph [\w\"]* ?\{\s", _GRAPH_EXPORT_HINT),
    ("a Matrix Market file", "mtx", rb"%%MatrixMarket", _GRAPH_EXPORT_HINT),
    ("an old or an encrypted Excel workbook", "xls xlsb", rb"\xd0\xcf\x11\xe0", "Save it as .xlsx, with no password."),
    ("an OpenDocument or Numbers spreadsheet", "ods numbers", None, "Save it as .xlsx."),
    ("an archive", "zip tar tgz 7z rar lz4", rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18", _ARCHIVE_HINT),
    ("compressed", "", rb"\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY", "End its name in .gz, .bz2, .xz or .zst."),
    ("Parquet", "", rb"PAR1\x15", "End its name in .parquet."),
    ("a Git LFS pointer", "", rb"version https://git-lfs", "Fetch the file itself, with `git lfs pull`."),
    (
        "a database or its dump",
        "sql sqlite sqlite3 bson",
        rb"SQLite format 3|-- (MySQL|MariaDB) dump",
        _TABLE_EXPORT_HINT,
    ),
    ("an Avro, ORC or Feather file", "avro orc feather arrow", rb"Obj\x01|ARROW1", _TABLE_EXPORT_HINT),
    ("a pickle or an array", "pkl pickle npy npz mat", rb"\x80[\x02-\x05]|\x93NUMPY", _TABLE_EXPORT_HINT),
]


def get_extension_error(name: str) -> str | None:
    """Return the error message if the file name `name` has the extension of an unsupported format, or else None."""
    extension = name.rpartition(".")[2].lower() if "." in name else None
    return next(
        (
            _format_unsupported_error(description, fix)
            for description, extensions, _, fix in _UNSUPPORTED_FORMATS
            if extension in extensions.split()
        ),
        None,
    )


def validate_magic_bytes(prefix: bytes) -> None:
    """Raise `FileParseError` if `prefix`, the first bytes of a file, identifies an unsupported format."""
    for description, _, magic_pattern, fix in _UNSUPPORTED_FORMATS:
        if magic_pattern and re.match(magic_pattern, prefix.removeprefix(b"\xef\xbb\xbf")):
            raise FileParseError(_format_unsupported_error(description, fix))


def _format_unsupported_error(description: str, fix: str) -> str:
    return f"is {description}, which jarua does not read as it is. {fix}"
