"""The format version of a run directory, and the names of its files."""

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
COMMIT_MARKER_FILE = "done.json"
REPORT = "report.html"
RESULT_FILES = (
    *("people.parquet", "people.csv", "matches.parquet", "matches.csv", "candidates.parquet"),
    *("changes.parquet", "id_changes.parquet", REPORT, MANIFEST_FILE),
)
