"""Read personal names that no picture is tagged with. The encoder would match them to strangers."""

from collections.abc import Iterator

from semblant.session.read_session import ReadSession
from semblant.understanding.people import format_person_condition
from semblant.understanding.readings import Reading
from semblant.understanding.typed_text import TypedText

_MAX_OTHER_WORDS = 3  # a longer text describes a picture well enough without the name


def read_unknown_people(text: TypedText, session: ReadSession, cutoff: bool) -> Iterator[Reading]:
    """Yield a reading for each unclaimed personal name, and claim it.

    A name before a noun is part of what a picture shows: "Harry Potter book". Without `cutoff`, a
    name is read only if a caption or other text of the user has it.
    """
    if all(map(text.is_visual_word, text.list_content_indexes())):
        return
    from semblant.ontology.personal_names import find_personal_names
    from semblant.understanding.text_fields import create_text_condition

    for offsets in find_personal_names(text.text, text.taxonomy):
        start, end = text.get_word_range(*offsets)
        if start >= end or not text.is_unclaimed(start, end) or text.precedes_noun(end):
            continue
        is_famous = text.match_phrase(start, "famous name") or text.is_inside_famous_name(
            start, end
        )
        if is_famous or text.count_content_words(start, end) > _MAX_OTHER_WORDS:
            continue
        name = text.get_source(start, end)
        if cutoff or create_text_condition(session, name):
            text.claim_words(start, end)
            yield Reading(start, end, "person", format_person_condition(session, [name]))
