"""Tests of ingest: ids, values, column mappings, labelled pairs and the opt-out list."""

import math
from datetime import datetime

import pyarrow as pa
import pytest

from tests.crawls import capture_ingest_error, ingest_files
from tests.ingest.xlsx_helpers import build_workbook

PROFILES = {"source/profiles.csv": "id\na\nb\nc\n"}
PAIRS_HEADER = "source_id,target_id\n"
REVIEW_HEADER = "source_id,target_id,verdict\n"


@pytest.mark.parametrize(
    "files",
    [
        {"source/profiles.parquet": {"id": [1.0, 2.0]}},
        {"source/profiles.csv": "id\n9.1E+18\n5\n"},
        {"source/profiles.csv": "id;name\n9E+18;a\n9,1E+18;b\n"},
        {"source/profiles.csv": "id\n1.0\n2.0\n"},
        {"source/profiles.json": [{"id": 9.1e18}]},
        {"source/profiles.xlsx": build_workbook(users=[["id"], [9000000000000000001]])},
        PROFILES | {"source/relations.parquet": {"src": ["a"], "dst": [1.0]}},
    ],
)
def test_floating_point_ids_are_rejected(tmp_path, files):
    assert "floating-point numbers" in capture_ingest_error(tmp_path, files)


def test_hexadecimal_and_integer_ids_are_text_and_rounded_ids_give_a_warning(tmp_path):
    files = {"source/profiles.csv": "id\n1e5\n7.0\n7\n", "target/profiles.parquet": {"id": [9 * 10**18, 8 * 10**18]}}

    result = ingest_files(tmp_path, files)

    assert [row["id"] for row in result.entities] == ["1e5", "7.0", "7", "9000000000000000000", "8000000000000000000"]
    assert ["2 of 2 long ids end in zeros" in warning for warning in result.warnings] == [True]


def test_ids_are_trimmed_identically_in_every_table(tmp_path):
    files = {
        "source/profiles.parquet": {"id": ["\ufeff a b\u3000", "c"]},
        "source/relations.csv": "src,dst\na b\t, c\n",
        "anchors.json": [{"source_id": "a b\u00a0", "target_id": " t1"}],
    }

    result = ingest_files(tmp_path, files)

    assert (list(result.users), result.relations, result.pairs) == (
        ["a b", "c"],
        [("a b", "c")],
        [("anchor", "a b", "t1")],
    )


def test_blanks_and_null_sentinels_are_missing_but_the_name_na_is_kept(tmp_path):
    names = [None, "", " \u3000\u200b", "handle.invalid", "ask me", "Na"]
    files = {"source/profiles.parquet": {"id": list("abcdef"), "name": names}}

    result = ingest_files(tmp_path, files, overrides=["source.profiles.missing=ask me"])

    assert {user: values for user, values in result.users.items() if values} == {"f": {"name": "Na"}}


def test_parquet_types_determine_dtypes_and_invalid_values_are_missing(tmp_path):
    columns = {
        "id": [1, 2, 3, 4],
        "age": [30.5, math.nan, math.inf, None],
        "v": [[1, 2], [0, 0], [math.nan, 1], []],
        "tags": [["x", "y"], [], None, None],
        "home": [{"town": "Oslo"}, None, None, None],
        "seen": pa.array([datetime(2026, 1, 2), None, None, None], pa.timestamp("ms")).cast(pa.date32()),
    }

    result = ingest_files(tmp_path, {"source/profiles.parquet": columns})

    assert result.kinds == {"age": "number", "home.town": "text", "seen": "text", "tags": "text", "v": "vector"}
    first = {"age": "30.5", "home.town": "Oslo", "seen": "2026-01-02", "tags": "x y", "v": [1, 2]}
    assert result.users == {"1": first, "2": {}, "3": {}, "4": {}}


def test_csv_columns_are_text_unless_declared(tmp_path):
    files = {"source/profiles.csv": 'id,n,v,bio\na,5,"[1, .5]",<b>x</b>y<br>z<script>1</script>\nb,n/a,2e0 3,<p></p>\n'}

    assert set(ingest_files(tmp_path, files).kinds.values()) == {"text"}
    result = ingest_files(tmp_path, files, overrides=["kinds={n: number, v: vector, bio: html}"])
    assert result.users == {"a": {"n": "5", "v": [1, 0.5], "bio": "xy z"}, "b": {"v": [2, 3]}}
    assert '1 values of "n" are no number' in result.warnings[0]


def test_spreadsheet_numbers_and_serial_dates_are_parsed(tmp_path):
    files = {"source/profiles.csv": "id,n,seen\na,１２.５,46035\nb,(3),\nc,3-,\n"}

    result = ingest_files(tmp_path, files, overrides=["kinds.n=number", "source.profiles.time=seen"])

    assert [values["n"] for values in result.users.values()] == ["12.5", "-3", "-3"]
    assert result.entities[0]["time"] == datetime.fromisoformat("2026-01-13T00:00Z").timestamp()


@pytest.mark.parametrize(("decimal", "expected"), [(",", "1.234"), (".", "1234")])
def test_ambiguous_comma_in_a_number_requires_decimal(tmp_path, decimal, expected):
    files = {"source/profiles.csv": "id;n\na;1,234\n"}

    assert "`decimal`" in capture_ingest_error(tmp_path, files, overrides=["kinds.n=number"])
    result = ingest_files(tmp_path, files, overrides=["kinds.n=number", f"source.profiles.decimal={decimal}"])
    assert result.users == {"a": {"n": expected}}


@pytest.mark.parametrize(("other", "dtype", "warning_count"), [("1999", "number", 0), ("the nineties", "text", 1)])
def test_numeric_and_text_columns_resolve_to_number_only_if_the_text_is_numeric(tmp_path, other, dtype, warning_count):
    files = {"source/profiles.parquet": {"id": ["a"], "year": [1999.0]}, "target/profiles.csv": f"id,year\nb,{other}\n"}

    result = ingest_files(tmp_path, files)

    assert (result.kinds, result.users["a"], len(result.warnings)) == ({"year": dtype}, {"year": "1999"}, warning_count)


@pytest.mark.parametrize(("other", "description"), [([1.0], "a vector of 1"), ("[1, 2]", "no vector")])
def test_incompatible_vectors_are_rejected_unless_ignored(tmp_path, other, description):
    files = {
        "source/profiles.parquet": {"id": [1], "v": [[1, 2]]},
        "target/profiles.parquet": {"id": [1], "v": [other]},
    }

    assert f"but {description} in" in capture_ingest_error(tmp_path, files)
    assert ingest_files(tmp_path, files, overrides=["ignore=v"]).kinds == {}


def test_unknown_attribute_name_is_rejected_with_a_suggestion(tmp_path):
    files = {"source/profiles.csv": "id,name\na,b\n"}

    for override in (
        "ignore=[nmae]",
        "kinds.nmae=html",
        "source.profiles.kinds.nmae=html",
        "source.profiles.attributes={x: nmae}",
    ):
        assert 'Did you mean "name"?' in capture_ingest_error(tmp_path, files, overrides=[override])


@pytest.mark.parametrize(
    ("name", "content", "dst"),
    [
        ("u.jsonl", [{"id": "a", "friends": ["b", "c"]}, {"id": "b", "friends": []}], "'friends[]'"),
        ("u.json", [{"id": "a", "friends": [{"id": "b", "name": "Bo"}, {"id": "c"}]}, {"id": "b"}], "'friends[].id'"),
        ("u.parquet", {"id": ["a", "b"], "friends": [["b", "c"], None]}, "friends"),
        ("u.csv", "id,friends\na,\"['b', 'c']\"\nb,\n", "'friends[]'"),
        ("u.csv", "id,friends\na,b|c\nb,\n", "{column: friends, split: '|'}"),
    ],
)
def test_list_column_in_a_profile_yields_relations_and_no_attribute(tmp_path, name, content, dst):
    result = ingest_files(
        tmp_path, {name: content}, f"source: {{profiles: {name}, relations: {{src: id, dst: {dst}}}}}"
    )

    assert (result.users, result.relations) == ({"a": {}, "b": {}}, [("a", "b"), ("a", "c")])


@pytest.mark.parametrize(
    "name",
    [
        "a.txt",
        "a_followers.txt",
        "friends-a.txt",
        "a/following.txt",
        "a_followers_2.txt",
        "a/following_accounts (1).txt",
        "a/followers_2.txt",
        "a-page2.txt",
    ],
)
def test_list_owner_is_parsed_from_the_file_name(tmp_path, name):
    job = "source: {profiles: source/profiles.csv, relations: {path: lists, src: $owner, dst: 1}}"

    assert ingest_files(tmp_path, PROFILES | {f"lists/{name}": "b\nc\n"}, job).relations == (
        [("b", "a"), ("c", "a")] if "followers" in name else [("a", "b"), ("a", "c")]
    )


def test_relations_that_match_no_profile_are_rejected(tmp_path):
    assert "may hold handles" in capture_ingest_error(
        tmp_path, PROFILES | {"source/relations.csv": "src,dst\nilva,torvin\n"}
    )


def test_id_of_both_a_user_and_a_node_is_rejected(tmp_path):
    assert 'such as "a"' in capture_ingest_error(tmp_path, PROFILES | {"source/nodes.csv": "id,type\na,post\n"})


def test_every_post_is_a_checkin_and_only_a_post_with_text_is_a_node(tmp_path):
    posts = (
        "author,id,text,place,time,lat,lon\na,1,Hi,Oslo,2026-01-02T04:30+01:00,,\nb,2,,OSLO,1767324600000,59.9,10.7\n"
    )

    result = ingest_files(tmp_path, PROFILES | {"source/posts.csv": posts})

    assert {node: node_type for node, (node_type, _) in result.nodes.items()} == {
        "post:1": "post",
        "location:oslo": "location",
    }
    assert result.links == [("a", "post:1"), ("b", "location:oslo"), ("post:1", "location:oslo")]
    assert result.checkins[:2] == [("a", 1767324600, None, None), ("b", 1767324600, 59.9, 10.7)]


def test_post_without_text_is_a_node_if_the_network_has_links(tmp_path):
    files = {"posts.csv": "author,id\na,1\n", "nodes.csv": "id,type\nq,tag\n", "links.csv": "src,dst\npost:1,q\n"}
    assert "post:1" in ingest_files(tmp_path, PROFILES | {f"source/{name}": text for name, text in files.items()}).nodes


def test_ambiguous_date_requires_time_format(tmp_path):
    files = PROFILES | {"source/posts.csv": "author,time\na,01/02/2026\n"}

    assert "time_format" in capture_ingest_error(tmp_path, PROFILES | {"source/posts.csv": "author,time\na,1e30\n"})
    assert "time_format" in capture_ingest_error(tmp_path, files)
    assert ingest_files(tmp_path, files, overrides=["source.posts.time_format='%d/%m/%Y'"]).checkins[0][1] == 1769904000


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"anchors.csv": PAIRS_HEADER + "t1,a\nt2,b\n"}, "may be swapped"),
        (
            {"anchors.csv": PAIRS_HEADER + "a,t1\nx,t2\ny,t3\n"},
            '2 of 3 source_id values are no source users (such as "x", "y")',
        ),
        ({"anchors.csv": PAIRS_HEADER + "a,t1\na,t2\n"}, '"a" with "t1", "t2"'),
        ({"anchors.csv": PAIRS_HEADER + "a,t1\n", "review.csv": REVIEW_HEADER + "b,t1,same\n"}, '"t1" with "a", "b"'),
        ({"anchors.csv": PAIRS_HEADER + "a,t1\n", "rejected.csv": PAIRS_HEADER + "a,t1\n"}, "also marked as the same"),
        ({"review.csv": REVIEW_HEADER + "a,t1,yes\n"}, "Write same, different or unsure"),
    ],
)
def test_invalid_labelled_pairs_are_rejected(tmp_path, files, message):
    assert message in capture_ingest_error(tmp_path, PROFILES | files)


def test_review_overrides_anchors_and_its_ids_are_unescaped(tmp_path):
    files = {
        "source/profiles.parquet": {"id": ["a", "=b", "c"]},
        "anchors.csv": PAIRS_HEADER + "a,t1\n",
        "review/1.csv": REVIEW_HEADER + "a,t1,different\nc,t3,unsure\n",
        "review/2.csv": REVIEW_HEADER + "'=b,t1,Same\n",
    }

    result = ingest_files(tmp_path, files)

    assert result.pairs == [("anchor", "=b", "t1"), ("rejected", "a", "t1")]
    assert result.set_aside == [("unsure", "1.csv:3"), ("overruled by a review", "a, t1")]


@pytest.mark.parametrize(
    "opt_out_list",
    [
        {"opt_out.txt": "gone\n"},
        {"opt_out.csv": "gone"},
        {"opt_out.csv": "why,ID\nasked,gone"},
        {"opt_out.json": '["x", "gone"]\n\n'},
    ],
)
def test_opt_out_removes_all_data_of_the_user(tmp_path, opt_out_list):
    files = {
        "source/profiles.csv": "id,name\na,Ann\ngone,Secret\n",
        "source/relations.csv": "src,dst\na,gone\ngone,b\na,b\n",
        "source/posts.csv": "author,text,place\ngone,Secret,Secret\n",
        "source/nodes.csv": "id,type,text\np,Post,Secret\np,,\nhome,place,Secret\ntown,place,Oslo\n",
        "source/links.csv": "src,dst\ngone,p\np,a\np,town\nhome,gone\ngone,town\na,town\n",
        "anchors.csv": PAIRS_HEADER + "gone,t1\na,gone\n",
        "target/profiles.csv": "id\nt1\ngone\n",
    }

    result = ingest_files(tmp_path, files | {f"source/{name}": content for name, content in opt_out_list.items()})

    assert (result.users, result.nodes) == ({"a": {"name": "Ann"}}, {"town": ("place", "Oslo")})
    assert (result.relations, result.links, result.set_aside) == ([("a", "b")], [("a", "town")], [])
    assert result.pairs == [("anchor", "a", "gone")]  # the target user with that id is a different person
    assert result.rows["source.relations"] == {"read": 3, "set_aside": {"opted out": 2}}


@pytest.mark.parametrize("opt_out_list", ["a,b,c\n", "id,why\na,x\nb\nc,y\n"])
def test_ambiguous_or_malformed_opt_out_list_is_rejected(tmp_path, opt_out_list):
    assert "opt_out.txt" in capture_ingest_error(tmp_path, PROFILES | {"source/opt_out.txt": opt_out_list})


def test_quarantined_rows_omit_the_file_name_of_an_opted_out_user(tmp_path):
    lists = {f"source/relations/{owner}.csv": "id,why\nb,x\n,x\nc\n" for owner in ("a", "gone")}
    overrides = ["source.relations.src=$owner", "source.relations.dst=id"]

    result = ingest_files(tmp_path, PROFILES | lists | {"opt_out.txt": "gone"}, overrides=overrides)

    assert result.set_aside == [("empty id", "a.csv:3"), ("malformed", "a.csv:4")]
    assert result.rows["source.relations"]["set_aside"]["opted out"] == 3


def test_warnings_name_tables_and_no_paths(tmp_path):
    files = {
        "source/profiles.csv": "id,age,year\n90000000000000000,old,then\n91000000000000000,7,now\n",
        "source/relations.csv": "src,dst\n",
        "target/profiles.parquet": {"id": ["t"], "age": [3], "year": [1999]},
    }

    warnings = ingest_files(tmp_path, files, overrides=["kinds.age=number"]).warnings

    assert len(warnings) == 4
    assert all("source." in warning and "/" not in warning for warning in warnings)


def test_declared_number_without_values_is_not_an_error(tmp_path):
    assert ingest_files(tmp_path, {"source/profiles.csv": "id,age\na,\n"}, overrides=["kinds.age=number"]).users == {
        "a": {}
    }


@pytest.mark.parametrize("owner", ["a-page2", "a-and-friends", "friends_of_b"])
def test_full_file_name_is_resolved_before_its_parts(tmp_path, owner):
    files = {"u.csv": f"id,login\n1,a\n2,{owner}\n3,b\n", f"lists/{owner}.txt": "3\n"}
    job = "source: {profiles: u.csv, relations: {path: lists, src: {column: $owner, lookup: login}, dst: 1}}"

    assert ingest_files(tmp_path, files, job).relations == [("2", "3")]


def test_lookup_applies_to_pairs_and_requires_an_existing_column(tmp_path):
    files = {"source/profiles.csv": "id,login\na,Ann\nB,bo\n", "anchors.csv": PAIRS_HEADER + "@ann,t1\nb,t2\n"}
    format_lookup = "anchors.source_id={{column: source_id, lookup: {}}}".format

    assert ingest_files(tmp_path, files, overrides=[format_lookup("[login, id]")]).pairs == [
        ("anchor", "B", "t2"),
        ("anchor", "a", "t1"),
    ]
    assert '"logon", which is no column of source.profiles' in capture_ingest_error(
        tmp_path, files, overrides=[format_lookup("logon")]
    )


def test_missing_applies_to_the_ids_of_every_table(tmp_path):
    files = {
        "source/relations.jsonl": [{"src": "a", "dst": dst} for dst in ("[deleted]", None, "b")],
        "source/posts.csv": "author,id,text\n[deleted],1,Hi\na,2,Ho\n",
        "anchors.csv": PAIRS_HEADER + "[deleted],t1\na,t2\n",
    }
    overrides = [f"{table}.missing=['[deleted]']" for table in ("source.relations", "source.posts", "anchors")]

    result = ingest_files(tmp_path, PROFILES | files, overrides=overrides)

    assert (result.relations, result.links, result.pairs) == ([("a", "b")], [("a", "post:2")], [("anchor", "a", "t2")])
    assert [reason for reason, _ in result.set_aside] == ["empty id"] * 4


@pytest.mark.parametrize("literal", ["0000000", "1900-01-01", "NULL", "null", "NO", "true", "1.50", "12:30", "1_0"])
def test_yaml_scalar_is_kept_verbatim(tmp_path, literal):
    files = {"u.csv": f"id,x\na,{literal}\nb,0\n"}
    expected = {"a": {}, "b": {"x": "0"}}

    assert (
        ingest_files(tmp_path, files, f"source: {{profiles: {{path: u.csv, missing: [{literal}]}}}}").users == expected
    )
    assert ingest_files(tmp_path, files, "source: u.csv", [f"source.profiles.missing=[{literal}]"]).users == expected


@pytest.mark.parametrize(
    "setting",
    [
        "source.relations.time_zone=UTC",
        "source.relations.kinds.src=html",
        "source.posts.kinds.text=vector",
        "source.profiles.time_format=%Y",
        "source.profiles.id={column: id, lookup: name}",
        "source.profiles.sheet=users",
        "source.relations.separator=;",
    ],
)
def test_setting_without_effect_is_rejected(tmp_path, setting):
    files = PROFILES | {"source/relations.json": [["a", "b"]], "source/posts.csv": "author\na\n"}

    assert "would have no effect" in capture_ingest_error(tmp_path, files, overrides=[setting])


def test_posts_of_two_tables_get_the_same_id_only_if_identical(tmp_path):
    files = {"p.csv": "author,id,text\na,1,Hi\nb,2,Yes\n", "c.csv": "author,id,text\na,1,No\nb,2,Yes\n"}

    result = ingest_files(tmp_path, files, "source: {posts: [p.csv, c.csv]}")

    assert sorted((author, result.nodes[post][1]) for author, post in set(result.links)) == [
        ("a", "Hi"),
        ("a", "No"),
        ("b", "Yes"),
    ]


def test_ids_of_16_digits_that_all_end_in_zero_give_the_rounding_warning(tmp_path):
    result = ingest_files(tmp_path, {"source/profiles.csv": "id\n1234567890123450\n1234567890123460\n"})

    assert ["2 of 2 long ids end in zeros" in warning for warning in result.warnings] == [True]


def test_missing_applies_to_list_items_and_floats(tmp_path):
    files = {"source/profiles.parquet": {"id": ["a", "b"], "tags": [["NA", "x"], ["NA"]], "age": [-1.0, 3.5]}}

    result = ingest_files(tmp_path, files, overrides=["source.profiles.missing=[NA, -1.0]"])

    assert result.users == {"a": {"tags": "x"}, "b": {"age": "3.5"}}
