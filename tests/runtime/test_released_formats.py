"""Tests that run directories written by previous releases still work.

`format-1.zip` was written by commit de745c5, from two generated networks of 100 users each. It contains `data/`, the
`run/` on that data without its log and report, and `answers.json` with the output of that commit's `evaluate` and
`explain`.

`format-1-networks.zip` was written by commit 74c9df6, from three generated networks of 100 people, with duplicate
accounts and the verdicts in `data/review.csv`. Its `run/` is an update, and its `answers.json` also has a lookup.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

import jarua
from jarua.report.builder import write_report
from jarua.runtime.run_directory import open_run
from jarua.storage.digests import hash_json
from tests.pages import read_page_data
from tests.runs import JARUA_COMMAND, begin_job_run, read_result_rows, read_tree_files, run_command, write_opt_out_list


@pytest.fixture
def released_directory(tmp_path):
    """A directory with the contents of `format-1.zip`."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path


def round_floats(value):
    """Return the JSON `value` with all floats rounded to 3 decimals."""
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 3))


def test_evaluate_and_explain_reproduce_the_released_output(released_directory):
    expected, result = (
        json.loads((released_directory / "answers.json").read_text()),
        jarua.Result(released_directory / "run"),
    )

    assert result.evaluate(released_directory / "data/truth.parquet") == expected["evaluate"]
    assert (
        round_floats(result.explain(expected["explain"]["source_id"])).items()
        >= round_floats(expected["explain"]).items()
    )


def test_the_report_of_a_released_run_can_be_regenerated(released_directory):
    write_report(released_directory / "run")

    predicted_ids = {
        row["source_id"] for row in read_result_rows(released_directory / "run") if row["origin"] == "found"
    }
    sample = read_page_data(released_directory / "run/report.html")["sample"]
    assert {pair["source_id"] for pair in sample if pair["status"] == "found"} == predicted_ids


@pytest.mark.parametrize("output_name", ["run", "next"])
def test_an_update_reuses_the_released_model(released_directory, output_name):
    before, model = read_result_rows(released_directory / "run"), read_tree_files(released_directory)

    job, old_settings = (
        released_directory / "data/job.yaml",
        {"kinds": {"name": "text"}},
    )  # that release had no name type
    result = jarua.align(
        job, released_directory / output_name, settings=old_settings, previous=released_directory / "run", quiet=True
    )

    assert read_tree_files(released_directory) == model and "train-0" not in result.manifest["steps"]
    assert len(result.changes) < 0.05 * len(before)


def test_an_update_with_new_features_retrains_and_keeps_the_matches(released_directory):
    result = jarua.align(
        released_directory / "data/job.yaml",
        released_directory / "next",
        previous=released_directory / "run",
        quiet=True,
    )

    assert (
        read_tree_files(released_directory / "next") != read_tree_files(released_directory / "run")
        and "train-0" not in result.manifest["steps"]
    )
    assert len(result.changes) < 0.05 * len(read_result_rows(released_directory / "run"))


@pytest.mark.parametrize("output_name", ["run", "next"])
def test_the_released_model_is_not_reused_with_an_opt_out_list(released_directory, output_name):
    """That release reused models after an opt-out, so even a run with the same list may be trained on its accounts."""
    before, opted_out_id = read_result_rows(released_directory / "run"), "no longer in the crawl"
    write_opt_out_list(released_directory / "data/job.yaml", opted_out_id)
    (released_directory / "run/work/opt-out").write_text(hash_json([[opted_out_id], []]))

    run = begin_job_run(
        released_directory / "data/job.yaml", released_directory / output_name, previous=released_directory / "run"
    )

    assert run.plan.trained_encoder != "none" and run.plan.previous.model_key == ""
    assert (read_result_rows(released_directory / "run"), read_tree_files(released_directory / output_name)) == (
        before,
        set(),
    )


@pytest.fixture
def released_networks_directory(tmp_path):
    """A directory with the contents of `format-1-networks.zip`."""
    shutil.unpack_archive(Path(__file__).with_name("format-1-networks.zip"), tmp_path)
    return tmp_path


def test_three_network_evaluate_explain_and_lookup_reproduce_the_released_output(released_networks_directory):
    expected = json.loads((released_networks_directory / "answers.json").read_text())
    result, pair = jarua.Result(released_networks_directory / "run"), expected["explain"]

    assert result.evaluate(released_networks_directory / "data/truth.parquet") == expected["evaluate"]
    assert round_floats(result.explain(pair["source_id"], pair["target_id"])) == round_floats(pair)
    assert round_floats(result.lookup("photos", expected["profile"])) == round_floats(expected["lookup"])


def test_three_networks_keep_their_verdicts_and_person_ids(released_networks_directory):
    data, run = released_networks_directory / "data", released_networks_directory / "run"
    verdicts = list(csv.DictReader((data / "review.csv").read_text().splitlines()))
    write_report(run)
    assert [row | {"audit": None} for row in verdicts] == read_page_data(run / "report.html")["verdicts"]

    settings = {"duplicates": ["forum", "microblog", "photos"]}
    result = jarua.align(data, released_networks_directory / "next", settings=settings, previous=run, quiet=True)

    assert result.people.drop(columns="probability").equals(jarua.Result(run).people.drop(columns="probability"))
    matches = set(zip(result.matches.source_id, result.matches.target_id, strict=True))
    assert [(row["source_id"], row["target_id"]) in matches for row in verdicts] == [False, False, True, True, True]


def test_a_released_run_is_promoted_with_a_report_without_profile_text(released_directory):
    run_command(*JARUA_COMMAND, "promote", released_directory / "run", released_directory / "latest")

    assert read_result_rows(released_directory / "latest") == read_result_rows(released_directory / "run")
    assert {pair["source_label"] for pair in read_page_data(released_directory / "latest/report.html")["sample"]} == {
        None
    }


def test_a_released_run_opens_with_a_combination_of_settings_that_is_now_invalid(released_directory):
    manifest = json.loads((released_directory / "run/manifest.json").read_text())
    manifest["settings"]["bootstrap"]["method"] = "mutual"
    manifest["settings"]["output"] |= {"target_precision": 0.9, "report_profiles": False}
    (released_directory / "run/manifest.json").write_text(json.dumps(manifest))

    assert (
        open_run(released_directory / "run").plan.settings.model_dump(mode="json")["output"]
        == manifest["settings"]["output"]
    )
