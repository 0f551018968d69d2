"""Which file of a group of duplicates comes first, and which files are extras."""

import os
import shutil
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from photo_copies import (
    EVENING_CAPTURE_TIME,
    NOON_CAPTURE_TIME,
    FullSizeEncoder,
    list_file_names,
    load_photo,
    save_image,
)

from semblant import Library
from semblant.cli import main

PHOTO = load_photo()  # 600 x 400


@pytest.fixture
def encoder():
    return FullSizeEncoder()


@pytest.fixture
def picture_directory(tmp_path):
    return tmp_path / "photos"


def index_single_group(library, directory):
    library.index(directory, objects=False)
    (group,) = library.duplicates()
    return group


@pytest.mark.parametrize(
    ("name", "image", "quality"),
    [
        ("a_smaller.png", PHOTO.resize((450, 300)), 0),
        ("a_crop.jpg", PHOTO.crop((30, 20, 580, 400)), 100),
        ("a_slight_crop.jpg", PHOTO.crop((0, 0, 594, 400)), 100),
        ("a_small_crop.png", PHOTO.crop((60, 0, 600, 380)).reduce(2), 0),
        ("a_recompressed.jpg", PHOTO, 40),
    ],
)
def test_the_original_is_first_and_its_copy_is_an_extra(
    lib, picture_directory, name, image, quality
):
    save_image(PHOTO, picture_directory / "original.jpg")
    save_image(image, picture_directory / name, quality=quality)
    group = index_single_group(lib, picture_directory)
    assert list_file_names(group.paths) == ["original.jpg", name]
    assert list_file_names(group.extras) == [name]


@pytest.mark.parametrize(
    ("name", "image", "capture_time"),
    [
        ("a_dated_thumbnail.jpg", PHOTO.resize((150, 100)), NOON_CAPTURE_TIME),
        ("an_enlarged_crop.jpg", PHOTO.crop((30, 20, 570, 380)).resize((1080, 720)), None),
        ("a_smaller_container.tif", PHOTO.resize((450, 300)), None),
    ],
)
def test_a_copy_that_may_hold_more_is_second_but_no_extra(
    lib, picture_directory, name, image, capture_time
):
    save_image(PHOTO, picture_directory / "original.jpg")
    save_image(image, picture_directory / name, capture_time)
    group = index_single_group(lib, picture_directory)
    assert list_file_names(group.paths) == ["original.jpg", name]
    assert group.extras == ()


def test_the_capture_time_breaks_a_tie_before_the_file_size(lib, picture_directory):
    save_image(PHOTO, picture_directory / "original.jpg", NOON_CAPTURE_TIME)
    save_image(PHOTO, picture_directory / "export.png")
    group = index_single_group(lib, picture_directory)
    assert list_file_names(group.extras) == ["export.png"]


def test_a_stretched_copy_does_not_supersede_the_original(lib, picture_directory):
    save_image(PHOTO, picture_directory / "original.jpg")
    save_image(PHOTO.resize((600, 480)), picture_directory / "stretched.jpg")
    assert index_single_group(lib, picture_directory).extras == ()


def test_crops_of_different_parts_are_kept_once_the_original_is_deleted(lib, picture_directory):
    original = save_image(PHOTO, picture_directory / "original.png")
    save_image(PHOTO.crop((0, 0, 560, 400)), picture_directory / "left.png")
    save_image(PHOTO.crop((50, 0, 600, 400)), picture_directory / "right.png")
    assert list_file_names(index_single_group(lib, picture_directory).extras) == [
        "left.png",
        "right.png",
    ]
    original.unlink()
    (group,) = lib.duplicates()
    assert list_file_names(group.paths) == ["left.png", "right.png"]
    assert group.extras == ()


def test_tripod_shots_are_never_extras_but_their_copies_are(lib, picture_directory):
    save_image(PHOTO, picture_directory / "noon.jpg", NOON_CAPTURE_TIME, quality=95)
    evening = save_image(PHOTO, picture_directory / "evening.jpg", EVENING_CAPTURE_TIME, quality=60)
    shutil.copy(evening, picture_directory / "evening copy.jpg")
    save_image(PHOTO.reduce(2), picture_directory / "evening small.jpg", EVENING_CAPTURE_TIME)
    group = index_single_group(lib, picture_directory)
    assert list_file_names(group.extras) == ["evening copy.jpg", "evening small.jpg"]


@pytest.mark.parametrize("capture_time", [NOON_CAPTURE_TIME, None])
def test_frames_of_one_second_are_never_extras(lib, picture_directory, capture_time):
    blink = PHOTO.copy()
    blink.paste("black", (300, 200, 303, 202))
    save_image(PHOTO, picture_directory / "first.jpg", capture_time)
    save_image(blink, picture_directory / "second.jpg", capture_time)
    assert index_single_group(lib, picture_directory).extras == ()


@pytest.mark.parametrize("new_content", [None, b"", b"edited"])
def test_a_file_that_changed_since_the_scan_leaves_its_group(lib, picture_directory, new_content):
    first = save_image(PHOTO, picture_directory / "a.jpg")
    shutil.copy(first, picture_directory / "b.jpg")
    shutil.copy(first, picture_directory / "c.jpg")
    assert list_file_names(index_single_group(lib, picture_directory).extras) == ["b.jpg", "c.jpg"]
    first.unlink()
    if new_content is not None:
        first.write_bytes(new_content)
    (group,) = lib.duplicates()
    assert list_file_names(group.paths) == ["b.jpg", "c.jpg"]
    assert list_file_names(group.extras) == ["c.jpg"]


def test_a_file_that_was_only_touched_stays_in_its_group(lib, picture_directory):
    first = save_image(PHOTO, picture_directory / "a.jpg")
    shutil.copy(first, picture_directory / "b.jpg")
    expected = index_single_group(lib, picture_directory)
    os.utime(first, (0, 0))
    assert lib.duplicates() == [expected]


def test_a_cloud_only_file_makes_no_extra(lib, picture_directory, monkeypatch):
    evicted = save_image(PHOTO, picture_directory / "a.jpg")
    shutil.copy(evicted, picture_directory / "b.jpg")
    index_single_group(lib, picture_directory)
    real_stat = os.stat

    def get_stat(path, **options):
        if path == os.fsencode(evicted):
            return SimpleNamespace(st_flags=0x40000000)  # SF_DATALESS, which Linux cannot set
        return real_stat(path, **options)

    monkeypatch.setattr(os, "stat", get_stat)
    assert lib.duplicates() == []


@pytest.mark.parametrize("is_bundled_best", [True, False])
def test_a_bundled_file_is_no_extra_and_makes_none(lib, picture_directory, is_bundled_best):
    images = [PHOTO, PHOTO.reduce(2)] if is_bundled_best else [PHOTO.reduce(2), PHOTO]
    bundled = save_image(images[0], picture_directory / "A.photoslibrary/originals/F/F3.jpeg")
    save_image(images[1], picture_directory / "export.jpg")
    group = index_single_group(lib, picture_directory)
    assert group.extras == ()
    assert group.protected == (bundled,)


def test_one_identical_file_outside_a_bundle_stays(lib, picture_directory):
    bundled = save_image(PHOTO, picture_directory / "A.photoslibrary/originals/F/F3.jpeg")
    shutil.copy(bundled, picture_directory / "b.jpg")
    shutil.copy(bundled, picture_directory / "c.jpg")
    assert list_file_names(index_single_group(lib, picture_directory).extras) == ["c.jpg"]


def test_the_command_line_marks_the_extras(tmp_path, picture_directory):
    original = save_image(PHOTO, picture_directory / "original.jpg")
    copy = save_image(PHOTO.resize((450, 300)), picture_directory / "copy.png")
    library = Library(tmp_path / "library")
    library.index(picture_directory, objects=False)
    result = CliRunner().invoke(main, ["duplicates", "--library", str(library.path)])
    rows = [line.split(maxsplit=4)[3:] for line in result.stdout.splitlines()[1:3]]
    assert rows == [["keep", str(original)], ["extra", str(copy)]]
    assert "1 group, 1 extra file." in result.stderr
