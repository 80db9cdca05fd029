"""Reads the previous run's published results for an update, and computes the changes since then.

The results remain available after the previous run's model has been purged.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jarua.config.settings import OutputSettings
from jarua.ml.core.pairs import Pairs
from jarua.runtime import array_io
from jarua.runtime.opt_out_filter import OptOutFilter
from jarua.runtime.run_directory import FinishedRun, RunDirectory
from jarua.runtime.task import Task
from jarua.schemas.tables import PAIR_ENDS, NetworkName
from jarua.storage import row_groups
from jarua.storage.location import Location

_ID_COLUMNS = [f"{end}_id" for end in PAIR_ENDS]
_MIN_PROBABILITY = 0.05


@dataclass(frozen=True)
class PreviousResults:
    """The result tables of `previous_run`, mapped to the accounts of `current_run`."""

    previous_run: FinishedRun
    current_run: RunDirectory
    """The run that updates `previous_run`."""
    opt_out: OptOutFilter

    @classmethod
    def from_task(cls, task: Task) -> Self | None:
        """Return the results that the run of `task` updates, or None if it is not an update."""
        if not (previous := task.run.plan.previous):
            return None
        run = FinishedRun.from_manifest(Location(previous.place), previous.manifest)
        return cls(run, task.run, OptOutFilter.from_run_directory(task.run.root))

    def has_same_threshold(self, output: OutputSettings) -> bool:
        """Return whether hysteresis may keep matches: `min_probability` is equal and no `target_precision` is set."""
        previous_output = self.previous_run.plan.settings.output
        return previous_output.min_probability == output.min_probability and not (
            previous_output.target_precision or output.target_precision
        )

    def read_matches(self) -> Pairs:
        """Return the previous run's matches by current account indices, with the smaller index first."""
        return _sort_pair_ends(self._to_current_indices(self._read_table("matches")))

    def read_probabilities(self, pairs: Pairs) -> np.ndarray:
        """Return the previous run's probability for each of `pairs`, or 0 if none exceeds `_MIN_PROBABILITY`."""
        rows = row_groups.read_rows(
            self._get_table_location("candidates"),
            [*_ID_COLUMNS, "probability"],
            pc.field("probability") > _MIN_PROBABILITY,
        )
        return np.append(rows["probability"].to_numpy(), 0)[
            _sort_pair_ends(self._to_current_indices(rows)).find_indices(pairs)
        ]

    def read_person_ids(self) -> np.ndarray:
        """Return the previous `person_id` by current account index, or "" for an account that had none."""
        if not self._get_table_location("people").exists():
            return np.full(len(self._current_account_ids), "")
        people = self._read_table("people")
        row_indices = pc.index_in(
            self._current_account_ids, array_io.qualify_ids(people["network"], people["account_id"])
        )
        return people["person_id"].take(row_indices).fill_null("").to_numpy()

    def compute_changes(self, current_matches: pa.Table, person_indices: np.ndarray) -> pa.Table:
        """Return the added and withdrawn matches, with reasons. `person_indices` maps each account to its person.

        With two networks, a source account's two rows are merged. A match of an opted-out account has no row, because
        its other account would identify the person.
        """
        previous_matches = self._read_table("matches")
        previous_matches = previous_matches.select([*_ID_COLUMNS, "probability"]).append_column(
            "reason",
            _infer_withdrawal_reasons(self.current_run, self._to_current_indices(previous_matches), person_indices),
        )
        is_multi_network = self.current_run.plan.pooled
        return compare_matches(
            previous_matches
            if is_multi_network == self.previous_run.is_multi_network
            else _convert_id_format(previous_matches, is_multi_network),
            current_matches,
            is_multi_network,
        )

    @cached_property
    def _current_account_ids(self) -> pa.Array:
        return array_io.read_qualified_ids(self.current_run)

    @cached_property
    def _networks(self) -> list[NetworkName]:
        """The previous run's network names."""
        return (
            self._get_table_location("people").read_table(["network"])[0].unique().to_pylist()
            if self.previous_run.is_multi_network
            else [*PAIR_ENDS]
        )

    def _get_table_location(self, name: str) -> Location:
        return self.previous_run.publish_output.directory / f"{name}.parquet"

    def _read_table(self, name: str) -> pa.Table:
        """Read the previous run's result table `name`, without the rows of opted-out accounts."""
        return self.opt_out.drop_rows(
            self._get_table_location(name).read_table(), self._networks, self.previous_run.is_multi_network
        )

    def _to_current_indices(self, pairs: pa.Table) -> Pairs:
        """Convert the id columns of `pairs` to current account indices, with -1 for a removed account."""
        ids = (
            pairs[name] if self.previous_run.is_multi_network else array_io.qualify_ids(end, pairs[name])
            for end, name in zip(PAIR_ENDS, _ID_COLUMNS, strict=True)
        )
        return Pairs(*(pc.index_in(column, self._current_account_ids).fill_null(-1).to_numpy() for column in ids))


def _sort_pair_ends(pairs: Pairs) -> Pairs:
    """Put the smaller index of each pair first. A pair with the index -1 becomes (0, 0), which equals no real pair."""
    return Pairs(*(np.where(np.minimum(*pairs) < 0, 0, select_end(*pairs)) for select_end in (np.minimum, np.maximum)))


def _convert_id_format(pairs: pa.Table, to_qualified: bool) -> pa.Table:
    """Convert the ids of `pairs` to NETWORK:ID if `to_qualified` is true, and otherwise to unqualified ids.

    This is needed when a job changes between two-network and multi-network. The conversion to unqualified ids keeps
    only the pairs between the networks "source" and "target".
    """
    for end, name in zip(PAIR_ENDS, _ID_COLUMNS, strict=True):
        if not to_qualified:
            pairs = pairs.filter(pc.starts_with(pc.field(name), f"{end}:"))
        ids = (
            array_io.qualify_ids(end, pairs[name])
            if to_qualified
            else pc.utf8_slice_codeunits(pairs[name], len(end) + 1)
        )
        pairs = pairs.set_column(pairs.column_names.index(name), name, ids)
    return pairs


def _infer_withdrawal_reasons(run: RunDirectory, pairs: Pairs, person_indices: np.ndarray) -> pa.Array:
    """Return, for each of the previous matches `pairs`, the reason to report if it is not a match in `run`."""
    accounts, sorted_pairs = array_io.build_account_index(run), _sort_pair_ends(pairs)
    person_network_keys = person_indices.astype(np.int64) * len(accounts.repeats) + accounts.network
    has_competitor = [
        np.isin(
            person_indices[left].astype(np.int64) * len(accounts.repeats) + accounts.network[right], person_network_keys
        )
        & ~accounts.repeats[accounts.network[right]]
        for left, right in (sorted_pairs, sorted_pairs[::-1])
    ]
    reason_masks = {
        "account gone": np.minimum(*pairs) < 0,
        "rejected": sorted_pairs.isin(array_io.read_labelled_pairs(run, "rejected")),
        "a better rival": np.logical_or(*has_competitor),
    }
    return pa.array(np.select(list(reason_masks.values()), list(reason_masks), "weaker evidence"), pa.string())


def compare_matches(before: pa.Table, after: pa.Table, is_multi_network: bool) -> pa.Table:
    """Return the matches that were added, withdrawn or changed from `before` to `after`.

    `before` must have a `reason` column, which is reported for a match that is not in `after`.
    """
    keys = ["source_id", "partner"] if is_multi_network else ["source_id"]
    match_tables = [
        rows.append_column("partner", rows["target_id"]).select([*keys, "target_id", "probability", *extra_columns])
        for rows, extra_columns in ((after, []), (before, ["reason"]))
    ]
    previous_matches = match_tables[1].rename_columns(
        {"target_id": "previous_target_id", "probability": "previous_probability"}
    )
    joined = match_tables[0].join(previous_matches, keys, join_type="full outer")
    current_target, previous_target = joined["target_id"], joined["previous_target_id"]
    change_type = pc.if_else(
        joined["reason"].is_null(), "added", pc.if_else(current_target.is_null(), "withdrawn", "changed")
    )
    joined = (
        joined.drop_columns(keys[1:])
        .add_column(1, "change", change_type)
        .filter(pc.not_equal(current_target, previous_target).fill_null(True))
    )
    return joined.sort_by([(name, "ascending") for name in ("source_id", "target_id", "previous_target_id")])
