"""Words of paths, and identifiers, in the text of a search."""

import pytest
from support import write_object_picture
from typed_queries import index_pictures, join_stems, list_conditions

PATHS = [
    "Lanzarote holiday/DSC_0042.png",
    "Lanzarote holiday/b.png",
    "cat_lanzarote.png",
    "Kraków/DSC_00421.png",
    "Red Sea/c.png",
    "Beach/d.png",
    "train/e.png",
    "val/tax invoice.png",
    'odd "Zyx" or name/f.png',
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("Quilliam") / "photos"
    for path in PATHS:
        write_object_picture(directory / path.replace('"', "'"))
    write_object_picture(directory / "cat/g.png")
    write_object_picture(directory / "h.png", ("cat", 10, 10))
    catalogue = directory.parent / "catalogue.csv"
    catalogue.write_text(
        "file,accession,object,made,shown\n"
        "c.png,1975.88.2,436535,1889-06-02,1901\n"
        "d.png,1975.88.23,4365,1890-01-05,1902\n"
    )
    library = index_pictures(directory)
    library.index(metadata=catalogue)
    return library


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lanzarote", "DSC_0042 b cat_lanzarote"),
        ("cat lanzarote", "DSC_0042 b cat_lanzarote"),
        ("Zyx", "f"),
        ("krakow", "DSC_00421"),
        ("DSC_0042", "DSC_0042"),
        ("dsc 0042", "DSC_0042"),
        ("dsc_0042.png", "DSC_0042"),
        ("1975.88.2", "c"),
        ("436535", "c"),
        ("4365", "d"),
        ("0042", "DSC_0042"),
        ("portrait 1889", "c"),
        ("1902", "d"),
    ],
)
def test_name_or_identifier_selects_only_its_pictures(library, text, expected):
    assert join_stems(library.search(text)) == expected


@pytest.mark.parametrize("text", ["DSC_0043", "1975.88.9", "IMG_1.jpg"])
def test_identifier_that_no_picture_has_matches_nothing_with_a_note(library, text):
    hits = library.search(text)

    assert len(hits) == 0
    assert any(text in note for note in hits.notes)


@pytest.mark.parametrize(
    ("text", "expected"), [("beach", "d"), ("tax invoice", "tax invoice"), ("cat", "h")]
)
def test_ordinary_word_of_a_path_excludes_nothing(library, text, expected):
    hits = library.search(text)

    assert hits[0].path.stem == expected
    assert len(hits) == len(PATHS) + 2
    assert [phrase.is_required for phrase in hits.interpretation] == [False]


@pytest.mark.parametrize("text", ["red car", "train", "photos", "Lanza", "Boeing 737-800"])
def test_other_words_name_no_path(library, text):
    assert list_conditions(library.search(text, cutoff=False)) == []


def test_directory_above_the_indexed_one_is_no_name(library):
    assert list_conditions(library.search("cat Quilliam", cutoff=False)) == []
