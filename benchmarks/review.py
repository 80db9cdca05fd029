"""Accuracy gain from 100 verdicts on the report's suggested pairs and on random candidates, from 30 anchors.

The simulated reviewer has the other anchors and half of the test pairs, and is queried only about their users. The
other half is used for evaluation.
"""

import numpy as np
import pandas as pd

from benchmarks.common import (
    PAIR_COLUMNS,
    MarkdownTable,
    build_parser,
    copy_dataset_with_tables,
    open_workspace,
    read_table,
    run_and_evaluate,
)
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import compute_degrees
from jarua.ml.matcher.review import most_instructive
from jarua.runtime import array_io
from jarua.runtime.run_directory import open_run

ANCHOR_COUNT, VERDICT_COUNT = 30, 100


def main() -> None:
    arguments = build_parser(__doc__, "one data set").parse_args()
    anchors, truth = (read_table(arguments.data, name).sample(frac=1, random_state=0) for name in ("anchors", "truth"))
    oracle_pairs, scored = pd.concat([anchors[ANCHOR_COUNT:], truth[::2]]), truth[1::2]
    table = MarkdownTable("questions", "same", "hits@1", "hits@10")
    with open_workspace(arguments.work) as work:
        job = copy_dataset_with_tables(
            arguments.data, work / "data", {"anchors": anchors[:ANCHOR_COUNT], "truth": scored}
        )
        table.add_row(run_and_evaluate(job, work / "start"), questions="none")
        run = open_run(work / "start")
        ids, users = array_io.read_published_ids(run).to_numpy(zero_copy_only=False), array_io.get_index_ranges(run)[0]
        candidates = (run.get_stage_output("match", run.last_round).directory / "candidates").read_table().to_pandas()
        candidates = candidates.assign(source_id=ids[candidates["source"]], target_id=ids[candidates["target"]]).query(
            "rank <= 10"
        )
        candidates = candidates[candidates["source_id"].isin(oracle_pairs["source_id"]) & ~candidates["anchor"]]
        chosen = most_instructive(
            Pairs(candidates["source"].to_numpy(), candidates["target"].to_numpy()),
            candidates["score"].to_numpy(),
            candidates["probability"].to_numpy(),
            compute_degrees(array_io.read_edges(run.get_stage_output("clean").directory / "relations", users.stop)),
            array_io.read_pairs(run.get_stage_output("clean").directory / "anchors")[0],
            VERDICT_COUNT,
        )
        for name, queries in (
            ("offered", candidates.iloc[chosen]),
            ("random", candidates.sample(VERDICT_COUNT, random_state=0)),
        ):
            same = queries[PAIR_COLUMNS].merge(oracle_pairs, how="left", indicator=True)["_merge"].eq("both").to_numpy()
            queries[PAIR_COLUMNS].assign(verdict=np.where(same, "same", "different")).to_csv(
                job / "review.csv", index=False
            )
            table.add_row(run_and_evaluate(job, work / "rerun"), questions=name, same=same.sum())


if __name__ == "__main__":
    main()
