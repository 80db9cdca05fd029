"""Splink's accuracy and cost, with the same metrics as jarua's. Requires the `benchmarks` extra."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import MarkdownTable, build_parser, open_workspace, read_table
from benchmarks.processes import run_monitored_command
from benchmarks.splink_models import MODELS, NETWORK_NAMES
from jarua.ml.core.assignment import select_mutual_best
from jarua.ml.core.metrics import compute_matching_metrics, compute_ranking_metrics
from jarua.ml.core.pairs import Pairs

THRESHOLDS = (0.5, 0.0)
"""The default threshold of jarua, and no threshold (every mutual best pair)."""


def compute_metrics(data: Path, scored: pd.DataFrame, threshold: float) -> dict[str, float]:
    """Evaluate Splink's `scored` pairs as jarua's are: one-to-one, and without the anchors' accounts."""
    source, target = (pd.Index(read_table(data, f"{network}/profiles")["id"]) for network in NETWORK_NAMES)

    def to_index_pairs(table: pd.DataFrame) -> Pairs:
        return Pairs(source.get_indexer(table["source_id"]), len(source) + target.get_indexer(table["target_id"]))

    scored = scored[~to_index_pairs(scored).has_account_in(to_index_pairs(read_table(data, "anchors")))]
    pairs, truth, weights = (
        to_index_pairs(scored),
        to_index_pairs(read_table(data, "truth")),
        scored["match_weight"].to_numpy(np.float32),
    )
    chosen = select_mutual_best(pairs, weights, len(source) + len(target))
    chosen &= scored["match_probability"].to_numpy() > threshold
    metrics = compute_ranking_metrics(pairs, weights, truth) | compute_matching_metrics(pairs.take(chosen), truth)
    return {name: round(value, 4) for name, value in metrics.items()}


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("sets", nargs="*", default=list(MODELS), help=f"of {', '.join(MODELS)}")
    arguments = parser.parse_args()
    table = MarkdownTable("data", "threshold", "hits@1", "precision", "recall", "f1", "wall_s", "cpu_s", "peak_gb")
    with open_workspace(arguments.work, spark=False) as work:
        for name in arguments.sets:
            data, out = arguments.data / name, work / f"splink-{name}.parquet"
            usage = run_monitored_command(
                sys.executable, "-m", "benchmarks.splink_models", data, out, log=out.with_suffix(".log")
            )
            for threshold in THRESHOLDS:
                table.add_row(
                    compute_metrics(data, pd.read_parquet(out), threshold) | usage, data=name, threshold=threshold
                )


if __name__ == "__main__":
    main()
