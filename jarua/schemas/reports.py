"""JSON records for the HTML report and the terminal. `jarua explain --json` prints an `Explanation`."""

from typing import Any, Literal, TypedDict

from jarua.schemas.summaries import CleanSummary, IterationRecord, PublishSummary

PairStatus = Literal[
    "anchor",
    "suspect",
    "found",
    "standing",
    "joined",
    "rejected",
    "taken",
    "unlikely",
    "outranked",
    "contested",
    "held back",
    "not mutual",
    "unlearnt",
    "not compared",
]


class PairRecord(TypedDict):
    """A pair of accounts. A label is the user's name, or None if there is none or profiles are not shown."""

    source_id: str | None
    target_id: str | None
    source_label: str | None
    target_label: str | None


class ScoredPairRecord(PairRecord):
    """A pair with its score and probability, and whether it is a match."""

    score: float | None
    probability: float | None
    matched: bool


class ProfileRow(TypedDict):
    """One attribute's values for the two accounts of a pair."""

    name: str
    source: str | None
    target: str | None


class FeatureContribution(TypedDict):
    """One feature's value, and its contribution to a pair's log-odds."""

    name: str
    value: float | None
    contribution: float


class GroupContribution(TypedDict):
    """One feature group's total contribution to a pair's log-odds."""

    group: str
    contribution: float
    measures: list[FeatureContribution]
    """Only the features with the largest contributions."""


class Adjustment(TypedDict):
    """A term that is added to the model's log-odds after scoring."""

    name: str
    contribution: float


class NeighbourCounts(TypedDict):
    """The number of one user's graph neighbours (`friends`), and how many of them are matched."""

    friends: int
    matched: int


class NeighbourSummary(TypedDict):
    """Neighbour counts for both accounts of a pair, with the count and examples of their common neighbours."""

    source: NeighbourCounts
    target: NeighbourCounts
    in_common: int
    examples: list[PairRecord]


class Explanation(ScoredPairRecord):
    """Why a pair is or is not a match. `rivals` are its competing candidates."""

    status: PairStatus
    reason: str
    person_id: str | None
    accounts: list[str]
    """The id and the first accounts of the person that the first user belongs to."""
    anchored: bool
    """Whether either user is in an anchor, which may be this pair or another."""
    rank: int | None
    log_odds: float | None
    base: float | None
    contributions: list[GroupContribution]
    """Their sum plus `base` equals `log_odds`."""
    adjustments: list[Adjustment]
    """Their sum plus `log_odds` equals the log-odds of `probability`."""
    profiles: list[ProfileRow]
    friends: NeighbourSummary
    rivals: list[ScoredPairRecord]


class LookupCandidate(TypedDict):
    """An account that may belong to the same person as the query profile."""

    network: str
    account_id: str
    person_id: str | None
    probability: float
    reason: str


class LookupResult(TypedDict):
    """The output of `jarua lookup --json`."""

    match: LookupCandidate | None
    candidates: list[LookupCandidate]
    """One account per person, by descending probability."""
    unknown_friends: int


class AuditResult(TypedDict):
    """The output of `jarua audit --json`. It contains only aggregate statistics."""

    key: str
    matches: dict[str, int]
    misses: dict[str, int]
    """Like `matches`: `among` is the size of the sampled population; `same`, `different` and `unsure` count verdicts.
    """
    precision: float | None
    interval: list[float]
    missed: list[float] | None
    """The interval for the count of true pairs among the probable false negatives."""
    most_recall: float | None
    """The upper bound on recall."""
    estimate: float | None
    """The run's estimate of its precision."""
    agrees: bool | None
    margin: float
    further: int
    """The count of additional verdicts on matches that are needed to reach `margin`."""


class ThresholdEstimate(TypedDict):
    """The count of predicted matches (`found`), and the estimated precision and recall, at one threshold."""

    threshold: float
    found: int
    precision: float | None
    recall: float | None


class ReportData(TypedDict):
    """All data that the HTML report renders."""

    key: str
    """Identifies the run, so that a browser stores each run's review labels separately."""
    method: str
    shows_profiles: bool
    result: PublishSummary
    inputs: CleanSummary
    cuts: list[ThresholdEstimate]
    rounds: list[list[IterationRecord]]
    sample: list[Explanation]
    review: list[Explanation]
    audit: list[dict[str, Any]]
    """The audit sample, without the run's scores or decisions for its pairs."""
    audit_name: str
    audited: AuditResult | None
    verdicts: list[dict[str, str | None]]
    """The review verdicts that were input to the run."""
    index: str | None
    folder: str
    """The run directory's path, as it appears in the commands that the report shows."""
    reasons: dict[PairStatus, str]
