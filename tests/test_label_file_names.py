"""Matching encoded or prefixed names, and YOLO label directories of any name."""

import pytest
from test_datasets import (
    COCO_BOX_ANNOTATION,
    YOLO_LABEL_LINE,
    build_coco_json,
    get_labels_by_path,
    write_dataset_files,
)

from semblant.exchange.catalogue import read_catalogue
from semblant.exchange.datasets import read_dataset


def match_names(directory, names, picture_names):
    """Return the library picture that each of `names` matches."""
    images = [{"id": index, "file_name": name} for index, name in enumerate(names)]
    write_dataset_files(directory, files={"result.json": build_coco_json(images=images)})
    files = [directory / "photos" / name for name in picture_names]
    dataset = read_dataset(directory / "result.json", files=files)
    return {picture.name: picture.path.name for picture in dataset.pictures}


@pytest.mark.parametrize(
    ("name", "picture_name"),
    [
        ("images/1a2b3c4d-cat.jpg", "cat.jpg"),
        ("images/1a2b3c4d__cat.jpg", "cat.jpg"),
        ("..\\media\\upload\\4\\1a2b3c4d-My_Cat_1.jpg", "My Cat (1).jpg"),
        ("images/1a2b3c4d__my%20cat.jpg", "my cat.jpg"),
        ("caf%C3%A9%201.jpg", "café 1.jpg"),
        ("https://example.org/set/my%20cat.jpg?signature=a/b", "my cat.jpg"),
        ("/data/local-files/?d=my%20cat.jpg", "my cat.jpg"),
    ],
)
def test_the_original_name_is_restored(tmp_path, name, picture_name):
    assert match_names(tmp_path, [name], [picture_name, "other.jpg"]) == {name: picture_name}


def test_a_literal_match_takes_precedence(tmp_path):
    names = ["1a2b3c4d-a.jpg", "b%20c.jpg"]
    matches = match_names(tmp_path, names, [*names, "a.jpg", "b c.jpg"])
    assert matches == {name: name for name in names}


@pytest.mark.parametrize(
    "names",
    [
        ["20240131-a.jpg"],  # a date
        ["1a2b3c4d-a.jpg", "5e6f7a8b-a.jpg"],  # two uploads of one name
        ["1a2b3c4d-b.jpg"],  # b.jpg has an entry of its own
    ],
)
def test_a_doubtful_name_stays_unmatched(tmp_path, names):
    assert match_names(tmp_path, ["b.jpg", *names], ["a.jpg", "b.jpg"]) == {"b.jpg": "b.jpg"}


def test_a_decimal_hash_is_removed_beside_hexadecimal_ones(tmp_path):
    expected = {"12345678-a.jpg": "a.jpg", "1a2b3c4d-b.jpg": "b.jpg"}
    assert match_names(tmp_path, expected, expected.values()) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"result.json": build_coco_json(COCO_BOX_ANNOTATION, name="images/1a2b3c4d-a_1.jpg")},
        {"labels/1a2b3c4d-a_1.txt": YOLO_LABEL_LINE, "classes.txt": "cat\ndog"},
        {"labels.csv": "image,label\n/data/upload/1/1a2b3c4d-a_1.jpg,dog"},
    ],
)
def test_label_studio_exports_match_pictures_on_disk(tmp_path, files):
    assert get_labels_by_path(
        read_dataset(write_dataset_files(tmp_path, "a 1.jpg", files=files))
    ) == {"a 1.jpg": ("dog",)}


def test_catalogue_keys_may_be_percent_encoded(tmp_path):
    write_dataset_files(
        tmp_path, files={"table.csv": "file,title\nmy%20cat.jpg,Cat\na%20b.jpg,Literal\n"}
    )
    files = [tmp_path / name for name in ("my cat.jpg", "a b.jpg", "a%20b.jpg")]
    assert read_catalogue(tmp_path / "table.csv", files).matches == [(0,), (2,)]


@pytest.mark.parametrize("source", ["", "data.yaml", "boxes"])
@pytest.mark.parametrize("has_library", [False, True])
def test_yolo_labels_in_a_directory_of_another_name(tmp_path, source, has_library):
    files = {
        "boxes/a.txt": YOLO_LABEL_LINE,
        "boxes/b.txt": "",
        "data.yaml": "train: images\nnames: [cat, dog]",
    }
    root = write_dataset_files(
        tmp_path / "sets/one", "images/a.jpg", "images/b.jpg", "images/c.jpg", files=files
    )
    library_files = sorted(root.glob("images/*")) if has_library else None
    dataset = read_dataset(root / source, files=library_files)
    assert get_labels_by_path(dataset) == {"a.jpg": ("dog",), "b.jpg": ()}


@pytest.mark.parametrize("pattern", ["{split}/{kind}", "{kind}/{split}"])
def test_yolo_splits_with_equal_file_names_stay_separate(tmp_path, pattern):
    expected = {}
    for class_id, split in enumerate(["train", "val"]):
        picture = pattern.format(split=split, kind="images") + "/1.jpg"
        label_file = pattern.format(split=split, kind="boxes") + "/1.txt"
        write_dataset_files(tmp_path, picture, files={label_file: f"{class_id} 0.5 0.5 0.2 0.2"})
        expected[tmp_path / picture] = (str(class_id),)
    assert {each.path: each.labels for each in read_dataset(tmp_path).pictures} == expected
