"""CPU and memory use of the driver and of single-core workers, by stage, on a standalone cluster."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.cluster import start_standalone_cluster
from benchmarks.common import MarkdownTable, build_parser, open_workspace
from benchmarks.inputs import resolve_data_directory
from benchmarks.launchers import build_spark_submit_prefix
from benchmarks.processes import ResourceMonitor, run_monitored_command
from jarua.ingest.job.loader import load_job
from jarua.runtime.lifecycle import begin_run, plan_job
from jarua.storage.location import Location


def run_stage_benchmarks(job: Path, work: Path, workers: int, options: Any) -> Iterator[dict[str, Any]]:
    """Submit `options.stages` to the cluster, and yield their metrics. Other stages use the embedded engine."""
    shutil.rmtree(cluster_directory := work / f"workers-{workers}", ignore_errors=True)
    cluster_directory.mkdir()
    run = begin_run(
        plan_job(load_job(job, overrides=options.set)), Location.from_path(cluster_directory / "run"), None, print
    )
    conf = {
        "spark.executor.memory": options.memory,
        "spark.driver.memory": "1g",  # Spark's own default. The sizing for a local master is for doing the work there.
        "spark.cores.max": workers,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
    }
    with start_standalone_cluster(cluster_directory, workers, options.memory, pinned=True) as cluster:
        for step in run.iter_steps():
            arguments, log = ("stage", "run", run.root, run.lease.token, step), cluster_directory / f"{step}.log"
            if step.stage not in options.stages:
                run_monitored_command("jarua", *arguments, log=log)
                continue
            monitors = list(map(ResourceMonitor, cluster.worker_pids))
            driver = run_monitored_command(
                *build_spark_submit_prefix(work, cluster.master_url, job, conf),
                *arguments,
                log=log,
                other_monitors=monitors,
            )
            seconds = [driver["cpu_s"], *(usage.cpu_seconds for usage in monitors)]
            yield {
                "stage": step.stage,
                "wall_s": driver["wall_s"],
                "cpu_s": round(sum(seconds)),
                "cpu of driver / workers": " / ".join(
                    f"{process_seconds / sum(seconds):.0%}" for process_seconds in seconds
                ),
                "gb of driver / workers": " / ".join(map(str, [driver["peak_gb"], *(u.peak_gb for u in monitors)])),
            }
            if step.stage == options.stages[-1]:
                return


def main() -> None:
    parser = build_parser(__doc__, None)
    parser.add_argument("input", help="a data directory, or a user count per network to generate")
    parser.add_argument("--stages", nargs="+", default=["clean", "describe", "match"], help="to submit, in order")
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--memory", default="3g", help="of each executor")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    table = MarkdownTable("workers", "stage", "wall_s", "cpu_s", "cpu of driver / workers", "gb of driver / workers")
    with open_workspace(options.work and options.work.absolute(), spark=False) as work:
        job = resolve_data_directory(options.input, work)
        for workers in options.workers:
            for metrics in run_stage_benchmarks(job, work, workers, options):
                table.add_row(metrics, workers=workers)


if __name__ == "__main__":
    main()
