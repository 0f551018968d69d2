"""Concepts are found by their names in other languages, in typed words and in conditions."""

import pytest
from support import get_hit_stems, open_fake_library, write_object_picture

from scripts.lexicon.__main__ import iterate_entries
from semblant.errors import InputError
from semblant.ontology.lexicon import get_meanings
from semblant.ontology.taxonomy import Concept, Taxonomy
from semblant.ontology.vocabulary import split_words


@pytest.fixture(scope="module")
def taxonomy():
    return Taxonomy()


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("languages")
    photos = directory / "photos"
    write_object_picture(photos / "dog.png", ("dog", 10, 10))
    write_object_picture(photos / "pets.png", ("dog", 10, 10), ("cat", 60, 10))
    write_object_picture(photos / "Tom und Jerry.png", ("car", 10, 10), ("car", 60, 10))
    library = open_fake_library(directory / "library")
    library.index(photos)
    return library


def list_mentioned_labels(taxonomy, text):
    return [concept.label for concept, _, _ in taxonomy.find_mentions(text)]


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        ("car", "voiture|Autos|coches|macchine|машинами|без машин|くるま|クルマ|汽车|汽車"),
        ("animal", "Tier|Tieren|animaux|animales|animali|animais|животных|動物|动物"),
        ("cat", "un chat|2 chats|Katzen|gatti|пять кошек|ねこがいない|一只猫|貓"),
        ("bear", "Bär|Baeren|ours|osos|медведей"),
        ("apple", "Äpfel|maçãs|maca|яблок"),
        ("toothbrush", "brosses à dents|brosse a dents|зубных щёток|зубной щеткой"),
        ("potato", "pommes de terre"),
        ("giraffe", "girafe|長頸鹿|キリン"),
    ],
)
def test_inflections_and_spellings_name_the_concept(taxonomy, label, spellings):
    for text in spellings.split("|"):
        assert list_mentioned_labels(taxonomy, text) == [label], text


@pytest.mark.parametrize(
    ("text", "expected_labels"),
    [
        ("a pain in the neck", []),
        ("a chat", []),
        ("four", []),
        ("for sale", []),
        ("tier cake", ["cake"]),
        ("Hut", ["hut"]),
        ("Mann mit Hut", ["hat"]),
        ("pie", ["pie"]),
        ("el pie", ["foot"]),
        ("un chien car il pleut", ["dog"]),
        ("voiture rose", ["car"]),
        ("un burro en la playa", ["donkey", "beach"]),
        ("pane e burro", ["bread", "butter"]),
        ("马来西亚", []),
        ("上海", []),
        ("パンク", []),
        ("3月", []),
    ],
)
def test_the_other_words_decide_a_collision(taxonomy, text, expected_labels):
    assert list_mentioned_labels(taxonomy, text) == expected_labels


def test_spans_hold_only_the_nouns(taxonomy):
    text = "没有人的海滩"

    assert [text[start:end] for _, start, end in taxonomy.find_mentions(text)] == ["人", "海滩"]


def test_content_words_exclude_foreign_stop_words(taxonomy):
    words = taxonomy.split_content_words("Foto von einem nassen Hund")

    assert [word.text for word in words] == ["nassen", "hund"]


def test_user_label_takes_precedence_over_a_foreign_name():
    taxonomy = Taxonomy([Concept("taught.luna", "Luna", (), None)])

    assert list_mentioned_labels(taxonomy, "Luna en la playa") == ["Luna", "beach"]


@pytest.mark.parametrize(
    ("text", "expected_labels"),
    [
        ("motercycle", ["motorcycle"]),
        ("red umbrelas", ["umbrella"]),
        ("elephnat", ["elephant"]),
        ("brocolli", ["broccoli"]),
        ("hoarse", []),
        ("Barry", []),
    ],
)
def test_typing_error_is_corrected_only_if_it_is_no_word(taxonomy, text, expected_labels):
    assert list_mentioned_labels(taxonomy, text) == expected_labels


@pytest.mark.parametrize(
    ("condition", "expected_stems"),
    [
        ("Hund and not Katze", {"dog"}),
        ("Hund und nicht Katze", {"dog"}),
        ("un chien sans chat", {"dog"}),
        ("собака без кошек", {"dog"}),
        ("猫のいない犬", {"dog"}),
        ("没有猫的狗", {"dog"}),
        ("犬と猫", {"pets"}),
        ("gato o coche", {"pets", "Tom und Jerry"}),
        ("Tiere >= 2 oder Fahrzeuge = 2", {"pets", "Tom und Jerry"}),
        ("le chien left of detected:猫", {"pets"}),
        ("name = Tom und Jerry", {"Tom und Jerry"}),
    ],
)
def test_condition_accepts_foreign_names_and_operators(library, condition, expected_stems):
    assert get_hit_stems(library.search(where=condition)) == expected_stems


@pytest.mark.parametrize("condition", ["sale", "dog and pain", "nicht", "Hund und", "Hund Katze"])
def test_english_word_or_incomplete_condition_is_an_error(library, condition):
    with pytest.raises(InputError, match="of the condition"):
        library.search(where=condition)


def test_shipped_lexicon_has_the_listed_words():
    for spelling, language, _ in list(iterate_entries())[::37]:
        assert language in get_meanings(split_words(spelling)), spelling


@pytest.mark.parametrize(
    ("condition", "english_condition"),
    [
        ("(Hund oder Auto) und Katze", "(dog or car) and cat"),
        ("(Hund oder Auto) ohne Katze", "(dog or car) and not cat"),
        ("(chien) et (chat ou voiture)", "dog and (cat or car)"),
        ("nicht (Katze oder Auto)", "not (cat or car)"),
        ('name = "pets" oder Auto', "name = pets or car"),
    ],
)
def test_foreign_operator_beside_a_bracket_or_a_quotation(library, condition, english_condition):
    expected_stems = get_hit_stems(library.search(where=english_condition))
    assert expected_stems
    assert get_hit_stems(library.search(where=condition)) == expected_stems


def test_foreign_operator_decides_the_language_of_an_english_homograph(library):
    assert [hit.path.stem for hit in library.search(where="cane e gatto")] == ["pets"]
    assert not library.search(where="cane and cat")
