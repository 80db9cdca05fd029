"""`jarua import`: converts the published JARUA dataset to a job directory of Parquet files."""

import io

import pyarrow.parquet as pq

from jarua.errors import Refusal
from jarua.ingest.readers.jarua_dataset import read_jarua_dataset
from jarua.storage.location import Location


def import_jarua_dataset(dataset_directory: str, output_directory: str, ratio: float | None = None) -> dict[str, int]:
    """Write the dataset's tables to `output_directory` as Parquet, and return the row count of each table.

    `ratio` selects the train/test split. Raises `Refusal` unless `output_directory` is missing or empty.
    """
    destination = Location.from_path(output_directory)
    if destination.exists() and (not destination.is_directory() or destination.list_names()):
        raise Refusal(f"{destination} is not empty. Pass a new or empty directory as --out.")
    tables = read_jarua_dataset(Location.from_path(dataset_directory), ratio)
    mode = destination.parent.get_private_mode()
    for name, table in tables.items():
        pq.write_table(table, buffer := io.BytesIO())
        (destination / f"{name}.parquet").write_bytes(buffer.getvalue(), mode if name.endswith("profiles") else None)
    return {name: len(table) for name, table in tables.items()}
