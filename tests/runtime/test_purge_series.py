"""Tests that an opt-out applies to every run of a series, to its published copy and to an open `Result`."""

import json
import shutil
import stat

import pandas as pd
import pytest
from typer.testing import CliRunner

import jarua
from jarua.cli import app
from jarua.storage.location import Location
from jarua.synthetic.multi_network import generate_multi_network
from tests.pages import read_page_data
from tests.runs import begin_job_run, read_result_rows, read_top_level_files
from tests.runtime.test_purge import find_files_containing


def invoke_cli(*arguments):
    """Run the CLI in this process with `arguments`, and return its output. Exceptions propagate."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def series_template(tmp_path_factory):
    """A directory with a three-network job in `job` and one run of it in `runs/2020-01-01`."""
    root = tmp_path_factory.mktemp("series")
    job = generate_multi_network(root / "job", 150, seed=2, duplicate_fraction=0, anchor_fraction=0.5)
    jarua.align(job, root / "runs/2020-01-01", quiet=True)
    return root


@pytest.fixture
def series(series_template, tmp_path):
    """A job of three networks, one run of it, and that run's published copy in `runs/latest`."""
    shutil.copytree(series_template, tmp_path, dirs_exist_ok=True)
    invoke_cli("promote", tmp_path / "runs/2020-01-01", tmp_path / "runs/latest")
    return tmp_path


@pytest.fixture
def match(series_template):
    """A confident match whose `source_id` is a forum account."""
    matches = pd.DataFrame(read_result_rows(series_template / "runs/2020-01-01")).query("origin == 'found'")
    return matches[matches.source_id.str.startswith("forum:")].nlargest(1, "probability").iloc[0]


def write_opt_out_list(series, *accounts):
    (series / "job/opt_out.csv").write_text("\n".join(["id", *accounts]))


def get_account_id(qualified_id):
    return qualified_id.partition(":")[2]


def test_purge_covers_finished_and_unfinished_runs_and_keeps_person_ids(series, match):
    runs, account_id = series / "runs", get_account_id(match.source_id)
    shutil.copytree(runs / "2020-01-01/work", runs / "2020-01-02/work")  # a run that never finished
    (runs / "notes").mkdir()
    people = jarua.Result(runs / "latest").people
    assert {file.relative_to(runs).parts[0] for file in find_files_containing(account_id, runs)} == {
        *("2020-01-01", "2020-01-02", "latest")
    }
    write_opt_out_list(series, match.source_id)

    assert "Purged 3 of 3" in invoke_cli("purge", series / "job", runs)

    assert find_files_containing(account_id, runs) == [] and not any((runs / "notes").iterdir())
    expected, purged = people[people.account_id != account_id].reset_index(drop=True), jarua.Result(runs / "latest")
    is_same_person = expected.person_id == people.set_index("account_id").person_id[account_id]
    pd.testing.assert_frame_equal(purged.people[~is_same_person], expected[~is_same_person])
    pd.testing.assert_frame_equal(purged.people.drop(columns="probability"), expected.drop(columns="probability"))
    assert not (runs / "latest/work/opt-out.json").exists()
    assert "Purged 0 of 2" in invoke_cli("purge", series / "job", runs / "2020-*")

    shutil.rmtree(runs / "2020-01-01")
    updated = jarua.align(series / "job", runs / "2020-01-03", previous=runs / "latest", quiet=True)
    invoke_cli("promote", runs / "2020-01-03", runs / "latest")

    merged = expected.merge(updated.people, on=["network", "account_id"])
    assert len(merged) == len(expected) and (merged.person_id_x == merged.person_id_y).mean() > 0.95
    assert read_result_rows(runs / "latest") == read_result_rows(runs / "2020-01-03") and not list(
        runs.glob("latest/work/publish-*")
    )


def test_purge_continues_after_a_directory_that_it_cannot_purge(series, match):
    (series / "runs/2020-01-01/people.csv").write_text("edited")
    write_opt_out_list(series, match.source_id)

    with pytest.raises(jarua.Refusal, match=r"(?s)missing-. matches no run.*2020-01-01 is not purged"):
        invoke_cli("purge", series / "job", series / "missing-*", series / "runs/*")

    assert find_files_containing(get_account_id(match.source_id), series / "runs/latest") == []


def test_purge_accepts_a_glob_on_s3(series, match, bucket):
    for prefix in "2020-01-01", "other":
        invoke_cli("promote", series / "runs/2020-01-01", f"{bucket}/{prefix}")
    write_opt_out_list(series, match.source_id)

    invoke_cli("purge", series / "job", f"{bucket}/[0-9][0-9][0-9][0-9]-*")

    purged, other = ((Location(bucket) / name / "matches.csv").read_bytes() for name in ("2020-01-01", "other"))
    assert match.source_id.encode() in other and match.source_id.encode() not in purged


def test_an_opt_out_is_applied_to_the_published_copy_although_the_gate_rejects_the_run(series, match):
    runs, before = series / "runs", read_result_rows(series / "runs/latest")
    write_opt_out_list(series, match.source_id)
    jarua.align(series / "job", runs / "2020-01-02", settings={"output.min_probability": 1}, quiet=True)

    for _ in range(2):  # the purged copy is still the gate's baseline
        with pytest.raises(jarua.Refusal, match="its matches fell from"):
            invoke_cli("promote", runs / "2020-01-02", runs / "latest")

    assert find_files_containing(get_account_id(match.source_id), runs / "latest") == []
    assert read_result_rows(runs / "latest") == [row for row in before if match.source_id not in row.values()]

    purged = read_top_level_files(runs / "latest")
    with pytest.raises(jarua.Refusal, match="could restore opted-out users"):
        invoke_cli("promote", runs / "2020-01-01", runs / "latest", "--force")
    assert read_top_level_files(runs / "latest") == purged


@pytest.mark.parametrize("row", ["id\nforum:{}", "network,id\nforum,{}"])
def test_an_opted_out_account_of_a_removed_network_is_dropped_from_the_results(series, match, row):
    run, account_id = series / "runs/2020-01-01", get_account_id(match.source_id)
    shutil.rmtree(series / "job/networks/forum")
    anchors = pd.read_parquet(series / "job/anchors.parquet")
    anchors[anchors.network != "forum"].to_parquet(series / "job/anchors.parquet", index=False)
    (series / "job/opt_out.csv").write_text(row.format(account_id.upper()))

    changes = jarua.align(series / "job", run, previous=run, quiet=True).changes

    assert changes.source_id.str.startswith("forum:").sum() > 20 and find_files_containing(account_id, run) == []


@pytest.mark.parametrize("name", ["2020-01-01", "latest"])
def test_an_open_result_applies_a_new_opt_out_list(series, match, name):
    run, result = series / "runs/2020-01-01", jarua.Result(series / "runs" / name)
    account_id = get_account_id(match.source_id)
    profiles = pd.read_parquet(series / "job/networks/forum/profiles.parquet").set_index("id")
    profile = profiles.loc[account_id].dropna().to_dict()

    def look_up_account_ids():
        return [candidate["account_id"] for candidate in result.lookup("photos", profile)["candidates"]]

    assert account_id in set(result.people.account_id) and result.people is result.people
    assert {account_id, get_account_id(match.target_id)} & set(look_up_account_ids())
    write_opt_out_list(series, match.source_id, match.target_id)

    begin_job_run(series / "job", run)
    with pytest.raises(jarua.Refusal, match="opt-out list"):
        look_up_account_ids()

    jarua.align(series / "job", run, quiet=True)
    invoke_cli("promote", run, series / "runs/latest")
    assert not {account_id, get_account_id(match.target_id)} & {*look_up_account_ids(), *result.people.account_id}


@pytest.mark.parametrize("name", ["2020-01-01", "latest"])
@pytest.mark.parametrize(
    "command",
    [
        ["lookup", "--network", "forum", "--profile", "{}"],
        ["audit"],
        ["audit", "--verdicts", "marks.csv"],
        ["explain", "1"],
        ["report"],
    ],
)
def test_a_command_that_needs_step_outputs_rejects_a_purged_directory(series, match, command, name):
    write_opt_out_list(series, match.source_id)
    invoke_cli("purge", series / "job", series / "runs")

    with pytest.raises(jarua.Refusal, match="was purged for an opt-out list"):
        invoke_cli(command[0], series / "runs" / name, *command[1:])


def get_mode(file):
    return stat.S_IMODE(file.stat().st_mode)


def test_files_with_profile_text_are_private_and_a_promoted_report_has_none(series):
    run, latest = series / "runs/2020-01-01", series / "runs/latest"
    label = next(pair["source_label"] for pair in read_page_data(run / "report.html")["sample"] if pair["source_label"])
    assert label not in json.dumps(read_page_data(latest / "report.html"), ensure_ascii=False)
    assert get_mode(run / "report.html") == 0o600 and get_mode(latest / "report.html") == get_mode(run / "people.csv")

    invoke_cli("report", latest)
    assert label not in json.dumps(read_page_data(latest / "report.html"), ensure_ascii=False)

    invoke_cli("report", run)
    invoke_cli("report", run, "--out", series / "copy.html")
    invoke_cli("report", run, "--out", series / "shared.html", "--no-profiles")
    invoke_cli("audit", run, "--out", series / "audit.csv")
    invoke_cli("promote", run, latest, "--profiles")

    assert label in json.dumps(read_page_data(latest / "report.html"), ensure_ascii=False)
    private_files = [run / "report.html", series / "copy.html", series / "audit.csv", latest / "report.html"]
    assert {get_mode(file) for file in private_files} == {0o600}
    assert get_mode(series / "shared.html") == get_mode(run / "people.csv")


def test_the_report_in_a_setgid_run_directory_is_accessible_to_owner_and_group_only(series):
    (run := series / "runs/2020-01-01").chmod(0o2775)

    invoke_cli("report", run)

    assert get_mode(run / "report.html") == get_mode(run / "people.csv") & 0o660
