"""A user's decisions about people, their undoing, and what must not undo them."""

import pytest
from fake_faces import (
    WEAK_FACE_SIDE,
    find_person,
    get_person_stems,
    write_face_picture,
)
from support import open_fake_library

from semblant import InputError, NotFoundError
from semblant.faces import clustering
from semblant.faces.analyzer import FaceAnalyzer

pytestmark = pytest.mark.usefixtures("fake_faces")

ANNA = 1
TOM = 2


@pytest.fixture
def album(tmp_path, lib, fake_faces):
    directory = tmp_path / "album"
    for variant in (1, 2, 3):
        write_face_picture(directory / f"anna{variant}.png", (ANNA, 10, 10, variant))
        write_face_picture(directory / f"tom{variant}.png", (TOM, 10, 10, variant))
    lib.index(directory, faces=True)
    return directory


def find_face_id(library, stem):
    hits = library.search(sort="date", limit=None)
    (hit,) = (hit for hit in hits if hit.path.stem == stem)
    return library.picture(hit.id).faces[0].id


def list_stems(library, person_id):
    return sorted(get_person_stems(library.get_person(person_id)))


def test_a_name_extends_to_new_pictures_and_can_be_removed(lib, album):
    revision = lib.status().revision
    anna = lib.name_person(find_person(lib, "anna1").id, "  Anna \n Smith ")
    assert lib.status().revision != revision
    write_face_picture(album / "new.png", (ANNA, 50, 10))

    lib.index()

    assert find_person(lib, "new").name == "Anna Smith"
    assert lib.name_person(anna.id, None).name is None


@pytest.mark.parametrize("name", ["a\0b", "a;b", "\udc80", "x" * 201, 5])
def test_an_invalid_name_is_rejected(lib, album, name):
    with pytest.raises(InputError, match="name must"):
        lib.name_person(find_person(lib, "anna1").id, name)


def test_an_invalid_id_changes_nothing(lib, album):
    people = lib.list_people()

    with pytest.raises(NotFoundError):
        lib.merge_people(people[0].id, people[1].id, 999)
    for invalid_id in (999, -1, 2**64, "1", None, True):
        with pytest.raises(InputError):
            lib.name_person(invalid_id, "Anna")
        with pytest.raises(InputError):
            lib.remove_face(invalid_id)

    assert lib.list_people() == people


def test_a_merge_attracts_faces_of_both_people_and_can_be_undone(lib, album):
    anna = find_person(lib, "anna1")
    tom = lib.name_person(find_person(lib, "tom1").id, "Tom")

    merged = lib.merge_people(anna.id, tom.id)
    write_face_picture(album / "tom4.png", (TOM, 10, 10))
    lib.index()

    assert merged.name == "Tom"
    assert merged.merged_ids == (tom.id,)
    assert [len(person.paths) for person in lib.list_people()] == [7]
    assert lib.unmerge_person(tom.id).name == "Tom"
    assert list_stems(lib, tom.id) == ["tom1", "tom2", "tom3", "tom4"]
    assert lib.get_person(anna.id) == anna


def test_a_hidden_person_stays_hidden_and_can_be_shown(lib, album):
    tom = lib.hide_person(find_person(lib, "tom1").id)
    write_face_picture(album / "tom4.png", (TOM, 10, 10))

    lib.index()

    assert len(lib.list_people()) == 1
    assert [len(person.paths) for person in lib.list_people(hidden=True)] == [4]
    assert lib.hide_person(tom.id, False) in lib.list_people()


def test_a_removed_face_stays_out_until_it_is_assigned(lib, album):
    anna = find_person(lib, "anna1")
    face_id = find_face_id(lib, "anna2")

    lib.remove_face(face_id)
    lib.index()

    assert list_stems(lib, anna.id) == ["anna1", "anna3"]
    assert lib.assign_face(face_id, anna.id).paths == anna.paths


def test_two_named_people_are_never_merged(lib, album):
    face_id = find_face_id(lib, "anna2")
    anna = lib.name_person(find_person(lib, "anna1").id, "Anna")
    lib.remove_face(face_id)
    twin = lib.name_person(find_person(lib, "anna2").id, "Bella")
    for variant in range(10, 16):
        write_face_picture(album / f"new{variant}.png", (ANNA, 10, 10, variant))

    lib.index()

    assert find_person(lib, "anna1").id == anna.id
    assert find_person(lib, "anna2").id == twin.id


@pytest.fixture
def corrected_anna(lib, album):
    """Anna, without the face in anna2.png and with the one in tom2.png."""
    anna = lib.name_person(find_person(lib, "anna1").id, "Anna")
    lib.remove_face(find_face_id(lib, "anna2"))
    return lib.assign_face(find_face_id(lib, "tom2"), anna.id)


def test_decisions_survive_a_move(lib, album, corrected_anna):
    album.rename(album.with_name("moved"))

    lib.index(album.with_name("moved"))

    assert list_stems(lib, corrected_anna.id) == ["anna1", "anna3", "tom2"]


@pytest.mark.parametrize("is_moved", [False, True])
def test_decisions_survive_an_edit(lib, album, corrected_anna, is_moved):
    directory = album / "edited" if is_moved else album
    variant = 2 if is_moved else 9  # an edit in place may also change the embedding
    for stem, identity in (("anna2", ANNA), ("tom2", TOM)):
        (album / f"{stem}.png").unlink()
        face = identity, 120, 50, variant
        write_face_picture(directory / f"{stem}.png", face, background_colour="white")

    lib.index()

    assert list_stems(lib, corrected_anna.id) == ["anna1", "anna3", "tom2"]


def test_a_decision_survives_restoring_an_earlier_version(lib, album):
    anna = find_person(lib, "anna1")
    original_content = (album / "anna2.png").read_bytes()
    write_face_picture(album / "anna2.png", (ANNA, 10, 10, 2), background_colour="white")
    lib.index()
    lib.remove_face(find_face_id(lib, "anna2"))

    (album / "anna2.png").write_bytes(original_content)
    lib.index()

    assert list_stems(lib, anna.id) == ["anna1", "anna3"]


@pytest.mark.parametrize("detects_faces", [True, False])
def test_decisions_survive_a_new_model_version(lib, corrected_anna, monkeypatch, detects_faces):
    monkeypatch.setattr("semblant.faces.run.FACE_MODEL_VERSION", "next")
    if not detects_faces:
        monkeypatch.setattr(FaceAnalyzer, "analyze_batch", lambda _, inputs: [[]] * len(inputs))

    report = lib.index()

    assert report.analyzed == {"faces": 6}
    assert lib.get_person(corrected_anna.id) == corrected_anna
    assert lib.check().ok


def test_a_weak_face_can_be_assigned(lib, album):
    write_face_picture(album / "tiny.png", (9, 10, 10), side=WEAK_FACE_SIDE)
    lib.index()
    anna = lib.assign_face(find_face_id(lib, "tiny"), find_person(lib, "anna1").id)
    write_face_picture(album / "new.png", (ANNA, 10, 10))

    lib.index()

    assert list_stems(lib, anna.id) == ["anna1", "anna2", "anna3", "new", "tiny"]


def test_a_decision_is_possible_while_index_holds_the_lock(lib, album):
    anna = find_person(lib, "anna1")
    write_face_picture(album / "new.png", (ANNA, 10, 10))
    stages = set()

    def name_during_index(progress):
        assert lib.name_person(anna.id, progress.stage).name == progress.stage
        stages.add(progress.stage)

    open_fake_library(lib.path, progress=name_during_index).index()

    assert "Finding faces" in stages
    assert len(stages) > 1
    assert find_person(lib, "new").id == anna.id


def test_a_decision_during_clustering_is_kept(lib, album, monkeypatch):
    anna = find_person(lib, "anna1")
    face_ids = [find_face_id(lib, "anna2")]
    write_face_picture(album / "new.png", (ANNA, 10, 10))
    link_groups = clustering._link_groups

    def remove_face_and_link(*arguments):
        if face_ids:
            lib.remove_face(face_ids.pop())
        return link_groups(*arguments)

    monkeypatch.setattr(clustering, "_link_groups", remove_face_and_link)
    lib.index()

    assert face_ids == []
    assert "anna2" not in list_stems(lib, anna.id)
