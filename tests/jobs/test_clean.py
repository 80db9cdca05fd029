"""Tests of the clean stage, on the output of ingest."""

import random

import pytest

from jarua.engine.duckdb_backend import open_duckdb_engine
from jarua.engine.spark_backend import open_spark_engine
from jarua.schemas import tables
from tests.cleaning import CLEAN_SCHEMAS, ingest_and_clean

LONG_ID_1, LONG_ID_2 = "9000000000000000001", "9000000000000000002"


@pytest.fixture(scope="module")
def clean_result(engine, tmp_path_factory):
    """The summary and output tables for input files with duplicate, invalid and dangling rows."""
    files = {
        "source/profiles.csv": "id,name,age,seen\n"
        "007,Old,1,2025-01-01\n007,張偉,,2026-01-01\n"  # the latest row is kept, although it has fewer values
        "7,Zed,,\n7,Bo,30,\n7,Bo,30,\n"  # without times, the row with the highest value count
        "NA,Al,,\nNA,Cy,,\n"  # on a tie, the row that sorts last
        "null, ,,\n,Nobody,,\n",
        "source/relations.csv": "src,dst\n007,7\n7,007\n007,7\nNA,NA\nNA,stranger\n7,p\n",
        "source/nodes.csv": "id,type,text\np,Post,Hi there\np,Post,Hi there\nq,place,\nr,,\n",
        "source/links.csv": "src,dst\np,7\np,q\np,nowhere\np,nowhere\n7,NA\n",
        "target/profiles.parquet": {"id": ["7", LONG_ID_2, LONG_ID_1], "v": [[1.0, 2.0], None, None]},
        "target/relations.csv": "",
        "target/posts.csv": "author,id,text\n7,1,Yo\n7,2,\n",
        "anchors.csv": f"source_id,target_id\n007,{LONG_ID_1}\n007,{LONG_ID_1}\nstranger,7\nx,y\n",
        "rejected.csv": "source_id,target_id\n7,7\nNA,y\n",
        "review.csv": f"source_id,target_id,verdict\n007,{LONG_ID_1},same\nNA,{LONG_ID_2},same\nnull,7,different\n",
    }
    overrides = ["source.profiles.time=seen", "kinds.age=number"]
    return ingest_and_clean(engine, tmp_path_factory.mktemp("crawl"), files, overrides)


def test_users_keep_their_ids_and_are_indexed_by_network_and_id(clean_result):
    summary, outputs = clean_result

    source = [("source", user) for user in ("007", "7", "NA", "null", "stranger")]
    target = [("target", user) for user in ("7", LONG_ID_1, LONG_ID_2)]
    assert outputs["users"] == [(index, *user) for index, user in enumerate(source + target)]
    assert summary["sizes"] == {"source_users": 5, "target_users": 3, "source_nodes": 2, "target_nodes": 1}
    assert summary["without_profile"] == {"source": 1, "target": 0}


def test_duplicate_ids_keep_the_latest_row_then_the_row_with_more_values(clean_result):
    summary, outputs = clean_result

    assert outputs["texts"] == [
        (0, "name", "張偉", "张伟", "zhang wei", ["张伟"]),
        (1, "name", "Bo", "bo", "bo", ["bo"]),
        (2, "name", "Cy", "cy", "cy", ["cy"]),
    ]
    assert (outputs["numbers"], outputs["vectors"]) == ([(1, "age", 30.0)], [(5, "v", [1.0, 2.0])])
    assert summary["rows"]["source.profiles"] == {"read": 9, "kept": 4, "merged": 4, "set_aside": {"empty id": 1}}
    assert any("3 rows repeat an id with other values" in warning for warning in summary["warnings"])
    assert [(entry["name"], entry["kind"], *entry["filled"].values()) for entry in summary["attributes"]] == [
        ("age", "number", 1, 0), ("name", "text", 3, 0), ("v", "vector", 0, 1)
    ]  # fmt: skip


def test_relations_are_undirected_unique_and_without_loops(clean_result):
    summary, outputs = clean_result

    assert outputs["relations"] == [(0, 1), (2, 4)]
    quarantined = {"self-loop": 1, "not between users": 1}
    assert summary["rows"]["source.relations"] == {"read": 6, "kept": 2, "merged": 2, "set_aside": quarantined}


def test_link_to_an_unknown_node_is_quarantined_and_counted(clean_result):
    summary, outputs = clean_result

    assert outputs["nodes"] == [
        (10, "target", "post:1", "post", "Yo", "yo", "yo", ["yo"]),
        (8, "source", "p", "post", "Hi there", "hi there", "hi there", ["hi", "there"]),
        (9, "source", "q", "place", None, None, None, None),
    ]
    assert outputs["links"] == [(1, 8), (5, 10), (8, 9)]
    assert summary["rows"]["source.links"]["set_aside"] == {"unknown node": 2, "between two users": 1}
    assert outputs["set_aside"].count(("source.links", "unknown node", "p, nowhere")) == 2
    assert summary["node_types"] == {"source": {"place": 1, "post": 1}, "target": {"post": 1}}


def test_reviewed_is_true_only_for_pairs_absent_from_the_anchors_file(clean_result):
    summary, outputs = clean_result

    assert outputs["anchors"] == [(0, 6, False, True), (2, 7, True, True), (4, 5, False, False)]
    assert outputs["rejected"] == [(1, 5), (3, 5)]
    quarantined = {"unknown source and target user": 1}
    assert summary["rows"]["anchors"] == {"read": 4, "kept": 2, "merged": 1, "set_aside": quarantined}
    assert summary["rows"]["rejected"]["set_aside"] == {"unknown target user": 1}
    assert summary["counts"] == {name: len(rows) for name, rows in outputs.items()}


def generate_input_files(seed, shuffle_seed):
    """Return random CSV contents by file name. `seed` determines the rows, and `shuffle_seed` their order."""
    choose, shuffle = random.Random(seed).choice, random.Random(shuffle_seed).sample
    ids, names = ["", *map(str, range(40)), "07", "é", "苔", "🌿", "ｚ"], ["", "Ann", "ann", "Bo", "地图"]
    nodes = [f"n{index}" for index in range(12)]
    columns = {
        "profiles": {"id": ids[:30], "name": names, "bio": names},
        "relations": {"src": ids, "dst": ids[:9]},
        "nodes": {"id": nodes[:9], "type": ["post", "post", ""], "text": names},
        "links": {"src": ids[:9] + nodes, "dst": nodes},
        "posts": {"author": ids[:9], "text": names, "place": names},
    }
    files = {"source/opt_out.txt": "3\n", "anchors.csv": "source_id,target_id\n" + "1,2\n3,4\n5,5\n" * 2 + "x,y\n"}
    for network in tables.PAIR_ENDS:
        for name, choices in columns.items():
            rows = [",".join(map(choose, choices.values())) for _ in range(80)] + [",".join("x" * 7)]
            files[f"{network}/{name}.csv"] = "\n".join([",".join(choices), *shuffle(rows, len(rows))])
    return files


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_row_counts_balance_and_output_is_independent_of_row_order_and_engine(spark, tmp_path, seed):
    files = generate_input_files(seed, shuffle_seed=0)
    partitioned_session = spark.newSession()
    partitioned_session.conf.set("spark.sql.shuffle.partitions", "5")
    partitioned_session.conf.set("spark.sql.adaptive.enabled", "false")

    with open_duckdb_engine() as engine:
        summary, outputs = ingest_and_clean(engine, tmp_path, files)
    with open_spark_engine(partitioned_session) as engine:
        spark_summary, spark_outputs = ingest_and_clean(engine, tmp_path, generate_input_files(seed, shuffle_seed=1))

    for name, row in summary["rows"].items():
        lines = files[f"{name.replace('.', '/')}.csv"].splitlines()[1:]
        quarantined_count = sum(table == name for table, _, _ in outputs["set_aside"]) + row["set_aside"].get(
            "opted out", 0
        )
        assert (
            row["read"]
            == sum(bool(line.strip(",")) for line in lines)
            == row["kept"] + row["merged"] + quarantined_count
        )
        assert quarantined_count == sum(row["set_aside"].values())
    assert [user[1:] for user in sorted(outputs["users"])] == sorted(user[1:] for user in outputs["users"])
    assert sorted(row[0] for row in outputs["users"] + outputs["nodes"]) == list(range(sum(summary["sizes"].values())))
    assert summary == spark_summary
    assert {name: outputs[name] for name in CLEAN_SCHEMAS} == {name: spark_outputs[name] for name in CLEAN_SCHEMAS}


def test_row_index_column_is_dropped_from_its_network_only_before_deduplication(engine, tmp_path):
    files = {
        "source/profiles.csv": "no,id,name\n" + "".join(f"{index},s{index % 25},Al\n" for index in range(30)),
        "source/relations.csv": "src,dst\ns0,stranger\n",
        "target/profiles.csv": "id,no\nt0,7\n",
    }

    summary, outputs = ingest_and_clean(engine, tmp_path, files)

    filled = {attribute["name"]: attribute["filled"] for attribute in summary["attributes"]}
    assert filled == {"name": {"source": 25, "target": 0}, "no": {"source": 0, "target": 1}}
    assert [row[:3] for row in outputs["texts"] if row[1] == "no"] == [(26, "no", "7")]
    assert not any("repeat an id" in warning for warning in summary["warnings"])


def test_leaky_columns_are_reported_in_the_warnings(engine, tmp_path):
    files = {
        "source/profiles.parquet": {"id": list("abcdef"), "crm": [10.0, 200.0, 31.0, 47.0, 58.0, 69.0]},
        "target/profiles.csv": "id,handle\n10,@A\n200,@B\n31,@C\n47,@D\n58,@E\n69,x\n",
    }

    summary, _ = ingest_and_clean(engine, tmp_path, files)

    assert [tuple(column_pair.values()) for column_pair in summary["giveaways"]] == [
        ("source", "target", "", "handle", 5, 0),
        ("source", "target", "crm", "", 6, 0),
    ]
    assert summary["warnings"][-1].startswith("May give the answer away: the source's \"crm\" equals the target's id")


@pytest.mark.parametrize("as_people", [True, False], ids=["people", "pairs"])
def test_multi_network_job_gets_one_warning_for_a_leaky_column(engine, tmp_path, as_people):
    # `orcid` agrees with every label. `seat` is one-to-one too, but a labelled person's seat differs in each network.
    files = {
        f"networks/{name}.csv": "id,orcid,seat\n"
        + "".join(f"u{index},0000-{index},s{(index + shift) % 12}\n" for index in range(12))
        for shift, name in enumerate("abc")
    }
    people = "person_id,network,account_id\n" + "".join(
        f"p{index},{name},u{index}\n" for index in range(6) for name in "abc"
    )
    pairs = "source_id,target_id\n" + "".join(
        f"{x}:u{index},{y}:u{index}\n" for index in range(6) for x, y in ("ba", "bc", "ac")
    )

    summary, _ = ingest_and_clean(engine, tmp_path, files | {"anchors.csv": people if as_people else pairs})

    leaky_columns = [tuple(column_pair.values()) for column_pair in summary["giveaways"]]
    assert leaky_columns == [(*networks, "orcid", "orcid", 12, 6) for networks in ("ab", "ac", "bc")]
    assert ["likewise in 2 more pairs" in text for text in summary["warnings"] if "answer away" in text] == [True]


def test_fields_are_normalized_and_invalid_values_are_counted(engine, tmp_path):
    files = {
        "source/profiles.csv": "id,born,city,name\na,25/12/1958,Oslo,Ilva\nb,01/02/1990,,김수빈\nc,soon,,\n",
        "target/profiles.csv": "id,born,lat,lon,name\nt,01/02/1990,59.9,10.7,Bo\n",
    }

    summary, outputs = ingest_and_clean(engine, tmp_path, files, ["kinds.born=date"])

    assert [row for row in outputs["fields"] if row[:2] != (0, "city")] == [
        (0, "born", "1958-12-25"), (1, "born", "1990-02-01"), (1, "name", "kim subin"), (2, "born", None),
        (3, "born", "1990-02-01 1990-01-02"), (3, "city", "59.9 10.7"),
    ]  # fmt: skip
    assert [text[:39] for text in summary["warnings"]] == ['1 of 4 values of "born" are no date, so']


def test_duplicate_checkins_are_merged(engine, tmp_path):
    posts = "author,time,lat,lon\na,1700000000,1.5,2\na,1700000000,1.5,2\nb,,,\n"

    summary, outputs = ingest_and_clean(engine, tmp_path, {"source/posts.csv": posts})

    assert (outputs["visits"], outputs["nodes"]) == ([(0, 1.7e9, 1.5, 2.0, None)], [])
    assert summary["rows"]["source.posts"] == {"read": 3, "kept": 2, "merged": 1, "set_aside": {}}
