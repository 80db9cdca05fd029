"""Build the report's compressed search index: every account with its match or top candidate."""

import base64
import gzip
import json

import numpy as np
import pyarrow.compute as pc

from jarua.report.non_match_status import compute_best_competitor_probability
from jarua.report.profiles import MAX_LABEL_LENGTH, select_name_attributes
from jarua.report.run_results import RunResults
from jarua.runtime.array_io import get_published_ids
from jarua.storage import row_groups
from jarua.storage.row_groups import ALL_ROWS

MAX_ACCOUNTS, MAX_BYTES = 100_000, 2_000_000
_COLUMNS = ["source", "target", "score", "probability", "chosen", "anchor", "suspect"]


def build_search_index(results: RunResults, shows_profiles: bool) -> str | None:
    """Return the index as Base64-encoded gzipped JSON, or None if it exceeds `MAX_ACCOUNTS` or `MAX_BYTES`.

    Row i describes account i: its id, its names, and the other account's index, probability and status of its pair.
    """
    if results.account_count > MAX_ACCOUNTS:
        return None
    ids = get_published_ids(
        (results.clean_output.directory / "users").read_table().sort_by("user"), results.clean_output.summary
    ).to_pylist()
    rows = zip(ids, _read_account_names(results, shows_profiles), _find_best_pairs(results), strict=True)
    text = json.dumps([[user, names, *pair] for user, names, pair in rows], ensure_ascii=False, separators=(",", ":"))
    encoded = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
    return encoded if len(encoded) <= MAX_BYTES else None


def _read_account_names(results: RunResults, shows_profiles: bool) -> list[list[str]]:
    """Return each account's truncated names. All lists are empty unless `shows_profiles`."""
    names: list[list[str]] = [[] for _ in range(results.account_count)]
    for attribute in select_name_attributes(results.clean_output.summary) if shows_profiles else ():
        rows = row_groups.read_rows(
            results.clean_output.directory / "texts", ["user", "raw"], pc.field("attribute") == attribute
        )
        for user, name in zip(*rows.to_pydict().values(), strict=True):
            names[user].append(name[: 2 * MAX_LABEL_LENGTH])
    return names


def _find_best_pairs(results: RunResults) -> list[list]:
    """Return [other account index, probability, status] for each account's match or highest-scoring candidate."""
    candidates = results.read_candidates(ALL_ROWS, _COLUMNS)
    source, target, score, probability = (candidates[name].to_numpy() for name in _COLUMNS[:4])
    competitor_probabilities = compute_best_competitor_probability(source, target, probability, results.account_count)
    ends, opposite_ends = np.concatenate([source, target]), np.concatenate([target, source])
    order = np.lexsort((-np.tile(score, 2), results.partner_indices[ends] != opposite_ends))
    users, first_indices = np.unique(ends[order], return_index=True)
    top_indices = order[first_indices] % max(1, len(source))
    pairs: list[list] = [[None, None, "not compared"]] * results.account_count
    for user, other, index, row in zip(
        users.tolist(),
        opposite_ends[order[first_indices]].tolist(),
        top_indices,
        candidates.take(top_indices).to_pylist(),
        strict=True,
    ):
        status = results.get_pair_status([row["source"], row["target"]], row, competitor_probabilities[index])
        pairs[user] = [other, row["probability"] and float(f"{row['probability']:.4g}"), status]
    return pairs
