"""`find_label_errors` judges boxes. The detector sees the user's class `frob` as a couch."""

import json
import shutil

import pytest
from support import open_fake_library, write_coco_file, write_object_picture

from semblant import Box

CLASSES = ("dog", "cat", "car", "frob")


def list_confident_errors(errors):
    return {
        (error.path.name, error.kind, error.label, error.suggestion)
        for error in errors
        if error.score > 0.3
    }


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("boxes")
    labels = {}

    def add_picture(name, objects, annotations):
        detected = [(kind.replace("frob", "couch"), *position) for kind, *position in objects]
        write_object_picture(directory / name, *detected)
        labels[name] = annotations

    for index in range(60):
        objects = [(CLASSES[index % 4], index, 10), (CLASSES[index % 3], 120, index)]
        add_picture(f"{index}.png", objects, objects)
    dog = "dog", 20, 20
    add_picture("wrong.png", [dog], [("cat", 20, 20)])
    add_picture("own.png", [("frob", 20, 20)], [("car", 20, 20)])
    add_picture("missing.png", [dog, ("car", 100, 50)], [dog])
    add_picture("misplaced.png", [dog], [("dog", 28, 24)])
    crowd = "dog", 0, 0, {"bbox": [0, 0, 150, 90], "iscrowd": 1}
    add_picture("crowd.png", [dog, ("dog", 60, 20)], [crowd])
    add_picture("other class.png", [dog, ("person", 100, 50)], [dog])
    write_object_picture(directory / "unlabelled.png", dog)
    write_coco_file(directory / "labels.json", labels, CLASSES)
    return directory


@pytest.fixture(scope="module")
def library(tmp_path_factory, directory):
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, labels=directory / "labels.json", objects="all")
    return library


def test_each_kind_is_found(library):
    assert list_confident_errors(library.find_label_errors()) == {
        ("wrong.png", "wrong", "cat", "dog"),
        ("own.png", "wrong", "car", "frob"),
        ("missing.png", "missing", None, "car"),
        ("misplaced.png", "misplaced", "dog", "dog"),
    }


def format_yolo_file(boxes):
    return "".join(
        f"{CLASSES.index(name)} {(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}\n"
        for name, (x, y, w, h) in boxes
    )


def format_voc_file(boxes):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for name, (x, y, w, h) in boxes
    )
    return f"<annotation>{objects}</annotation>"


@pytest.mark.parametrize(
    ("suffix", "format_file"), [(".txt", format_yolo_file), (".xml", format_voc_file)]
)
def test_yolo_and_voc_labels_give_the_same_errors(
    library, directory, tmp_path, suffix, format_file
):
    coco = json.loads((directory / "labels.json").read_text())
    names_by_id = {category["id"]: category["name"] for category in coco["categories"]}
    label_directory = tmp_path / "labels"
    label_directory.mkdir()
    (label_directory / "classes.txt").write_text("\n".join(CLASSES))
    for image in coco["images"]:
        annotations = [each for each in coco["annotations"] if each["image_id"] == image["id"]]
        if not annotations[0]["iscrowd"]:  # neither format has crowds
            boxes = [(names_by_id[each["category_id"]], each["bbox"]) for each in annotations]
            path = (label_directory / image["file_name"]).with_suffix(suffix)
            path.write_text(format_file(boxes))
    copy = open_fake_library(shutil.copytree(library.path, tmp_path / "library"))
    copy.forget(directory / "labels.json")
    copy.index(labels=label_directory)
    expected = list_confident_errors(library.find_label_errors())
    assert list_confident_errors(copy.find_label_errors()) == expected


def test_boxes_are_in_pixels(library):
    errors = {error.path.stem: error for error in reversed(library.find_label_errors())}
    assert errors["wrong"].box == Box(20, 20, 36, 35)
    assert errors["missing"].box == Box(100, 50, 116, 66)
    assert errors["misplaced"].box == Box(28, 24, 44, 39)
    assert errors["misplaced"].suggested_box == Box(20, 20, 36, 36)


def test_errors_are_sorted_and_reproducible(library):
    errors = library.find_label_errors()
    scores = [error.score for error in errors]
    assert scores == sorted(scores, reverse=True)
    assert open_fake_library(library.path).find_label_errors() == errors


def test_a_later_file_overrides_its_classes(library, directory, tmp_path):
    copy = open_fake_library(shutil.copytree(library.path, tmp_path / "library"))
    copy.find_label_errors()  # its cached result must not be reused
    corrections = {
        "wrong.png": [("dog", 20, 20)],
        "missing.png": [("dog", 20, 20), ("car", 100, 50)],
    }
    path = write_coco_file(tmp_path / "fixes.json", corrections, ["car", "cat", "dog"])
    copy.index(directory, labels=path)
    names = {name for name, *_ in list_confident_errors(copy.find_label_errors())}
    assert names == {"own.png", "misplaced.png"}


def test_without_the_detector_a_note_names_the_command(lib, directory):
    lib.index(directory, labels=directory / "labels.json")
    errors = lib.find_label_errors()
    assert errors.checked == 66
    assert "semblant index --all-objects" in errors.notes[-1]
    assert all(error.kind != "misplaced" for error in errors)
