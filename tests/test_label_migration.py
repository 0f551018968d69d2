"""`index` upgrades label imports of version 1."""

import sqlite3
from contextlib import closing

from support import write_coco_file, write_object_picture
from test_label_coverage import YOLO_ROW, find_stems


def downgrade_imports(lib, statement):
    """Mark all imports as version 1, and run `statement` to store what that version stored."""
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE imports SET details = json_remove(details, '$.version')")
        db.execute(statement)
        db.execute("UPDATE revision SET value = random()")


def test_a_root_category_loses_its_concept(lib, tmp_path):
    picture = write_object_picture(tmp_path / "photos/a.png", ("car", 10, 10))
    labels = write_coco_file(tmp_path / "labels.json", {"a.png": [("dog", 5, 5)]}, ["cars", "dog"])
    lib.index(picture.parent, labels=labels, objects="all")
    downgrade_imports(
        lib, "UPDATE imports SET details = json_set(details, '$.classes[1][3]', 'cars')"
    )
    assert find_stems(lib, "not car") == {"a"}
    lib.index()
    assert find_stems(lib, "car and given:dog") == {"a"}
    assert lib.check().problems == ()


def test_labels_that_a_caption_file_overrode_are_restored(lib, tmp_path):
    directory = write_object_picture(tmp_path / "photos/a.png").parent
    lib.index(
        directory, labels=write_coco_file(tmp_path / "1.json", {"a.png": [("cat", 5, 5)]}, ["cat"])
    )
    lib.index(labels=write_coco_file(tmp_path / "2.json", {"a.png": []}, ["cat"]))
    downgrade_imports(
        lib, "UPDATE imports SET details = json_set(details, '$.classes', json('[]')) WHERE id = 2"
    )
    (note,) = lib.index().notes
    assert note.endswith(f"`Library.index(labels={str(tmp_path / '2.json')!r})`")
    assert find_stems(lib, "given:cat") == {"a"}
    assert lib.check().problems == ()


def test_yolo_pictures_without_a_label_file_become_unlabelled(lib, tmp_path):
    directory = tmp_path / "set"
    for name, text in {"labelled": YOLO_ROW, "empty": "", "unlabelled": ""}.items():
        write_object_picture(directory / f"{name}.png", ("cat", 10, 10)).with_suffix(
            ".txt"
        ).write_text(text)
    (directory / "classes.txt").write_text("cat")
    lib.index(directory, labels=directory)
    downgrade_imports(
        lib,
        """UPDATE labelled SET details = json_set(details, '$.frame', NULL)
           WHERE json_extract(details, '$.path') LIKE '%unlabelled.png'""",
    )
    (note,) = lib.index().notes
    assert "now unlabelled: 1." in note
    assert find_stems(lib, "cat") == {"labelled", "unlabelled"}
    assert find_stems(lib, "not cat") == {"empty"}
    assert lib.index().notes == []
