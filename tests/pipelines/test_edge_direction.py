"""Tests of how the relations' directions, types and weights are read and inferred."""

import random

import networkx as nx
import pytest

from jarua.ingest.job.in_memory import save_and_load_job
from jarua.storage.location import Location
from tests.cleaning import ingest_and_clean
from tests.crawls import ingest_files, ingest_job

USERS = {"source/profiles.csv": "id\n" + "\n".join("abcd")}
PAIRS = [(f"u{one:02}", f"u{other:02}") for one, other in nx.barabasi_albert_graph(60, 3, seed=0).edges]


def build_relations_file(rows, header="src,dst"):
    return {"source/relations.csv": "\n".join([header, *(",".join(map(str, row)) for row in rows)])}


def shuffle_endpoints(pairs):
    rng = random.Random(0)
    return [rng.sample(pair, 2) for pair in pairs]


@pytest.mark.parametrize(
    ("rows", "directed"),
    [
        pytest.param(shuffle_endpoints(PAIRS), 0, id="once, in any order"),
        pytest.param(PAIRS, 0, id="once, the older user first"),
        pytest.param(PAIRS + [pair[::-1] for pair in PAIRS], 0, id="twice"),
        pytest.param(PAIRS + [pair[::-1] for pair in PAIRS[::3]], 1, id="some returned"),
    ],
)
def test_only_partly_reciprocal_relations_are_directed(engine, tmp_path, rows, directed):
    summary, result = ingest_and_clean(engine, tmp_path, build_relations_file(rows))

    assert summary["relations"]["source"]["directed"] == directed
    assert (len(result["relations"]), len(result["arcs"])) == (len(PAIRS), directed * len(PAIRS))


@pytest.mark.parametrize(("is_reversed", "directed"), [(False, 0), (True, 2)])
def test_unidirectional_types_are_directed_unless_explained_by_user_order(engine, tmp_path, is_reversed, directed):
    rows = [(*pair, "likes") for pair in PAIRS] + [(*pair[:: -1 if is_reversed else 1], "hosts") for pair in PAIRS[::2]]

    summary, result = ingest_and_clean(engine, tmp_path, build_relations_file(rows, "src,dst,type"))

    assert (summary["relations"]["source"]["types"], summary["relations"]["source"]["directed"]) == (2, directed)
    assert (len(result["relations"]), len(result["arcs"])) == (len(PAIRS), len(rows))


@pytest.mark.parametrize(("declared", "directions"), [("true", [-1, 0]), ("false", [0, 0])])
def test_the_directed_setting_overrides_inference_and_invalid_weights_are_counted(
    engine, tmp_path, declared, directions
):
    rows = [("b", "a", 2), ("c", "d", -1), ("d", "c", 5)]

    summary, result = ingest_and_clean(
        engine, tmp_path, USERS | build_relations_file(rows, "src,dst,weight"), [f"source.directed={declared}"]
    )

    assert result["arcs"] == [(0, 1, "", directions[0], 2.0), (2, 3, "", directions[1], 5.0)]
    assert summary["warnings"] == [
        "source.relations: 1 weights are negative or no number, so their relations have none."
    ]


def test_a_partial_crawl_is_undirected(engine, tmp_path):
    rows = [pair for one in PAIRS for pair in (one, one[::-1]) if pair[0] < "u30"]
    assert ingest_and_clean(engine, tmp_path, build_relations_file(rows))[0]["relations"]["source"]["directed"] == 0


def test_too_many_types_are_dropped_and_a_decimal_comma_weight_only_warns(engine, tmp_path, monkeypatch):
    monkeypatch.setattr("jarua.pipelines.edge_direction.MAX_EDGE_TYPES", 2)
    files = {"source/relations.csv": "src;dst;type;weight\na;b;x;0,5\na;b;y;1\nb;c;z;1\n"}

    summary, result = ingest_and_clean(engine, tmp_path, files)

    assert (result["relations"], result["arcs"]) == ([(0, 1), (1, 2)], [])
    assert ["1 weights" in summary["warnings"][0], "over 2 types" in summary["warnings"][1]] == [True, True]


def get_sorted_relations(result):
    return sorted((e["src"], e["dst"], e["type"], e["directed"]) for e in result.edges if e["kind"] == "relation")


@pytest.mark.parametrize(
    ("files", "relations", "expected"),
    [
        (
            {"e.csv": "Source,Target,Type,Kind\na,b,Directed,Reply\nc,d,Undirected,\n"},
            "e.csv",
            [("a", "b", "reply", True), ("c", "d", None, False)],
        ),
        (
            {"follows.csv": "src,dst\na,b\n", "mentions.csv": "src,dst\na,b\n"},
            "[follows.csv, mentions.csv]",
            [("a", "b", "table 1", None), ("a", "b", "table 2", None)],
        ),
        ({"e.csv": "user,follower_id\na,b\n"}, "{path: e.csv, src: user, dst: follower_id}", [("b", "a", None, None)]),
        (
            {"e.csv": "user,follower_id\na,b\n"},
            "{path: e.csv, src: user, dst: follower_id, reversed: false}",
            [("a", "b", None, None)],
        ),
        (
            {"source/profiles.csv": "id,type,weight,friend\na,bot,80,b\n"},
            "{src: id, dst: friend}",
            [("a", "b", None, None)],
        ),
        (
            {"g.graphml": '<graphml><graph edgedefault="directed"><edge source="b" target="a"/></graph></graphml>'},
            "g.graphml",
            [("b", "a", None, True)],
        ),
    ],
)
def test_a_file_keeps_its_direction_and_type(tmp_path, files, relations, expected):
    job = f"source: {{profiles: source/profiles.csv, relations: {relations}}}"
    assert get_sorted_relations(ingest_files(tmp_path, USERS | files, job)) == expected


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("x-v2", {"data": [{"id": "2", "username": "b"}], "__twarc": {"url": "https://x.example/2/users/1/following"}}),
        ("x-v2", {"data": [{"id": "1", "username": "a"}], "__twarc": {"url": "https://x.example/2/users/2/followers"}}),
        ("bluesky", {"subject": {"did": "1", "handle": "a.example"}, "follows": [{"did": "2", "handle": "b.example"}]}),
        (
            "bluesky",
            {"subject": {"did": "2", "handle": "b.example"}, "followers": [{"did": "1", "handle": "a.example"}]},
        ),
    ],
)
def test_pages_of_followers_and_of_the_followed_give_the_same_arc(tmp_path, name, page):
    result = ingest_files(tmp_path, {"in.jsonl": [page]}, f"source: {{format: {name}, profiles: in.jsonl}}")
    assert get_sorted_relations(result) == [("1", "2", None, True)]


def test_an_in_memory_graph_keeps_its_directed_flag(tmp_path):
    job = {"source": nx.MultiDiGraph([("b", "a", {"type": "reply"})]), "target": nx.Graph([("c", "d")])}
    assert get_sorted_relations(ingest_job(save_and_load_job(job, Location.from_path(tmp_path)))) == [
        ("b", "a", "reply", True),
        ("c", "d", None, False),
    ]
