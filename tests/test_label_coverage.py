"""Which concepts a label file rules out, and in which pictures."""

import json

import pytest
from support import get_hit_stems, write_coco_file, write_object_picture
from test_rdf import assert_sparql_matches_search

YOLO_ROW = "0 0.5 0.5 0.2 0.2"


def find_stems(lib, where):
    assert_sparql_matches_search(lib, where)
    return get_hit_stems(lib.search(where=where, limit=None))


def write_rooted_coco(path, root_name, class_name):
    """Write a file as Roboflow does: an unannotated root category is the supercategory."""
    pictures = {"a.png": [(class_name, 5, 5)]}
    data = json.loads(
        write_coco_file(path, pictures, ["-", class_name], supercategory=root_name).read_text()
    )
    data["categories"][0] |= {"name": root_name, "supercategory": "none"}
    path.write_text(json.dumps(data))
    return path


def write_coco_captions(path, captions, categories=()):
    data = {
        "images": [{"id": 42, "file_name": "a.png", "license": 3}],
        "annotations": [{"image_id": 42, "caption": caption} for caption in captions],
        "categories": list(categories),
    }
    path.write_text(json.dumps(data))
    return path


@pytest.fixture
def picture_directory(tmp_path):
    """The detector finds a car in a.png, whose embedded caption is "Holiday"."""
    return write_object_picture(
        tmp_path / "photos/a.png", ("car", 10, 10), exif={270: "Holiday"}
    ).parent


@pytest.mark.parametrize("root_name", ["cars", "vehicle"])
def test_a_root_category_rules_nothing_out(lib, picture_directory, tmp_path, root_name):
    labels = write_rooted_coco(tmp_path / "labels.json", root_name, "scratch")
    lib.index(picture_directory, labels=labels, objects="all")
    assert find_stems(lib, "car = 1 and given:scratch") == {"a"}
    assert find_stems(lib, "not car") == set()
    exported = json.loads(lib.export("coco"))["categories"]
    assert exported == json.loads(labels.read_text())["categories"]
    assert lib.check().problems == ()


@pytest.mark.parametrize("root_name", ["dog", "dogs"])
def test_a_root_category_does_not_hide_the_class_of_its_name(
    lib, picture_directory, tmp_path, root_name
):
    lib.index(
        picture_directory, labels=write_rooted_coco(tmp_path / "labels.json", root_name, "dog")
    )
    assert find_stems(lib, "given:dogs = 1") == {"a"}


def test_an_unused_class_that_is_its_own_supercategory_is_ruled_out(
    lib, picture_directory, tmp_path
):
    labels = write_coco_file(tmp_path / "labels.json", {"a.png": []}, ["car"], supercategory="car")
    lib.index(picture_directory, labels=labels, objects="all")
    assert find_stems(lib, "not car") == {"a"}


@pytest.mark.parametrize("layout", ["coco", "coco with categories", "flickr", "csv"])
def test_captions_add_to_earlier_labels(lib, picture_directory, tmp_path, layout):
    instances = write_coco_file(tmp_path / "instances.json", {"a.png": [("cat", 5, 5)]}, ["cat"])
    lib.index(picture_directory, labels=instances)
    captions = tmp_path / "captions"
    if layout == "flickr":
        captions.write_text("a.png#0\tA tabby on the veranda\na.png#1\tIt is asleep there\n")
    elif layout == "csv":
        captions.write_text("image,caption\na.png,A tabby on the veranda\na.png,It is asleep\n")
    else:
        categories = [] if layout == "coco" else [{"id": 1, "name": "cat"}]
        write_coco_captions(captions, ["A tabby on the veranda", "It is asleep"], categories)

    lib.index(labels=captions)

    assert find_stems(lib, "given:cat = 1") == {"a"}
    for word in ("veranda", "asleep", "holiday"):
        assert find_stems(lib, f"caption contains {word}") == {"a"}
    assert len(json.loads(lib.export("coco"))["annotations"]) == 1
    assert lib.check().problems == ()
    lib.forget(captions)
    assert find_stems(lib, "caption contains veranda") == set()
    assert find_stems(lib, "given:cat and caption = holiday") == {"a"}


def test_captions_leave_the_detector_enabled(lib, picture_directory, tmp_path):
    lib.index(
        picture_directory, labels=write_coco_captions(tmp_path / "captions.json", ["A street"])
    )
    assert find_stems(lib, "car = 1") == {"a"}
    exported = json.loads(lib.export("coco"))
    assert [(image["id"], image["license"]) for image in exported["images"]] == [(42, 3)]
    assert [annotation["image_id"] for annotation in exported["annotations"]] == [42]


def test_a_caption_with_invalid_characters_is_searchable(lib, picture_directory, tmp_path):
    captions = write_coco_captions(tmp_path / "captions.json", ["A \ud83d\0 veranda"])
    lib.index(picture_directory, labels=captions)
    assert find_stems(lib, "caption contains veranda") == {"a"}


def test_a_table_gives_both_labels_and_captions(lib, picture_directory, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("file,label,caption\na.png,cat,On the veranda\n")
    lib.index(picture_directory, labels=table)
    assert find_stems(lib, "given:cat and caption contains veranda") == {"a"}


@pytest.mark.parametrize("label_directory", ["labels", "boxes"])
def test_a_yolo_picture_without_a_label_file_is_unlabelled(lib, tmp_path, label_directory):
    for name in ("labelled", "empty", "unlabelled"):
        write_object_picture(tmp_path / f"set/images/{name}.png", ("cat", 10, 10))
    labels = tmp_path / "set" / label_directory
    labels.mkdir()
    (labels / "labelled.txt").write_text(YOLO_ROW)
    (labels / "empty.txt").write_text("")
    (tmp_path / "set/classes.txt").write_text("cat")

    imported = lib.index(tmp_path / "set/images", labels=labels).labels

    assert imported.pictures == 2
    assert any("stay unlabelled: 1." in note for note in imported.notes)
    assert find_stems(lib, "cat") == {"labelled", "unlabelled"}
    assert find_stems(lib, "not cat") == {"empty"}
