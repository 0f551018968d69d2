"""Category ids in the COCO export."""

import json

from support import get_hit_stems, write_coco_file, write_object_picture


def export_category_ids(lib):
    return {item["name"]: item["id"] for item in json.loads(lib.export("coco"))["categories"]}


def test_detected_classes_have_coco_ids_and_names(lib, tmp_path):
    objects = ("couch", 10, 10), ("traffic light", 40, 10), ("dog", 70, 10), ("person", 100, 10)
    lib.index(write_object_picture(tmp_path / "photos/a.png", *objects).parent)
    assert export_category_ids(lib) == {"person": 1, "traffic light": 10, "dog": 18, "couch": 63}


def test_given_ids_take_precedence(lib, tmp_path):
    write_object_picture(tmp_path / "photos/a.png")
    write_object_picture(
        tmp_path / "photos/b.png", ("dog", 10, 10), ("traffic light", 40, 10), ("car", 70, 10)
    )
    labels = write_coco_file(tmp_path / "labels.json", {"a.png": []}, ["anvil", "dog", "lathe"])
    lib.index(tmp_path / "photos", labels=labels)
    expected = {"anvil": 0, "dog": 5, "lathe": 10, "car": 3, "traffic light": 91}
    assert export_category_ids(lib) == expected


def test_given_classes_without_ids_get_coco_ids_or_unused_ones(lib, tmp_path):
    table = tmp_path / "labels.csv"
    table.write_text("file,label\na.png,lathe;dog\n")
    lib.index(write_object_picture(tmp_path / "photos/a.png").parent, labels=table)
    assert export_category_ids(lib) == {"dog": 18, "lathe": 91}


def test_importing_an_export_changes_no_answer(lib, tmp_path):
    for name in "ab":
        write_object_picture(tmp_path / f"photos/{name}.png", ("car", 10, 10))
    table = tmp_path / "labels.csv"
    table.write_text("file,label\na.png,lathe\n")
    lib.index(tmp_path / "photos", labels=table, objects="all")
    lib.export("coco", tmp_path / "export.json")
    lib.index(labels=tmp_path / "export.json")
    assert get_hit_stems(lib.search(where="car")) == {"a", "b"}
    assert get_hit_stems(lib.search(where="given:lathe")) == {"a"}


def test_an_id_and_its_string_form_are_one_id(lib, tmp_path):
    for name, label, item_id in (("a", "anvil", 7), ("b", "lathe", "7")):
        write_object_picture(tmp_path / f"photos/{name}.png")
        references = {"image_id": item_id, "category_id": item_id}
        document = {
            "images": [{"id": item_id, "file_name": f"{name}.png"}],
            "annotations": [{"id": item_id, "bbox": [1, 1, 9, 9]} | references],
            "categories": [{"id": item_id, "name": label}],
        }
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
        lib.index(tmp_path / "photos", labels=tmp_path / f"{name}.json")

    exported = json.loads(lib.export("coco"))

    for section in ("images", "annotations", "categories"):
        assert len({str(item["id"]) for item in exported[section]}) == 2
