"""Detect the language of a text, and find its phrases in the lexicon of other languages.

A value of the lexicon lists `language:meaning` pairs, likeliest first. A meaning is the name of a
concept, or one of `ROLES`.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from semblant.ontology.vocabulary import WordSpan, split_words
from semblant.ontology.word_tables import (
    ENGLISH_FILE_NAME,
    HOMOGRAPH,
    find_line_remainder,
    get_table_value,
    is_dictionary_word,
)

LEXICON_FILE_NAME = "lexicon.tsv"
ENGLISH = "en"
# "not-after" follows what it negates. "other" only helps to detect the language and to segment.
ROLES = frozenset({"and", "or", "not", "not-after", "stop", "other"})

_NON_LATIN_LANGUAGES = ("ru", "ja", "zh")
# Nouns that are colours when they directly follow another noun: "voiture rose".
_COLOUR_CONCEPTS = frozenset({"orange.n.01", "rose.n.01"})
_SCRIPT_RANGES = {
    "hiragana": ("\u3041", "\u309f"),
    "katakana": ("\u30a1", "\u30ff"),
    "han": ("\u3400", "\u9fff"),
}


class ForeignPhrase(NamedTuple):
    """A phrase of the lexicon, and the range of its words in `split_words(text)`."""

    meaning: str
    start: int
    end: int  # exclusive


class TextAnalysis(NamedTuple):
    """The language of a text, and its phrases that are not English, in order."""

    language: str
    phrases: tuple[ForeignPhrase, ...]


# The meaning in each language, for each exclusive end index of a phrase.
_Matches = dict[int, dict[str, str]]


@lru_cache(maxsize=16)
def analyze_text(text: str) -> TextAnalysis:
    """Return the language that knows the most words of `text`, and its phrases in that language.

    English wins a tie. Phrases in a non-Latin script are found in a text of any language.
    """
    words = split_words(text)
    letter_words = [word.text for word in words if not word.text.isdigit()]
    english_count = sum(map(is_dictionary_word, letter_words))
    if len(letter_words) == 1 and get_table_value(ENGLISH_FILE_NAME, *letter_words) == HOMOGRAPH:
        english_count = 0
    if english_count == len(letter_words):
        return TextAnalysis(ENGLISH, ())
    matches = [_find_matches(words, start) for start in range(len(words))]
    word_counts = Counter({ENGLISH: english_count})
    for language in dict.fromkeys(_iterate_languages(matches)):
        phrases = _segment_words(matches, (language,))
        word_counts[language] = sum(phrase.end - phrase.start for phrase in phrases)
    language = max(word_counts, key=word_counts.__getitem__)
    phrases = _segment_words(matches, (language, *_NON_LATIN_LANGUAGES))
    return TextAnalysis(language, tuple(_reject_false_nouns(phrases, words)))


def get_meanings(words: Sequence[WordSpan]) -> dict[str, str]:
    """Return the meaning of the phrase `words` in each language that has it, likeliest first."""
    value = get_table_value(LEXICON_FILE_NAME, build_lexicon_key(words)) or ""
    return dict(re.findall(r"(\w+):(\S+)", value))


def build_lexicon_key(words: Sequence[WordSpan]) -> str:
    """Return the key of the phrase `words` in the lexicon: its words, joined by spaces."""
    return " ".join(word.text for word in words).replace("\u0451", "\u0435")  # Cyrillic io to ie


def _find_matches(words: Sequence[WordSpan], start: int) -> _Matches:
    """Return the meanings by language of each lexicon phrase that begins at `words[start]`.

    The keys are the phrases' exclusive end indexes, in ascending order.
    """
    matches = {}
    for end in range(start + 1, len(words) + 1):
        if meanings := get_meanings(words[start:end]):
            matches[end] = meanings
        longer_prefix = f"{build_lexicon_key(words[start:end])} "
        if find_line_remainder(LEXICON_FILE_NAME, longer_prefix) is None:
            break
    return matches


def _iterate_languages(matches: Sequence[_Matches]) -> Iterator[str]:
    """Yield the language of every meaning in `matches`, with repeats."""
    for meanings_by_end in matches:
        for meanings in meanings_by_end.values():
            yield from meanings


def _segment_words(matches: Sequence[_Matches], languages: Sequence[str]) -> list[ForeignPhrase]:
    """Return non-overlapping phrases in `languages`, taking the longest from left to right.

    `matches` has the result of `_find_matches` for each word. Unmatched words are skipped. Among
    phrases of one length, the earlier language takes precedence.
    """
    phrases = []
    start = 0
    while start < len(matches):
        candidates = (
            ForeignPhrase(meanings[language], start, end)
            for end, meanings in reversed(matches[start].items())
            for language in languages
            if language in meanings
        )
        if phrase := next(candidates, None):
            phrases.append(phrase)
        start = phrase.end if phrase else start + 1
    return phrases


def _reject_false_nouns(
    phrases: Sequence[ForeignPhrase], words: Sequence[WordSpan]
) -> Iterator[ForeignPhrase]:
    """Yield all `phrases`, with the meaning "other" for each that is no noun in its context.

    That is a noun used as a colour ("voiture rose"), or a part of a longer unspaced word.
    """
    phrases_by_word = {
        index: phrase for phrase in phrases for index in range(phrase.start, phrase.end)
    }
    for phrase in phrases:
        previous = phrases_by_word.get(phrase.start - 1)
        is_colour = (
            phrase.meaning in _COLOUR_CONCEPTS
            and previous is not None
            and previous.meaning not in ROLES
            and words[phrase.start].start == words[phrase.start - 1].end + 1
        )
        is_fragment = phrase.meaning not in ROLES and any(
            _is_joined_to_neighbor(phrase, words, edge, neighbor, phrases_by_word.get(neighbor))
            for edge, neighbor in ((phrase.start, phrase.start - 1), (phrase.end - 1, phrase.end))
            if 0 <= neighbor < len(words)
        )
        yield phrase._replace(meaning="other") if is_colour or is_fragment else phrase


def _is_joined_to_neighbor(
    phrase: ForeignPhrase,
    words: Sequence[WordSpan],
    edge_index: int,
    neighbor_index: int,
    neighbor_phrase: ForeignPhrase | None,
) -> bool:
    """Return whether the noun `phrase` may form an unlisted word with an adjacent character.

    `edge_index` is the first or last word of `phrase`, and `neighbor_index` the word beside it.
    """
    edge, neighbor = words[edge_index], words[neighbor_index]
    script = _get_unspaced_script(edge.text)
    is_adjacent = neighbor.start == edge.end or neighbor.end == edge.start
    if not script or not is_adjacent:
        return False
    is_single_character = phrase.end - phrase.start == 1
    if neighbor.text.isdigit():  # a date, as in 3月
        return phrase.meaning == "moon.n.01"
    if script != _get_unspaced_script(neighbor.text):
        return False
    if neighbor_phrase is None:
        return script != "han" or is_single_character
    is_single_neighbor = neighbor_phrase.end - neighbor_phrase.start == 1
    return is_single_character and is_single_neighbor and neighbor_phrase.meaning not in ROLES


def _get_unspaced_script(word: str) -> str | None:
    """Return "hiragana", "katakana" or "han" for the first character of `word`, or else None."""
    for script, (first, last) in _SCRIPT_RANGES.items():
        if first <= word[0] <= last:
            return script
    return None
