"""What the matcher has to tell its user about a run. Notes hold counts and attribute names, never profile text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from jarua.ml.core.search import MIN_POSTINGS_BUDGET
from jarua.ml.evidence.across import BY_COLUMN
from jarua.ml.evidence.comparison import EQUAL
from jarua.ml.evidence.kinds import Evidence
from jarua.ml.evidence.neighbourhoods import MAX_NEIGHBOURS
from jarua.ml.matcher.answer import Answer
from jarua.ml.matcher.resemblance import MIN_PAIRS, Difference
from jarua.runtime.task import Task
from jarua.schemas.results import CROSS_COLUMN_GROUP
from jarua.schemas.summaries import IterationRecord

if TYPE_CHECKING:
    from jarua.ml.people.passes import Learnt

UPDATED = "The model and its calibration come from the earlier run. Run without --from now and then to learn them anew."
RELEARNT = "The earlier run's model does not fit these inputs, so a new one was learnt, without an encoder."
NAMED = 3
_TRAITS = {
    "filled": "attributes filled on both sides",
    "relations": "relations",
    "anchored friends": "anchors among their friends",
}
_TAUGHT = "So the run also learnt from the pairs that it found, and took its probabilities from how false pairs score."


def how_it_learnt(task: Task, answer: Answer) -> list[str]:
    anchors, learnt = answer.fold.given.size + answer.suspects.size, answer.model is not None
    prepared, notes = task.run.get_stage_output("prepare").summary, []
    if task.open_previous_run():
        notes.append(RELEARNT)
    if prepared["seeds"]:
        notes.append(
            f"With too few anchors ({anchors:,}), the run began from {prepared['seeds']:,} pairs that "
            f"{prepared['seeded_from']} and the other evidence agree on."
        )
    if not learnt and not anchors:
        notes.append(
            "Nothing was matched: there are no anchors, and no attribute gives pairs that the relations or the other "
            "attributes confirm. The networks may be unrelated. If they are not, add known pairs as anchors."
        )
    elif not learnt:
        notes.append(
            "Nothing was matched: anchors that were hidden from the run were hardly ever found again. The networks "
            "may be unrelated, or the anchors wrong or too few. The candidates are ranked by fixed rules; review "
            "some in the report, and run again."
        )
    return notes


def encoder_chosen(task: Task, answer: Answer, passes: Sequence[IterationRecord]) -> list[str]:
    """What `encoder: auto` chose, and why."""
    if task.run.plan.trained_encoder != "auto":
        return []
    if answer.model is None:
        return ["JARUA's encoder was tried too."] if task.step.round else []
    hidden = "seeds" if task.run.get_stage_output("prepare").summary["seeds"] else "anchors"
    ranked_first = f"{passes[-1]['hidden_hits']:.0%} of the hidden {hidden} ranked first"
    if task.step.round:
        return [f"JARUA's encoder was trained, as nothing was learnt without it. With it, {ranked_first}."]
    return [f"No encoder was trained: {ranked_first} without one."]


def how_anchors_compare(answer: Answer, differences: Sequence[Difference] | None) -> list[str]:
    if answer.model is None or answer.probability is None:
        return []
    if differences is None or (differences and (answer.probability > 0.5).sum() < MIN_PAIRS):
        return ["Too few pairs were found to tell whether the anchors are like the other true pairs."]
    if differences:
        # A higher score follows from any other trait, so it is named only where it is all that shows.
        named = [difference for difference in differences if difference.trait != "score"] or differences
        return [f"The anchors differ from the pairs found: {'; '.join(map(_difference, named[:NAMED]))}. {_TAUGHT}"]
    if answer.model.calibration.sample:
        return ["The anchors are like the pairs found, so the estimates take them for a fair sample."]
    if answer.model.calibration.doubt is not None:
        return [f"The run had no fair sample of the true pairs. {_TAUGHT}"]
    return []


def _difference(difference: Difference) -> str:
    trait, attribute, anchors, found = difference
    if trait == "equal":
        return f"{anchors:.0%} against {found:.0%} have an equal {attribute or 'value that is rare'}"
    if trait == "score":
        return f"their evidence is {'stronger' if anchors > found else 'weaker'}"
    return f"{anchors:.1f} against {found:.1f} {_TRAITS[trait]} on average"


def wide_table(task: Task, evidence: Evidence) -> list[str]:
    """Which attributes were compared one by one, if not all."""
    measures = [comparison.measure for comparison in evidence.profiles.comparisons]
    apart = [measure.group for measure in measures if measure.name == EQUAL]
    shared = sum(
        all(attribute["filled"].values()) for attribute in task.run.get_stage_output("clean").summary["attributes"]
    )
    if BY_COLUMN not in measures or len(apart) >= shared:
        return []
    return [f"The {shared:,} attributes were compared as one, and {len(apart)} also one by one: {', '.join(apart)}."]


def audit(answer: Answer) -> list[str]:
    is_audited = answer.model and answer.model.calibration.audit
    return ["The probabilities are corrected by the verdicts of an audit."] if is_audited else []


def clocks(offset: float) -> list[str]:
    if not offset:
        return []
    hours, way = abs(offset) / 3600, "ahead of" if offset > 0 else "behind"
    return [f"The target's posts seem to be timed {hours:g} hours {way} the source's, and were compared so."]


def caps(evidence: Evidence) -> list[str]:
    """The hubs and the common values whose work was capped."""
    notes = []
    if evidence.relations and (hubs := int((evidence.relations.degree > MAX_NEIGHBOURS).sum())):
        notes.append(
            f"Users with more than {MAX_NEIGHBOURS:,} relations: {hubs:,} (the busiest has "
            f"{evidence.relations.degree.max():,.0f}). Each was compared by the {MAX_NEIGHBOURS:,} quietest neighbours."
        )
    if common := {
        name: users for name, users in evidence.profiles.commonest().items() if users > 2 * MIN_POSTINGS_BUDGET
    }:
        listed = ", ".join(f"{name} ({users:,} users)" for name, users in common.items())
        notes.append(f"Very many users share one value of {listed}. It counts as evidence, but may propose no pairs.")
    return notes


def how_a_pool_learnt(task: Task, learnt: Learnt | None) -> list[str]:
    said = [RELEARNT] if task.open_previous_run() else []
    if not learnt or not (teacher := learnt.teacher):
        return [*said, "There was too little to learn from, so no account is matched beyond the anchors. Add anchors."]
    if teacher.attribute:
        return [
            *said,
            f"With few anchors or none, the run learnt from the accounts that share a rare {teacher.attribute}.",
        ]
    picked = ", ".join(sorted(teacher.blind - {CROSS_COLUMN_GROUP}))
    return said + [f"A rule may have picked the anchors by {picked}, so the run first learnt without that."] * bool(
        picked
    )
