"""`jarua stage`: a run as separate commands, for Airflow, spark-submit and other schedulers."""

from typing import Annotated

import typer

from jarua.cli.options import (
    JobArgument,
    OutputDirectoryOption,
    OverridesOption,
    PresetOption,
    PreviousRunOption,
    RunDirectoryArgument,
)
from jarua.errors import Refusal

app = typer.Typer(no_args_is_help=True, help="Run a job one step at a time, as a scheduler does.")
TokenArgument = Annotated[str, typer.Argument(metavar="TOKEN", help="What `stage begin` printed.")]


@app.command("begin")
def begin_run(
    job: JobArgument,
    out: OutputDirectoryOption,
    preset: PresetOption = None,
    overrides: OverridesOption = None,
    previous: PreviousRunOption = None,
    most_rounds: Annotated[int | None, typer.Option(help="Reject a job that may need more rounds.")] = None,
) -> None:
    """Acquire the run directory and print the run's token."""
    from jarua.ingest.job.loader import load_job
    from jarua.runtime import lifecycle
    from jarua.runtime.display import ProgressDisplay
    from jarua.runtime.path_validation import validate_output_directory
    from jarua.storage.location import Location

    loaded_job = load_job(job, preset, overrides or ())
    if most_rounds is not None and (max_rounds := loaded_job.settings.bootstrap.max_rounds) > most_rounds:
        raise Refusal(
            f"{job}: bootstrap.max_rounds is {max_rounds}, and this deployment has tasks for {most_rounds} rounds. "
            f"Lower the setting, or raise most_rounds in the [jarua] section of airflow.cfg to {max_rounds}."
        )
    root = Location.from_path(out).resolve_symlinks()
    validate_output_directory(loaded_job.inputs, root)
    run = lifecycle.begin_run(lifecycle.plan_job(loaded_job), root, previous, ProgressDisplay().log_message)
    assert run.lease
    print(run.lease.token)


@app.command("next")
def print_next_step(run_directory: RunDirectoryArgument, token: TokenArgument) -> None:
    """Print the first step that has not finished. The last is always publish."""
    from jarua.runtime.run_directory import attach_run

    run = attach_run(run_directory, token)
    print(next(step for step in run.iter_steps() if step.stage == "publish" or not run.find_step_output(step)))


@app.command("run")
def execute_step(
    run_directory: RunDirectoryArgument,
    token: TokenArgument,
    step: Annotated[str, typer.Argument(metavar="STEP", help="Such as clean, match-0 or publish.")],
) -> None:
    """Execute one step, unless it has finished before. Publish also ends the run."""
    from jarua.runner import run_step
    from jarua.runtime.run_directory import attach_run

    run_step(attach_run(run_directory, token), step)
