"""RAW files beside the JPEGs of the same shots."""

import builtins
import io
import os
import struct

import pytest
from cameras import CAPTURE_TIME, encode_camera_jpeg, encode_dng
from PIL import Image
from support import get_hit_names, get_report_counts, open_fake_library

RED_IMAGE = Image.new("RGB", (96, 64), "red")
LATER_CAPTURE_TIME = "2023:01:01 09:00:00"
RATING_SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def card_directory(tmp_path):
    directory = tmp_path / "card"
    directory.mkdir()
    (directory / "a.JPG").write_bytes(encode_camera_jpeg(RED_IMAGE, CAPTURE_TIME))
    (directory / "a.DNG").write_bytes(encode_dng(RED_IMAGE))
    return directory


def get_companions_by_name(lib):
    return {
        hit.path.name: [companion.name for companion in hit.companions]
        for hit in lib.search(sort="date")
    }


def test_raw_and_jpeg_pair_is_one_picture(lib, card_directory, encoder):
    assert get_report_counts(lib.index(card_directory)) == {"added": 1, "companions": 1}
    assert get_companions_by_name(lib) == {"a.JPG": ["a.DNG"]}
    assert lib.duplicates() == []
    assert len(encoder.encoded_images) == 1
    assert get_report_counts(lib.index()) == {"unchanged": 1, "companions": 1}


def test_raw_with_another_capture_time_is_a_separate_picture(lib, card_directory, tmp_path):
    (card_directory / "a.DNG").write_bytes(encode_dng(RED_IMAGE, capture_time=LATER_CAPTURE_TIME))
    (card_directory / "a.DNG.xmp").write_text(RATING_SIDECAR)
    lib.index(card_directory)
    assert get_companions_by_name(lib) == {"a.JPG": [], "a.DNG": []}
    assert get_hit_names(lib.search(where="rating = 4 or taken = 2023")) == ["a.DNG"]
    copied = lib.search(where="taken = 2021", copy_to=tmp_path / "out").copied
    assert [path.name for path in copied.paths] == ["a.JPG"]


def test_pairing_is_updated_when_the_jpeg_changes(lib, card_directory):
    def interrupt_pairing(progress):
        if progress.stage == "Pairing companions":
            raise KeyboardInterrupt

    lib.index(card_directory)
    (card_directory / "a.JPG").unlink()
    assert get_report_counts(lib.index()) == {"added": 1, "missing": 1}
    assert get_companions_by_name(lib) == {"a.DNG": []}
    (card_directory / "a.JPG").write_bytes(encode_camera_jpeg(RED_IMAGE, CAPTURE_TIME))
    with pytest.raises(KeyboardInterrupt):
        open_fake_library(lib.path, progress=interrupt_pairing).index()
    lib.index()
    assert get_companions_by_name(lib) == {"a.JPG": ["a.DNG"]}
    (card_directory / "a.JPG").write_text("spoilt")
    lib.index()
    assert get_companions_by_name(lib) == {"a.DNG": []}


@pytest.mark.parametrize("extension", ["ORF", "CR3", "RAF"])
@pytest.mark.parametrize("capture_time", [CAPTURE_TIME, LATER_CAPTURE_TIME])
def test_capture_time_is_read_from_other_raw_containers(
    lib, card_directory, extension, capture_time
):
    tiff = encode_dng(RED_IMAGE, capture_time=capture_time)
    exif = Image.Exif()
    exif[0x9003] = capture_time
    (card_directory / "a.DNG").unlink()
    (card_directory / f"a.{extension}").write_bytes(
        {
            "ORF": b"IIRO" + tiff[4:],
            "CR3": b"\0\0\0\x18ftypcrx ...CMT1" + Image.Exif().tobytes()[6:] + exif.tobytes()[6:],
            "RAF": b"FUJIFILMCCD-RAW ".ljust(84)
            + struct.pack(">I", 88)
            + encode_camera_jpeg(RED_IMAGE, capture_time),
        }[extension]
    )
    assert lib.index(card_directory).companions == (capture_time == CAPTURE_TIME)


def test_only_the_header_of_a_companion_is_read(lib, card_directory, monkeypatch):
    (card_directory / "a.DNG").write_bytes(encode_dng(RED_IMAGE.resize((1500, 1000))))
    read_sizes = []
    original_open = open

    class CountingFile(io.FileIO):
        readall = io.RawIOBase.readall  # this implementation calls readinto

        def readinto(self, buffer):
            read_sizes.append(super().readinto(buffer))
            return read_sizes[-1]

    def open_with_counting(path, *arguments, **options):
        is_raw = path == os.fsencode(card_directory / "a.DNG")
        return (
            io.BufferedReader(CountingFile(path))
            if is_raw
            else original_open(path, *arguments, **options)
        )

    monkeypatch.setattr(builtins, "open", open_with_counting)
    assert get_report_counts(lib.index(card_directory, objects=False)) == {
        "added": 1,
        "companions": 1,
    }
    assert 0 < sum(read_sizes) < 50_000
