"""Label files, in `index`, `where` and RDF."""

import random
import shutil

import pytest
from hypothesis import given, settings
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag
from support import (
    PatchDetector,
    get_hit_stems,
    open_fake_library,
    write_coco_file,
    write_object_picture,
    write_solid_picture,
)
from test_rdf import assert_sparql_matches_search, build_condition_strategy

from semblant import InputError, Library

CLASSES = ["person", "dog", "lathe", "Flux Capacitor"]


@pytest.fixture
def picture_directory(tmp_path):
    """Pictures whose detections differ from the `labels` fixture."""
    directory = tmp_path / "photos"
    write_object_picture(directory / "right.png", ("dog", 10, 10), ("car", 60, 10))
    write_object_picture(directory / "extra.png", ("dog", 10, 10), ("dog", 40, 10))
    write_object_picture(directory / "missed.png")
    write_object_picture(directory / "unlabelled.png", ("dog", 10, 10))
    return directory


@pytest.fixture
def labels_path(tmp_path):
    pictures = {
        "right.png": [("dog", 10.25, 10), ("person", 100, 50), ("person", 150, 50)],
        "extra.png": [("lathe", 5, 5)],
        "missed.png": [("dog", 120, 10), ("person", 20, 50), ("Flux Capacitor", 1, 1)],
        "gone.png": [],
    }
    return write_coco_file(tmp_path / "labels.json", pictures, CLASSES)


def find_stems(lib, where):
    return get_hit_stems(lib.search(where=where, limit=None))


@pytest.mark.parametrize("objects", [True, "all"])
def test_user_annotations_override_detections(
    lib, detector, picture_directory, labels_path, objects
):
    report = lib.index(picture_directory, labels=labels_path, objects=objects)
    assert report.labels.pictures == 3
    assert report.labels.unmatched == ("gone.png",)
    assert detector.call_count == (4 if objects == "all" else 1)
    assert lib.status().unexamined == 0
    assert find_stems(lib, "dog") == find_stems(lib, "dog = 1") == {"right", "missed", "unlabelled"}
    assert find_stems(lib, "not dog") == {"extra"}
    assert find_stems(lib, "person = 2 and dog left of person") == {"right"}
    assert find_stems(lib, "given:dog and organism >= 2") == {"right", "missed"}
    (hit,) = lib.search(where="person >= 2")
    assert hit.why == "where: person x2 given"
    assert hit.box == (100, 50, 116, 65)
    assert hit.concepts["dog"] == 1


def test_finding_label_errors_requires_the_detector(lib, picture_directory, labels_path):
    lib.index(picture_directory, labels=labels_path)
    hits = lib.search(where="given:dog and not detected:dog")
    assert len(hits) == 0
    assert hits.pending == 2
    assert hits.remedy == "semblant index --all-objects"
    assert find_stems(lib, "not car") == {"unlabelled"}  # the label file has no car class
    lib.index(objects="all")
    (hit,) = lib.search(where="given:dog and not detected:dog")
    assert hit.path.stem == "missed"
    assert hit.why == "where: dog given, dog not detected"
    assert find_stems(lib, "Detected: dogs >= 2 and not given:'dog'") == {"extra"}
    assert find_stems(lib, "car") == {"right"}


def test_labels_outside_the_vocabulary_are_searchable(lib, picture_directory, labels_path):
    report = lib.index(picture_directory, labels=labels_path)
    assert "flux capacitor" in report.labels.notes[-1].lower()
    assert find_stems(lib, "flux capacitors = 1") == {"missed"}
    assert find_stems(lib, "not flux capacitor") == {"right", "extra"}  # no model detects it
    assert find_stems(lib, "machine") == {"extra"}  # a WordNet hypernym of lathe
    with pytest.raises(InputError, match="No model looks for this"):
        lib.search(where="detected:lathe")


def test_similar_class_names_stay_distinct(lib, picture_directory, tmp_path):
    classes = ["sofa", "couch", "C++", "C#", "+", '"} <b>', "1"]
    for number in range(len(classes)):
        write_object_picture(picture_directory / f"{number}.png")
    pictures = {f"{n}.png": [(name, 0, 0)] for n, name in enumerate(classes)}
    lib.index(
        picture_directory, labels=write_coco_file(tmp_path / "labels.json", pictures, classes)
    )
    for number, name in enumerate(classes):
        where = f"given:'{name}' = 1"
        assert find_stems(lib, where) == {str(number)} | ({"0"} if name == "couch" else set())
        assert_sparql_matches_search(lib, where)


def test_reimport_replaces_labels_and_the_latest_file_takes_precedence(
    lib, picture_directory, labels_path, tmp_path
):
    lib.index(picture_directory, labels=labels_path)
    lib.index(labels=labels_path)
    assert find_stems(lib, "person = 2") == {"right"}
    newer_labels = write_coco_file(
        tmp_path / "v2.json", {"right.png": [("person", 0, 0)]}, ["person"]
    )
    lib.index(labels=newer_labels)
    assert find_stems(lib, "person = 1") == {"right", "missed"}
    assert lib.status().imports == (labels_path, newer_labels)
    assert lib.forget(newer_labels) == 1
    assert find_stems(lib, "person = 2") == {"right"}
    lib.index(labels=write_coco_file(labels_path, {"extra.png": []}, ["dog"]))
    assert find_stems(lib, "dog") == {"right", "unlabelled"}
    with pytest.raises(InputError, match="not a concept"):
        lib.search(where="flux capacitor")


def test_invalid_label_file_keeps_existing_labels(lib, picture_directory, labels_path, tmp_path):
    lib.index(picture_directory, labels=labels_path)
    labels_path.write_text(labels_path.read_text()[:-40])
    for options, message in [
        ({"labels": labels_path}, "not valid JSON"),
        ({"labels": tmp_path / "none.json"}, "does not exist"),
        ({"column": "class"}, "requires `labels=`"),
    ]:
        with pytest.raises(InputError, match=message):
            lib.index(**options)
    assert find_stems(lib, "person = 2") == {"right"}


def test_labels_follow_a_moved_or_retouched_file(lib, picture_directory, labels_path):
    lib.index(picture_directory, labels=labels_path)
    (picture_directory / "right.png").rename(picture_directory / "moved.png")
    # A different picture reuses the old file name.
    write_object_picture(picture_directory / "right.png", background_colour="red")
    shutil.copy(picture_directory / "missed.png", picture_directory / "original.png")
    write_object_picture(picture_directory / "missed.png", background_colour="#858585")
    before = (picture_directory / "extra.png").read_bytes()
    write_object_picture(picture_directory / "extra.png", size=(100, 100))
    assert "no labels now: 1" in lib.index().notes[0]
    assert find_stems(lib, "given:person >= 1 or lathe") == {"moved", "missed", "original"}
    assert find_stems(lib, "given:dog right of given:person") == {"missed", "original"}
    (picture_directory / "extra.png").write_bytes(before)
    lib.index()
    assert find_stems(lib, "lathe = 1") == {"extra"}


def test_label_file_is_imported_incrementally_per_directory(lib, tmp_path):
    labels = write_coco_file(
        tmp_path / "l.json", {f"{n}.png": [("dog", 0, 0)] for n in "ab"}, ["dog"]
    )
    for name in "ab":
        lib.index(write_object_picture(tmp_path / f"{name}/{name}.png").parent, labels=labels)
    assert find_stems(lib, "dog") == {"a", "b"}
    assert lib.index(labels=write_coco_file(labels, {"a.png": []}, [])).labels.pictures == 1


def test_label_file_alone_creates_a_library(lib, picture_directory, labels_path):
    assert lib.index(labels=labels_path.rename(picture_directory / "labels.json")).added == 4


def test_crowd_annotation_makes_the_count_unknown(lib, picture_directory, tmp_path):
    objects = [("person", 0, 0), ("person", 50, 0, {"iscrowd": 1})]
    lib.index(
        picture_directory,
        labels=write_coco_file(tmp_path / "l.json", {"missed.png": objects}, ["person"]),
    )
    assert find_stems(lib, "person >= 1") == {"missed"}
    assert find_stems(lib, "person = 1 or person = 2") == set()


def test_labels_without_boxes_keep_detected_counts(lib, picture_directory, tmp_path):
    table = tmp_path / "l.csv"
    table.write_text("file,label\nextra.png,dog\nright.png,cat\nmissed.png,dog")
    lib.index(picture_directory, labels=table, objects="all")
    assert find_stems(lib, "dog = 2") == {"extra"}
    assert find_stems(lib, "dog = 1") == {"unlabelled"}
    assert find_stems(lib, "dog") == {"extra", "missed", "unlabelled"}
    assert find_stems(lib, "cat") == {"right"}


def test_boxes_are_in_upright_pixel_coordinates(lib, tmp_path):
    write_solid_picture(tmp_path / "set/a.png", "red", (200, 100))
    (tmp_path / "set/a.txt").write_text("0 0.25 0.5 0.1 0.2")
    (tmp_path / "set/classes.txt").write_text("dog")
    lib.index(tmp_path / "set", labels=tmp_path / "set/classes.txt")
    assert lib.search(where="dog")[0].box == (40, 40, 60, 60)
    for orientation in (5, 6, 7, 8):
        image = Image.new("RGB", (200, 100))
        exif = Image.Exif()
        exif[Tag.Orientation] = orientation
        image.paste("white", (20, 10, 36, 25))
        image.save(tmp_path / "set/b.png", exif=exif)
        labels = write_coco_file(tmp_path / "l.json", {"b.png": [("cat", 20, 10)]}, ["cat"])
        lib.index(labels=labels)
        (hit,) = lib.search(where="cat")
        assert hit.box == ImageOps.exif_transpose(Image.open(hit.path)).getbbox()


@pytest.fixture(scope="module")
def mixed_library(tmp_path_factory):
    """Boxes, crowds, plain labels, keywords, a catalogue and a detector that often disagrees."""
    directory = tmp_path_factory.mktemp("mixed")
    rng = random.Random(1)
    detector_classes = PatchDetector.name.classes[:4]
    box_classes = ["person", "dog", "tree", "poodle", "gizmo9"]
    table_classes = ["animal", "car", "gizmo8"]
    pictures = {}
    rows = ["file,label"]
    records = ["file,Height (cm),made,on show,artist"]
    for n in range(48):
        x_positions = rng.sample(range(0, 180, 20), rng.randrange(4))
        objects = [
            (rng.choice(detector_classes), x, rng.choice([5, 40]), rng.choice([1, 1, 0.4]))
            for x in x_positions
        ]
        keywords = ";".join(rng.sample(["dog", "Anna", "tree", "cat", "gizmo9"], rng.randrange(3)))
        write_object_picture(
            directory / f"{'ab'[n % 2]}/{n}.png",
            *objects,
            exif={Tag.XPKeywords: keywords.encode("utf-16-le")},
        )
        if n % 3 == 0:
            pictures[f"{n}.png"] = [
                (
                    rng.choice(box_classes),
                    rng.randrange(180),
                    30,
                    {"iscrowd": int(rng.random() < 0.1)},
                )
                for _ in range(rng.randrange(5))
            ]
        label = rng.choice(table_classes)
        if n % 4 == 1:
            rows.append(f"{n}.png,{label}")
        on_show = rng.choice(["yes", "no", ""])
        artist = rng.choice(["Éva", "Eva B"])
        if n % 5 > 0:
            records.append(f"{n}.png,{n / 4},19{n + 10}-06,{on_show},{artist}")
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    (directory / "plain.csv").write_text("\n".join(rows))
    (directory / "records.csv").write_text("\n".join(records))
    library.index(
        directory,
        objects=False,
        labels=write_coco_file(directory / "boxed.json", pictures, box_classes),
    )
    library.index(labels=directory / "plain.csv", metadata=directory / "records.csv")
    library.index(directory / "b", objects="all")
    return library


COUNTABLE_CONCEPTS = ["person", "dog", "car", "animal", "organism"]
MIXED_CONDITIONS = build_condition_strategy(
    [
        *COUNTABLE_CONCEPTS,
        "tree",
        "poodle",
        "gizmo9",
        *(
            f"{source}:{concept}"
            for source in ("given", "detected")
            for concept in COUNTABLE_CONCEPTS
        ),
    ],
    ["anna", "gizmo8", "given:anna", "given:gizmo9", "detected:tree", "terrier"],
    [
        "height_cm > 5.25",
        "height cm <= 3",
        "made < 1930",
        "on show",
        "artist = éva",
        "artist ~ b",
        "keyword = anna",
        "tag ~ iz",
    ],
)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(MIXED_CONDITIONS)
def test_conditions_and_their_sparql_agree(mixed_library, where):
    assert_sparql_matches_search(mixed_library, where)
    assert_sparql_matches_search(mixed_library, f"not {where}")


def test_catalogue_text_is_searchable(real, samples, tmp_path):
    lib = Library(shutil.copytree(real.path, tmp_path / "library"))
    table = tmp_path / "t.csv"
    table.write_text("file,title\nbrick.png,Harbours at Skågen")
    lib.index(metadata=table)
    for text in ("harbour at skagen", 'Skagen"*', "a photo of Skagen"):
        hit = lib.search(text)[0]
        assert hit.path.stem == "brick"
        assert hit.why.endswith("in its own text")
    assert "brick" not in get_hit_stems(lib.search("a harbour in Oslo"))
    lib.forget(table)
    assert "brick" not in get_hit_stems(lib.search("skagen"))


def test_labels_combine_with_the_real_models(real, samples, tmp_path):
    lib = Library(shutil.copytree(real.path, tmp_path / "library"))
    assert find_stems(lib, "tabby") == {"chelsea"}
    table = tmp_path / "l.csv"
    table.write_text(
        "file,label\nchelsea.png,dog\ncoffee.png,cat\nbrick.png,Zorblat\nmoon.png,hardhat\ncoins.png,lathe"
    )
    lib.index(labels=table)
    assert find_stems(lib, "tabby") == set()
    assert find_stems(lib, "detected:tabby") == {"chelsea"}
    assert lib.search("a cat")[0].path.stem == "coffee"
    assert lib.search("zorblat")[0].path.stem == "brick"
    assert get_hit_stems(lib.search("zorblat rocket launch")) >= {"brick", "rocket"}
    assert lib.search("hardhat")[0].path.stem == "moon"
    lib.teach("lathe", samples / "coffee.png", samples / "page.png")
    assert find_stems(lib, "given:machine") == {"coins"}
    assert find_stems(lib, "lathe") & {"coins", "coffee", "page"} == {"coins", "page"}
    for where in (
        "not lathe",
        "not tabby",
        "animal and not cat",
        "not zorblat",
        "detected:cat = 1",
    ):
        assert_sparql_matches_search(lib, where)
