"""Run the readers over a query's text, and combine their readings."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from semblant.datatypes.hits import InterpretedPhrase
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.understanding.counts import read_counts
from semblant.understanding.dates import read_dates
from semblant.understanding.enumerations import read_enumeration
from semblant.understanding.identifiers import read_identifiers
from semblant.understanding.names import read_names
from semblant.understanding.negation import find_negation_start, read_negations
from semblant.understanding.people import read_position
from semblant.understanding.readings import Effect, Reading, join_conditions, negate_condition
from semblant.understanding.typed_text import STOP_WORD_ROLES, TypedText
from semblant.understanding.unknown_people import read_unknown_people

# A picture has one date and one location, so "Paris and Rome" means either.
_SINGLE_VALUED_KINDS = "date", "location", "path", "identifier"


class Interpretation(NamedTuple):
    """The conditions that a query's text stands for, and the texts that remain for the encoder.

    A text is None if nothing of it remains.
    """

    text: str | None  # ranks the pictures
    subject_text: str | None  # `text` without its numbers; decides which pictures match
    alternative_text: str | None  # what must match beside the condition of `Effect.ALTERNATIVE`
    readings: tuple[Reading, ...]
    phrases: tuple[InterpretedPhrase, ...]  # one for each of `readings`

    def list_readings(self, effect: Effect) -> list[Reading]:
        return [reading for reading in self.readings if reading.effect is effect]

    def get_condition(self, *effects: Effect) -> str:
        """Return the conjunction of the conditions that have one of `effects`, or ""."""
        conditions = (each.condition for each in self.readings if each.effect in effects)
        return join_conditions("and", conditions)


def interpret_text(text: TypedText, session: ReadSession, cutoff: bool) -> Interpretation:
    """Return the interpretation of `text` for the library of `session`.

    Without `cutoff`, counts and negations only rank, unless they are the whole text, and a
    personal name that no picture has stays a word. `text` gets claims and notes.
    """
    readings = [*read_dates(text, session, cutoff), *read_identifiers(text, session)]
    if _has_videos(session):
        from semblant.understanding.media_types import read_media_type

        readings += read_media_type(text, session)
    names = [*read_names(text, session), *read_unknown_people(text, session, cutoff)]
    readings += [_include_user_text(text, reading, session) for reading in names]
    readings.sort(key=lambda reading: reading.start)
    people = [each for each in readings if each.kind == "person" and each.effect is Effect.FILTER]
    readings = _merge_positions(text, readings, session)
    readings = [_apply_negation(text, reading) for reading in _merge_lists(text, readings)]
    if any(text.match_phrase(index, "appearance") for index in range(len(text))):
        from semblant.understanding.appearance import read_appearance

        readings += read_appearance(text, session)
    readings += read_negations(text, session.library_taxonomy)
    readings += read_counts(text, session, cutoff, people)
    journey_ranges = _claim_journey(text, readings)
    # A later reader may have claimed the words of an alternative.
    readings = [
        reading
        for reading in readings
        if reading.effect is not Effect.ALTERNATIVE or text.is_unclaimed(reading.start, reading.end)
    ]
    if all(reading.effect is Effect.FILTER for reading in readings) and (
        enumeration := read_enumeration(text, session)
    ):
        readings.append(enumeration)
    readings.sort(key=lambda reading: reading.start)
    return _create_interpretation(text, readings, journey_ranges, cutoff)


@declare_library_fact(any)
def _has_videos(session: ReadSession) -> bool:
    return bool(session.frames)


def _include_user_text(text: TypedText, reading: Reading, session: ReadSession) -> Reading:
    """Return the `reading` of a name. A filter is widened to the pictures whose text has it."""
    if reading.effect is not Effect.FILTER:
        return reading
    from semblant.understanding.text_fields import create_text_condition

    text_condition = create_text_condition(session, text.get_source(reading.start, reading.end))
    return reading._replace(condition=join_conditions("or", [reading.condition, text_condition]))


def _merge_positions(
    text: TypedText, readings: Sequence[Reading], session: ReadSession
) -> list[Reading]:
    """Return the sorted `readings`, with each pair such as "Anna left of Tom" as one reading."""
    merged_readings: list[Reading] = []
    for reading in readings:
        position = merged_readings and read_position(text, merged_readings[-1], reading, session)
        if position:
            merged_readings[-1] = position
        else:
            merged_readings.append(reading)
    return merged_readings


def _merge_lists(text: TypedText, readings: Sequence[Reading]) -> list[Reading]:
    """Return the sorted `readings`, with each list such as "Anna or Ben" as one reading."""
    merged_readings: list[Reading] = []
    for reading in readings:
        if merged_readings and _is_disjunction(text, merged_readings[-1], reading):
            previous = merged_readings.pop()
            condition = join_conditions("or", [previous.condition, reading.condition])
            reading = reading._replace(start=previous.start, condition=condition)
            if Effect.FILTER in (previous.effect, reading.effect):
                reading = reading._replace(effect=Effect.FILTER)
                text.claim_words(reading.start, reading.end)
        merged_readings.append(reading)
    return merged_readings


def _is_disjunction(text: TypedText, first: Reading, second: Reading) -> bool:
    """Return whether two successive readings are alternatives to each other."""
    if second.start < first.end:  # May is a month and a person
        return True
    if Effect.FILTER not in (first.effect, second.effect):
        return False
    roles = ["or"]
    if first.kind == second.kind and first.kind in _SINGLE_VALUED_KINDS:
        if first.end == second.start:
            are_years = all(text.words[index].isdecimal() for index in (first.start, first.end))
            has_comma = text.get_separator(first.end).strip() == ","
            return first.kind == "date" and (are_years or has_comma)
        roles.append("and")
    conjunction = text.match_phrase(first.end, *roles)
    return bool(conjunction and text.skip_forward(conjunction.end, "preposition") == second.start)


def _apply_negation(text: TypedText, reading: Reading) -> Reading:
    """Return `reading`, or its opposite, claimed, if a negation precedes it: "not in Paris"."""
    is_ordinary = reading.effect is Effect.ALTERNATIVE
    if is_ordinary and (reading.kind == "path" or text.get_source(*reading[:2]).islower()):
        return reading
    start = find_negation_start(text, reading.start)
    if start is None:
        return reading
    text.claim_words(start, reading.end)
    return Reading(start, reading.end, "negation", negate_condition(reading.condition))


def _claim_journey(text: TypedText, readings: Sequence[Reading]) -> list[tuple[int, int]]:
    """Claim a word such as "trip" if only it remains beside a location, and return its range."""
    indexes = text.list_content_indexes()
    journey = text.match_phrase(indexes[0], "journey") if indexes else None
    if not journey or text.count_content_words(indexes[0], journey.end):
        return []
    if not any(each.kind == "location" and each.effect is Effect.FILTER for each in readings):
        return []
    text.claim_words(indexes[0], journey.end)
    return [(indexes[0], journey.end)]


def _create_interpretation(
    text: TypedText,
    readings: Sequence[Reading],
    ignored_ranges: Sequence[tuple[int, int]],
    cutoff: bool,
) -> Interpretation:
    """Return `readings`, with the texts that remain of `text` without them and `ignored_ranges`."""
    removed_ranges = list(ignored_ranges)
    number_ranges = []
    alternative_ranges = []
    for reading in readings:
        if reading.kind == "count" and reading.noun_range:
            if reading.effect is Effect.CONSTRAINT:
                noun_start, noun_end = reading.noun_range
                number_ranges += [(reading.start, noun_start), (noun_end, reading.end)]
        elif reading.effect is Effect.ALTERNATIVE:
            alternative_ranges.append(_include_preposition(text, reading))
        elif reading.effect is Effect.FILTER:
            removed_ranges.append(_include_preposition(text, reading))
        else:
            removed_ranges.append((reading.start, reading.end))
    remaining_text = _remove_ranges(text, removed_ranges)
    required_effects = {Effect.FILTER}
    if cutoff or remaining_text is None:
        required_effects |= {Effect.CONSTRAINT}
    phrases = (
        InterpretedPhrase(
            text.get_source(reading.start, reading.end),
            reading.kind,
            reading.condition,
            is_required=reading.effect in required_effects,
            text_without=_remove_reading(text, reading),
        )
        for reading in readings
    )
    return Interpretation(
        text=remaining_text,
        subject_text=_remove_ranges(text, removed_ranges + number_ranges),
        alternative_text=_remove_ranges(text, removed_ranges + number_ranges + alternative_ranges),
        readings=tuple(readings),
        phrases=tuple(phrases),
    )


def _remove_reading(text: TypedText, reading: Reading) -> str:
    """Return `text` without `reading` and its preposition. A count keeps its noun."""
    ranges = [_include_preposition(text, reading)]
    if reading.kind == "count" and reading.noun_range:
        noun_start, noun_end = reading.noun_range
        ranges = [(reading.start, noun_start), (noun_end, reading.end)]
    return _remove_ranges(text, ranges) or ""


def _include_preposition(text: TypedText, reading: Reading) -> tuple[int, int]:
    """Return the range of `reading`, with the stop words before it: "taken in the"."""
    return text.skip_backward(reading.start, *STOP_WORD_ROLES), reading.end


def _remove_ranges(text: TypedText, ranges: Iterable[tuple[int, int]]) -> str | None:
    """Return `text` without `ranges` and the connectives left at its ends; None if it is empty."""
    ranges = [(start, end) for start, end in ranges if start < end]
    roles = "preposition", "and", "or", "filler"
    start = 0
    while (end := max((last for first, last in ranges if first <= start < last), default=0)) > 0:
        start = text.skip_forward(end, *roles)
    end = len(text)
    while (
        index := min((first for first, last in ranges if first < end <= last), default=end)
    ) < end:
        end = text.skip_backward(index, *roles)
    return text.remove_ranges([*ranges, (0, start), (end, len(text))])
