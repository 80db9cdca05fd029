"""`jarua init` infers a job file that reads the input files correctly."""

import pytest

from jarua.errors import Refusal
from jarua.ingest.job.init import write_job_file
from jarua.ingest.job.loader import load_job
from tests.crawls import ingest_job, write_files


def infer_job_file(directory, source="a", target="b"):
    """Write `job.yaml` in `directory` for its subdirectories `source` and `target`, and return its URI."""
    return write_job_file([str(directory / source), str(directory / target)], str(directory / "job.yaml")).uri


def test_inferred_job_reads_csv_and_json_exports(tmp_path):
    page = {
        "results": [{"uid": 7, "displayName": "Ann", "about": "<p>Hi</p>", "friends": [{"id": 8}], "post_count": 3}]
    }
    files = {
        "a/people.csv": "Our people;;\nUser ID;Full name;# of: [cats]\n007;Ann;2\n",
        "a/who.csv": "follower_id,followee_id\n007,008\n",
        "a/tweets.csv": "user_id,text,created_at\n007,Hello,2026-01-02\n",
        "a/README.txt": "Crawled in spring.\nAsk before use.\n",
        **{f"a/followers/{owner}.txt": "007\n" for owner in (1, 2, 3)},
        "b/page1.json": page,
        "anchors.csv": "source_id,target_id\n007,7\n",
        "truth.csv": b"\xff",
    }

    job = infer_job_file(write_files(tmp_path, files))

    result = ingest_job(load_job(job))
    assert result.users == {"007": {"name": "Ann", "#_of:_[cats]": "2"}}
    assert [row["values"] for row in result.entities if row["side"] == "target"] == [{"name": "Ann", "bio": "Hi"}]
    assert result.relations == [("007", "008"), ("007", "1"), ("007", "2"), ("007", "3")]
    assert [(row["src"], row["dst"]) for row in result.edges if row["side"] == "target"] == [("7", "8")]
    assert (result.pairs, ("post", "Hello") in result.nodes.values()) == ([("anchor", "007", "7")], True)
    assert "a/followers/*.txt" in (tmp_path / "job.yaml").read_text()


def test_init_reports_errors_of_both_networks_and_never_overwrites(tmp_path):
    write_files(tmp_path, {"a/users.csv": b"id\n\xff"})

    with pytest.raises(Refusal, match=r"(?s)users.csv: is not utf-8.*b: no such file"):
        infer_job_file(tmp_path)
    with pytest.raises(Refusal, match="exists already"):
        infer_job_file(write_files(tmp_path, {"job.yaml": "mine"}))
    assert (tmp_path / "job.yaml").read_text() == "mine"


def test_init_infers_relations_posts_and_contact_details_of_forum_and_mastodon_crawls(tmp_path):
    ilva, bo = ({"acct": name, "url": f"https://a.example/@{name}"} for name in ("ilva", "bo"))
    files = {
        "a/members.csv": "Member ID,E-mail,Birth Date\n1,i@x.example,1990-01-02\n2,,\n",
        "a/buddies.csv": "member_id,pal_id\n1,2\n",
        "a/posts.csv": "post_id,member_id,posted_at,body\np1,1,2026-01-02,Hello\n",
        "b/accounts.jsonl": [ilva | {"email": "i@x.example", "birthday": "1990-01-02", "locked": False}],
        "b/statuses.jsonl": [{"id": "9", "content": "<p>Hi</p>", "account": bo}],
        "b/followers/ilva@a.example.json": [bo],
        "b/followers/bo@a.example.json": [ilva],
        "b/Opt-outs 2026.txt": "nobody",
    }

    job = load_job(infer_job_file(write_files(tmp_path, files)))

    result, details = ingest_job(job), {"email": "i@x.example", "birthday": "1990-01-02"}
    assert (result.users, result.relations) == ({"1": details, "2": {}}, [("1", "2")])
    assert result.nodes["post:p1"] == ("post", "Hello")
    target_values = [row["values"] for row in result.entities if row["side"] == "target"]
    assert {"username": "ilva"} | details in target_values
    assert {"text": "Hi"} in target_values
    paths = {
        name: [path.removeprefix(f"{tmp_path}/") for path in table.path] for name, table in job.inputs.iter_tables()
    }
    assert paths["target.profiles"] == ["b/accounts.jsonl", "b/followers/*.json"]
    assert paths["opt_out.target"] == ["b/Opt-outs 2026.txt"]


@pytest.mark.parametrize(
    "files",
    [
        {"a/u.jsonl": [{"_id": {"$oid": "65a"}, "id": {"$numberLong": "7"}, "town": "Oslo"}]},
        {"a/town=Oslo/part-0.parquet": {"id": [7]}},
    ],
)
def test_init_infers_id_and_attributes_of_a_database_dump(tmp_path, files):
    job = infer_job_file(write_files(tmp_path, files | {"b/u.csv": "id\n1\n"}))

    assert ingest_job(load_job(job)).users == {"7": {"town": "Oslo"}}


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["forum", "Shop.csv", "no: 3"], ["Shop", "forum", "no_3"]),
        (["forum/users.csv", "shop/users.csv", "true/users.csv"], ["forum", "shop", "true"]),
        (["forum/*.csv", "shop/*.csv", "2024/*.csv"], ["2024", "forum", "shop"]),
        (["a/x.csv", "a/y.csv", "b/x.csv"], ["network1", "network2", "network3"]),
        (["customers.csv"], ["customers"]),
    ],
)
def test_path_count_other_than_two_yields_networks_named_after_paths(tmp_path, paths, names):
    files = [path.replace("*", "users") if ".csv" in path else f"{path}/users.csv" for path in paths]
    write_files(tmp_path, dict.fromkeys(files, "id,name\n1,Ann\n2,Bo\n") | {"opt_out.txt": "2\n"})

    job = load_job(write_job_file([str(tmp_path / path) for path in paths], str(tmp_path / "job.yaml")).uri)

    assert list(job.inputs.networks_by_name) == names
    remaining = [(row["side"], row["id"]) for row in ingest_job(job).entities]
    assert sorted(remaining) == [(name, "1") for name in names]


@pytest.mark.parametrize(
    ("selected_networks", "expected_networks", "has_anchors"),
    [("ab", ["source", "target"], False), ("abc", [*"abc"], True)],
)
def test_job_directory_anchors_are_used_only_with_all_of_its_networks(
    tmp_path, selected_networks, expected_networks, has_anchors
):
    files = {f"networks/{name}/users.csv": "id,name\n1,Ann\n" for name in "abc"}
    write_files(tmp_path, files | {"anchors.csv": "person_id,network,account_id\nP,a,1\nP,c,1\n"})

    job = load_job(
        write_job_file(
            [str(tmp_path / "networks" / name) for name in selected_networks], str(tmp_path / "job.yaml")
        ).uri
    )

    assert (list(job.inputs.networks_by_name), bool(ingest_job(job).pairs)) == (expected_networks, has_anchors)


@pytest.mark.parametrize("second_file", [("friends.csv", "src,dst\n1,2\n"), ("users-002.csv", "id,name\n2,Bo\n")])
def test_shell_expanded_glob_of_one_network_is_rejected(tmp_path, second_file):
    files = dict.fromkeys(["a/users-001.csv", "b/users.csv"], "id,name\n1,Ann\n") | {
        f"a/{second_file[0]}": second_file[1]
    }
    with pytest.raises(Refusal, match="parts of one network"):
        write_job_file([str(write_files(tmp_path, files) / name) for name in files], str(tmp_path / "job.yaml"))
