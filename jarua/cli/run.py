"""The command `jarua run`."""

from jarua.cli.options import JobArgument, OutputDirectoryOption, OverridesOption, PresetOption, PreviousRunOption


def run_command(
    job: JobArgument,
    out: OutputDirectoryOption,
    preset: PresetOption = None,
    overrides: OverridesOption = None,
    previous: PreviousRunOption = None,
) -> None:
    """Find the people in a job's networks. The same command again resumes where it stopped."""
    from jarua.ingest.job.loader import load_job
    from jarua.runner import run_job

    run_job(load_job(job, preset, overrides or ()), out, previous)
