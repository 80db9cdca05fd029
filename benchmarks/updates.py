"""Stability of an update after 5% of the accounts change, and its agreement with lookups of new accounts."""

import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jarua
from benchmarks.common import (
    MarkdownTable,
    build_parser,
    copy_dataset_with_tables,
    list_network_directories,
    open_workspace,
    read_table,
)
from benchmarks.inputs import resolve_data_directory, simulate_snapshots
from benchmarks.people import ACCOUNT_COLUMNS, list_cluster_pairs

MAX_LOOKUPS = 500


def evaluate_stability(before: jarua.Result, after: jarua.Result, data: Path, touched: set[str]) -> dict[str, Any]:
    truth = read_table(data, "truth")
    if "source_id" in truth:
        truth = truth.reset_index(names="person_id").melt("person_id", var_name="network", value_name="account_id")
        truth["network"] = truth["network"].str.removesuffix("_id")
    then, now = (people[~people["account_id"].isin(touched)] for people in (before.people, after.people))
    both, correct = then.merge(now, on=ACCOUNT_COLUMNS), list_cluster_pairs(then) & list_cluster_pairs(truth)
    return {
        "keep_id": round((both["person_id_x"] == both["person_id_y"]).mean(), 4),
        "correct_matches_kept": round(len(correct & list_cluster_pairs(now)) / len(correct), 4),
        "f1": after.evaluate(data / "truth.parquet")["f1"],
    }


def evaluate_lookups(
    before: jarua.Result, after: jarua.Result, crawl: dict[str, pd.DataFrame], directory: str
) -> dict[str, Any]:
    """Time lookups of one network's new accounts, and return their agreement with the update `after`."""
    network, profiles, relations = Path(directory).name, crawl[f"{directory}/profiles"], crawl[f"{directory}/relations"]
    person, old = after.people.set_index(ACCOUNT_COLUMNS)["person_id"], before.people[ACCOUNT_COLUMNS]
    established = set(after.people.merge(old)["person_id"])
    new = profiles[~profiles["id"].isin(old["account_id"][old["network"] == network])][:MAX_LOOKUPS]
    relations, seconds, agreed, first = relations[relations.isin(set(new["id"])).any(axis=1)], [], [], []
    for profile in new.to_dict("records"):
        neighbours = {
            *relations["src"][relations["dst"] == profile["id"]],
            *relations["dst"][relations["src"] == profile["id"]],
        }
        started, person_id = time.perf_counter(), person[network, profile["id"]]
        response = before.lookup(network, profile, neighbours)
        seconds.append(time.perf_counter() - started)
        is_best = any(
            person.get((candidate["network"], candidate["account_id"])) == person_id
            for candidate in response["candidates"][:1]
        )
        agreed.append(is_best if response["match"] else person_id not in established)
        first += [is_best] * (person_id in established)
    return {
        "open_s": round(seconds[0], 1),
        "lookup_ms": round(1000 * np.median(seconds[1:])),
        "slowest_5%_ms": round(1000 * np.quantile(seconds[1:], 0.95)),
        "same_best_match": round(np.mean(first), 3),
        "same_decision": round(np.mean(agreed), 3),
    }


def main() -> None:
    parser = build_parser(__doc__, None)
    parser.add_argument("inputs", nargs="+", help="user counts per network to generate, or such as 3x10000")
    arguments = parser.parse_args()
    table = MarkdownTable(
        "input",
        "keep_id",
        "correct_matches_kept",
        "f1",
        "open_s",
        "lookup_ms",
        "slowest_5%_ms",
        "same_best_match",
        "same_decision",
    )
    with open_workspace(arguments.work and arguments.work.absolute(), spark=False) as work:
        for name in arguments.inputs:
            data = resolve_data_directory(name, work)
            old_snapshot, new_snapshot, touched = simulate_snapshots(data)
            shutil.rmtree(out := work / "runs" / f"{name}-nights", ignore_errors=True)
            before = jarua.align(
                copy_dataset_with_tables(data, work / "before", old_snapshot), out / "first", quiet=True
            )
            after = jarua.align(
                copy_dataset_with_tables(data, work / "after", new_snapshot),
                out / "second",
                previous=before.folder,
                quiet=True,
            )
            table.add_row(
                evaluate_stability(before, after, data, touched)
                | evaluate_lookups(before, after, new_snapshot, list_network_directories(data)[0]),
                input=name,
            )


if __name__ == "__main__":
    main()
