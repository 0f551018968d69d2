"""A video's date, position, camera and sidecars are read like a picture's."""

import struct

import pytest
from support import open_fake_library
from tagged_pictures import build_property_packet, get_fields, write_takeout_sidecar
from test_keywords import build_rdf_array, build_xmp_packet
from videos import create_scene, sample_video, write_video

APPLE = "com.apple.quicktime."
NOON_UTC = {"creation_time": "2019-07-01T12:00:00Z"}
SYDNEY = "-33.8600+151.2100/"
FRAMES = [create_scene(1)] * 3


def index_videos(tmp_path):
    library = open_fake_library(tmp_path / "library")
    library.index(tmp_path / "videos", objects=False)
    return library


def test_apple_tags_give_the_local_date_position_and_camera(tmp_path):
    tags = {
        "creation_time": "2024-02-02T08:09:57Z",
        APPLE + "creationdate": "2019-02-12T15:27:12+0800",
        APPLE + "location.ISO6709": "+27.1281+100.2508+2400.000/",
        APPLE + "make": "Apple",
        APPLE + "model": "iPhone X",
    }

    metadata = sample_video(write_video(tmp_path / "a.mov", FRAMES, tags=tags)).metadata

    assert (metadata.taken, metadata.utc_offset) == ("2019-02-12T15:27:12", 480)
    assert (metadata.latitude, metadata.longitude) == (27.1281, 100.2508)
    assert metadata.camera == "Apple iPhone X"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-3351.6+15112.6/", (-33.86, 151.21)),
        ("+485130-0021800/", (48.8583333, -2.3)),
        ("+00.0000+000.0000/", (None, None)),
        ("+95.0+010.0/", (None, None)),
        ("north", (None, None)),
    ],
)
def test_each_form_of_position_is_read(tmp_path, text, expected):
    path = write_video(tmp_path / "a.mkv", FRAMES, tags={"location": text})

    metadata = sample_video(path).metadata

    assert (metadata.latitude, metadata.longitude) == expected


@pytest.mark.parametrize("time", ["1904-01-01T00:00:00Z", "1970-01-01T00:00:01Z"])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_an_epoch_is_an_unknown_date(tmp_path, name, time):
    path = write_video(tmp_path / name, FRAMES, tags={"creation_time": time})

    assert sample_video(path).metadata.taken is None


def test_dates_are_local_and_follow_the_precedence_of_pictures(tmp_path):
    tags_by_name = {
        "position.mp4": NOON_UTC | {"location": SYDNEY},
        "samsung.mp4": NOON_UTC | {"com.samsung.android.utc_offset": "-0330"},
        "takeout-position.mp4": NOON_UTC,
        "takeout.mp4": {},
        "xmp.mp4": NOON_UTC,
        "VID_20180304_101112.mp4": {},
    }
    directory = tmp_path / "videos"
    for seed, (name, tags) in enumerate(tags_by_name.items()):
        write_video(directory / name, [create_scene(seed)] * 3, tags=tags)
    position = {"latitude": -33.86, "longitude": 151.21}
    write_takeout_sidecar(directory / "takeout.mp4.json", geoData=position)
    write_takeout_sidecar(directory / "takeout-position.mp4.json", 10**9, geoData=position)
    sidecar = build_property_packet({"exif:DateTimeOriginal": "2001-02-03T04:05:06"})
    (directory / "xmp.mp4.xmp").write_bytes(sidecar)

    library = index_videos(tmp_path)

    assert {name: get_fields(library, name)["taken"] for name in tags_by_name} == {
        "position.mp4": "2019-07-01T22:00:00",
        "samsung.mp4": "2019-07-01T08:30:00",
        "takeout-position.mp4": "2019-07-01T22:00:00",
        "takeout.mp4": "2019-07-01T22:00:00",
        "xmp.mp4": "2001-02-03T04:05:06",
        "VID_20180304_101112.mp4": "2018-03-04T10:11:12",
    }


def test_embedded_keywords_are_indexed_and_kept_in_an_exported_sidecar(tmp_path):
    path = write_video(tmp_path / "videos/a.mp4", FRAMES)
    uuid = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
    content = uuid + build_xmp_packet(build_rdf_array("dc:subject", "harbour"))
    path.write_bytes(path.read_bytes() + struct.pack(">I4s", 8 + len(content), b"uuid") + content)

    library = index_videos(tmp_path)
    library.export("xmp", in_place=True)

    assert get_fields(library, "a.mp4")["keywords"] == "harbour"
    assert b"harbour" in path.with_name("a.mp4.xmp").read_bytes()
