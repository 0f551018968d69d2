"""Read the phrases that the pixels decide: "black and white", "in colour" and "blurry"."""

from collections.abc import Iterator

from semblant.datatypes.metadata import COLOUR_NAMES
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.storage.search_names import has_pixel_statistics
from semblant.understanding.field_names import format_field
from semblant.understanding.negation import find_negation_start
from semblant.understanding.readings import Effect, Reading
from semblant.understanding.typed_text import TypedText

MIN_SHARPNESS = 33  # a picture below it is blurred

# The field of each value of the role "appearance", its test, and the test if it is negated.
_TESTS_BY_VALUE = {
    "monochrome": ("monochrome", "= yes", "= no"),
    "black and white": ("monochrome", "= yes", "= no"),
    "in colour": ("monochrome", "= no", "= yes"),
    "colour": ("monochrome", "= no", "= yes"),
    "blurred": ("sharpness", f"< {MIN_SHARPNESS}", f">= {MIN_SHARPNESS}"),
    "sharp": ("sharpness", f">= {MIN_SHARPNESS}", f"< {MIN_SHARPNESS}"),
}


def read_appearance(text: TypedText, session: ReadSession) -> Iterator[Reading]:
    """Yield a reading for each phrase about the picture itself, and claim those that filter.

    Until a library has been measured, the encoder judges these phrases.
    """
    next_index = 0
    for start in range(len(text)):
        match = text.match_phrase(start, "appearance")
        if not match or start < next_index:
            continue
        value, next_index = match
        negation_start = find_negation_start(text, start)
        if not _describes_picture(text, value, start, match.end, negation_start):
            continue
        if not _is_measured(session):
            return
        field, test, negated_test = _TESTS_BY_VALUE[value]
        field = format_field(field, session.library_taxonomy)
        if negation_start is not None:
            condition = f"{field} {negated_test}"
            reading = Reading(negation_start, match.end, "appearance", condition, Effect.CONSTRAINT)
        else:
            # The encoder also finds a blurred subject in a picture that is otherwise sharp.
            effect = Effect.ALTERNATIVE if value == "blurred" else Effect.CONSTRAINT
            reading = Reading(start, match.end, "appearance", f"{field} {test}", effect)
        if reading.effect is Effect.CONSTRAINT:
            text.claim_words(reading.start, reading.end)
        yield reading


@declare_library_fact(any)
def _is_measured(session: ReadSession) -> bool:
    return session.get_cached(_has_pixel_statistics)


def _has_pixel_statistics(session: ReadSession) -> bool:
    return has_pixel_statistics(session.db)


def _describes_picture(
    text: TypedText, value: str, start: int, end: int, negation_start: int | None
) -> bool:
    """Return whether the phrase in a range is about the picture, and not about a thing in it."""
    next_index = text.skip_forward(end, "attribute particle")
    previous_end = text.skip_backward(start, "manner")
    if _is_next_to(text, previous_end, next_index, "picture noun"):
        return True
    if _is_next_to(text, previous_end, next_index, "part noun"):  # "blurry background"
        return False
    if value == "colour":
        return False
    if value in ("monochrome", "blurred"):
        return True
    if not text.count_content_words(start if negation_start is None else negation_start, end):
        return True
    is_set_apart = "," in text.get_separator(start) and text.count_content_words(0, end) == 0
    if is_set_apart or negation_start is not None:
        return not text.precedes_noun(end)
    if value == "sharp":
        return False
    if value == "black and white" and _is_next_to(text, start, next_index, "scene noun"):
        return True
    has_manner = value == "in colour" or previous_end < start
    is_clothing = text.find_phrase_start(previous_end, "clothing verb") is not None
    is_colour_name = text.get_word(start - 1) in COLOUR_NAMES  # "red in colour"
    return has_manner and not (is_clothing or is_colour_name or text.precedes_noun(end))


def _is_next_to(text: TypedText, previous_end: int, next_index: int, role: str) -> bool:
    """Return whether a noun of `role` follows the phrase, or precedes it while no noun follows."""
    if noun := text.match_phrase(next_index, role):
        if role == "scene noun":  # "street photography" and "street scene", but no "street sign"
            is_scene = text.match_phrase(noun.end, "picture noun", "scene noun")
            return bool(is_scene) or not text.precedes_noun(noun.end)
        return not text.match_phrase(noun.end, "frame noun")
    has_previous_noun = text.find_phrase_start(previous_end, role) is not None
    return has_previous_noun and not text.precedes_noun(next_index)
