"""MGUIL's three sweeps (its Figure 3): the weight w, the attention heads, and the final dimensions."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import MarkdownTable, build_parser, open_workspace, run_and_evaluate
from jarua.config.settings import MguilSettings
from jarua.ml.encoders.training import NO_VALIDATION_EPOCH_DIVISOR

PARAMETER_GRID: dict[str, list[float]] = {
    "path_weight": [0.2, 0.6, 0.8, 1.0],
    "heads": [1, 3, 4],
    "dimensions": [32, 128, 256],
}
METRIC_COLUMNS = ["precision@1", "precision@10", "map"]


def main() -> None:
    parser = build_parser(__doc__, "one data set with typed nodes")
    parser.add_argument("--ignore", nargs="*", default=[], help="attributes to leave out")
    parser.add_argument("--chart", type=Path, default=Path("mguil-sweeps.svg"))
    parser.add_argument("--epochs", type=int, help="train each model once, for this long, and hold no anchors out")
    arguments = parser.parse_args()
    fixed = (
        {"bootstrap.max_rounds": 1, "training.max_epochs": NO_VALIDATION_EPOCH_DIVISOR * arguments.epochs}
        if arguments.epochs
        else {}
    )
    table, figure = MarkdownTable("sweep", "value", *METRIC_COLUMNS), Figure(figsize=(9, 2.8), layout="constrained")
    done: dict[MguilSettings, dict[str, float]] = {}
    with open_workspace(arguments.work) as work:
        for axes, (name, values) in zip(figure.subplots(1, 3, sharey=True), PARAMETER_GRID.items(), strict=True):
            models = [MguilSettings.model_validate({name: value}) for value in values]
            for value, model in zip(values, models, strict=True):
                if model not in done:
                    done[model] = run_and_evaluate(
                        arguments.data,
                        work / "run",
                        None,
                        "mguil",
                        ignore=arguments.ignore,
                        mguil=model.model_dump(),
                        **fixed,
                    )
                table.add_row(done[model], sweep=name, value=value)
            for metric in METRIC_COLUMNS:
                axes.plot(values, [done[model][metric] for model in models], marker="o", label=metric)
            axes.set(xlabel=f"mguil.{name}", xticks=values)
    figure.axes[0].set_ylim(bottom=0)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(arguments.chart, metadata={"Date": None} if arguments.chart.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
