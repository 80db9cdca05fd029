"""The command `jarua promote`."""

from typing import Annotated

import typer

from jarua.cli.options import RunDirectoryArgument


def run_command(
    run_directory: RunDirectoryArgument,
    destination: Annotated[str, typer.Argument(metavar="PLACE", help="Where the last good results are kept.")],
    min_match_share: Annotated[
        float, typer.Option(min=0, max=1, help="The fraction of matches that must remain.")
    ] = 0.5,
    max_precision_drop: Annotated[float, typer.Option(min=0, max=1, help="The maximum decrease in precision.")] = 0.15,
    force: Annotated[bool, typer.Option("--force", help="Skip the quality gate.")] = False,
    profiles: Annotated[bool, typer.Option("--profiles", help="Keep profile text in the published report.")] = False,
) -> None:
    """Copy a run's results to a stable directory, unless they fail the quality gate."""
    from jarua.report.builder import render_report
    from jarua.runtime.promote import promote_run
    from jarua.runtime.run_directory import open_run
    from jarua.storage.location import Location

    run = open_run(run_directory, allow_purged=True)
    has_profiles = profiles and run.plan.settings.output.report_profiles

    def render_published_report() -> bytes:
        return render_report(run, run.last_round, run.publish_output.summary, has_profiles)

    promote_run(
        run,
        Location.from_path(destination).resolve_symlinks(),
        min_match_share,
        max_precision_drop,
        force,
        render_published_report,
        has_profiles,
    )
