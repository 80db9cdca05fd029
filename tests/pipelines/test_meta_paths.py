"""Tests of deriving, parsing and expanding meta-paths."""

import random
from collections import Counter
from itertools import combinations

import pytest

from jarua.errors import Refusal
from jarua.pipelines.meta_paths import (
    build_typed_links,
    count_hubs_by_hop,
    derive_meta_paths,
    expand_meta_paths,
    find_shared_node_types,
    parse_meta_paths,
)
from tests.frames import INT64, STRING, collect_sorted_rows, make_frame

HOPS = {("user", "post"), ("post", "user"), ("post", "check-in"), ("check-in", "post")}
TYPES = ["post", "check-in"]


def make_typed_links(engine, types, links, partitions=1):
    users = make_frame(engine, [(index,) for index, node_type in enumerate(types) if node_type == "user"], user=INT64)
    nodes = make_frame(engine, [row for row in enumerate(types) if row[1] != "user"], node=INT64, type=STRING)
    return build_typed_links(users, nodes, make_frame(engine, links, partitions, src=INT64, dst=INT64))


def test_derived_paths_follow_only_links_that_exist():
    assert derive_meta_paths(HOPS) == [("user", "post"), ("user", "post", "check-in")]
    assert derive_meta_paths({("post", "place"), ("place", "post")}) == []


def test_derived_paths_end_at_shared_node_types(engine):
    types = ["user", "user", "post", "post", "place", "topic"]
    typed_links = make_typed_links(engine, types, [(0, 2), (1, 3), (0, 4), (1, 4), (2, 5), (4, 5)])
    paths = derive_meta_paths(count_hubs_by_hop(typed_links, 9), find_shared_node_types(typed_links))
    assert paths == [("user", "place"), ("user", "post"), ("user", "post", "topic")]


def test_a_type_may_contain_a_hyphen():
    assert parse_meta_paths(["user-post-check-in-post"], TYPES, HOPS) == [("user", "post", "check-in", "post")]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("user-post-place", 'unknown type "place". Use the types that exist: check-in, post, user.'),
        ("user-posts", 'unknown type "posts"'),
        ("user-post-", 'unknown type ""'),
        ("-user-post", 'unknown type ""'),
        ("post-user", "does not lead from a user"),
        ("user", "does not lead from a user"),
        ("user-check-in", "needs links user-check-in, which neither network has"),
    ],
)
def test_an_invalid_path_is_rejected(path, message):
    with pytest.raises(Refusal, match=f'paths.meta_paths: "{path}" .*{message}'):
        parse_meta_paths(["user-post", path], TYPES, HOPS)


def test_uncapped_paths_match_a_reference_traversal(engine):
    rng = random.Random(0)
    types = ["user"] * 12 + rng.choices(["post", "place"], k=20)
    links = [(a, b) for a, b in combinations(range(32), 2) if a != 0 and b >= 12 and rng.random() < 0.12]
    paths = [("user", "post", "place"), ("user", "post", "post"), ("user", "place", "user", "post")]
    min_hops = {}
    for user in range(12):
        for path in paths:
            reached = {user}
            for hops, node_type in enumerate(path[1:], 1):
                neighbours = {sum(link) - node for node in reached for link in links if node in link}
                reached = {node for node in neighbours if types[node] == node_type} - {user}
                min_hops |= {(user, node): min(hops, min_hops.get((user, node), hops)) for node in reached}

    reached, truncated_count = expand_meta_paths(
        make_typed_links(engine, types, links), paths, max_nodes=99, max_fan_out=99, seed=0
    )

    rows = collect_sorted_rows(reached)
    assert (rows, truncated_count) == (sorted((*pair, hops) for pair, hops in min_hops.items()), 0)
    assert {hops for *_, hops in rows} == {1, 2, 3}
    assert 0 not in {user for user, *_ in rows}, "a user without links reaches nothing"


def test_caps_are_seeded_and_counted(engine):
    # All 40 users visit place 40, and user 0 visits nine more.
    types = ["user"] * 40 + ["place"] * 10
    links = [(user, 40) for user in range(40)] + [(0, place) for place in range(41, 50)]

    def expand_links(links, partitions, seed):
        typed_links = make_typed_links(engine, types, links, partitions)
        reached, truncated_count = expand_meta_paths(
            typed_links, [("user", "place", "user")], 6, max_fan_out=4, seed=seed
        )
        return collect_sorted_rows(reached), truncated_count

    rows, truncated_count = expand_links(links, 1, seed=0)

    assert Counter(user for user, _, hops in rows if hops == 1) == {0: 6} | dict.fromkeys(range(1, 40), 1)
    assert len({node for _, node, hops in rows if hops == 2}) == 4
    assert truncated_count == 1
    assert count_hubs_by_hop(make_typed_links(engine, types, links), 4) == {("user", "place"): 1, ("place", "user"): 1}
    assert (rows, truncated_count) == expand_links(links[::-1], 3, seed=0) != expand_links(links, 1, seed=1)
