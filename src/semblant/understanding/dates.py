"""Read dates, and decide whether each means when a picture was taken."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from semblant.session.read_session import ReadSession
from semblant.understanding.readings import Effect, Reading, join_conditions
from semblant.understanding.typed_text import TypedText

if TYPE_CHECKING:
    from semblant.understanding.date_grammar import DateMatch

_DATE_ROLES = "month", "season", "holiday", "relative date", "time unit", "weekday", "decade"
_CENTURY_WORDS = "century", "centuries", "millennium", "siecle", "siglo", "secolo"
# An earlier year before a noun dates the subject, as in "1967 Mustang".
_FIRST_DIGITAL_YEAR = 1995
_MAX_OTHER_WORDS_FOR_HOLIDAY = 1
# In a library without dates, a longer text keeps its date as words.
_MAX_OTHER_WORDS_FOR_LOOKUP = 2


def read_dates(text: TypedText, session: ReadSession, cutoff: bool) -> Iterator[Reading]:
    """Yield a reading for each date or range of dates, and claim those that are certain.

    In a library without dates, a description keeps its date as words, and `text` gets a note.
    Without `cutoff`, any other word makes the text a description.
    """
    if not any(
        word[0].isdecimal() or word in _CENTURY_WORDS or text.match_phrase(index, *_DATE_ROLES)
        for index, word in enumerate(text.words)
    ):
        return
    from semblant.understanding.date_grammar import DateGrammar
    from semblant.understanding.years import list_years_taken

    grammar = DateGrammar(text, session)
    has_date_columns = _has_date_columns(session)
    index = 0
    while index < len(text):
        match = _match_catalogue_date(text, index) if has_date_columns else None
        match = match or grammar.match_date(index)
        effect = _choose_effect(text, index, match) if match else None
        if not match or not effect:
            index += 1
            continue
        other_word_count = text.count_content_words(index, match.end)
        is_description = other_word_count > (_MAX_OTHER_WORDS_FOR_LOOKUP if cutoff else 0)
        is_certain = effect is Effect.FILTER
        is_lookup = is_certain and not is_description
        if is_lookup or has_date_columns or list_years_taken(session):
            if is_certain:
                text.claim_words(index, match.end)
            conditions = [_format_fields(match.condition, session)]
            if is_certain:
                conditions += _list_other_conditions(text, index, match, session)
            if has_date_columns:
                from semblant.understanding.catalogue_columns import list_date_conditions

                conditions += list_date_conditions(session, match.condition)
            yield Reading(index, match.end, "date", join_conditions("or", conditions), effect)
        elif is_certain:
            phrase = text.get_source(index, match.end)
            text.notes.append(f'No picture has a date, so "{phrase}" was searched for as words.')
        index = match.end


def _has_date_columns(session: ReadSession) -> bool:
    if not session.library_taxonomy.user_concepts.field_kinds:
        return False
    from semblant.understanding.catalogue_columns import list_date_columns

    return bool(list_date_columns(session))


def _match_catalogue_date(text: TypedText, start: int) -> "DateMatch | None":
    from semblant.understanding.catalogue_dates import match_catalogue_date

    return match_catalogue_date(text, start)


def _format_fields(condition: str, session: ReadSession) -> str:
    """Return a `DateMatch.condition`, with names for its fields that no catalogue shadows."""
    from semblant.understanding.field_names import format_field

    library_taxonomy = session.library_taxonomy
    names = {key: format_field(key, library_taxonomy) for key in ("taken", "month")}
    return re.sub("taken|month", lambda match: names[match[0]], condition)


def _list_other_conditions(
    text: TypedText, start: int, match: "DateMatch", session: ReadSession
) -> list[str]:
    """Return conditions, some empty, for the people, paths and user's data that have a date."""
    from semblant.understanding import catalogue_columns, paths
    from semblant.understanding.people import create_person_condition
    from semblant.understanding.text_fields import create_text_condition

    words = text.words[start : match.end]
    if not any(map(str.isdecimal, words)):  # June is a name; a caption's "today" is no date
        return [create_person_condition(session, words)]
    phrase = text.get_source(start, match.end)
    directory_names = paths.find_directory_names(session, words)
    conditions = [
        *catalogue_columns.list_number_conditions(session, phrase),
        paths.create_directory_condition(session, words, directory_names),
        create_text_condition(session, phrase),
    ]
    # Often only its name dates a scan. File names are many, so they are not read for other years.
    if len(phrase) == 4 and match.first_year < _FIRST_DIGITAL_YEAR:
        conditions.append(paths.create_file_year_condition(session, phrase))
    return conditions


def _is_inside_code(text: TypedText, start: int, end: int) -> bool:
    """Return whether a range is joined to other words, as in DSC_2019 or 2019.45."""
    boundaries = [index for index in (start, end) if 0 < index < len(text)]
    return any(text.get_separator(index) in ("_", ".", "-", "/", ":") for index in boundaries)


def _choose_effect(text: TypedText, start: int, match: "DateMatch") -> Effect | None:
    """Return the effect of the date at `start`, or None if it is an ordinary word there."""
    end = match.end
    if _is_inside_code(text, start, end):
        return None
    if match.form == "explicit":
        return Effect.FILTER
    if text.is_inside_mention(start, end):
        return None
    other_word_count = text.count_content_words(start, end)
    previous_word = text.get_word(start - 1)
    has_preposition = text.find_phrase_start(text.skip_backward(start, "article"), "preposition")
    is_before_noun = text.precedes_noun(end)
    is_attribute = is_before_noun and (previous_word in ("a", "an") or has_preposition is None)
    if match.form == "holiday":  # "christmas" is also what a picture shows
        is_short = other_word_count <= _MAX_OTHER_WORDS_FOR_HOLIDAY
        return Effect.ALTERNATIVE if is_short and not is_attribute else None
    if match.form == "month":
        is_name = text.words[start] in ("april", "june") and not other_word_count
        if is_name or not text.match_phrase(start, "ambiguous month"):
            return Effect.ALTERNATIVE if is_attribute and start == 0 else Effect.FILTER
        if text.find_phrase_start(start, "locative", "date infix") is not None:
            is_month = not is_before_noun and previous_word not in ("the", "of", "to", "at")
            return Effect.FILTER if is_month else None
        return None if is_before_noun or previous_word in ("a", "the") else Effect.ALTERNATIVE
    if text.find_phrase_start(start, "label") is not None or text.match_phrase(
        end, "label", "unit"
    ):
        return None
    if is_attribute and previous_word in ("a", "an"):
        return None
    is_old = match.first_year < _FIRST_DIGITAL_YEAR
    if is_attribute and (is_old or match.form == "decade"):
        return Effect.ALTERNATIVE
    return Effect.FILTER
