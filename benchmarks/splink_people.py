"""Splink's people in `musicbrainz-20k`: `python -m benchmarks.splink_people DATA_SET OUT`."""

import sys
from pathlib import Path

import pandas as pd
import splink.comparison_library as cl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

from benchmarks.splink_models import clean_profiles, render_word_slice

TEXT_COLUMNS = ["title", "artist", "album"]


def predict_clusters(data: Path) -> pd.DataFrame:
    database, tables = DuckDBAPI(), []
    for network in sorted((data / "networks").iterdir()):
        table = clean_profiles(pd.read_parquet(network / "profiles.parquet"))
        # Some sources fold the artist or the album into the title, and each writes years in its own way.
        table["all_words"] = (
            table[TEXT_COLUMNS]
            .fillna("")
            .agg(" ".join, axis=1)
            .str.findall(r"[a-z]{3,}")
            .map(lambda words: sorted(set(words)))
        )
        table["year"], table["number"] = table["year"].str[-2:], table["number"].str.lstrip("0")
        table["longest"] = table["all_words"].map(lambda words: sorted(words, key=len)[-3:])
        tables.append(database.register(table, dataset_display_name=network.name))
    settings = SettingsCreator(
        link_type="link_only",
        comparisons=[
            cl.ArrayIntersectAtSizes("all_words", [9, 7, 5, 4, 3, 2]),
            *(
                cl.JaroWinklerAtThresholds(name, [0.9, 0.8]).configure(term_frequency_adjustments=True)
                for name in TEXT_COLUMNS
            ),
            *(cl.ExactMatch(name).configure(term_frequency_adjustments=True) for name in ("number", "year")),
        ],
        blocking_rules_to_generate_predictions=[
            block_on("longest", arrays_to_explode=["longest"]),
            block_on(render_word_slice("title", 1, 2)),
        ],
    )
    linker = Linker(tables, settings)
    linker.training.estimate_probability_two_random_records_match([block_on("all_words")], recall=0.3)
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=1)
    anchors = pd.read_parquet(data / "anchors.parquet").rename(
        columns={"network": "source_dataset", "account_id": "unique_id"}
    )
    labels = anchors.merge(anchors, on="person_id", suffixes=("_l", "_r")).query("source_dataset_l < source_dataset_r")
    linker.training.estimate_m_from_pairwise_labels(database.register(labels))
    predictions = linker.inference.predict(threshold_match_probability=0.5)
    clusters = linker.clustering.cluster_using_single_best_links(
        predictions,
        duplicate_free_datasets=[network.name for network in (data / "networks").iterdir()],
        threshold_match_probability=0.5,
    )
    return (
        clusters.as_duckdbpyrelation()
        .select("cluster_id AS person_id, source_dataset AS network, unique_id AS account_id")
        .df()
    )


if __name__ == "__main__":
    predict_clusters(Path(sys.argv[1])).to_parquet(sys.argv[2])
