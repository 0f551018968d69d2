"""Personal names and nonsense are told from the things that pictures show."""

import pytest

from semblant.ontology.personal_names import find_personal_names
from semblant.ontology.taxonomy import Taxonomy
from semblant.ranking.text_kinds import classify_text
from semblant.vision.siglip import SiglipEncoder


@pytest.fixture(scope="module")
def taxonomy():
    return Taxonomy()


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("Sarah at the beach", ["Sarah"]),
        ("emma johnson riding a horse", ["emma johnson"]),
        ("Uncle Dave and Priya", ["Uncle Dave", "Priya"]),
        ("Aunt Rose with a rose", ["Aunt Rose"]),
        ("Mark on a bench", ["Mark"]),
        ("Наташа на пляже", ["Наташа"]),
        ("a mark on a bench", []),
        ("grandma cooking", []),
        ("Tom and Jerry", []),
        ("Santa in a sleigh", []),
        ("San Diego at night", []),
        ("summer in the park", []),
        ("una rosa en la playa", []),
    ],
)
def test_names_are_found_inside_a_text(taxonomy, text, expected_names):
    assert [text[start:end] for start, end in find_personal_names(text, taxonomy)] == expected_names


@pytest.mark.parametrize(
    ("texts", "expected_kind"),
    [
        (
            "Sarah|Priya|Uncle Dave|Emma Johnson|Mei Ling|ahmed|Наташа|photos of Tom and Anna",
            "name",
        ),
        ("asdfghjkl|flurbnax grommel|j8k2#q9z", "nonsense"),
        ("Pikachu|Santa|Ferrari|Machu Picchu|Nutella|rose|Labrador|umbrela|voiture|夜景", None),
        ("Sarah at the beach|black and white|happy|2019|?!", None),
    ],
)
def test_whole_text_is_classified(real, taxonomy, texts, expected_kind):
    encoder = SiglipEncoder()

    for text in texts.split("|"):
        kind = classify_text(text, encoder.encode_text(text), encoder.space, taxonomy)
        assert kind == expected_kind, text
