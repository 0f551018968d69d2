"""Read the names of a library's people, and write conditions for them."""

import re
from collections.abc import Sequence

from semblant.session.read_session import ReadSession
from semblant.understanding.readings import Effect, Reading, join_conditions, quote_value
from semblant.understanding.typed_text import TypedText

_MAX_LISTED_NAMES = 5  # more are selected by the words that they share
_POSITION_PATTERN = (
    "(is |standing |sitting )?((to|on) the )?"
    "((?P<operator>left of|right of|above|below)|next to|beside)"
)


def read_person(
    text: TypedText, start: int, end: int, session: ReadSession
) -> tuple[str, Effect] | None:
    """Return the condition and the effect of a range of words, if it names a person."""
    names = _find_names(session, text.words[start:end])
    if not names or text.is_inside_famous_name(start, end):
        return None
    is_name = (
        text.is_capitalized(start)
        or end - start > 1
        or not text.is_ordinary_phrase(start, end)
        or _is_used_as_first_name(text, start, names)
    )
    condition = create_person_condition(session, text.words[start:end])
    return condition, Effect.FILTER if is_name else Effect.ALTERNATIVE


def read_position(
    text: TypedText, first: Reading, second: Reading, session: ReadSession
) -> Reading | None:
    """Return and claim one reading for two successive people with their position between them.

    "Anna next to Tom" asks only for both.
    """
    if first.kind != "person" or second.kind != "person":
        return None
    from semblant.filters.people import resolve_name

    match = re.fullmatch(_POSITION_PATTERN, " ".join(text.words[first.end : second.start]))
    names = [text.get_source(each.start, each.end) for each in (first, second)]
    if not match or not all(resolve_name(name, session.library_taxonomy) for name in names):
        return None
    text.claim_words(first.start, second.end)
    condition = f" {match['operator'] or 'and'} ".join(map(quote_value, names))
    return Reading(first.start, second.end, "person", condition)


def create_person_condition(session: ReadSession, words: Sequence[str]) -> str:
    """Return the condition for the people whose name has the folded `words`, or "" for none."""
    names = _find_names(session, words)
    if len(names) > _MAX_LISTED_NAMES and names != _find_names(session, words[1:]):
        names = [" ".join(words)]  # unless the first word is a title
    return format_person_condition(session, names)


def format_person_condition(session: ReadSession, names: Sequence[str]) -> str:
    """Return the condition for the pictures that have one of `names`, or "" without any."""
    if not names:
        return ""
    from semblant.understanding.field_names import format_field

    field = format_field("people", session.library_taxonomy)
    return join_conditions("or", (f"{field} = {quote_value(name)}" for name in names))


def _find_names(session: ReadSession, words: Sequence[str]) -> list[str]:
    """Return the names that have `words`. A title is optional: "uncle tom" finds Tom."""
    if not session.person_names:
        return []
    from semblant.filters.people import find_person_names

    library_taxonomy = session.library_taxonomy
    names = find_person_names(words, library_taxonomy)
    if not names and (untitled_names := find_person_names(words[1:], library_taxonomy)):
        from semblant.ontology.personal_names import TITLES

        return untitled_names if words[0] in TITLES else []
    return names


def _is_used_as_first_name(text: TypedText, index: int, names: Sequence[str]) -> bool:
    """Return whether an ordinary word that starts one of `names` is meant as that: "max and tom".

    "a bill", "question mark" and "max speed" are not, nor is a word for something visible.
    """
    from semblant.filters.people import split_name
    from semblant.ontology.personal_names import TITLES, is_given_name

    word = text.words[index]
    if text.is_visual_word(index) or all(split_name(name)[0] != word for name in names):
        return False
    source = text.get_source(index, index + 1)
    if text.get_word(index - 1) in ("a", "an", "the"):
        return False
    if is_given_name(source):
        return True
    is_in_compound = index - 1 in text.list_content_indexes() or text.precedes_noun(index + 1)
    return not is_in_compound and (is_given_name(source.title()) or word in TITLES)
