"""The command `jarua check`."""

from jarua.cli.options import JobArgument, OverridesOption, PresetOption


def run_command(job: JobArgument, preset: PresetOption = None, overrides: OverridesOption = None) -> None:
    """Report what a run would read, set aside and compare, without training."""
    from jarua.check import check_job
    from jarua.report.check import format_check_summary

    print(format_check_summary(check_job(job, preset, overrides or ())))
