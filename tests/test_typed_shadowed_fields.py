"""Typed queries in a library whose catalogue has columns named like built-in fields."""

import pytest
from tagged_pictures import write_takeout_sidecar
from typed_queries import index_pictures, join_stems, write_dated_picture


@pytest.fixture(scope="module", params=["unknown", "3"], ids=["text", "integer"])
def library(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shadowed") / "photos"
    write_dated_picture(directory / "a.png", "2019-07-04")
    write_dated_picture(directory / "b.png", "2021-01-05")
    write_takeout_sidecar(
        directory / "a.png.json",
        geoData={"latitude": 48.8584, "longitude": 2.2945},
        people=[{"name": "Anna"}],
    )
    columns = ["taken", "date", "year", "month", "location", "place", "people", "sharpness"]
    values = ",".join([request.param] * len(columns))
    catalogue = directory.parent / "catalogue.csv"
    catalogue.write_text(f"file,{','.join(columns)}\na.png,{values}\nb.png,{values}\n")
    library = index_pictures(directory)
    library.index(metadata=catalogue)
    return library


@pytest.mark.parametrize("text", ["2019", "2018 to 2020", "in July", "July 4th", "Paris", "Anna"])
def test_phrase_tests_the_built_in_field(library, text):
    assert join_stems(library.search(text)) == "a"


def test_condition_of_a_phrase_selects_the_same_pictures(library):
    (phrase,) = library.search("June to August").interpretation

    assert join_stems(library.search(where=phrase.condition)) == "a"
