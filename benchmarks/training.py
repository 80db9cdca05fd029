"""The first train step alone, by device: its time, its peak memory on a CUDA device, and its held-out score.

The steps before it stay in WORK/prepared. A machine that has that directory needs neither the data nor Java.
"""

import shutil
from concurrent.futures import ProcessPoolExecutor
from itertools import product, takewhile
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

import jarua.jobs.train  # noqa: F401 (so that no timing includes the imports)
from benchmarks.common import MarkdownTable, build_parser, open_workspace, parse_settings
from jarua.config.settings import Settings
from jarua.engine.environment import NATIVE_LIBRARY_ENVIRONMENT, set_environment_defaults
from jarua.ml.core.pairs import Pairs
from jarua.runtime import array_io
from jarua.runtime.lease import Lease
from jarua.runtime.plan import Plan, Step
from jarua.runtime.run_directory import RunDirectory, StepOutput
from jarua.runtime.task import execute_step
from jarua.schemas import tables
from jarua.storage.location import Location

TRAIN_STEP = Step("train")
FOLD_COUNT = 3


def open_run_directory(directory: Path, settings: Settings) -> RunDirectory:
    """Open `directory` with step keys independent of input and code, so that prepared steps survive code changes."""
    return RunDirectory(
        Location.from_path(directory), Plan.model_construct(settings=settings, input_key="", code_version="")
    )


def prepare_from_dataset(directory: Path, data: Path, preset: str) -> Settings:
    from jarua.engine.manager import EngineManager
    from jarua.ingest.job.loader import load_job
    from jarua.runtime.lifecycle import plan_job

    job = load_job(data, None, ["encoder=jarua"]) if preset == "default" else load_job(data, preset)
    plan = plan_job(job).model_copy(update={"input_key": "", "code_version": ""})
    run = RunDirectory(root := Location.from_path(directory), plan, Lease.acquire(root))
    with EngineManager("embedded", lambda: run.get_stage_output("ingest").directory, root / "spark.log") as engines:
        for step in takewhile(lambda step: step != TRAIN_STEP, plan.list_steps(0)):
            execute_step(run, step, engines, lambda _: None)
    return plan.settings


def prepare_random_graph(directory: Path, size: int) -> Settings:
    """Commit synthetic outputs for the steps before training: two noisy copies of a random graph and its features."""
    run, rng = open_run_directory(directory, Settings(encoder="jarua")), np.random.default_rng(0)

    def commit_stage(stage: str, summary: dict[str, Any], **contents: pa.Table) -> Location:
        out = run.allocate_attempt_directory(Step(stage))
        for name, table in contents.items():
            (out / name).write_table(table)
        run.commit_step(Step(stage), StepOutput(out, summary, 0))
        return out

    def generate_feature_block() -> pa.Array:
        noise = rng.standard_normal((2, size, 100), np.float32)
        return array_io.to_vector_column(
            (noise + 0.6 * rng.standard_normal((size, 100), np.float32)).reshape(2 * size, -1)
        )

    edges = rng.integers(size, size=(2, size * 50 // 3))
    src, dst = np.hstack([edges[:, rng.random(edges.shape[1]) < 0.6] + start for start in (0, size)])
    sizes = {"source_users": size, "target_users": size, "source_nodes": 0, "target_nodes": 0}
    commit_stage("clean", {"sizes": sizes}, relations=pa.table({"src": src, "dst": dst}))
    anchor_indices = np.arange(size // 5)
    anchors, hidden_in = Pairs(anchor_indices, anchor_indices + size), anchor_indices % FOLD_COUNT
    features = pa.table({"user": np.arange(2 * size), "0": generate_feature_block(), "1": generate_feature_block()})
    out = commit_stage(
        "prepare",
        {"folds": FOLD_COUNT},
        features=features,
        anchors=array_io.build_pairs_table(anchors, hidden_in=hidden_in),
    )
    array_io.write_soft_matches(out, [(anchors.take(hidden_in != fold), 1.0, True) for fold in range(FOLD_COUNT)])
    commit_stage("extend", {}, added=tables.ADDED_RELATIONS.empty_table())
    return run.plan.settings


def ensure_prepared_directory(name: str, preset: str, work: Path) -> Path:
    directory = work / "prepared" / f"{Path(name).name}_{preset}"
    if not (settings_file := directory / "settings.json").exists():
        directory.mkdir(parents=True, exist_ok=True)
        settings = (
            prepare_random_graph(directory, int(name))
            if name.isdigit()
            else prepare_from_dataset(directory, Path(name), preset)
        )
        settings_file.write_text(settings.model_dump_json())
    return directory


def reset_training_run(directory: Path, **training: Any) -> RunDirectory:
    """Open the prepared `directory` with the `training` settings, and delete any previous training output."""
    settings = Settings.model_validate_json((directory / "settings.json").read_text()).model_dump()
    settings["training"] |= training
    run = open_run_directory(directory, Settings.model_validate(settings))
    shutil.rmtree(directory / "work" / str(run.get_step_directory_name(TRAIN_STEP)), ignore_errors=True)
    return run


def run_training_benchmark(directory: Path, training: dict[str, Any]) -> dict[str, Any]:
    output = execute_step(reset_training_run(directory, **training), TRAIN_STEP, None, lambda _: None)
    output.directory.delete()
    metrics = {"wall_s": round(output.seconds, 1), **output.summary}
    if torch.cuda.is_initialized():
        device = output.summary["device"].split(", ")[0]
        metrics["gpu_gb"] = round(torch.cuda.max_memory_allocated(device) / 2**30, 2)
        metrics["gpu_reserved_gb"] = round(torch.cuda.max_memory_reserved(device) / 2**30, 2)
    return metrics


def main() -> None:
    parser = build_parser(__doc__, None)
    parser.add_argument("inputs", nargs="+", help="data directories, or user counts per network for a random graph")
    parser.add_argument("--preset", nargs="+", default=["default"], help="for data directories")
    parser.add_argument("--devices", nargs="*", default=["cpu", "cuda"], help="none only prepares the inputs")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting under `training`")
    arguments = parser.parse_args()
    training = parse_settings(arguments.set)
    table = MarkdownTable(
        "input", "method", "device", "sampled", "epochs", "held_out_mrr", "wall_s", "gpu_gb", "gpu_reserved_gb"
    )
    with (
        open_workspace(arguments.work and arguments.work.absolute(), spark=False) as work,
        set_environment_defaults(NATIVE_LIBRARY_ENVIRONMENT),
    ):
        for name in arguments.inputs:
            presets = ["default"] if name.isdigit() else arguments.preset
            directories = {preset: ensure_prepared_directory(name, preset, work) for preset in presets}
            for preset, device in product(presets, arguments.devices):
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # each starts cold, as `jarua stage` does
                    metrics = pool.submit(run_training_benchmark, directories[preset], training | {"device": device})
                table.add_row(metrics.result(), input=Path(name).name, method=preset)


if __name__ == "__main__":
    main()
