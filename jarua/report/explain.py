"""Explain one pair of a finished run, or why an account has no match."""

import os

import pyarrow.compute as pc
from rich.console import Console

from jarua.errors import Refusal
from jarua.report import account_search, terminal
from jarua.report.run_results import RunResults
from jarua.runtime.run_directory import open_run
from jarua.schemas.reports import Explanation
from jarua.schemas.summaries import get_network_names
from jarua.schemas.tables import PAIR_ENDS

MAX_TEXT_LENGTH = 2000


def explain_pair(run_dir: str | os.PathLike[str], first_query: str, second_query: str | None = None) -> Explanation:
    """Explain the pair of two ids or names. Without `second_query`, use the match or top candidate."""
    run = open_run(run_dir)
    results = RunResults(run, run.last_round, run.publish_output.summary["threshold"])
    networks = tuple(get_network_names(results.clean_output.summary))
    network, user = account_search.find_account(run, results.person_indices, first_query, networks)
    partner: int | None = int(results.partner_indices[user])
    if second_query is not None:
        allowed_networks = networks if results.is_multi_network else tuple(name for name in networks if name != network)
        _, partner = account_search.find_account(run, results.person_indices, second_query, allowed_networks)
    elif partner == -1:
        candidates = results.read_candidates(
            (pc.field("source") == user) | (pc.field("target") == user), [*PAIR_ENDS, "score"]
        )
        top_rows = candidates.sort_by([("score", "descending")]).slice(0, 1).to_pylist()
        partner = top_rows[0]["source"] + top_rows[0]["target"] - user if top_rows else None
    if partner == user:
        raise Refusal("Both queries resolve to the same account. Specify two accounts, or one to explain its match.")
    is_source = user < partner if partner is not None else results.is_multi_network or network == "source"
    return results.explain_pairs([(user, partner) if is_source else (partner, user)], MAX_TEXT_LENGTH)[0]


def print_explanation(explanation: Explanation) -> None:
    """Print `explanation` to standard output."""
    Console().print(terminal.render_explanation(explanation))
