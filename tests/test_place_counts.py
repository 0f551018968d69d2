"""`list_places` gives the tree of a library's places, and no picture's coordinates."""

import pytest
from located_pictures import POSITIONS, write_located_picture
from support import open_fake_library, write_solid_picture
from tagged_pictures import build_property_packet, write_picture


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for place_name in POSITIONS:
        write_located_picture(directory / f"{place_name}.jpg", place_name)
    write_located_picture(directory / "newest.jpg", "siena", year=2024)
    write_located_picture(directory / "deleted.jpg", "venice")
    written_names = {"photoshop:City": "The &quot;Hut&quot;, North"}
    xmp = build_property_packet(written_names | {"photoshop:Country": "Italy"})
    write_picture(directory / "written.jpg", xmp=xmp)
    write_picture(directory / "unknown.jpg", xmp=build_property_packet({"photoshop:City": "Xyzzy"}))
    write_solid_picture(directory / "nowhere.png", "red")
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, objects=False, text=False)
    (directory / "deleted.jpg").unlink()
    library.index(objects=False, text=False)
    return library


@pytest.fixture(scope="module")
def places(library):
    return {place.location: place for place in library.list_places()}


def test_a_place_counts_the_pictures_of_the_places_in_it(places):
    counts = {each.name: each.pictures for each in places.values() if each.parent == "Italy"}

    assert places["Italy"].pictures == 5
    assert counts == {"Tuscany": 3, "Veneto": 1, 'The "Hut", North': 1}


def test_a_parent_precedes_its_places(places):
    locations = [None, *places]
    for place in places.values():
        assert locations.index(place.parent) < locations.index(place.location)


def test_each_condition_selects_the_counted_pictures(library, places):
    assert {"Georgia", "Georgia, United States"} <= places.keys()
    for place in places.values():
        assert library.search(where=place.condition).total == place.pictures, place.condition


def test_each_picture_with_a_known_place_is_on_the_map_once(places):
    assert sum(place.own_pictures for place in places.values()) == len(POSITIONS) + 2
    assert places["Italy"].own_pictures == 1
    assert places["Xyzzy"].latitude is None


def test_coordinates_are_those_of_the_place_and_not_of_a_picture(places):
    territory = places["Northern Territory, Australia"]
    siena = next(place for place in places.values() if place.name == "Siena")

    assert territory.own_pictures == 1
    assert (territory.latitude, territory.longitude) != pytest.approx(POSITIONS["outback"], abs=0.1)
    assert (siena.latitude, siena.longitude) == pytest.approx(POSITIONS["siena"], abs=0.02)


def test_the_cover_is_the_newest_picture(library, places):
    assert library.picture(places["Tuscany, Italy"].cover_id).path.name == "newest.jpg"


def test_a_library_without_locations_has_no_places(tmp_path):
    write_solid_picture(tmp_path / "photos/red.png", "red")
    library = open_fake_library(tmp_path / "library")
    library.index(tmp_path / "photos", objects=False, text=False)

    assert library.list_places() == []
