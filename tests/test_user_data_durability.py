"""Albums, saved searches and corrections follow their pictures, until `forget` erases them."""

import stat

import pytest
import released
from support import ColourEncoder, get_hit_stems, open_fake_library, write_object_picture
from user_data import find_stems

from semblant import LibraryError


@pytest.fixture
def annotated_path(lib, pets):
    """A picture that is in an album, has both kinds of correction and is a saved example."""
    path = pets / "dog.png"
    lib.create_album("Rome", path)
    lib.reject_tag(path, "dog")
    lib.add_tag(path, "Blorvex")
    lib.save_search("Similar", like=path, limit=1, cutoff=False)
    return path


def assert_annotated(library, stem):
    hits = library.search(where="album = Rome and Blorvex and not dog")
    assert get_hit_stems(hits) == {stem}
    assert get_hit_stems(library.run_saved_search("Similar")) == {"dogs"}


def test_user_data_survives_a_move_an_edit_and_its_reversal(lib, pets, annotated_path):
    original_bytes = annotated_path.read_bytes()
    (pets / "trip").mkdir()
    path = annotated_path.rename(pets / "trip/moved.png")
    lib.index(text=False)
    assert_annotated(lib, "moved")

    write_object_picture(path, ("dog", 30, 30), background_colour="red")
    lib.index(text=False)
    assert_annotated(lib, "moved")
    assert find_stems(lib, "album = Rome") == {"moved"}

    lib.remove_from_album("Rome", path)
    path.write_bytes(original_bytes)
    lib.index(text=False)
    assert find_stems(lib, "Blorvex") == {"moved"}
    assert lib.get_album("Rome").picture_count == 0


def test_copies_that_are_edited_differently_both_keep_their_user_data(lib, pets, annotated_path):
    (pets / "copy.png").write_bytes(annotated_path.read_bytes())
    lib.index(text=False)

    write_object_picture(annotated_path, ("dog", 30, 30), background_colour="red")
    write_object_picture(pets / "copy.png", ("dog", 20, 20), background_colour="red")
    lib.index(text=False)

    assert find_stems(lib, "album = Rome and Blorvex and not dog") == {"dog", "copy"}


def test_forget_erases_the_saved_copy_of_an_edited_example(lib, pets):
    path = pets / "new.png"
    write_object_picture(path, ("cat", 10, 10), background_colour="red")
    original_bytes = path.read_bytes()
    lib.save_search("Similar", like=path)
    lib.index(text=False)
    write_object_picture(path, ("cat", 30, 30), background_colour="red")
    lib.index(text=False)

    lib.forget(deleted=True)

    assert original_bytes not in (lib.path / "user.sqlite").read_bytes()
    assert lib.get_saved_search_arguments("Similar")["like"] == [
        lib.search(where="name = new.png")[0].id
    ]


def test_a_heavy_edit_keeps_albums_but_not_corrections(lib, annotated_path):
    write_object_picture(annotated_path, ("dog", 30, 30), background_colour="aqua")
    lib.index(text=False)

    assert find_stems(lib, "album = Rome and dog and not Blorvex") == {"dog"}


def test_user_data_survives_deletion_an_offline_drive_and_another_model(
    lib, pets, annotated_path, tmp_path
):
    trash_path = annotated_path.rename(tmp_path / "trash.png")
    lib.index(text=False)
    assert lib.get_album("Rome").picture_count == 0
    trash_path.rename(annotated_path)
    lib.index(text=False)
    assert_annotated(lib, "dog")

    other_library = open_fake_library(lib.path, encoder=ColourEncoder("other"))
    other_library.index(text=False)
    assert_annotated(other_library, "dog")

    pets.rename(tmp_path / "unplugged")
    lib.index(text=False)
    assert_annotated(lib, "dog")
    assert lib.add_to_album("Rome", pets / "pair.png") == 1


def test_user_data_is_valid_for_a_catalogue_that_is_indexed_anew(
    lib, pets, annotated_path, tmp_path
):
    write_object_picture(pets / "a.png", background_colour="white")  # shifts the ids
    library = open_fake_library(tmp_path / "new")
    library.index(pets, text=False)
    (library.path / "user.sqlite").write_bytes((lib.path / "user.sqlite").read_bytes())

    assert_annotated(library, "dog")


def test_forget_erases_the_user_data_of_a_picture(lib, pets, annotated_path):
    digest = bytes.fromhex(lib.search(where="Blorvex")[0].digest)
    lib.add_to_album("Rome", pets / "pair.png")
    trash_path = annotated_path.rename(pets.parent / "trash.png")
    lib.index(text=False)

    lib.forget(deleted=True)

    stored_bytes = b"".join(path.read_bytes() for path in lib.path.glob("user.sqlite*"))
    assert digest not in stored_bytes
    assert b"Blorvex" not in stored_bytes
    assert lib.list_saved_searches() == []
    trash_path.rename(annotated_path)
    lib.index(text=False)
    assert find_stems(lib, "album = Rome") == {"pair"}
    assert lib.check().ok


def test_the_files_are_private_and_check_reports_corruption(lib, annotated_path):
    for path in (*lib.path.glob("user.sqlite*"), *lib.path.glob("*.lock")):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
    assert lib.check().ok

    (lib.path / "user.sqlite").write_bytes(b"x" * 8192)

    assert "user.sqlite is corrupt" in lib.check(repair=True).problems[0]
    assert len(lib.search(where="dog")) == 3
    with pytest.raises(LibraryError, match=r"user\.sqlite is corrupt"):
        lib.list_albums()


def test_a_released_library_takes_user_data_before_its_migration(tmp_path):
    path = released.unpack_fixture("synthetic", tmp_path / "library")
    library = released.open_library("synthetic", path)
    hits = library.search(sort="date", limit=2)
    library.create_album("Old", hits)
    library.add_tag(hits[0], "Blorvex")
    library.save_search("Both", where="album = Old and Blorvex")
    assert library.status().format == 6
    assert [hit.id for hit in library.run_saved_search("Both")] == [hits[0].id]

    library.index(objects=False, text=False)

    assert library.status().format == 7
    assert [hit.id for hit in library.run_saved_search("Both")] == [hits[0].id]
