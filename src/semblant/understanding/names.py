"""Read the names that a library has: people, locations, directories and files.

One phrase can be several of these, and an ordinary word too. Its condition is then their union.
A person's name alone is no path, because most pictures in "Wedding Anna & Tom" do not show Anna.
"""

from collections.abc import Iterator

from semblant.datatypes.hits import PhraseKind
from semblant.datatypes.metadata import COLOUR_NAMES
from semblant.session.read_session import ReadSession
from semblant.understanding.locations import is_attribute, read_location
from semblant.understanding.name_index import compile_word_pattern, split_tokens
from semblant.understanding.paths import (
    create_directory_condition,
    create_file_name_condition,
    find_directory_names,
)
from semblant.understanding.people import read_person
from semblant.understanding.readings import Effect, Reading, join_conditions
from semblant.understanding.typed_text import TypedText

_MAX_NAME_LENGTH = 6  # words; each ideograph or kana is one
_MIN_PATH_CHARACTERS = 3  # of a word in a script with spaces
# In a longer text, an ordinary word is only that.
_MAX_OTHER_WORDS_FOR_ALTERNATIVE = 3
# After one of these, the name of both a person and a town is the person's.
_COMPANION_PREPOSITIONS = ("with", "without", "mit", "ohne", "avec", "sans", "con", "com")


def read_names(text: TypedText, session: ReadSession) -> Iterator[Reading]:
    """Yield a reading for each name, longest first, and claim those that are certain."""
    for reading in _iterate_readings(text, session):
        if reading.effect is Effect.FILTER:
            text.claim_words(reading.start, reading.end)
            _note_omitted_directories(text, reading, session)
            yield reading
    # Whether a word is an alternative depends on how many others remain.
    read_indexes: set[int] = set()
    for reading in _iterate_readings(text, session):
        indexes = range(reading.start, reading.end)
        if read_indexes.isdisjoint(indexes) and _can_be_alternative(text, reading):
            read_indexes.update(indexes)
            yield reading._replace(effect=Effect.ALTERNATIVE)


def _iterate_readings(text: TypedText, session: ReadSession) -> Iterator[Reading]:
    """Yield the readings of all unclaimed ranges, longest first. They may overlap."""
    for start, end in text.iterate_ranges(_MAX_NAME_LENGTH):
        if not text.is_inside_mention(start, end) and (
            reading := _read_name(text, start, end, session)
        ):
            yield reading


def _read_name(text: TypedText, start: int, end: int, session: ReadSession) -> Reading | None:
    """Return the reading of a range as a person, a location and a path, or None if it is none."""
    is_ordinary = text.is_ordinary_phrase(start, end)
    matches = _match_tags(text, start, end, session)
    if list(matches) == ["person"] and matches["person"][1] is Effect.FILTER:
        condition = _create_event_condition(text, start, end, session)
    else:
        condition = _create_path_condition(text, start, end, session, is_ordinary, bool(matches))
    # A directory named "Paris & Rome" must not hide their other pictures. Each name finds it too.
    if condition and (matches or not _contains_tag(text, start, end, session)):
        is_optional = is_ordinary or ("location" in matches and is_attribute(text, start, end))
        matches["path"] = condition, Effect.ALTERNATIVE if is_optional else Effect.FILTER
    if not matches:
        return None
    conditions, effects = zip(*matches.values(), strict=True)
    effect = Effect.FILTER if Effect.FILTER in effects else Effect.ALTERNATIVE
    return Reading(start, end, next(iter(matches)), join_conditions("or", conditions), effect)


def _match_tags(
    text: TypedText, start: int, end: int, session: ReadSession
) -> dict[PhraseKind, tuple[str, Effect]]:
    """Return the condition and the effect of a range as a "person" and as a "location", if any."""
    is_ordinary = text.is_ordinary_phrase(start, end)
    matches: dict[PhraseKind, tuple[str, Effect]] = {}
    if person := read_person(text, start, end, session):
        matches["person"] = person
    if person and text.get_word(start - 1) in _COMPANION_PREPOSITIONS:
        return matches
    if location := read_location(text, start, end, session, is_ordinary):
        matches["location"] = location
        if text.get_word(start - 1) == "in":
            matches.pop("person", None)
    return matches


def _create_event_condition(text: TypedText, start: int, end: int, session: ReadSession) -> str:
    """Return the condition for the directories with a person's name and another typed word, or "".

    "Anna's wedding" finds all of "Wedding Anna & Tom".
    """
    words = text.words[start:end]
    other_words = [
        text.words[index]
        for index in text.list_content_indexes()
        if not start <= index < end and not read_person(text, index, index + 1, session)
    ]
    patterns = [compile_word_pattern(split_tokens([word])) for word in other_words]
    names = find_directory_names(session, words) if patterns else []
    names = [name for name in names if any(pattern.search(name) for pattern in patterns)]
    return create_directory_condition(session, words, names)


def _note_omitted_directories(text: TypedText, reading: Reading, session: ReadSession) -> None:
    """Add a note to `text` if it is only a person's name, and directories have that name too."""
    if reading.kind != "person" or text.count_content_words():
        return
    words = text.words[reading.start : reading.end]
    condition = create_directory_condition(session, words, find_directory_names(session, words)[:1])
    if condition and condition not in reading.condition:
        name = text.get_source(reading.start, reading.end)
        text.notes.append(
            f'"{name}" is a person. For the directory, use the condition: {condition}'
        )


def _contains_tag(text: TypedText, start: int, end: int, session: ReadSession) -> bool:
    """Return whether a part of a range is certainly a person or a location."""
    return any(
        effect is Effect.FILTER
        for first, last in text.iterate_ranges(end - start - 1)
        if start <= first and last <= end
        for _, effect in _match_tags(text, first, last, session).values()
    )


def _create_path_condition(
    text: TypedText, start: int, end: int, session: ReadSession, is_ordinary: bool, is_known: bool
) -> str:
    """Return the condition for the paths that have a range of words, or "".

    `is_known` tells whether the words are also the name of a person or a location.
    """
    words = text.words[start:end]
    source = text.get_source(start, end)
    min_length = _MIN_PATH_CHARACTERS if source.isascii() else 2
    if len(source) < min_length or source.isdecimal():
        return ""
    # A file named cat_lanzarote must not hide the other cats of Lanzarote.
    if not is_ordinary and any(map(text.is_visual_word, range(start, end))):
        return ""
    is_whole_text = not text.count_content_words(start, end)
    names = find_directory_names(session, words, include_universal=not (is_ordinary or is_known))
    if is_ordinary and not (is_known or is_whole_text or text.is_capitalized(start)):
        # "red car" has nothing to do with a directory named Red Sea.
        names = [name for name in names if _count_letters(name) <= _count_letters(source) + 1]
    conditions = [create_directory_condition(session, words, names)]
    # File names are many, so they are not read for words that the models can judge.
    if not is_ordinary or (is_whole_text and not _has_only_visual_words(text, start, end)):
        conditions.append(create_file_name_condition(session, words))
    return join_conditions("or", conditions)


def _count_letters(name: str) -> int:
    return sum(map(str.isalpha, name))


def _has_only_visual_words(text: TypedText, start: int, end: int) -> bool:
    return all(
        text.is_visual_word(index) or text.words[index] in COLOUR_NAMES
        for index in text.list_content_indexes()
        if start <= index < end
    )


def _can_be_alternative(text: TypedText, reading: Reading) -> bool:
    """Return whether ordinary words may be meant as a name, unlike "turkey sandwich"."""
    start, end = reading.start, reading.end
    if text.count_content_words(start, end) > _MAX_OTHER_WORDS_FOR_ALTERNATIVE:
        return False
    if not text.get_source(start, end).islower():
        return True
    if reading.kind == "location" and not text.is_ordinary_phrase(start, end):
        return True
    follows_adjective = start - 1 in text.list_content_indexes() and not text.get_mention(start - 1)
    return not (
        follows_adjective or text.precedes_noun(end) or text.get_word(start - 1) in ("a", "an")
    )
