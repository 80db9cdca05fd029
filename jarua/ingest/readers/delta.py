"""Reads the current version of a Delta table with the `deltalake` library."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from jarua.ingest.readers.errors import FileParseError
from jarua.storage.digests import hash_json
from jarua.storage.location import Location, get_s3_endpoint

if TYPE_CHECKING:
    from deltalake import DeltaTable

_CONTENT_FIELDS = ("path", "size_bytes", "partition", "deletion_vector")
"""The fields of an add action that determine its rows. Data files are immutable, so a path identifies the content."""


class DeltaDirectory(Location):
    """The root directory of a Delta table, which `files.find_files` returns in place of the table's files."""


def read_batches(directory: DeltaDirectory) -> Iterator[pa.RecordBatch]:
    """Yield the current rows, with partition columns, deletion vectors and column mapping applied."""
    with _open_table(directory) as table:
        # With one partition the row order, and so each row number in a message, is reproducible.
        reader = table.scan(session_config={"datafusion.execution.target_partitions": 1})
        schema = pa.schema(table.schema().to_arrow())  # the scan returns view types, which few Arrow kernels accept
        for batch in pa.RecordBatchReader.from_stream(reader):
            yield batch.cast(schema)


def compute_digest(directory: DeltaDirectory) -> str:
    """Return a digest of the current schema and data files. It does not depend on the table's location."""
    with _open_table(directory) as table:
        actions = pa.table(table.get_add_actions())
        fields = [name for name in _CONTENT_FIELDS if name in actions.column_names]
        return hash_json([repr(table.schema().to_json()), sorted(map(repr, actions.select(fields).to_pylist()))])


@contextmanager
def _open_table(directory: DeltaDirectory) -> Iterator[DeltaTable]:
    """Open the table in `directory`. Convert any error, including in the `with` body, to `FileParseError`."""
    from deltalake import DeltaTable

    uri = Path(directory.path).resolve().as_uri() if directory.is_local else directory.uri
    try:
        yield DeltaTable(uri, storage_options=_get_storage_options(directory))
    except Exception as error:  # the library raises some errors as the base `Exception`
        detail = " ".join(str(error).split())[:300]
        raise FileParseError(
            f"is a Delta table that cannot be read ({detail}). Check that its log and data files are complete, "
            "or export its current version as Parquet."
        ) from None


def _get_storage_options(directory: Location) -> dict[str, str]:
    """Return the options that make `deltalake` use the same S3 endpoint, region and credentials as Arrow."""
    if not directory.uri.startswith("s3://"):
        return {}
    # With a custom endpoint, deltalake skips the AWS credential chain (profiles, web identity) unless forced.
    options = {"AWS_REGION": directory.filesystem.region, "AWS_FORCE_CREDENTIAL_LOAD": "true"}
    if endpoint := get_s3_endpoint():
        options |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": str(endpoint.startswith("http://")).lower()}
    return options
