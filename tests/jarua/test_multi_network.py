"""End-to-end runs on multiple networks with duplicate accounts."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import jarua
from jarua.report.audit import write_audit_sample
from jarua.runtime.promote import find_regressions
from jarua.synthetic.multi_network import generate_multi_network
from tests.runs import JARUA_COMMAND, read_result_rows, run_command

NETWORKS = ["forum", "microblog", "photos"]
ACCOUNT = ["network", "account_id"]
DUPLICATE_SETTINGS = {"duplicates": NETWORKS}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return generate_multi_network(tmp_path_factory.mktemp("sites"), 300, seed=2, duplicate_fraction=0.1)


@pytest.fixture(scope="module")
def result(data, tmp_path_factory):
    return jarua.align(data, tmp_path_factory.mktemp("run"), settings=DUPLICATE_SETTINGS, quiet=True)


def read_table(data, name):
    return pd.read_parquet(data / f"{name}.parquet")


def build_in_memory_job(data, sites=NETWORKS):
    return {
        "networks": {
            site: {n: read_table(data, f"networks/{site}/{n}") for n in ("profiles", "relations")} for site in sites
        }
    }


def get_account_pairs(people):
    named = people.assign(name=people.network + ":" + people.account_id)
    both = named.merge(named, on="person_id").query("name_x < name_y")
    return set(zip(both.name_x, both.name_y, strict=True))


def test_every_account_has_one_person_and_the_matches_are_their_pairs(data, result):
    people, anchors, truth = (
        result.people,
        get_account_pairs(read_table(data, "anchors")),
        get_account_pairs(read_table(data, "truth")),
    )
    assert len(people) == 3 * 330 and not people.duplicated(ACCOUNT).any() and people.probability.between(0, 1).all()
    assert get_account_pairs(people) == {
        tuple(sorted(pair)) for pair in zip(result.matches.source_id, result.matches.target_id, strict=True)
    }
    assert anchors <= get_account_pairs(people)

    predicted = get_account_pairs(people) - anchors
    metrics = result.evaluate(data / "truth.parquet")
    assert metrics["f1"] == pytest.approx(2 * len(predicted & truth) / (len(predicted) + len(truth)), abs=1e-4)
    assert metrics["f1"] > 0.8
    assert sum(one.split(":")[0] == other.split(":")[0] for one, other in predicted & truth) > 20


def test_neither_the_networks_order_nor_the_engine_changes_the_people(data, result, spark, tmp_path):
    job = (
        build_in_memory_job(data, NETWORKS[::-1])
        | DUPLICATE_SETTINGS
        | {"anchors": read_table(data, "anchors")[::-1], "engine": "spark"}
    )
    pd.testing.assert_frame_equal(jarua.align(job, tmp_path, quiet=True).people, result.people)


def test_two_networks_without_an_anchor_between_them_are_aligned_through_a_third(tmp_path):
    data = generate_multi_network(
        tmp_path / "data", 400, seed=3, duplicate_fraction=0, anchor_fraction=0.7, relations_per_user=20
    )
    job, anchor_pairs = build_in_memory_job(data), sorted(get_account_pairs(read_table(data, "anchors")))
    for network in job["networks"].values():
        network["profiles"] = network["profiles"][["id"]]
    by_hub = [pair for pair in anchor_pairs if "microblog" in str(pair)]
    anchors = pd.DataFrame(by_hub, columns=["source_id", "target_id"]).drop_duplicates("target_id")
    anchors = anchors[~anchors.source_id.isin(anchors.target_id)]  # so no known person is in both of the others

    predicted = get_account_pairs(jarua.align(job | {"anchors": anchors}, tmp_path / "run", quiet=True).people)

    predicted, true = (
        {pair for pair in some if "microblog" not in str(pair)}
        for some in (predicted, get_account_pairs(read_table(data, "truth")) | set(anchor_pairs))
    )
    assert len(predicted & true) > 0.8 * len(true) and len(predicted & true) > 0.8 * len(predicted)


def test_one_network_gives_its_second_accounts_without_any_anchor(tmp_path):
    data = generate_multi_network(
        tmp_path / "data", 600, seed=4, network_names=("forum",), duplicate_fraction=0.5, anchor_fraction=0
    )
    metrics = jarua.align(data, tmp_path / "run", quiet=True).evaluate(data / "truth.parquet")
    assert metrics["precision"] > 0.75 and metrics["recall"] > 0.5


def test_unrelated_networks_give_no_match(tmp_path):
    sites = [
        generate_multi_network(tmp_path / name, 400, seed, network_names=(name,), duplicate_fraction=0)
        for seed, name in enumerate(NETWORKS)
    ]
    job = {
        "networks": {
            name: site / "networks" / name / "profiles.parquet" for name, site in zip(NETWORKS, sites, strict=True)
        }
    }
    result = jarua.align(job, tmp_path / "run", quiet=True)
    assert len(result.matches) == 0 and "too little to learn from" in result.manifest["result"]["notes"][0]


@pytest.mark.parametrize("out", ["next", "run"])
def test_an_update_keeps_ids_reports_reasons_and_removes_opted_out_users(data, result, tmp_path, out):
    previous_run, data = shutil.copytree(result.folder, tmp_path / "run"), shutil.copytree(data, tmp_path / "data")
    two_account_people = result.people.groupby("person_id").filter(lambda person: len(person) == 2).person_id
    confident = result.matches.query("origin == 'found' and probability > 0.9 and source_id.str.startswith('forum')")
    confident = confident[
        confident.source_id.str.removeprefix("forum:").isin(result.people.account_id[two_account_people.index])
    ]
    (opted_out_id, opted_out_partner), (deleted_id, _), rejected_pair = confident[
        ["source_id", "target_id"]
    ].to_numpy()[:3]
    opted_out_id, deleted_id = opted_out_id.removeprefix("forum:"), deleted_id.removeprefix("forum:")
    (data / "networks/forum/opt_out.csv").write_text(f"id\n{opted_out_id}")
    (data / "rejected.csv").write_text(f"source_id,target_id\n{rejected_pair[0]},{rejected_pair[1]}")
    for name in "profiles", "relations":
        rows = read_table(data, f"networks/forum/{name}")
        rows[~rows.isin([deleted_id]).any(axis=1)].to_parquet(data / f"networks/forum/{name}.parquet", index=False)

    after = jarua.align(data, tmp_path / out, settings=DUPLICATE_SETTINGS, previous=previous_run, quiet=True)

    both = result.people.merge(after.people, on=ACCOUNT)
    assert len(both) == len(result.people) - 2 and (both.person_id_x == both.person_id_y).mean() > 0.97
    moved = both.query("person_id_x != person_id_y")
    assert set(zip(moved.person_id_x, moved.person_id_y, strict=True)) == set(
        zip(after.id_changes.previous_person_id, after.id_changes.person_id, strict=True)
    )
    reasons = after.changes.query("change == 'withdrawn'").set_index("reason")
    assert opted_out_partner not in {*after.changes.source_id, *after.changes.previous_target_id}
    assert reasons.source_id["account gone"] == f"forum:{deleted_id}"
    assert reasons.source_id["rejected"] == rejected_pair[0]
    for file in (tmp_path / out).rglob("*"):
        if file.suffix == ".parquet":
            assert file.is_dir() or opted_out_id not in pd.read_parquet(file).to_csv()
    assert opted_out_id not in (tmp_path / out / "people.csv").read_text()


def test_any_account_is_explained_with_its_person(result):
    match = result.matches.query("origin == 'found' and probability > 0.9").iloc[0]
    network, account = match.target_id.split(":")
    pair = result.explain(match.target_id, match.source_id)
    assert (pair["source_id"], pair["status"], pair["matched"]) == (match.source_id, "found", True)
    assert pair["person_id"] == result.people.set_index(ACCOUNT).person_id[network, account]
    assert {match.source_id, match.target_id} <= set(pair["accounts"])
    assert pair["base"] + sum(part["contribution"] for part in pair["contributions"]) == pytest.approx(
        pair["log_odds"], abs=1e-3
    )
    assert result.explain(account)["matched"]
    assert not result.explain(result.people.drop_duplicates("person_id", keep=False).account_id.iloc[0])["matched"]


def test_the_audit_interval_contains_the_true_precision(data, result, tmp_path):
    copy, truth = shutil.copytree(result.folder, tmp_path / "run"), get_account_pairs(read_table(data, "truth"))
    write_audit_sample(copy, tmp_path / "sample.csv")
    rows = pd.read_csv(tmp_path / "sample.csv")
    rows["verdict"] = [
        "same" if pair in truth else "different" for pair in zip(rows.source_id, rows.target_id, strict=True)
    ]
    rows.to_csv(tmp_path / "sample.csv", index=False)
    low, high = jarua.Result(copy).audit(tmp_path / "sample.csv")["interval"]
    assert low <= result.evaluate(data / "truth.parquet")["precision"] <= high


def test_the_promotion_gate_rejects_a_run_with_overmerged_clusters(result):
    chained = result.manifest | {"result": result.manifest["result"] | {"people": 100}}
    assert find_regressions(result.manifest, result.manifest, 0.5, 0.1) == []
    assert "accounts for each person rose" in find_regressions(result.manifest, chained, 0.5, 0.1)[0]


def test_a_new_account_is_looked_up_by_its_profile_and_neighbours(data, tmp_path):
    job, truth = (
        build_in_memory_job(data) | DUPLICATE_SETTINGS | {"anchors": read_table(data, "anchors")},
        read_table(data, "truth").set_index(ACCOUNT).person_id,
    )
    profiles, relations = job["networks"]["photos"].values()
    new = profiles[profiles.id.isin(truth["photos"].index)][:30]
    job["networks"]["photos"] = {
        "profiles": profiles.drop(new.index),
        "relations": relations[~relations.isin(set(new.id)).any(axis=1)],
    }
    result, correct_count = jarua.align(job, tmp_path, quiet=True), 0
    for profile in new.to_dict("records"):
        neighbours = {*relations.src[relations.dst == profile["id"]], *relations.dst[relations.src == profile["id"]]}
        match = result.lookup("photos", profile, neighbours)["match"]
        correct_count += (
            bool(match) and truth.get((match["network"], match["account_id"])) == truth["photos", profile["id"]]
        )
    assert correct_count >= 22
    assert result.lookup("photos", {"Name": "Qzxv Wkjh", "handle": "qqqzzz"})["match"] is None
    for network, profile, message in (
        ("shop", {}, 'no network "shop"'),
        ("photos", {"nmae": "A"}, 'Did you mean "name"'),
    ):
        with pytest.raises(jarua.Refusal, match=message):
            result.lookup(network, profile)


def test_a_source_and_a_target_have_people_and_a_lookup_too(reference_run, tiny_job):
    people = pd.DataFrame(read_result_rows(reference_run, "people"))
    assert get_account_pairs(people) == {
        (f"source:{row['source_id']}", f"target:{row['target_id']}") for row in read_result_rows(reference_run)
    }
    match = max(
        (row for row in read_result_rows(reference_run) if row["origin"] == "found"), key=lambda row: row["probability"]
    )
    profile = next(
        row for row in read_result_rows(tiny_job.parent / "source", "profiles") if row["id"] == match["source_id"]
    )
    lookup_result = json.loads(
        run_command(
            *JARUA_COMMAND, "lookup", reference_run, "--network=source", "--profile", json.dumps(profile), "--json"
        ).stdout
    )
    assert match["target_id"] in [predicted["account_id"] for predicted in lookup_result["candidates"]]


def test_a_source_and_a_target_that_gain_duplicates_keep_their_ids_and_matches(finished_run_copy, tiny_job):
    before, settings = jarua.Result(finished_run_copy).people, {"encoder": "none", "duplicates": ["target"]}
    after = jarua.align(tiny_job, finished_run_copy, settings=settings, previous=finished_run_copy, quiet=True)
    assert (before.merge(after.people, on=ACCOUNT).eval("person_id_x == person_id_y")).mean() > 0.9
    assert len(after.changes) < 0.3 * len(after.matches)


@pytest.mark.parametrize("attribute_type", ["text", "number", "vector"])
def test_one_informative_column_of_any_type_resolves_people_despite_many_equal_accounts(attribute_type, tmp_path):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghij"), 7)) for _ in range(200)]
    values = {"text": words, "number": rng.random(200) * 1e6, "vector": list(rng.normal(size=(200, 8)))}[attribute_type]
    profiles = pd.DataFrame({"id": range(250), "code": [*values, *[values[-1]] * 50]})
    profiles = {site: profiles.assign(colour=rng.choice(words[:30], 250)) for site in (1, 2, 3)}
    anchors = pd.DataFrame([(n, site, n) for n in range(60) for site in "123"], columns=["person_id", *ACCOUNT])
    job = {"networks": {site: {"profiles": rows} for site, rows in profiles.items()}, "anchors": anchors}

    people = jarua.align(job, tmp_path, quiet=True).people

    distinct = people[people.account_id.astype(int) < 199].groupby("person_id").account_id
    assert (distinct.nunique() == 1).all() and (distinct.size() == 3).mean() > 0.9
