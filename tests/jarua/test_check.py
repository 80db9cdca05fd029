"""Tests of the `check` command's summary and errors."""

import re
import subprocess
import sys

from jarua.check import check_job
from jarua.report.check import format_check_summary
from tests.crawls import write_files


def test_check_reports_row_counts_fill_rates_and_leaky_columns(engine_name, tmp_path):
    # `other` holds the target's id and `orcid` is shared. Names agree for some pairs only, and equal ids are ignored.
    source = [f"{n},n{n % 4},{(n + 1) % 12},0000-{n},{'Oslo' * (n < 3)}" for n in range(12)]
    target = [f"{(n + 1) % 12},n{n % 5},0000-{n}" for n in range(12)]
    files = {
        "source/profiles.csv": "\n".join(["id,name,other,orcid,town", *source, source[0], "x"]),
        "target/profiles.csv": "\n".join(["id,name,orcid", *target]),
        "anchors.csv": "source_id,target_id\n" + "".join(f"{n},{n + 1}\n" for n in range(6)),
    }

    summary = check_job(str(write_files(tmp_path, files)), overrides=[f"engine={engine_name}"])

    assert [tuple(column_pair.values()) for column_pair in summary["giveaways"]] == [
        ("source", "target", "orcid", "orcid", 12, 6),
        ("source", "target", "other", "", 12, 6),
    ]
    text = format_check_summary(summary)
    assert re.search(r"source.profiles +14 +12 +1 +1\n", text)
    assert "source.profiles: 1 set aside: malformed (such as 'profiles.csv:15')" in text
    assert re.search(r"town +place +3 \(25%\) +none\n", text)
    assert "the source's \"other\" equals the target's id" in text
    assert "Oslo" not in text


def test_setting_and_file_errors_are_reported_together_without_java(tmp_path):
    write_files(tmp_path, {"source/profiles.csv": "uid\n1\n", "target/profiles.csv": "id\n9E+18\n"})
    command = [sys.executable, "-c", "from jarua.cli import main; main()", "check", str(tmp_path), "--set", "sede=1"]

    process = subprocess.run(command, capture_output=True, text=True, env={"PATH": "", "JAVA_HOME": str(tmp_path)})

    assert process.returncode == 2
    settings, source, target = process.stderr.splitlines()
    assert 'Did you mean "seed"?' in settings
    assert 'source/profiles.csv: has no column "id"' in source
    assert "target/profiles.csv: 1 ids" in target
