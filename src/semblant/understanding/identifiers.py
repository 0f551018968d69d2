"""Read exact look-ups: a file name such as DSC_0042, or an accession number."""

import re
from collections.abc import Iterator

from semblant.media.extensions import has_picture_extension
from semblant.session.read_session import ReadSession
from semblant.understanding.paths import (
    create_directory_condition,
    create_file_name_condition,
    find_directory_names,
)
from semblant.understanding.readings import Reading, join_conditions, quote_value
from semblant.understanding.typed_text import TypedText

_MIN_DIGIT_COUNT = 4
_MAX_SPACED_WORDS = 4  # of an identifier that has spaces, such as "MS 1234"
# A measure, a decade or a model with a short number: 1080p, 1950s, 4x4, 747, A380, F-16.
_ORDINARY_PATTERN = (
    r"[\d.,]+[a-z]{1,4}|\d+x\d+|[a-z]*-?[1-9]\d{0,2}[a-z]?|\d\d?:\d\d[a-z]*|[1-9]\d{3}"
)


def read_identifiers(text: TypedText, session: ReadSession) -> Iterator[Reading]:
    """Yield a reading for each identifier, and claim it.

    Within other words, one that no picture has is left alone: "Boeing 737-800".
    """
    if "." not in text.text and not any(map(str.isdecimal, text.text)):
        return
    for start, end in _list_candidate_ranges(text):
        if start >= end or not text.is_unclaimed(start, end):
            continue
        source = text.get_source(start, end)
        is_whole_text = (start, end) == (0, len(text))
        condition = _create_condition(session, source, text.words[start:end])
        if not condition and is_whole_text and (_is_identifier(source) or source.isdecimal()):
            from semblant.understanding.field_names import format_field

            field = format_field("name", session.library_taxonomy)
            condition = f"{field} = {quote_value(source.replace('*', ' '))}"
        if condition:
            text.claim_words(start, end)
            yield Reading(start, end, "identifier", condition)


def _list_candidate_ranges(text: TypedText) -> list[tuple[int, int]]:
    """Return the ranges that may be identifiers: a whole short text, and the parts of any."""
    chunks = list(re.finditer(r"\S+", text.text))
    ranges = [text.get_word_range(*chunk.span()) for chunk in chunks if _is_identifier(chunk[0])]
    # Unlike "MS 12" and "IMG 0042", "747" and "formula 1" are what a picture shows.
    digit_count = sum(map(str.isdecimal, text.text))
    has_prefix = digit_count > 0 and len(chunks) > 1 and text.text.isupper()
    has_code_form = digit_count >= _MIN_DIGIT_COUNT or has_prefix
    is_code = has_code_form and len(chunks) <= _MAX_SPACED_WORDS and not text.mentions
    if is_code or has_picture_extension(text.text):
        ranges.insert(0, (0, len(text)))
    return ranges


def _is_identifier(chunk: str) -> bool:
    """Return whether `chunk` has the form of a code or a file name, and has no space."""
    chunk = chunk.lower().strip(".,;:!?()")
    if has_picture_extension(chunk):
        return True
    has_digits = sum(map(str.isdecimal, chunk)) >= _MIN_DIGIT_COUNT
    is_code = chunk.isascii() and " " not in chunk and (has_digits or re.search(r"_\d", chunk))
    return bool(is_code) and not re.fullmatch(_ORDINARY_PATTERN, chunk)


def _create_condition(session: ReadSession, source: str, words: list[str]) -> str:
    """Return the condition for the pictures that have the identifier `source`, or ""."""
    from semblant.understanding.catalogue_columns import list_number_conditions
    from semblant.understanding.text_fields import create_text_condition

    conditions = [
        create_file_name_condition(session, words),
        create_directory_condition(session, words, find_directory_names(session, words)),
        create_text_condition(session, source),
        *list_number_conditions(session, source),
    ]
    return join_conditions("or", conditions)
