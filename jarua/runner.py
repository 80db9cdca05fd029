"""The local runner: every step of the plan in one process."""

import os
from typing import Any

from jarua.cache_directory import create_cache_directory
from jarua.config.job import Job
from jarua.engine.environment import NATIVE_LIBRARY_ENVIRONMENT, set_environment_defaults
from jarua.engine.manager import EngineManager
from jarua.errors import Refusal
from jarua.parallel import limit_native_threads
from jarua.runtime.display import ProgressDisplay
from jarua.runtime.lease import lock_directory
from jarua.runtime.lifecycle import begin_run, finish_run, plan_job
from jarua.runtime.path_validation import validate_output_directory
from jarua.runtime.plan import FINAL_STAGES, Step
from jarua.runtime.purge import SPARK_LOG_FILE
from jarua.runtime.run_directory import FinishedRun, RunDirectory
from jarua.runtime.run_summary import format_run_summary
from jarua.runtime.task import execute_step
from jarua.storage.digests import compute_code_version
from jarua.storage.location import Location


@limit_native_threads()
def run_job(
    job: Job, out: str | os.PathLike[str], previous: str | os.PathLike[str] | None = None, quiet: bool = False
) -> FinishedRun:
    """Execute the steps of `job` that have not finished in `out`, and publish the results there."""
    display, root = ProgressDisplay(quiet), Location.from_path(out).resolve_symlinks()
    validate_output_directory(job.inputs, root)
    plan = plan_job(job)
    with lock_directory(root), set_environment_defaults(NATIVE_LIBRARY_ENVIRONMENT):
        run = begin_run(plan, root, os.fspath(previous) if previous else None, display.log_message)
        with _create_engines(run) as engines:
            memory: dict[str, Any] = {}
            for step in run.iter_steps():
                _run_or_reuse_step(run, step, engines, display, memory)
        return _finalize_run(run, display)


@limit_native_threads()
def run_step(run: RunDirectory, name: str) -> None:
    """Execute the step `name` of a run that began in another process."""
    if run.plan.code_version != compute_code_version():
        raise Refusal(
            f"The run in {run.root} began under other code than this process has. Install the same release on every "
            "worker, build the bundle again if there is one, and begin a new run."
        )
    steps_by_name = {str(step): step for step in run.plan.list_steps(run.plan.settings.bootstrap.max_rounds - 1)}
    if name not in steps_by_name:
        raise Refusal(f'The run in {run.root} has no step "{name}". Choose from {", ".join(steps_by_name)}.')
    steps = [steps_by_name[name]]
    if name in FINAL_STAGES:  # publish runs resolve first, if that has not finished
        steps = [Step(stage, run.last_round) for stage in FINAL_STAGES[: FINAL_STAGES.index(name) + 1]]
    display = ProgressDisplay()
    with set_environment_defaults(NATIVE_LIBRARY_ENVIRONMENT), _create_engines(run) as engines:
        for step in steps:
            _run_or_reuse_step(run, step, engines, display, {})
    if name == "publish":
        _finalize_run(run, display)


def _create_engines(run: RunDirectory) -> EngineManager:
    log_directory = run.root / "work" if run.root.is_local else Location.from_path(create_cache_directory())
    return EngineManager(
        run.plan.settings.engine, lambda: run.get_stage_output("ingest").directory, log_directory / SPARK_LOG_FILE
    )


def _run_or_reuse_step(
    run: RunDirectory, step: Step, engines: EngineManager, display: ProgressDisplay, memory: dict[str, Any]
) -> None:
    if step.stage in ("describe", "prepare"):
        _require_anchors_for_mutual(run)
    if run.find_step_output(step):
        display.report_reused_step(step)
    else:
        with display.report_step(step) as progress:
            execute_step(run, step, engines, progress, memory)
            engines.release_memory(step.stage)


def _require_anchors_for_mutual(run: RunDirectory) -> None:
    """Raise `Refusal` if the papers' method has no anchors. Called after clean, before a JVM starts or torch loads."""
    if (
        run.plan.settings.bootstrap.method == "mutual"
        and not run.get_stage_output("clean").summary["counts"]["anchors"]
    ):
        raise Refusal("The papers' methods learn from anchors, and this job has none. Add some, or drop the preset.")


def _finalize_run(run: RunDirectory, display: ProgressDisplay) -> FinishedRun:
    finished_run = finish_run(run)
    display.log_message(f"\n{format_run_summary(finished_run)}")
    return finished_run
