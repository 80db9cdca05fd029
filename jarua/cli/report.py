"""The command `jarua report`."""

from typing import Annotated

import typer

from jarua.cli.options import RunDirectoryArgument


def run_command(
    run_directory: RunDirectoryArgument,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write here, not to DIR/report.html.")] = None,
    no_profiles: Annotated[bool, typer.Option("--no-profiles", help="Leave profile text out, for sharing.")] = False,
) -> None:
    """Regenerate the HTML report of a finished run."""
    from jarua.report.builder import write_report

    print(f"Wrote {write_report(run_directory, out, not no_profiles)}")
