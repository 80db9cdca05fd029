"""Chart JARUA's parameter sweeps: the fraction of training pairs (its Figure 4), and its Table 4."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.common import (
    MarkdownTable,
    build_parser,
    copy_dataset_with_tables,
    open_workspace,
    read_table,
    run_and_evaluate,
)
from jarua.config.settings import Settings

ANCHOR_FRACTION_PARAMETER = "share"
PARAMETER_GRID: dict[str, list[float]] = {
    ANCHOR_FRACTION_PARAMETER: [0.1, 0.2, 0.3, 0.4, 0.5],
    "jarua.heads": [1, 2, 3, 4],
    "jarua.layers": [1, 2, 3, 4],
    "training.margin": [1, 2, 3, 4],
    "jarua.dimensions": [50, 100, 150, 200],
}
METHODS = ["default", "paper"]
METRIC_COLUMNS = ["hit_precision@1", "hit_precision@3", "hit_precision@5"]


def build_setting_overrides(method: str, sweep: str, value: float) -> dict[str, Any]:
    """Return only the non-default settings for `value`, so that all sweeps reuse one default run."""
    if sweep == ANCHOR_FRACTION_PARAMETER:
        return {}
    section, name = sweep.split(".")
    varied = {} if getattr(getattr(Settings(), section), name) == value else {sweep: value}
    if method == "paper":  # Table 4's default row is JARUA-v, which does not iterate.
        return varied | {"bootstrap.iterate": False}
    return varied | {"encoder": "jarua"} | ({"training.loss": "margin"} if name == "margin" else {})


def evaluate_parameter_value(data: Path, work: Path, method: str, sweep: str, value: float) -> dict[str, Any]:
    """Return the metrics for `sweep` at `value`, cached in `work`. Processes with other sweeps may use it too."""
    settings = build_setting_overrides(method, sweep, value)
    cache_file = work / ("_".join([method, *(f"{k}={v}" for k, v in (settings or {"share": value}).items())]) + ".json")
    if not cache_file.exists():
        work.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=work) as scratch:
            if sweep == ANCHOR_FRACTION_PARAMETER:
                pairs = pd.concat([read_table(data, "anchors"), read_table(data, "truth")]).sample(
                    frac=1, random_state=0
                )
                count = round(value * len(pairs))
                data = copy_dataset_with_tables(
                    data, Path(scratch, "data"), {"anchors": pairs[:count], "truth": pairs[count:]}
                )
            metrics = run_and_evaluate(
                data, Path(scratch, "run"), None, "paper" if method == "paper" else None, **settings
            )
        cache_file.write_text(json.dumps(metrics))
    return json.loads(cache_file.read_text())


def draw_chart(rows: pd.DataFrame, chart: Path) -> None:
    figure, sweeps = Figure(figsize=(11, 2.8), layout="constrained"), rows.groupby("sweep", sort=False)
    for axes, (sweep, sweep_rows) in zip(
        figure.subplots(1, len(sweeps), sharey=True, squeeze=False)[0], sweeps, strict=True
    ):
        for method, line in sweep_rows.groupby("method"):
            axes.plot(line["value"], line[METRIC_COLUMNS[0]], marker="o", label=method)
        axes.set(
            xlabel="share of the pairs as anchors" if sweep == ANCHOR_FRACTION_PARAMETER else sweep,
            xticks=PARAMETER_GRID[str(sweep)],
        )
        axes.grid(axis="y", alpha=0.3)
    figure.axes[0].set(ylabel="Hit-Precision@1", ylim=(None, 1))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(chart, metadata={"Date": None} if chart.suffix == ".svg" else None)


def main() -> None:
    parser = build_parser(__doc__, "one data set")
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--sweeps", nargs="+", default=list(PARAMETER_GRID), choices=list(PARAMETER_GRID))
    parser.add_argument("--chart", type=Path, default=Path("jarua-sweeps.svg"))
    arguments = parser.parse_args()
    table, rows = MarkdownTable("method", "sweep", "value", *METRIC_COLUMNS), []
    with open_workspace(arguments.work) as work:
        for method, sweep in ((method, sweep) for method in arguments.methods for sweep in arguments.sweeps):
            for value in PARAMETER_GRID[sweep]:
                metrics = evaluate_parameter_value(arguments.data, work / arguments.data.name, method, sweep, value)
                rows.append(metrics | {"method": method, "sweep": sweep, "value": value})
                table.add_row(rows[-1])
    draw_chart(pd.DataFrame(rows), arguments.chart)


if __name__ == "__main__":
    main()
