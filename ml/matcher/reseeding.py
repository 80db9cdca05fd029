"""Learning from seeds: in place of anchors, or beside anchors that were picked for their relations.

Famous users, or one community, show a scorer only pairs with many friends in common. Seeds that an attribute proposes
lie anywhere in the graph, so they show it the others.
"""

from dataclasses import replace

import numpy as np

from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.anchor_calibration import calibrate_on_seeds, sample_of
from jarua.ml.matcher.calibration import Calibration
from jarua.ml.matcher.decoys import line_for
from jarua.ml.matcher.passes import Inputs, Pass, State, begin, scorer_for, settle
from jarua.ml.matcher.seeding import MIN_SEEDS, find_seeds
from jarua.ml.matcher.self_training import scored_with_decoys
from jarua.progress import ProgressReporter

MOST_RAISE = 1.5
"""In log-odds. A scorer that is further below the decoys' line has learnt how the seeds were picked."""


def with_seeds(inputs: Inputs, last: Pass, max_passes: int, progress: ProgressReporter) -> tuple[Inputs, Pass] | None:
    """Settle afresh, with seeds hidden beside the anchors. None if there are no seeds."""
    progress(0, "looking for seeds")
    known = inputs.anchors
    # Sought as if there were no anchors, which would teach the search to confirm only their like.
    seeds = find_seeds(inputs.evidence, Pairs.empty(), inputs.rejected, max(2, len(last.folds)), inputs.seed).pairs
    seeds = seeds.take(~seeds.has_account_in(known.pairs))
    if seeds.size < MIN_SEEDS:
        return None
    inputs = replace(inputs, anchors=(anchors := known.with_seeds(seeds, inputs.seed)))
    state = State.first(anchors)._replace(suspect=anchors.pairs.isin(known.pairs.take(last.suspect)))
    last = settle(inputs, begin(inputs, state), max_passes, progress.create_subrange(0.3, 1))
    return (inputs, last) if last.scored else None


def calibrate_with_seeds(inputs: Inputs, last: Pass) -> Calibration | None:
    """Seeds are no fair sample, so decoys have a say. None if those show that the scorer rules out many true pairs.

    The decoys' line is noisy and often too low. So it may raise the seeds' own, but lowers it only in the proportion
    in which the scorer has learnt from picked anchors.
    """
    calibration = calibrate_on_seeds(last, sample_of(inputs.anchors, last))
    own, line = calibration.line, _line_by_decoys(inputs, last)
    if line[0] > MOST_RAISE:
        return None
    say = 1 if line[0] > own[0] else np.mean(~inputs.anchors.seeded)
    return calibration._replace(line=own + say * (line - own))


def _line_by_decoys(inputs: Inputs, last: Pass) -> np.ndarray:
    fold, scorer = last.folds[0], scorer_for(0, last.examples, inputs.seed)
    *_, decoys = scored_with_decoys(inputs, fold, scorer, np.random.default_rng(inputs.seed))
    return line_for(decoys.bests, fold, scorer)
