"""Starts jarua's commands from Airflow tasks, and decides which failures are retried."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import BaseHook, BaseOperator, Context, SkipMixin
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowNotFoundException

from jarua.engine.sizing import LOCAL_MASTER_SETTINGS, build_driver_settings
from jarua.errors import INPUT_ERROR_EXIT_CODE, Refusal
from jarua.runtime.plan import Step

if TYPE_CHECKING:
    from jarua.runtime.run_directory import RunDirectory

logger = logging.getLogger(__name__)

SPARK_CONNECTION = "jarua_spark"
STOP_TIMEOUT_SECONDS = 60
RunInfo = dict[str, str]
"""The XCom value: the run directory as `out`, and the run's `token`."""


def terminate_process_tree(process: subprocess.Popen[str]) -> list[psutil.Process]:
    """Send SIGTERM to `process` and its descendants, and return them.

    jarua and Spark then delete their temporary files, with profile text among them. After SIGKILL they cannot.
    """
    members = []
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(process.pid)
            members = [root, *root.children(recursive=True)]
    for member in members:
        with suppress(psutil.NoSuchProcess):
            member.terminate()
    return members


def stop_process_tree(process: subprocess.Popen[str]) -> None:
    """Terminate `process` and its descendants, and kill those that are still running after STOP_TIMEOUT_SECONDS."""
    members = terminate_process_tree(process)
    try:
        process.communicate(timeout=STOP_TIMEOUT_SECONDS)  # a full output pipe would block their clean-up
    except subprocess.TimeoutExpired:
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def run_jarua_command(*arguments: object) -> str:
    """Run `jarua` with `arguments` in a subprocess, log its output, and return the last line."""
    command = [sys.executable, "-P", "-m", "jarua", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        last_line = ""
        try:
            for line in process.stdout:
                logger.info("%s", last_line := line.rstrip())
        except BaseException:  # the task is being stopped
            stop_process_tree(process)
            raise
    if process.returncode == INPUT_ERROR_EXIT_CODE:
        raise AirflowFailException(last_line)
    if process.returncode:
        raise AirflowException(f"jarua ended with status {process.returncode}: {last_line}")
    return last_line


@contextmanager
def attach_run_or_fail(run: RunInfo) -> Iterator[RunDirectory]:
    """Yield the directory of `run`. A `Refusal` fails the task without a retry, which would fail in the same way."""
    from jarua.runtime.run_directory import attach_run

    try:
        yield attach_run(run["out"], run["token"])
    except Refusal as error:
        raise AirflowFailException(str(error)) from None


def is_step_pending(run_directory: RunDirectory, step: Step) -> bool:
    """Return whether `step` is in the plan, and has not finished for the same input and settings."""
    return run_directory.get_step_directory_name(step) is not None and not run_directory.find_step_output(step)


class RoundGateOperator(BaseOperator, SkipMixin):
    """Skips this and all later rounds once the pairs have converged. A propagated skip takes a second per task."""

    template_fields = ("run_info",)
    inherits_from_skipmixin = True

    def __init__(self, *, run_info: Any, round_index: int, round_groups: list[str], **kwargs: Any) -> None:
        """`round_groups` are the ids of the task groups of the rounds."""
        super().__init__(**kwargs)
        self.run_info, self.round_index, self.round_groups = run_info, round_index, round_groups

    def execute(self, context: Context) -> None:
        with attach_run_or_fail(self.run_info) as run_directory:
            has_converged = run_directory.get_stage_output("match", self.round_index - 1).summary["settled"]
        if has_converged:
            downstream_tasks = self.get_flat_relatives(upstream=False)
            self.skip(
                context["ti"],
                [task for task in downstream_tasks if task.task_id.partition(".")[0] in self.round_groups],
            )


class SparkStepOperator(SparkSubmitOperator):
    """Submits one step. Without a prebuilt bundle, the nodes must have jarua's libraries where this worker has them."""

    template_fields = (*SparkSubmitOperator.template_fields, "run_info")

    def __init__(
        self, *, run_info: Any, stage: str, round_index: int = 0, bundle: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(
            conn_id=SPARK_CONNECTION, deploy_mode="client", name=f"jarua-{Step(stage, round_index)}", **kwargs
        )
        self.run_info, self.stage, self.round_index, self.bundle = run_info, stage, round_index, bundle

    def execute(self, context: Context) -> None:
        step = Step(self.stage, self.round_index)
        with attach_run_or_fail(self.run_info) as run_directory:
            if not is_step_pending(run_directory, step):
                self.log.info("Nothing to do: %s has finished before, or is not in this run's plan.", step)
                return
            driver_settings = build_driver_settings(run_directory.get_stage_output("ingest").directory.get_size_bytes())
        if run_directory.plan.settings.engine == "embedded" and self.stage != "extend":  # extend needs GraphFrames
            run_jarua_command("stage", "run", self.run_info["out"], self.run_info["token"], step)
            return
        if _get_spark_master().startswith("local"):
            driver_settings |= LOCAL_MASTER_SETTINGS
        if not shutil.which("spark-submit"):
            os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with tempfile.TemporaryDirectory() as scratch:
            if not self.bundle:
                run_jarua_command(
                    "bundle", scratch, "--no-libraries", *([] if run_directory.root.is_local else ["--s3"])
                )
            bundle = Path(self.bundle or scratch)
            self.application = str(bundle / "main.py")
            self.application_args = ["stage", "run", self.run_info["out"], self.run_info["token"], str(step)]
            # As options, and not as a properties file, which would hide the cluster's spark-defaults.conf.
            _, *lines = (bundle / "spark.properties").read_text(encoding="utf-8").splitlines()
            self.conf = driver_settings | dict(line.split(" ", 1) for line in lines) | (self.conf or {})
            try:
                super().execute(context)
            except AirflowException as error:
                if f"Error code is: {INPUT_ERROR_EXIT_CODE}." in str(error):
                    raise AirflowFailException(str(error)) from None
                raise
            except BaseException:  # such as the task's execution timeout
                if process := self._get_submit_process():
                    stop_process_tree(process)
                raise

    def on_kill(self) -> None:
        """Replace the provider's SIGKILL. `execute` fails when the processes exit, and Airflow kills any that hang."""
        if process := self._get_submit_process():
            terminate_process_tree(process)

    def _get_submit_process(self) -> subprocess.Popen[str] | None:
        return self._hook._submit_sp if self._hook else None


def _get_spark_master() -> str:
    """Return the connection's host. Without a connection, the hook would silently submit to YARN."""
    try:
        return BaseHook.get_connection(SPARK_CONNECTION).host or ""
    except AirflowNotFoundException:
        raise AirflowFailException(
            f"Airflow has no connection {SPARK_CONNECTION}. Add one of type spark, whose host is the master: "
            "local[*], spark://HOST, yarn or k8s://https://HOST."
        ) from None
