"""Dataset readers: class directories, COCO, YOLO, VOC, MIRFLICKR and SAIAPR."""

import json
import re

import numpy as np
import pytest
from scipy.io import savemat
from support import write_solid_picture

from semblant.errors import InputError
from semblant.exchange.datasets import read_dataset


def write_dataset_files(root, *pictures, files=None):
    for name in pictures:
        write_solid_picture(root / name, "red", (8, 4))
    for name, text in (files or {}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def get_labels_by_path(dataset):
    return {
        picture.path.relative_to(dataset.folder).as_posix(): picture.labels
        for picture in dataset.pictures
    }


def render_masks(picture, width=8, height=4):
    masks = [mask for _, mask in picture.rasterize_segments(width, height)]
    return [
        " ".join("".join(".#"[int(is_set)] for is_set in row) for row in mask) for mask in masks
    ]


def assert_rejected(path, message, **options):
    with pytest.raises(InputError, match=re.escape(message)):
        read_dataset(path, **options)


def build_coco_json(*annotations, name="a.jpg", **overrides):
    defaults = {"id": 5, "image_id": 2**70, "category_id": 90}
    data = {
        "images": [{"id": 2**70, "file_name": name, "width": 8, "height": 4}],
        "categories": [{"id": 90, "name": "Dog"}, {"id": 3, "name": "cat"}],
        "annotations": [defaults | annotation for annotation in annotations],
    }
    return json.dumps(data | overrides)


def build_voc_xml(name="dog", xmin="2.0", prolog="", file="a.jpg"):
    box = f"<bndbox><xmin>{xmin}</xmin><ymin>0</ymin><xmax>6.25</xmax><ymax>2</ymax></bndbox>"
    part = f"<part><name>head</name>{box}</part>"
    object_element = f"<object>{part}<name>{name}</name>{box}</object>"
    return f"{prolog}<annotation><filename>{file}</filename>\n{object_element}</annotation>"


COCO_BOX_ANNOTATION = {"bbox": [2, 0, 4, 2]}
BOX_MASK = "..####.. ..####.. ........ ........"
YOLO_LABEL_LINE = "1 0.5 0.25 0.5 0.5\n"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("cat/1.jpg Dog/old/1.JPG dog/bare", "dog cat dog"),
        ("set/train/cat/1.jpg set/train/dog/1.jpg set/val/dog/2.jpg", "cat dog dog"),
        ("bus/1.jpg train/1.jpg", "bus train"),
        ("train/bus/1.jpg train/train/1.jpg test/1.jpg", "bus train"),
        ("seg_train/seg_train/sea/1.jpg seg_test/seg_test/ice/1.jpg", "ice sea"),
        ("cat/1.jpg cat/._1.jpg dog/1.jpg .git/1.jpg cover.jpg", "cat dog"),
    ],
)
def test_class_directories_become_labels(tmp_path, files, expected):
    dataset = read_dataset(
        write_dataset_files(tmp_path, *files.split(), files={"cat/notes.txt": "hello"})
    )
    assert dataset.layout == "folders"
    assert [picture.labels for picture in dataset.pictures] == [
        (label,) for label in expected.split()
    ]


def test_invalid_dataset_is_rejected(tmp_path):
    write_dataset_files(
        tmp_path,
        "images/a.jpg",
        files={"a.zip": b"PK\3\4", "c.json": build_coco_json(COCO_BOX_ANNOTATION, name="b.jpg")},
    )
    assert_rejected(tmp_path / "images", "Found no labels")
    assert_rejected(tmp_path / "nothing", "does not exist")
    assert_rejected(tmp_path / "a.zip", "unpack")
    assert_rejected(tmp_path, "Choose from saiapr", layout="kitti")
    assert_rejected(tmp_path, "Leave out `column=`", column="label")
    assert_rejected(tmp_path, "such as 'b.jpg'")


def test_dataset_directory_is_the_resolved_picture_directory(tmp_path):
    write_dataset_files(
        tmp_path,
        "disk/a.jpg",
        "set/other/b.jpg",
        files={"set/c.json": build_coco_json(COCO_BOX_ANNOTATION)},
    )
    (tmp_path / "set/images").symlink_to(tmp_path / "disk")
    dataset = read_dataset(tmp_path / "set")
    assert dataset.folder == tmp_path / "disk"
    assert dataset.pictures[0].path == tmp_path / "disk/a.jpg"


def test_coco_keeps_ids_and_boxes(tmp_path):
    crowd_annotation = {"bbox": [0.5, 1, 2, 2.25], "id": 10**20, "category_id": "3", "iscrowd": 1}
    text = "\ufeff" + build_coco_json(
        COCO_BOX_ANNOTATION, crowd_annotation, COCO_BOX_ANNOTATION | {"image_id": 1}
    )
    dataset = read_dataset(write_dataset_files(tmp_path, "a.jpg", files={"c.json": text}))
    (picture,) = dataset.pictures
    assert picture.id == 2**70
    assert picture.labels == ("dog", "cat")
    assert dataset.outlined is False
    assert picture.things[1] == ("cat", (0.5, 1, 2.5, 3.25), 10**20, None, True, 3, None)
    assert dataset.classes == ((90, "Dog", None), (3, "cat", None))
    assert render_masks(picture)[0] == BOX_MASK
    assert "Annotations skipped" in dataset.notes[0]


@pytest.mark.parametrize(
    "segmentation",
    [
        [[2, 0, 6, 0, 6, 2, 2, 2]],
        [[2, 0, 5, 0, 5, 2, 2, 2], [3, 0, 6, 0, 6, 2, 3, 2]],
        {"size": [4, 8], "counts": [8, 2, 2, 2, 2, 2, 2, 2, 10]},
        {"size": [4, 8], "counts": "822000008"},
    ],
)
def test_coco_segmentations_are_rasterized(tmp_path, segmentation):
    dataset = read_dataset(
        write_dataset_files(
            tmp_path, "a.jpg", files={"c.json": build_coco_json({"segmentation": segmentation})}
        )
    )
    assert dataset.outlined
    assert render_masks(dataset.pictures[0]) == [BOX_MASK]
    assert render_masks(dataset.pictures[0], 4, 2) == [".##. ...."]


def test_compressed_rle_supports_long_runs_and_negative_deltas(tmp_path):
    segmentation = {"size": [1, 50], "counts": "X153M"}  # 40, 5, 3, 2
    dataset = read_dataset(
        write_dataset_files(
            tmp_path, "a.jpg", files={"c.json": build_coco_json({"segmentation": segmentation})}
        )
    )
    assert render_masks(dataset.pictures[0], 50, 1) == ["." * 40 + "#####...##"]


def test_invalid_rle_is_rejected_when_rasterized(tmp_path):
    text = build_coco_json({"segmentation": {"size": [4, 8], "counts": [1]}})
    (picture,) = read_dataset(
        write_dataset_files(tmp_path, "a.jpg", files={"c.json": text})
    ).pictures
    with pytest.raises(InputError, match=r"id 5.*do not add up"):
        picture.rasterize_segments(8, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_coco_json({"bbox": [1, 2, 3]}), "annotation with id 5: its bbox [1, 2, 3]"),
        (build_coco_json({"bbox": [1, 2, 3, float("nan")]}), "its bbox"),
        (build_coco_json(COCO_BOX_ANNOTATION | {"category_id": 4}), "no category has the id 4"),
        (build_coco_json(images=[{"id": 1}]), 'has no "file_name"'),
        (
            build_coco_json(images=[{"id": 1, "file_name": name} for name in "ab"]),
            "has the same id",
        ),
        (build_coco_json(annotations=[7]), "not an object"),
        ("[]", 'no list named "images"'),
        ('{\n"images": [1,]}', "line 2: not valid JSON"),
        ("[" * 100_000, "too deeply"),
    ],
    ids=range(9),
)
def test_invalid_coco_is_rejected(tmp_path, text, message):
    assert_rejected(
        write_dataset_files(tmp_path, "a.jpg", files={"c.json": text}) / "c.json", message
    )


def test_official_coco_layout_is_read(tmp_path):
    caption = {"id": 1, "image_id": 2**70, "caption": "A dog.\n"}
    files = {
        f"annotations/instances_{split}2017.json": build_coco_json(COCO_BOX_ANNOTATION)
        for split in ("train", "val")
    }
    files["annotations/captions_val2017.json"] = build_coco_json(annotations=[caption])
    dataset = read_dataset(
        write_dataset_files(tmp_path, "train2017/a.jpg", "val2017/a.jpg", files=files)
    )
    assert dataset.folder.name == "val2017"
    assert get_labels_by_path(dataset) == {"a.jpg": ("dog",)}
    assert "instances_train2017.json" in dataset.notes[0]
    dataset = read_dataset(tmp_path / "annotations/captions_val2017.json")
    assert dataset.pictures[0].captions == ("A dog.",)


def test_ambiguous_label_files_are_listed(tmp_path):
    write_dataset_files(
        tmp_path,
        "a.jpg",
        files={
            "one.json": build_coco_json(COCO_BOX_ANNOTATION),
            "two.json": build_coco_json(COCO_BOX_ANNOTATION),
        },
    )
    assert_rejected(tmp_path, "'one.json', 'two.json'")


@pytest.mark.parametrize("relative_path", ["", "data.yaml", "labels"])
def test_yolo_directory_tree_is_read(tmp_path, relative_path):
    files = {
        "data.yaml": "path: /gone\ntrain: images/train\nval: images/val\nnames:\n 0: no\n 1: dog",
        "labels/train/1.txt": YOLO_LABEL_LINE,
        "labels/train/2.txt": "",
        "labels/train/9.txt": YOLO_LABEL_LINE,
        "labels/val/1.txt": "0 0.25 0 0.75 0 0.75 0.5 0.25 0.5\r\n\r\n",
    }
    names = "train/1.jpg", "train/2.png", "train/3.jpg", "val/1.jpg", "val/9.jpg"
    write_dataset_files(tmp_path, "plots/1.png", *(f"images/{name}" for name in names), files=files)
    dataset = read_dataset(tmp_path / relative_path)
    assert get_labels_by_path(dataset) == {
        "train/1.jpg": ("dog",),
        "train/2.png": (),
        "val/1.jpg": ("no",),
    }
    assert [name[-7:] for name in dataset.missing] == ["train/9"]
    assert render_masks(dataset.pictures[0]) == render_masks(dataset.pictures[2]) == [BOX_MASK]


@pytest.mark.parametrize(
    ("picture_name", "files"),
    [
        ("a.jpg", {"a.txt": YOLO_LABEL_LINE, "classes.txt": "\ufeffcat\r\ndog\r\n"}),
        ("obj/a.jpg", {"obj/a.txt": "1.0 0,5 0,25 0,5 0,5 0,9", "obj.names": "cat\ndog"}),
        (
            "train/images/a.rf.1.jpg",
            {
                "train/labels/a.rf.1.txt": YOLO_LABEL_LINE,
                "data.yaml": "train: ../train/images\rnames: [cat, dog]",
                "README.roboflow.txt": "Hello",
            },
        ),
    ],
)
def test_alternative_yolo_layouts_are_read(tmp_path, picture_name, files):
    (picture,) = read_dataset(write_dataset_files(tmp_path, picture_name, files=files)).pictures
    assert picture.labels == ("dog",)
    assert render_masks(picture) == [BOX_MASK]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2 0.5 0.5 0.1 0.1", "the class 2 has no name"),
        ("1 50 50 10 10", "'1 50 50 10 10' is not in fractions"),
        ("1 0.5 0.5", "'1 0.5 0.5' is neither"),
        ("dog 0.5 0.5 0.1 0.1", "'dog' is not a number"),
    ],
)
def test_invalid_yolo_line_is_rejected(tmp_path, row, message):
    write_dataset_files(
        tmp_path, "a.jpg", files={"a.txt": YOLO_LABEL_LINE + row, "classes.txt": "cat\ndog"}
    )
    assert_rejected(tmp_path, f"a.txt, line 2: {message}")


@pytest.mark.parametrize("relative_path", ["", "Annotations"])
def test_voc_is_read(tmp_path, relative_path):
    files = {
        "Annotations/a.xml": build_voc_xml(),
        "Annotations/b.xml": build_voc_xml(
            " Cat ", "2,0", '\n<?xml version="1.0"?>'
        ),  # a stale <filename>
        "Annotations/7.xml": build_voc_xml("cow", file="C:\\set\\c.jpg"),
        "Annotations/8.xml": build_voc_xml(file="gone.jpg"),
    }
    pictures = (f"JPEGImages/{name}.jpg" for name in "abc")
    write_dataset_files(tmp_path, *pictures, "SegmentationClass/a.png", files=files)
    dataset = read_dataset(tmp_path / relative_path)
    assert get_labels_by_path(dataset) == {"a.jpg": ("dog",), "b.jpg": ("cat",), "c.jpg": ("cow",)}
    assert dataset.missing == ("gone.jpg",)
    assert dataset.pictures[1].things[0].box == (2, 0, 6.25, 2)
    assert render_masks(dataset.pictures[0], 4, 2) == [".##. ...."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_voc_xml("&a;", prolog='<!DOCTYPE annotation [<!ENTITY a "dog">]>'), "entity 'a'"),
        (build_voc_xml(xmin="two"), "line 2: 'two' is not a number"),
        (build_voc_xml(xmin=""), "<xmin> is missing"),
        (build_voc_xml("R&D"), "line 2: not valid XML"),
        (build_voc_xml(prolog='<?xml version="1.0" encoding="ANSI"?>'), "UTF-8"),
        ("<annotations/>", "not Pascal VOC"),
    ],
    ids=range(6),
)
def test_invalid_voc_is_rejected(tmp_path, text, message):
    assert_rejected(
        write_dataset_files(tmp_path, "a.jpg", files={"a.xml": text}) / "a.xml", message
    )


@pytest.mark.parametrize("relative_path", ["", "mirflickr25k_annotations_v080"])
def test_mirflickr_is_read(tmp_path, relative_path):
    id_lists = {"dog": "1\r\n2\r\n", "dog_r1": "1\n", "plant_life": "2\n9\n", "README": "Hello"}
    files = {f"mirflickr25k_annotations_v080/{name}.txt": text for name, text in id_lists.items()}
    files |= {f"mirflickr/meta/tags/tags{number}.txt": "2008\n" for number in (1, 2, 3)}
    write_dataset_files(
        tmp_path, *(f"mirflickr/im{number}.jpg" for number in (1, 2, 3)), files=files
    )
    dataset = read_dataset(tmp_path / relative_path)
    assert dataset.layout == "mirflickr"
    assert dataset.missing == ("im9.jpg",)
    assert get_labels_by_path(dataset) == {
        "im1.jpg": ("dog",),
        "im2.jpg": ("dog", "plant_life"),
        "im3.jpg": (),
    }


@pytest.mark.parametrize("relative_path", ["", "set", "set/00"])
@pytest.mark.parametrize(("table", "features"), [("labels", ""), ("features", "0.5 0.25\t")])
def test_saiapr_is_read(tmp_path, relative_path, table, features):
    files = {
        "set/wlist.txt": "1\tsky-blue\n2\tman\n",
        f"set/00/{table}.txt": f"25\t1\t{features}2\n25\t2\t{features}1\n",
    }
    write_dataset_files(
        tmp_path, "set/00/images/25.jpg", "set/00/segmented_images/25.jpg", files=files
    )
    matrix = np.full((4, 8), -1.0)
    matrix[:2, 2:6] = 0
    (tmp_path / "set/00/segmentation_masks").mkdir()
    savemat(tmp_path / "set/00/segmentation_masks/25_1.mat", {"segimg_t": matrix})
    dataset = read_dataset(tmp_path / relative_path)
    assert dataset.layout == "saiapr"
    assert dataset.folder.name == "images"
    assert dataset.outlined is True
    assert get_labels_by_path(dataset) == {"25.jpg": ("sky-blue", "man")}
    assert render_masks(dataset.pictures[0]) == [BOX_MASK]


@pytest.mark.parametrize(
    ("source", "expected"),
    [("00/labels.txt", "sky"), ("00/features.txt", "man"), ("german.txt", "himmel")],
)
def test_saiapr_reads_the_named_file(tmp_path, source, expected):
    files = {
        "wlist.txt": "1\tsky\n2\tman\n",
        "german.txt": "1\tHimmel\n2\tMann\n",
        "00/labels.txt": "25\t1\t1\n",
        "00/features.txt": "25\t1\t0.5\t2\n",
    }
    write_dataset_files(tmp_path, "00/images/25.jpg", files=files)
    dataset = read_dataset(tmp_path / source, layout="saiapr")
    assert get_labels_by_path(dataset) == {"25.jpg": (expected,)}


def test_coco_keeps_names_areas_and_supercategories(tmp_path):
    categories = [{"id": 90, "name": "Dog", "supercategory": "Animal"}]
    text = build_coco_json(
        COCO_BOX_ANNOTATION | {"area": 6.5},
        COCO_BOX_ANNOTATION | {"area": "7"},
        COCO_BOX_ANNOTATION,
        name="old\\A.JPG",
        categories=categories,
    )
    dataset = read_dataset(write_dataset_files(tmp_path, "a.jpg", files={"c.json": text}))
    (picture,) = dataset.pictures
    assert picture.name == "old\\A.JPG"
    assert [annotation.area for annotation in picture.things] == [6.5, 7, None]
    assert dataset.classes == ((90, "Dog", "Animal"),)


@pytest.mark.parametrize(
    ("relative_path", "pictures", "files"),
    [
        ("c.json", [], {"c.json": build_coco_json(COCO_BOX_ANNOTATION)}),
        ("", [], {"labels/dog/a.txt": YOLO_LABEL_LINE, "data.yaml": "names: [cat, Dog]"}),
        ("", [], {"a.xml": build_voc_xml()}),
        ("t.csv", [], {"t.csv": "file,label\nA.JPG,dog\nnear.jpg,cat\n"}),
        ("", ["dog/a.jpg", "cat/stranger.jpg"], {}),
    ],
)
def test_labels_match_an_offline_library(tmp_path, relative_path, pictures, files):
    write_dataset_files(tmp_path / "set", "near.jpg", *pictures, files=files)
    library_paths = [tmp_path / "offline/dog/a.jpg", tmp_path / "offline/trip/stranger.jpg"]
    dataset = read_dataset(tmp_path / "set" / relative_path, files=library_paths)
    assert [(picture.path, picture.labels) for picture in dataset.pictures] == [
        (library_paths[0], ("dog",))
    ]
    assert len(dataset.missing) == (relative_path == "t.csv" or bool(pictures))
    if dataset.layout == "yolo":
        assert dataset.classes == ((0, "cat", None), (1, "Dog", None))


def test_ambiguous_library_file_name_resolves_to_the_nearest_or_is_rejected(tmp_path):
    labels_name = "set/annotations/c.json"
    write_dataset_files(tmp_path, files={labels_name: build_coco_json(COCO_BOX_ANNOTATION)})
    labels = tmp_path / labels_name
    near_path, far_path, other_path = (
        tmp_path / directory / "a.jpg" for directory in ("set/images", "x", "y")
    )
    assert read_dataset(labels, files=[far_path, near_path]).pictures[0].path == near_path
    assert_rejected(
        labels, "could be any of 'x/a.jpg', 'y/a.jpg'. Give fuller", files=[far_path, other_path]
    )
    assert_rejected(labels, "is in the library", files=[])


def test_overflowing_area_is_dropped_and_polygon_is_rejected(tmp_path):
    annotation = {"segmentation": [[0, 0, 1e308, 0, -1e308, 4]], "area": 10**400}
    (picture,) = read_dataset(
        write_dataset_files(tmp_path, "a.jpg", files={"c.json": build_coco_json(annotation)})
    ).pictures
    assert picture.things[0].area is None
    with pytest.raises(InputError, match="far outside the picture"):
        render_masks(picture)


def test_file_name_with_many_path_components_is_matched(tmp_path):
    write_dataset_files(
        tmp_path,
        "a.jpg",
        files={"c.json": build_coco_json(COCO_BOX_ANNOTATION, name="x/" * 200_000 + "a.jpg")},
    )
    assert get_labels_by_path(read_dataset(tmp_path / "c.json")) == {"a.jpg": ("dog",)}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("data.yaml", r'names: ["\U00110000"]', "escape or the %YAML version is too large"),
        ("data.yaml", r'names: ["\UFFFFFFFF"]', "escape or the %YAML version is too large"),
        ("data.yaml", f"%YAML 1.{'1' * 5000}\n---", "escape or the %YAML version is too large"),
        ("a.xml", '<?xml version="1.0" encoding="idna"?><a/>', "its encoding cannot be read"),
        ("a.xml", '<?xml version="1.0" encoding="punycode"?><a/>', "its encoding cannot be read"),
    ],
    ids=lambda value: value[:20],
)
def test_yaml_and_codec_failures_raise_input_error(tmp_path, name, text, message):
    assert_rejected(write_dataset_files(tmp_path, "a.jpg", files={name: text}) / name, message)


def test_yolo_line_with_only_separators_is_rejected(tmp_path):
    write_solid_picture(tmp_path / "a.png", "red")
    (tmp_path / "classes.txt").write_text("cat\n")
    (tmp_path / "a.txt").write_text("0 .5 .5 .2 .2\n;\n")
    with pytest.raises(InputError, match="line 2"):
        read_dataset(tmp_path)
