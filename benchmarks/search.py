"""Compare the top-k recall of approximate and exact search on the test pairs."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from benchmarks.common import PAIR_COLUMNS, MarkdownTable, build_parser, read_table
from jarua.ml.core.dot_products import search_sparse_top_k
from jarua.ml.core.neighbours import search_approximate, search_nearest_bidirectional
from jarua.ml.core.search import compute_profile_search_budget
from jarua.ml.evidence.profiles import ProfileEvidence
from jarua.runtime import array_io
from jarua.runtime.plan import Step
from jarua.runtime.run_directory import open_run

SAMPLE_SIZE = 2000


def main() -> None:
    parser = build_parser(__doc__, "one data set")
    parser.add_argument("run", type=Path, help="a finished run on it, at the defaults")
    arguments = parser.parse_args()
    run, truth = open_run(arguments.run), read_table(arguments.data, "truth")
    networks, ids = array_io.read_dataset(run), array_io.read_published_ids(run).to_numpy(zero_copy_only=False)
    truth = truth.sample(min(SAMPLE_SIZE, len(truth)), random_state=0)
    query_indices, partners = (
        pd.Index(ids[network.start : network.stop]).get_indexer(truth[column])
        for network, column in zip(networks.users, PAIR_COLUMNS, strict=True)
    )
    k, targets = array_io.get_resource_profile(run).max_profile_candidates, networks.users.target
    table = MarkdownTable("list", "length", "exact", "approximate")

    def add_recall_row(name: str, exact: np.ndarray, approximate: np.ndarray) -> None:
        recalls = (round(float((top_k == partners[:, None]).any(1).mean()), 3) for top_k in (exact, approximate))
        table.add_row(dict(zip(("exact", "approximate"), recalls, strict=True)), list=name, length=k)

    if trained := run.find_step_output(Step("train", run.last_round)):
        rows = array_io.read_embeddings(trained.directory / "fold-0")
        queries, keys = rows[query_indices], rows[targets.start :]
        add_recall_row(
            "encoder", search_nearest_bidirectional(queries, keys, k)[0], search_approximate(queries, keys, k)[0]
        )
    for comparison in ProfileEvidence.of(networks, array_io.get_resource_profile(run)).comparisons:
        if comparison.own and sp.issparse(weighted := comparison.rows):
            postings = weighted[targets.start : targets.stop].T.tocsr()
            budgets = postings.nnz, compute_profile_search_budget(networks.users)
            results = (search_sparse_top_k(weighted, postings, query_indices, k, budget) for budget in budgets)
            add_recall_row(f"{comparison.measure.group}: {comparison.measure.name}", *results)


if __name__ == "__main__":
    main()
