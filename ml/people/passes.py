"""Matching a pool: passes with a teacher until they gain nothing, and then the answer with every anchor given."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jarua.ml.core.dataset import Dataset
from jarua.ml.core.pairs import Pairs
from jarua.ml.matcher.scorer import Scorer
from jarua.ml.people import teachers
from jarua.ml.people.beliefs import NOTHING, Beliefs
from jarua.ml.people.evidence import Gathered, PoolEvidence
from jarua.ml.people.pool import Known, pairs_within
from jarua.ml.people.teaching import Curve, Lesson, Teacher, taught
from jarua.ml.people.unblinding import SELF_TAUGHT, self_taught, with_hidden_evidence
from jarua.progress import ProgressReporter
from jarua.schemas.summaries import IterationRecord

ENOUGH_ANCHORS, FEW_ANCHORS = 75, 3
HIDDEN, HIDDEN_WITHOUT_PROFILES = 0.7, 0.3
"""The share of the known people who teach. The others vouch for their friends, so without relations all teach."""
MIN_GAIN = 0.005
LAST_PASSES = 5


class Learnt(NamedTuple):
    scorer: Scorer
    curve: Curve
    beliefs: Beliefs
    sample: int = 0
    """The anchors that served as a fair sample of the true pairs, if any did."""
    reach: float = 1.0
    """The share of all true pairs that the candidates' probabilities add up to."""
    teacher: Teacher | None = None
    records: tuple[IterationRecord, ...] = ()


class Answer(NamedTuple):
    gathered: Gathered
    log_odds: np.ndarray
    score: np.ndarray
    probability: np.ndarray

    @property
    def beliefs(self) -> Beliefs:
        return Beliefs.of(self.gathered.pairs, self.probability * ~self.gathered.is_given)


@dataclass(frozen=True)
class Matching:
    evidence: PoolEvidence
    known: Known
    reviewed: np.ndarray
    """Which accounts a review has paired. Those pairs were chosen, so they cannot teach how likely a pair is."""
    seed: int

    @cached_property
    def anchors(self) -> Pairs:
        return pairs_within(self.known.person)

    @cached_property
    def _unanchored(self) -> np.ndarray:
        """[networks, networks]: where the anchors, if they are many, have next to no pair."""
        pool = self.evidence.pool
        counts = np.zeros((len(pool.repeats),) * 2)
        np.add.at(counts, tuple(pool.network[side] for side in self.anchors), 1)
        return (counts + np.triu(counts, 1).T < FEW_ANCHORS) & (self.anchors.size >= ENOUGH_ANCHORS)

    def learn(self, networks: Dataset, max_passes: int, progress: ProgressReporter) -> Learnt | None:
        """None if no teacher's labels can be told from the other evidence."""
        if not (teacher := self._teacher(networks)):
            return None
        learnt = self._learn_from(teacher, max_passes, progress)
        if learnt or teacher.attribute or not teacher.blind:
            return learnt
        # Nothing else finds the anchors, so the attribute that they agree in is all that there is to learn.
        return self._learn_from(teacher._replace(blind=frozenset()), max_passes, progress)

    def _learn_from(self, teacher: Teacher, max_passes: int, progress: ProgressReporter) -> Learnt | None:
        evidence, labelled = self.evidence.without(teacher.blind), pairs_within(teacher.person).size
        given = self.anchors if teacher.attribute else self.anchors.take(~teacher.labels(self.anchors))
        beliefs, records, best = NOTHING, [], -1.0
        for number in range(max_passes):
            progress(0.8 * (1 - 0.75**number), f"pass {number + 1}")
            gathered = self._gather(evidence, beliefs, given)
            if not (lesson := taught(gathered, teacher, self.seed)):
                return None
            chance = lesson.curve(lesson.score)
            beliefs, held = Beliefs.of(gathered.pairs, chance), _held(teacher, gathered, lesson)
            records.append(IterationRecord(hidden_hits=round(held, 4), pairs=int((chance > 0.5).sum())))
            if held < best + MIN_GAIN * held:
                break
            best = held
        assert lesson
        progress(0.8, "with all anchors and evidence")
        if teacher.blind:
            scorer = with_hidden_evidence(self._gather(self.evidence, beliefs, given), lesson, teacher.blind, self.seed)
            return self._self_taught(Learnt(scorer, Curve(0, 1), beliefs, teacher=teacher, records=tuple(records)))
        final = taught(gathered, teacher, self.seed, final=True) or lesson
        reach = min(1, float(chance[teacher.hears(gathered)].sum()) * lesson.curve.coverage / labelled)
        learnt = Learnt(final.scorer, final.curve, beliefs, labelled, reach, teacher, tuple(records))
        return self._spread(learnt) if given.size else learnt

    def answer(self, learnt: Learnt) -> Answer:
        gathered = self._gather(self.evidence, learnt.beliefs, self.anchors)
        score = gathered.balanced(log_odds := gathered.candidates.map(learnt.scorer.log_odds))
        return Answer(gathered, log_odds, score, np.where(gathered.is_given, np.float32(1), learnt.curve(score)))

    def updated(self, learnt: Learnt) -> Learnt:
        """An earlier run's, with beliefs about the accounts that are new or have changed."""
        return learnt._replace(beliefs=learnt.beliefs.where_turned(*self.answer(learnt).beliefs))

    def _spread(self, learnt: Learnt) -> Learnt:
        """The anchors that were hidden now vouch for their friends, and those for theirs."""
        before = 0.0
        for _ in range(LAST_PASSES):
            learnt = learnt._replace(beliefs=self.answer(learnt).beliefs)
            if (now := float(learnt.beliefs.chance.sum())) < before * (1 + 2 * MIN_GAIN):
                break
            before = now
        return learnt

    def _self_taught(self, learnt: Learnt) -> Learnt:
        """Only once, as each further time would let in weaker pairs."""
        found = self.answer(learnt)
        scorer = self_taught(self.known, found.gathered, found.probability, self.seed)
        return learnt._replace(scorer=scorer, curve=SELF_TAUGHT, beliefs=found.beliefs) if scorer else learnt

    def _gather(self, evidence: PoolEvidence, beliefs: Beliefs, given: Pairs) -> Gathered:
        return evidence.gather(beliefs.matrix(given, evidence.pool.size), given, self.known.rejected, self._unanchored)

    def _teacher(self, networks: Dataset) -> Teacher | None:
        """The anchors, if they are enough. Otherwise the teacher whose labels the other evidence finds most of."""
        evidence, person = self.evidence, self.known.person
        is_chosen, options = np.isin(person, person[self.reviewed]), []
        if count := int((~is_chosen[self.anchors.source]).sum()):
            hidden = HIDDEN if evidence.profiles.comparisons else HIDDEN_WITHOUT_PROFILES
            options = [teachers.by_anchors(networks, person, is_chosen, hidden if evidence.circles else 1, self.seed)]
        if count >= ENOUGH_ANCHORS:
            return options[0]
        best, most = None, 0.0
        for teacher in (*options, *teachers.by_attributes(networks, evidence.pool)):
            gathered = self._gather(evidence.without(teacher.blind), NOTHING, Pairs.empty())
            if not (lesson := taught(gathered, teacher, self.seed)):
                continue
            is_sound = not teacher.attribute or teachers.is_borne_out(evidence, teacher, gathered.pairs, lesson)
            if is_sound and (held := _held(teacher, gathered, lesson)) > most:
                best, most = teacher, held
        return best


def _held(teacher: Teacher, gathered: Gathered, lesson: Lesson) -> float:
    """The mean probability of all pairs that the teacher labels, whether they are candidates or not."""
    chance = lesson.curve(lesson.score[teacher.labels(gathered.pairs)])
    return float(chance.sum() / max(1, pairs_within(teacher.person).size))
