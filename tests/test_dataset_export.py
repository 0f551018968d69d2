"""YOLO and Parquet exports, read back by supervision and pyarrow."""

import io
import zipfile

import numpy as np
import pyarrow.parquet as pq
import pytest
import supervision
from photo_copies import load_photo, save_image
from PIL import Image
from serving import open_test_client
from support import open_fake_library, write_coco_file, write_object_picture

from semblant import InputError


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dataset")
    photos = directory / "photos"
    write_object_picture(photos / "a" / "same.png", ("dog", 10, 20), ("car", 100, 50))
    write_object_picture(photos / "b" / "same.png", ("cat", 40, 60), background_colour="white")
    write_object_picture(photos / "labelled.png", ("dog", 10, 20), background_colour="blue")
    write_object_picture(photos / "turned.png", size=(60, 30), exif={0x0112: 6})
    labels = {"labelled.png": [("horse", 0, 0, {"bbox": [20, 10, 40, 30]})]}
    label_path = write_coco_file(directory / "labels.json", labels, ["zebra", "horse"])
    (directory / "table.csv").write_text("file,Digest,Year\nlabelled.png,short,1890\n")
    with open_fake_library(directory / "library") as library:
        library.index(photos, labels=label_path, metadata=directory / "table.csv")
        yield library


def test_supervision_reads_the_boxes_of_yolo(library, tmp_path):
    root = tmp_path / "dataset"
    written = library.export("yolo", root)
    dataset = supervision.DetectionDataset.from_yolo(
        str(root / "images/train"), str(root / "labels/train"), str(root / "data.yaml")
    )
    objects = {
        (dataset.classes[index], *box.round().tolist())
        for _, _, detections in dataset
        for index, box in zip(detections.class_id, detections.xyxy, strict=True)
    }
    assert len(dataset) == len(written.paths) == 4
    assert dataset.classes[:2] == ["zebra", "horse"]
    assert objects == {
        ("dog", 10, 20, 26, 36),
        ("car", 100, 50, 116, 66),
        ("cat", 40, 60, 56, 76),
        ("horse", 20, 10, 60, 40),
    }
    assert len((root / "predicted.txt").read_text().split()) == 3
    with Image.open(root / "images/train/turned.jpg") as image:
        assert image.size == (30, 60)


def test_yolo_leaves_an_existing_directory_alone(library, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        library.export("yolo", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_yolo_skips_modified_and_unexamined_pictures(tmp_path):
    modified_path = write_object_picture(tmp_path / "photos" / "modified.png")
    with open_fake_library(tmp_path / "library") as library:
        library.index(tmp_path / "photos")
        write_object_picture(tmp_path / "photos" / "unexamined.png")
        library.index(objects=False)
        modified_path.write_bytes(b"other")
        written = library.export("yolo", tmp_path / "dataset")
    assert written.paths == ()
    assert sorted(file.path.stem for file in written.skipped) == ["modified", "unexamined"]


def test_pyarrow_reads_vectors_objects_and_fields(library, tmp_path):
    library.export(output=tmp_path / "pictures.parquet")
    table = pq.read_table(tmp_path / "pictures.parquet").to_pydict()
    paths, vectors = library.vectors()
    assert table["path"] == list(map(str, paths))
    np.testing.assert_array_equal(np.array(table["embedding"], np.float32), vectors)
    row = [path.stem for path in paths].index("labelled")
    (horse,) = table["objects"][row]
    assert (horse["label"], horse["source"], horse["box"]) == ("horse", "given", [20, 10, 60, 40])
    assert table["year"][row] == 1890
    assert table["catalogue_digest"][row] == "short"


def test_http_exports_both_formats(library):
    with open_test_client(library.path) as client:
        archive = client.get("/api/export", params={"format": "yolo", "split": "0.5"})
        table = client.get("/api/export", params={"format": "parquet", "where": "cat"})
    names = zipfile.ZipFile(io.BytesIO(archive.content)).namelist()
    assert any(name.startswith("labels/val/") for name in names)
    assert pq.read_table(io.BytesIO(table.content)).num_rows == 1


def test_split_keeps_near_duplicates_together(tmp_path):
    names = "coffee", "chelsea", "rocket", "astronaut"
    for name in names:
        photo = load_photo(name)
        for divisor in (1, 2, 3):
            save_image(photo.reduce(divisor), tmp_path / "photos" / f"{name}_{divisor}.jpg")
    output = io.BytesIO()
    with open_fake_library(tmp_path / "library") as library:
        library.index(tmp_path / "photos", objects=False)
        library.export("parquet", output, split=(0.5, 0.25, 0.25))
    rows = pq.read_table(output).to_pylist()
    splits = [{row["split"] for row in rows if f"{name}_" in row["path"]} for name in names]
    assert sorted(map(sorted, splits)) == [["test"], ["train"], ["train"], ["val"]]


@pytest.mark.parametrize("split", [0, 1, "half", (0.5, 0.2), (0.25,) * 4, float("nan")])
def test_invalid_split_is_rejected(library, split):
    with pytest.raises(InputError, match="split="):
        library.export("parquet", io.BytesIO(), split=split)
