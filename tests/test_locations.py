"""Pictures are found by the town, region and country of their GPS position or written names."""

import os

import pytest
from PIL.ExifTags import GPS
from support import get_hit_stems, open_fake_library, run_python_code
from tagged_pictures import build_property_packet, write_picture, write_takeout_sidecar

POSITIONS = {
    "eiffel": (48.8584, 2.2945),
    "versailles": (48.8049, 2.1204),
    "brooklyn": (40.6782, -73.9442),
    "hoboken": (40.744, -74.03),
    "shibuya": (35.6595, 139.7005),
    "belem": (38.6916, -9.216),
    "duomo": (43.773, 11.256),
    "marienplatz": (48.137, 11.575),
    "wawel": (50.054, 19.935),
    "westminster": (51.5007, -0.1246),
    "hollywood": (34.134, -118.32),
    "lamar": (33.66, -95.55),
    "alcudia": (39.85, 3.12),
    "kehl": (48.573, 7.81),
    "strasbourg": (48.58, 7.77),
    "sahara": (23, 5),
    "atlantic": (30, -40),
    "north pole": (90, 0),
    "south pole": (-90, 0),
    "date line east": (-16.8, 180),
    "date line west": (-16.8, -179.99),
}


def write_positioned_picture(path, latitude, longitude, xmp=b""):
    gps_tags = {
        GPS.GPSLatitudeRef: "NS"[latitude < 0],
        GPS.GPSLatitude: (float(abs(latitude)), 0.0, 0.0),
        GPS.GPSLongitudeRef: "EW"[longitude < 0],
        GPS.GPSLongitude: (float(abs(longitude)), 0.0, 0.0),
    }
    return write_picture(path, gps_tags=gps_tags, xmp=xmp)


def build_place_packet(**names):
    return build_property_packet({f"photoshop:{key}": name for key, name in names.items()})


def search_stems(library, condition):
    return get_hit_stems(library.search(where=condition, limit=None))


def get_location(library, stem):
    (hit,) = library.search(where=f'name = "{stem}"')
    return library.picture(hit.id).metadata.get("location")


@pytest.fixture(scope="module")
def world_lib(tmp_path_factory):
    directory = tmp_path_factory.mktemp("world")
    for stem, position in POSITIONS.items():
        write_positioned_picture(directory / f"{stem}.jpg", *position)
    with open_fake_library(tmp_path_factory.mktemp("library")) as library:
        library.index(directory, objects=False)
        yield library


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Paris", "PARIS"], {"eiffel", "lamar"}),
        (["Paris, France", "Parigi", "巴黎"], {"eiffel"}),
        (["paris texas", "Paris, TX"], {"lamar"}),
        (["France", "Frankreich", "FR"], {"eiffel", "versailles", "strasbourg"}),
        (["Brooklyn", "New York", "NYC"], {"brooklyn"}),
        (["Shibuya", "Tokyo", "東京", "Япония"], {"shibuya"}),
        (["Lisbon", "Lisboa", "Lissabon"], {"belem"}),
        (["Firenze", "Tuscany", "Toskana", "Italien"], {"duomo"}),
        (["München", "Muenchen", "Munich", "Bayern"], {"marienplatz"}),
        (["Krakow", "Kraków"], {"wawel"}),
        (["London", "England", "UK", "U.K."], {"westminster"}),
        (["Los Angeles", "California"], {"hollywood"}),
        (["Mallorca"], {"alcudia"}),
        (["Germany"], {"kehl", "marienplatz"}),
        (["Algeria", "Africa"], {"sahara"}),
        (["Antarctica"], {"south pole"}),
        (["Fiji"], {"date line east", "date line west"}),
        (["Madrid", "York", "Paris, Italy", "'; --"], set()),
    ],
)
def test_a_position_is_found_by_each_name(world_lib, names, expected):
    actual = {name: search_stems(world_lib, f'location = "{name}"') for name in names}

    assert actual == dict.fromkeys(names, expected)


@pytest.mark.parametrize("stem", ["atlantic", "north pole"])
def test_the_open_sea_has_no_location(world_lib, stem):
    assert get_location(world_lib, stem) is None


def test_a_shown_location_is_a_valid_name(world_lib):
    location = get_location(world_lib, "brooklyn")

    assert location == "Brooklyn, New York City, New York, United States"
    assert search_stems(world_lib, f'location = "{location}"') == {"brooklyn"}


def test_generated_sparql_selects_the_same_pictures(world_lib):
    hits = world_lib.search(where="location = Frankreich and not location = Parigi")

    rows = world_lib.sparql(hits.sparql_where, timeout=60)

    assert get_hit_stems(hits) == {"versailles", "strasbourg"}
    assert {row["path"] for row in rows} == {str(hit.path) for hit in hits}


def test_a_search_does_not_load_the_gazetteer(world_lib):
    code = """import sys
sys.path.append(sys.argv[2])
from support import open_fake_library
print(len(open_fake_library(sys.argv[1]).search(where="location = Lisboa")))
print("semblant.locations.gazetteer" in sys.modules)"""

    output = run_python_code(code, world_lib.path, os.path.dirname(__file__))

    assert output.split() == ["1", "False"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"City": "Firenze", "Country": "ITA"}, "Florence, Tuscany, Italy"),
        ({"Country": "Deutschland"}, "Germany"),
        ({"City": "Paris"}, "Paris, Île-de-France, France"),
        ({"City": "Portland", "State": "OR"}, "Portland, Oregon, United States"),
        ({"City": "Edinburgh", "Country": "Scotland"}, "Edinburgh, Scotland, United Kingdom"),
        ({"City": "Springfield", "Country": "USA"}, "Springfield, United States"),
        ({"City": "Hobbiton; East", "Country": "Eriador"}, "Hobbiton, East, Eriador"),
    ],
)
def test_written_names_are_completed(lib, tmp_path, names, expected):
    write_picture(tmp_path / "photos/a.jpg", xmp=build_place_packet(**names))

    lib.index(tmp_path / "photos", objects=False)

    assert get_location(lib, "a") == expected
    assert all(search_stems(lib, f'location = "{name}"') == {"a"} for name in names.values())


def test_a_written_city_and_a_different_position_both_count(lib, tmp_path):
    packet = build_place_packet(City="Paris")
    path = write_positioned_picture(tmp_path / "photos/a.jpg", *POSITIONS["versailles"], packet)

    lib.index(path.parent, objects=False)

    assert search_stems(lib, "location = Paris and location = Versailles") == {"a"}
    assert lib.describe(path).location == get_location(lib, "a")


def test_the_location_follows_a_sidecar(lib, tmp_path):
    path = write_picture(tmp_path / "photos/a.jpg")
    sidecar_path = path.with_name("a.jpg.json")
    write_takeout_sidecar(sidecar_path, geoData={"latitude": 59.9139, "longitude": 10.7522})
    lib.index(path.parent, objects=False)
    assert search_stems(lib, "location = Norge") == {"a"}

    sidecar_path.unlink()
    lib.index(objects=False)

    assert get_location(lib, "a") is None


def test_forget_erases_the_names_of_a_place(lib, tmp_path):
    path = write_positioned_picture(tmp_path / "photos/a.jpg", *POSITIONS["duomo"])
    write_positioned_picture(tmp_path / "photos/b.jpg", *POSITIONS["wawel"])
    lib.index(path.parent, objects=False)

    path.unlink()
    lib.index(objects=False)
    lib.forget(deleted=True)

    assert search_stems(lib, "location = Polska") == {"b"}
    assert b"Tuscany" not in b"".join(file.read_bytes() for file in lib.path.glob("*.sqlite*"))
