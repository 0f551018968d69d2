"""Extend the conditions of typed phrases to the pictures in which those phrases are printed."""

from collections.abc import Sequence
from dataclasses import replace

from semblant.common.text_folding import fold_text
from semblant.datatypes.hits import InterpretedPhrase
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME
from semblant.ocr.matching import list_required_chunks
from semblant.ocr.quotations import Quotations, find_quotations
from semblant.ocr.repository import TextRepository
from semblant.ocr.words import has_digit, split_index_words
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.understanding.field_names import format_field
from semblant.understanding.readings import join_alternatives, join_conditions, quote_value

_NAME_KINDS = ("person", "location", "identifier")


def include_picture_text(
    session: ReadSession, whole_text: str, phrases: Sequence[InterpretedPhrase], has_remainder: bool
) -> tuple[InterpretedPhrase, ...]:
    """Return `phrases`, whose required conditions also admit pictures by their text.

    A picture is admitted if it shows a phrase that is a name, a date and all other words, or
    `whole_text`, as a sign shows "no parking". A query of only dates, without `has_remainder`, is
    about when pictures were taken, unless it names a day.
    """
    has_only_dates = not has_remainder and all(phrase.kind == "date" for phrase in phrases)
    if has_only_dates and not _names_day(whole_text):
        return tuple(phrases)
    whole_text_condition = _create_condition(session, whole_text)

    def extend_phrase(phrase: InterpretedPhrase) -> InterpretedPhrase:
        if not phrase.is_required:
            return phrase
        own_condition = ""
        if phrase.kind in _NAME_KINDS:
            own_condition = _create_condition(session, phrase.phrase)
        elif phrase.kind == "date" and has_digit(phrase.phrase):
            other_words = map(" ".join, list_required_chunks(phrase.text_without))
            own_condition = _create_condition(session, phrase.phrase, *other_words)
        conditions = [phrase.condition, own_condition or whole_text_condition]
        return replace(phrase, condition=join_conditions("or", conditions))

    return tuple(map(extend_phrase, phrases))


def _names_day(date_text: str) -> bool:
    """Return whether `date_text` has three parts, like "12 March 2024" and "05/03/2021"."""
    words = split_index_words(date_text)
    return len(words) == 3 and sum(map(has_digit, words)) >= 2


@declare_library_fact(join_alternatives)
def _create_condition(session: ReadSession, *phrases: str) -> str:
    """Return the condition for the pictures whose text has all `phrases`, or "" if none has."""
    repository = TextRepository(session.db, session.pictures.space_id)
    field = format_field(TEXT_ANALYZER_NAME, session.library_taxonomy)
    all_quotations = find_quotations(repository, phrases, session.searchable_mask)
    return join_conditions("and", (_format_quotations(field, each) for each in all_quotations))


def _format_quotations(field: str, quotations: Quotations) -> str:
    """Return the condition that `field` has one of `quotations`."""
    phrase, texts, is_complete = quotations
    if not is_complete:
        if has_digit(phrase):  # not for a word, because "chrome" contains "Rome"
            return f"{field} contains {quote_value(phrase)}"
        texts = [fold_text(phrase), *texts]
    return join_conditions("or", [f"{field} = {quote_value(text)}" for text in texts])
