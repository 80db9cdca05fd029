"""Read a run's results and build the explanations for `jarua explain` and the report."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from jarua.ml.core.pairs import Pairs
from jarua.ml.core.sparse import build_symmetric_matrix
from jarua.ml.matcher.threshold import passes
from jarua.ml.people.pool import people_of
from jarua.report import messages
from jarua.report.attribution import compute_adjustments, compute_group_contributions, merge_graph_contributions
from jarua.report.non_match_status import compute_best_competitor_probability, get_non_match_status
from jarua.report.profiles import ProfileReader
from jarua.runtime import array_io
from jarua.runtime.plan import Step
from jarua.runtime.run_directory import RunDirectory
from jarua.schemas.formatting import format_percent
from jarua.schemas.reports import Explanation, NeighbourCounts, NeighbourSummary, PairStatus, ScoredPairRecord
from jarua.schemas.tables import PAIR_ENDS
from jarua.storage import row_groups
from jarua.storage.digests import hash_json
from jarua.storage.row_groups import build_index_filter

CandidateRow = dict[str, Any]
"""A row of `jarua.schemas.results.CANDIDATES`."""

QueryPair = tuple[int | None, int | None]
"""Source and target account indices. One is None if the other account has no candidate."""

MAX_COMPETITORS = 3
"""The maximum number of competing candidates displayed for each account of a pair."""
MAX_COMMON_NEIGHBOURS, MAX_PERSON_ACCOUNTS = 6, 20
STATUS_WITHOUT_PROBABILITY: dict[str, PairStatus] = {"matcher": "unlearnt", "mutual": "not mutual"}
"""The status of an unmatched candidate that has no probability, by `bootstrap.method`."""


class RunResults:
    """Reads on demand the results of a run that is finished or in its last step."""

    def __init__(self, run: RunDirectory, last_round: int, threshold: float) -> None:
        self.settings, self.threshold = run.plan.settings, threshold
        self.clean_output, self.match_output = run.get_stage_output("clean"), run.get_stage_output("match", last_round)
        self.account_count = array_io.get_index_ranges(run)[0].stop
        self.run_key = hash_json(run.get_step_directory_name(Step("match", last_round)))[:8]
        self.audit_key = hash_json([self.run_key, threshold])[:8]
        """Includes `threshold`, which determines the published matches and therefore the audit sample."""
        min_cosine = self.settings.bootstrap.min_cosine
        self.is_multi_network, self.account_index = (
            bool(self.clean_output.summary.get("pool")),
            array_io.build_account_index(run),
        )
        reasons = messages.STATUS_REASONS | (messages.MULTI_NETWORK_REASONS if self.is_multi_network else {})
        self.reasons = {
            status: template.format(threshold=format_percent(threshold), cosine=min_cosine)
            for status, template in reasons.items()
        }
        self._resolve_output = run.find_step_output(Step("resolve", last_round))
        self.chosen_pairs, self.is_published = self._read_links()
        """The anchors and mutual-best pairs, and a mask of those that are published."""
        source, target, probability, anchor, _ = (column.to_numpy() for column in self.chosen_pairs.columns)
        self.person_indices = people_of(Pairs(source, target).take(self.is_published), self.account_count)
        ends, opposite_ends = np.concatenate([source, target]), np.concatenate([target, source])
        matched_indices = np.flatnonzero(np.tile(self.is_published, 2))
        # Ascending probability, so that the most probable partner is assigned last.
        sorted_indices = matched_indices[np.argsort(np.tile(probability, 2)[matched_indices], kind="stable")]
        self.partner_indices, self.is_anchored = np.full(self.account_count, -1), np.zeros(self.account_count, bool)
        """Each account's most probable partner (-1 if none), and whether it is in an anchor."""
        self.partner_indices[ends[sorted_indices]], self.is_anchored[ends[np.tile(anchor, 2)]] = (
            opposite_ends[sorted_indices],
            True,
        )

    def _read_links(self) -> tuple[pa.Table, np.ndarray]:
        """Return the anchors and chosen pairs, and a mask of those that are published."""
        columns = ["source", "target", "probability", "anchor", "suspect"]
        if self._resolve_output:
            links = (self._resolve_output.directory / "links").read_table()
            return links.select(columns), links["published"].to_numpy()
        chosen = self.read_candidates(pc.field("chosen"), columns)  # release 0.1.0 had no resolve step
        return chosen, chosen["anchor"].to_numpy() | passes(chosen["probability"].to_numpy(), self.threshold)

    @cached_property
    def person_ids(self) -> pa.ChunkedArray | None:
        """The person id of each account, or None if the run has no resolve step."""
        return (
            (self._resolve_output.directory / "people").read_table(["person_id"])[0] if self._resolve_output else None
        )

    @cached_property
    def _membership_matrix(self) -> sp.csr_array:
        """A boolean matrix of shape [people, accounts], true where the account belongs to the person."""
        return sp.csr_array(
            (np.ones(self.account_count, bool), (self.person_indices, np.arange(self.account_count))),
            (self.account_count,) * 2,
        )

    def get_person_accounts(self, user: int) -> np.ndarray:
        """Return the sorted indices of all accounts of the same person as `user`, including `user`."""
        return _get_row_indices(self._membership_matrix, self.person_indices[user])

    def read_candidates(self, where: pc.Expression, columns: list[str] | None = None) -> pa.Table:
        """Return `columns` (default: all) of the match stage's candidates that satisfy `where`."""
        return row_groups.read_rows(self.match_output.directory / "candidates", columns, where)

    def explain_pairs(self, pairs: Sequence[QueryPair], text_length: int | None) -> list[Explanation]:
        """Explain `pairs`. Profile values are truncated to `text_length`, or omitted if it is None."""
        users = {user for pair in pairs for user in pair if user is not None}
        rows, top_rows, competitor_probabilities = self._select_candidate_rows(
            pairs, self.read_candidates(build_index_filter("source", users) | build_index_filter("target", users))
        )
        edges = row_groups.read_rows(
            self.clean_output.directory / "relations",
            where=build_index_filter("src", users) | build_index_filter("dst", users),
        )
        relations = build_symmetric_matrix(edges["src"].to_numpy(), edges["dst"].to_numpy(), self.account_count)
        rejected_rows = (
            (self.clean_output.directory / "rejected")
            .read_table(filters=build_index_filter("source", users))
            .to_pylist()
        )
        rejected = {(row["source"], row["target"]) for row in rejected_rows}
        contributions: dict[Any, Any] = compute_group_contributions(
            self.match_output, [pair for pair, row in rows.items() if row["log_odds"] is not None]
        )
        common_neighbours = {pair: self._find_common_neighbours(relations, *pair) for pair in pairs}
        label_users = {
            user for candidates in top_rows.values() for row in candidates for user in (row["source"], row["target"])
        }
        label_users |= {
            user
            for neighbour_pairs in common_neighbours.values()
            for neighbours in neighbour_pairs[:MAX_COMMON_NEIGHBOURS]
            for user in neighbours
        }
        person_accounts = {user: self.get_person_accounts(user)[:MAX_PERSON_ACCOUNTS].tolist() for user in users}
        label_users |= {account for accounts in person_accounts.values() for account in accounts}
        profiles = ProfileReader(self.clean_output, users | label_users, users, text_length)

        def build_scored_record(source: int | None, target: int | None, row: CandidateRow) -> ScoredPairRecord:
            """Return the pair's ids, labels and match flag, with the score and probability from `row`."""
            is_trusted_anchor = row.get("anchor") and not row["suspect"] and row["probability"] is not None
            return ScoredPairRecord(
                **profiles.describe_pair(source, target),
                # A trusted anchor's score only serves to rank it first, so it is omitted.
                score=None if is_trusted_anchor else row.get("score"),
                probability=row.get("probability"),
                matched=source is not None
                and target is not None
                and bool(self.person_indices[source] == self.person_indices[target]),
            )

        def build_explanation(source: int | None, target: int | None) -> Explanation:
            pair, pair_users = (source, target), [user for user in (source, target) if user is not None]
            row, (base, group_contributions) = rows.get(pair, {}), contributions.get(pair, (None, []))
            status: PairStatus = (
                "rejected"
                if pair in rejected
                else self.get_pair_status(pair_users, row, competitor_probabilities.get(pair, 0))
            )
            neighbour_counts = self._count_neighbours(relations, source), self._count_neighbours(relations, target)
            competitors_by_user = [
                [
                    candidate
                    for candidate in top_rows.get(user, [])
                    if (candidate["source"], candidate["target"]) != pair
                ][:MAX_COMPETITORS]
                for user in pair_users
            ]
            competitors = sorted(
                (competitor for candidates in competitors_by_user for competitor in candidates),
                key=lambda competitor: -competitor["score"],
            )
            return Explanation(
                **build_scored_record(source, target, row),
                status=status,
                reason=self.reasons[status] if len(pair_users) == 2 else messages.NO_CANDIDATES_REASON,
                person_id=None if self.person_ids is None else self.person_ids[pair_users[0]].as_py(),
                accounts=profiles.get_ids(person_accounts[pair_users[0]]),
                anchored=bool(self.is_anchored[pair_users].any()),
                rank=row.get("rank"),
                log_odds=row.get("log_odds"),
                base=base,
                contributions=group_contributions
                if all(counts["friends"] for counts in neighbour_counts)
                else merge_graph_contributions(group_contributions),
                adjustments=compute_adjustments(row["log_odds"], row["score"], row["probability"])
                if group_contributions
                else [],
                profiles=profiles.build_profile_rows(source, target),
                friends=NeighbourSummary(
                    source=neighbour_counts[0],
                    target=neighbour_counts[1],
                    in_common=len(common_neighbours[pair]),
                    examples=[
                        profiles.describe_pair(*neighbours)
                        for neighbours in common_neighbours[pair][:MAX_COMMON_NEIGHBOURS]
                    ],
                ),
                rivals=[
                    build_scored_record(competitor["source"], competitor["target"], competitor)
                    for competitor in competitors
                ],
            )

        return [build_explanation(*pair) for pair in pairs]

    def _select_candidate_rows(
        self, pairs: Sequence[QueryPair], candidates: pa.Table
    ) -> tuple[dict[Any, CandidateRow], dict[int, list[CandidateRow]], dict[Any, float]]:
        """Return rows by pair, top rows by account (matches first), and best competitor probability by pair."""
        candidates = candidates.sort_by([("probability", "descending"), ("score", "descending")])
        source, target = (candidates[end].to_numpy() for end in PAIR_ENDS)
        order = np.argsort(self.person_indices[source] != self.person_indices[target], kind="stable")
        incidence = sp.csr_array(
            (
                np.ones(2 * len(order), bool),
                (np.concatenate([source[order], target[order]]), np.tile(np.arange(len(order)), 2)),
            ),
            shape=(self.account_count, len(order)),
        )
        row_indices = {
            user: order[_get_row_indices(incidence, user)] for pair in pairs for user in pair if user is not None
        }
        pair_indices = [
            index
            for user, other in pairs
            if user is not None
            for index in row_indices[user][target[row_indices[user]] == other]
        ]
        top_indices = {user: indices[: MAX_COMPETITORS + 1] for user, indices in row_indices.items()}
        required_indices = sorted({*pair_indices, *(index for indices in top_indices.values() for index in indices)})
        rows = dict(
            zip(required_indices, candidates.take(pa.array(required_indices, pa.int64())).to_pylist(), strict=True)
        )
        competitor_probabilities = compute_best_competitor_probability(
            source, target, candidates["probability"].to_numpy(), self.account_count
        )
        index_by_pair = {(rows[index]["source"], rows[index]["target"]): index for index in pair_indices}
        return (
            {pair: rows[index] for pair, index in index_by_pair.items()},
            {user: [rows[index] for index in indices] for user, indices in top_indices.items()},
            {pair: competitor_probabilities[index] for pair, index in index_by_pair.items()},
        )

    def get_pair_status(self, users: list[int], row: CandidateRow, competitor_probability: float) -> PairStatus:
        """Return the status of the pair `users`, whose candidate `row` is empty if the pair was not compared.

        `competitor_probability` is the highest probability among the other pairs of either account.
        """
        if row.get("anchor"):
            return "suspect" if row["suspect"] else "anchor"
        is_likely = bool(row) and (row["probability"] is None or row["probability"] > self.threshold)
        if users[1:] and self.person_indices[users[0]] == self.person_indices[users[1]]:
            is_direct_match = is_likely and (self.is_multi_network or row["chosen"])
            return "found" if is_direct_match else "joined" if self.is_multi_network else "standing"
        if users[1:] and (self._has_account_in_network_of(*users) or self._has_account_in_network_of(*users[::-1])):
            return "taken"
        if not row:
            return "not compared"
        if row["probability"] is None:
            return STATUS_WITHOUT_PROBABILITY[self.settings.bootstrap.method]
        if is_likely and row["chosen"]:
            return "held back"
        return (
            "unlikely"
            if self.is_multi_network
            else get_non_match_status(row["probability"], competitor_probability, self.threshold)
        )

    def _has_account_in_network_of(self, user: int, other: int) -> bool:
        """Return whether the person of `user` already has an account in `other`'s network, which allows only one."""
        network = self.account_index.network[other]
        return (
            self.partner_indices[user] >= 0
            and not self.account_index.repeats[network]
            and network in self.account_index.network[self.get_person_accounts(user)]
        )

    def _find_common_neighbours(
        self, relations: sp.csr_array, source: int | None, target: int | None
    ) -> list[tuple[int, int]]:
        """Return the common neighbours of `source` and `target`, as pairs of account indices."""
        source_neighbours, target_neighbours = _get_row_indices(relations, source), _get_row_indices(relations, target)
        _, source_indices, target_indices = np.intersect1d(
            self.person_indices[source_neighbours], self.person_indices[target_neighbours], return_indices=True
        )
        return sorted(
            zip(source_neighbours[source_indices].tolist(), target_neighbours[target_indices].tolist(), strict=True)
        )

    def _count_neighbours(self, relations: sp.csr_array, user: int | None) -> NeighbourCounts:
        """Count the neighbours of `user`, in total and with a match."""
        neighbours = _get_row_indices(relations, user)
        return NeighbourCounts(friends=len(neighbours), matched=int((self.partner_indices[neighbours] >= 0).sum()))


def _get_row_indices(matrix: sp.csr_array, user: int | None) -> np.ndarray:
    """Return the sorted column indices of row `user`; empty if `user` is None."""
    return np.sort(
        matrix.indices[:0] if user is None else matrix.indices[matrix.indptr[user] : matrix.indptr[user + 1]]
    )
