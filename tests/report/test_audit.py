"""Tests of audit sampling, confidence intervals and verdict files."""

import csv
import json

import numpy as np
import pytest

import jarua
from jarua.report import sampling
from jarua.report.audit import write_audit_sample
from jarua.report.intervals import (
    VerdictCounts,
    compute_confidence_interval,
    count_additional_verdicts,
    summarize_audit,
)
from jarua.report.messages import format_audit_sentences
from tests.browser import (
    PHONE_SCREEN,
    download_verdict_rows,
    get_displayed_pair_ids,
    get_pair_ids,
    open_report_page,
    press_keys,
)
from tests.runs import JARUA_COMMAND, read_result_rows, run_command


@pytest.fixture
def truth(tiny_job):
    """Return the true (source id, target id) pairs of `tiny_job`."""
    return set(map(get_pair_ids, read_result_rows(tiny_job.parent, "truth")))


def fill_sample_file(file, get_updates):
    """Update each row of the CSV `file` with the cells that `get_updates(row)` returns, and return the rows."""
    with file.open(encoding="utf-8-sig") as input_file:
        rows = [row | get_updates(row) for row in csv.DictReader(input_file)]
    with file.open("w", newline="") as output_file:
        csv.writer(output_file).writerows([rows[0], *map(dict.values, rows)])
    return rows


def build_truth_labeller(truth):
    """Return a `get_updates` callback that sets each row's verdict according to `truth`."""
    return lambda row: {"verdict": "same" if get_pair_ids(row) in truth else "different"}


def test_interval_is_clopper_pearson_and_collapses_on_the_full_population():
    assert compute_confidence_interval(VerdictCounts(10**6, 95, 5)) == pytest.approx((0.8872, 0.9836), abs=1e-4)
    assert compute_confidence_interval(VerdictCounts(10**6, 100)) == pytest.approx((0.025**0.01, 1))
    assert compute_confidence_interval(VerdictCounts(50, 45, 5)) == pytest.approx((0.9, 0.9))
    assert compute_confidence_interval(VerdictCounts(50, 45, 3, unsure=2)) == pytest.approx((0.9, 0.94))


@pytest.mark.parametrize("precision", [0.6, 0.9, 0.97, 0.995])
def test_interval_covers_the_true_precision_in_simulated_audits(precision):
    """Unsure verdicts fall mostly on false matches, which must not bias the interval upwards."""
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(200):
        is_true_match = rng.random(rng.integers(150, 5000)) < precision
        sample = rng.choice(is_true_match, rng.integers(20, 150), replace=False)
        is_decided = rng.random(len(sample)) > np.where(sample, 0.005, 0.3)
        low, high = compute_confidence_interval(
            VerdictCounts(len(is_true_match), *map(np.sum, (sample & is_decided, ~sample & is_decided, ~is_decided)))
        )
        is_covered.append(low <= is_true_match.mean() <= high)
    assert np.mean(is_covered) >= 0.93


def test_additional_verdict_count_reaches_the_margin():
    verdict_count = 100 + count_additional_verdicts(VerdictCounts(10**6, 90, 10), 0.02)
    for count, is_enough in (verdict_count, True), (verdict_count * 9 // 10, False):
        low, high = compute_confidence_interval(VerdictCounts(10**6, round(0.9 * count), count - round(0.9 * count)))
        assert (max(0.9 - low, high - 0.9) <= 0.02) == is_enough
    assert count_additional_verdicts(VerdictCounts(10**6, 9000, 1000), 0.02) == 0


@pytest.mark.parametrize(
    ("counts", "estimate", "sentence"),
    [
        (VerdictCounts(5000, 300, 0, unsure=100), None, "decide the unsure pairs"),
        (VerdictCounts(5000, 100), 0.961, "agrees with"),
        (VerdictCounts(80, 78, 2), 0.95, "agrees with"),
        (VerdictCounts(5000, 80, 20), 0.95, "does not agree"),
        (VerdictCounts(5000, 1000), None, "No more pairs are needed"),
    ],
)
def test_audit_sentences_match_the_metrics(counts, estimate, sentence):
    assert sentence in " ".join(format_audit_sentences(summarize_audit("", counts, VerdictCounts(0), estimate, 0.03)))


def test_exhaustive_audit_returns_the_true_precision_and_updates_the_report(finished_run_copy, truth, tmp_path):
    file, predicted = (
        tmp_path / "sample.csv",
        [get_pair_ids(row) for row in read_result_rows(finished_run_copy) if row["origin"] == "found"],
    )
    run_command(*JARUA_COMMAND, "audit", finished_run_copy, "--out", file)
    rows = fill_sample_file(file, build_truth_labeller(truth))
    assert len(predicted) <= sampling.DEFAULT_SAMPLE_SIZE and set(predicted) < set(map(get_pair_ids, rows))
    assert "name: " in rows[0]["source_profile"]

    audit = json.loads(run_command(*JARUA_COMMAND, "audit", finished_run_copy, "--verdicts", file, "--json").stdout)

    precision = len(truth.intersection(predicted)) / len(predicted)
    assert [audit["precision"], *audit["interval"]] == pytest.approx([precision] * 3)
    assert audit["most_recall"] >= len(truth.intersection(predicted)) / len(truth)
    assert f"Of {len(predicted)} random matches" in (finished_run_copy / "report.html").read_text()
    with pytest.raises(jarua.Refusal, match="exists already"):
        write_audit_sample(finished_run_copy, file)


def test_page_shows_the_csv_sample_without_probabilities(browser, finished_run_copy, truth, tmp_path):
    write_audit_sample(finished_run_copy, tmp_path / "sample.csv", 20)
    rows = fill_sample_file(tmp_path / "sample.csv", build_truth_labeller(truth))[:12]
    with open_report_page(browser, finished_run_copy, PHONE_SCREEN) as page:
        page.click("#start-review")
        press_keys(page, *"u" * 40, "Escape")
        page.click("#start-audit")
        assert "Probability" not in page.inner_text("#judging-body")
        for row in rows:
            assert get_displayed_pair_ids(page) == get_pair_ids(row)
            press_keys(page, "ArrowRight" if row is rows[3] else row["verdict"][0])
        download_verdict_rows(page, tmp_path / "marks.csv")
    fill_sample_file(tmp_path / "sample.csv", lambda row: {} if row in rows and row != rows[3] else {"verdict": ""})
    result = jarua.Result(finished_run_copy)
    audit = result.audit(tmp_path / "marks.csv")
    assert audit == result.audit(tmp_path / "sample.csv")
    assert audit["matches"]["unsure"] + audit["misses"]["unsure"] == 1
    assert audit["further"] > 0 and audit["interval"][0] < 0.8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"verdict": ""}, "holds no verdict"),
        ({"source_id": "nobody"}, 'no users of this run .such as "nobody"'),
        ({"audit": "run 0a0a0a0a"}, "names another run"),
        ({"verdict": "maybe"}, 'has the verdict "maybe"'),
    ],
)
def test_invalid_verdict_file_is_rejected(reference_run, tmp_path, change, message):
    write_audit_sample(reference_run, tmp_path / "sample.csv")
    fill_sample_file(tmp_path / "sample.csv", lambda row: {"verdict": "same"} | change)
    with pytest.raises(jarua.Refusal, match=message):
        jarua.Result(reference_run).audit(tmp_path / "sample.csv")


def test_pairs_outside_the_sample_are_rejected(reference_run, tmp_path):
    lines = [f"{row['source_id']},{row['target_id']},same" for row in read_result_rows(reference_run)]
    (tmp_path / "picked.csv").write_text("\n".join(["source_id,target_id,verdict", *lines]))
    with pytest.raises(jarua.Refusal, match="not in this run's sample"):
        jarua.Result(reference_run).audit(tmp_path / "picked.csv")


def test_audit_verdicts_recalibrate_the_next_run_but_review_verdicts_do_not(finished_run_copy, tiny_job, tmp_path):
    """Half of the verdicts are `different`, which implies that the run's probabilities were far too high."""
    file, verdicts, means = tmp_path / "sample.csv", iter(["same", "different"] * 100), {}
    write_audit_sample(finished_run_copy, file, 24)
    fill_sample_file(file, lambda row: {"verdict": next(verdicts)})
    for mode in "audit", "review":
        result = jarua.align(
            tiny_job, tmp_path / mode, settings={"review": file}, previous=finished_run_copy, quiet=True
        )
        assert any("an audit" in note for note in result.manifest["result"]["notes"]) == (mode == "audit")
        means[mode] = result.candidates.groupby("source_id").probability.max().loc[lambda maxima: maxima < 1].mean()
        fill_sample_file(file, lambda row: {"audit": ""})
    assert means["audit"] < 0.8 * means["review"]
