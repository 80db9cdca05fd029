"""Generate ids, and write generated tables as Parquet."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator

Columns = dict[str, np.ndarray | pa.Array]


def generate_ids(rng: Generator, prefix: str, count: int) -> pa.Array:
    """Return `count` distinct ids, each `prefix` followed by 12 random digits."""
    return pa.array(
        [f"{prefix}{value:012}" for value in rng.choice(10**12, count, replace=False).tolist()], pa.string()
    )


def write_string_table(path: Path, columns: Columns | None) -> None:
    """Write `columns` to `path` as strings. If `columns` is None, delete any file that a previous call left there."""
    if columns is None:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, schema=pa.schema([(name, pa.string()) for name in columns])), path)
