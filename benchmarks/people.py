"""Accuracy and cost on datasets with cluster ground truth, compared with pairwise runs and with Splink."""

import shutil
import sys
import time
from itertools import combinations
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import jarua
from benchmarks.common import MarkdownTable, build_parser, open_workspace, read_table
from benchmarks.inputs import resolve_data_directory
from benchmarks.processes import run_monitored_command
from jarua.ml.core.metrics import compute_calibration_error

ACCOUNT_COLUMNS = ["network", "account_id"]
MIN_ANCHORS = 8
"""A network pair with fewer anchors cannot be trained without profiles, and is skipped."""


def list_cluster_pairs(people: pd.DataFrame) -> set[tuple[str, str]]:
    named = people.assign(name=people["network"] + ":" + people["account_id"])[["person_id", "name"]]
    both = named.merge(named, on="person_id").query("name_x < name_y")
    return set(zip(both["name_x"], both["name_y"], strict=True))


def read_anchors(data: Path) -> pd.DataFrame:
    return read_table(data, "anchors") if (data / "anchors.parquet").exists() else read_table(data, "truth")[:0]


def compute_pairwise_metrics(people: pd.DataFrame, data: Path) -> dict[str, Any]:
    """Return precision, recall, F1 and the error count over account pairs, excluding anchors."""
    anchor_pairs = list_cluster_pairs(read_anchors(data))
    predicted, true = (
        list_cluster_pairs(people) - anchor_pairs,
        list_cluster_pairs(read_table(data, "truth")) - anchor_pairs,
    )
    correct = len(predicted & true)
    metrics = {
        "precision": correct / max(1, len(predicted)),
        "recall": correct / len(true),
        "f1": 2 * correct / (len(predicted) + len(true)),
    }
    return {name: round(value, 4) for name, value in metrics.items()} | {"errors": len(predicted ^ true)}


def compute_calibration_errors(people: pd.DataFrame, data: Path) -> dict[str, float]:
    """Return the calibration errors of non-anchor accounts.

    An account is correct if at least half of its linked accounts are true matches, or if it is a true singleton.
    """
    labelled = (
        pd.concat([read_table(data, "truth"), read_anchors(data)])
        .drop_duplicates(ACCOUNT_COLUMNS)
        .rename(columns={"person_id": "true"})
    )
    rows = people.merge(labelled, how="left", on=ACCOUNT_COLUMNS)
    others, true_linked_count, true_other_count = (
        rows.groupby(key)["network"].transform("size").fillna(1) - 1
        for key in ("person_id", ["person_id", "true"], "true")
    )
    is_free = (
        rows.merge(read_anchors(data)[ACCOUNT_COLUMNS], how="left", indicator=True)["_merge"].eq("left_only").to_numpy()
    )
    is_right, probabilities = (
        np.where(others > 0, true_linked_count >= others / 2, true_other_count == 0),
        rows["probability"].to_numpy(),
    )
    groups = {"calibration_error": is_free, "of_the_joined": is_free & (others > 0).to_numpy()}
    return {
        name: round(compute_calibration_error(probabilities[which], is_right[which]), 4)
        for name, which in groups.items()
    }


def run_pairwise_baseline(data: Path, work: Path) -> pd.DataFrame:
    """Align every two networks separately, and return the connected components of all matches."""
    graph, anchors = nx.Graph(), read_anchors(data)
    for networks in combinations(sorted((data / "networks").iterdir()), 2):
        names = [network.name for network in networks]
        source, target = (anchors[anchors["network"] == name].drop_duplicates("person_id") for name in names)
        anchor_pairs = source.merge(target, on="person_id")[["account_id_x", "account_id_y"]].set_axis(
            ["source_id", "target_id"], axis=1
        )
        if len(matches := anchor_pairs) >= MIN_ANCHORS:
            job = {
                network: {file.stem: file for file in network.iterdir()}
                for network, network in zip(("source", "target"), networks, strict=True)
            }
            matches = jarua.align(job | {"anchors": anchor_pairs, "encoder": "none"}, work / "pair", quiet=True).matches
        graph.add_edges_from(
            ((names[0], one), (names[1], other))
            for one, other in zip(matches["source_id"], matches["target_id"], strict=True)
        )
    rows = [
        (person, *account) for person, accounts in enumerate(nx.connected_components(graph)) for account in accounts
    ]
    return pd.DataFrame(rows, columns=["person_id", *ACCOUNT_COLUMNS])


def main() -> None:
    parser = build_parser(__doc__, None)
    parser.add_argument("inputs", nargs="+", help="data directories, or such as 5x2000 for five generated networks")
    parser.add_argument("--methods", nargs="+", default=["jarua"], choices=["jarua", "pairs", "splink"])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    table = MarkdownTable(
        "data",
        "method",
        "precision",
        "recall",
        "f1",
        "errors",
        "calibration_error",
        "of_the_joined",
        "wall_s",
        "cpu_s",
        "peak_gb",
    )
    with open_workspace(arguments.work and arguments.work.absolute(), spark=False) as work:
        for data, method in (
            (resolve_data_directory(name, work), method) for name in arguments.inputs for method in arguments.methods
        ):
            shutil.rmtree(out := work / "runs" / f"{data.name}-{method}", ignore_errors=True)
            out.mkdir(parents=True)
            if method == "pairs":
                started = time.process_time()
                people, usage = run_pairwise_baseline(data, work), {"cpu_s": round(time.process_time() - started)}
            else:
                jarua_command = ["jarua", "run", data, "--out", out, *(f"--set={entry}" for entry in arguments.set)]
                command = (
                    jarua_command if method == "jarua" else ["benchmarks.splink_people", data, out / "people.parquet"]
                )
                usage, people = (
                    run_monitored_command(sys.executable, "-m", *command, log=out / "log"),
                    read_table(out, "people"),
                )
            table.add_row(
                compute_pairwise_metrics(people, data)
                | (compute_calibration_errors(people, data) if method == "jarua" else {})
                | usage,
                data=data.name,
                method=method,
            )


if __name__ == "__main__":
    main()
