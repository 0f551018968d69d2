"""The names of recognized faces in searches, exports and SPARQL, and the user's corrections."""

import csv
import io
from pathlib import Path

import pytest
from fake_faces import find_person, write_face_picture
from PIL import Image
from region_packets import build_mwg_item, build_mwg_packet
from support import PatchDetector
from tagged_pictures import write_takeout_sidecar
from typed_queries import index_pictures, join_stems
from video_scenes import list_scene_hits, write_scene_video

from semblant import Box

pytestmark = pytest.mark.usefixtures("fake_faces")

ANNA, TOM = 1, 2


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "photos"
    write_face_picture(directory / "anna.png", (ANNA, 10, 10))
    write_face_picture(directory / "tom.png", (TOM, 10, 10))
    write_face_picture(directory / "both.png", (ANNA, 10, 10), (TOM, 100, 10))
    write_face_picture(directory / "tagged.png")
    write_takeout_sidecar(directory / "tagged.png.json", people=[{"name": "Anna Berg"}])
    return directory


@pytest.fixture
def library(directory, fake_faces):
    library = index_pictures(directory, faces=True, objects=False)
    library.name_person(find_person(library, "anna").id, "Anna Berg")
    library.name_person(find_person(library, "tom").id, "Tom")
    return library


def find_matches(library, condition):
    """Return the joined stems of the hits of `condition`, after checking that its SPARQL agrees."""
    hits = library.search(where=condition)
    rows = library.sparql(hits.sparql_where)
    assert " ".join(sorted(Path(row["path"]).stem for row in rows)) == join_stems(hits)
    return join_stems(hits)


def get_face(library, stem, name):
    (hit,) = library.search(where=f"name = {stem}")
    return next(face for face in library.picture(hit.id).faces if face.name == name)


def test_faces_and_metadata_give_one_set_of_names(library):
    assert find_matches(library, "anna") == "anna both tagged"
    assert find_matches(library, "people != tom") == "anna tagged"
    assert find_matches(library, "anna left of tom") == "both"
    assert join_stems(library.search("tom without anna")) == "tom"
    rows = csv.DictReader(io.StringIO(library.export("csv")))
    assert {Path(row["path"]).stem: row["people"] for row in rows} == {
        "anna": "Anna Berg",
        "both": "Anna Berg; Tom",
        "tagged": "Anna Berg",
        "tom": "Tom",
    }


def test_hit_has_the_face_of_the_first_name(library):
    (hit,) = library.search("tom and anna at the beach")

    assert hit.box == Box(100, 10, 120, 30)
    assert hit.why.endswith("where: face of Tom, face of Anna Berg")


def test_why_names_a_person_with_two_faces_once(library):
    library.merge_people(find_person(library, "anna").id, find_person(library, "tom").id)

    (hit,) = library.search(where="anna and name = both")

    assert hit.why.count("face of Anna Berg") == 1


def test_alone_and_only_limit_the_number_of_people(tmp_path):
    directory = tmp_path / "album"
    person_colour = 255, PatchDetector.name.classes.index("person") + 1, 0
    for stem, person_count in {"single": 1, "group": 3}.items():
        path = write_face_picture(directory / f"{stem}.png", (ANNA, 10, 10))
        image = Image.open(path).copy()
        for index in range(person_count):
            image.paste(person_colour, (50 * index, 60, 50 * index + 16, 76))
        image.save(path)
    library = index_pictures(directory, faces=True)
    library.name_person(find_person(library, "single").id, "Anna")

    assert join_stems(library.search("Anna")) == "group single"
    for text in ("Anna alone", "only Anna", "just anna", "Anna by herself"):
        hits = library.search(text)
        assert join_stems(hits) == "single"
        assert [evidence.kind for evidence in hits[0].evidence] == ["condition"]


def test_decisions_apply_at_once(library):
    tom = find_person(library, "tom")
    face = get_face(library, "both", "Tom")
    assert find_matches(library, "tom") == "both tom"

    library.remove_face(face.id)
    assert find_matches(library, "tom") == "tom"
    library.assign_face(face.id, tom.id)
    library.hide_person(tom.id)
    assert find_matches(library, "tom") == "both tom"
    library.name_person(tom.id, "Thomas")
    assert find_matches(library, "thomas and not people = tom") == "both tom"


def test_picture_without_the_face_pass_is_pending(library, directory, monkeypatch):
    def interrupt_pass(self, inputs):
        raise KeyboardInterrupt

    write_face_picture(directory / "new.png", (TOM, 10, 10))
    with monkeypatch.context() as patch:
        patch.setattr("semblant.faces.analyzer.FaceAnalyzer.analyze_batch", interrupt_pass)
        with pytest.raises(KeyboardInterrupt):
            library.index(objects=False)

    assert find_matches(library, "not tom") == "anna tagged"
    assert library.search(where="not tom").pending == 1
    assert library.search("Tom").pending == 1
    library.index(objects=False)
    assert find_matches(library, "tom") == "both new tom"
    assert library.search("Tom").pending == 0


def test_decision_overrules_the_name_in_a_region(directory):
    region = build_mwg_item("Thomas", (0.1, 0.2, 0.1, 0.2))
    (directory / "tom.xmp").write_bytes(build_mwg_packet(region))
    library = index_pictures(directory, faces=True, objects=False)
    assert find_matches(library, "thomas") == "both tom"
    face = get_face(library, "tom", "Thomas")

    library.remove_face(face.id)
    library.index(objects=False)

    assert "tom" not in find_matches(library, "thomas").split()
    assert "people" not in library.picture(face.picture_id).metadata
    library.assign_face(face.id, face.person_id)
    library.name_person(face.person_id, "Tom")
    assert find_matches(library, "thomas") == ""
    assert find_matches(library, "tom") == "both tom"


def test_name_finds_its_moment_in_a_video(library, directory, monkeypatch):
    def create_face_frame(colour, identity):
        image = Image.new("RGB", (200, 100), colour)
        image.paste(Image.open(directory / f"{identity}.png").crop((0, 0, 40, 40)))
        return image

    monkeypatch.setattr("video_scenes.create_frame", create_face_frame)
    write_scene_video(directory / "clip.mkv", ("red", "anna"), ("blue", "tom"))
    library.index(objects=False)

    hits = library.search(where="tom and type = video")

    assert list_scene_hits(hits) == [("clip", 1)]
    assert hits[0].box == Box(10, 10, 30, 30)
    assert library.picture(hits[0].id).metadata["people"] == "Anna Berg; Tom"
    assert find_matches(library, "not anna") == "tom"
