"""Accuracy and calibration under biased anchor selection. Each rule splits each dataset's true pairs again."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order

import jarua
from benchmarks.common import (
    PAIR_COLUMNS,
    MarkdownTable,
    build_parser,
    copy_dataset_with_tables,
    open_workspace,
    read_table,
    run_and_evaluate,
)
from benchmarks.inputs import resolve_data_directory

MAX_EQUAL_FRACTION = 0.6
"""If a larger fraction of the true pairs match exactly, only the dataset's anchor count is selected."""
REVIEWED_PAIR_COUNT = 50

type SelectionRule = Callable[[Path, pd.DataFrame, int], pd.DataFrame]
"""Selects anchors, from a dataset, its shuffled true pairs and its original anchor count."""


def read_pair_profiles(data: Path, pairs: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the source and target profiles of `pairs` as text. A constant vector becomes null."""

    def to_scalar(value: Any) -> Any:
        return (value.tobytes().hex() if np.ptp(value) else None) if isinstance(value, np.ndarray) else value

    profiles = (
        read_table(data, f"{network}/profiles").set_index("id").reindex(pairs[f"{network}_id"])
        for network in ("source", "target")
    )
    return [network.map(to_scalar).astype("string").replace("", None).set_index(pairs.index) for network in profiles]


def build_exact_match_rule(columns: int) -> SelectionRule:
    """Return a rule that selects pairs equal in any of the `columns` highest-cardinality columns."""

    def select_pairs(data: Path, pairs: pd.DataFrame, count: int) -> pd.DataFrame:
        source, target = read_pair_profiles(data, pairs)
        names = source[source.columns.intersection(target.columns)].nunique().nlargest(columns).index
        chosen = pairs[(source[names] == target[names]).any(axis=1)]
        return chosen if len(chosen) <= MAX_EQUAL_FRACTION * len(pairs) else chosen[:count]

    return select_pairs


def select_by_completeness(data: Path, pairs: pd.DataFrame, count: int) -> pd.DataFrame:
    """Select the `count` pairs with the most non-null values, breaking ties by text length."""
    both = pd.concat(read_pair_profiles(data, pairs), axis=1, ignore_index=True)
    return _select_smallest(pairs, -both.map(lambda text: 1 + len(text) / 1e6, na_action="ignore").sum(axis=1), count)


def select_by_degree(data: Path, pairs: pd.DataFrame, count: int) -> pd.DataFrame:
    edges, row_indices = _read_source_graph(data, pairs)
    return _select_smallest(pairs, -np.diff(edges.indptr)[row_indices], count)


def select_by_bfs_order(data: Path, pairs: pd.DataFrame, count: int) -> pd.DataFrame:
    """Select the first `count` pairs in breadth-first order from the highest-degree source user."""
    edges, row_indices = _read_source_graph(data, pairs)
    reached = breadth_first_order(
        edges, row_indices[np.diff(edges.indptr)[row_indices].argmax()], return_predecessors=False
    )
    ranks = np.full(edges.shape[0], len(reached))
    ranks[reached] = np.arange(len(reached))
    return _select_smallest(pairs, ranks[row_indices], count)


def _read_source_graph(data: Path, pairs: pd.DataFrame) -> tuple[sp.csr_array, np.ndarray]:
    """Return the source adjacency matrix, and the row index of each pair's source user."""
    relations = read_table(data, "source/relations")
    ids = pd.Index(pd.concat([relations["src"], relations["dst"], pairs["source_id"]]).unique())
    ends = tuple(ids.get_indexer(relations[end]) for end in ("src", "dst"))
    edges = sp.csr_array((np.ones(len(relations)), ends), shape=(len(ids), len(ids)))
    return edges + edges.T, ids.get_indexer(pairs["source_id"])


def _select_smallest(pairs: pd.DataFrame, key: Any, count: int) -> pd.DataFrame:
    return pairs.iloc[np.argsort(np.asarray(key, float), kind="stable")[:count]]


RULES: dict[str, SelectionRule] = {
    "equal": build_exact_match_rule(1),
    "any-equal": build_exact_match_rule(3),
    "full": select_by_completeness,
    "degree": select_by_degree,
    "corner": select_by_bfs_order,
    "equal+reviewed": build_exact_match_rule(1),
}


def split_true_pairs(data: Path, rule: str) -> dict[str, pd.DataFrame]:
    """Return the replacement tables for `rule`. The rule "given" keeps the dataset's original split."""
    anchors, truth = read_table(data, "anchors")[PAIR_COLUMNS], read_table(data, "truth")[PAIR_COLUMNS]
    if rule == "given":
        return {"anchors": anchors, "truth": truth}
    pairs = pd.concat([anchors, truth]).sample(frac=1, random_state=0, ignore_index=True)
    anchors = RULES[rule](data, pairs, len(anchors))
    rest, reviewed = pairs.drop(anchors.index), REVIEWED_PAIR_COUNT * rule.endswith("+reviewed")
    review = {"review": rest[:reviewed].assign(verdict="same")} if reviewed else {}
    return {"anchors": anchors, "truth": rest[reviewed:]} | review


def compute_f1(predicted: pd.DataFrame, tables: dict[str, pd.DataFrame]) -> float:
    """Return the F1 on the test pairs of the `predicted` pairs whose source user is in no labelled pair."""
    labelled = pd.concat([table["source_id"] for name, table in tables.items() if name != "truth"])
    predicted = predicted[~predicted["source_id"].isin(labelled)]
    return round(
        2 * len(predicted.merge(tables["truth"], on=PAIR_COLUMNS)) / (len(predicted) + len(tables["truth"])), 4
    )


def evaluate_thresholds(result: jarua.Result, truth: pd.DataFrame, precision: float) -> dict[str, float]:
    """Return the best F1 over score thresholds on mutual best pairs, and the maximum recall at `precision`."""
    ranked, labelled = (
        result.candidates.sort_values("score", ascending=False),
        result.matches.query("origin == 'anchor'"),
    )
    best = ranked[~ranked.duplicated("source_id") & ~ranked.duplicated("target_id")]
    best = best[~best["source_id"].isin(labelled["source_id"])]
    correct = best.merge(truth, on=PAIR_COLUMNS, how="left", indicator=True)["_merge"].eq("both").cumsum().to_numpy()
    predicted = np.arange(1, len(correct) + 1)
    return {
        "best_f1": round((2 * correct / (predicted + len(truth))).max(initial=0), 4),
        "recall_by_threshold": round(correct[correct >= precision * predicted].max(initial=0) / len(truth), 4),
    }


def evaluate_estimates(result: jarua.Result, metrics: dict[str, Any], true_pairs: int) -> dict[str, Any]:
    """Return the run's estimates, and how many of its three intervals contain the true value."""
    if not (estimates := result.manifest["result"]["estimates"]):
        return {}
    sizes = result.manifest["steps"]["clean"]["summary"]["sizes"]
    truth = metrics | {"overlap": round(true_pairs / min(sizes["source_users"], sizes["target_users"]), 4)}
    ranges = {name: ends for name, ends in estimates["ranges"].items() if ends}
    return {
        "estimated_recall": estimates["recall"] or "unknown",
        "ranges": " ".join(f"{low:.2f}-{high:.2f}" for low, high in ranges.values()),
        "held": sum(low <= truth[name] <= high for name, (low, high) in ranges.items()),
    }


def main() -> None:
    parser = build_parser(__doc__, None)
    parser.add_argument("inputs", nargs="+", help="data directories, or user counts per network to generate")
    parser.add_argument("--rules", nargs="+", default=list(RULES), choices=["given", *RULES])
    parser.add_argument("--no-baseline", action="store_true", help="leave out the run without anchors")
    arguments = parser.parse_args()
    accuracy = ["f1", "f1_without_anchors", "best_f1", "precision", "estimated_precision", "recall", "estimated_recall"]
    table = MarkdownTable(
        "data", "rule", "anchors", *accuracy, "recall_by_threshold", "calibration_error", "ranges", "held"
    )
    with open_workspace(arguments.work) as work:
        for data in (resolve_data_directory(name, work) for name in arguments.inputs):
            unaided = None
            if not arguments.no_baseline:
                job = copy_dataset_with_tables(data, work / "data", {"anchors": read_table(data, "anchors")[:0]})
                unaided = jarua.align(job, work / f"{data.name}-none", quiet=True).matches
            for rule in arguments.rules:
                tables, out = split_true_pairs(data, rule), work / f"{data.name}-{rule}"
                job = copy_dataset_with_tables(data, work / "data", tables)
                metrics = run_and_evaluate(
                    job, out, **({"review": job / "review.parquet"} if "review" in tables else {})
                )
                result = jarua.Result(out)
                metrics |= evaluate_thresholds(result, tables["truth"], metrics["precision"])
                metrics |= evaluate_estimates(result, metrics, sum(map(len, tables.values())))
                baseline = None if unaided is None else compute_f1(unaided, tables)
                table.add_row(
                    metrics, data=data.name, rule=rule, anchors=len(tables["anchors"]), f1_without_anchors=baseline
                )


if __name__ == "__main__":
    main()
