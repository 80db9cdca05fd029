import json
import os
import shutil
import signal
import sys
from contextlib import ExitStack, suppress
from urllib.request import urlopen

import psutil
import pytest

from benchmarks.processes import build_environment, find_free_port, start_process, wait_until
from tests.runs import read_result_rows, run_command, write_opt_out_list
from tests.runtime.test_purge import find_files_containing
from tests.servers import S3_SECRET_KEY

DESCRIBE_DAG_SCRIPT = """
import json, sys
from jarua.dags.jarua_align import create_dag
dag = create_dag()
placements = {task.task_id: [type(task).__name__, task.pool, task.queue] for task in dag.tasks}
print(json.dumps([dag.schedule, dag.params["out"], placements, sorted({"pyspark", "torch"} & sys.modules.keys())]))
"""


@pytest.mark.parametrize("extra_spark_tasks", [set(), {"prepare", "round_1.match", "round_2.match"}])
def test_the_deployment_configures_the_dag_which_imports_neither_spark_nor_torch(tmp_path, extra_spark_tasks):
    deployment = {"schedule": "@daily", "out": "runs/{{ ds }}", "most_rounds": 2, "queue": "cpu", "train_queue": "gpu"}
    deployment |= {"match_on_spark": True} if extra_spark_tasks else {}
    env = build_environment(AIRFLOW_HOME=tmp_path, **{f"AIRFLOW__JARUA__{k.upper()}": v for k, v in deployment.items()})

    schedule, out, placements, heavy_imports = json.loads(
        run_command(sys.executable, "-c", DESCRIBE_DAG_SCRIPT, env=env).stdout.splitlines()[-1]
    )

    assert (schedule, out, heavy_imports) == ("@daily", "runs/{{ ds }}", [])
    assert {pool for _, pool, _ in placements.values()} == {"default_pool"}
    assert {name for name, (*_, queue) in placements.items() if queue != "cpu"} == {"round_1.train", "round_2.train"}
    submitted = {name for name, (operator, *_) in placements.items() if operator == "SparkStepOperator"}
    assert submitted == {"clean", "describe", "round_1.extend", "round_2.extend", *extra_spark_tasks}


UNUSED_TASKS = {"round_4.unsettled", *(f"round_{n}.{stage}" for n in (3, 4) for stage in ("extend", "train", "match"))}


def test_the_dag_gives_the_local_matches_and_skips_the_unused_rounds(airflow, tiny_job, reference_run, tmp_path):
    latest = tmp_path / "latest"
    airflow.run_dag("2020-02-03", job=tiny_job, out=tmp_path / "{{ ds }}", previous=latest, publish_to=latest)

    assert read_result_rows(tmp_path / "2020-02-03") == read_result_rows(latest) == read_result_rows(reference_run)
    assert read_result_rows(latest, "candidates") == read_result_rows(reference_run, "candidates")
    assert json.loads((latest / "manifest.json").read_text())["engine"] == "spark"
    tasks = airflow.get_task_states()
    assert {name for name, (state, _) in tasks.items() if state != "success"} == UNUSED_TASKS
    assert {tasks[name] for name in UNUSED_TASKS} == {("skipped", 0)}
    (skips,) = airflow.query_rows("SELECT value FROM xcom_v2 WHERE key = 'skipmixin_key'")
    assert set(json.loads(*skips)["skipped"]) == UNUSED_TASKS  # by the first gate, and not one after another
    assert airflow.get_asset_events() == [
        {"results": str(latest), "run": str(tmp_path / "2020-02-03"), "matches": len(read_result_rows(reference_run))}
    ]
    assert all(len(value) < 300 for (value,) in airflow.query_rows("SELECT value FROM xcom_v2"))


@pytest.mark.slow
def test_a_job_on_the_embedded_engine_submits_nothing(airflow, tiny_job, tmp_path):
    del airflow.settings["AIRFLOW_CONN_JARUA_SPARK"]

    airflow.run_dag(job=tiny_job, out=tmp_path / "run", settings=["engine=embedded", "encoder=none"])

    assert json.loads((tmp_path / "run/manifest.json").read_text())["engine"] == "embedded"
    assert any(row["origin"] == "found" for row in read_result_rows(tmp_path / "run"))


def test_a_job_that_may_need_more_rounds_is_refused_without_a_retry(airflow, tiny_job, tmp_path):
    log = airflow.run_dag(job=tiny_job, out=tmp_path / "run", settings=["bootstrap.max_rounds=5"], status=1)

    assert "raise most_rounds" in log
    assert airflow.get_task_states()["begin"] == ("failed", 1)
    assert airflow.get_task_states()["publish"][0] == "upstream_failed"


def test_a_trigger_cannot_put_a_connections_password_into_a_directory_name(airflow, tiny_job, tmp_path):
    airflow.settings["AIRFLOW_CONN_DEMO"] = json.dumps({"conn_type": "generic", "password": S3_SECRET_KEY})

    log = airflow.run_dag(job=tiny_job, out=tmp_path / "runs/{{ conn.demo.password }}", status=1)

    assert "'conn' is undefined" in log and S3_SECRET_KEY not in log
    assert airflow.get_task_states()["begin"] == ("failed", 1)
    assert not (tmp_path / "runs").exists()


def test_the_airflow_extra_brings_what_the_spark_hook_needs_for_kubernetes(tmp_path):
    script = "from airflow.providers.apache.spark.hooks import spark_submit as hook; print(hook.kube_client.__name__)"
    assert (
        "kube_client" in run_command(sys.executable, "-c", script, env=build_environment(AIRFLOW_HOME=tmp_path)).stdout
    )


def test_an_input_error_on_spark_is_not_retried(airflow, tiny_job, finished_run_copy):
    log = airflow.run_dag(job=tiny_job, out=finished_run_copy, settings=["text.levels.no_such_column=word"], status=1)

    assert "no_such_column" in log
    assert airflow.get_task_states()["describe"] == ("failed", 1)


def test_the_gate_keeps_the_last_good_results_and_sends_no_event(
    airflow, tiny_job, finished_run_copy, reference_run, tmp_path
):
    run_command("jarua", "promote", finished_run_copy, tmp_path / "latest")

    regressing_settings = ["output.min_probability=1"]
    log = airflow.run_dag(
        job=tiny_job, out=finished_run_copy, publish_to=tmp_path / "latest", settings=regressing_settings, status=1
    )

    assert "held back" in log
    assert (airflow.get_task_states()["promote"], airflow.get_asset_events()) == (("failed", 1), [])
    assert (
        read_result_rows(tmp_path / "latest") == read_result_rows(reference_run) != read_result_rows(finished_run_copy)
    )


def test_an_opt_out_reaches_previous_runs_and_the_published_copy_when_the_run_fails(
    airflow, job_copy, reference_run, tmp_path
):
    runs, user = tmp_path / "runs", max((row["source_id"] for row in read_result_rows(reference_run)), key=len)
    for name in "2020-02-01", "2020-02-02", "experiment":
        shutil.copytree(reference_run, runs / name)
    run_command("jarua", "promote", runs / "2020-02-02", runs / "latest")
    write_opt_out_list(job_copy, user)
    params = {"job": job_copy, "out": runs / "{{ ds }}", "previous": runs / "latest", "publish_to": runs / "latest"}

    airflow.run_dag("2020-02-03", **params, settings=["bootstrap.max_rounds=5"], status=1)

    assert {file.relative_to(runs).parts[0] for file in find_files_containing(user, runs)} == {"experiment"}
    assert read_result_rows(runs / "latest") == [
        row for row in read_result_rows(reference_run) if row["source_id"] != user
    ]


def kill_task_running(step, scheduler):
    """SIGKILL the task's own process, once it has started this step. The step's process is left behind."""
    for process in psutil.Process(scheduler.pid).children(recursive=True):
        with suppress(psutil.Error):
            if process.cmdline()[-1:] == [step]:
                os.kill(process.ppid(), signal.SIGKILL)
                return True
    return False


@pytest.mark.slow
def test_a_scheduler_with_a_cluster_and_s3_retries_a_killed_task(airflow, bucket, cluster, tiny_job, reference_run):
    port = find_free_port()
    airflow.settings |= {
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": port,
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "AIRFLOW__CORE__PARALLELISM": 2,
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
        "AIRFLOW_CONN_JARUA_SPARK": json.dumps({"conn_type": "spark", "host": cluster.master_url}),
        "AIRFLOW__JARUA__MATCH_ON_SPARK": True,
        "AIRFLOW__JARUA__SPARK_CONF": json.dumps({"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}),
    }
    airflow("dags", "reserialize")
    with ExitStack() as stack:
        env, log = build_environment(**airflow.settings), airflow.directory / "servers.log"
        stack.enter_context(start_process("airflow", "api-server", log=log, env=env))
        wait_until(lambda: urlopen(f"http://127.0.0.1:{port}/api/v2/monitor/health").status == 200)
        scheduler = stack.enter_context(start_process("airflow", "scheduler", "--skip-serve-logs", log=log, env=env))

        airflow("dags", "trigger", "jarua_align", "--conf", json.dumps({"job": str(tiny_job), "out": f"{bucket}/run"}))
        wait_until(lambda: kill_task_running("train-0", scheduler), timeout=1200)
        final_state_query = "SELECT state FROM dag_run WHERE state IN ('success', 'failed')"
        assert wait_until(lambda: airflow.query_rows(final_state_query), timeout=1200, interval=2) == [("success",)]

    assert airflow.get_task_states()["round_1.train"] == ("success", 2)
    assert read_result_rows(f"{bucket}/run") == read_result_rows(reference_run)
    assert not any(S3_SECRET_KEY.encode() in log.read_bytes() for log in airflow.directory.rglob("*.log"))
