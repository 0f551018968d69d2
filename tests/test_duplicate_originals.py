"""A file that may be the original, or that has data of its own, is never an extra."""

import os
import shutil

import pytest
from photo_copies import NOON_CAPTURE_TIME, FullSizeEncoder, list_file_names, load_photo, save_image
from PIL import ExifTags, Image

PHOTO = load_photo()  # 600 x 400


@pytest.fixture
def encoder():
    return FullSizeEncoder()


@pytest.fixture
def picture_directory(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def get_group(lib, picture_directory):
    def index_single_group():
        lib.index(picture_directory, objects=False)
        (group,) = lib.duplicates()
        return group

    return index_single_group


def save_resized(source, path, scale, capture_time=None, resample=Image.Resampling.LANCZOS):
    with Image.open(source) as image:
        size = round(image.width * scale), round(image.height * scale)
        return save_image(image.resize(size, resample), path, capture_time, quality=90)


@pytest.mark.parametrize("capture_time", [None, NOON_CAPTURE_TIME])
@pytest.mark.parametrize(("name", "scale"), [("big.jpg", 1.25), ("big.jpg", 2), ("big.png", 3)])
def test_the_original_precedes_its_enlargement(
    get_group, picture_directory, name, scale, capture_time
):
    original = save_image(PHOTO, picture_directory / "original.jpg", capture_time)
    save_resized(original, picture_directory / name, scale, capture_time)
    save_resized(original, picture_directory / "small.jpg", 0.5, capture_time)
    group = get_group()
    assert list_file_names(group.paths) == ["original.jpg", name, "small.jpg"]
    assert list_file_names(group.extras) == ["small.jpg"]


@pytest.mark.parametrize("resample", list(Image.Resampling))
def test_an_original_with_a_newer_file_time_is_no_extra(get_group, picture_directory, resample):
    original = save_image(PHOTO, picture_directory / "original.jpg")
    enlargement = save_resized(original, picture_directory / "big.jpg", 2, resample=resample)
    os.utime(enlargement, (0, 0))
    assert get_group().extras == ()


@pytest.mark.parametrize(("scale", "age_seconds"), [(1, 1), (2, 60)])
def test_an_older_file_is_no_extra(get_group, picture_directory, scale, age_seconds):
    older = save_image(PHOTO.reduce(scale), picture_directory / "older.jpg")
    newer = save_image(PHOTO, picture_directory / "newer.png")
    os.utime(older, (0, 0))
    os.utime(newer, (0, age_seconds))
    assert get_group().extras == ()


def test_pixels_are_compared_once(lib, get_group, picture_directory, monkeypatch):
    original = save_image(PHOTO, picture_directory / "original.jpg")
    copy = save_resized(original, picture_directory / "small.jpg", 0.5)
    get_group()
    monkeypatch.delattr(Image, "open")
    assert lib.duplicates()[0].extras == (copy,)


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("suffix", ["webp", "png", "avif"])
def test_an_animation_is_no_extra_and_makes_none(get_group, picture_directory, suffix, scale):
    save_image(PHOTO, picture_directory / "still.jpg")
    frame = PHOTO.reduce(scale)
    frame.save(
        picture_directory / f"animation.{suffix}", save_all=True, append_images=[frame.rotate(180)]
    )
    assert get_group().extras == ()


@pytest.mark.parametrize("suffix", ["webp", "png", "avif"])
def test_a_still_in_an_animation_format_is_an_extra(get_group, picture_directory, suffix):
    save_image(PHOTO, picture_directory / "original.jpg", NOON_CAPTURE_TIME)
    copy = save_image(PHOTO.reduce(2), picture_directory / f"copy.{suffix}")
    assert get_group().extras == (copy,)


@pytest.mark.parametrize("name", ["b.CR2", "B.xmp", "b.jpg.pp3", "b.mov", ".b.nef.icloud"])
def test_the_identical_file_with_a_companion_stays(lib, get_group, picture_directory, name):
    first = save_image(PHOTO, picture_directory / "a.jpg")
    second = picture_directory / "b.jpg"
    shutil.copy(first, second)
    assert get_group().extras == (second,)
    (picture_directory / name).write_bytes(b"written since the scan")
    assert lib.duplicates()[0].extras == (first,)


@pytest.mark.parametrize(("edits", "expected"), [("exposure=1", ["b.jpg"]), ("exposure=2", [])])
@pytest.mark.parametrize("scale", [1, 2])
def test_only_an_equal_sidecar_is_redundant(get_group, picture_directory, scale, edits, expected):
    save_image(PHOTO, picture_directory / "a.jpg")
    save_image(PHOTO.reduce(scale), picture_directory / "b.jpg")
    (picture_directory / "a.jpg.pp3").write_text("exposure=1")
    (picture_directory / "b.jpg.pp3").write_text(edits)
    assert list_file_names(get_group().extras) == expected


def test_the_only_copy_with_a_caption_is_no_extra(get_group, picture_directory):
    save_image(PHOTO, picture_directory / "original.jpg")
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "Breakfast in Lisbon"
    PHOTO.reduce(2).save(picture_directory / "captioned.jpg", exif=exif, quality=95)
    assert get_group().extras == ()
