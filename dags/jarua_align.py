"""### Align networks

Trigger with `job` and `out`. Rounds after the pairs have converged are skipped. The last task, `promote`, updates the
asset `jarua_matches`. The first, `begin`, applies the job's opt-out list to `publish_to` and to `out` of every date.

**If a task fails**

- Without a retry: jarua refused, and the task's log says why and what to change. Change it, and trigger a new run.
  Finished steps are not repeated.
- After its retries: clear the task. It resumes, from a checkpoint if it was training.
- `promote`: the quality gate has kept the last good results in `publish_to`. Look at the run's report. If the drop is
  right, trigger again with `force`.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from airflow.sdk import Asset, Param, TaskGroup, chain, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from jarua.dags.deployment import Deployment
from jarua.dags.launch import (
    RoundGateOperator,
    RunInfo,
    SparkStepOperator,
    attach_run_or_fail,
    is_step_pending,
    run_jarua_command,
)
from jarua.dags.templates import get_series_globs, render_date_template
from jarua.errors import Refusal
from jarua.runtime.plan import ROUND_STAGES, SETUP_STAGES, STAGES, Step

DEPLOYMENT = Deployment.from_airflow_config()
MATCHES_ASSET = Asset("jarua_matches")


def drop_empty_values(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def get_param(name: str) -> str:
    """Return the param `name` with its date template rendered."""
    return render_param(name, render_date_template)


def render_param[T](name: str, render: Callable[[str, str, datetime], T]) -> T:
    """Call `render` with a param's template and the run's date: the logical date, or else the time of the trigger."""
    context = get_current_context()
    date = context["dag_run"].logical_date or context["dag_run"].run_after
    try:
        return render(name, context["params"][name] or "", date)
    except Refusal as error:
        raise AirflowFailException(str(error)) from None


@task(task_id="begin", multiple_outputs=False)
def begin_run() -> RunInfo:
    """Purge the series with the job's opt-out list, and acquire the run directory."""
    from jarua.runtime.lease import is_run_directory
    from jarua.storage.location import Location

    params = get_current_context()["params"]
    job, out, previous, publish_to = map(get_param, ("job", "out", "previous", "publish_to"))
    if not job or not out:
        raise AirflowFailException("The params job and out are needed: the job to run, and the directory to run it in.")
    if previous and previous == publish_to and not (Location.from_path(previous) / "manifest.json").exists():
        previous = ""  # the first run of a series has nothing to start from
    job_options = [f"--preset={params['preset']}"] * bool(params["preset"])
    job_options += [f"--set={setting}" for setting in params["settings"] or ()]
    globs = [glob for name in ("out", "publish_to") for glob in render_param(name, get_series_globs) if glob]
    # The parent of other runs is no part of this series, and a path that does not exist yet has nothing to purge.
    if series := [glob for glob in globs if "[0-9]" in glob or is_run_directory(Location.from_path(glob))]:
        run_jarua_command("purge", "--missing-ok", *job_options, "--", job, *series)
    options = drop_empty_values(out=out, **{"from": previous, "most-rounds": DEPLOYMENT.most_rounds})
    token = run_jarua_command(
        "stage", "begin", *(f"--{name}={value}" for name, value in options.items()), *job_options, "--", job
    )
    return {"out": Location.from_path(out).uri, "token": token}


@task
def run_python_step(run: RunInfo, stage: str, round_index: int) -> None:
    with attach_run_or_fail(run) as run_directory:
        if is_step_pending(run_directory, Step(stage, round_index)):
            run_jarua_command("stage", "run", run["out"], run["token"], Step(stage, round_index))


@task(task_id="resolve", trigger_rule="none_failed")
def resolve_people(run: RunInfo) -> None:
    run_jarua_command("stage", "run", run["out"], run["token"], "resolve")


@task(task_id="publish")
def publish_results(run: RunInfo) -> None:
    run_jarua_command("stage", "run", run["out"], run["token"], "publish")


@task(task_id="promote", outlets=[MATCHES_ASSET])
def promote_results(run: RunInfo) -> None:
    context = get_current_context()
    with attach_run_or_fail(run) as run_directory:
        match_count = run_directory.get_stage_output("publish", run_directory.last_round).summary["matches"]
    if destination := get_param("publish_to"):
        limits = DEPLOYMENT.model_dump(include={"min_match_share", "max_precision_drop"}, exclude_none=True)
        options = [f"--{name.replace('_', '-')}={value}" for name, value in limits.items()]
        options += ["--force"] * bool(context["params"]["force"]) + ["--profiles"] * DEPLOYMENT.publish_profiles
        run_jarua_command("promote", *options, "--", run["out"], destination)
    context["outlet_events"][MATCHES_ASSET].extra = {
        "results": destination or run["out"],
        "run": run["out"],
        "matches": match_count,
    }


def create_step_task(run: Any, stage: str, round_index: int = 0) -> Any:
    if STAGES[stage].engine == "spark" or (DEPLOYMENT.match_on_spark and stage in ("prepare", "match")):
        conf = DEPLOYMENT.spark_conf
        return SparkStepOperator(
            task_id=stage, run_info=run, stage=stage, round_index=round_index, bundle=DEPLOYMENT.bundle, conf=conf
        )
    placement = (
        drop_empty_values(pool=DEPLOYMENT.train_pool, queue=DEPLOYMENT.train_queue)
        if STAGES[stage].engine == "torch"
        else {}
    )
    return run_python_step.override(task_id=stage, **placement)(run, stage, round_index)


def create_text_param(name: str, description: str) -> Param:
    return Param(getattr(DEPLOYMENT, name), type=["string", "null"], description=description)


@dag(
    dag_id="jarua_align",
    schedule=DEPLOYMENT.schedule,
    catchup=False,
    doc_md=__doc__,
    tags=["jarua"],
    default_args={
        "retries": DEPLOYMENT.retries,
        "retry_delay": timedelta(seconds=DEPLOYMENT.retry_seconds),
        **drop_empty_values(pool=DEPLOYMENT.pool, queue=DEPLOYMENT.queue),
    },
    params={
        "job": create_text_param("job", "A YAML job file, or a directory with source/ and target/, or networks/."),
        "out": create_text_param("out", "The run directory. It may contain the run's date, as {{ ds }}."),
        "previous": create_text_param("previous", "An earlier run to update. It may be the same as out or publish_to."),
        "publish_to": create_text_param("publish_to", "A stable directory for the last good results."),
        "preset": create_text_param("preset", "A method of the papers, such as paper."),
        "settings": Param(
            DEPLOYMENT.settings or [],
            type=["array", "null"],
            description="Changes to the job's settings, each as key=value.",
        ),
        "force": Param(False, type="boolean", description="Publish even if the quality gate objects."),
    },
)
def create_dag() -> None:
    run: Any = begin_run()
    tasks = [create_step_task(run, stage) for stage in SETUP_STAGES]
    groups = [f"round_{round_index + 1}" for round_index in range(DEPLOYMENT.most_rounds)]
    for round_index, name in enumerate(groups):
        with TaskGroup(name) as group:
            gate = (
                [RoundGateOperator(task_id="unsettled", run_info=run, round_index=round_index, round_groups=groups)]
                if round_index
                else []
            )
            chain(*gate, *(create_step_task(run, stage, round_index) for stage in ROUND_STAGES))
        tasks.append(group)
    chain(*tasks, resolve_people(run), publish_results(run), promote_results(run))


create_dag()
