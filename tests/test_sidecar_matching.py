"""Which sidecars and companion RAW files give a picture its metadata."""

import os

import pytest
from cameras import CAPTURE_TIME, encode_dng
from PIL import Image
from support import get_hit_names
from test_keywords import build_keyword_packet, build_rdf_array, build_xmp_packet

RED = Image.new("RGB", (96, 64), "red")
SAME_TIME = 'exif:DateTimeOriginal="2021-06-30T17:05:00"'
OTHER_ZONE = 'exif:DateTimeOriginal="2021-06-30T11:35:01"'
OTHER_TIME = 'exif:DateTimeOriginal="2015-06-20T14:00:00"'
SAME_CAMERA = 'tiff:Model="Model 1"'
OTHER_CAMERA = 'tiff:Model="Reflex 5"'
FOR_CR2 = 'photoshop:SidecarForExtension="CR2"'


def write_jpeg(path, xmp=b""):
    exif = Image.Exif()
    exif.update({271: "Maker", 272: "Model 1"})
    exif.get_ifd(0x8769)[0x9003] = CAPTURE_TIME
    RED.save(path, "JPEG", exif=exif, xmp=xmp)


def build_xmp(rating, *keywords):
    return build_xmp_packet(
        build_rdf_array("dc:subject", *keywords) if keywords else "", f'xmp:Rating="{rating}"'
    )


@pytest.fixture
def card_directory(tmp_path):
    directory = tmp_path / "card"
    directory.mkdir()
    write_jpeg(directory / "a.JPG")
    return directory


@pytest.mark.parametrize(
    ("name", "attributes", "is_match"),
    [
        ("a.xmp", [FOR_CR2, OTHER_TIME, OTHER_CAMERA], False),
        ("a.xmp", [FOR_CR2, OTHER_TIME, SAME_CAMERA], False),
        ("a.xmp", [FOR_CR2, OTHER_CAMERA], False),
        ("a.xmp", ['crs:RawFileName="a.CR2"', OTHER_TIME], False),
        ("a.xmp", [OTHER_TIME, OTHER_CAMERA], False),
        ("a.CR2.xmp", [OTHER_TIME], False),
        ("a.xmp", [FOR_CR2, SAME_TIME, SAME_CAMERA], True),
        ("a.xmp", [FOR_CR2, OTHER_ZONE], True),
        ("a.xmp", [OTHER_TIME, SAME_CAMERA], True),
        ("a.xmp", ['photoshop:SidecarForExtension="jpg"', OTHER_TIME, OTHER_CAMERA], True),
        ("a.JPG.xmp", [OTHER_TIME, OTHER_CAMERA], True),
    ],
)
def test_a_sidecar_applies_only_to_its_own_shot(lib, card_directory, name, attributes, is_match):
    (card_directory / name).write_bytes(
        build_xmp_packet("", " ".join([*attributes, 'xmp:Rating="4"']))
    )
    lib.index(card_directory, objects=False)
    assert get_hit_names(lib.search(where="rating = 4")) == (["a.JPG"] if is_match else [])


def test_the_sidecar_of_a_companion_may_correct_the_date(lib, card_directory):
    (card_directory / "a.DNG").write_bytes(encode_dng(RED))
    (card_directory / "a.xmp").write_bytes(
        build_xmp_packet("", f'photoshop:SidecarForExtension="DNG" {OTHER_TIME}')
    )
    lib.index(card_directory, objects=False)
    assert get_hit_names(lib.search(where="taken = 2015")) == ["a.JPG"]


@pytest.mark.parametrize(("attributes", "expected"), [("", "a.DNG"), (SAME_TIME, "a.JPG")])
def test_a_shared_name_goes_to_one_of_two_shots(lib, card_directory, attributes, expected):
    (card_directory / "a.xmp").write_bytes(build_xmp_packet("", f'xmp:Rating="4" {attributes}'))
    lib.index(card_directory, objects=False)
    (card_directory / "a.DNG").write_bytes(encode_dng(RED, capture_time="2023:01:01 09:00:00"))
    lib.index(objects=False)
    assert get_hit_names(lib.search(where="rating = 4")) == [expected]


def test_stars_and_keywords_inside_a_companion_are_followed(lib, card_directory):
    write_jpeg(card_directory / "a.JPG", build_keyword_packet(["Anna"]))
    (card_directory / "a.DNG").write_bytes(encode_dng(RED, xmp=build_xmp(5, "Portfolio")))
    lib.index(card_directory, objects=False)
    assert get_hit_names(lib.search(where="rating = 5 and portfolio and anna")) == ["a.JPG"]
    (card_directory / "a.DNG").write_bytes(encode_dng(RED, xmp=build_xmp(2)))
    lib.index(objects=False)
    assert get_hit_names(lib.search(where="rating = 2 and keyword != portfolio")) == ["a.JPG"]
    (card_directory / "a.DNG").unlink()
    lib.index(objects=False)
    assert get_hit_names(lib.search(where="rating = 0")) == ["a.JPG"]


@pytest.mark.parametrize(
    ("raw_rating", "older_name", "expected"), [(5, "a.JPG", 5), (5, "a.DNG", 3), (0, "a.JPG", 3)]
)
def test_the_newer_embedded_rating_wins(lib, card_directory, raw_rating, older_name, expected):
    write_jpeg(card_directory / "a.JPG", build_xmp(3))
    (card_directory / "a.DNG").write_bytes(encode_dng(RED, xmp=build_xmp(raw_rating)))
    os.utime(card_directory / older_name, (10**9, 10**9))
    lib.index(card_directory, objects=False)
    assert get_hit_names(lib.search(where=f"rating = {expected}")) == ["a.JPG"]


@pytest.mark.parametrize(("name", "expected"), [("a.xmp", "New"), ("a.JPG.xmp", "New; Old")])
def test_only_its_own_sidecar_replaces_the_keywords_of_a_companion(
    lib, card_directory, name, expected
):
    (card_directory / "a.DNG").write_bytes(encode_dng(RED, xmp=build_xmp(5, "Old")))
    (card_directory / name).write_bytes(build_xmp(1, "New"))
    lib.index(card_directory, objects=False)
    (hit,) = lib.search(where="rating = 1")
    assert lib.picture(hit.id).metadata["keywords"] == expected
