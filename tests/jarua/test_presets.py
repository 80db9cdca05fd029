"""The papers' methods from files to results, with little training."""

import pytest

import jarua
from jarua.config.builtin import list_builtin_names
from jarua.synthetic.network_pair import generate_network_pair
from tests.runs import read_result_rows

SHORT_TRAINING = {"training.max_epochs": 20, "training.check_every": 10}
RANDOM_HITS_AT_10 = 10 / 114
"""The probability that ten random unanchored targets include the partner."""


def assert_valid_result(result, data):
    matches, candidates = result.matches, result.candidates
    anchors = matches.query("origin == 'anchor'")
    assert set(zip(anchors.source_id, anchors.target_id, strict=True)) == {
        (row["source_id"], row["target_id"]) for row in read_result_rows(data, "anchors")
    }
    assert len(matches) > len(anchors)
    assert matches.source_id.is_unique and matches.target_id.is_unique
    assert {
        row["probability"] for name in ("matches", "candidates") for row in read_result_rows(result.folder, name)
    } == {None}
    assert result.manifest["result"]["estimates"] is None
    assert candidates.groupby("source_id")["score"].is_monotonic_decreasing.all()


@pytest.mark.parametrize("preset", ["paper", "jarua-t"])
def test_jarua_finds_partners_and_claims_no_probability(finished_run_copy, tiny_job, preset):
    result = jarua.align(tiny_job, finished_run_copy, preset=preset, settings=SHORT_TRAINING, quiet=True)

    assert_valid_result(result, tiny_job.parent)
    assert result.evaluate(tiny_job.parent / "truth.parquet")["hits@10"] > 6 * RANDOM_HITS_AT_10


def test_mguil_finds_partners_and_ranks_for_users_without_posts(spark, tmp_path):
    data = generate_network_pair(tmp_path / "data", user_count=150, seed=1, anchor_fraction=0.4, with_posts=True)

    result = jarua.align(data, tmp_path / "run", preset="mguil", settings=SHORT_TRAINING, quiet=True)

    assert_valid_result(result, data)
    assert result.evaluate(data / "truth.parquet")["hits@10"] > 2 * RANDOM_HITS_AT_10
    assert result.manifest["steps"]["describe"]["summary"]["meta_paths"] == ["user-post", "user-post-location"]
    authors = {row["src"] for row in read_result_rows(data / "source", "links")}
    users_without_posts = {row["source_id"] for row in read_result_rows(data, "truth")} - authors
    ranked_candidates = result.candidates[result.candidates.source_id.isin(users_without_posts)].dropna(subset="score")
    assert users_without_posts
    assert ranked_candidates.source_id.value_counts().to_dict() == dict.fromkeys(users_without_posts, 10)


@pytest.mark.parametrize("threshold", ["target_precision", "min_probability"])
@pytest.mark.parametrize("preset", list_builtin_names("preset"))
def test_a_threshold_on_probabilities_is_refused(tiny_job, tmp_path, preset, threshold):
    with pytest.raises(jarua.Refusal, match=f"no probabilities, so {threshold} would have no effect"):
        jarua.align(tiny_job, tmp_path / "run", preset=preset, settings={f"output.{threshold}": 0.9})
