"""Inflected place names, and words that are also obscure names of places, in a search's text."""

import pytest
from test_locations import POSITIONS, write_positioned_picture
from typed_queries import index_pictures, list_conditions


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("places") / "photos"
    for index, name in enumerate(["eiffel", "duomo", "hollywood"]):
        write_positioned_picture(directory / f"{index}.jpg", *POSITIONS[name])
    return index_pictures(directory, objects=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("собака в Париже", ['location = "Париж"']),
        ("в Италии", ['location = "Италия"']),
        ("photos of us", []),
        ("kids in pool", []),
        ("deer in forest", []),
    ],
)
def test_a_word_is_a_location_only_if_it_is_meant_as_one(library, text, expected):
    assert list_conditions(library.search(text)) == expected
