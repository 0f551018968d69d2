"""Albums in Python: their commands, conditions and exports."""

import pytest
from support import get_hit_stems
from user_data import find_sparql_stems, find_stems, read_csv_rows

from semblant import InputError, Library, NoLibraryError, NotFoundError


def test_an_album_is_created_filled_renamed_and_deleted(lib, pets):
    assert lib.list_albums() == []
    album = lib.create_album("Rome 2019", pets / "pair.png")
    assert lib.add_to_album("rome  2019", lib.search(where="dog")) == 2
    assert lib.remove_from_album(album.id, [pets / "dog.png", pets / "empty.png"]) == 1
    lib.create_album("Empty")

    empty, rome = lib.list_albums()
    assert (empty.name, empty.picture_count, empty.cover_id) == ("Empty", 0, None)
    assert rome.picture_count == 2
    assert lib.picture(rome.cover_id).path.name == "pair.png"
    assert lib.picture(rome.cover_id).albums == ("Rome 2019",)
    assert find_stems(lib, 'album = "Rome 2019"') == {"pair", "dogs"}
    assert find_stems(lib, "album contains rom and cat") == {"pair"}
    assert find_stems(lib, "album != Rome 2019") == {"dog", "empty"}
    assert get_hit_stems(lib.search("blue", where=rome.condition, limit=1)) == {"pair"}

    renamed = lib.rename_album("Rome 2019", "Roma")
    assert find_stems(lib, renamed.condition) == {"pair", "dogs"}
    assert find_stems(lib, rome.condition) == set()
    lib.delete_album("Roma")
    assert find_stems(lib, renamed.condition) == set()
    assert lib.status().pictures == 4


def test_a_name_stays_text_in_conditions_and_exports(lib, pets, tmp_path):
    name = '=1; "Café" <b> | a/b 🐕'
    lib.create_album("=1", pets / "empty.png")
    album = lib.create_album(name, pets / "dog.png")
    lib.create_album("Zoo", pets / "dog.png")

    assert find_sparql_stems(lib, album.condition) == {"dog"}
    assert find_stems(lib, 'album = "=1"') == {"empty"}
    assert read_csv_rows(lib)["dog.png"]["album"] == f"'{name};\xa0Zoo"
    assert read_csv_rows(lib, where="dog")["dog.png"]["album"] == f"'{name};\xa0Zoo"
    rows = lib.sparql("SELECT ?album { ?image <http://purl.org/dc/terms/isPartOf> ?album }")
    assert {row["album"] for row in rows} == {"=1", name, "Zoo"}
    lib.rename_album("Zoo", "Park")  # the RDF store is now updated, not built
    assert find_sparql_stems(lib, "album = Park") == {"dog"}
    lib.export("xmp", tmp_path / "sidecars")
    assert "Semblant|Albums|Park" in (tmp_path / "sidecars/dog.png.xmp").read_text("utf-8")


def test_invalid_arguments_change_nothing(lib, pets, photos):
    with pytest.raises(NotFoundError, match='no album named "Café"'):
        lib.get_album("Café")
    lib.create_album("Café")
    lib.create_album("Other")
    with pytest.raises(InputError, match="already exists"):
        lib.create_album("CAFE")
    with pytest.raises(InputError, match="already exists"):
        lib.rename_album("Other", "cafe")
    for name in (" ", "x" * 201, None):
        with pytest.raises(InputError, match="name must"):
            lib.create_album(name)
    with pytest.raises(InputError, match=r"red\.png is not in the library"):
        lib.add_to_album("Café", [pets / "dog.png", photos / "red.png"])
    with pytest.raises(NotFoundError, match="id 999"):
        lib.create_album("New", 999)

    assert [(album.name, album.picture_count) for album in lib.list_albums()] == [
        ("Café", 0),
        ("Other", 0),
    ]


def test_an_album_requires_a_library(tmp_path):
    with pytest.raises(NoLibraryError):
        Library(tmp_path).create_album("Rome")
    assert not list(tmp_path.iterdir())


def test_the_condition_of_an_album_avoids_a_catalogue_column_of_that_name(lib, pets, tmp_path):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("file,album\nempty.png,Rome\npair.png,Oslo\n")
    lib.index(pets, metadata=catalogue, text=False)

    album = lib.create_album("Rome", pets / "dog.png")

    assert find_stems(lib, album.condition) == {"dog"}
    assert find_stems(lib, "album = Rome") == {"empty"}
