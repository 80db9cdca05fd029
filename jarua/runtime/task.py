"""Defines the context that a stage receives, and executes one step."""

import errno
import importlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from jarua.config.settings import Settings
from jarua.progress import ProgressReporter
from jarua.runtime.plan import Step
from jarua.runtime.run_directory import FinishedRun, RunDirectory, StepOutput
from jarua.schemas.summaries import MatchSummary, PrepareSummary
from jarua.storage.location import Location

if TYPE_CHECKING:
    from jarua.engine.manager import EngineManager


@dataclass(frozen=True)
class Task:
    """The argument of each stage's `run` function, which writes under `output_directory` and returns a summary."""

    run: RunDirectory
    step: Step
    output_directory: Location
    engines: EngineManager
    progress: ProgressReporter
    cache: dict[str, Any] = field(default_factory=dict)
    """Passed to the run's next step if that runs in the same process. It affects only speed, never results."""

    @property
    def settings(self) -> Settings:
        """The settings that `STAGES` includes in this step's cache key. `run.plan.settings` has the same subset."""
        return self.run.plan.settings

    def get_round_input(self) -> StepOutput[PrepareSummary] | StepOutput[MatchSummary]:
        """Return the output whose `pairs` this round starts from: the previous round's match step, or prepare."""
        return (
            self.run.get_stage_output("match", self.step.round - 1)
            if self.step.round
            else self.run.get_stage_output("prepare")
        )

    def open_previous_run(self) -> FinishedRun | None:
        """Return the run whose model and pairs this update reuses, or None, as after a change of the opt-out list."""
        previous = self.run.plan.previous
        return (
            FinishedRun.from_manifest(Location(previous.place), previous.manifest)
            if previous and previous.model_key
            else None
        )


def execute_step(
    run: RunDirectory,
    step: Step,
    engines: EngineManager,
    progress: Callable[[str], None],
    cache: dict[str, Any] | None = None,
) -> StepOutput[Any]:
    """Run `jarua.jobs.<stage>.run` for `step`, and commit and return its output. A committed step is not run again."""
    if output := run.find_step_output(step):
        return output
    start_time = time.monotonic()
    restricted_run = replace(run, plan=run.plan.restrict_to_step(step))
    task = Task(
        restricted_run,
        step,
        run.allocate_attempt_directory(step),
        engines,
        ProgressReporter(progress),
        {} if cache is None else cache,
    )
    try:
        summary = importlib.import_module(f"jarua.jobs.{step.stage}").run(task)
    except BaseException as error:
        with suppress(OSError):  # the next run's garbage collection deletes what remains
            task.output_directory.delete()
        if os.strerror(errno.ENOSPC) in str(error):  # Spark wraps ENOSPC in a long stack trace
            raise OSError(
                f"{os.strerror(errno.ENOSPC)}: {step} could not write to {run.root} or the temporary directory."
            ) from error
        raise
    run.commit_step(step, StepOutput(task.output_directory, summary, round(time.monotonic() - start_time, 2)))
    return run.get_step_output(step)
