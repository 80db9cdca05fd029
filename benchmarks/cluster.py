"""A standalone Spark cluster on loopback."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

from benchmarks.processes import (
    build_environment,
    create_process_directories,
    find_free_port,
    start_process,
    wait_until,
)


class Cluster(NamedTuple):
    port: int
    status_port: int
    worker_pids: list[int]
    """The workers' process ids."""

    @property
    def master_url(self) -> str:
        return f"spark://127.0.0.1:{self.port}"

    def get_status(self) -> dict[str, Any]:
        return json.load(urlopen(f"http://127.0.0.1:{self.status_port}/json/"))


@contextmanager
def start_standalone_cluster(
    directory: Path, workers: int, memory: str = "1g", pinned: bool = False, **variables: object
) -> Iterator[Cluster]:
    """Start a master and `workers` single-core workers. If `pinned`, bind each worker's JVM to one core.

    As on a separate machine, a worker has private home and temporary directories under `directory/worker-N`, and does
    not inherit PYTHONPATH or AWS_*. `variables` are added to its environment.
    """
    cluster, cores = Cluster(find_free_port(), find_free_port(), []), sorted(os.sched_getaffinity(0))
    java_options = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    env = build_environment(SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false", SPARK_DAEMON_JAVA_OPTS=java_options)
    env = {name: value for name, value in env.items() if not name.startswith(("PYTHONPATH", "AWS_"))}
    env |= {name: str(value) for name, value in variables.items()}

    def build_daemon_command(role: str, status_port: int) -> list[object]:
        """Return the command that starts the Spark daemon `role`, "Master" or "Worker"."""
        name = f"org.apache.spark.deploy.{role.lower()}.{role}"
        return ["spark-class", name, "-h", "127.0.0.1", "--webui-port", status_port]

    with ExitStack() as stack:
        master = build_daemon_command("Master", cluster.status_port)
        stack.enter_context(start_process(*master, "-p", cluster.port, log=directory / "master.log", env=env))
        wait_until(cluster.get_status)
        for worker_index in range(workers):
            pin = ["taskset", "--cpu-list", cores[worker_index]] if pinned else []
            worker_directory = directory / f"worker-{worker_index}"
            worker = [
                *build_daemon_command("Worker", find_free_port()),
                "-c",
                1,
                "-m",
                memory,
                "-d",
                worker_directory,
                cluster.master_url,
            ]
            worker_env = env | create_process_directories(worker_directory)
            process = stack.enter_context(
                start_process(*pin, *worker, log=worker_directory.with_suffix(".log"), env=worker_env)
            )
            cluster.worker_pids.append(process.pid)
        wait_until(lambda: cluster.get_status()["aliveworkers"] == workers)
        yield cluster
