"""Tests the normalizers of emails, phone numbers, URLs, dates, places and names."""

import datetime
import random

import pytest

from jarua.normalization import contact, dates, geocoding, names


@pytest.mark.parametrize(
    ("normalize", "variants", "expected"),
    [
        (
            contact.normalize_email,
            ["Ilva.Q+news@GoogleMail.com", "mailto:ilvaq@gmail.com", "I Q <ilvaq@gmail.com>"],
            "ilvaq@gmail.com",
        ),
        (
            contact.normalize_phone,
            ["+1 (202) 555-0143", "001 202 5550143", "202.555.0143", "1-202-555-0143 ext. 7"],
            "025550143",
        ),
        (contact.normalize_phone, ["+44 (0)20 7946 0018", "020 7946 0018"], "079460018"),
        (contact.normalize_phone, ["+47 22 00 00 01", "22000001"], "22000001"),
        (
            contact.normalize_urls,
            ["HTTP://www.Moss.example/ilva/", "moss.example/ilva?utm_source=x#top"],
            "moss.example/ilva",
        ),
        (
            dates.normalize_date,
            ["1958-12-25T10:00Z", "25/12/1958", "12/25/58", "December 25, 1958", "25th Dec. 1958"],
            "1958-12-25",
        ),
        (dates.normalize_date, ["19580305", "1958年3月5日", "Wed, 5 March 1958"], "1958-03-05"),
        (dates.normalize_date, ["1970-01-01", "January 1, 1970"], ""),
        (geocoding.resolve_coordinates, ["59.91, 10.75", "(59.91 10.75)", "５９.９１, １０.７５"], "59.91 10.75"),
        (contact.normalize_urls, ["https://a.example/#/ilva Maps"], "a.example/#/ilva maps"),
        (names.romanise_name, ["김수빈", "김 수빈"], "kim subin"),
        (names.romanise_name, ["水谷結衣"], "mizutani yui"),
        (names.romanise_name, ["Ilva", "Ольга", "さくら"], ""),
    ],
)
def test_all_variants_normalize_to_one_canonical_form(normalize, variants, expected):
    assert {normalize(value) for value in variants} == {expected}


@pytest.mark.parametrize(
    ("normalize", "value"),
    [
        (contact.normalize_email, "ask me"),
        (contact.normalize_phone, "123"),
        (contact.normalize_urls, "coming soon"),
        (dates.normalize_date, "31/02/2024"),
        (geocoding.resolve_coordinates, "95.0, 10.0"),
        (geocoding.resolve_coordinates, "Quennethshire"),
        (geocoding.resolve_coordinates, "Florida"),
        (geocoding.resolve_coordinates, "Nowhere, Washington"),
        (geocoding.resolve_coordinates, "India"),
    ],
)
def test_an_invalid_value_normalizes_to_none(normalize, value):
    assert normalize(value) is None


def test_an_ambiguous_date_returns_both_dates_unless_day_first_is_set():
    both_dates = "2024-02-01 2024-01-02"
    assert [dates.normalize_date("01/02/2024", day_first) for day_first in (None, True, False)] == [
        both_dates,
        *both_dates.split(),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_random_date_round_trips_through_common_formats(seed):
    day = datetime.date(1971, 1, 1) + datetime.timedelta(random.Random(seed).randrange(20_000))
    for date_format, day_first in [
        ("%d.%m.%Y", True),
        ("%m/%d/%Y %H:%M", False),
        ("%d-%b-%Y", None),
        ("%Y/%m/%d", None),
    ]:
        assert dates.normalize_date(day.strftime(date_format), day_first) == day.isoformat()


def test_a_city_is_resolved_by_alternate_name_and_by_region():
    def resolve_degrees(value):
        return [round(float(part)) for part in geocoding.resolve_coordinates(value).split()]

    assert resolve_degrees("München") == resolve_degrees("Munich, Germany") == [48, 12]
    assert (resolve_degrees("Singapore"), resolve_degrees("New York"), resolve_degrees("Washington, DC")) == (
        [1, 104],
        [41, -74],
        [39, -77],
    )
    assert (resolve_degrees("Paris"), resolve_degrees("Paris, Texas"), resolve_degrees("London, Canada")) == (
        [49, 2],
        [34, -96],
        [43, -81],
    )
