"""Attribute log-odds to feature groups, using the features and model that the match stage stored."""

import numpy as np
import pyarrow as pa

from jarua.report import messages
from jarua.runtime.run_directory import StepOutput
from jarua.schemas.reports import Adjustment, FeatureContribution, GroupContribution
from jarua.schemas.results import COMMON_NEIGHBOURS_GROUP, GRAPH_POSITION_GROUP
from jarua.schemas.summaries import MatchSummary
from jarua.storage import row_groups
from jarua.storage.row_groups import build_index_filter

MAX_FEATURES_PER_GROUP = 3
BACKGROUND_SAMPLE_SIZE = 8192
"""The number of candidates in the attribution's background sample."""


def compute_group_contributions(
    match: StepOutput[MatchSummary], pairs: list[tuple[int, int]]
) -> dict[tuple[int, int], tuple[float, list[GroupContribution]]]:
    """Return the base log-odds and group contributions, largest first, of each scored pair in `pairs`."""
    if not pairs:
        return {}
    # Imported lazily: importing LightGBM is half of an explanation's run time, and anchors do not need it.
    from jarua.ml.matcher.contributions import contributions
    from jarua.ml.matcher.model import Model

    model = Model.load(match.directory, match.summary)
    assert model
    features_path, features = match.directory / "evidence", match.summary["measures"]
    sources, targets = zip(*pairs, strict=True)
    rows = row_groups.read_rows(
        features_path, where=build_index_filter("source", sources) & build_index_filter("target", targets)
    )
    stored_pairs = zip(rows["source"].to_pylist(), rows["target"].to_pylist(), strict=True)
    requested = set(pairs)
    row_indices = {pair: row for row, pair in enumerate(stored_pairs) if pair in requested}

    def build_matrix(feature_table: pa.Table) -> np.ndarray:
        """Stack the feature columns of `feature_table` into a [pairs, features] array."""
        return np.column_stack([feature_table[str(column)].to_numpy() for column in range(len(features))])

    background = build_matrix(row_groups.read_first_rows(features_path, BACKGROUND_SAMPLE_SIZE))
    feature_matrix = build_matrix(rows.take(list(row_indices.values())))
    attribution_matrix, base = contributions(model.scorer, feature_matrix, background)
    groups: dict[str, list[int]] = {}
    for column, feature in enumerate(features):
        groups.setdefault(feature["group"], []).append(column)

    def build_group_contributions(values: list[float], attributions: list[float]) -> list[GroupContribution]:
        """Sum one pair's `attributions` by feature group, and sort the groups by descending magnitude."""

        def build_feature_contribution(column: int) -> FeatureContribution:
            value = None if np.isnan(values[column]) else values[column]
            return FeatureContribution(name=features[column]["name"], value=value, contribution=attributions[column])

        totals = [
            GroupContribution(
                group=group,
                contribution=sum(attributions[column] for column in columns),
                measures=list(
                    map(
                        build_feature_contribution,
                        sorted(columns, key=lambda column: -abs(attributions[column]))[:MAX_FEATURES_PER_GROUP],
                    )
                ),
            )
            for group, columns in groups.items()
        ]
        return sorted(totals, key=lambda total: -abs(total["contribution"]))

    return {
        pair: (base, build_group_contributions(*row))
        for pair, *row in zip(row_indices, feature_matrix.tolist(), attribution_matrix.tolist(), strict=True)
    }


def merge_graph_contributions(contributions: list[GroupContribution]) -> list[GroupContribution]:
    """Merge the graph groups in `contributions` into one, for a pair in which an account has no neighbours."""
    graph_contributions = [
        contribution
        for contribution in contributions
        if contribution["group"] in (COMMON_NEIGHBOURS_GROUP, GRAPH_POSITION_GROUP)
    ]
    total = GroupContribution(
        group=messages.NO_NEIGHBOURS_GROUP,
        contribution=sum(contribution["contribution"] for contribution in graph_contributions),
        measures=[],
    )
    other_contributions = [contribution for contribution in contributions if contribution not in graph_contributions]
    return (
        sorted([*other_contributions, total], key=lambda contribution: -abs(contribution["contribution"]))
        if graph_contributions
        else contributions
    )


def compute_adjustments(log_odds: float, score: float, probability: float) -> list[Adjustment]:
    """Return the logit adjustments from `log_odds` to `score`, and from `score` to `probability`."""
    clipped_probability = min(
        max(probability, float(np.finfo(np.float32).tiny)), 1 - float(np.finfo(np.float32).epsneg)
    )
    return [
        Adjustment(name=messages.COMPETITOR_ADJUSTMENT, contribution=score - log_odds),
        Adjustment(
            name=messages.CALIBRATION_ADJUSTMENT,
            contribution=float(np.log(clipped_probability / (1 - clipped_probability))) - score,
        ),
    ]
