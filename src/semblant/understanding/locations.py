"""Write conditions for the names of towns, regions and countries."""

from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.storage.search_names import has_location_names
from semblant.understanding.readings import Effect, quote_value
from semblant.understanding.typed_text import TypedText

# Even after "in", these are more often what a picture shows than a city.
_MISLEADING_NAMES = frozenset("bath batman commerce man orange reading salt surprise van".split())
# In a longer text, a location that no picture has stays words, because it may be only a detail.
_MAX_OTHER_WORDS_FOR_UNKNOWN = 4


@declare_library_fact(any)
def _has_locations(session: ReadSession) -> bool:
    return session.get_cached(_query_has_locations)


def _query_has_locations(session: ReadSession) -> bool:
    return has_location_names(session.db)


def read_location(
    text: TypedText, start: int, end: int, session: ReadSession, is_ordinary: bool
) -> tuple[str, Effect] | None:
    """Return the condition and the effect of a range of words, if it names a location.

    `is_ordinary` tells whether the words also have an everyday meaning. A well-known location that
    no picture has gets a condition too, so that it matches nothing. `text` may get a note.
    """
    phrase = text.get_source(start, end)
    if not _has_locations(session):
        has_locative = text.find_phrase_start(start, "locative") is not None
        if has_locative and not text.notes and _is_certain_location(text, start, end, is_ordinary):
            text.notes.append(_describe_missing_locations(phrase, session))
        return None
    from semblant.session.locations import find_location

    match = find_location(session, phrase)
    # "Tower of London" and "flag of Japan" can be seen anywhere, or without a position.
    follows_of = text.get_word(start - 1) == "of" and start - 2 in text.list_content_indexes()
    if follows_of or text.is_inside_famous_name(start, end):
        return (_format_condition(match.name, session), Effect.ALTERNATIVE) if match else None
    is_certain = _is_certain_location(text, start, end, is_ordinary)
    if not match:
        if not is_certain or _is_personal_name(text, start, end):
            return None
        if text.count_content_words(start, end) > _MAX_OTHER_WORDS_FOR_UNKNOWN:
            text.notes.append(f'No picture is from "{phrase}", so it was searched for as words.')
            return None
        return _format_condition(phrase, session), Effect.FILTER
    is_name = text.is_capitalized(start) and not text.precedes_noun(end)
    is_foreign_name = text.language != "en" and match.is_prominent and not text.get_mention(start)
    is_unambiguous = not is_ordinary and not is_attribute(text, start, end)
    if is_certain or is_name or is_foreign_name or is_unambiguous:
        return _format_condition(match.name, session), Effect.FILTER
    is_lower_case = phrase.islower()
    if is_lower_case and not match.is_prominent and text.get_mention(start):
        return None  # a village named Bear
    return _format_condition(match.name, session), Effect.ALTERNATIVE


def _describe_missing_locations(phrase: str, session: ReadSession) -> str:
    """Return the note on `phrase` for a library without locations, which may await its upgrade."""
    from semblant.storage.rereading import has_outdated_pictures

    outcome = f'"{phrase}" was searched for as words.'
    if has_outdated_pictures(session.db):
        return f"Locations have not been read yet, so {outcome} To read them: semblant index"
    return f"No picture has a location, so {outcome}"


def is_attribute(text: TypedText, start: int, end: int) -> bool:
    """Return whether a location may be the kind of a thing, as in "new york pizza"."""
    has_locative = text.find_phrase_start(start, "locative") is not None
    is_before_thing = text.precedes_noun(end) and text.is_visual_word(end)
    return is_before_thing and not has_locative and not text.match_phrase(end, "journey")


def _is_personal_name(text: TypedText, start: int, end: int) -> bool:
    """Return whether a range is likelier a person than a city: "Mary", but not "in Mary"."""
    from semblant.ontology.personal_names import find_personal_names

    has_locative = text.find_phrase_start(start, "locative") is not None
    name_offsets = find_personal_names(text.text, text.taxonomy)
    return not has_locative and text.get_offsets(start, end) in name_offsets


def _format_condition(name: str, session: ReadSession) -> str:
    from semblant.understanding.field_names import format_field

    return f"{format_field('location', session.library_taxonomy)} = {quote_value(name)}"


def _is_certain_location(text: TypedText, start: int, end: int, is_ordinary: bool) -> bool:
    """Return whether a range is a well-known location that is not an attribute of a noun."""
    from semblant.locations.names import is_well_known_location

    if text.precedes_noun(end) or not is_well_known_location(text.get_source(start, end)):
        return False
    is_misleading = " ".join(text.words[start:end]) in _MISLEADING_NAMES
    if not (is_ordinary or is_misleading):
        return True
    if text.find_phrase_start(start, "locative") is None:
        return False
    return text.is_capitalized(start) or (text.words[start - 1] == "in" and not is_misleading)
