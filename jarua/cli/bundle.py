"""The command `jarua bundle`."""

from pathlib import Path
from typing import Annotated

import typer


def run_command(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")],
    libraries: Annotated[bool, typer.Option(help="Pack the libraries too, for nodes with a bare Python.")] = True,
    s3: Annotated[bool, typer.Option("--s3", help="Add the connector for run directorys on S3.")] = False,
) -> None:
    """Build what spark-submit needs to run jarua on a cluster."""
    from jarua.engine.bundle import build_bundle

    build_bundle(output_directory, libraries, s3)
