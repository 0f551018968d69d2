"""List the words that a mistyped word may stand for."""

import re
from collections.abc import Iterator
from string import ascii_lowercase

from semblant.ontology.lexicon import LEXICON_FILE_NAME
from semblant.ontology.word_tables import ENGLISH_FILE_NAME, NAMES_FILE_NAME, get_table_value

# A short word is one edit from too many names and foreign words, so it allows fewer kinds of edit.
_MIN_LENGTH = 6
_MIN_LENGTH_FOR_ANY_EDIT = 7
_MAX_LENGTH = 20
_VOWELS = "aeiouy"


def list_corrections(word: str) -> set[str]:
    """Return the strings that are one common typing error from `word`. Most are not words.

    The set is empty unless `word` has 6 to 20 ASCII letters and is in none of the word tables.
    """
    if not (word.isascii() and word.isalpha() and _MIN_LENGTH <= len(word) <= _MAX_LENGTH):
        return set()
    tables = (ENGLISH_FILE_NAME, LEXICON_FILE_NAME, NAMES_FILE_NAME)
    if any(get_table_value(table, word) for table in tables):
        return set()
    return {*_iterate_edits(word), *_iterate_moved_doublings(word)}


def _iterate_edits(word: str) -> Iterator[str]:
    """Yield `word` with one letter doubled, removed, inserted, swapped or, if a vowel, replaced.

    No such edit changes the first letter or replaces the last, and a short word gets fewer kinds.
    One more result has "ph" for each "f".
    """
    yield word.replace("f", "ph")
    for index in range(1, len(word)):
        head, letter, tail = word[:index], word[index], word[index + 1 :]
        yield head + letter * 2 + tail
        if letter == head[-1]:
            yield head + tail
        if not tail:
            return
        yield head + tail[0] + letter + tail[1:]
        if len(word) >= _MIN_LENGTH_FOR_ANY_EDIT:
            yield head + tail
            yield from (head + omitted + letter + tail for omitted in ascii_lowercase)
            if letter in _VOWELS:
                yield from (head + vowel + tail for vowel in _VOWELS)


def _iterate_moved_doublings(word: str) -> Iterator[str]:
    """Yield `word` with another letter doubled instead, as "broccoli" for "brocolli"."""
    undoubled = re.sub(r"(.)\1", r"\1", word)
    if undoubled != word and len(word) >= _MIN_LENGTH_FOR_ANY_EDIT:
        for index in range(1, len(undoubled)):
            yield undoubled[: index + 1] + undoubled[index:]
