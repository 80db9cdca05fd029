"""The summary that each stage returns. It is stored as JSON in the manifest, and contains no profile text."""

from typing import Literal, NotRequired, TypedDict

from jarua.schemas.tables import PAIR_ENDS, NetworkName
from jarua.schemas.types import AttributeType, EngineName, FieldType, TokenLevel


class IngestRowCounts(TypedDict):
    """The counts of one input table's rows that were read and quarantined."""

    read: int
    set_aside: dict[str, int]
    """Quarantined row counts, by reason."""


class MultiNetworkSummary(TypedDict):
    """The networks of a job whose accounts are matched in one index, and those that may contain duplicate accounts."""

    networks: list[NetworkName]
    duplicates: list[NetworkName]


class IngestSummary(TypedDict):
    """The summary of the ingest stage. `kinds` maps each attribute to its type."""

    pool: MultiNetworkSummary | None
    kinds: dict[str, AttributeType]
    fields: dict[str, FieldType]
    """The field type of each text attribute that has one."""
    declared: list[str]
    """The attributes whose type the job file declares."""
    day_first: dict[NetworkName, dict[str, bool]]
    """Whether the day precedes the month, for each date column whose values determine the order."""
    renamed: dict[NetworkName, dict[str, str]]
    """Maps attributes combined from two columns to the names of their counterparts. Clean renames them."""
    left_out: dict[NetworkName, list[str]]
    """Each network's technical columns, such as row indices. They are still in `entities`; clean removes them."""
    rows: dict[str, IngestRowCounts]
    """Row counts by input table, such as `source.profiles`."""
    warnings: list[str]


class CleanRowCounts(IngestRowCounts):
    """Row counts after deduplication: `read` = `kept` + `merged` + the sum of `set_aside`."""

    kept: int
    merged: int


class AttributeSummary(TypedDict):
    """The type and coverage of one profile attribute."""

    name: str
    kind: AttributeType
    filled: dict[NetworkName, int]
    """The count of users with a value, per network; 0 for a network that lacks the column."""
    field: NotRequired[FieldType]
    factor: NotRequired[float]
    level: NotRequired[TokenLevel]
    """`factor` and `level` are present for text attributes when JARUA's encoder is trained."""


class LeakyColumnPair(TypedDict):
    """Columns of two networks whose values pair users one-to-one, and so may leak labels. "" denotes the id column."""

    source_network: str
    target_network: str
    source: str
    target: str
    shared: int
    """The count of values that occur exactly once in each network."""
    agreeing: int
    """The count of `shared` values whose two users are a labelled pair."""


class RelationsSummary(TypedDict):
    """The types, directions and weights of one network's relations."""

    types: int
    directed: int
    """The count of relation types that are directed."""
    mutual: float
    """The fraction of the directed types' pairs that have an edge in both directions."""
    weighted: bool
    stated: bool
    """Whether the job or the input files declare the direction, so that it was not inferred."""


class CleanSummary(TypedDict):
    """The summary of the clean stage."""

    sizes: dict[str, int]
    """`<network>_users` and `<network>_nodes` for each network, such as `source_users`."""
    pool: NotRequired[MultiNetworkSummary | None]
    attributes: list[AttributeSummary]
    node_types: dict[NetworkName, dict[str, int]]
    rows: dict[str, CleanRowCounts]
    without_profile: dict[NetworkName, int]
    warnings: list[str]
    counts: dict[str, int]
    """The row count of each table that clean wrote."""
    relations: NotRequired[dict[NetworkName, RelationsSummary]]
    giveaways: NotRequired[list[LeakyColumnPair]]
    """Column pairs that may leak labels. `warnings` reports them too. Absent in runs of release 0.1.0."""
    engine: NotRequired[EngineName]


def get_network_names(summary: IngestSummary | CleanSummary) -> list[NetworkName]:
    """Return the networks of a multi-network job, or else ["source", "target"]."""
    return multi_network["networks"] if (multi_network := summary.get("pool")) else list(PAIR_ENDS)


def get_user_counts(summary: CleanSummary) -> dict[NetworkName, int]:
    return {network: summary["sizes"][f"{network}_users"] for network in get_network_names(summary)}


def get_smaller_network_size(summary: CleanSummary) -> int | None:
    """Return the smaller network's user count. None for a multi-network job, where it does not bound the matches."""
    return None if summary.get("pool") else min(get_user_counts(summary).values())


class CheckSummary(CleanSummary):
    """The result of `jarua check`."""

    first_set_aside: list[dict[str, str]]
    """For each `table` and `reason`, one quarantined row, in `row_min`."""


class NetworkStatistics(TypedDict):
    """One network's graph statistics, as in Table 2 of the JARUA paper."""

    users: int
    relations: int
    min_degree: int
    average_degree: float
    """`relations` / `users`, as in Table 2. The mean neighbour count is twice this."""
    max_degree: int
    clustering: float | None
    """The mean local clustering coefficient over users; None unless the `clustering` setting is true."""
    clustering_sample: str | None
    """Describes the sample that `clustering` was estimated from; None if it is exact."""


class BagsSummary(TypedDict):
    """The attributes' token levels, and the vocabulary size of each level."""

    attributes: list[AttributeSummary]
    vocabulary: dict[TokenLevel, int]


class PathsSummary(TypedDict):
    """The meta-paths that were expanded."""

    meta_paths: list[str]
    paths_cut: dict[str, int]
    """The count of lists that each limit in the `paths` settings truncated."""


class DescribeSummary(BagsSummary, PathsSummary):
    """The summary of the describe stage."""

    statistics: dict[NetworkName, NetworkStatistics]
    engine: NotRequired[EngineName]


class PrepareSummary(TypedDict):
    """The summary of the prepare stage."""

    folds: int
    seeds: int
    seeded_from: str | None
    """The attribute that the seed pairs were derived from."""
    next_is_last: bool
    """Whether the first round has no held-out anchors, and so is the only round."""
    effort: NotRequired[dict[str, int]]
    """The limits derived from `matcher.budget`: the fields of `jarua.ml.core.resource_profile.ResourceProfile`."""


class ExtendSummary(TypedDict):
    """The summary of the extend stage. `added` is the count of added relations."""

    added: int
    attributes: NotRequired[list[AttributeSummary]]
    vocabulary: NotRequired[dict[TokenLevel, int]]
    """`attributes` and `vocabulary` are as in `BagsSummary`; present if `encoder: auto` decided to train."""


class TrainSummary(TypedDict):
    """The summary of the train stage."""

    epochs: int | None
    held_out_mrr: float
    device: str
    sampled: bool


class IterationRecord(TypedDict):
    """Metrics of one self-training iteration."""

    hidden_hits: float
    """Hits@1 on the held-out anchors. For the papers' methods, their mean reciprocal rank."""
    pairs: int
    """The count of predicted pairs that are not anchors, averaged over the folds."""


class FeatureRecord(TypedDict):
    """One feature of the model, and its importance."""

    group: str
    name: str
    gain: float
    """The feature's fraction of the trees' total gain."""


class LinearRecord(TypedDict):
    """The coefficients of the linear model."""

    intercept: float
    weights: list[float]


class CalibrationRecord(TypedDict):
    """The calibration from scores to log-odds. `line` is its intercept and slope; `weights` apply to the features."""

    line: list[float]
    weights: list[float]
    sample: NotRequired[int]
    """The count of anchors used as an unbiased sample of the true pairs; 0 if there was no such sample."""
    doubt: NotRequired[float | None]
    """If set, subtracted from the calibrated log-odds before they feed the next iteration."""
    audit: NotRequired[list[float] | None]
    """The intercept and slope with which an audit's verdicts correct the published log-odds."""


class ModelRecord(TypedDict, total=False):
    """The model's parameters that are not in `trees.txt`. `jarua.ml.matcher.model` writes and reads them."""

    measures: list[FeatureRecord]
    linear: LinearRecord
    calibration: CalibrationRecord
    remaining: float | None
    """The estimated count of true pairs that are not anchors. Without an unbiased sample, only the detectable ones."""
    expected: float
    """The expected count of the `remaining` pairs that are among the candidates."""


class MatchSummary(ModelRecord):
    """The summary of the match stage. `settled` is true once the rounds have converged."""

    settled: bool
    passes: list[IterationRecord]
    notes: NotRequired[list[str]]
    """Present in the round that converged."""
    next_is_last: NotRequired[bool]
    """For the papers' methods: whether the next round trains on the held-out anchors too."""


class ResolveSummary(TypedDict):
    """The summary of the resolve stage: the match threshold, and the count of people."""

    threshold: float
    people: int


class EstimateRanges(TypedDict):
    """The plausible interval, [low, high], of each metric."""

    precision: list[float] | None
    recall: list[float] | None
    overlap: list[float] | None


class Estimates(TypedDict):
    """Point estimates of the metrics. None with an entry in `ranges` means that only the interval can be estimated."""

    precision: float | None
    recall: float | None
    overlap: float | None
    ranges: NotRequired[EstimateRanges]


type ChangeType = Literal["added", "withdrawn", "changed"]


class PublishSummary(TypedDict):
    """The summary of the publish stage, and the manifest's `result`. `found` counts the non-anchor matches."""

    people: NotRequired[int]
    matches: int
    found: int
    suspect: int
    threshold: float
    estimates: Estimates | None
    notes: list[str]
    changes: NotRequired[dict[ChangeType, int]]
