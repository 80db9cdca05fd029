"""Tests that an opt-out list removes accounts from a run directory and prevents the reuse of its model."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jarua
import jarua.jobs.clean
from jarua.runtime.opt_out_filter import OptOutFilter
from jarua.runtime.promote import promote_run
from jarua.runtime.run_directory import open_run
from jarua.runtime.task import Task
from jarua.storage.location import Location
from tests.runs import (
    begin_job_run,
    read_result_rows,
    read_step_attempts,
    read_top_level_files,
    read_tree_files,
    write_opt_out_list,
)


def find_files_containing(user_id, directory):
    """Return the files under `directory` that contain `user_id`. Parquet files are decoded first."""

    def read_decoded_content(file):
        content = file.read_bytes()
        return str(pq.read_table(file).to_pydict()).encode() if content.startswith(b"PAR1") else content

    return [file for file in directory.rglob("*") if file.is_file() and user_id.encode() in read_decoded_content(file)]


@pytest.fixture
def opted_out_id(job_copy, reference_run):
    """The id of a matched source account, which is added to the opt-out list of `job_copy`."""
    user_id = max((row["source_id"] for row in read_result_rows(reference_run)), key=len)
    write_opt_out_list(job_copy, user_id)
    return user_id


def test_a_user_is_purged_before_any_stage_and_excluded_from_changes(
    opted_out_id, job_copy, finished_run_copy, reference_run, monkeypatch, capsys
):
    assert len(find_files_containing(opted_out_id, finished_run_copy)) > 3
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(jarua.jobs.clean, "run", lambda task: 1 / 0)
        jarua.align(job_copy, finished_run_copy, previous=finished_run_copy)

    assert find_files_containing(opted_out_id, finished_run_copy) == []
    assert not read_step_attempts(finished_run_copy).keys() & read_step_attempts(reference_run).keys()
    assert read_result_rows(finished_run_copy) == [
        row for row in read_result_rows(reference_run) if row["source_id"] != opted_out_id
    ]
    assert "purges no other run directory or published copy" in capsys.readouterr().err

    assert jarua.align(job_copy, finished_run_copy, previous=finished_run_copy).changes.source_id.notna().all()
    assert find_files_containing(opted_out_id, finished_run_copy) == []

    attempts = read_step_attempts(finished_run_copy)
    jarua.align(job_copy, finished_run_copy, previous=finished_run_copy)
    assert read_step_attempts(finished_run_copy) == attempts


def test_an_update_from_another_directory_retrains_once_per_opt_out_list(
    opted_out_id, job_copy, finished_run_copy, tmp_path
):
    before, update_directory = find_files_containing(opted_out_id, finished_run_copy), tmp_path / "tuesday"

    result = jarua.align(job_copy, update_directory, previous=finished_run_copy)

    assert result.changes is not None and "train-0" in result.manifest["steps"]
    assert read_tree_files(update_directory) and not read_tree_files(update_directory) & read_tree_files(
        finished_run_copy
    )
    assert find_files_containing(opted_out_id, update_directory) == []
    assert find_files_containing(opted_out_id, finished_run_copy) == before

    assert begin_job_run(job_copy, tmp_path / "wednesday", previous=update_directory).plan.previous.model_key
    write_opt_out_list(job_copy, opted_out_id, read_result_rows(update_directory)[0]["source_id"])
    assert not begin_job_run(job_copy, tmp_path / "thursday", previous=update_directory).plan.previous.model_key


@pytest.mark.parametrize("method", ["matcher", "mutual"])
def test_a_new_opt_out_list_reuses_no_model_embeddings_or_pairs_of_a_published_copy(
    opted_out_id, job_copy, finished_run_copy, tmp_path, method
):
    promote_run(open_run(finished_run_copy), Location.from_path(tmp_path / "latest"), 0.5, 0.15, force=False)

    run = begin_job_run(job_copy, tmp_path / "next", tmp_path / "latest", [f"bootstrap.method={method}"])

    assert run.plan.trained_encoder != "none" and run.plan.previous.results_key
    assert Task(run, None, None, None, None).open_previous_run() is None


def test_without_the_work_directory_a_new_opt_out_list_filters_the_results(
    opted_out_id, job_copy, finished_run_copy, reference_run
):
    shutil.rmtree(finished_run_copy / "work")
    (finished_run_copy / "mine.parquet").write_bytes(b"not a result")

    begin_job_run(job_copy, finished_run_copy)

    assert find_files_containing(opted_out_id, finished_run_copy) == []
    for name in ("matches", "candidates"):
        assert read_result_rows(finished_run_copy, name) == [
            row for row in read_result_rows(reference_run, name) if row["source_id"] != opted_out_id
        ]
    assert (
        len(jarua.Result(finished_run_copy).matches)
        == len((finished_run_copy / "matches.csv").read_text().splitlines()) - 1
    )

    purged = read_top_level_files(finished_run_copy)
    shutil.rmtree(finished_run_copy / "work")
    begin_job_run(job_copy, finished_run_copy)
    assert read_top_level_files(finished_run_copy) == purged  # an unchanged list purges nothing


def test_no_rank_or_probability_in_purged_tables_shows_whose_match_opted_out(
    job_copy, finished_run_copy, reference_run
):
    match = read_result_rows(reference_run)[0]
    (job_copy.parent / "out.txt").write_text(match["target_id"])

    begin_job_run(job_copy, finished_run_copy, overrides=[f"opt_out.target={job_copy.parent / 'out.txt'}"])

    before, after = (
        [row for row in read_result_rows(run, "candidates") if row["source_id"] == match["source_id"]]
        for run in (reference_run, finished_run_copy)
    )
    remaining = sorted((row for row in before if row["target_id"] != match["target_id"]), key=lambda row: row["rank"])
    assert 0 < len(remaining) < len(before)
    assert after == [row | {"rank": rank} for rank, row in enumerate(remaining, 1)]
    (unmatched_account,) = (
        row for row in read_result_rows(finished_run_copy, "people") if row["account_id"] == match["source_id"]
    )
    assert unmatched_account["probability"] == pytest.approx(1 - max(row["probability"] for row in remaining), abs=1e-6)


@pytest.mark.parametrize(
    ("opted_out_ids", "expected"),
    [
        ({"forum": {"1"}, "blog": set()}, ["blog", "shop", "wiki"]),
        ({"forum": {"1"}, "blog": {"1"}}, []),
        ({"forum": {"Shop: 1"}, "blog": {"Shop: 1"}}, ["forum", "blog", "wiki"]),
        ({"forum": set(), "blog": set(), "wiki": set(), "store": {"1"}}, ["forum", "blog", "wiki"]),
    ],
)
def test_a_network_missing_from_the_job_is_filtered_only_by_entries_that_can_refer_to_it(opted_out_ids, expected):
    networks = ["forum", "blog", "shop", "wiki"]
    people = pa.table({"network": networks, "account_id": ["1"] * 4})

    assert OptOutFilter.from_ids(opted_out_ids).drop_rows(people, networks, True)["network"].to_pylist() == expected


ID_STRATEGY = st.sampled_from(["1", "2", "3"])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.tuples(ID_STRATEGY, ID_STRATEGY | st.none(), ID_STRATEGY | st.none())),
    st.sets(ID_STRATEGY),
    st.sets(ID_STRATEGY),
)
def test_a_row_is_dropped_exactly_when_it_contains_an_opted_out_id_of_that_network(rows, sources, targets):
    schema = pa.schema([(name, pa.string()) for name in ("source_id", "target_id", "previous_target_id")])
    changes = pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)

    filtered = OptOutFilter.from_ids({"source": sources, "target": targets}).drop_rows(
        changes, ["source", "target"], has_qualified_ids=False
    )

    assert [tuple(row.values()) for row in filtered.to_pylist()] == [
        row for row in rows if row[0] not in sources and not targets & set(row[1:])
    ]
