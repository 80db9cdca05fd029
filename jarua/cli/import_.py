"""The command `jarua import`."""

from typing import Annotated

import typer


def run_command(
    input_directory: Annotated[str, typer.Argument(metavar="DATASET", help="Contains networks, attrs and the pairs.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="The data directory to write.")],
    ratio: Annotated[float | None, typer.Option(help="Which published split to take, such as 0.3.")] = None,
) -> None:
    """Convert the data that JARUA's authors publish into a data directory."""
    from jarua.ingest.job.import_dataset import import_jarua_dataset

    for name, row_count in import_jarua_dataset(input_directory, out, ratio).items():
        print(f"{out}/{name}.parquet: {row_count:,} rows")
