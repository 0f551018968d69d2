"""The precedence of dates, and dates that are only a year, a month or a day."""

from pathlib import Path

import pytest
from PIL.ExifTags import Base as Tag
from support import get_hit_stems, open_fake_library
from tagged_pictures import (
    OSLO,
    build_property_packet,
    get_date,
    write_picture,
    write_takeout_sidecar,
)
from test_keywords import encode_iim

ORIGINAL = {Tag.DateTimeOriginal: "2019:12:31 23:30:00"}
WITH_OFFSET = ORIGINAL | {Tag.OffsetTimeOriginal: "-08:00"}
DIGITISED = {Tag.DateTimeDigitized: "2021:02:03 10:00:00"}
EXIF_DATE = ("2019-12-31T23:30:00", "EXIF")


@pytest.mark.parametrize(
    ("exif_tags", "property_name", "text", "expected"),
    [
        (ORIGINAL, "xmp:CreateDate", "2024-02-02T09:00:00", EXIF_DATE),
        (ORIGINAL, "exif:DateTimeOriginal", "2001-02-03T04:05", ("2001-02-03T04:05:00", "")),
        (ORIGINAL, "photoshop:DateCreated", "2019-12-31", EXIF_DATE),
        (ORIGINAL, "exif:DateTimeOriginal", "2020-01-01T07:30:00Z", EXIF_DATE),
        (WITH_OFFSET, "exif:DateTimeOriginal", "2020-01-01T07:30:00.000+00:00", EXIF_DATE),
        (WITH_OFFSET, "exif:DateTimeOriginal", "2019-12-31T23:30:00Z", EXIF_DATE),
        (WITH_OFFSET, "exif:DateTimeOriginal", "2015-06-01T03:00Z", ("2015-05-31T19:00:00", "")),
        (ORIGINAL, "exif:DateTimeOriginal", "2020-01-01T08:30+01:00", ("2020-01-01T08:30:00", "")),
        (DIGITISED, "photoshop:DateCreated", "1978-06", ("1978-06", "")),
        (DIGITISED, "xmp:CreateDate", "2020-01-01", ("2020-01-01", " (digitised)")),
    ],
)
def test_an_xmp_sidecar_and_exif_give_one_date(
    lib, tmp_path, exif_tags, property_name, text, expected
):
    path = write_picture(tmp_path / "photos/a.jpg", exif_tags)
    path.with_suffix(".xmp").write_bytes(build_property_packet({property_name: text}))
    lib.index(path.parent, objects=False)

    if expected != EXIF_DATE:
        expected = (expected[0], f"XMP sidecar{expected[1]}")
    assert get_date(lib, "a.jpg") == expected


def test_each_source_yields_to_the_previous_one(lib, tmp_path):
    name = "IMG_20180102_030405.jpg"
    path = write_picture(tmp_path / "photos" / name)
    lib.index(path.parent, objects=False)
    assert get_date(lib, name) == ("2018-01-02T03:04:05", "file name")

    write_takeout_sidecar(path.with_name(f"{name}.json"), geoData=OSLO)
    lib.index(objects=False)
    assert get_date(lib, name) == ("2019-07-01T14:00:00", "Google Takeout")

    write_picture(path, DIGITISED)
    lib.index(objects=False)
    assert get_date(lib, name) == ("2021-02-03T10:00:00", "EXIF (digitised)")

    iptc = encode_iim(((2, 55), b"19780620"), ((2, 60), b"171500+0100"))
    write_picture(path, DIGITISED, iptc=iptc)
    lib.index(objects=False)
    assert get_date(lib, name) == ("1978-06-20T17:15:00", "IPTC")


@pytest.fixture(scope="module")
def partial_library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("partial") / "photos"
    write_picture(directory / "year.jpg", {Tag.DateTimeOriginal: "1978:00:00 00:00:00"})
    month_packet = build_property_packet({"photoshop:DateCreated": "1978-06"})
    write_picture(directory / "month.jpg", DIGITISED, xmp=month_packet)
    write_picture(directory / "day.jpg", iptc=encode_iim(((2, 55), b"19780620")))
    write_picture(directory / "second.jpg", {Tag.DateTimeOriginal: "1978:06:20 17:15:00"})
    library = open_fake_library(directory.with_name("library"))
    library.index(directory, objects=False)
    return library


@pytest.mark.parametrize(
    ("condition", "expected_stems", "unsure_count"),
    [
        ("taken = 1978", "year month day second", 0),
        ("taken != 1979", "year month day second", 0),
        ("taken = 1978-06", "month day second", 1),
        ("taken = 1978-01", "", 1),
        ("not taken = 1978-01", "month day second", 1),
        ("taken >= 1978-06-02 and taken <= 1978-06-20", "day second", 2),
        ("taken = 1978-06-20 17:15", "second", 3),
        ("month = june", "month day second", 1),
        ("month > 6", "", 1),
    ],
)
def test_a_partial_date_matches_the_conditions_that_cover_it(
    partial_library, condition, expected_stems, unsure_count
):
    hits = partial_library.search(where=condition)
    rows = partial_library.sparql(hits.sparql_where)

    assert get_hit_stems(hits) == set(expected_stems.split())
    assert hits.unsure == unsure_count
    assert {Path(row["path"]).stem for row in rows} == get_hit_stems(hits)


def test_a_partial_date_sorts_as_its_first_second(partial_library):
    hits = partial_library.search(sort="date")
    assert [hit.path.stem for hit in hits] == ["second", "day", "month", "year"]
    assert hits[3].date == "1978-01-01T00:00:00"


def test_describe_gives_the_date_and_its_source(lib, tmp_path):
    path = write_picture(tmp_path / "photos/IMG-20190314-WA0001.jpg")
    description = lib.describe(path)
    assert (description.taken, description.date_source) == ("2019-03-14", "file name")

    write_takeout_sidecar(path.with_name(f"{path.name}.json"))
    lib.index(path.parent, objects=False)
    assert lib.describe(1).date_source == "Google Takeout"

    description = lib.describe(write_picture(path, ORIGINAL))
    assert (description.taken, description.date_source) == EXIF_DATE
