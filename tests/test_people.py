"""The names of people, as a field and as concepts."""

from pathlib import Path

import pytest
from support import get_hit_stems, open_fake_library
from tagged_pictures import get_fields, write_picture
from test_keyword_context import MICROSOFT_REGION, MWG_REGION
from test_keywords import build_keyword_packet, build_rdf_array, build_xmp_packet


def build_people_packet(*names):
    return build_xmp_packet(build_rdf_array("Iptc4xmpExt:PersonInImage", *names))


XMP_BY_STEM = {
    "mwg": build_xmp_packet(MWG_REGION.format("Face")),
    "microsoft": build_xmp_packet(MICROSOFT_REGION.replace("Rose", "Cat")),
    "sisters": build_people_packet("Anna Smith", "Joanna Bird", "Unknown"),
    "hierarchy": build_keyword_packet(None, ["Family|Cousins|Anna", "People|Baby", "Places|Oslo"]),
    "cake": build_keyword_packet(None, ["Family|Birthday 2019|Cake"]),
    "flower": build_keyword_packet(["rose"]),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("people") / "photos"
    for stem, xmp in XMP_BY_STEM.items():
        write_picture(directory / f"{stem}.jpg", xmp=xmp)
    library = open_fake_library(directory.with_name("library"))
    library.index(directory)
    return library


def test_only_names_are_people(library):
    assert {stem: get_fields(library, f"{stem}.jpg")["people"] for stem in XMP_BY_STEM} == {
        "mwg": "Rose",
        "microsoft": "Cat",
        "sisters": "Anna Smith; Joanna Bird",
        "hierarchy": "Anna",
        "cake": None,
        "flower": None,
    }
    assert library.check().problems == ()


@pytest.mark.parametrize(
    ("condition", "expected_stems"),
    [
        ("people = Rose", "mwg"),
        ("people = anna", "sisters hierarchy"),
        ("people = Anna Smith", "sisters"),
        ("people = ann", ""),
        ("people contains oann", "sisters"),
        ("people != anna", "mwg microsoft cake flower"),
        ("anna", "sisters hierarchy"),
        ("anna and not joanna", "hierarchy"),
        ("anna smith", "sisters"),
        ("rose", "mwg flower"),
        ("given:flower", "flower"),
        ("given:animal or bird", ""),
        ("given:cake", "cake"),
    ],
)
def test_conditions_and_their_sparql_find_names(library, condition, expected_stems):
    hits = library.search(where=condition)
    rows = library.sparql(hits.sparql_where)

    assert get_hit_stems(hits) == set(expected_stems.split())
    assert {Path(row["path"]).stem for row in rows} == get_hit_stems(hits)


@pytest.mark.parametrize("comparison", [">= 2", "= 0", "!= 1"])
def test_a_number_still_counts_people(library, comparison):
    people, person = (library.search(where=f"{word} {comparison}") for word in ("people", "person"))
    assert people.sparql_where == person.sparql_where


def test_a_sidecar_replaces_the_tagged_people(lib, tmp_path):
    path = write_picture(tmp_path / "photos/a.jpg", xmp=build_people_packet("Anna"))
    for sidecar, expected_people in (
        (build_keyword_packet(None, ["People|Bob"]), "Anna; Bob"),
        (build_people_packet("Carl"), "Carl"),
        (build_people_packet(), None),
    ):
        path.with_suffix(".xmp").write_bytes(sidecar)
        lib.index(path.parent, objects=False)
        assert get_fields(lib, "a.jpg")["people"] == expected_people
