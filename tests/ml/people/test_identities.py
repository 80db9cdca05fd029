import numpy as np
import pytest

from jarua.ml.people.identities import named
from jarua.ml.people.steadiness import steadied


def ids_after(person, earlier, key=b"next"):
    ids, changes = named(np.array(person), np.array(earlier, object), key)
    return ids.tolist(), changes


def test_in_a_merge_the_larger_person_keeps_the_id():
    assert ids_after([0, 0, 0], ["a", "b", "b"]) == (["b"] * 3, [("a", "merged", "b")])
    assert ids_after([0, 0], ["b", "a"]) == (["a"] * 2, [("b", "merged", "a")])


def test_in_a_split_the_larger_part_keeps_it():
    (new, *rest), changes = ids_after([0, 1, 1], ["a"] * 3)
    assert rest == ["a", "a"] and changes == [("a", "split", new)] and new != "a"


@pytest.mark.parametrize("seed", range(10))
def test_through_many_runs_an_id_names_one_person_and_never_comes_back(seed):
    rng, ids, retired = np.random.default_rng(seed), [""] * 30, set()
    for run in range(8):
        _, first, group = np.unique(rng.integers(20, size=30), return_index=True, return_inverse=True)
        before, (ids, _) = set(ids), ids_after(first[group], ids, bytes([run]))
        assert len(set(ids)) == len(set(zip(ids, group, strict=True))) == len(first)
        assert not retired & set(ids)
        assert ids_after(first[group], ids) == (ids, [])
        retired |= before - set(ids)


def test_a_decision_stands_until_the_evidence_has_really_changed():
    cases = [  # the probability now, whether matched before, the probability before, and whether matched now
        (0.45, True, 0.55, True),
        (0.05, True, 0.55, False),
        (0.55, False, 0.45, False),
        (0.55, False, 0.1, True),
        (0.75, False, 0.7, True),
        (0.55, False, 0, True),
    ]
    now, were_together, then, expected = map(np.array, zip(*cases, strict=True))
    assert ((steadied(now, were_together, then) > 0.5) == expected).all()
