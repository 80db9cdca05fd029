"""Tests of field type inference, renaming, derived columns and coordinates."""

import pytest

from jarua.ingest.job.init import write_job_file
from tests.crawls import capture_ingest_error, ingest_files, write_files

FORUM = (
    "id,login,first_name,last_name,mail,mobile,born,town,site,bio\n"
    "a,ilva_q,Ilva,Quenneth,ilva@moss.example,+1 202 555 0143,25/12/1958,Oslo,moss.example/ilva,maps and moss\n"
    "b,torvin7,Torvin,N/A,t@fern.example,(202) 555-0199,01/02/1990,Lyon,https://fern.example,ferns\n"
)
BLOG = "id,login,full_name,e_mail,lat,lon\nt1,ilvaq,Ilva Q.,ilva@moss.example,59.9,10.7\nt2,tb,Torvin,t@x.example,,\n"
BOTH = {"source/profiles.csv": FORUM, "target/profiles.csv": BLOG}


def test_field_types_are_inferred_and_derived_columns_are_paired(tmp_path):
    result = ingest_files(tmp_path, BOTH)

    assert result.fields == {
        "login": "handle", "name": "name", "full_name": "name", "mail": "email", "e_mail": "email", "mobile": "phone",
        "born": "date", "town": "place", "coordinates": "place", "site": "url",
    }  # fmt: skip
    assert (result.users["a"]["name"], result.users["b"]["name"]) == ("Ilva Quenneth", "Torvin")
    assert result.renamed == {"source": {"name": "full_name"}, "target": {"coordinates": "town"}}
    assert result.day_first == {"source": {"born": True}, "target": {}}


def test_unpaired_column_warning_suggests_a_working_rename(tmp_path):
    suggestion, unpaired_warning = (
        text for text in ingest_files(tmp_path, BOTH).warnings if text.startswith("Only the")
    )

    assert "`target.profiles.rename: {e_mail: mail}`" in suggestion
    assert unpaired_warning.startswith("Only the source has bio, born, mobile, site.")
    renamed = ingest_files(tmp_path, BOTH, overrides=["target.profiles.rename={e_mail: mail}"])
    assert "e_mail" not in renamed.kinds and not any("rename" in text for text in renamed.warnings)


@pytest.mark.parametrize(
    ("rename", "cause"), [("{emial: mail}", "Did you mean"), ("{e_mail: login}", "two attributes")]
)
def test_invalid_rename_is_rejected(tmp_path, rename, cause):
    assert cause in capture_ingest_error(tmp_path, BOTH, overrides=[f"target.profiles.rename={rename}"])


def test_declared_types_override_inference(tmp_path):
    result = ingest_files(tmp_path, BOTH, overrides=["kinds={mail: text, bio: name, lat: number}"])

    assert "mail" not in result.fields and result.fields["bio"] == "name"
    assert (result.kinds["lat"], "coordinates" in result.kinds) == ("number", False)


def test_attribute_can_join_arbitrary_columns(tmp_path):
    job = "source: {profiles: {path: source/profiles.csv, attributes: {where: {join: [town, bio]}}}}"
    assert ingest_files(tmp_path, {"source/profiles.csv": FORUM}, job).users["b"] == {"where": "Lyon ferns"}
    assert '"town and nope"' in capture_ingest_error(
        tmp_path, {"source/profiles.csv": FORUM}, job.replace("bio", "nope")
    )


def test_init_writes_inferred_field_types(tmp_path):
    write_files(tmp_path, {name: text.replace("login", "username") for name, text in BOTH.items()})
    write_job_file([str(tmp_path / "source"), str(tmp_path / "target")], str(tmp_path / "job.yaml"))
    assert "email: email, phone: phone, birthday: date" in (tmp_path / "job.yaml").read_text()


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
def test_mojibake_is_repaired_even_if_it_ends_in_a_whitespace_byte(tmp_path, encoding):
    names = ["Крутых", "José", "Ãgua à"]
    garbled = [name.encode().decode(encoding) for name in names[:2]] + names[2:]

    result = ingest_files(tmp_path, {"source/profiles.parquet": {"id": list("abc"), "bio": garbled}})

    assert [values["bio"] for values in result.users.values()] == names
    assert result.warnings == ['source.profiles: 2 values of "bio" were garbled UTF-8, and are repaired.']


def build_posts_csv(points):
    return "author,lat,lon\n" + "".join(f"a,{lat},{lon}\n" for lat, lon in points)


def test_invalid_coordinates_are_counted_and_zero_coordinates_are_null(tmp_path):
    files = {
        "source/profiles.csv": "id\na\n",
        "source/posts.csv": build_posts_csv([(59.9, 10.7), (200, 200), (3, ""), (0, 0)]),
    }

    result = ingest_files(tmp_path, files)

    assert [checkin[2:] for checkin in result.checkins] == [(59.9, 10.7), *[(None, None)] * 3]
    assert result.warnings == [
        "source.posts: 2 of 3 coordinates are out of range, no number or half a pair, and count as missing."
    ]


@pytest.mark.parametrize(
    "point", [(47.6, -122.3), (59.9, 10.7)], ids=["beyond 90 degrees", "inferred from the other network"]
)
def test_swapped_coordinates_are_rejected(tmp_path, point):
    files = {"source/posts.csv": build_posts_csv([point] * 30), "target/posts.csv": build_posts_csv([point[::-1]] * 30)}
    assert "swapped" in capture_ingest_error(tmp_path, files)


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("lat;long", "59,91;122.3 W", {"coordinates": "59.91000 -122.30000"}),
        ("home_lat;work_lon", "1;2", {"home_lat": "1", "work_lon": "2"}),
        ("lat;lon", "amo;far", {"lat": "amo", "lon": "far"}),
        ("name;first_name;last_name", ";Ilva;Q", {"name": "Ilva Q", "first_name": "Ilva", "last_name": "Q"}),
    ],
)
def test_only_matching_component_columns_are_joined(tmp_path, header, row, expected):
    assert ingest_files(tmp_path, {"source/profiles.csv": f"id;{header}\na;{row}\n"}).users["a"] == expected


def test_export_timestamp_is_excluded_despite_a_declared_field_type(tmp_path):
    rows = "".join(f"u{second * 7919 % 1000},2026-01-02T10:00:{second:02}\n" for second in range(40))
    result = ingest_files(tmp_path, {"source/profiles.csv": f"id,exported\n{rows}"}, overrides=["kinds.exported=date"])
    assert result.left_out["source"] == ["exported"]
