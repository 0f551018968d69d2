"""Several label files that list the same picture."""

import json
import random

import pytest
from support import open_fake_library, write_coco_file, write_object_picture
from test_label_coverage import find_stems
from test_rdf import assert_sparql_matches_search


@pytest.fixture
def picture_directory(lib, tmp_path):
    """instances.json has a dog and two people in a.png, and no car. The detector finds a car."""
    directory = write_object_picture(tmp_path / "photos/a.png", ("car", 10, 10)).parent
    annotations = [("dog", 5, 5), ("person", 50, 5), ("person", 90, 5)]
    labels = write_coco_file(
        tmp_path / "instances.json", {"a.png": annotations}, ["person", "dog", "car"]
    )
    lib.index(directory, labels=labels, objects="all")
    return directory


def import_annotations(lib, path, annotations, classes):
    lib.index(labels=write_coco_file(path, {"a.png": annotations}, classes))


def get_exported_boxes(exported):
    names = {category["id"]: category["name"] for category in exported["categories"]}
    return sorted((names[item["category_id"]], item["bbox"][0]) for item in exported["annotations"])


def test_a_later_file_overrides_only_its_own_classes(lib, picture_directory, tmp_path):
    import_annotations(lib, tmp_path / "keypoints.json", [("person", 120, 5)], ["person"])

    assert find_stems(lib, "person = 1") == {"a"}
    assert find_stems(lib, "given:dog = 1") == {"a"}
    assert find_stems(lib, "dog left of person") == {"a"}
    assert find_stems(lib, "not car") == {"a"}
    exported = json.loads(lib.export("coco"))
    assert len(exported["images"]) == 1
    assert get_exported_boxes(exported) == [("dog", 5), ("person", 120)]
    assert lib.check().problems == ()


def test_a_later_file_rules_out_the_kinds_of_its_classes(lib, picture_directory, tmp_path):
    import_annotations(lib, tmp_path / "animals.json", [], ["animal"])
    assert find_stems(lib, "not dog and person = 2") == {"a"}


def test_a_more_specific_box_is_not_counted_twice(lib, picture_directory, tmp_path):
    import_annotations(lib, tmp_path / "breeds.json", [("poodle", 5, 5)], ["poodle"])
    assert find_stems(lib, "dog = 1 and poodle") == {"a"}


def test_labels_without_boxes_add_to_earlier_boxes(lib, picture_directory, tmp_path):
    table = tmp_path / "scenes.csv"
    table.write_text("file,label\na.png,beach\n")
    lib.index(labels=table)

    assert find_stems(lib, "given:beach and person = 2") == {"a"}
    exported = json.loads(lib.export("coco"))
    assert [image["labels"] for image in exported["images"]] == [["beach"]]
    assert get_exported_boxes(exported) == [("dog", 5), ("person", 50), ("person", 90)]


def test_exported_boxes_keep_the_dimensions_of_their_file(lib, picture_directory, tmp_path):
    path = write_coco_file(tmp_path / "doubled.json", {"a.png": [("cat", 300, 5)]}, ["cat"])
    data = json.loads(path.read_text())
    data["images"][0] |= {"width": 400, "height": 200}
    path.write_text(json.dumps(data))
    lib.index(labels=path)

    exported = json.loads(lib.export("coco"))
    widths = {image["id"]: image["width"] for image in exported["images"]}
    actual = {item["bbox"][0]: widths[item["image_id"]] for item in exported["annotations"]}
    assert actual == {300: 400, 5: 200, 50: 200, 90: 200}


def test_the_labels_of_every_file_survive_retouching(lib, picture_directory, tmp_path):
    import_annotations(lib, tmp_path / "cats.json", [("cat", 120, 5)], ["cat"])
    write_object_picture(picture_directory / "a.png", ("car", 10, 10), background_colour="#858585")
    lib.index()
    assert find_stems(lib, "given:dog and given:cat") == {"a"}


@pytest.fixture(scope="module")
def layered_library(tmp_path_factory):
    """Five label files with related classes, each of which lists half of the pictures."""
    rng = random.Random(0)
    directory = tmp_path_factory.mktemp("layers")
    names = [f"{index}.png" for index in range(48)]
    for name in names:
        kinds = rng.choices(["dog", "cat", "person", "car"], k=rng.randrange(4))
        write_object_picture(
            directory / name, *((kind, 10 + 40 * n, 10) for n, kind in enumerate(kinds))
        )
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory)
    files = {
        "0.json": ["dog", "poodle", "person", "car"],
        "1.csv": ["animal", "car"],
        "2.json": ["poodle", "cat"],
        "3.csv": ["terrier", "person"],
        "4.json": ["dog", "terrier"],
    }
    for file_name, classes in files.items():
        path = directory / file_name
        listed_names = rng.sample(names, len(names) // 2)
        if path.suffix == ".csv":
            rows = (f"{name},{rng.choice(classes)}" for name in listed_names)
            path.write_text("\n".join(["file,label", *rows]))
        else:
            pictures = {
                name: [(kind, rng.randrange(180), 30) for kind in rng.choices(classes, k=count)]
                for name, count in zip(listed_names, rng.choices(range(4), k=24), strict=True)
            }
            write_coco_file(path, pictures, classes)
        library.index(labels=path)
    return library


@pytest.mark.parametrize("concept", ["dog", "poodle", "car", "animal", "given:animal"])
@pytest.mark.parametrize("template", ["{}", "{} = 1", "{} > 1", "{} left of person"])
def test_conditions_and_their_sparql_agree(layered_library, concept, template):
    where = template.format(concept)
    assert_sparql_matches_search(layered_library, where)
    assert_sparql_matches_search(layered_library, f"not {where}")
