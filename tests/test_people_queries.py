"""Names of people in conditions and in typed text, with the boxes of their regions."""

from pathlib import Path

import pytest
from region_packets import build_mwg_item, build_mwg_packet
from support import write_object_picture
from tagged_pictures import write_takeout_sidecar
from typed_queries import index_pictures, join_stems

from semblant import Box

PARIS = {"latitude": 48.8584, "longitude": 2.2945}
NEW_YORK = {"latitude": 40.7128, "longitude": -74.006}
# The people of each picture, from left to right.
NAMES_BY_STEM = {
    "a": ["Anna Berg", "Tom"],
    "b": ["Tom", "Anna Maria Smith"],
    "c": ["Tom"],
    "d": ["Anna"],
    "e": ["Rose Miller", "Max"],
    "f": ["Ann Rose", "Zoë O'Brien-Núñez"],
    "g": ["李明", "Анна Петрова"],
    "h": ["Paris", "Berg, Ola"],
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("people") / "photos"
    for stem, names in NAMES_BY_STEM.items():
        objects = [("dog", 170, 60)] if stem in "ac" else []
        path = write_object_picture(directory / f"{stem}.png", *objects)
        areas = ((0.2 + 0.4 * index, 0.3, 0.2, 0.4) for index in range(len(names)))
        path.with_suffix(".xmp").write_bytes(build_mwg_packet(*map(build_mwg_item, names, areas)))
    for stem, position in (("p", PARIS), ("y", NEW_YORK)):
        write_object_picture(directory / f"{stem}.png")
        write_takeout_sidecar(directory / f"{stem}.png.json", geoData=position)
    write_object_picture(directory / "t.png")
    write_takeout_sidecar(directory / "t.png.json", people=[{"name": "Tom"}])
    return index_pictures(directory)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("anna", "a b d"),
        ("anna and dog", "a"),
        ("tom and not anna", "c t"),
        ("anna smith", "b"),
        ("people == anna", "d"),
        ("people = ola berg", "h"),
        ("people = nobody", ""),
        ("given:anna", "a b d"),
        ("anna left of tom", "a"),
        ("anna right of tom", "b"),
        ("tom left of dog", "a c"),
        ("tom and not anna left of tom", "b c t"),
        ("anna >= 1", "a b d"),
        ("rose", "e"),
        ("rose left of max", "e"),
        ("zoe", "f"),
        ("o'brien nunez", "f"),
        ("李明 and анна", "g"),
    ],
)
def test_condition_and_its_sparql_find_people(library, condition, expected):
    hits = library.search(where=condition)
    rows = library.sparql(hits.sparql_where)

    assert join_stems(hits) == expected
    assert sorted(Path(row["path"]).stem for row in rows) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("anna and tom", "a b"),
        ("tom without anna", "c t"),
        ("tom with anna", "a b"),
        ("photos of tom", "a b c t"),
        ("Anna Berg at the beach", "a"),
        ("anna left of tom", "a"),
        ("Anna to the right of Tom", "b"),
        ("anna next to tom", "a b"),
        ("Max at the beach", "e"),
        ("max", "e"),
        ("tom am strand", "a b c t"),
        ("zoe", "f"),
        ("李明在海边", "g"),
        ("анна на пляже", "g"),
        ("Paris", "h p"),
        ("dinner in Paris", "p"),
        ("dinner with Paris", "h"),
        ("pizza in new york", "y"),
    ],
)
def test_typed_text_finds_people(library, text, expected):
    assert join_stems(library.search(text)) == expected


@pytest.mark.parametrize("text", ["max speed sign", "a red rose"])
def test_ordinary_use_of_a_name_excludes_nothing(library, text):
    assert library.search(text).total == library.status().pictures


@pytest.mark.parametrize("text", ["new york pizza", "New York pizza"])
def test_location_before_a_thing_comes_first_and_excludes_nothing(library, text):
    hits = library.search(text)

    assert hits[0].path.stem == "y"
    assert hits.total == library.status().pictures


@pytest.mark.parametrize("query", [{"where": "dog and anna"}, {"text": "Anna Berg with a dog"}])
def test_box_is_the_face(library, query):
    (hit,) = library.search(**query)

    assert hit.box == Box(20, 10, 60, 50)
    assert "face of Anna Berg" in hit.why


def test_name_that_is_an_ordinary_word_gives_its_pictures_the_face(library):
    hits_by_stem = {hit.path.stem: hit for hit in library.search("rose")}

    assert hits_by_stem["e"].box == Box(20, 10, 60, 50)
    assert "face of Rose Miller" in hits_by_stem["e"].why
    assert "face" not in hits_by_stem["a"].why


def test_reason_tells_a_name_without_a_face_and_an_absent_person(library):
    (hit,) = library.search(where="tom and not anna berg and name = t")

    assert hit.why == "where: Tom in the metadata, Anna Berg not found, name t.png"


def test_search_box_reads_a_part_of_a_name_as_a_condition(library):
    assert library.interpret("people contains ann") == (None, "people contains ann")
