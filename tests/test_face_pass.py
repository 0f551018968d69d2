"""The face pass of `index`: its setting, its results, `check` and `forget`."""

import io
import os
import sqlite3
import threading
from contextlib import closing

import pytest
from fake_faces import (
    create_fake_embedding,
    find_person,
    get_person_stems,
    write_face_picture,
)
from PIL import Image

from semblant import Box, InputError, NotFoundError
from semblant.faces.embeddings import pack_embedding

pytestmark = pytest.mark.usefixtures("fake_faces")

ANNA = 1
TOM = 2


@pytest.fixture
def album(tmp_path):
    directory = tmp_path / "album"
    write_face_picture(directory / "home" / "anna.png", (ANNA, 10, 10, 1))
    write_face_picture(directory / "home" / "both.png", (TOM, 100, 30, 2), (ANNA, 10, 10, 2))
    write_face_picture(directory / "home" / "empty.png")
    write_face_picture(directory / "trip" / "stranger.png", (3, 10, 10, 3))
    write_face_picture(directory / "trip" / "tom.png", (TOM, 10, 10, 3))
    return directory


def list_groups(library):
    return sorted(sorted(get_person_stems(person)) for person in library.list_people())


def is_stored(library, content):
    return any(content in path.read_bytes() for path in library.path.rglob("*") if path.is_file())


def execute_on_faces(library, statement):
    with closing(sqlite3.connect(library.path / "faces.sqlite")) as db, db:
        db.execute(statement)


def test_faces_are_off_by_default(lib, album, fake_faces):
    lib.index(album)

    assert fake_faces == []
    assert lib.list_people() == []
    assert not lib.status().faces
    assert "faces" not in lib.status().pending
    with pytest.raises(NotFoundError, match="faces=True"):
        lib.name_person(1, "Anna")


def test_an_indexed_library_gets_people_without_encoding(lib, album, encoder):
    lib.index(album)
    encoder.encoded_images.clear()

    report = lib.index(faces=True)

    assert encoder.encoded_images == []
    assert report.analyzed == {"faces": 5}
    assert list_groups(lib) == [["anna", "both"], ["both", "tom"], ["stranger"]]
    assert lib.status().pending["faces"] == 0
    assert lib.check().ok


def test_the_setting_is_remembered_until_it_is_changed(lib, album, fake_faces):
    lib.index(album, faces=True)
    fake_faces.clear()
    second_path = write_face_picture(album / "second.png", (ANNA, 10, 10))
    lib.index()
    assert fake_faces == [second_path]

    write_face_picture(album / "third.png", (ANNA, 10, 10))
    lib.index(faces=False)
    lib.index()

    assert not lib.status().faces
    assert get_person_stems(find_person(lib, "anna")) == {"anna", "both", "second"}


def test_watch_finds_faces_in_new_pictures(lib, album):
    with closing(lib.watch(album, faces=True, stop=threading.Event())) as reports:
        next(reports)
        write_face_picture(album / "new.png", (ANNA, 10, 10))
        next(reports)

    assert "new" in get_person_stems(find_person(lib, "anna"))


def test_status_counts_the_pictures_of_other_directories_as_pending(lib, album):
    lib.index(album / "home", album / "trip")

    lib.index(album / "home", faces=True)

    assert lib.status().pending["faces"] == 2


def test_a_picture_lists_its_faces_from_left_to_right(lib, album):
    lib.index(album, faces=True)
    anna = lib.name_person(find_person(lib, "anna").id, "Anna")

    faces = lib.picture(anna.picture_ids[1]).faces

    assert [face.name for face in faces] == ["Anna", None]
    assert [face.box for face in faces] == [Box(10, 10, 30, 30), Box(100, 30, 120, 50)]


def test_list_people_filters_and_pages(lib, album):
    lib.index(album, faces=True)
    stranger = find_person(lib, "stranger")
    assert stranger not in lib.list_people(min_pictures=2)

    stranger = lib.name_person(stranger.id, "Zoe")

    assert lib.list_people(min_pictures=2, limit=1) == [stranger]
    assert lib.list_people(offset=1) == lib.list_people()[1:]


def test_deleted_pictures_are_not_listed(lib, album):
    lib.index(album, faces=True)
    (album / "trip" / "stranger.png").unlink()
    (album / "home" / "anna.png").unlink()

    lib.index()

    assert list_groups(lib) == [["both"], ["both", "tom"]]


def test_crop_is_centered_on_the_face_and_survives_a_missing_file(lib, album):
    path = write_face_picture(album / "red.png", (250, 150, 60, 0))
    lib.index(album, faces=True)
    face_id = find_person(lib, "red").face_id

    image = Image.open(io.BytesIO(lib.crop_face(face_id, 56).jpeg))
    path.unlink()

    assert image.size == (56, 56)
    assert image.getpixel((28, 28)) == pytest.approx((250, 0, 7), abs=12)
    assert image.getpixel((1, 1)) == pytest.approx((128, 128, 128), abs=12)
    assert lib.crop_face(face_id).stand_in


def test_forget_faces_erases_them_and_disables_the_pass(lib, album, fake_faces):
    lib.index(album, faces=True)
    lib.name_person(find_person(lib, "anna").id, "Annabelle")
    embedding = pack_embedding(create_fake_embedding(ANNA, 1))
    assert is_stored(lib, embedding)
    assert is_stored(lib, b"Annabelle")
    fake_faces.clear()

    face_count = lib.forget(faces=True)
    lib.index()

    assert face_count == 5
    assert not is_stored(lib, embedding)
    assert not is_stored(lib, b"Annabelle")
    assert fake_faces == []
    assert lib.status().pictures == 5
    assert lib.check().ok


def test_forget_of_a_directory_erases_its_faces_and_their_names(lib, album):
    lib.index(album, faces=True)
    lib.name_person(find_person(lib, "stranger").id, "Zachariah")
    tom = lib.name_person(find_person(lib, "tom").id, "Tom")

    lib.forget(album / "trip")

    assert not is_stored(lib, pack_embedding(create_fake_embedding(TOM, 3)))
    assert not is_stored(lib, pack_embedding(create_fake_embedding(3, 3)))
    assert not is_stored(lib, b"Zachariah")
    assert get_person_stems(lib.get_person(tom.id)) == {"both"}
    assert lib.get_person(tom.id).name == "Tom"
    assert lib.check().ok


def test_forget_erases_the_name_of_a_person_whom_another_face_was_removed_from(lib, album):
    lib.index(album, faces=True)
    tom = lib.name_person(find_person(lib, "tom").id, "Zachariah")
    lib.remove_face(lib.picture(tom.picture_ids[0]).faces[1].id)

    lib.forget(album / "trip")

    assert not is_stored(lib, b"Zachariah")
    assert lib.check().ok


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
def test_the_face_database_is_private(lib, album):
    lib.index(album, faces=True)

    assert {path.stat().st_mode & 0o777 for path in lib.path.glob("faces.sqlite*")} == {0o600}


def test_forget_faces_takes_no_path(lib, album):
    lib.index(album, faces=True)

    with pytest.raises(InputError, match="cannot be combined"):
        lib.forget(album, faces=True)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE faces SET embedding = zeroblob(256)",
        "UPDATE face_clusters SET mean = x'00'",
    ],
)
def test_check_repairs_derived_data_and_keeps_names(lib, album, statement):
    lib.index(album, faces=True)
    anna = lib.name_person(find_person(lib, "anna").id, "Anna")
    execute_on_faces(lib, statement)
    assert not lib.check().ok

    assert lib.check(repair=True).ok
    write_face_picture(album / "new.png", (ANNA, 10, 10))
    lib.index()

    assert get_person_stems(lib.get_person(anna.id)) == {"anna", "both", "new"}


def test_a_corrupt_face_database_does_not_prevent_searches(lib, album):
    lib.index(album, faces=True)
    (lib.path / "faces.sqlite").write_bytes(b"corrupt" * 1000)

    assert len(lib.search("gray", cutoff=False)) == 5
    assert "faces.sqlite is corrupt" in lib.check().problems[0]
    lib.forget(faces=True)
    assert lib.check().ok
