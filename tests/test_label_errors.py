"""`find_label_errors` ranks the wrong and missing labels of whole pictures."""

import shutil

import pytest
from PIL import Image
from support import write_solid_picture
from video_scenes import write_scene_video

from semblant import InputError

COLOURS_BY_CLASS = {"zorb": (200, 40, 40), "quux": (40, 200, 40), "blip": (40, 40, 200)}


def write_class_picture(path, class_name, index):
    """Write a picture near the colour of `class_name`, but no near-duplicate of other indexes."""
    offsets = [(index * step) % 61 - 30 for step in (17, 29, 43)]
    colour = tuple(map(sum, zip(COLOURS_BY_CLASS[class_name], offsets, strict=True)))
    return write_solid_picture(path, colour)


def write_class_directories(directory, count=20):
    for class_name in COLOURS_BY_CLASS:
        for index in range(count):
            write_class_picture(directory / class_name / f"{index}.png", class_name, index)
    return directory


class TestClassDirectories:
    @pytest.fixture
    def directory(self, tmp_path):
        return write_class_directories(tmp_path / "data")

    def test_correct_labels_give_no_errors(self, lib, directory):
        lib.index(directory, labels=directory)
        errors = lib.find_label_errors()
        assert list(errors) == []
        assert errors.checked == 60

    def test_a_picture_in_the_wrong_directory_is_first(self, lib, directory):
        path = write_class_picture(directory / "zorb/moved.png", "blip", 40)
        lib.index(directory, labels=directory)
        error = lib.find_label_errors()[0]
        assert (error.path, error.kind, error.box) == (path, "wrong", None)
        assert (error.label, error.suggestion) == ("zorb", "blip")
        assert 0.5 < error.score <= 1

    def test_the_mislabelled_one_of_two_identical_files_is_reported(self, lib, directory):
        path = shutil.copy(directory / "blip/3.png", directory / "zorb/copy.png")
        lib.index(directory, labels=directory)
        assert [error.path for error in lib.find_label_errors()] == [path]

    def test_near_duplicates_do_not_confirm_each_other(self, lib, directory):
        for index in range(6):
            Image.new("RGB", (16 + index, 16), (200, 200, 30)).save(
                directory / f"blip/y{index}.png"
            )
        lib.index(directory, labels=directory)
        names = {error.path.name for error in lib.find_label_errors()}
        assert names >= {f"y{index}.png" for index in range(6)}

    def test_the_only_picture_of_a_class_is_not_an_error(self, lib, directory):
        write_solid_picture(directory / "frob/only.png", (220, 220, 30))
        lib.index(directory, labels=directory)
        assert list(lib.find_label_errors()) == []

    def test_a_search_selects_the_errors_but_not_the_examples(self, lib, directory):
        write_class_picture(directory / "zorb/first.png", "blip", 40)
        write_class_picture(directory / "quux/second.png", "blip", 41)
        lib.index(directory, labels=directory)
        all_errors = lib.find_label_errors()
        assert all_errors.total == 2
        assert list(lib.find_label_errors(limit=1, offset=1)) == [all_errors[1]]
        selected = lib.find_label_errors(where="name = second.png")
        assert list(selected) == [error for error in all_errors if error.label == "quux"]
        assert selected.checked == 1
        assert list(lib.find_label_errors(where="name = absent.png")) == []


def test_a_library_without_labels_raises_an_error(lib, photos):
    lib.index(photos)
    with pytest.raises(InputError, match="no labels to check"):
        lib.find_label_errors()


@pytest.mark.parametrize("rows", ["red.png,a", "red.png,a\nlime.png,a", "red.png,a\nlime.png,b"])
def test_too_few_labels_give_no_errors(lib, photos, tmp_path, rows):
    (tmp_path / "labels.csv").write_text(f"file,label\n{rows}\n")
    lib.index(photos, labels=tmp_path / "labels.csv")
    errors = lib.find_label_errors()
    assert list(errors) == []
    assert "without labels" in errors.notes[0]


def test_a_multi_label_table_has_wrong_and_missing_labels(lib, tmp_path):
    directory = write_class_directories(tmp_path / "data", count=40)
    write_scene_video(directory / "video.mp4", "blue", "navy")
    labels = {
        f"{name}/{index}.png": f"{name};{name}ish"
        for name in COLOURS_BY_CLASS
        for index in range(40)
    }
    labels["zorb/1.png"] = "zorb"
    labels["quux/2.png"] = "quux;quuxish;blip"
    labels["video.mp4"] = "blip;blipish;zorb"
    rows = "".join(f"{name},{value}\n" for name, value in labels.items())
    (directory / "labels.csv").write_text(f"file,labels\n{rows}")
    lib.index(directory, labels=directory / "labels.csv")
    first_errors = lib.find_label_errors(limit=3)
    assert {(error.path.name, error.label) for error in first_errors if error.kind == "wrong"} == {
        ("2.png", "blip"),
        ("video.mp4", "zorb"),
    }
    assert (first_errors[2].path.name, first_errors[2].kind) == ("1.png", "missing")
    assert first_errors[2].suggestion == "zorbish"
