"""Tests of the synthetic network pair's sizes, determinism and statistical properties."""

import pandas as pd
import pytest

from jarua.errors import Refusal
from jarua.synthetic.network_pair import generate_network_pair

NETWORKS = ("source", "target")


def read_tables(directory):
    return {
        str(path.relative_to(directory).with_suffix("")): pd.read_parquet(path) for path in directory.rglob("*.parquet")
    }


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return read_tables(generate_network_pair(tmp_path_factory.mktemp("networks"), 2000, seed=3, with_posts=True))


@pytest.fixture(scope="module")
def pairs(data):
    return pd.concat([data["anchors"], data["truth"]])


@pytest.fixture(scope="module")
def paired_profiles(data, pairs):
    """The source and target profiles of the true pairs, aligned by row."""
    return [
        data[f"{network}/profiles"].reset_index().set_index("id").loc[pairs[f"{network}_id"]].reset_index()
        for network in NETWORKS
    ]


def get_neighbours(relations):
    both = pd.concat([relations, relations.rename(columns={"src": "dst", "dst": "src"})])
    return both.groupby("src")["dst"].agg(set).to_dict()


def test_sizes_follow_the_parameters(tmp_path):
    data = read_tables(generate_network_pair(tmp_path, 400, relations_per_user=4, overlap=0.5, anchor_fraction=0.25))

    sizes = {
        f"{network}/{name}": rows for network in NETWORKS for name, rows in [("profiles", 400), ("relations", 1600)]
    }
    assert {name: len(table) for name, table in data.items()} == sizes | {"anchors": 50, "truth": 150}


def test_pairs_are_one_to_one_and_relations_are_simple(data, pairs):
    for network in NETWORKS:
        profiles, relations = data[f"{network}/profiles"], data[f"{network}/relations"]
        assert profiles["id"].is_unique and profiles["handle"].is_unique and pairs[f"{network}_id"].is_unique
        assert {*pairs[f"{network}_id"], *relations.src, *relations.dst} <= set(profiles["id"])
        assert sum(map(len, get_neighbours(relations).values())) == 2 * len(relations)


def test_output_depends_only_on_the_seed_and_posts_change_no_other_table(tmp_path, data):
    repeated = read_tables(generate_network_pair(tmp_path, 2000, seed=3, with_posts=True))
    assert all(table.equals(repeated[name]) for name, table in data.items())

    without_posts = read_tables(generate_network_pair(tmp_path, 2000, seed=3))
    assert data.keys() - without_posts.keys() == {
        f"{network}/{name}" for network in NETWORKS for name in ("nodes", "links")
    }
    assert all(table.equals(data[name]) for name, table in without_posts.items())


def test_another_seed_gives_other_people(tmp_path, data):
    original, reseeded = (
        data["source/profiles"],
        read_tables(generate_network_pair(tmp_path, 2000, seed=4))["source/profiles"],
    )

    assert not set(original["id"]) & set(reseeded["id"])
    assert len(original.dropna(subset="name").merge(reseeded, on=["handle", "name"]).query("handle != name")) < 10


def test_ids_and_row_order_do_not_leak_the_labels(data, paired_profiles):
    source, target = paired_profiles

    assert not set(data["source/profiles"]["id"]) & set(data["target/profiles"]["id"])
    assert abs(source["index"].corr(target["index"])) < 0.1
    assert abs(source["id"].rank().corr(target["id"].rank())) < 0.1
    assert source["index"].mean() == pytest.approx(1000, abs=60)


def test_a_profile_does_not_show_whether_it_has_a_partner(data, pairs):
    profiles = data["source/profiles"]
    indicators = profiles.notna().assign(mention=profiles["bio"].str.contains("@", na=False))

    unpaired, paired = indicators.groupby(profiles["id"].isin(pairs["source_id"])).mean().to_numpy()

    assert unpaired == pytest.approx(paired, abs=0.06)


def test_text_is_varied_and_partly_shared(data, paired_profiles):
    source, target = paired_profiles
    names = data["source/profiles"]["name"].dropna()

    assert 0.1 < (source["handle"] == target["handle"]).mean() < 0.4
    assert 0.1 < (source["name"] == target["name"]).mean() < 0.4
    assert (
        source["name"].str.contains("[一-鿿]", na=False) & target["name"].str.contains("[a-z]", na=False)
    ).sum() > 30
    assert sum(f"@{handle}" in bio for handle, bio in zip(source["handle"], target["bio"].fillna(""), strict=True)) > 20
    assert names.str.contains("[а-я]").any() and names.str.contains("[áéíóñ]").any()
    assert names[names.str.contains(r"\w \w\w")].duplicated().sum() > 5, "full homonyms"
    assert source[["name", "location", "bio", "url"]].isna().mean().between(0.03, 0.95).all()


def test_the_graphs_have_hubs_and_triangles_and_agree_in_part(data, pairs):
    source, target = (get_neighbours(data[f"{network}/relations"]) for network in NETWORKS)
    partner = dict(pairs.to_numpy())
    degrees = pd.Series(map(len, source.values()))
    mapped_neighbours = {
        user: {partner[neighbour] for neighbour in source.get(user, ()) if neighbour in partner} for user in partner
    }
    retained_counts = pd.Series(
        len(neighbours & target.get(partner[user], set())) for user, neighbours in mapped_neighbours.items()
    )

    assert degrees.max() > 7 * degrees.median()
    assert sum(len(source[a] & source[b]) for a, b in data["source/relations"].to_numpy()) > degrees.sum() / 2
    assert 0.3 < retained_counts.sum() / sum(map(len, mapped_neighbours.values())) < 0.8
    assert 0.03 < (retained_counts == 0).mean() < 0.2, "some true pairs have no common neighbour"


def test_links_join_users_to_posts_and_posts_to_places(data):
    for network in NETWORKS:
        nodes, links = data[f"{network}/nodes"], data[f"{network}/links"]
        types = dict(nodes[["id", "type"]].to_numpy()) | dict.fromkeys(data[f"{network}/profiles"]["id"], "user")
        assert {(types[a], types[b]) for a, b in links.to_numpy()} == {("user", "post"), ("post", "location")}
        assert set(links.dst) == set(nodes["id"]) and nodes["text"].notna().all()


@pytest.mark.parametrize("extreme", [{"overlap": 0}, {"overlap": 1}, {"anchor_fraction": 0}, {"relations_per_user": 0}])
@pytest.mark.parametrize("user_count", [1, 7])
def test_extreme_parameters_still_give_networks(tmp_path, user_count, extreme):
    assert (
        len(read_tables(generate_network_pair(tmp_path, user_count, with_posts=True, **extreme))["target/profiles"])
        == user_count
    )


def test_overlap_above_1_is_rejected(tmp_path):
    with pytest.raises(Refusal, match="overlap"):
        generate_network_pair(tmp_path, 10, overlap=1.5)
