"""The opt-out list removes each of its users under every id and alias, or the run fails."""

import pytest

from jarua.errors import Refusal
from jarua.ingest.opt_out.resolution import find_opted_out_ids
from jarua.runtime.lifecycle import begin_run, plan_job
from jarua.storage.location import Location
from tests.crawls import capture_ingest_error, create_job, ingest_files, ingest_job, write_files
from tests.ingest.xlsx_helpers import build_workbook

USERS = {"source/profiles.csv": "id,Login,E-mail\nU1,Ann,a@x.example\nU2,bo,\nU3,,\n007,cy,\n"}


@pytest.mark.parametrize("entry", ["U1", "u1", "@U1", "ANN", "@ann", "A@x.example", "Ｕ1\u200b"])
def test_any_id_or_alias_removes_the_user_under_all_aliases(tmp_path, entry):
    files = {
        "source/relations.csv": "src,dst\nU1,U2\nu1,U3\nU2,@ann\nU2,U3\n",
        "source/posts.csv": "author,text\nAnn,Secret\n",
        "anchors.csv": "source_id,target_id\nann,t1\nU2,t2\n",
        "source/opt_out.txt": entry,
    }
    job = create_job(tmp_path, USERS | files)

    result = ingest_job(job)

    assert (list(result.users), result.relations, result.nodes) == (["U2", "U3", "007"], [("U2", "U3")], {})
    assert (result.pairs, result.warnings) == ([("anchor", "U2", "t2")], [])
    assert find_opted_out_ids(job.inputs) == {"source": {entry, "U1", "u1", "@ann", "Ann"}, "target": set()}


def test_opted_out_users_handle_does_not_remove_a_user_with_that_id(tmp_path):
    files = {"source/profiles.csv": "id,login\na,b\nb,c\nc,\n"}

    assert list(ingest_files(tmp_path, files | {"opt_out.txt": "a"}).users) == ["b", "c"]
    # An entry removes every user who has it as an id or an alias.
    assert list(ingest_files(tmp_path, files | {"opt_out.txt": "c"}).users) == ["a"]


def test_handle_matches_even_if_it_is_not_an_attribute_or_needs_a_lookup(tmp_path):
    files = {"u.jsonl": [{"u": {"id": n, "login": f"l{n}"}, "tag": f"t-{n}"} for n in (1, 2, 3)], "out.txt": "L1\nt-2"}
    profiles = "source: {profiles: {path: u.jsonl, id: u.id, attributes: []}}"

    assert list(
        ingest_files(
            tmp_path, files, profiles + "\nopt_out: {source: {path: out.txt, id: {column: 1, lookup: tag}}}"
        ).users
    ) == ["3"]


def test_cached_resolution_is_invalidated_when_a_file_changes(tmp_path):
    job = create_job(tmp_path, USERS | {"source/opt_out.txt": "ann"})
    assert find_opted_out_ids(job.inputs)["source"] == {"ann", "U1"}

    write_files(tmp_path, {"source/profiles.csv": "id,login\nU9,ann\n"})

    assert find_opted_out_ids(job.inputs)["source"] == {"ann", "U9"}


@pytest.mark.parametrize(
    "opt_out_files",
    [
        {"opt_out.xlsx": build_workbook(old=[["why", "id"], ["asked", "U1"]], new=[["U2"]])},
        {"opt_out.csv": "U1,asked\nid,why\nU2,asked\n"},
        {"opt_out/2026.txt": "U1", "opt_out/2027.jsonl": [{"id": "U2"}]},
        {"opt_out.csv": "id\n\"['U1', 'U2']\"\n"},
    ],
)
def test_every_row_sheet_and_file_of_the_list_is_used(tmp_path, opt_out_files):
    assert list(ingest_files(tmp_path, USERS | opt_out_files).users) == ["U3", "007"]


@pytest.mark.parametrize(
    ("opt_out_files", "cause"),
    [
        ({"opt_out.csv": "id,login\nU1,ann\n,bo\n"}, "opt_out.csv: line 3 has no id"),
        ({"opt_out.jsonl": [{"id": "U1"}, {"id": None}]}, "line 2 has no id"),
        ({"opt_out/a.jsonl": [{"user": "U1"}], "opt_out/b.jsonl": [{"id": "U2"}]}, 'a.jsonl: has no column "id"'),
        ({"opt_out.json": [["U1", "U2"]]}, "several ids in a row"),
        ({"opt_out.xlsx": build_workbook(a=[["id"], ["U1", "U2"]])}, "malformed (first: line 2)"),
        ({"opt_out.xlsx": build_workbook(a=[["id"], ["U1"], ["=B1"]])}, "formulas with no stored value"),
        ({"opt_out.txt": "U1\n地".encode()[:-1]}, "malformed (first: line 2)"),
        ({"opt_out.txt": "U1\nU2 since May\n"}, "line 2 matches no account, but a part of it names a user"),
        ({"opt_out.txt": "https://x.example/@ann\n"}, "line 1 matches no account, but a part of it names a user"),
        ({"opt_out.txt": "U1.\n"}, "line 1 matches no account, but a part of it names a user"),
        ({"opt_out.csv": "id,login\nU9,bo\n"}, "line 2 matches no account, but a part of it names a user"),
        ({"opt_out.csv": "1,asked\nU2,asked\n"}, "has no header that names its columns"),
        ({"opt_out.xlsx": build_workbook(a=[[1, "asked"], ["U2", "asked"]])}, "has no header that names its columns"),
        ({"opt_out.csv": "id,,why\nU1,U2,asked\n"}, "cells in columns that have no name"),
        ({"opt_out.txt": "7\n"}, "but for leading zeros"),
        ({"source/usersOptOutList.csv": "U1"}, "List.csv looks like an opt-out list"),
        ({"opt_out.md": "- U1"}, "opt_out.md looks like an opt-out list"),
        ({"opt_out.yaml": "- U1"}, "opt_out.yaml looks like an opt-out list"),
        ({"opt_out/a.txt": "U1", "opt_out/b.docx": ""}, "b.docx: its type is not known"),
        ({"source/opt_out (1).csv": "U1"}, "opt_out (1).csv looks like an opt-out list"),
        ({"opt_out.txt": "U1", "Opt-outs_2027.csv": "U2"}, "2027.csv looks like an opt-out list"),
        ({"source/opt_out.xls": ""}, "opt_out.xls looks like an opt-out list"),
    ],
)
def test_input_that_could_drop_an_entry_stops_the_run(tmp_path, opt_out_files, cause):
    assert cause in capture_ingest_error(tmp_path, USERS | opt_out_files)


@pytest.mark.parametrize("name", ["opted-out.txt", "source/opt_out.csv"])
def test_list_that_the_job_file_does_not_reference_stops_the_run(tmp_path, name):
    assert f"{name} looks like" in capture_ingest_error(tmp_path, USERS | {name: "U1"}, "source: source/profiles.csv")


def test_where_may_partition_a_list_between_networks_but_not_drop_rows(tmp_path):
    files = USERS | {"out.csv": "id,site\nU1,s\nt1,t\n"}
    files |= {"t.csv": "id\nt1\nt2\nt3\n"}
    networks = "source: source/profiles.csv\ntarget: t.csv"
    source, target = (
        f"{network}: {{path: out.csv, where: {{site: {network[0]}}}}}" for network in ("source", "target")
    )

    assert "(first: line 3)" in capture_ingest_error(tmp_path, files, f"{networks}\nopt_out: {{{source}}}")
    result = ingest_files(tmp_path, files, f"{networks}\nopt_out: {{{source}, {target}}}")
    assert [row["id"] for row in result.entities] == ["U2", "U3", "007", "t2", "t3"]


def test_unmatched_entry_is_reported_by_line_number_before_the_run(tmp_path):
    files = {"source/relations.csv": "src,dst\nU1,far\nU1,U2\n", "opt_out.txt": "t1\nnobody\nFAR\n"}
    job, messages = create_job(tmp_path / "job", USERS | files), []

    begin_run(plan_job(job), Location.from_path(tmp_path / "run"), None, messages.append)

    assert (
        messages[0]
        == f"{tmp_path}/job/opt_out.txt: 1 ids match no account in the job's files, and have no effect: line 2."
    )
    assert ingest_job(job).warnings == ["opt_out: 1 ids match no account, and have no effect: line 2."]


@pytest.mark.parametrize("path", ["f/ann.txt", "f/ann", "'f/ann/*.txt'"])
def test_plan_omits_a_path_named_after_an_opted_out_handle(tmp_path, path):
    files = {"f/ann.txt": "U2", "f/ann/following.txt": "U2", "f/bo.txt": "U1\nU3", "out.txt": "U1"}
    relations = f"{{path: [{path}, f/bo.txt], src: {{column: $owner, lookup: login}}, dst: 1}}"
    job_text = f"source: {{profiles: source/profiles.csv, relations: {relations}}}\nopt_out: out.txt"

    plan = plan_job(create_job(tmp_path, USERS | files, job_text))

    assert plan.inputs.source.relations[0].path == [f"{tmp_path}/f/bo.txt"]
    assert ingest_job(plan).relations == [("U2", "U3")]


def test_opted_out_users_file_with_other_users_rows_is_neither_recorded_nor_dropped(tmp_path):
    files = {"7.edges": "1 2\n", "out.txt": "7"}

    with pytest.raises(Refusal, match="Use its directory or a glob"):
        plan_job(create_job(tmp_path, files, "source: {format: snap, relations: 7.edges}\nopt_out: out.txt"))
    plan = plan_job(create_job(tmp_path, files, "source: {format: snap, relations: '*.edges'}\nopt_out: out.txt"))
    assert ingest_job(plan).relations == [("1", "2")]


@pytest.mark.parametrize("address", ["ilva@moss.example", "ILVA@web.moss.example", "ilva@elsewhere.example"])
def test_mastodon_address_removes_a_local_account_regardless_of_its_url_domain(tmp_path, address):
    accounts = [{"acct": "Ilva", "url": "https://web.moss.example/@Ilva"}, {"acct": "ilva@b.example"}]
    job = "source: {format: mastodon, profiles: a.json}\nopt_out: out.txt"

    assert list(ingest_files(tmp_path, {"a.json": accounts, "out.txt": address}, job).users) == ["ilva@b.example"]


def test_job_file_or_user_file_with_a_similar_name_is_not_detected_as_a_list(tmp_path):
    files = USERS | {"opt_out.yaml": "source: u.csv", "adopt_outs.csv": "", "f/opt_out_king.txt": "U1"}
    job = "source: {profiles: source/profiles.csv, relations: {path: f, src: $owner, dst: 1}}"

    assert ingest_files(tmp_path, files, job).relations == [("opt_out_king", "U1")]
    assert "f/opt_out.txt looks like" in capture_ingest_error(tmp_path, files | {"f/opt_out.txt": "U2"}, job)


@pytest.mark.parametrize(
    ("files", "field"),
    [
        ({"source/profiles.csv": "id,Known as\nU1,Zed\nU2,bo\n"}, '"known_as" of the profiles'),
        ({"source/posts.csv": "author,username\nU9,zed\nU9,zed\n"}, '"username" of the posts'),
        ({"source/relations.jsonl": [{"src": "U1", "dst": "U9", "login": "zed"}]}, '"login" of the relations'),
    ],
)
def test_entry_that_occurs_in_another_field_stops_the_run_unless_exact_ids_is_set(tmp_path, files, field):
    files = USERS | files | {"source/opt_out.txt": "@zed"}

    assert f"line 1 matches no account, but occurs in the field {field}" in capture_ingest_error(tmp_path, files)
    result = ingest_files(tmp_path, files, overrides=["opt_out.source.exact_ids=true"])
    assert result.warnings[0] == "opt_out: 1 ids match no account, and have no effect: line 1."


def test_unmatched_entry_may_equal_a_town_or_a_count(tmp_path):
    files = {"source/profiles.csv": "id,town,posts\n1,Paris,35\n2,Paris,6\n", "opt_out.csv": "no,id\n1,paris\n2,35\n"}

    assert list(ingest_files(tmp_path, files).users) == ["1", "2"]


def test_plan_omits_an_opted_out_users_unread_file(tmp_path):
    job = create_job(tmp_path, USERS | {"source/ann.txt": "U2", "source/bo.txt": "U3", "opt_out.txt": "U1"})

    assert plan_job(job).inputs.unread_files == ["source/bo.txt"]
