"""The tutorial's own commands, on small networks."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd
from typer.testing import CliRunner

from jarua.cli import app
from tests.pages import read_page_data
from tests.runs import REPOSITORY_ROOT, read_result_rows, run_command

PAGE = (REPOSITORY_ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def find_code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def execute_command(command, monkeypatch):
    """Run `command` after shell expansion. jarua runs in this process, where the test can patch it."""
    if command.startswith("cd "):
        return monkeypatch.chdir(command.removeprefix("cd "))
    if not command.startswith("jarua "):
        return run_command("bash", "-c", command).stdout
    _, *arguments = run_command("bash", "-c", rf"printf '%s\n' {command}").stdout.splitlines()
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def fill_in_verdicts(sample):
    """Fill in the audit's verdicts from the ground truth. Return the true pairs and the false pairs."""
    person = {f"{row['network']}:{row['account_id']}": row["person_id"] for row in read_result_rows("dumps", "truth")}
    rows = pd.read_csv(sample)
    is_same = rows["source_id"].map(person) == rows["target_id"].map(person)
    rows.assign(verdict=is_same.map({True: "same", False: "different"})).to_csv(sample, index=False)
    return [rows.loc[mask, ["source_id", "target_id"]].to_numpy().tolist() for mask in (is_same, ~is_same)]


def read_person_ids(run):
    return {f"{row['network']}:{row['account_id']}": row["person_id"] for row in read_result_rows(run, "people")}


def test_the_tutorial_leads_from_three_dumps_to_audited_people(tmp_path, monkeypatch):
    # The demo has a test of its own, so here it only writes its networks.
    monkeypatch.setattr("jarua.cli.demo.DEMO_USER_COUNT", 200)
    monkeypatch.setattr("jarua.cli.demo.TUTORIAL_USER_COUNT", 200)
    monkeypatch.chdir(tmp_path)
    outputs = {}

    for command in "".join(find_code_blocks("bash")).splitlines():
        if "--verdicts" in command:
            same, different = fill_in_verdicts("sample.csv")
        with monkeypatch.context() as patch:
            if command.startswith("jarua demo"):
                patch.setattr("jarua.runner.run_job", lambda job, out: None)
                patch.setattr("jarua.report.evaluate.evaluate_run", lambda out, truth: defaultdict(float))
            outputs[command.split()[1]] = execute_command(command, monkeypatch)

    assert outputs["check"].splitlines()[-1].startswith("Ready to run")
    first_prediction = next(row for row in read_result_rows("first") if row["origin"] == "found")
    assert first_prediction["source_id"].partition(":")[2] in outputs["explain"]
    assert {bool(pair["profiles"]) for pair in read_page_data(Path("shared.html"))["sample"]} == {False}
    before, after = read_person_ids("first"), read_person_ids("second")
    correct_count, wrong_count = (
        sum(before[one] == before[other] for one, other in pairs) for pairs in (same, different)
    )
    assert f"{correct_count} are right and {wrong_count} wrong" in outputs["audit"]
    assert (correct_count + wrong_count, len(after)) == (100, 630)
    assert "are not used" not in Path("second/manifest.json").read_text()
    assert {after[one] == after[other] for one, other in same} == {True}
    assert {after[one] == after[other] for one, other in different} == {False}
    assert sum(before[account] == after[account] for account in after) > 0.85 * len(after)
    assert float(dict(line.split() for line in outputs["evaluate"].splitlines())["f1"]) > 0.7
    assert any(row["origin"] == "found" for row in read_result_rows("pair"))
