"""Time and memory of full runs, and the time of each stage, by input, preset and launcher.

Each run starts from scratch, and stays with its log in WORK/runs, named by its input and non-default options.
"""

import shutil
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any

import jarua
from benchmarks.common import MarkdownTable, build_parser, copy_dataset_with_tables, open_workspace
from benchmarks.inputs import build_skewed_tables, resolve_data_directory, simulate_snapshots
from benchmarks.launchers import LAUNCHERS, RunArguments
from benchmarks.processes import run_monitored_command

CASES = ["plain", "hub", "namesakes", "update"]
METRIC_COLUMNS = ["wall_s", "cpu_s", "peak_gb", "hits@1", "hit_precision@1", "f1", "stages_s"]


def run_benchmark(run: RunArguments, launcher: str, work: Path) -> dict[str, Any]:
    shutil.rmtree(run.out, ignore_errors=True)
    (log := Path(f"{run.out}.log")).unlink(missing_ok=True)
    log.parent.mkdir(exist_ok=True)
    command = LAUNCHERS[launcher](run, work)
    metrics = run_monitored_command(*command.argv, log=log, env=command.env)
    result, stages = jarua.Result(run.out), Counter()
    for step, record in result.manifest["steps"].items():
        stages[step.split("-")[0]] += record["seconds"]
    stages_s = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in stages.items())
    return result.evaluate(run.job / "truth.parquet") | metrics | {"stages_s": stages_s}


def run_update_benchmark(run: RunArguments, launcher: str, work: Path) -> dict[str, dict[str, Any]]:
    """Return the metrics for a modified input, run from scratch and as an update."""
    before, after, _ = simulate_snapshots(run.job)
    previous_run = run._replace(
        job=copy_dataset_with_tables(run.job, work / "before", before), out=Path(f"{run.out}_earlier")
    )
    run_benchmark(previous_run, launcher, work)
    changed = run._replace(job=copy_dataset_with_tables(run.job, work / "after", after))
    from_scratch = run_benchmark(changed._replace(out=Path(f"{run.out}_afresh")), launcher, work)
    updated = run_benchmark(changed._replace(previous=previous_run.out), launcher, work)
    return {"5% changed, afresh": from_scratch, "5% changed, --from": updated}


def main() -> None:
    parser = build_parser(__doc__, None)
    parser.add_argument("inputs", nargs="+", help="data directories, or user counts per network to generate")
    parser.add_argument("--cases", nargs="+", default=["plain"], choices=CASES, help="for generated networks")
    parser.add_argument("--preset", nargs="+", default=["default"])
    parser.add_argument("--ways", nargs="+", default=["cli"], choices=LAUNCHERS)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    table = MarkdownTable("input", "case", "method", "way", *METRIC_COLUMNS)
    with open_workspace(arguments.work and arguments.work.absolute(), spark=False) as work:
        for name in arguments.inputs:
            data = resolve_data_directory(name, work)
            for case, preset, launcher in product(
                arguments.cases if name.isdigit() else ["plain"], arguments.preset, arguments.ways
            ):
                parts = [
                    part for part in (data.name, case, preset, launcher) if part not in ("plain", "default", "cli")
                ]
                job = (
                    data
                    if case in ("plain", "update")
                    else copy_dataset_with_tables(data, work / "skewed", build_skewed_tables(data, case))
                )
                run = RunArguments(
                    job, work / "runs" / "_".join(parts), None if preset == "default" else preset, (*arguments.set,)
                )
                rows = (
                    run_update_benchmark(run, launcher, work)
                    if case == "update"
                    else {case: run_benchmark(run, launcher, work)}
                )
                for label, metrics in rows.items():
                    table.add_row(
                        metrics, input=data.name, case=label, method=" ".join([preset, *arguments.set]), way=launcher
                    )


if __name__ == "__main__":
    main()
