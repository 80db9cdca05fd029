"""Tests of jobs with named networks, and of anchors specified as clusters with a `person_id`."""

import pytest

from jarua.check import check_job
from jarua.errors import Refusal
from tests.cleaning import ingest_and_clean
from tests.crawls import write_files

NETWORKS = {
    "networks/shop/profiles.csv": "id,name\n1,Ana\n2,Bo",
    "networks/forum.example/profiles.csv": "id,name\n1,Ana\n2,Bo\n3,Cy",
    "networks/forum.example/relations.csv": "src,dst\n1,2",
    "networks/blog.csv": "id;name\na:1;Ana\nb;Bo",
}
PEOPLE = "person_id,network,account_id\n"


def test_each_network_is_cleaned_once_and_labels_may_be_clusters_or_pairs(engine, tmp_path):
    files = NETWORKS | {
        "anchors.csv": "Person ID;Network;Account ID\nx;Shop;1\nx;blog;a:1\nx;forum.example;1\n"
        "y;forum.example;9\ny;blog;b",
        "review.csv": "source_id,target_id,verdict\nshop:2,blog:b,same\nshop:2,blog:a:1,different",
    }
    summary, tables = ingest_and_clean(engine, tmp_path, files)
    assert [row[1:] for row in tables["users"]] == [
        *[("blog", "a:1"), ("blog", "b")],
        *[("forum.example", account_id) for account_id in "123"],
        *[("shop", account_id) for account_id in "12"],
    ]
    assert (tables["relations"], tables["members"]) == ([(2, 3)], [(0, "x"), (1, "y"), (2, "x"), (5, "x")])
    assert (tables["anchors"], tables["rejected"]) == ([(1, 6, True, True)], [(0, 6)])
    assert summary["rows"]["anchors"] == {"read": 5, "kept": 4, "merged": 0, "set_aside": {"unknown user": 1}}


def test_source_target_job_accepts_cluster_anchors(engine, tmp_path):
    files = {f"{network}/profiles.csv": "id\n1\n2" for network in ("source", "target")}
    _, tables = ingest_and_clean(
        engine, tmp_path, files | {"anchors.csv": PEOPLE + "x,target,1\nx,source,2\ny,source,1"}
    )
    assert tables["anchors"] == [(1, 2, False, False)]


def test_opt_out_list_applies_to_its_network_or_to_all(engine, tmp_path):
    opt_out_files = {
        "opt_out.csv": "id\n2",
        "networks/shop/opt_out.csv": "id\n1",
        "anchors.csv": PEOPLE + "x,shop,1\nx,blog,b",
    }
    summary, tables = ingest_and_clean(
        engine, tmp_path, NETWORKS | opt_out_files | {"networks/shop/profiles.csv": "id\n1\n2\n3"}
    )
    assert [row[2] for row in tables["users"]] == ["a:1", "b", "1", "3", "3"]
    assert summary["rows"]["anchors"]["set_aside"] == {"opted out": 1}


def test_opt_out_list_accepts_network_prefixes_and_an_override_extends_it(tmp_path):
    directory = write_files(tmp_path / "job", NETWORKS | {"opt_out.csv": "id\nSHOP:1\n3"})
    extra_list = write_files(tmp_path / "more", {"list.csv": "id\n2"}) / "list.csv"
    sizes = check_job(str(directory), overrides=[f"opt_out={{forum.example: {extra_list}}}"])["sizes"]
    assert (sizes["shop_users"], sizes["forum.example_users"]) == (1, 1)


def test_cluster_row_uses_the_opt_out_list_of_its_network_and_a_review_overrides_it(engine, tmp_path):
    files = {f"{network}/profiles.csv": "id\n1\n2\n3" for network in ("source", "target")} | {
        "source/opt_out.csv": "id\n1",
        "anchors.csv": PEOPLE + "x,target,1\nx,source,2\ny,source,3\ny,target,3",
        "review.csv": "source_id,target_id,verdict\n3,3,different",
    }
    assert ingest_and_clean(engine, tmp_path, files)[1]["anchors"] == [(0, 2, False, False)]


def test_pair_column_may_be_named_account_id(tmp_path):
    files = {f"{network}/profiles.csv": "id\n1" for network in ("source", "target")} | {
        "anchors.csv": "account_id,b\n1,1"
    }
    overrides = ["anchors.source_id=account_id", "anchors.target_id=b"]
    assert check_job(str(write_files(tmp_path, files)), overrides=overrides)["counts"]["anchors"] == 1


@pytest.mark.parametrize(
    ("files", "overrides", "message"),
    [
        ({"anchors.csv": PEOPLE + "x,shop,1\nx,shop,2"}, [], "several accounts in one network.*duplicates: .shop."),
        ({"anchors.csv": PEOPLE + "x,shop,1\nx,blog,b\ny,shop,1"}, [], "different people have an account in common"),
        ({"anchors.csv": "source_id,target_id\nshop:1,blog:b\nblog:b,shop:2"}, [], "several accounts in one network"),
        (
            {
                "anchors.csv": "source_id,target_id\nshop:1,blog:b\nblog:b,forum.example:1",
                "rejected.csv": "source_id,target_id\nshop:1,forum.example:1",
            },
            [],
            "marked as different people are one person",
        ),
        ({"anchors.csv": PEOPLE + "x,shops,1\nx,blog,b"}, [], 'no network "shops".*Did you mean "shop"'),
        ({"anchors.csv": "source_id,target_id\n1,2"}, [], "does not say which network"),
        ({"anchors.csv": PEOPLE + "x,shop,7\nx,blog,b"}, [], 'ids are no accounts of "shop"'),
        ({"anchors.csv": PEOPLE + ",shop,1"}, [], "no person_id or no network"),
        ({"networks/wiki/profiles.csv": "id,name\n"}, [], 'the network "wiki" has no users'),
        (
            {"anchors.csv": PEOPLE + "".join(f"?,shop,{n}\n" for n in range(1001))},
            ["duplicates=[shop]"],
            "limit is 1,000",
        ),
        ({}, ["duplicates=[shopp]"], 'duplicates: there is no network "shopp"'),
        ({}, ["encoder=jarua"], "take a `source` and a `target`"),
        ({}, ["networks.shop.profile=x.csv"], 'Did you mean "networks.shop.profiles"'),
    ],
)
def test_invalid_input_is_rejected_with_its_cause(tmp_path, files, overrides, message):
    with pytest.raises(Refusal, match=message):
        check_job(str(write_files(tmp_path, NETWORKS | files)), overrides=overrides)
