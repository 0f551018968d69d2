"""Find the spellings under which OCR may have stored a word of a query.

A spelling that is a word in its own right is never taken for an error: "beech" is not "beach", and
"orange" does not contain "range".
"""

from collections.abc import Iterator
from string import ascii_lowercase, digits

from semblant.ocr.repository import TextRepository
from semblant.ocr.words import has_digit
from semblant.ontology.word_tables import (
    ENGLISH_FILE_NAME,
    NAMES_FILE_NAME,
    get_table_value,
    is_dictionary_word,
)

_CONFUSABLE_GROUPS = (
    ("0", "o"),
    ("1", "i", "l"),
    ("2", "z"),
    ("5", "s"),
    ("8", "b"),
    ("m", "rn"),
    ("w", "vv"),
)
_MIN_LENGTH = 4  # of a word that has other spellings
_MAX_LENGTH = 40
_MIN_LENGTH_FOR_ANY_EDIT = 6
_MIN_LENGTH_WITHIN_ANY_WORD = 6
_MIN_LENGTH_AT_EDGE = 5  # a shorter word must be joined to a word or a number
_MIN_JOINED_WORD_LENGTH = 3
_MAX_CONTAINING_WORDS = 500
_MIN_SINGULAR_LENGTH = 6  # "news" and "shorts" are no plurals of "new" and "short"
_MIN_CODE_LENGTH = 6  # longer than "1950s" or "1080p"
_CODE_GROUP_LENGTHS = 4, 5  # as in an IBAN and a product key


def find_inexact_spellings(repository: TextRepository, word: str) -> list[str]:
    """Return what may be `word` in the index: misread, joined, split, or in the other number.

    A spelling is index words, joined by spaces.
    """
    if not _MIN_LENGTH <= len(word) <= _MAX_LENGTH:
        return []
    confusions = set(_iterate_confusions(word))
    misreadings = confusions.union(*map(_iterate_confusions, confusions))
    # One other character makes a different code or number, and not an error.
    if len(word) >= _MIN_LENGTH_FOR_ANY_EDIT and not has_digit(word):
        misreadings.update(_iterate_edits(word))
    joined_words = [
        other
        for other in repository.find_containing_words(word, _MAX_CONTAINING_WORDS)
        if _is_joined_word(word, other)
    ]
    errors = [*repository.select_known_words(misreadings), *joined_words]
    spellings = [other for other in errors if not is_listed_word(other)]
    if is_dictionary_word(word):
        spellings += repository.select_known_words([f"{word}s"])
    singular = word.removesuffix("s")
    if len(singular) >= _MIN_SINGULAR_LENGTH and is_dictionary_word(singular):
        spellings += repository.select_known_words([singular])
    split_spellings = list(_iterate_splits(word)) if is_code(word) else []
    return sorted(set(spellings) - {word}) + split_spellings


def is_code(word: str) -> bool:
    """Return whether `word` is long enough, and has enough digits, to identify a picture."""
    return _MIN_CODE_LENGTH <= len(word) <= _MAX_LENGTH and sum(map(str.isdecimal, word)) > 1


def is_listed_word(word: str) -> bool:
    """Return whether `word` is an English word, a proper noun or a personal name."""
    return any(get_table_value(table, word) for table in (ENGLISH_FILE_NAME, NAMES_FILE_NAME))


def _iterate_splits(code: str) -> Iterator[str]:
    """Yield `code` as it is printed in groups, and with one space that OCR has inserted."""
    for length in _CODE_GROUP_LENGTHS:
        yield " ".join(code[start : start + length] for start in range(0, len(code), length))
    for index in range(1, len(code)):
        yield f"{code[:index]} {code[index:]}"


def _iterate_confusions(word: str) -> Iterator[str]:
    """Yield `word` with one character, or a pair such as "rn", replaced by one of similar shape."""
    for group in _CONFUSABLE_GROUPS:
        for source in group:
            for index in range(len(word)):
                if word.startswith(source, index):
                    yield from (
                        word[:index] + replacement + word[index + len(source) :]
                        for replacement in group
                    )


def _iterate_edits(word: str) -> Iterator[str]:
    """Yield `word` with one character deleted, inserted or replaced."""
    for index in range(len(word) + 1):
        head, tail = word[:index], word[index:]
        yield head + tail[1:]
        for character in ascii_lowercase + digits:
            yield head + character + tail
            yield head + character + tail[1:]


def _is_joined_word(word: str, longer_word: str) -> bool:
    """Return whether `longer_word`, which contains `word`, may be that with its spaces lost."""
    head, _, tail = longer_word.partition(word)
    if word.isdecimal() and len(word) < _MIN_LENGTH_WITHIN_ANY_WORD:
        return not has_digit(head[-1:] + tail[:1])
    is_at_edge = not (head and tail) and len(head + tail) >= _MIN_JOINED_WORD_LENGTH
    if is_at_edge and len(word) >= _MIN_LENGTH_AT_EDGE:
        return True
    return len(word) >= _MIN_LENGTH_WITHIN_ANY_WORD or all(
        not part
        or part.isdecimal()
        or (len(part) >= _MIN_JOINED_WORD_LENGTH and is_listed_word(part))
        for part in (head, tail)
    )
