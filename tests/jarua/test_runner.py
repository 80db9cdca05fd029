"""Tests of step planning, reuse, failure handling and updates."""

import json
import shutil

import pyarrow.parquet as pq
import pytest

import jarua
import jarua.jobs.publish
from jarua import runner
from jarua.errors import Refusal
from jarua.runtime.lease import LeaseLostError
from jarua.runtime.plan import Step
from jarua.runtime.run_directory import open_run
from tests.runs import (
    JARUA_COMMAND,
    begin_job_run,
    get_step_names,
    read_result_rows,
    read_step_attempts,
    read_top_level_files,
    run_command,
)


def drop_an_anchor(job):
    pq.write_table(pq.read_table(job.parent / "anchors.parquet")[1:], job.parent / "anchors.parquet")


def test_the_manifest_records_the_run(reference_run, tiny_job):
    manifest = json.loads((reference_run / "manifest.json").read_text())

    assert manifest["format_version"] == 1
    assert manifest["settings"]["bootstrap"]["max_rounds"] == 2
    assert str(tiny_job.parent / "anchors.parquet") in manifest["fingerprints"]
    assert (manifest["rows"]["users"], manifest["result"]["matches"]) == (300, len(read_result_rows(reference_run)))
    assert {step["folder"] for step in manifest["steps"].values()} == read_step_attempts(reference_run).keys()
    assert manifest["steps"]["train-0"]["seconds"] > 0


def test_a_second_round_requires_an_encoder_with_enough_importance(finished_run_copy, tiny_job, reference_run):
    jarua.align(tiny_job, finished_run_copy, settings={"matcher.min_encoder_share": 1})

    assert (open_run(reference_run).last_round, open_run(finished_run_copy).last_round) == (1, 0)


def test_by_default_no_encoder_is_trained_if_held_out_anchors_are_recovered_without_one(tiny_job, tmp_path):
    manifest = jarua.align(tiny_job, tmp_path, settings={"encoder": "auto", "matcher.budget": 150}).manifest

    assert list(manifest["steps"])[4:] == ["match-0", "resolve", "publish"]
    assert any(note.startswith("No encoder was trained") for note in manifest["result"]["notes"])
    assert manifest["steps"]["prepare"]["summary"]["effort"]["code_width"] == 181


@pytest.mark.usefixtures("spark")
def test_by_default_an_encoder_is_trained_in_round_2_if_held_out_anchors_are_missed(tiny_job, tmp_path, monkeypatch):
    monkeypatch.setattr("jarua.ml.matcher.rounds._has_learnt", lambda last, _: last.folds[0].evidence.embeddings)
    monkeypatch.setattr("jarua.ml.matcher.rounds.needs_seeds", lambda _: False)
    monkeypatch.setattr("jarua.ml.evidence.propagation.MAX_CELLS", 0)

    result = jarua.align(tiny_job, tmp_path / "run", settings={"encoder": "auto"})
    updated = jarua.align(tiny_job, tmp_path / "update", settings={"encoder": "auto"}, previous=tmp_path / "run")

    steps = result.manifest["steps"]
    assert list(steps)[4:] == ["match-0", "extend-1", "train-1", "match-1", "resolve", "publish"]
    assert any(steps["extend-1"]["summary"]["vocabulary"].values())
    assert "encoder" in {feature["group"] for feature in steps["match-1"]["summary"]["measures"]}
    assert any(note.startswith("JARUA's encoder was trained") for note in result.manifest["result"]["notes"])
    assert updated.manifest["result"]["notes"][0].startswith("The model and its calibration come from the earlier run")


def test_moved_inputs_and_a_moved_run_directory_repeat_no_step(finished_run_copy, job_copy, reference_run):
    jarua.align(job_copy, finished_run_copy)
    assert read_step_attempts(finished_run_copy) == read_step_attempts(reference_run)


def test_a_changed_threshold_repeats_only_resolve_and_publish_and_deletes_the_old_steps(
    finished_run_copy, tiny_job, reference_run
):
    jarua.align(tiny_job, finished_run_copy, settings={"output.min_probability": 1})

    assert get_step_names(
        dict(read_step_attempts(finished_run_copy).items() - read_step_attempts(reference_run).items())
    ) == ["publish", "resolve"]
    assert get_step_names(read_step_attempts(finished_run_copy)) == get_step_names(read_step_attempts(reference_run))
    assert {row["origin"] for row in read_result_rows(finished_run_copy)} == {"anchor"}


def test_a_failed_run_keeps_the_previous_results(finished_run_copy, tiny_job, monkeypatch):
    def fail_after_partial_write(task):
        (task.output_directory / "matches.parquet").write_bytes(b"half")
        raise OSError("No space left on device")

    before = read_top_level_files(finished_run_copy)
    monkeypatch.setattr(jarua.jobs.publish, "run", fail_after_partial_write)

    with pytest.raises(OSError, match="No space"):
        jarua.align(tiny_job, finished_run_copy, settings={"output.top_k": 1})

    assert read_top_level_files(finished_run_copy) == before
    assert (open_run(finished_run_copy).publish_output.directory / "matches.parquet").read_bytes() == before[
        "matches.parquet"
    ]


def test_interrupted_runs_do_not_accumulate_step_directories(finished_run_copy, job_copy):
    for _ in range(4):
        drop_an_anchor(job_copy)
        runner.run_step(begin_job_run(job_copy, finished_run_copy), "ingest")

    assert (
        get_step_names(read_step_attempts(finished_run_copy)).count("ingest") == 3
    )  # those of the published run and of the last two runs


def test_a_file_that_changes_while_it_is_read_is_refused(job_copy, tmp_path):
    run = begin_job_run(job_copy, tmp_path / "run")
    drop_an_anchor(job_copy)

    with pytest.raises(Refusal, match=r"anchors\.parquet changed"):
        runner.run_step(run, "ingest")

    assert read_step_attempts(tmp_path / "run") == {}


def test_a_superseded_run_fails_at_its_next_commit(tiny_job, tmp_path):
    older, newer = begin_job_run(tiny_job, tmp_path), begin_job_run(tiny_job, tmp_path)

    with pytest.raises(LeaseLostError):
        runner.run_step(older, "ingest")

    assert not newer.find_step_output(Step("ingest"))


def test_a_step_fails_if_the_code_version_differs_from_its_plan(tiny_job, tmp_path, monkeypatch):
    run = begin_job_run(tiny_job, tmp_path)
    monkeypatch.setattr(runner, "compute_code_version", lambda: "another release")
    with pytest.raises(Refusal, match="same release"):
        runner.run_step(run, "ingest")


def test_a_run_of_another_release_can_be_read(finished_run_copy):
    manifest = json.loads((finished_run_copy / "manifest.json").read_text())
    manifest["settings"] |= {"retired": 1, "encoder": "retired", "output": {"retired": 1, "top_k": 3}}
    manifest |= {"code_version": "other", "inputs": {"retired": 1}}
    (finished_run_copy / "manifest.json").write_text(json.dumps(manifest))

    run = open_run(finished_run_copy)

    assert run.plan.settings.output.top_k == 3
    assert (run.get_stage_output("clean").directory / "users").read_table().num_rows == 300
    (finished_run_copy / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(Refusal, match="Upgrade jarua"):
        open_run(finished_run_copy)


def test_an_update_in_place_equals_one_elsewhere_and_is_not_applied_twice(
    finished_run_copy, job_copy, reference_run, tmp_path
):
    drop_an_anchor(job_copy)
    jarua.align(job_copy, finished_run_copy, previous=finished_run_copy)
    attempts, changes = read_step_attempts(finished_run_copy), read_result_rows(finished_run_copy, "changes")

    jarua.align(job_copy, finished_run_copy, previous=finished_run_copy)
    assert (read_step_attempts(finished_run_copy), read_result_rows(finished_run_copy, "changes")) == (
        attempts,
        changes,
    )

    jarua.align(job_copy, finished_run_copy, previous=finished_run_copy, settings={"output.top_k": 1})
    assert get_step_names(read_step_attempts(finished_run_copy).keys() - attempts.keys()) == ["publish"]

    # The same steps serve an update from another copy of that previous run.
    elsewhere = shutil.copytree(finished_run_copy, tmp_path / "elsewhere")
    assert begin_job_run(job_copy, elsewhere, previous=reference_run).find_step_output(Step("match", 0))


def test_an_update_with_nothing_new_trains_nothing_and_lists_no_changes(finished_run_copy, tiny_job, reference_run):
    result = jarua.align(tiny_job, finished_run_copy, previous=finished_run_copy)

    assert get_step_names(read_step_attempts(finished_run_copy).keys() - read_step_attempts(reference_run).keys()) == [
        "publish",
        "resolve",
    ]
    assert len(result.changes) == 0


def test_an_update_without_anchors_finds_seeds_when_a_new_attribute_outdates_the_model(
    job_copy, finished_run_copy, reference_run
):
    job_copy.write_text(job_copy.read_text().replace("anchors: anchors.parquet\n", ""))
    for file in job_copy.parent.glob("*/profiles.parquet"):
        profiles = pq.read_table(file)
        pq.write_table(profiles.append_column("added", profiles["name"]), file)

    result = jarua.align(job_copy, finished_run_copy, previous=finished_run_copy)

    assert result.manifest["steps"]["prepare"]["summary"]["seeds"] > 0
    assert result.manifest["result"]["changes"]["withdrawn"] < len(read_result_rows(reference_run)) / 2


def test_only_the_output_directory_may_be_an_empty_previous_run(tiny_job, tmp_path):
    assert begin_job_run(tiny_job, tmp_path / "run", previous=tmp_path / "run").plan.previous is None
    with pytest.raises(Refusal, match="absent holds no finished run"):
        begin_job_run(tiny_job, tmp_path / "run", previous=tmp_path / "absent")


@pytest.mark.slow
def test_a_local_run_and_its_update_work_in_a_directory_on_s3(tiny_job, reference_run, bucket):
    out = f"{bucket}/run"
    run_command(*JARUA_COMMAND, "run", tiny_job, "--out", out)
    assert read_result_rows(out) == read_result_rows(reference_run)

    run_command(*JARUA_COMMAND, "run", tiny_job, "--out", out, "--from", out, "--set", "output.min_probability=1")
    assert {row["change"] for row in read_result_rows(out, "changes")} == {"withdrawn"}
    assert get_step_names(read_step_attempts(out)) == sorted(
        [*get_step_names(read_step_attempts(reference_run)), "publish", "resolve"]
    )
