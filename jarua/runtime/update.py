"""Reads the embeddings and pairs that an update reuses from the previous run.

Account indices differ between runs, so they are mapped by qualified id.
"""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.threshold import passes
from jarua.runtime import array_io
from jarua.runtime.run_directory import FinishedRun, StepOutput
from jarua.runtime.task import Task
from jarua.schemas.summaries import MatchSummary


def get_previous_match_output(task: Task) -> StepOutput[MatchSummary] | None:
    """Return the output of the previous run's last match step, or None if no previous model is reused."""
    previous = task.open_previous_run()
    return previous.get_stage_output("match", previous.last_round) if previous else None


def read_previous_embeddings(task: Task) -> np.ndarray | None:
    """Return the previous run's embeddings by current account index, with zeros for new accounts, or None."""
    previous, match_output = task.open_previous_run(), get_previous_match_output(task)
    if not previous or not match_output or not (match_output.directory / "embeddings").exists():
        return None
    previous_embeddings, index_map = (
        array_io.read_embeddings(match_output.directory),
        map_previous_indices(task, previous),
    )
    embeddings = np.zeros((array_io.get_index_ranges(task.run)[0].stop, previous_embeddings.shape[1]), np.float32)
    embeddings[index_map[index_map >= 0]] = previous_embeddings[index_map >= 0]
    return embeddings


def map_previous_indices(task: Task, previous: FinishedRun) -> np.ndarray:
    """Return the current index of each account of `previous`, or -1 for an account that no longer exists."""
    previous_ids, current_ids = array_io.read_qualified_ids(previous), array_io.read_qualified_ids(task.run)
    return pc.index_in(previous_ids, current_ids).fill_null(-1).to_numpy().astype(np.int64)


def read_previous_pairs(task: Task, table: str, *columns: str, filters: Any = None) -> tuple[Any, ...]:
    """Apply `array_io.read_pairs` to `table` of the previous run's last match step, and map to current indices.

    Pairs with an account that no longer exists are dropped.
    """
    previous = task.open_previous_run()
    assert previous
    previous_pairs, *column_values = array_io.read_pairs(
        previous.get_stage_output("match", previous.last_round).directory / table, *columns, filters=filters
    )
    index_map = map_previous_indices(task, previous)
    pairs = Pairs(index_map[previous_pairs.source], index_map[previous_pairs.target])
    keep_mask = (pairs.source >= 0) & (pairs.target >= 0)
    return pairs.take(keep_mask), *(column[keep_mask] for column in column_values)


def read_previous_matches(task: Task, anchors: Pairs) -> Pairs:
    """Return the previous run's predicted matches that conflict with neither `anchors` nor the rejected pairs."""
    if not task.open_previous_run():
        return Pairs.empty()
    pairs, probability = read_previous_pairs(
        task, "candidates", "probability", filters=[("chosen", "=", True), ("anchor", "=", False)]
    )
    rejected = array_io.read_labelled_pairs(task.run, "rejected")
    return pairs.take(passes(probability, 0.5) & ~pairs.has_account_in(anchors) & ~pairs.isin(rejected))
