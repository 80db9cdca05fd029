"""Accuracy with no, few or partly incorrect anchors, and the false matches between unrelated networks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import jarua
from benchmarks.common import (
    MarkdownTable,
    build_parser,
    copy_dataset_with_tables,
    open_workspace,
    read_table,
    run_and_evaluate,
)
from jarua.synthetic.network_pair import generate_network_pair

CASES = ["none", "30", "wrong", "unrelated"]


def corrupt_anchors(anchors: pd.DataFrame, fraction: float) -> pd.DataFrame:
    """Return `anchors` with the target ids of a random `fraction` rotated by one."""
    shuffled = anchors.sample(frac=1, random_state=0, ignore_index=True)
    count = round(fraction * len(shuffled))
    shuffled.loc[: count - 1, "target_id"] = np.roll(shuffled["target_id"][:count], 1)
    return shuffled


def generate_unrelated_jobs(work: Path, users: int = 2000) -> Iterator[tuple[str, Path]]:
    """Yield jobs for two independent populations, without anchors and with false anchors."""
    one, other = (generate_network_pair(work / f"population-{seed}", users, seed) for seed in (1, 2))
    anchors = read_table(one, "anchors").assign(target_id=read_table(other, "anchors")["target_id"])
    target = {f"target/{name}": read_table(other, f"target/{name}") for name in ("profiles", "relations")}
    for label, job_anchors in (("no anchors", anchors[:0]), ("made-up anchors", anchors)):
        yield label, copy_dataset_with_tables(one, work / "unrelated", target | {"anchors": job_anchors})


def main() -> None:
    parser = build_parser(__doc__, "one data set")
    parser.add_argument("--cases", nargs="+", default=CASES, choices=CASES)
    arguments = parser.parse_args()
    anchors = read_table(arguments.data, "anchors")
    cases = {"none": anchors[:0], "30": anchors.sample(30, random_state=0), "wrong": corrupt_anchors(anchors, 0.1)}
    table = MarkdownTable(
        "anchors", "hits@1", "hit_precision@1", "precision", "recall", "f1", "estimated_precision", "suspect"
    )
    with open_workspace(arguments.work) as work:
        for name in (name for name in arguments.cases if name in cases):
            job, out = copy_dataset_with_tables(arguments.data, work / "data", {"anchors": cases[name]}), work / "run"
            metrics = run_and_evaluate(job, out)
            # A recovered held-out anchor is correct, so precision and recall count all true pairs.
            pd.concat(
                [anchors, read_table(job, "truth")] if name != "wrong" else [read_table(job, "truth")]
            ).to_parquet(work / "all.parquet")
            result = jarua.Result(out)
            overall = result.evaluate(work / "all.parquet")
            metrics |= {key: overall[key] for key in ("precision", "recall", "f1")}
            table.add_row(metrics, anchors=name, suspect=result.manifest["result"]["suspect"])
        for label, job in generate_unrelated_jobs(work) if "unrelated" in arguments.cases else ():
            summary = jarua.align(job, work / "run", settings={"engine": "embedded"}, quiet=True).manifest["result"]
            print(f"Unrelated, {label}: {summary['found']} found. {' '.join(summary['notes'])}", flush=True)


if __name__ == "__main__":
    main()
