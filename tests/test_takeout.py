"""The JSON sidecars of Google Takeout."""

import json
import os
import shutil
import struct
import sys
from pathlib import Path

import pytest
from PIL.ExifTags import Base as Tag
from support import get_hit_names, run_python_code
from tagged_pictures import (
    LOS_ANGELES,
    OSLO,
    SYDNEY_GPS_TAGS,
    get_date,
    get_fields,
    write_picture,
    write_takeout_sidecar,
)
from test_keywords import build_rdf_array, build_xmp_packet

LONG_STEM = "A very long name of a picture from a day at the seaside"
SHARED_STEM = "Another long name, whose first forty-six characters are shared"
# (the sidecar, its title, the pictures that it describes)
SIDECARS = [
    ("a.jpg.json", "a.jpg", ["a.jpg", "a-edited.jpg", "a-bearbeitet.jpg"]),
    ("a.jpg(1).json", "a.jpg", ["a(1).jpg", "a-edited(1).jpg", "a(1)-edited.jpg"]),
    ("b.JPG.supplemental-metadata.json", "b.JPG", ["b.JPG", "b-modifie\u0301.JPG"]),
    ("b.JPG.supplemental-metadata(2).json", "b.JPG", ["b(2).JPG"]),
    ("c(1).jpg.json", "c(1).jpg", ["c(1).jpg"]),
    ("d.json", "d", ["d.jpg"]),
    ("e.HEIC.json", "e.HEIC", ["e-edited.jpg"]),
    (f"{'f' * 32}.jpg.supplemen.json", f"{'f' * 32}.jpg", [f"{'f' * 32}.jpg"]),
    (f"{'g' * 44}.j.json", f"{'g' * 44}.jpg", [f"{'g' * 44}.jpg", f"{'g' * 44}-ed.jpg"]),
    (f"{LONG_STEM[:46]}.json", f"{LONG_STEM}.jpg", [f"{LONG_STEM[:47]}.jpg"]),
    (f"{SHARED_STEM[:46]}.json", f"{SHARED_STEM} 1.jpg", [f"{SHARED_STEM} 1.jpg"]),
    (f"{SHARED_STEM[:46]}(1).json", f"{SHARED_STEM} 2.jpg", [f"{SHARED_STEM} 2.jpg"]),
]
UNDESCRIBED_NAMES = ["a(2).jpg", "a.png", "ab.jpg", "a-copy.jpg", "c.jpg", f"{SHARED_STEM} 3.jpg"]


@pytest.fixture
def picture(tmp_path):
    return write_picture(tmp_path / "photos/a.jpg")


def test_each_picture_gets_its_own_sidecar(lib, tmp_path):
    expected_captions = dict.fromkeys(UNDESCRIBED_NAMES)
    for sidecar_name, title, picture_names in SIDECARS:
        write_takeout_sidecar(tmp_path / sidecar_name, title=title, description=sidecar_name)
        expected_captions |= dict.fromkeys(picture_names, sidecar_name)
    for name in expected_captions:
        write_picture(tmp_path / name)

    lib.index(tmp_path, objects=False)

    captions = {name: get_fields(lib, name)["caption"] for name in expected_captions}
    assert captions == expected_captions


def test_a_sidecar_fills_only_what_the_file_lacks(lib, picture):
    xmp = build_xmp_packet(
        build_rdf_array("dc:description", "Own caption", array_type="Alt")
        + build_rdf_array("Iptc4xmpExt:PersonInImage", "Anna")
    )
    exif_tags = {Tag.DateTimeOriginal: "2001:02:03 04:05:06"}
    write_picture(picture.with_name("b.jpg"), exif_tags, SYDNEY_GPS_TAGS, xmp)
    for name in ("a.jpg.json", "b.jpg.json"):
        write_takeout_sidecar(
            picture.with_name(name),
            description="Housewarming",
            people=[{"name": "Ingrid"}, {"name": "Ola Nordmann"}],
            geoData={"latitude": 0.0, "longitude": 0.0},
            geoDataExif=OSLO,
        )

    lib.index(picture.parent, objects=False)

    names = ("taken", "caption", "people", "latitude")
    filled, own = ([get_fields(lib, file)[name] for name in names] for file in ("a.jpg", "b.jpg"))
    assert filled == ["2019-07-01T14:00:00", "Housewarming", "Ingrid; Ola Nordmann", 59.9139]
    assert own == ["2001-02-03T04:05:06", "Own caption", "Anna", -33.86]


@pytest.mark.parametrize(
    ("name", "position", "expected_time"),
    [
        ("a.jpg", LOS_ANGELES, "2019-12-31T23:30:00"),
        ("a.jpg", {"latitude": "34", "longitude": "-118"}, "2019-12-31T23:30:00"),
        ("IMG_20200101_130000.jpg", {}, "2020-01-01T13:00:00"),
        ("PXL_20200101_073000123.jpg", LOS_ANGELES, "2019-12-31T23:30:00"),
        ("vigo.jpg", {"latitude": 42.23, "longitude": -8.72}, "2020-01-01T08:30:00"),
        ("delhi.jpg", {"latitude": 28.61, "longitude": 77.21}, "2020-01-01T13:00:00"),
        ("samoa.jpg", {"latitude": -13.83, "longitude": -171.76}, "2020-01-01T21:30:00"),
        ("pacific.jpg", {"latitude": -45, "longitude": -120}, "2019-12-31T23:30:00"),
    ],
)
def test_utc_becomes_local_time_where_the_zone_shows(lib, tmp_path, name, position, expected_time):
    path = write_picture(tmp_path / "photos" / name)
    write_takeout_sidecar(path.with_name(f"{name}.json"), 1577863800, geoData=position)
    lib.index(path.parent, objects=False)
    assert get_date(lib, name) == (expected_time, "Google Takeout")


def test_utc_becomes_the_daylight_saving_time_at_an_embedded_position(lib, tmp_path):
    path = write_picture(tmp_path / "photos/a.jpg", gps_tags=SYDNEY_GPS_TAGS)
    write_takeout_sidecar(path.with_name("a.jpg.json"), 1577799000)  # 2019-12-31 13:30 UTC
    lib.index(path.parent, objects=False)
    assert get_date(lib, "a.jpg") == ("2020-01-01T00:30:00", "Google Takeout")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not read IANA names from TZ")
def test_utc_without_a_position_becomes_the_time_of_the_computer(lib, picture):
    write_takeout_sidecar(picture.with_name("a.jpg.json"), 1577847600)  # 2020-01-01 03:00 UTC
    code = """import sys, support
support.open_fake_library(sys.argv[1]).index(sys.argv[2], objects=False)"""
    environment = {**os.environ, "TZ": "America/New_York"}
    run_python_code(code, lib.path, picture.parent, env=environment, cwd=Path(__file__).parent)
    assert get_date(lib, "a.jpg") == ("2019-12-31T22:00:00", "Google Takeout")


def test_an_added_changed_or_removed_sidecar_is_noticed(lib, picture):
    sidecar = picture.with_name("a.jpg.json")
    lib.index(picture.parent, objects=False)
    for description in ("first", "second one"):
        write_takeout_sidecar(sidecar, description=description)
        lib.index(objects=False)
        assert get_hit_names(lib.search(where=f"caption = {description}")) == ["a.jpg"]

    sidecar.unlink()
    lib.index(objects=False)
    assert get_date(lib, "a.jpg") == (None, None)
    assert lib.check().problems == ()


@pytest.mark.parametrize("is_copy_offline", [False, True])
def test_forget_erases_the_sidecar_of_a_picture_that_has_a_copy(lib, picture, is_copy_offline):
    drive = shutil.copytree(picture.parent, picture.parent.with_name("drive"))
    write_takeout_sidecar(drive / "a.jpg.json", description="Kept")
    write_takeout_sidecar(
        picture.with_name("a.jpg.json"), people=[{"name": "Ingrid"}], geoData=OSLO
    )
    lib.index(picture.parent, drive, objects=False)
    unmounted_drive = drive.with_name("unmounted")
    if is_copy_offline:
        drive.rename(unmounted_drive)
        lib.index(objects=False)

    lib.forget(picture.parent)

    content = b"".join(path.read_bytes() for path in lib.path.glob("catalogue*")).lower()
    private_values = [b"ingrid", b"oslo", struct.pack(">d", OSLO["latitude"]).lower()]
    assert [value for value in private_values if value in content] == []
    if is_copy_offline:
        unmounted_drive.rename(drive)
        lib.index(objects=False)
    assert get_fields(lib, "a.jpg")["caption"] == "Kept"


def test_a_truncated_sidecar_is_reported_and_loses_nothing(lib, picture):
    sidecar = picture.with_name("a.jpg.json")
    write_takeout_sidecar(sidecar, description="Housewarming")
    lib.index(picture.parent, objects=False)
    os.truncate(sidecar, 20)

    for _ in range(2):
        (skipped,) = lib.index(objects=False).skipped
        assert (skipped.path, "invalid JSON" in skipped.reason) == (sidecar, True)
    assert get_fields(lib, "a.jpg")["caption"] == "Housewarming"


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"description": "An annotation tool's", "shapes": []}),
        json.dumps({"photoTakenTime": {"timestamp": "0"}, "creationTime": {"timestamp": "99"}}),
        json.dumps({"photoTakenTime": 5, "people": [1, {"name": []}], "description": "\ud800"}),
        '{"photoTakenTime": {"timestamp": 1e99}, "geoData": {"latitude": NaN, "longitude": 1}}',
        "[" * 100_000,
        "",
    ],
    ids=["other program", "no date", "wrong types", "wrong numbers", "deep", "empty"],
)
def test_other_json_adds_nothing(lib, picture, text):
    picture.with_suffix(".json").write_text(text)
    assert lib.index(picture.parent, objects=False).skipped == []
    fields = get_fields(lib, "a.jpg")
    assert [fields[name] for name in ("taken", "caption", "people", "latitude")] == [None] * 4
