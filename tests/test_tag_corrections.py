"""Added and rejected tags, in conditions, words, RDF and exports."""

import json
import random
import shutil

import pytest
from support import get_hit_stems, write_coco_file
from user_data import find_sparql_stems, find_stems, read_csv_rows

from semblant import InputError, Library, NotFoundError


def test_a_rejected_tag_is_absent_until_the_correction_is_undone(lib, pets, tmp_path):
    assert find_stems(lib, "dog") == {"dog", "dogs", "pair"}

    lib.reject_tag(pets / "pair.png", "dogs")

    assert find_stems(lib, "dog") == {"dog", "dogs"}
    assert find_stems(lib, "not dog") == {"pair", "empty"}
    assert find_stems(lib, "animal = 1") == {"dog", "pair"}
    assert find_stems(lib, "cat left of dog") == set()
    assert find_stems(lib, "detected:dog") == {"dog", "dogs", "pair"}
    assert find_stems(lib, "wrong_tags = dog") == {"pair"}
    (correction,) = lib.list_tag_corrections()
    assert (correction.path.name, correction.label) == ("pair.png", "dog")
    details = lib.picture(correction.picture_id)
    assert [each.label for each in details.objects] == ["cat"]
    assert details.corrections == (correction,)
    row = read_csv_rows(lib)["pair.png"]
    assert row["wrong_tags"] == "dog"
    assert "dog" not in row["machine_detected"]
    lib.export("xmp", tmp_path / "sidecars")
    assert "|dog<" not in (tmp_path / "sidecars/pair.png.xmp").read_text("utf-8")
    assert "|dog<" in (tmp_path / "sidecars/dog.png.xmp").read_text("utf-8")

    lib.undo_tag_correction(pets / "pair.png", "dog")

    assert find_stems(lib, "dog") == {"dog", "dogs", "pair"}
    with pytest.raises(NotFoundError, match="no correction"):
        lib.undo_tag_correction(pets / "pair.png", "dog")


def test_an_added_tag_counts_as_a_keyword(lib, pets, tmp_path):
    for tag in ("poodle", "Grandma's vase", "C++"):
        lib.add_tag(pets / "empty.png", tag)
    lib.add_tag(pets / "dog.png", "C#")

    assert find_stems(lib, "dog") == {"dog", "dogs", "pair", "empty"}
    assert find_stems(lib, "given:animal") == {"empty"}
    assert find_stems(lib, '"grandma\'s vase"') == {"empty"}
    assert find_stems(lib, '"C#"') == {"dog"}
    given = read_csv_rows(lib)["empty.png"]["given"]
    assert set(given.split("; ")) == {"poodle", "Grandma's vase", "C++"}
    lib.export("xmp", tmp_path / "sidecars")
    assert "Semblant|Grandma's vase" in (tmp_path / "sidecars/empty.png.xmp").read_text("utf-8")

    lib.reject_tag(pets / "empty.png", "dog")

    assert find_stems(lib, "poodle") == set()
    with pytest.raises(InputError):
        lib.reject_tag(pets / "empty.png", "xqzzy")


def test_a_rejected_tag_is_known_before_the_detector_has_run(lib, photos):
    lib.index(photos, objects=False, text=False)
    lib.reject_tag(photos / "red.png", "animal")

    assert find_sparql_stems(lib, "not dog") == {"red"}


def test_corrections_apply_to_imported_labels_in_conditions_and_sparql_alike(lib, pets, tmp_path):
    annotations = {"dog.png": [("poodle", 10, 10), ("car", 90, 10)], "pair.png": [("cat", 10, 10)]}
    labels = write_coco_file(tmp_path / "labels.json", annotations, ["poodle", "cat", "car"])
    lib.index(pets, labels=labels, text=False)
    lib.reject_tag(pets / "dog.png", "dog")
    assert find_stems(lib, "given:animal") == {"pair"}
    assert len(json.loads(lib.export("coco", where="car"))["annotations"]) == 1

    generator = random.Random(1)
    conditions = ["not dog", "animal = 1", "dog >= 2", "not given:cat", "dog left of car"]
    for condition in conditions:
        correct_tag = generator.choice([lib.add_tag, lib.reject_tag])
        path = generator.choice(sorted(pets.iterdir()))
        correct_tag(path, generator.choice(["poodle", "dog", "cat", "animal", "car"]))
        find_sparql_stems(lib, condition)


def test_searches_by_words_follow_corrections(real, samples, tmp_path):
    library = Library(shutil.copytree(real.path, tmp_path / "library"))
    assert "chelsea" in get_hit_stems(library.search("a cat"))

    library.reject_tag(samples / "chelsea.png", "cat")
    library.add_tag(samples / "coins.png", "cat")
    library.add_tag(samples / "rocket.jpg", "Blorvex")

    assert get_hit_stems(library.search("a cat")) == {"coins"}
    assert "chelsea" not in get_hit_stems(library.search("a cat with green eyes"))
    assert get_hit_stems(library.search("blorvex")) == {"rocket"}
