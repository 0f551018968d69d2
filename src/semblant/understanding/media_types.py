"""Read the phrases that ask for videos, or exclude them: "videos of dogs", "beach videos"."""

from collections.abc import Iterator

from semblant.session.read_session import ReadSession
from semblant.understanding.field_names import format_field
from semblant.understanding.negation import find_negation_start
from semblant.understanding.readings import Reading
from semblant.understanding.typed_text import TypedText


def read_media_type(text: TypedText, session: ReadSession) -> Iterator[Reading]:
    """Yield and claim the first video noun that is about the file, and not about its content."""
    for start in range(len(text)):
        match = text.match_phrase(start, "video noun")
        if not match or text.is_inside_mention(start, match.end):
            continue
        end = match.end
        negation_start = find_negation_start(text, start)
        is_attribute = match.value != "never an attribute" and text.precedes_noun(end)
        if is_attribute or (negation_start is None and _is_object_of_verb(text, start)):
            continue
        field = format_field("type", session.library_taxonomy)
        if negation_start is None:
            start = text.skip_backward(start, "article")
            reading = Reading(start, end, "type", f"{field} = video")
        else:
            reading = Reading(negation_start, end, "type", f"{field} = picture")
        if not _is_listed_with_pictures(text, start, end):
            text.claim_words(reading.start, reading.end)
            yield reading
        return


def _is_object_of_verb(text: TypedText, start: int) -> bool:
    """Return whether a verb such as "watching" precedes the noun at `start`."""
    return text.find_phrase_start(text.skip_backward(start, "article"), "video verb") is not None


def _is_listed_with_pictures(text: TypedText, start: int, end: int) -> bool:
    """Return whether the range is part of "photos and videos" or of "videos or pictures"."""
    previous_end = text.skip_backward(start, "and", "or")
    next_start = text.skip_forward(end, "and", "or")
    if previous_end < start and text.find_phrase_start(previous_end, "picture noun") is not None:
        return True
    return next_start > end and text.match_phrase(next_start, "picture noun") is not None
