"""The names and locations of exported sidecars."""

import os
import sys

import pytest
from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
from PIL import Image
from support import write_solid_picture
from test_keywords import build_xmp_packet

from semblant.media.metadata_reader import parse_sidecar_metadata
from semblant.media.output_files import create_directories

RED = Image.new("RGB", (96, 64), "red")


def list_sorted_names(paths):
    return sorted(path.name for path in paths)


@pytest.fixture
def card_directory(tmp_path):
    directory = tmp_path / "card"
    directory.mkdir()
    (directory / "a.DNG").write_bytes(encode_dng(RED, xmp=build_xmp_packet("", 'xmp:Rating="4"')))
    return directory


@pytest.mark.parametrize(
    ("jpeg_time", "expected"),
    [
        (None, ["a.DNG.xmp", "a.xmp"]),
        (CAPTURE_TIME, ["a.JPG.xmp", "a.xmp"]),
        ("2023:01:01 09:00:00", ["a.DNG.xmp", "a.JPG.xmp", "a.xmp"]),
    ],
    ids=["alone", "companion", "another shot"],
)
def test_a_raw_file_gets_the_name_that_lightroom_reads(
    lib, card_directory, tmp_path, jpeg_time, expected
):
    if jpeg_time:
        (card_directory / "a.JPG").write_bytes(encode_camera_jpeg(RED, jpeg_time))
    lib.index(card_directory)
    assert list_sorted_names(lib.export("xmp", tmp_path / "mirror").paths) == expected
    data = (tmp_path / "mirror/a.xmp").read_bytes()
    assert b"SidecarForExtension>DNG<" in data
    assert parse_sidecar_metadata(data).rating == 4


def test_sidecar_of_another_shot_is_not_exported(lib, card_directory, tmp_path):
    attributes = 'photoshop:SidecarForExtension="CR2" exif:DateTimeOriginal="2015-06-20T14:00:00"'
    (card_directory / "a.xmp").write_bytes(build_xmp_packet("", attributes))
    lib.index(card_directory)
    assert list_sorted_names(lib.export("xmp", tmp_path / "mirror").paths) == ["a.DNG.xmp"]


def remove_directory_chain(leaf, root):
    """`shutil.rmtree`, which pytest uses, is recursive."""
    for directory in (leaf, *leaf.parents):
        if directory == root:
            return
        if directory.exists():
            for name in os.listdir(directory):
                (directory / name).unlink()
            directory.rmdir()


@pytest.mark.skipif(sys.platform != "linux", reason="the path exceeds other systems' limits")
def test_directories_deeper_than_the_recursion_limit(lib, tmp_path):
    relative_path = "d/" * 1100
    source, target = (tmp_path / name / relative_path for name in ("photos", "mirror"))
    try:
        create_directories(source)
        write_solid_picture(source / "red.png")
        lib.index(tmp_path / "photos")
        assert lib.export("xmp", tmp_path / "mirror").paths == (target / "red.png.xmp",)
    finally:
        remove_directory_chain(source, tmp_path)
        remove_directory_chain(target, tmp_path)
