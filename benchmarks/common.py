"""Benchmark utilities: the work directory and Spark session, modified dataset copies, and Markdown output."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

import jarua
from jarua.engine.spark import start_local_session
from jarua.ml.core.metrics import compute_calibration_error

PAIR_COLUMNS = ["source_id", "target_id"]


def build_parser(
    doc: str | None, data: str | None = "the directory that contains the data sets"
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc)
    if data:
        parser.add_argument("data", type=Path, help=data)
    parser.add_argument("--work", type=Path, help="keep the runs here, and reuse those that are there")
    return parser


def parse_settings(entries: list[str]) -> dict[str, Any]:
    """Parse `KEY=VALUE` entries, with each value as YAML."""
    return {key: yaml.safe_load(value) for key, value in (entry.split("=", 1) for entry in entries)}


@contextmanager
def open_workspace(directory: Path | None, spark: bool = True) -> Iterator[Path]:
    """Yield `directory`, or a temporary one if it is None. With `spark`, keep a local Spark session open."""
    with tempfile.TemporaryDirectory() as scratch:
        work = directory or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        if spark:
            with start_local_session(Path(scratch) / "spark.log"):
                yield work
        else:
            yield work


def run_and_evaluate(
    job: Path, out: Path, truth: Path | None = None, preset: str | None = None, **settings: Any
) -> dict[str, Any]:
    """Run `job` into `out`, and return its metrics on the test pairs. `truth` is read only after the run."""
    started = time.process_time()
    # The workspace's session is there for GraphFrames, and `auto` would run everything in it.
    settings = {"output.top_k": 100, "engine": "embedded", **settings}
    result = jarua.align(job, out, preset=preset, settings=settings, quiet=True)
    metrics: dict[str, Any] = {"python_cpu_s": round(time.process_time() - started)}
    truth = truth or job / "truth.parquet"
    metrics |= result.evaluate(truth)
    if estimates := result.manifest["result"]["estimates"]:
        anchor_ids = result.matches.query("origin == 'anchor'")["source_id"]
        best = result.candidates.query("rank == 1")
        best = best[~best["source_id"].isin(anchor_ids)]
        correct = (
            best.merge(pd.read_parquet(truth), on=PAIR_COLUMNS, how="left", indicator=True)["_merge"]
            .eq("both")
            .to_numpy()
        )
        probabilities = best["probability"].to_numpy()
        metrics |= {
            "estimated_precision": estimates["precision"],
            "calibration_error": round(compute_calibration_error(probabilities, correct), 4),
            "right_above_0.95": round(float(correct[probabilities >= 0.95].mean()), 4)
            if (probabilities >= 0.95).any()
            else None,
        }
    return metrics


def copy_dataset_with_tables(data: Path, directory: Path, tables: dict[str, pd.DataFrame]) -> Path:
    """Copy `data` to `directory`, replacing `tables`, whose keys are like `source/profiles`."""
    shutil.rmtree(directory, ignore_errors=True)
    for file in data.rglob("*.parquet"):
        (copy := directory / file.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    for name, table in tables.items():
        table.to_parquet(directory / f"{name}.parquet", index=False)
    return directory


def list_network_directories(data: Path) -> list[str]:
    return [f"networks/{network.name}" for network in sorted(data.glob("networks/*"))] or ["source", "target"]


def read_table(data: Path, name: str) -> pd.DataFrame:
    return pd.read_parquet(data / f"{name}.parquet")


class MarkdownTable:
    """A Markdown table, printed as its rows come in."""

    def __init__(self, *columns: str) -> None:
        self.columns = columns
        print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)

    def add_row(self, metrics: dict[str, Any], **labels: Any) -> None:
        cells = ((metrics | labels).get(column) for column in self.columns)
        print(f"| {' | '.join('' if cell is None else str(cell) for cell in cells)} |", flush=True)
