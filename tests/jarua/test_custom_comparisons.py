"""Tests of user-defined comparison functions."""

import numpy as np
import pandas as pd
import pytest
import yaml

import jarua
from tests.runs import get_step_names, read_step_attempts

SIZE = 120
CODE = """
def mirrored(source, target):
    return [one == other[::-1] for one, other in zip(source, target)]

import functools

@functools.cache
def letters(value):
    return ["".join(sorted(value))]
"""
CUSTOM_COMPARISON = {"attribute": "Token", "function": "user_functions:mirrored", "keys": "user_functions:letters"}


@pytest.fixture
def job(tmp_path):
    """A job in which each target's token is its partner's reversed, which no built-in comparison detects."""
    rng = np.random.default_rng(0)
    tokens = ["".join(rng.permutation(list("abcdefghijklmnopqrstuvwxyz"))[:12]) for _ in range(SIZE)]
    ids = [f"u{value}x" for value in rng.permutation(10**4)[:SIZE]]
    pd.DataFrame({"id": ids, "token": tokens}).to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame({"id": ids, "token": [token[::-1] for token in tokens]}).to_csv(tmp_path / "b.csv", index=False)
    pd.DataFrame({"source_id": ids[:80], "target_id": ids[:80]}).to_csv(tmp_path / "known.csv", index=False)
    (tmp_path / "user_functions.py").write_text(CODE)
    files = {"source": "a.csv", "target": "b.csv", "anchors": "known.csv", "encoder": "none"}
    files["matcher"] = {"budget": 20}  # an out-of-core run, which pickles the functions
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(files | {"comparisons": {"mirrored": CUSTOM_COMPARISON}}))
    return tmp_path / "job.yaml"


def count_correct_matches(result):
    return len(result.matches.query("origin == 'found' and source_id == target_id"))


def test_a_module_beside_the_job_proposes_and_compares_and_an_edit_repeats_the_matching(job, engine_name, tmp_path):
    result = jarua.align(job, out := tmp_path / "run", settings={"engine": engine_name}, quiet=True)

    assert count_correct_matches(result) == 40 and result.embeddings is None
    (top_contribution, *_) = result.explain(result.matches.query("origin == 'found'")["source_id"].iloc[0])[
        "contributions"
    ]
    assert any("mirrored" in feature["name"] for feature in top_contribution["measures"])
    before = read_step_attempts(out)
    (tmp_path / "user_functions.py").write_text(CODE + "# changed\n")
    jarua.align(job, out, quiet=True)
    assert get_step_names(read_step_attempts(out).keys() - before.keys()) == [
        "match-0",
        "prepare",
        "publish",
        "resolve",
    ]


def test_python_passes_any_function(job, tmp_path):
    step = -1
    comparison = {"function": lambda source, target: np.array(source) == [value[::step] for value in target]}
    assert (
        count_correct_matches(
            jarua.align(job, tmp_path / "run", settings={"comparisons.mirrored": comparison}, quiet=True)
        )
        == 40
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"function": "nowhere:compare"}, "cannot be loaded"),
        ({"attribute": "tokn"}, 'Did you mean "token"'),
        ({"function": lambda source, target: [1.0]}, "gave 1 numbers"),
        (
            {"function": lambda source, target: int(source[0])},
            r"failed with ValueError at .*, line \d+\. It",
        ),
    ],
)
def test_an_invalid_comparison_is_rejected_without_quoting_a_profile(job, tmp_path, change, cause):
    with pytest.raises(jarua.Refusal, match=cause):
        jarua.align(job, tmp_path / "run", settings={"comparisons.mirrored": change}, quiet=True)
