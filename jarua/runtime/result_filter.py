"""Rewrites a finished run's result tables as if the opted-out accounts had never been in them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.runtime.opt_out_filter import OptOutFilter
from jarua.schemas.tables import PAIR_ENDS


def filter_results(
    tables: Mapping[str, pa.Table], opt_out: OptOutFilter, has_qualified_ids: bool
) -> dict[str, pa.Table]:
    """Return `tables`, by file name, without the opted-out accounts and the values that would reveal their matches."""
    people = tables.get("people.parquet")
    networks = PAIR_ENDS if people is None else people["network"].unique().to_pylist()
    filtered = {name: opt_out.drop_rows(table, networks, has_qualified_ids) for name, table in tables.items()}
    if (changes := filtered.get("changes.parquet")) is not None and "reason" in changes.column_names:
        # Format 1 allows such rows, which identify the person by their other account.
        filtered["changes.parquet"] = changes.filter(pc.coalesce(pc.field("reason") != "opted out", True))
    if "candidates.parquet" in filtered and not has_qualified_ids:
        filtered["candidates.parquet"] = _close_rank_gaps(filtered["candidates.parquet"])
    if people is not None:
        filtered["people.parquet"] = _recompute_probabilities(people, filtered, has_qualified_ids)
    return filtered


def _close_rank_gaps(candidates: pa.Table) -> pa.Table:
    """Renumber each source account's candidates from 1. A missing rank 1 would show whose match has opted out."""
    sources = pc.index_in(candidates["source_id"], candidates["source_id"].unique()).to_numpy()
    order, ranks = np.lexsort((candidates["rank"].to_numpy(), sources)), candidates["rank"].to_numpy().copy()
    ranks[order] = np.arange(len(order)) - np.searchsorted(sources[order], sources[order]) + 1
    return candidates.set_column(candidates.column_names.index("rank"), "rank", pa.array(ranks))


def _recompute_probabilities(unfiltered: pa.Table, tables: Mapping[str, pa.Table], has_qualified_ids: bool) -> pa.Table:
    """Return the filtered people table, with `probability` recomputed for each person who lost an account.

    `unfiltered` is the people table before filtering, and `tables` are the filtered result tables.
    """
    people = tables["people.parquet"]
    removed = unfiltered.join(people, ["network", "account_id"], join_type="left anti")
    indices = np.flatnonzero(pc.is_in(people["person_id"], removed["person_id"].combine_chunks()))
    accounts = pc.binary_join_element_wise(people["network"], people["account_id"], ":").take(indices).combine_chunks()

    def collect_probabilities(pairs: pa.Table) -> dict[str, list[float | None]]:
        """Return the probabilities of the `pairs` of each of `accounts`. An anchor counts as 1."""
        values: dict[str, list[float | None]] = {}
        for end in PAIR_ENDS:
            ids = pairs[f"{end}_id"] if has_qualified_ids else pc.binary_join_element_wise(end, pairs[f"{end}_id"], ":")
            rows = pairs.append_column("account", ids).filter(pc.is_in(ids, accounts))
            for row in rows.to_pylist():
                values.setdefault(row["account"], []).append(1 if row.get("origin") == "anchor" else row["probability"])
        return values

    matches, candidates = (collect_probabilities(tables[f"{name}.parquet"]) for name in ("matches", "candidates"))
    has_probabilities = tables["candidates.parquet"]["probability"].null_count < len(tables["candidates.parquet"])
    probabilities = people["probability"].to_numpy().copy()
    for index, account in zip(indices, accounts.to_pylist(), strict=True):
        if account in matches:
            probabilities[index] = np.quantile(np.array(matches[account], float), 0.5, method="higher")
        else:
            max_probability = max(filter(None, candidates.get(account, ())), default=0)
            probabilities[index] = 1 - max_probability if has_probabilities else np.nan
    column = pa.array(probabilities, people["probability"].type, from_pandas=True)
    return people.set_column(people.column_names.index("probability"), "probability", column)
