"""Accuracy on each data set's test pairs, at the defaults or with a preset or other settings."""

import pandas as pd

from benchmarks.common import MarkdownTable, build_parser, open_workspace, parse_settings, run_and_evaluate

ACCURACY_COLUMNS = [
    "hits@1",
    "hits@10",
    "mrr",
    "hit_precision@1",
    "hit_precision@3",
    "hit_precision@5",
    "precision",
    "recall",
    "f1",
]
CALIBRATION_COLUMNS = ["estimated_precision", "calibration_error", "right_above_0.95"]


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("sets", nargs="*", help="by default, every directory with a truth.parquet")
    parser.add_argument("--preset", nargs="+", default=["default"])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=1, help="the number of seeds to average")
    arguments = parser.parse_args()
    settings = parse_settings(arguments.set)
    table = MarkdownTable("data", "method", *ACCURACY_COLUMNS, *CALIBRATION_COLUMNS, "python_cpu_s")
    with open_workspace(arguments.work) as work:
        for name in arguments.sets or sorted(truth.parent.name for truth in arguments.data.glob("*/truth.parquet")):
            for preset in arguments.preset:
                chosen, seeds = None if preset == "default" else preset, range(arguments.seeds)
                runs = [
                    run_and_evaluate(arguments.data / name, work / name, None, chosen, **{"seed": n} | settings)
                    for n in seeds
                ]
                metrics = pd.DataFrame(runs).mean(numeric_only=True).round(4).to_dict()
                table.add_row(metrics, data=name, method=" ".join([preset, *arguments.set]))


if __name__ == "__main__":
    main()
