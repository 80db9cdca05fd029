"""An opt-out entry removes exactly the intended account, or the run fails with the entry's line number."""

import pytest

from jarua.ingest.opt_out.resolution import find_opted_out_ids
from tests.crawls import capture_ingest_error, create_job, ingest_files
from tests.ingest.xlsx_helpers import build_workbook

ACCOUNTS = {"forum": {"1", "2"}, "github": {"1", "2", "7"}, "shop": {"1", "github:7", "K9x"}}
NETWORKS = {f"networks/{name}/profiles.csv": "\n".join(["id", *sorted(ids)]) for name, ids in ACCOUNTS.items()}


def get_removed_accounts(directory, files, overrides=()):
    """Ingest `NETWORKS` with `files`, and return the (network, id) pairs that were removed."""
    remaining = {
        (row["side"], row["id"]) for row in ingest_files(directory, NETWORKS | files, overrides=overrides).entities
    }
    return {(name, account_id) for name, ids in ACCOUNTS.items() for account_id in ids} - remaining


@pytest.mark.parametrize(
    "files",
    [
        {"networks/shop/opt_out.csv": "id\n1"},
        {"networks/shop/opt_out.csv": "id\nshop:1"},
        {"opt_out.csv": "id\nShop: 1"},
        {"opt_out.csv": "network,id\nshop,1"},
        {"opt_out.csv": "person_id;Network;Account ID\np1;SHOP;1"},
        {"opt_out.csv": "id,site,date\n1,shop,2027-01-01"},
        {"opt_out.jsonl": [{"id": "1", "platform": "shop"}]},
        {"opt_out.csv": "id,via,site\n1,forum,shop"},
        {"networks/shop/opt_out.csv": "network,id\nshop.example,1"},
        {"opt_out/shop.txt": "1"},
        {"opt_out/2027-01-shop.txt": "1"},
        {"opt_out/Opt-out_shop_2027.txt": "1"},
        {"opt_out/shop/january.txt": "1"},
        {"opt_out/network=shop/part-0.csv": "id\n1"},
        {"opt_out.xlsx": build_workbook(shop=[["id"], ["1"]], forum=[["id"], ["9"]])},
    ],
)
def test_a_location_name_column_or_prefix_limits_an_entry_to_one_network(tmp_path, files):
    assert get_removed_accounts(tmp_path, files) == {("shop", "1")}


def test_global_and_per_network_lists_can_be_in_one_directory(tmp_path):
    files = {"opt_out/shop.txt": "1", "opt_out/all.txt": "2", "opt_out/legal.txt": "github:1"}

    assert get_removed_accounts(tmp_path, files) == {("shop", "1"), ("forum", "2"), ("github", "2"), ("github", "1")}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"networks/shop/opt_out.csv": "id\ngithub:7"}, ("shop", "github:7")),
        ({"opt_out.csv": "id\nshop:github:7"}, ("shop", "github:7")),
        ({"opt_out.csv": "network,id\nshop,github:7"}, ("shop", "github:7")),
        ({"opt_out.csv": "network,id\ngithub,7"}, ("github", "7")),
    ],
)
def test_an_id_may_begin_with_another_networks_name(tmp_path, files, expected):
    assert get_removed_accounts(tmp_path, files) == {expected}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"opt_out.csv": "id\ngithub:7"}, 'line 2 can be read as NETWORK:ID, or as a literal id in "shop"'),
        ({"networks/shop/opt_out.csv": "id\ngithub:2"}, "line 2 matches no account in its list's network"),
        ({"networks/shop/opt_out.csv": "network,id\nforum,1"}, "line 2 names a network that its list does not"),
        ({"opt_out.csv": "id\nstore:K9x"}, "line 2 matches no account, but a part of it names a user"),
        ({"opt_out.csv": "id\nstore:github:7"}, "line 2 matches no account, but a part of it names a user"),
        ({"opt_out.csv": "network,id\nstore,K9x"}, "line 2 names a network that its list does not"),
        ({"opt_out.csv": "site,id\nforum,1\nstore,K9x"}, "line 3 names a network that its list does not"),
        ({"opt_out.csv": "site,id\ngithub.com,1"}, "line 2 names a network that its list does not"),
        ({"opt_out/github.txt": "2", "opt_out/store.txt": "1"}, "store.txt: line 1 is a number that matches users of"),
        ({"opt_out.xlsx": build_workbook(store=[["id"], ["1"]])}, "line 2 is a number that matches users of"),
        (
            {"opt_out/shop_users.txt": "1"},
            'line 1 matches a user of "forum", but its row, header, sheet or file mentions',
        ),
        ({"opt_out.txt": "shop_id\n2"}, 'line 2 matches a user of "forum", but'),
        ({"opt_out.csv": "id,received_via\nK9x,forum"}, 'line 2 matches a user of "shop", but'),
        ({"opt_out.csv": "user_id,account_id\n1,K9x"}, 'has no column "id"'),
        (
            {"opt_out.csv": "id\nboard:u5", "networks/forum/relations.csv": "src,dst\n1,2\n1,u5"},
            "line 2 matches no account, but a part of it names a user",
        ),
    ],
)
def test_an_ambiguous_entry_or_a_renamed_network_stops_the_run(tmp_path, files, message):
    assert message in capture_ingest_error(tmp_path, NETWORKS | files)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"opt_out.csv": "network,id\nAll,2"}, {("forum", "2"), ("github", "2")}),
        ({"opt_out/shop_users.txt": "K9x", "opt_out/general.txt": "7"}, {("shop", "K9x"), ("github", "7")}),
    ],
)
def test_a_list_without_a_scope_applies_wherever_it_is_unambiguous(tmp_path, files, expected):
    assert get_removed_accounts(tmp_path, files) == expected


def test_where_may_split_a_list_by_other_names_for_the_networks(tmp_path):
    files = {"source.csv": "id\n1\n2", "target.csv": "id\n1\n2", "out.csv": "network,id\ntwitter,1\nsource,2"}
    opt_out = "{source: {path: out.csv, where: {network: twitter}}, target: {path: out.csv, where: {network: source}}}"
    job = create_job(tmp_path, files, f"source: source.csv\ntarget: target.csv\nopt_out: {opt_out}")

    assert find_opted_out_ids(job.inputs) == {"source": {"1"}, "target": {"2"}}


def test_exact_ids_selects_the_documented_interpretation(tmp_path):
    files = {"opt_out.csv": "id\ngithub:7\nstore:1"}

    assert get_removed_accounts(tmp_path, files, ["opt_out.shop.exact_ids=true"]) == {("github", "7")}


def test_a_prefix_also_selects_the_source_or_the_target(tmp_path):
    files = {"source/profiles.csv": "id\n1\n2", "target/profiles.csv": "id\n1\n2", "opt_out.txt": "target:1"}

    assert find_opted_out_ids(create_job(tmp_path, files).inputs) == {"source": set(), "target": {"1"}}


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
@pytest.mark.parametrize("handle", ["zoéquiménal", "voilà"])
@pytest.mark.parametrize("column", ["username", "id"])
def test_opted_out_user_is_removed_despite_mojibake_in_profiles(tmp_path, column, handle, encoding):
    garbled = handle.encode().decode(encoding)
    profiles = f"id,username\nU1,{garbled}\nU2,bo\n" if column == "username" else f"id\n{garbled}\nU2\n"

    assert list(ingest_files(tmp_path, {"source/profiles.csv": profiles, "source/opt_out.txt": handle}).users) == ["U2"]


def test_opted_out_user_is_detected_despite_mojibake_in_the_list_or_another_field(tmp_path):
    profiles = {"source/profiles.csv": "id,username,known_as\nU1,zoé,\nU2,voilà,JosÃ©\n"}

    assert list(ingest_files(tmp_path, profiles | {"opt_out.txt": "zoÃ©"}).users) == ["U2"]
    assert 'occurs in the field "known_as"' in capture_ingest_error(tmp_path, profiles | {"opt_out.txt": "José"})
    assert "line 1 matches no account, but" in capture_ingest_error(tmp_path, profiles | {"opt_out.txt": "voilÃ\xa0"})
