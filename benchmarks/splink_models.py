"""Splink's models of two data sets: `python -m benchmarks.splink_models DATA_SET OUT.parquet` scores their pairs.

They follow its tutorial: cleaned columns, several strict blocking rules, the library's comparisons with term
frequencies, the prior from deterministic rules, u from random pairs, and m from expectation maximisation. The anchors
train m too, which is all that a data set of one column has. Splink does not use relations.
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import splink.comparison_library as cl
from anyascii import anyascii
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

NETWORK_NAMES = ("source", "target")


class Model(NamedTuple):
    comparisons: list[Any]
    blocking_rules: list[Any]
    deterministic_rules: list[Any]
    recall: float
    """The assumed fraction of true pairs that `deterministic_rules` match."""
    max_random_pairs: float
    training_rules: list[Any]


def render_word_slice(column: str, first: int, last: int) -> str:
    return f"array_to_string(string_split({column}, ' ')[{first}:{last}], ' ')"


MODELS = {
    # The two networks name their venues differently, so that column is excluded.
    "dblp-acm-papers": Model(
        comparisons=[
            cl.JaroWinklerAtThresholds("title", [0.95, 0.88, 0.8]).configure(term_frequency_adjustments=True),
            cl.ArrayIntersectAtSizes("surnames", [3, 2, 1]),
            cl.ExactMatch("year").configure(term_frequency_adjustments=True),
        ],
        blocking_rules=[
            block_on(render_word_slice("title", 1, 2)),
            block_on(render_word_slice("title", -2, -1)),
            block_on("surnames", "year", arrays_to_explode=["surnames"]),
        ],
        deterministic_rules=[block_on("title", "year")],
        recall=0.8,
        max_random_pairs=1e6,
        training_rules=[block_on("title"), block_on("surnames", "year")],
    ),
    "dbpedia-freebase": Model(
        comparisons=[cl.NameComparison("name", jaro_winkler_thresholds=[0.97, 0.92, 0.88, 0.7])],
        blocking_rules=[block_on("substr(name, 1, 5)"), block_on(render_word_slice("name", -1, -1))],
        deterministic_rules=[block_on("name")],
        recall=0.6,
        max_random_pairs=1e7,
        training_rules=[],
    ),
}


def clean_profiles(profiles: pd.DataFrame) -> pd.DataFrame:
    """Normalize `profiles` to lowercase ASCII words, without Wikipedia qualifiers, and with null for empty text."""
    normalized = profiles.set_index("id").map(lambda value: anyascii(value).lower(), na_action="ignore")
    if "name" in normalized:
        normalized["name"] = normalized["name"].str.replace(r" \(.*\)$", "", regex=True)
    table = (
        normalized.replace(r"[^a-z0-9]+", " ", regex=True).apply(lambda column: column.str.strip()).replace("", None)
    )
    if "authors" in normalized:
        table["surnames"] = (
            normalized["authors"].str.findall(r"([a-z]+)[^a-z,]*(?:,|$)").map(sorted, na_action="ignore")
        )
    return table.rename_axis("unique_id").reset_index()


def predict_pairs(data: Path) -> pd.DataFrame:
    model, database = MODELS[data.name], DuckDBAPI()
    tables = [
        database.register(
            clean_profiles(pd.read_parquet(data / network / "profiles.parquet")), dataset_display_name=network
        )
        for network in NETWORK_NAMES
    ]
    settings = SettingsCreator(
        link_type="link_only",
        comparisons=model.comparisons,
        blocking_rules_to_generate_predictions=model.blocking_rules,
    )
    linker = Linker(tables, settings)
    linker.training.estimate_probability_two_random_records_match(model.deterministic_rules, recall=model.recall)
    linker.training.estimate_u_using_random_sampling(max_pairs=model.max_random_pairs, seed=1)
    for rule in model.training_rules:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    # Splink puts the table whose name sorts first on the left.
    ids = {"source_id": "unique_id_l", "target_id": "unique_id_r"}
    labels = pd.read_parquet(data / "anchors.parquet").rename(columns=ids)
    labels = labels.assign(source_dataset_l="source", source_dataset_r="target")
    linker.training.estimate_m_from_pairwise_labels(database.register(labels))
    predictions = linker.inference.predict().as_duckdbpyrelation()
    return predictions.select(
        "unique_id_l AS source_id, unique_id_r AS target_id, match_weight, match_probability"
    ).df()


if __name__ == "__main__":
    predict_pairs(Path(sys.argv[1])).to_parquet(sys.argv[2])
