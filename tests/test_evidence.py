"""`Hit.evidence`: the structured reasons for a match, from which `Hit.why` is rendered."""

import json

import pytest
from support import write_object_picture, write_scene_dataset

from semblant import Box
from semblant.common.text import serialize_json

DOG_BOX = Box(20, 30, 36, 46)


@pytest.fixture
def dog_path(lib, tmp_path):
    """Index a picture of two dogs, and one of a car. Return the path of the first."""
    directory = tmp_path / "objects"
    path = write_object_picture(directory / "dogs.png", ("dog", 20, 30), ("dog", 90, 30, 0.95))
    write_object_picture(directory / "car.png", ("car", 20, 30))
    lib.index(directory)
    return path


def test_text_evidence_has_both_similarities(lib, photos):
    lib.index(photos)

    hit = lib.search("red")[0]

    (evidence,) = hit.evidence
    assert evidence.kind == "text"
    assert evidence.global_similarity == pytest.approx(1, abs=0.01)
    assert evidence.region.similarity == pytest.approx(1, abs=0.01)
    assert evidence.box == evidence.region.box == hit.box
    assert not evidence.matches_user_text
    assert hit.why == f"words: whole 1.00, {evidence.region.position} 1.00"


def test_text_evidence_reports_a_match_in_the_users_text(lib, photos, tmp_path):
    catalogue_path = tmp_path / "catalogue.csv"
    catalogue_path.write_text("file,note\nlime.png,a red herring\n")
    lib.index(photos, metadata=catalogue_path)

    hits = lib.search("red", cutoff=False)

    assert [hit.path.stem for hit in hits if hit.evidence[0].matches_user_text] == ["lime"]
    assert [hit.path.stem for hit in hits if hit.why.endswith("in its own text")] == ["lime"]


def test_example_evidence_has_the_shared_objects(lib, dog_path):
    hit = lib.search(like=dog_path.read_bytes())[0]

    (evidence,) = hit.evidence
    assert evidence.kind == "example"
    assert evidence.region is None
    (dog,) = evidence.concepts
    assert (dog.label, dog.concept, dog.source, dog.count) == ("dog", "dog.n.01", "detected", 2)
    assert dog.confidence == hit.concepts["dog"]


def test_condition_evidence_has_concepts_and_fields(lib, dog_path):
    (hit,) = lib.search(where="(animal or given:car) and name = dogs.png")

    (evidence,) = hit.evidence
    animal, car = evidence.concepts
    assert (animal.label, animal.qualifier, animal.match.label) == ("animal", None, "dog")
    assert (car.label, car.qualifier, car.match) == ("car", "given", None)
    assert [(field.name, field.value) for field in evidence.fields] == [("name", "dogs.png")]
    assert evidence.box == hit.box == DOG_BOX
    confidence = f"{animal.match.confidence:.2f}"
    assert hit.why == f"where: animal x2 (dog {confidence}), car not given, name dogs.png"


def test_evidence_keeps_a_value_that_why_truncates(lib, photos, tmp_path):
    note = "first; second: " + "long, " * 30 + "end"
    catalogue_path = tmp_path / "catalogue.csv"
    catalogue_path.write_text(f'file,note\nlime.png,"{note}"\n')
    lib.index(photos, metadata=catalogue_path)

    (hit,) = lib.search(where="note contains second")

    assert hit.evidence[0].fields[0].value == note
    assert hit.why == f"where: note {note[:100]}..."


def test_feedback_evidence_names_the_nearest_mark(lib, photos):
    lib.index(photos)
    marked_path = photos / "red.png"

    marked, other, _ = lib.search(relevant=marked_path, cutoff=False)

    assert marked.evidence[0].is_marked_relevant
    assert marked.evidence[0].nearest_mark is None
    assert not other.evidence[0].is_marked_relevant
    assert other.evidence[0].nearest_mark == marked_path
    assert marked.evidence[0].adjustment > other.evidence[0].adjustment > 0


@pytest.mark.parametrize("exact", [False, True])
def test_paper_evidence_has_votes_unless_the_search_is_exact(lib, tmp_path, exact):
    directory = write_scene_dataset(tmp_path / "scenes", count=3)
    lib.index(directory, method="ic-tree")

    hit = lib.search(like=directory / "red/red0.png", method="ic-tree", exact=exact)[0]

    (evidence,) = hit.evidence
    assert (evidence.kind, evidence.method) == ("paper", "ic-tree")
    assert (evidence.region_votes is None) == exact
    assert f"distance {evidence.distance:.2f}" in hit.why


def test_json_has_one_item_for_each_part_of_the_query(lib, dog_path):
    hits = lib.search(
        "gray", like=dog_path.read_bytes(), box=DOG_BOX, relevant=dog_path, where="dog"
    )

    evidence = json.loads(serialize_json(hits[0]))["evidence"]

    assert [item["kind"] for item in evidence] == ["crop", "text", "feedback", "condition"]
    assert evidence[0]["region"].keys() == {"similarity", "position", "box"}
    assert evidence[3]["concepts"][0]["match"]["count"] == 2
    assert "evidence" not in hits.records()[0]
