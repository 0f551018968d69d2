"""Which picture keeps imported labels and catalogue rows when files are rewritten or renamed."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from support import get_hit_names, write_coco_file, write_object_picture

EXIF_IFD_TAG = 0x8769
DATE_TIME_ORIGINAL_TAG = 0x9003


@pytest.fixture
def picture_directory(lib, tmp_path):
    """Three similar pictures, of which only a.png has a label and a catalogue row."""
    directory = tmp_path / "photos"
    for name in "abc":
        write_object_picture(directory / f"{name}.png")
    labels = write_coco_file(tmp_path / "labels.json", {"a.png": [("ferret", 1, 1)]}, ["ferret"])
    (tmp_path / "table.csv").write_text("file,artist\na.png,Vermeer")
    lib.index(directory, labels=labels, metadata=tmp_path / "table.csv", objects=False)
    return directory


def scan_directory(lib):
    return lib.index(objects=False)


def find_annotated(lib):
    """Return the names of the files with the label, and of those with the row."""
    conditions = "given:ferret", "artist = Vermeer"
    return tuple(sorted(get_hit_names(lib.search(where=condition))) for condition in conditions)


def create_exif(capture_time):
    return {EXIF_IFD_TAG: {DATE_TIME_ORIGINAL_TAG: capture_time}}


def create_truncated_jpeg():
    """Return a JPEG without its end, which decodes to a picture unlike the others."""
    pixels = np.random.default_rng(0).integers(0, 60, (100, 200, 3), np.uint8)
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG")
    return stream.getvalue()[: stream.tell() * 3 // 4]


@pytest.mark.parametrize(
    "intermediate_contents",
    [[b""], [b"\x89PNG\r\n\x1a\n"], [create_truncated_jpeg()], [b"", create_truncated_jpeg(), b""]],
    ids=["empty", "damaged", "decodable", "several"],
)
def test_annotations_survive_scans_of_a_half_saved_file(
    lib, picture_directory, intermediate_contents
):
    for content in intermediate_contents:
        (picture_directory / "a.png").write_bytes(content)
        scan_directory(lib)
    write_object_picture(picture_directory / "a.png", background_colour="#858585")
    assert scan_directory(lib).notes == []
    assert find_annotated(lib) == (["a.png"], ["a.png"])
    assert lib.check().ok


def test_annotations_follow_content_when_names_are_swapped(lib, picture_directory):
    for expected_name in ("b.png", "a.png"):
        (picture_directory / "a.png").rename(picture_directory / "temporary")
        (picture_directory / "b.png").rename(picture_directory / "a.png")
        (picture_directory / "temporary").rename(picture_directory / "b.png")
        assert scan_directory(lib).notes == []
        assert find_annotated(lib) == ([expected_name], [expected_name])


@pytest.mark.parametrize("first_step", ["none", "delete", "truncate"])
def test_a_known_picture_inherits_nothing_from_its_new_name(lib, picture_directory, first_step):
    if first_step == "delete":
        (picture_directory / "a.png").unlink()
    elif first_step == "truncate":
        (picture_directory / "a.png").write_bytes(b"")
    scan_directory(lib)
    (picture_directory / "b.png").replace(picture_directory / "a.png")
    notes = scan_directory(lib).notes
    assert find_annotated(lib) == ([], [])
    assert any("no catalogue row now: 1" in note for note in notes) == (first_step != "delete")

    write_object_picture(picture_directory / "a.png", background_colour="#858585")
    scan_directory(lib)
    assert find_annotated(lib) == ([], [])


@pytest.mark.parametrize("keeps_backup", [False, True])
def test_annotations_survive_a_scan_of_the_editors_temporary_file(
    lib, picture_directory, keeps_backup
):
    write_object_picture(picture_directory / "x7Kq.tmp", background_colour="#858585")
    assert scan_directory(lib).added == 1
    if keeps_backup:
        (picture_directory / "a.png").rename(picture_directory / "backup.png")
    (picture_directory / "x7Kq.tmp").replace(picture_directory / "a.png")
    assert scan_directory(lib).notes == []
    expected_names = ["a.png", "backup.png"] if keeps_backup else ["a.png"]
    assert find_annotated(lib) == (expected_names, expected_names)
    assert lib.check().ok


def test_another_photograph_added_after_the_import_inherits_nothing(lib, picture_directory):
    write_object_picture(picture_directory / "later.png", background_colour="red")
    scan_directory(lib)
    (picture_directory / "later.png").replace(picture_directory / "a.png")
    assert any("no catalogue row now: 1" in note for note in scan_directory(lib).notes)
    assert find_annotated(lib) == ([], [])


def test_a_similar_shot_with_another_capture_time_inherits_nothing(lib, tmp_path):
    first = write_object_picture(tmp_path / "photos/a.png", exif=create_exif("2021:06:30 12:00:00"))
    (tmp_path / "table.csv").write_text("file,artist\na.png,Vermeer")
    lib.index(first.parent, metadata=tmp_path / "table.csv", objects=False)
    second = write_object_picture(first.with_name("b.png"), exif=create_exif("2021:06:30 12:00:01"))
    scan_directory(lib)
    second.replace(first)
    scan_directory(lib)
    assert get_hit_names(lib.search(where="taken = 2021-06-30")) == ["a.png"]
    assert get_hit_names(lib.search(where="artist = Vermeer")) == []


def test_a_swap_with_a_picture_added_after_the_import_copies_nothing(lib, picture_directory):
    write_object_picture(picture_directory / "later.png")
    scan_directory(lib)
    (picture_directory / "a.png").rename(picture_directory / "temporary")
    (picture_directory / "later.png").rename(picture_directory / "a.png")
    (picture_directory / "temporary").rename(picture_directory / "later.png")
    scan_directory(lib)
    assert find_annotated(lib) == (["later.png"], ["later.png"])


def test_a_new_picture_inherits_nothing_from_a_deleted_file(lib, picture_directory):
    (picture_directory / "a.png").unlink()
    scan_directory(lib)
    (picture_directory / "a.png").touch()
    scan_directory(lib)
    write_object_picture(picture_directory / "a.png", background_colour="#858585")
    scan_directory(lib)
    assert find_annotated(lib) == ([], [])


def test_a_reverted_edit_keeps_the_row_that_was_imported_meanwhile(
    lib, picture_directory, tmp_path
):
    original_content = (picture_directory / "a.png").read_bytes()
    write_object_picture(picture_directory / "a.png", background_colour="#858585")
    lib.index(metadata=tmp_path / "table.csv", objects=False)
    (picture_directory / "a.png").write_bytes(original_content)
    scan_directory(lib)
    assert find_annotated(lib) == (["a.png"], ["a.png"])


@pytest.mark.parametrize(("background_colour", "expected"), [("#858585", ["a.png"]), ("red", [])])
def test_imported_captions_go_only_to_a_retouched_version(
    lib, picture_directory, background_colour, expected
):
    captions = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"id": 1, "image_id": 1, "caption": "a grey wall"}],
    }
    (picture_directory.parent / "captions.json").write_text(json.dumps(captions))
    lib.index(labels=picture_directory.parent / "captions.json", objects=False)
    (picture_directory / "a.png").write_bytes(create_truncated_jpeg())
    scan_directory(lib)
    write_object_picture(picture_directory / "a.png", background_colour=background_colour)
    scan_directory(lib)
    assert get_hit_names(lib.search(where="caption contains wall")) == expected
    assert get_hit_names(lib.search(where="artist = Vermeer")) == ["a.png"]
