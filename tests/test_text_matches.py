"""The cut-off, the probability and the attributes of a search by words, with the real model."""

import pytest
from support import get_hit_names

from semblant import Library

MOTORCYCLES = {"motorcycle_left.png", "motorcycle_right.png"}


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("a cup on a table", {"coffee.png"}),
        ("a brick wall", {"brick.png"}),
        ("at night", {"rocket.jpg"}),
        ("kangaroo", set()),
        ("beach", set()),
    ],
)
def test_the_cutoff_keeps_exactly_the_matches(real, text, expected_names):
    assert set(get_hit_names(real.search(text))) == expected_names


def test_a_sentence_has_a_lower_cutoff_than_a_word(real):
    sentence = "a man looks through a video camera on a tripod in the street"

    (hit,) = real.search(sentence)

    assert hit.path.name == "camera.png"
    assert hit.probability < 0.27


def test_a_broad_word_matches_pictures_of_different_subjects(real):
    names = set(get_hit_names(real.search("outdoors")))

    assert names >= {"camera.png", "grass.png", "rocket.jpg"}
    assert names.isdisjoint({"coffee.png", "page.png", "chelsea.png"})


@pytest.mark.parametrize(
    ("red_text", "blue_text"),
    [
        ("red motorcycle", "blue motorcycle"),
        ("ein rotes Motorrad", "ein blaues Motorrad"),
        ("красный мотоцикл", "синий мотоцикл"),
    ],
)
def test_a_thing_matches_only_its_own_colour(real, red_text, blue_text):
    assert set(get_hit_names(real.search(red_text))) == MOTORCYCLES
    assert not real.search(blue_text)


def test_a_colour_is_not_read_as_a_fruit(real):
    (hit,) = real.search("orange spacesuit")

    assert hit.path.name == "astronaut.png"
    assert "orange" not in [concept.label for concept in hit.evidence[0].concepts]


def test_probabilities_separate_the_match_from_the_other_pictures(real):
    match, *others = real.search("a cup of coffee", cutoff=False, limit=None)

    assert match.probability > 0.8
    assert max(hit.probability for hit in others) < 0.2


def test_a_condition_has_the_probability_of_its_concept(real):
    (hit,) = real.search(where="cat")

    assert hit.probability == pytest.approx(hit.concepts["cat"], abs=1e-3)


def test_a_picture_that_fails_a_negation_is_improbable_without_the_cutoff(real):
    def get_cat_probability(text):
        hits = real.search(text, cutoff=False, limit=None)
        return next(hit.probability for hit in hits if "cat" in hit.concepts)

    assert get_cat_probability("animal") > 0.8
    assert get_cat_probability("animal without a cat") < 0.2


def test_feedback_gives_no_probability(real, samples):
    hits = real.search(relevant=[samples / "grass.png"])

    assert {hit.probability for hit in hits} == {None}


def test_a_score_does_not_depend_on_the_other_pictures(real, samples, tmp_path):
    text = "a man looks through a camera on a tripod"
    (tmp_path / "one").mkdir()
    (tmp_path / "one/camera.png").write_bytes((samples / "camera.png").read_bytes())
    with Library(tmp_path / "library") as library:
        library.index(tmp_path / "one")
        (hit,) = library.search(text)

    expected = real.search(text)[0]
    assert hit.score == pytest.approx(expected.score, abs=1e-4)
    assert hit.probability == pytest.approx(expected.probability, abs=1e-2)
