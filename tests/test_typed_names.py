"""Names of people and locations in the text of a search."""

import pytest
from support import write_object_picture
from tagged_pictures import write_takeout_sidecar
from typed_queries import index_pictures, join_stems

# The position and the people of each picture.
METADATA_BY_STEM = {
    "a": ((48.8584, 2.2945), ["Anna Berg"]),  # Paris
    "b": ((43.7009, 7.2683), ["Anna Berg", "Ingrid"]),  # Nice
    "c": ((41.0082, 28.9784), ["Rose"]),  # Istanbul
    "d": ((38.7223, -9.1393), ["Joanna", "June"]),  # Lisbon
}
PICTURE_COUNT = len(METADATA_BY_STEM) + 2


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("names") / "photos"
    for stem, ((latitude, longitude), names) in METADATA_BY_STEM.items():
        write_object_picture(directory / f"{stem}.png")
        write_takeout_sidecar(
            directory / f"{stem}.png.json",
            geoData={"latitude": latitude, "longitude": longitude},
            people=[{"name": name} for name in names],
        )
    write_object_picture(directory / "Lisbon trip/e.png")
    write_object_picture(directory / "f.png")
    return index_pictures(directory)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cat in Paris", "a"),
        ("paris", "a"),
        ("France", "a b"),
        ("Lisbon", "d e"),
        ("Lisboa 2019", "d"),
        ("beach in Nice", "b"),
        ("beach in turkey", "c"),
        ("Paris and Istanbul", "a c"),
        ("cat not in France", "c d"),
        ("Anna", "a b"),
        ("anna berg at the beach", "a b"),
        ("Anna and Ingrid", "b"),
        ("Anna or Joanna", "a b d"),
        ("Anna without Ingrid", "a"),
        ("Anna in Paris", "a"),
        ("a dog with Rose", "c"),
        ("June", "d"),
        ("trip to Paris", "a"),
        ("our holiday in France", "a b"),
        ("Lisbon trip", "d e"),
        ("aunt Ingrid", "b"),
        ("me and Ingrid", "b"),
    ],
)
def test_name_selects_its_pictures(library, text, expected):
    assert join_stems(library.search(text)) == expected


@pytest.mark.parametrize(("text", "expected"), [("Rose", "c"), ("nice", "b"), ("Turkey", "c")])
def test_name_that_is_an_ordinary_word_comes_first_and_excludes_nothing(library, text, expected):
    hits = library.search(text)

    assert hits[0].path.stem == expected
    assert len(hits) == PICTURE_COUNT


@pytest.mark.parametrize(
    "text",
    [
        "turkey sandwich",
        "nice car",
        "a red rose",
        "rose garden",
        "Man on a bench",
        "Batman",
        "pyramids of Giza",
        "Big Ben",
    ],
)
def test_ordinary_word_is_no_name(library, text):
    assert library.search(text).interpretation == ()


def test_location_that_no_picture_has_matches_nothing_with_a_note(library):
    hits = library.search("cat in Tokyo")

    assert len(hits) == 0
    assert any('No picture has the location "Tokyo"' in note for note in hits.notes)


@pytest.mark.parametrize(
    "text", ["Sarah", "Mary", "Uncle Dave", "Sarah at the beach", "Anna and Sarah"]
)
def test_personal_name_that_no_picture_has_matches_nothing_with_a_note(library, text):
    hits = library.search(text)

    assert (len(hits), hits.weaker) == (0, 0)
    assert any("No picture has the person" in note for note in hits.notes)


@pytest.mark.parametrize("options", [{"literal": True}, {"cutoff": False}])
def test_unknown_personal_name_can_be_searched_for_as_a_word(library, options):
    assert len(library.search("Sarah", **options)) == PICTURE_COUNT


def test_personal_name_in_a_caption_selects_only_that_picture(tmp_path):
    for stem, caption in (("a", "Anna at home"), ("b", "The savanna")):
        write_object_picture(tmp_path / f"photos/{stem}.png")
        write_takeout_sidecar(tmp_path / f"photos/{stem}.png.json", description=caption)

    assert join_stems(index_pictures(tmp_path / "photos").search("Anna")) == "a"


def test_name_in_a_caption_selects_no_strangers_without_the_cutoff(tmp_path):
    for stem, caption in (("a", "Edith at home"), ("b", "A stranger")):
        write_object_picture(tmp_path / f"photos/{stem}.png")
        write_takeout_sidecar(tmp_path / f"photos/{stem}.png.json", description=caption)

    hits = index_pictures(tmp_path / "photos").search("Edith at the beach", cutoff=False)

    assert join_stems(hits) == "a"


@pytest.fixture(scope="module")
def wedding_library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wedding") / "photos"
    write_object_picture(directory / "Wedding Anna & Tom/a.png")
    write_object_picture(directory / "b.png")
    write_takeout_sidecar(
        directory / "b.png.json",
        geoData={"latitude": 52.52, "longitude": 13.405},
        people=[{"name": name} for name in ("Anna", "Tom", "Ben")],
    )
    write_object_picture(directory / "c.png")
    return index_pictures(directory)


@pytest.mark.parametrize("text", ["Anna's wedding", "Wedding Anna & Tom"])
def test_directory_named_after_people_does_not_hide_their_other_pictures(wedding_library, text):
    assert join_stems(wedding_library.search(text)) == "a b"


@pytest.mark.parametrize("text", ["Anna", "Anna & Tom", "anna and tom", "Anna at the beach"])
def test_known_person_is_not_a_directory(wedding_library, text):
    assert join_stems(wedding_library.search(text)) == "b"


def test_note_gives_the_condition_for_a_directory_with_a_persons_name(wedding_library):
    (note,) = wedding_library.search("Anna").notes

    assert join_stems(wedding_library.search(where=note.rpartition(": ")[2])) == "a"


@pytest.mark.parametrize("text", ["Big Ben", "berlin wall", "Berlin Wall"])
def test_name_inside_a_famous_name_excludes_nothing(wedding_library, text):
    assert join_stems(wedding_library.search(text)) == "a b c"


def test_nonsense_matches_nothing_with_a_note(real):
    hits = real.search("asdfghjkl")

    assert (len(hits), hits.weaker) == (0, 0)
    assert any("no known word" in note for note in hits.notes)


def test_location_stays_a_word_in_a_library_without_locations(tmp_path):
    write_object_picture(tmp_path / "photos/a.png")

    hits = index_pictures(tmp_path / "photos").search("Eiffel tower in Paris")

    assert join_stems(hits) == "a"
    assert hits.notes == ('No picture has a location, so "Paris" was searched for as words.',)
