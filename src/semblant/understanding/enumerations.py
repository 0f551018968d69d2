"""Read a bare list of things, such as "cats and dogs", which asks for any of them."""

from itertools import pairwise

import numpy as np

from semblant.datatypes.predictions import PRESENCE_THRESHOLD
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.understanding.readings import Effect, Reading, join_conditions
from semblant.understanding.typed_text import TypedText


def read_enumeration(text: TypedText, session: ReadSession) -> Reading | None:
    """Return the reading of the unclaimed words, if they are only concepts joined by "and".

    Singular nouns ask for one picture with all of them, so they are a list only if the library
    has each of them, and no picture has them all.
    """
    nouns = [mention for mention in text.mentions if text.is_unclaimed(mention.start, mention.end)]
    if len(nouns) < 2 or text.count_content_words() != len(nouns):
        return None
    for previous_noun, noun in pairwise(nouns):
        conjunction = text.match_phrase(previous_noun.end, "and")
        has_symbol = text.get_separator(previous_noun.end).strip() in (",", "&", "、")
        if noun.start != (conjunction.end if conjunction else previous_noun.end):
            return None
        if not (conjunction or has_symbol):
            return None
    are_plural = text.language == "en" and all(
        text.words[noun.end - 1].endswith("s") for noun in nouns
    )
    if not are_plural:
        concepts = [noun.concept.name for noun in nouns]
        has_each = all(_has_picture_with(session, concept) for concept in concepts)
        if not has_each or _has_picture_with(session, *concepts):
            return None
    from semblant.understanding.field_names import format_concept

    names = [format_concept(noun.concept, session.library_taxonomy) for noun in nouns]
    condition = join_conditions("or", names)
    return Reading(nouns[0].start, nouns[-1].end, "list", condition, Effect.ALTERNATIVE)


@declare_library_fact(any)
def _has_picture_with(session: ReadSession, *concepts: str) -> bool:
    masks = [session.get_confidences(concept) >= PRESENCE_THRESHOLD for concept in concepts]
    return bool(np.logical_and.reduce(masks).any())
