"""The papers' method in the stages: mutual nearest neighbours join the training pairs, and stay."""

import numpy as np
import torch

from jarua.methods.candidates import write_candidates
from jarua.methods.shared import Start, Trained
from jarua.ml.core.pairs import Pairs
from jarua.ml.core.resource_profile import ResourceProfile
from jarua.ml.encoders import bootstrapping, ranking
from jarua.ml.encoders.base import EmbeddingLookup, Encoder
from jarua.ml.encoders.component_weights import ComponentWeights
from jarua.ml.encoders.embedding_space import EmbeddingSpace
from jarua.runtime import array_io, update
from jarua.runtime.task import Task
from jarua.schemas.summaries import IterationRecord, MatchSummary

BALANCE = "balance.json"


def start(task: Task) -> Start:
    settings, anchors = task.settings, array_io.read_labelled_pairs(task.run, "anchors")
    share = settings.bootstrap.held_out if settings.bootstrap.max_rounds > 1 else 0
    return Start(
        anchors,
        bootstrapping.assign_held_out_fold(anchors, share, settings.seed),
        carried=update.read_previous_matches(task, anchors),
    )


def embed(encoder: Encoder, lookup: EmbeddingLookup) -> torch.Tensor:
    return lookup(torch.arange(encoder.user_count, device=encoder.device))


def keep(task: Task, trained: Trained) -> float:
    """Write the balance, Algorithm 1's new pairs and, in the last round, every user's list."""
    _, encoder, rows, known, pairs, held_out = trained
    users, rejected = array_io.get_index_ranges(task.run)[0], array_io.read_labelled_pairs(task.run, "rejected")
    space, is_last = EmbeddingSpace(encoder, rows, users), task.get_round_input().summary["next_is_last"]
    if is_last and task.step.round:  # it has trained on the held-out anchors too
        space.component_weights = ComponentWeights(
            **(task.run.get_stage_output("train", task.step.round - 1).directory / BALANCE).read_json()
        )
    score = space.evaluate_held_out(held_out, refit=not is_last)
    (task.output_directory / BALANCE).write_json(space.component_weights._asdict())
    found = ranking.find_mutual_neighbours(
        space, known & pairs.get_unpaired_mask(users), task.settings.bootstrap.min_cosine
    )
    found = found.take(~found.isin(rejected))
    (task.output_directory / "found").write_table(array_io.build_pairs_table(found))
    if is_last:
        array_io.write_embeddings(task.output_directory, space.compute_weighted_embeddings() * known[:, None])
        is_open = array_io.read_labelled_pairs(task.run, "anchors").get_unpaired_mask(users)
        listed = ranking.find_top_k_pairs(space, known & is_open, ResourceProfile().published)
        listed = Pairs.union(listed.take(~listed.isin(rejected)), pairs, found)
        (task.output_directory / "neighbours").write_table(
            array_io.build_pairs_table(listed, score=-space.compute_distances(listed))
        )
    return score


def match(task: Task) -> MatchSummary:
    settings, number, anchors = (
        task.settings.bootstrap,
        task.step.round,
        array_io.read_labelled_pairs(task.run, "anchors"),
    )
    trainings = [task.run.get_stage_output("train", earlier) for earlier in range(number + 1)]
    scores = [training.summary["held_out_mrr"] for training in trainings]
    starts = [
        task.run.get_stage_output("prepare"),
        *(task.run.get_stage_output("match", earlier) for earlier in range(number)),
    ]
    trained = [array_io.read_pairs(start.directory / "pairs")[0] for start in starts]
    (found,) = array_io.read_pairs(trainings[-1].directory / "found")
    matched = Pairs.union(trained[-1], found)
    if task.get_round_input().summary["next_is_last"]:
        pairs, score = array_io.read_pairs(trainings[-1].directory / "neighbours", "score")
        null, never = np.full(pairs.size, np.nan), np.zeros(pairs.size, bool)
        chosen = pairs.isin(matched)
        write_candidates(task, pairs, score, anchors, log_odds=null, probability=null, chosen=chosen, suspect=never)
        # This round trained on the held-out anchors, so it has no score to show.
        return MatchSummary(settled=True, passes=[], notes=[])
    joining = found if settings.iterate else Pairs.empty()
    following = bootstrapping.plan_next_round(
        anchors, trained, joining, scores, may_continue=number + 2 < settings.max_rounds
    )
    array_io.write_soft_matches(task.output_directory, [(following.pairs, 1.0, True)])
    record = IterationRecord(hidden_hits=scores[-1], pairs=int((~matched.isin(anchors)).sum()))
    return MatchSummary(settled=False, passes=[record], next_is_last=following.is_last)
