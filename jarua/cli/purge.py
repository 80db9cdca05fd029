"""The command `jarua purge`."""

from typing import Annotated

import typer

from jarua.cli.options import JobArgument, OverridesOption, PresetOption

_PATHS_HELP = "Run directories and published copies of this job, their parent directories, or globs."


def run_command(
    job: JobArgument,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help=_PATHS_HELP)],
    preset: PresetOption = None,
    overrides: OverridesOption = None,
    missing_ok: Annotated[bool, typer.Option("--missing-ok", help="Accept a path that matches no run.")] = False,
) -> None:
    """Remove the accounts on a job's opt-out list from its earlier runs."""
    from jarua.ingest.job.loader import load_job
    from jarua.ingest.opt_out.cascade import remove_opted_out_paths
    from jarua.ingest.opt_out.resolution import find_opted_out_ids, format_unmatched_warnings
    from jarua.runtime.opt_out_filter import OptOutFilter
    from jarua.runtime.purge import purge_directories

    inputs = remove_opted_out_paths(load_job(job, preset, overrides or ()).inputs)  # as a run does, for the same key
    opt_out = OptOutFilter.from_ids(find_opted_out_ids(inputs))
    if not opt_out.key:
        print("The job has no opt-out entries, so there is nothing to purge.")
        return
    for notice in format_unmatched_warnings(inputs):
        print(notice)
    purge_directories(paths, opt_out, print, missing_ok)
