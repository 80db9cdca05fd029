"""Tests of pair explanations and `jarua explain`."""

import json
import sys
from collections import defaultdict

import pyarrow.compute as pc
import pytest
from scipy.special import expit

import jarua
from benchmarks.processes import build_environment
from jarua.report.explain import explain_pair
from jarua.report.non_match_status import get_non_match_status
from jarua.report.run_results import RunResults
from jarua.runtime.run_directory import open_run
from jarua.schemas.tables import RELATIONS
from tests.pages import INJECTION_TEXT, rewrite_column
from tests.runs import JARUA_COMMAND, read_result_rows, run_command


@pytest.fixture(scope="module")
def explained(reference_run):
    """Return (stored row, explanation) for the top three candidates of each source account."""
    run = open_run(reference_run)
    results = RunResults(run, run.last_round, run.publish_output.summary["threshold"])
    rows = results.read_candidates(pc.field("rank") <= 3).to_pylist()
    return list(zip(rows, results.explain_pairs([(row["source"], row["target"]) for row in rows], 100), strict=True))


def get_predicted_match(directory):
    """Return the first match of the run in `directory` that is not an anchor."""
    return next(row for row in read_result_rows(directory) if row["origin"] == "found")


def test_contributions_add_up_to_the_stored_log_odds(explained):
    scored = [(row, pair) for row, pair in explained if row["log_odds"] is not None]
    assert len(scored) > 100
    for row, pair in scored:
        total = pair["base"] + sum(contribution["contribution"] for contribution in pair["contributions"])
        assert total == pytest.approx(row["log_odds"], abs=1e-3)
        assert expit(total + sum(adjustment["contribution"] for adjustment in pair["adjustments"])) == pytest.approx(
            row["probability"], abs=1e-3
        )


def test_status_is_consistent_with_the_displayed_probabilities(explained):
    for _, pair in explained:
        max_competitor_probability = max((competitor["probability"] for competitor in pair["rivals"]), default=0)
        assert pair["status"] != "outranked" or max_competitor_probability >= pair["probability"]
        assert pair["status"] != "unlikely" or pair["probability"] <= 0.5
    assert get_non_match_status(0.47, 0.39, 0.5) == "unlikely"


def test_account_without_neighbours_has_no_common_neighbour_contribution(finished_run_copy):
    match = get_predicted_match(finished_run_copy)
    assert "friends in common" in [
        contribution["group"] for contribution in explain_pair(finished_run_copy, match["source_id"])["contributions"]
    ]
    (open_run(finished_run_copy).get_stage_output("clean").directory / "relations").delete()
    (open_run(finished_run_copy).get_stage_output("clean").directory / "relations").write_table(RELATIONS.empty_table())
    groups = [
        contribution["group"] for contribution in explain_pair(finished_run_copy, match["source_id"])["contributions"]
    ]
    assert "friends in common" not in groups and "no friends to compare" in groups


def test_matched_flag_and_status_agree_with_the_published_matches(explained, reference_run):
    published = {(row["source_id"], row["target_id"]): row for row in read_result_rows(reference_run)}
    matched_ids = {user for ids in published for user in ids}
    for _, pair in explained:
        ids = pair["source_id"], pair["target_id"]
        assert pair["matched"] == (ids in published)
        if row := published.get(ids):
            assert pair["status"] == ("suspect" if row["suspect"] else row["origin"])
        else:
            assert pair["status"] in (("taken",) if matched_ids & set(ids) else ("unlikely", "outranked", "contested"))
            assert pair["status"] != "taken" or any(competitor["matched"] for competitor in pair["rivals"])
    assert {"anchor", "found", "taken", "outranked"} <= {pair["status"] for _, pair in explained}


def test_common_neighbours_and_labels_match_the_input_files(explained, reference_run, tiny_job):
    partner, neighbours = (
        {row["source_id"]: row["target_id"] for row in read_result_rows(reference_run)},
        defaultdict(set),
    )
    names = {}
    for network in ("source", "target"):
        names |= {(network, row["id"]): row["name"] for row in read_result_rows(tiny_job.parent / network, "profiles")}
        for row in read_result_rows(tiny_job.parent / network, "relations"):
            neighbours[network, row["src"]].add(row["dst"])
            neighbours[network, row["dst"]].add(row["src"])
    for _, pair in explained:
        source, target = ("source", pair["source_id"]), ("target", pair["target_id"])
        common_neighbours = {
            (user, partner[user]) for user in neighbours[source] if partner.get(user) in neighbours[target]
        }
        assert pair["friends"]["in_common"] == len(common_neighbours)
        assert {
            (example["source_id"], example["target_id"]) for example in pair["friends"]["examples"]
        } <= common_neighbours
        assert (pair["source_label"], pair["target_label"]) == (names[source], names[target])


def test_single_account_query_returns_match_or_top_candidate_with_competitors(reference_run):
    result, match = jarua.Result(reference_run), get_predicted_match(reference_run)
    assert result.explain(match["source_id"]).items() >= {"target_id": match["target_id"], "status": "found"}.items()

    unmatched = result.candidates[~result.candidates.source_id.isin(result.matches.source_id)]
    user = unmatched[unmatched["rank"] == 2].source_id.iloc[0]
    first, second = unmatched[unmatched.source_id == user].target_id[:2]
    pair = result.explain(user)
    assert (pair["target_id"], pair["matched"], pair["reason"][:11]) == (first, False, "Not matched")
    assert (user, second) in [(competitor["source_id"], competitor["target_id"]) for competitor in pair["rivals"]]


def test_account_without_candidates_has_status_not_compared(finished_run_copy, explained):
    row, pair = next((row, pair) for row, pair in explained if row["rank"] == 1 and not row["chosen"])
    other_source = next(candidate["source"] for candidate, _ in explained if candidate["source"] != row["source"])
    rewrite_column(
        finished_run_copy,
        "match",
        "candidates",
        "source",
        lambda stored_row: other_source if stored_row["source"] == row["source"] else stored_row["source"],
    )
    explanation = explain_pair(finished_run_copy, pair["source_id"])
    assert (explanation["target_id"], explanation["status"], explanation["rivals"]) == (None, "not compared", [])


def test_query_resolves_an_id_or_name_in_either_network(finished_run_copy):
    source, target = (
        get_predicted_match(finished_run_copy)["source_id"],
        get_predicted_match(finished_run_copy)["target_id"],
    )
    users = {
        row["user"]: row["id"]
        for row in (open_run(finished_run_copy).get_stage_output("clean").directory / "users").read_table().to_pylist()
    }
    rewrite_column(
        finished_run_copy,
        "clean",
        "texts",
        "raw",
        lambda row: "Ting Wu" if users[row["user"]] in (source, target) else "Ana Silva",
    )
    for query in [target], [f"target:{target}"], [target, source], ["ting  wu"]:
        assert explain_pair(finished_run_copy, *query) == explain_pair(finished_run_copy, source)
    for query, message in [
        ("nobody", "no user with the id or name 'nobody'"),
        ("Tign Wu", f"These are alike: 'source:{source}', 'target:{target}'"),
        ("Ana Silva", "accounts have that name"),
    ]:
        with pytest.raises(jarua.Refusal, match=message):
            explain_pair(finished_run_copy, query)


def test_terminal_output_escapes_markup_and_control_characters(finished_run_copy):
    rewrite_column(finished_run_copy, "clean", "texts", "raw", lambda row: f"{INJECTION_TEXT}\x1b[2J\u202e")
    output = run_command(
        *JARUA_COMMAND,
        "explain",
        finished_run_copy,
        get_predicted_match(finished_run_copy)["source_id"],
        env=build_environment(COLUMNS=300),
    ).stdout
    assert rf"{INJECTION_TEXT}\x1b[2J\u202e" in output
    assert "\x1b" not in output and "\u202e" not in output


def test_the_command_prints_json_and_loads_neither_spark_nor_torch(reference_run):
    user = get_predicted_match(reference_run)["source_id"]
    process = run_command(sys.executable, "-X", "importtime", "-m", "jarua", "explain", reference_run, user, "--json")
    assert json.loads(process.stdout) == explain_pair(reference_run, user)
    imported = {line.rsplit("|", 1)[-1].strip() for line in process.stderr.splitlines()}
    assert imported & {"pyspark", "torch", "numba", "lightgbm"} == {"lightgbm"}
