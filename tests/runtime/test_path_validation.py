"""Tests that a run directory inside the job's inputs is rejected."""

from contextlib import nullcontext

import pytest

from jarua.errors import Refusal
from jarua.runtime.path_validation import validate_output_directory
from jarua.storage.location import Location
from tests.crawls import create_job
from tests.runs import JARUA_COMMAND, run_command

FORUM_FILES = {"forum/users.csv": "id\na\n"}


@pytest.mark.parametrize(
    ("profiles", "output_path", "is_rejected"),
    [
        ("forum", "forum", True),
        ("forum", "forum/runs/today", True),
        ("forum", "link", True),
        ("link", "forum/run", True),
        ("for*", "forum/run", True),
        ("forum/*.csv", "forum", True),
        ("forum/**/part-*.parquet", "forum/run", True),
        ("forum/*.csv", "forum/run", False),
        ("forum/users*", "forum", False),
        ("forum/users.csv", "forum", False),
        ("forum", "forum-run", False),
        ("forum", "forum/.run", False),
        ("forum", ".", False),
    ],
)
def test_a_run_directory_that_the_job_would_read_is_rejected(tmp_path, profiles, output_path, is_rejected):
    job = create_job(tmp_path, FORUM_FILES, f"source: {{profiles: '{profiles}'}}")
    (tmp_path / "link").symlink_to("forum")

    with pytest.raises(Refusal, match=r"^--out .* reads as source\.profiles") if is_rejected else nullcontext():
        validate_output_directory(job.inputs, Location.from_path(tmp_path / output_path).resolve_symlinks())


@pytest.mark.parametrize("command", [["run"], ["stage", "begin"]])
def test_the_output_directory_is_rejected_before_anything_is_written(tmp_path, command):
    create_job(tmp_path, FORUM_FILES, "source: {profiles: forum}")

    stderr = run_command(
        *JARUA_COMMAND, *command, "job.yaml", "--out", "forum", expected_exit_code=2, cwd=tmp_path
    ).stderr

    assert stderr.startswith("--out")
    assert [file.name for file in (tmp_path / "forum").iterdir()] == ["users.csv"]
