"""Recognize a text that is only a personal name or nonsense, which the encoder cannot match."""

from typing import Literal

import numpy as np

from semblant.common.arrays import Floats
from semblant.common.text_folding import fold_text
from semblant.encoding import Space
from semblant.ontology.lexicon import analyze_text
from semblant.ontology.personal_names import (
    TITLES,
    find_personal_names,
    get_name_kind,
    is_given_name,
)
from semblant.ontology.taxonomy import Taxonomy
from semblant.ontology.vocabulary import split_search_terms, split_words
from semblant.ontology.word_tables import GIVEN_NAME, is_dictionary_word
from semblant.ranking.calibration import get_calibration_path
from semblant.vision.encoder import EncodedText

TextKind = Literal["name", "nonsense"]

# The file has a row of weights for each kind, after that for all other texts.
TEXT_KINDS_SUFFIX = "-text-kinds.npy"
TEXT_KINDS: tuple[TextKind, ...] = ("name", "nonsense")
# Above 0.5, because hiding true matches is worse than returning false positives.
MIN_KIND_PROBABILITY = 0.7

_EMBEDDING_SCALE = 10  # regularizes the embedding's weights less than those of the other features
_MAX_WORD_COUNT = 8
_FILLER_WORDS = frozenset("and with my of photo photos picture pictures pics".split())


def classify_text(
    text: str, encoded_text: EncodedText, space: Space, taxonomy: Taxonomy
) -> TextKind | None:
    """Return the kind of `text` if all of it is personal names or nonsense, or else None.

    With an uncalibrated `space`, only a name with a title or a filler word is recognized.
    """
    typed_words = [text[word.start : word.end] for word in split_words(text)]
    if len(typed_words) > _MAX_WORD_COUNT:
        return None
    if any(word.lower() in _FILLER_WORDS or fold_text(word) in TITLES for word in typed_words):
        return "name" if _has_only_names(text, taxonomy) else None
    path = get_calibration_path(space, TEXT_KINDS_SUFFIX)
    if not is_candidate_text(text, taxonomy) or not path.exists():
        return None
    return predict_text_kind(text, np.load(path) @ compute_text_features(text, encoded_text))


def is_candidate_text(text: str, taxonomy: Taxonomy) -> bool:
    """Return whether `text` may be a personal name or nonsense, judging by word lists alone.

    It is False for a text with an ordinary word or a concept, or with only typing errors. Only a
    candidate is given to the model.
    """
    words = split_words(text)
    if not any(character.isalpha() for character in text):
        return False
    first_word = text[words[0].start : words[0].end]
    if is_given_name(first_word) and len(words) > 1 and text.istitle():
        return all(get_name_kind(word.text) or not is_dictionary_word(word.text) for word in words)
    unlisted_indexes = {index for index, word in enumerate(words) if not get_name_kind(word.text)}
    if taxonomy.find_mentions(text) or any(
        phrase.start in unlisted_indexes and len(words[phrase.start].text) > 1
        for phrase in analyze_text(text).phrases
    ):
        return False
    if is_given_name(first_word):
        return not any(is_dictionary_word(words[index].text) for index in unlisted_indexes)
    if any(len(word.text) > 1 and is_dictionary_word(word.text) for word in words):
        return False
    from semblant.ontology.typing_errors import list_corrections

    return not all(any(map(is_dictionary_word, list_corrections(word.text))) for word in words)


def compute_text_features(text: str, encoded_text: EncodedText) -> Floats:
    """Return the model's input: the embedding, facts about the words of `text`, and a 1."""
    name_kinds = [get_name_kind(term) for term in split_search_terms(text)]
    facts = [
        name_kinds[0] == GIVEN_NAME,
        all(name_kinds),
        len(name_kinds) > 1,
        min(encoded_text.length / len(text), 1),
        np.log(encoded_text.length),
        1,
    ]
    return np.hstack([encoded_text.vector * _EMBEDDING_SCALE, facts], dtype=np.float32)


def predict_text_kind(text: str, logits: Floats) -> TextKind | None:
    """Return the kind that the model's `logits` give `text`, or None if that is uncertain.

    `logits` are those of ordinary text, a name and nonsense, in that order.
    """
    exponentials = np.exp(logits - logits.max())
    kind_probabilities = exponentials[1:] / exponentials.sum()
    if kind_probabilities.sum() < MIN_KIND_PROBABILITY:
        return None
    if fold_text(text).isascii():
        return TEXT_KINDS[int(kind_probabilities.argmax())]
    # The model has seen few words of other scripts, so only a listed name is certain.
    return "name" if get_name_kind(split_search_terms(text)[0]) else None


def _has_only_names(text: str, taxonomy: Taxonomy) -> bool:
    """Return whether `text` has a name, and every other word of it is a filler word."""
    spans = find_personal_names(text, taxonomy)
    return bool(spans) and all(
        word.text in _FILLER_WORDS or any(start <= word.start < end for start, end in spans)
        for word in split_words(text)
    )
