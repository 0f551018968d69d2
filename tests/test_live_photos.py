"""A Live Photo's video is its picture's companion, and any other video is a hit of its own."""

import shutil
import struct

import pytest
from PIL.ExifTags import Base as Tag
from support import open_fake_library
from tagged_pictures import write_picture
from videos import create_scene, repeat_scenes, write_video

TAKEN = "2021:06:30 17:05:00"
LOCAL_TIME = {"com.apple.quicktime.creationdate": "2021-06-30T17:05:01+0200"}
IDENTIFIER_TAG = "com.apple.quicktime.content.identifier"


def write_still(path, identifier=None, taken=TAKEN):
    tags = {Tag.DateTimeOriginal: taken} if taken else {}
    if identifier:
        entry = struct.pack(">HHHIII", 1, 0x11, 2, len(identifier) + 1, 32, 0)
        tags[Tag.MakerNote] = b"Apple iOS\0\0\x01MM" + entry + identifier.encode() + b"\0"
    return write_picture(path, tags)


def write_clip(path, tags=LOCAL_TIME, seconds=3):
    frames = repeat_scenes([create_scene(1)], seconds)
    return write_video(path, frames, tags=tags, container_format="mov")


def list_companions(library):
    hits = library.search(where="width > 0")
    return {hit.path.name: [path.name for path in hit.companions] for hit in hits}


@pytest.fixture
def library(tmp_path):
    return open_fake_library(tmp_path / "library")


@pytest.fixture
def photos(tmp_path):
    return tmp_path / "photos"


def test_the_identifier_or_else_the_duration_and_time_decide(library, photos):
    # By video name: the picture's identifier, the video's tags and seconds, and the expectation.
    cases = {
        "identifier.mov": ("AB-12", {IDENTIFIER_TAG: "AB-12"}, 20, True),
        "other-identifier.mov": ("AB-12", LOCAL_TIME | {IDENTIFIER_TAG: "CD-34"}, 3, False),
        "local-time.MOV": (None, LOCAL_TIME, 3, True),
        "utc.mp4": (None, {"creation_time": "2021-06-30T15:04:58Z"}, 3, True),
        "other-time.mov": (None, {"creation_time": "2021-06-30T15:09:00Z"}, 3, False),
        "long.mov": (None, LOCAL_TIME, 20, False),
        "undated.mov": (None, {}, 3, True),
        "undated-export.mp4": (None, {}, 3, False),
    }
    expected = {}
    for name, (identifier, tags, seconds, is_companion) in cases.items():
        still = write_still((photos / name).with_suffix(".jpg"), identifier)
        write_clip(photos / name, tags | {"title": name}, seconds)
        expected |= {still.name: [name]} if is_companion else {still.name: [], name: []}

    first_report = library.index(photos, objects=False)
    second_report = library.index(objects=False)

    assert list_companions(library) == expected
    for report in (first_report, second_report):
        assert (report.companions, report.passed_over) == (4, 0)


@pytest.mark.parametrize(("still", "video"), [("a.MP.jpg", "a.MP"), ("a.jpg", "a_HEVC.MOV")])
def test_the_names_of_exporters_are_paired(library, photos, tmp_path, still, video):
    write_still(photos / still)
    write_clip(photos / video)

    library.index(photos, objects=False)
    library.search(where="width > 0", copy_to=tmp_path / "copies")

    assert list_companions(library) == {still: [video]}
    assert {path.name for path in (tmp_path / "copies").iterdir()} == {still, video}


@pytest.mark.parametrize(
    ("still", "video"), [("a.jpg", "a.mov"), ("a.MP.jpg", "a.MP"), ("a.jpg", "a_HEVC.MOV")]
)
def test_duplicates_keeps_the_copy_that_has_the_video(library, photos, still, video):
    plain_copy = write_still(photos / still)
    write_clip(photos / "live" / video)
    shutil.copy(plain_copy, photos / "live")
    library.index(photos, objects=False)

    (group,) = library.duplicates()

    assert group.extras == (plain_copy,)


@pytest.mark.parametrize("is_video_first", [False, True])
def test_either_file_may_arrive_first(library, photos, is_video_first):
    steps = [lambda: write_still(photos / "a.jpg"), lambda: write_clip(photos / "a.mov")]
    for write_file in reversed(steps) if is_video_first else steps:
        write_file()
        library.index(photos, objects=False)

    assert list_companions(library) == {"a.jpg": ["a.mov"]}
    assert library.check().problems == ()


def test_the_video_becomes_a_hit_when_its_picture_is_deleted(library, photos):
    still = write_still(photos / "a.jpg")
    write_clip(photos / "a.mov")
    library.index(photos, objects=False)

    still.unlink()
    library.index(objects=False)

    assert list_companions(library) == {"a.mov": []}


def test_a_damaged_video_is_reported_and_not_paired(library, photos):
    write_still(photos / "a.jpg")
    video = write_clip(photos / "a.mov")
    video.write_bytes(video.read_bytes()[:200])

    report = library.index(photos, objects=False)

    assert [file.path for file in report.skipped] == [video]
    assert list_companions(library) == {"a.jpg": []}
