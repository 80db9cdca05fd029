"""Evaluate a finished run against ground-truth pairs, using only its published files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.errors import Refusal
from jarua.ingest.evaluation_files import read_truth
from jarua.ml.core.metrics import compute_matching_metrics, compute_ranking_metrics
from jarua.ml.core.pairs import Pairs
from jarua.ml.people.pool import pairs_within
from jarua.runtime.array_io import qualify_ids
from jarua.runtime.run_directory import open_run
from jarua.storage.location import Location

MIN_PARTIAL_TRUTH_GAP = 0.2


def evaluate_run(run_dir: str | os.PathLike[str], truth: Any) -> dict[str, float]:
    """Return metrics against `truth`, a file or table. Anchors are excluded from truth and matches."""
    with _as_file(truth) as file:
        return _evaluate_against_file(run_dir, file)


@contextmanager
def _as_file(truth: Any) -> Iterator[str]:
    """Yield a path to `truth`. A table is written to a temporary file, so its ids parse identically."""
    if isinstance(truth, str | os.PathLike):
        yield os.fspath(truth)
        return
    try:
        table = pa.table(truth)
    except TypeError, ValueError:
        raise Refusal(
            f"The truth, a {type(truth).__name__}, is neither a path nor a table whose columns each have one type. "
            "Give a file, or a pandas or Arrow table with the columns source_id and target_id."
        ) from None
    with tempfile.TemporaryDirectory(prefix="jarua-") as directory:
        (file := Location.from_path(directory) / "truth.parquet").write_table(table)
        yield file.uri


def _evaluate_against_file(run_dir: str | os.PathLike[str], truth: str) -> dict[str, float]:
    """Return matching metrics against the file `truth`, and ranking metrics too for a two-network run."""
    run, root, truth_rows = open_run(run_dir, allow_purged=True), Location.from_path(run_dir), read_truth(truth)
    candidates, matches = ((root / f"{name}.parquet").read_table() for name in ("candidates", "matches"))
    if "person_id" in truth_rows.column_names:
        truth_rows = _expand_people_to_pairs(truth_rows, run.is_multi_network)
    if run.is_multi_network:
        candidates, matches, truth_rows = map(_sort_pair_ends, (candidates, matches, truth_rows))
    is_anchor = pc.equal(matches["origin"], "anchor").to_numpy()
    candidate_pairs, matched_pairs, true_pairs = _encode_pairs(candidates, matches, truth_rows)
    true_pairs = true_pairs.take(~true_pairs.isin(matched_pairs.take(is_anchor)))
    if not true_pairs.size:
        raise Refusal(f"{truth} holds no pair beyond the run's anchors. Give pairs that the run has not seen.")
    if run.is_multi_network:
        if candidate_pairs.size and not true_pairs.has_account_in(candidate_pairs).any():
            raise Refusal(
                f"{truth} names no account of this run. Give person_id, network and account_id, or ids as NETWORK:ID."
            )
        metrics = compute_matching_metrics(matched_pairs.take(~is_anchor), true_pairs)
        return _round_metrics(
            metrics | _compute_partial_truth_metrics(matched_pairs.take(~is_anchor), true_pairs, metrics["precision"])
        )
    if len(np.unique(true_pairs.source)) < true_pairs.size:
        raise Refusal(f"{truth} pairs one source user with several targets. Keep one row for each source_id.")
    if candidate_pairs.size and not np.isin(true_pairs.source, candidate_pairs.source).any():
        raise Refusal(
            f"{truth}: the run lists no candidate for any of its source_id values. "
            "Check that it belongs to these networks, and that source_id and target_id are not swapped."
        )
    metrics = compute_ranking_metrics(candidate_pairs, candidates["score"].to_numpy(), true_pairs)
    metrics |= compute_matching_metrics(matched_pairs.take(~is_anchor), true_pairs)
    metrics |= _compute_partial_truth_metrics(matched_pairs.take(~is_anchor), true_pairs, metrics["precision"])
    return _round_metrics(metrics)


def _round_metrics(metrics: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 4) for name, value in metrics.items()}


def _expand_people_to_pairs(rows: pa.Table, is_multi_network: bool) -> pa.Table:
    """Return all pairs of accounts that have the same `person_id`, ordered by network name."""
    rows = rows.sort_by([("network", "ascending"), ("source_id", "ascending")])
    pairs = pairs_within(
        pc.index_in(rows["person_id"], rows["person_id"].unique().drop_null()).fill_null(-1).to_numpy()
    )
    ids = qualify_ids(rows["network"].fill_null(""), rows["source_id"]) if is_multi_network else rows["source_id"]
    return pa.table({"source_id": ids.take(pairs.source), "target_id": ids.take(pairs.target)})


def _sort_pair_ends(pairs: pa.Table) -> pa.Table:
    """Order the two ids of each pair, since multi-network pairs are unordered."""
    ends = pairs["source_id"], pairs["target_id"]
    other_columns = pairs.drop_columns(["source_id", "target_id"])
    return pa.table(
        {"source_id": pc.min_element_wise(*ends), "target_id": pc.max_element_wise(*ends)}
        | dict(zip(other_columns.column_names, other_columns.columns, strict=True))
    )


def _compute_partial_truth_metrics(predicted: Pairs, true_pairs: Pairs, precision: float) -> dict[str, float]:
    """Return partial-truth metrics if labelled precision exceeds `precision` by `MIN_PARTIAL_TRUTH_GAP`."""
    labelled = predicted.take(predicted.has_account_in(true_pairs))
    if (
        not labelled.size
        or (labelled_precision := float(labelled.isin(true_pairs).mean())) - precision < MIN_PARTIAL_TRUTH_GAP
    ):
        return {}
    return {"unlabelled_matches": 1 - labelled.size / predicted.size, "precision_where_labelled": labelled_precision}


def format_partial_truth_warning(metrics: dict[str, float]) -> str | None:
    """Return a warning if `metrics` indicate an incomplete ground truth, otherwise None."""
    if "unlabelled_matches" not in metrics:
        return None
    return (
        f"This file cannot measure precision or F1: it names neither user of {metrics['unlabelled_matches']:.0%} of "
        "the matches found, as when it holds only some of the true pairs. Those count as wrong, so the precision is "
        "only a lower bound. `jarua audit` measures it."
    )


def _encode_pairs(*tables: pa.Table) -> list[Pairs]:
    """Return the pairs of each table, with ids encoded as integer indices."""
    columns = []
    for name in ("source_id", "target_id"):
        ids = pc.unique(pa.concat_arrays([table[name].cast(pa.string()).combine_chunks() for table in tables]))
        columns.append([pc.index_in(table[name], ids).to_numpy().astype(np.int64) for table in tables])
    return list(map(Pairs, *columns, strict=True))
