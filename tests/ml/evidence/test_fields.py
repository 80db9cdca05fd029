import numpy as np
import pyarrow as pa
import pytest

from jarua.ml.core.dataset import TypedField
from jarua.ml.core.pairs import Pairs
from jarua.ml.evidence.across import CODES
from jarua.ml.evidence.fields import respelt
from jarua.ml.evidence.kinds import Evidence
from tests.networks import FULL_PROFILE, make_dataset, make_text_column


def compared(kind, listed, keys=None):
    """The evidence for each pair of values, by the measure's name."""
    size, values = len(listed), [pair[side] for side in (0, 1) for pair in listed]
    keys = pa.array([pair[side] for side in (0, 1) for pair in keys] if keys else [None] * 2 * size, pa.string())
    given = make_dataset(
        size, texts={"x": make_text_column(values)}, fields={"x": TypedField(kind, keys)} if kind else {}
    )
    found = Evidence.of(respelt(given), 0, FULL_PROFILE).profiles.measure(
        Pairs(np.arange(size), np.arange(size) + size)
    )
    return {measure.name: values for measure, values in found.items()}


@pytest.mark.parametrize(
    ("one", "other", "agrees", "contradictions"),
    [
        ("william quenneth", "quenneth, bill", True, 0),
        ("billy q.", "william quenneth", True, 0),
        ("kim subin", "soo-bin kim", True, 0),
        ("ilva", "ilva quenneth", True, 0),
        ("ilva quenneth", "torvin quenneth", True, 1),
        ("ilva q", "torvin brask", False, 2),
    ],
)
def test_names_agree_part_by_part(one, other, agrees, contradictions):
    found = compared("name", [(one, other)])
    assert (found["parts that agree, by their rarity"][0] > 0, -found["no part that contradicts"][0]) == (
        agrees,
        contradictions,
    )


def test_chinese_characters_are_read_as_japanese_only_where_the_latin_names_are():
    listed = [("shui gu jie yi", "yui mizutani"), ("wang wei", "wei wang")]
    found = compared("name", listed, [("mizutani yui", None), ("ou i", None)])
    assert found["token-set ratio"].tolist() == [100, 100]


def test_an_unsettled_date_meets_either_reading_and_a_placeholder_is_missing():
    keys = [("2024-02-01 2024-01-02", "2024-01-02"), ("2024-02-01", "2024-02-04"), ("", "2024-01-02")]
    found = compared("date", [("x", "y")] * 3, keys)
    np.testing.assert_allclose(found["closeness in days"], [0, -np.log(4), np.nan], rtol=1e-6)


def test_a_town_is_as_far_from_coordinates_as_on_the_globe():
    found = compared("place", [("oslo", "60.91 10.75")], [("59.91 10.75", "60.91 10.75")])
    assert np.expm1(-found["closeness in kilometres"]) == pytest.approx([111], abs=1)
    assert "spelling" not in found


def test_a_handle_keeps_its_letters_or_its_number():
    found = compared("handle", [("@ilva_q", "ilvaq85"), ("moss85", "fern85")])
    assert np.nan_to_num([found["the same letters"], found["the same digits"]]).astype(bool).tolist() == [
        [1, 0],
        [0, 1],
    ]


def test_model_numbers_meet_whatever_hyphens_they_have():
    found = compared(None, [("player tf-dvd7006 black", "tfdvd7006"), ("tv lc37d44u", "tv kx900"), ("tv", "tv")])
    np.testing.assert_allclose(found[CODES.name], [1, 0, np.nan], atol=1e-6)
