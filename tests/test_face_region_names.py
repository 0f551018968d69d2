"""Names in the files' face regions name the clusters."""

import pytest
from fake_faces import FACE_SIDE, WEAK_FACE_SIDE, get_person_stems, write_face_picture
from region_packets import build_mwg_item, build_mwg_packet

pytestmark = pytest.mark.usefixtures("fake_faces")

FACE_AREA = (0.1, 0.2, 0.12, 0.26)  # the center and size of a region around the face at (10, 10)


@pytest.fixture
def album(tmp_path):
    return tmp_path / "album"


def write_tagged_picture(path, identity, name=None, side=FACE_SIDE):
    write_face_picture(path, (identity, 10, 10), side=side)
    if name:
        write_region_sidecar(path, name)


def write_region_sidecar(path, name):
    packet = build_mwg_packet(build_mwg_item(name, FACE_AREA), size=(200, 100))
    path.with_suffix(".xmp").write_bytes(packet)


def get_stems_by_name(library):
    return {person.name: get_person_stems(person) for person in library.list_people()}


def test_a_region_names_the_cluster_of_its_face_only(lib, album):
    write_face_picture(album / "both.png", (1, 10, 10), (2, 100, 10))
    write_region_sidecar(album / "both.png", "Anna")
    write_tagged_picture(album / "anna.png", 1)
    lib.index(album)

    lib.index(faces=True)

    assert get_stems_by_name(lib) == {"Anna": {"anna", "both"}, None: {"both"}}


def test_names_join_dissimilar_faces_and_separate_similar_ones(lib, album):
    write_tagged_picture(album / "child.png", 1, "Anna")
    write_tagged_picture(album / "adult.png", 2, "anna")
    write_tagged_picture(album / "tiny.png", 3, "Anna", WEAK_FACE_SIDE)
    write_tagged_picture(album / "twin.png", 2, "Bella")

    lib.index(album, faces=True)

    groups = sorted(map(sorted, get_stems_by_name(lib).values()))
    assert groups == [["adult", "child", "tiny"], ["twin"]]
    assert len(lib.list_people()) == 2


def test_the_name_follows_the_sidecar(lib, album):
    write_tagged_picture(album / "first.png", 1)
    write_tagged_picture(album / "second.png", 1)
    lib.index(album, faces=True)

    write_region_sidecar(album / "first.png", "Anna")
    lib.index()
    assert get_stems_by_name(lib) == {"Anna": {"first", "second"}}

    (album / "first.xmp").unlink()
    lib.index()
    assert get_stems_by_name(lib) == {None: {"first", "second"}}


def test_decisions_outrank_regions(lib, album):
    write_tagged_picture(album / "first.png", 1, "Anna")
    write_tagged_picture(album / "second.png", 1, "Anna")
    lib.index(album, faces=True)
    (person,) = lib.list_people()
    lib.remove_face(lib.picture(person.picture_ids[1]).faces[0].id)
    lib.index()
    assert get_stems_by_name(lib) == {"Anna": {"first"}, None: {"second"}}

    lib.name_person(person.id, "Anne")
    write_tagged_picture(album / "third.png", 2, "Anne")
    lib.index()

    assert get_stems_by_name(lib) == {"Anne": {"first", "third"}, None: {"second"}}
