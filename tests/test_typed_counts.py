"""Counts in the text of a search."""

import pytest
from support import write_object_picture
from typed_queries import index_pictures, join_stems

DOG_COUNTS = 0, 1, 2, 3, 5


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("counts") / "photos"
    for count in DOG_COUNTS:
        dogs = [("dog", 30 * index, 10) for index in range(count)]
        write_object_picture(directory / f"{count}.png", *dogs)
    write_object_picture(directory / "pair.png", ("person", 10, 10), ("person", 50, 10))
    return directory


@pytest.fixture(scope="module")
def library(directory):
    return index_pictures(directory)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("one dog", "1"),
        ("a single dog", "1"),
        ("2 dogs", "2"),
        ("Two dogs on a beach", "2"),
        ("a pair of dogs", "2"),
        ("two people", "pair"),
        ("two or three dogs", "2 3"),
        ("at least two dogs", "2 3 5"),
        ("3+ dogs", "3 5"),
        ("three or more dogs", "3 5"),
        ("more than three dogs", "5"),
        ("no more than two dogs", "1 2"),
        ("lots of dogs", "5"),
        ("three dogs without people", "3"),
        ("zwei Hunde", "2"),
        ("au moins trois chiens", "3 5"),
        ("dos perros", "2"),
        ("due cani", "2"),
        ("duas pessoas", "pair"),
        ("три собаки", "3"),
        ("2人", "pair"),
        ("犬が2匹", "2"),
        ("两只狗", "2"),
    ],
)
def test_count_selects_pictures(library, text, expected):
    assert join_stems(library.search(text)) == expected


@pytest.mark.parametrize(
    "text", ["one way sign", "a two-car garage", "number 2 car", "a dog", "two trees"]
)
def test_number_that_counts_nothing_countable_stays_a_word(library, text):
    assert library.search(text).interpretation == ()


@pytest.mark.parametrize(
    ("text", "options"),
    [("two dogs chasing a ball across wet grass", {}), ("two dogs", {"cutoff": False})],
)
def test_count_ranks_in_a_description_and_without_the_cutoff(library, text, options):
    hits = library.search(text, **options)

    assert hits[0].path.stem == "2"
    assert len(hits) == len(DOG_COUNTS) + 1
    assert [phrase.is_required for phrase in hits.interpretation] == [False]


def test_count_excludes_nothing_before_the_detector_has_run(tmp_path):
    write_object_picture(tmp_path / "photos/a.png", ("dog", 10, 10))

    hits = index_pictures(tmp_path / "photos", objects=False).search("two dogs")

    assert join_stems(hits) == "a"


def test_count_keeps_the_pictures_that_the_detector_has_yet_to_examine(tmp_path):
    write_object_picture(tmp_path / "photos/one.png", ("dog", 10, 10))
    library = index_pictures(tmp_path / "photos")
    write_object_picture(tmp_path / "photos/two.png", ("dog", 10, 10), ("dog", 50, 10))
    library.index(objects=False)

    hits = library.search("two dogs")

    assert join_stems(hits) == "two"
    assert hits.pending == 1
