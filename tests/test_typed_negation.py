"""Negations and lists in the text of a search."""

import pytest
from support import write_object_picture
from typed_queries import index_pictures, join_stems, list_conditions

from semblant import Library

CLASSES_BY_STEM = {"a": [], "b": ["car"], "c": ["person"], "d": ["dog"], "e": ["cat", "person"]}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("negation") / "photos"
    for stem, classes in CLASSES_BY_STEM.items():
        objects = [(name, 40 * index, 10) for index, name in enumerate(classes)]
        write_object_picture(directory / f"{stem}.png", *objects)
    write_object_picture(directory / "f.png", ("dog", 10, 10), background_colour="red")
    return index_pictures(directory)


@pytest.mark.parametrize(
    "text",
    [
        "street without cars",
        "a street with no cars in it",
        "street without a single car",
        "a street that doesn't have any cars",
        "no cars on the street",
        "car-free street",
        "carless street",
        "street -cars",
        "anything but cars",
        "man not in a car",
        "man who isn't riding a car",
        "Straße ohne Autos",
        "autofreie Straße",
        "une rue où il n'y a pas de voitures",
        "una calle que no tiene coches",
        "strada senza automobili",
        "rua sem carros",
        "улица без машин",
        "車のない通り",
        "没有汽车的街道",
    ],
)
def test_negation_excludes_its_object(library, text):
    hits = library.search(text)

    assert list_conditions(hits) == ["not car"]
    assert join_stems(hits) == "a c d e f"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("beach with nobody around", "a b d f"),
        ("empty beach", "a b d f"),
        ("an empty street", "a d f"),
        ("animals but not cats or dogs", "a b c"),
        ("room without cats, dogs or cars", "a c"),
        ("room with no dogs and a cat", "a b c e"),
        ("neither people nor dogs", "a b"),
    ],
)
def test_negation_selects_pictures(library, text, expected):
    assert join_stems(library.search(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "no parking sign",
        "no dogs allowed",
        "an empty plate",
        "hands-free phone",
        "non-stop train",
        "cachorro no sofá",
        "gato no carro",
        "sin city",
        "a man with nobody around",
        'a poster that says "no cars"',
    ],
)
def test_phrase_that_excludes_nothing_stays_words(library, text):
    assert library.search(text).interpretation == ()


def test_negation_ranks_without_the_cutoff(library):
    hits = library.search("red without dogs", cutoff=False)

    assert len(hits) == 6
    assert join_stems(hits[-2:]) == "d f"


def test_negation_of_a_word_that_is_no_concept_lowers_the_rank(library):
    hits = library.search("dog that is not red", where="dog")

    assert [hit.path.stem for hit in hits] == ["d", "f"]
    assert hits[0].score > hits[1].score


def test_remaining_noun_keeps_its_foreign_meaning(library):
    assert library.search("chat sans voiture")[0].path.stem == "e"


def test_negation_needs_no_detector_pass(samples, tmp_path):
    with Library(tmp_path / "library") as library:
        library.index(samples, objects=False, text=False)
        (cat,) = library.search("cat")

        hits = library.search("anything but cats", where="name contains .", limit=None)

    assert len(hits) > 0
    assert cat.path not in [hit.path for hit in hits]


def test_list_of_plurals_matches_any_of_them(real):
    hits = real.search("cats and rockets")

    assert {hit.path.stem for hit in hits} >= {"chelsea", "rocket"}
    assert real.interpret("cats and rockets") == ("cats and rockets", None)
