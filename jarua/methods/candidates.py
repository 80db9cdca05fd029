"""The `candidates` table, which both methods end with, and the files that the matcher leaves beside it."""

from itertools import starmap

import numpy as np
import pyarrow as pa

from jarua.ml.core.assignment import select_mutual_best
from jarua.ml.core.kernels import rank_within_groups
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.parallel_map import map_shards
from jarua.ml.matcher.answer import Answer
from jarua.ml.matcher.candidates import Candidates
from jarua.runtime import array_io
from jarua.runtime.task import Task
from jarua.schemas.results import CANDIDATES
from jarua.schemas.summaries import FeatureRecord, ModelRecord
from jarua.storage.location import Location

EVIDENCE_ROWS = 4000


def write_candidates(task: Task, pairs: Pairs, score: np.ndarray, anchors: Pairs, **columns: np.ndarray) -> None:
    """`columns` are `log_odds`, `probability`, `chosen` and `suspect`, with NaN for null, and perhaps `rank`."""
    is_anchor, rounds = pairs.isin(anchors), np.full(pairs.size, task.step.round + 1, np.int32)
    for number in reversed(range(task.step.round)):
        (believed,) = array_io.read_pairs(
            task.run.get_stage_output("match", number).directory / "pairs", filters=[("weight", ">", 0.5)]
        )
        rounds[pairs.isin(believed)] = number + 1
    score = untied(score, task.settings.seed)
    rank = columns["rank"] if "rank" in columns else rank_within_groups(score, pairs.source) + 1
    columns |= {**pairs._asdict(), "rank": rank, "score": score, "anchor": is_anchor, "round": rounds * ~is_anchor}
    order = np.lexsort((rank, pairs.source))
    table = pa.table({name: pa.array(columns[name][order], from_pandas=True) for name in CANDIDATES.names})
    (task.output_directory / "candidates").write_table(table.cast(CANDIDATES))


def write_answer(task: Task, answer: Answer) -> ModelRecord:
    """Write the matcher's candidates and their evidence, and all that an update starts from."""
    _write_scored(task, answer)
    candidates, fold = answer.candidates, answer.fold

    write_evidence(task.output_directory / "evidence", candidates)
    array_io.write_soft_matches(task.output_directory, [(*fold.beliefs, False)])
    if fold.evidence.embeddings:
        array_io.write_embeddings(task.output_directory, fold.evidence.embeddings.rows)
    if answer.model:
        return answer.model.save(task.output_directory, answer.expected)
    return ModelRecord(measures=[FeatureRecord(group=m.group, name=m.name, gain=0.0) for m in candidates.measures])


def write_evidence(folder: Location, candidates: Candidates, users: np.ndarray | None = None) -> None:
    """A file for each shard, with a column for each measure. Small row groups let an explanation read little.

    `users` gives the user behind each number in the pairs, if those are not users themselves.
    """

    def table(pairs: Pairs, values: np.ndarray) -> pa.Table:
        pairs = pairs if users is None else Pairs(users[pairs.source], users[pairs.target])
        return array_io.build_pairs_table(pairs, **{str(number): column for number, column in enumerate(values.T)})

    def write(number: int) -> None:
        parts = starmap(table, candidates.tables(candidates.shards[number], EVIDENCE_ROWS))
        (folder / f"part-{number:06}.parquet").write_row_groups(parts, schema)

    schema = table(Pairs.empty(), np.empty((0, len(candidates.measures)), np.float32)).schema
    map_shards(write, range(len(candidates.shards)))


def _write_scored(task: Task, answer: Answer) -> None:
    """The anchors that stand join the candidates, with a score that ranks them first."""
    listed, standing = answer.candidates.pairs, answer.fold.given
    pairs, anchors = Pairs.concatenate(listed, standing), Pairs.union(standing, answer.suspects)

    def joined(values: np.ndarray | None, for_anchors: float) -> np.ndarray:
        own = np.full(listed.size, np.nan, np.float32) if values is None else values
        return np.concatenate([own, np.full(standing.size, for_anchors, own.dtype)])

    is_best = select_mutual_best(listed, answer.score, answer.fold.evidence.size) & ~listed.has_account_in(anchors)
    write_candidates(
        task,
        pairs,
        joined(answer.score, answer.score.max(initial=0) + 1),
        anchors,
        log_odds=joined(answer.log_odds, np.nan),
        probability=joined(answer.probability, 1.0),
        chosen=joined(is_best & (answer.model is not None), False).astype(bool) | pairs.isin(anchors),
        suspect=pairs.isin(answer.suspects),
    )


def untied(score: np.ndarray, seed: int) -> np.ndarray:
    """Scores that order equal candidates by lot, never by id. The nudge is far below any real difference."""
    return (score + 1e-4 * np.random.default_rng(seed).random(len(score))).astype(np.float32)
