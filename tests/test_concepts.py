"""Concept detection with the real models, on real photographs."""

import shutil

import numpy as np
import pytest
from PIL import Image
from support import PatchDetector, get_hit_stems

from semblant import InputError, Library
from semblant.ontology.taxonomy import Taxonomy
from semblant.ranking.calibration import get_calibration_path
from semblant.vision.siglip import SiglipEncoder

MOTORCYCLE_STEMS = {"motorcycle_left", "motorcycle_right"}


@pytest.fixture
def writable_library(real, tmp_path):
    return Library(shutil.copytree(real.path, tmp_path / "own"))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("animal", {"chelsea"}),
        ("person = 1", {"astronaut", "camera"}),
        ("motorbikes and not cats", MOTORCYCLE_STEMS),
        ("drink", {"coffee"}),
        ("cup left of spoon", {"coffee"}),
        ("zebra", set()),
        ("person and (not face or not clothing)", set()),
    ],
)
def test_condition_matches_the_expected_pictures(real, where, expected):
    assert get_hit_stems(real.search(where=where)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a zebra", set()),
        ("a wedding on a beach", set()),
        ("a dog on a motorcycle", set()),
        ("an animal", {"chelsea"}),
        ("a cat or a motorcycle", {"chelsea", *MOTORCYCLE_STEMS}),
        ("a vehicle but no motorcycle", {"rocket"}),
        ("a motorcycle not in a garage", set()),
        ("кошка", {"chelsea"}),
        ("Hund", set()),
        ("photos of motorcycles", MOTORCYCLE_STEMS),
        ("a red motorcycle in a garage", MOTORCYCLE_STEMS),
    ],
)
def test_text_search_returns_only_matches(real, text, expected):
    hits = real.search(text)
    assert get_hit_stems(hits) == expected
    assert hits.total + hits.weaker == 18
    assert len(real.search(text, cutoff=False)) == 18


def test_cutoff_keeps_all_pictures_if_all_match(samples, tmp_path):
    (tmp_path / "cats").mkdir()
    with Image.open(samples / "chelsea.png") as cat:
        for step in range(8):
            cat.crop((8 * step, 0, 380 + 8 * step, 300)).save(tmp_path / f"cats/{step}.png")
    lib = Library(tmp_path / "library")
    lib.index(tmp_path / "cats", objects=False)
    assert len(lib.search("a cat")) == len(lib.search("a tabby cat with green eyes")) == 8
    assert len(lib.search(like=samples / "chelsea.png")) == 8
    assert not lib.search("a dog")
    assert not lib.search(like=samples / "rocket.jpg")
    assert len(lib.search(where="cat and not rocket")) == 8


def test_describe_returns_objects_masks_and_concepts(samples, tmp_path):
    lib = Library(tmp_path / "none")
    description = lib.describe(samples / "coffee.png", output=tmp_path / "drawn.jpg")
    assert not lib.path.exists()
    assert (
        (description.width, description.height)
        == Image.open(tmp_path / "drawn.jpg").size
        == (600, 400)
    )
    cup = next(
        detected_object for detected_object in description.objects if detected_object.label == "cup"
    )
    left, top, right, bottom = cup.box
    assert left < 290 < right < 450
    assert cup.mask.shape == (400, 600)
    assert cup.mask[150, 290]
    assert 0.4 < cup.mask.sum() / ((right - left) * (bottom - top)) < 0.95
    assert cup.mask.sum() == cup.mask[top:bottom, left:right].sum()
    assert description.words["cup"] == 1
    assert description.regions
    for region in description.regions:
        assert region.mask[region.box.top : region.box.bottom].sum() > 0.9 * region.mask.sum()
    concept = next(concept for concept in description.concepts if concept.concept == cup.concept)
    assert concept.source == "detected"
    assert "tableware" in concept.hypernyms


def test_describe_overwrites_only_its_own_output(real, samples, tmp_path):
    picture = shutil.copy(samples / "page.png", tmp_path)
    for _ in range(2):
        real.describe(picture, output=tmp_path / "drawn.png")
    for output, message in [(picture, "never overwrites"), (tmp_path / "a.txt", "must end in")]:
        with pytest.raises(InputError, match=message):
            real.describe(picture, output=output)
    assert (tmp_path / "page.png").read_bytes() == (samples / "page.png").read_bytes()


def test_teach_accepts_a_name_without_examples(writable_library):
    teach_result = writable_library.teach("retinal scan")
    assert teach_result.name_used is True
    assert teach_result.pictures == 1
    assert get_hit_stems(writable_library.search(where="Retinal scans")) == {"retina"}


def test_teach_with_examples_opens_no_library_picture(samples, tmp_path):
    directory = tmp_path / "photos"
    directory.mkdir()
    for name in ("motorcycle_right.png", "coffee.png"):
        shutil.copy(samples / name, directory)
    lib = Library(tmp_path / "library")
    lib.index(directory, objects=False)
    directory.rename(tmp_path / "away")
    teach_result = lib.teach("Rose", samples / "motorcycle_left.png", is_a="motorcycle")
    assert teach_result.name_used is False
    assert teach_result.is_a == "motorcycle"
    assert (
        get_hit_stems(lib.search(where="rose"))
        == get_hit_stems(lib.search("Rose"))
        == {"motorcycle_right"}
    )

    (tmp_path / "away").rename(directory)
    shutil.copy(samples / "motorcycle_left.png", directory)
    lib.index()
    assert get_hit_stems(lib.search(where="rose and motorcycle >= 1")) == MOTORCYCLE_STEMS
    lib.teach("rose", directory / "coffee.png")
    assert get_hit_stems(lib.search(where="rose")) == {"coffee"}
    lib.unteach("ROSE")
    assert not lib.search(where="rose")


def test_teaching_a_known_name_extends_its_concept(writable_library, samples):
    before = writable_library.search(where="cat = 1")
    for is_a in (None, "cat", "cat"):
        assert not writable_library.teach("cat", samples / "chelsea.png", is_a=is_a).replaces
    after = writable_library.search(where="cat = 1")
    assert get_hit_stems(after) == {"chelsea"}
    assert after.words == before.words
    assert writable_library.teach("cat", samples / "coins.png").replaces


def test_custom_concepts_are_independent_of_teaching_order(writable_library, samples):
    writable_library.teach("Tom", samples / "chelsea.png", is_a="dog")
    writable_library.teach("Blip", samples / "coins.png", is_a="dog")
    assert not writable_library.teach("tabby cat face", is_a="Blip").pictures
    writable_library.unteach("Tom")
    assert get_hit_stems(writable_library.search(where="dog")) == {"coins"}
    writable_library.teach("Blip", samples / "coins.png", is_a="cat")
    assert get_hit_stems(writable_library.search(where="tabby cat face")) == {"chelsea"}


def test_new_custom_concept_is_pending_for_another_detector(writable_library, samples):
    other_library = Library(writable_library.path, detector=PatchDetector())
    assert other_library.status().unexamined == 18
    other_library.index()
    writable_library.teach("Blip", samples / "coins.png")
    assert other_library.search(where="not blip").pending == 18
    other_library.index()
    assert get_hit_stems(other_library.search(where="blip")) == {"coins"}


def test_invalid_teach_request_is_rejected_and_changes_nothing(writable_library, samples):
    writable_library.teach("blip", samples / "coins.png")
    writable_library.teach("blop", samples / "coins.png", is_a="blip")
    for name, is_a, message in [
        ("?!", None, "a few words"),
        ("blip#", None, "cannot be told from"),
        (str(samples / "coins.png"), None, "name first"),
        ("blap", "dgo", "Did you mean dog"),
        ("blip", "blop", "cannot be its parent"),
    ]:
        with pytest.raises(InputError, match=message):
            writable_library.teach(name, is_a=is_a)
    with pytest.raises(InputError, match="was not taught"):
        writable_library.unteach("dog")
    writable_library.unteach("blip")
    assert writable_library.status().taught == ("blop",)
    assert get_hit_stems(writable_library.search(where="blop")) == {"coins"}


def test_new_tagging_version_retags_without_reading_pictures(writable_library, monkeypatch):
    before = writable_library.search(where="vehicle or not person", limit=None)
    stages = set()
    monkeypatch.setattr("semblant.concepts.tagging._TAGGING_ALGORITHM_VERSION", "newer")
    report = Library(writable_library.path, progress=lambda step: stages.add(step.stage)).index()
    assert stages == {"Scanning", "Tagging"}
    assert report.examined == 0
    assert writable_library.search(where="vehicle or not person", limit=None) == before


def test_duplicates_groups_identical_and_edited_copies(samples, tmp_path):
    directory = shutil.copytree(samples, tmp_path / "photos")
    shutil.copy(directory / "coins.png", directory / "coins again.png")
    (directory / "link.png").symlink_to(directory / "moon.png")
    with Image.open(directory / "coffee.png") as coffee:
        coffee.resize((300, 200)).save(directory / "small.jpg", quality=50)
        coffee.crop((30, 20, 580, 400)).save(directory / "cropped.png")
    lib = Library(tmp_path / "library")
    lib.index(directory, objects=False, text=False)
    assert [
        ([path.stem for path in group.paths], group.identical) for group in lib.duplicates()
    ] == [
        (["coffee", "cropped", "small"], False),
        (["coins", "coins again"], True),
    ]


def test_bundled_prompts_match_the_vocabulary():
    expected_prompts = [(concept.name, concept.prompt) for concept in Taxonomy() if concept.prompt]
    with np.load(get_calibration_path(SiglipEncoder.space, ".npz")) as saved:
        assert list(zip(saved["names"], saved["prompts"], strict=True)) == expected_prompts
