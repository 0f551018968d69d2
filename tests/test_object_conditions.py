"""Conditions on an object's confidence and area."""

import pytest
from support import open_fake_library, write_coco_file, write_object_picture
from typed_queries import join_stems

from semblant import InputError


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """A patch covers 1.28% of a picture that is 200 pixels wide, and 2.56% of a narrow one."""
    directory = tmp_path_factory.mktemp("objects")
    photos = directory / "photos"
    write_object_picture(photos / "sure.png", ("dog", 10, 10))
    write_object_picture(photos / "large.png", ("dog", 10, 10), size=(100, 100))
    write_object_picture(photos / "cat.png", ("cat", 10, 10))
    write_object_picture(photos / "mixed.png", ("dog", 10, 10))
    labels = {"mixed.png": [("dog", 0, 0, {"bbox": [0, 0, 100, 100]}), ("dog", 150, 10)]}
    label_path = write_coco_file(directory / "labels.json", labels, ["dog"])
    with open_fake_library(directory / "library") as library:
        library.index(photos, labels=label_path, objects="all")
        yield library


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("dog.area > 2%", "large mixed"),
        ("dog area = 0.0256", "large"),
        ("animal.area < 2%", "cat mixed sure"),
        ("not dog.area > 2%", "cat sure"),
        ("dog.area > 2% and dog.area < 10%", "large mixed"),
        ("dog(area > 2% and area < 10%)", "large"),
        ("detected:dog.area > 2%", "large"),
        ("given:dog(confidence = 1 and area >= 0.5)", "mixed"),
        ("dog.confidence >= 0.5", "large mixed sure"),
        ("not dog.confidence > 1", "cat large mixed sure"),
    ],
)
def test_condition_and_its_sparql_agree(library, where, expected):
    hits = library.search(where=where)
    assert join_stems(hits) == expected
    rows = library.sparql(hits.sparql_where)
    assert sorted(row["path"] for row in rows) == sorted(str(hit.path) for hit in hits)


def test_confidence_is_that_of_the_stored_object(library):
    (hit,) = library.search(where="cat")
    confidence = library.picture(hit).objects[0].confidence
    assert join_stems(library.search(where=f"cat.confidence >= {confidence:.3f}")) == "cat"
    assert join_stems(library.search(where=f"cat.confidence > {confidence:.3f}")) == ""


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("dog.area > 5000", "fraction"),
        ("dog.confidence > 0.2", "0.5 or more"),
        ("dog(area > 1% and colour = red)", "confidence and an area"),
        ("dog(area)", "comparison is missing"),
        ("dog(area > 1%", "bracket"),
    ],
)
def test_invalid_condition_is_rejected(library, where, message):
    with pytest.raises(InputError, match=message):
        library.search(where=where)
