""" "Black and white", "in colour" and "blurry" in the text of a search."""

import sqlite3
from contextlib import closing

import pytest
from PIL import Image, ImageFilter
from skimage import data
from typed_queries import index_pictures, join_stems, list_conditions

MONOCHROME = ["monochrome = yes"]
COLOUR = ["monochrome = no"]
BLURRED = ["sharpness < 33"]
SHARP = ["sharpness >= 33"]


def write_variants(directory):
    directory.mkdir()
    image = Image.fromarray(data.coffee())
    image.save(directory / "1.jpg")
    image.convert("L").save(directory / "2.jpg")
    image.filter(ImageFilter.GaussianBlur(4)).save(directory / "3.jpg")
    return directory


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return index_pictures(write_variants(tmp_path_factory.mktemp("appearance") / "photos"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("black and white", MONOCHROME),
        ("Black and White", MONOCHROME),
        ("Schwarzweiß", MONOCHROME),
        ("noir et blanc", MONOCHROME),
        ("B&W", MONOCHROME),
        ("grayscale dog", MONOCHROME),
        ("black-and-white photo of a cat", MONOCHROME),
        ("a black and white street scene", MONOCHROME),
        ("a cow in black and white", MONOCHROME),
        ("dogs, black and white", MONOCHROME),
        ("Schwarzweißfoto", MONOCHROME),
        ("photo noir et blanc d'un chat", MONOCHROME),
        ("perro en blanco y negro", MONOCHROME),
        ("foto in bianco e nero", MONOCHROME),
        ("fotos a preto e branco", MONOCHROME),
        ("чёрно-белое фото", MONOCHROME),
        ("猫の白黒写真", MONOCHROME),
        ("黑白照片", MONOCHROME),
        ("in colour", COLOUR),
        ("color photos of dogs", COLOUR),
        ("not black and white", COLOUR),
        ("blurry", BLURRED),
        ("out of focus pictures of dogs", BLURRED),
        ("unscharfe Fotos", BLURRED),
        ("ピンボケ", BLURRED),
        ("dogs, not blurry", SHARP),
        ("sharp photos of dogs", SHARP),
        ("black and white cat", []),
        ("a black and white cow in a field", []),
        ("photo of a black and white cat", []),
        ("black and white street sign", []),
        ("black and white picture frame", []),
        ("a man dressed in black and white", []),
        ("a cat that is black and white", []),
        ("chat noir et blanc", []),
        ("白黒の猫", []),
        ("a bus that is red in color", []),
        ("color pencils", []),
        ("a bird on a blurry background", []),
        ("sharp knife", []),
        ('"black and white"', []),
    ],
)
def test_only_a_phrase_about_the_picture_is_a_condition(library, text, expected):
    assert list_conditions(library.search(text)) == expected


def test_monochrome_and_colour_filter(library):
    assert join_stems(library.search("black and white")) == "2"
    assert join_stems(library.search("in colour")) == "1 3"


def test_a_blurred_picture_ranks_first(library):
    assert library.search("blurry")[0].path.stem == "3"


def test_the_encoder_judges_a_library_that_is_not_measured(tmp_path):
    library = index_pictures(write_variants(tmp_path / "photos"))
    with closing(sqlite3.connect(library.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE pictures SET sharpness = NULL, monochrome = NULL")

    assert list_conditions(library.search("black and white")) == []


def test_without_the_cutoff_monochrome_ranks_first_and_excludes_nothing(library):
    hits = library.search("black and white photo of a cup", cutoff=False)

    assert hits[0].path.stem == "2"
    assert len(hits) == 3
