"""Read counts: "three people", "at least two dogs", "lots of sheep", "2匹の犬"."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from semblant.datatypes.predictions import PERSON_CONCEPT
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.understanding.readings import Effect, Reading, join_conditions
from semblant.understanding.typed_text import Mention, TypedText

# With more content words beside a count, the text describes a scene. It then counts only the main
# subjects, while the detector also counts those in the background.
_MAX_OTHER_WORDS_FOR_CONSTRAINT = 1
_MAX_ADJECTIVE_COUNT = 2
_MAX_DIGIT_COUNT = 2  # a longer number is a model or a year
_MIN_INEXACT_COUNT = 7  # from here on, the detector's count is rarely exact
# One of each is called a pair.
_PAIRED_CONCEPTS = frozenset({"scissors.n.01", "ski.n.01"})


class _Amount(NamedTuple):
    """The inclusive bounds of a count, and the index after its words. None is unbounded."""

    min_count: int
    max_count: int | None
    end: int


def read_counts(
    text: TypedText, session: ReadSession, cutoff: bool, people: Sequence[Reading]
) -> Iterator[Reading]:
    """Yield a reading for each count of a concept that the library can count, and claim it.

    Without `cutoff`, the text is a description to rank by as soon as it has another word.
    `people` are the readings of people's names, in order.
    """
    readings = []
    for index in range(len(text)):
        if reading := _read_count(text, index, session):
            text.claim_words(reading.start, reading.end)
            readings.append(reading)
    if reading := _read_people_limit(text, people, session):
        text.claim_words(reading.start, reading.end)
        readings.append(reading)
    is_description = text.count_content_words() > (_MAX_OTHER_WORDS_FOR_CONSTRAINT if cutoff else 0)
    can_count = bool(readings) and _has_object_counts(session)
    # "Two dogs and three dogs" cannot both hold.
    subjects = [re.split(" [<>]?= ", reading.condition)[0] for reading in readings]
    for reading in readings:
        is_uncertain = is_description or not can_count or len(set(subjects)) < len(subjects)
        yield reading._replace(effect=Effect.PREFERENCE) if is_uncertain else reading


@declare_library_fact(any)
def _has_object_counts(session: ReadSession) -> bool:
    return bool(session.detected_mask.any() or session.label_rules)


def match_number(text: TypedText, index: int) -> tuple[int, int] | None:
    """Return the small number, in words or digits, at `index`, and the index after it."""
    word = text.get_word(index)
    if word.isdecimal() and len(word) <= _MAX_DIGIT_COUNT:
        return int(word), index + 1
    match = text.match_phrase(index, "number")
    return (int(match.value), match.end) if match else None


def _read_count(text: TypedText, start: int, session: ReadSession) -> Reading | None:
    """Return the reading of the count whose amount starts at the word `start`, or None."""
    amount = _match_amount(text, start)
    if not amount or _is_part_of_name(text, start, amount.end):
        return None
    noun, is_qualified = _find_counted_noun(text, start, amount.end)
    if not noun:
        return None
    library_taxonomy = session.library_taxonomy
    concept = noun.concept
    if concept.name in _PAIRED_CONCEPTS and "pair" in text.words[start : amount.end]:
        return None
    if not library_taxonomy.can_count(concept.name):
        ancestor = library_taxonomy.find_detector_ancestor(concept.name)
        if not ancestor:
            return None
        concept = text.taxonomy[ancestor]
        is_qualified = True
    end = max(text.skip_forward(amount.end, "classifier"), noun.end)
    if suffix := text.match_phrase(end, "postfix comparison"):
        amount = _apply_comparison(suffix.value, amount.min_count, suffix.end)
        end = suffix.end
    from semblant.understanding.field_names import format_concept

    condition = _format_count(format_concept(concept, library_taxonomy), amount)
    # The detector counts cars and people, not red cars and children.
    effect = Effect.PREFERENCE if is_qualified else Effect.CONSTRAINT
    noun_range = noun.start, noun.end
    return Reading(min(start, noun.start), end, "count", condition, effect, noun_range)


def _read_people_limit(
    text: TypedText, people: Sequence[Reading], session: ReadSession
) -> Reading | None:
    """Return the reading that allows nobody beside `people`: "only Anna", "Anna and Tom alone"."""
    if not people or not session.library_taxonomy.can_count(PERSON_CONCEPT):
        return None
    start = text.find_phrase_start(people[0].start, "comparison")
    prefix = None if start is None else text.match_phrase(start, "comparison")
    if start is not None and prefix and prefix.value == "=":
        end = prefix.end
    elif suffix := text.match_phrase(people[-1].end, "alone"):
        start, end = people[-1].end, suffix.end
    else:
        return None
    from semblant.understanding.field_names import format_concept

    subject = format_concept(text.taxonomy[PERSON_CONCEPT], session.library_taxonomy)
    return Reading(start, end, "count", f"{subject} <= {len(people)}", Effect.CONSTRAINT)


def _match_amount(text: TypedText, start: int) -> _Amount | None:
    """Return the amount at `start`, such as "many", "two or three" or "at least 2"."""
    if quantity := text.match_phrase(start, "quantity"):
        return _Amount(int(quantity.value), None, quantity.end)
    comparison = text.match_phrase(start, "comparison")
    number = match_number(text, comparison.end if comparison else start)
    if not number:
        return None
    count, end = number
    if comparison:
        return _apply_comparison(comparison.value, count, end)
    if suffix := text.match_phrase(end, "postfix comparison"):
        return _apply_comparison(suffix.value, count, suffix.end)
    if text.get_separator(end).startswith("+"):
        return _Amount(count, None, end)
    connector = text.match_phrase(end, "or", "range")
    if connector or text.get_separator(end) == "-":
        upper_bound = match_number(text, connector.end if connector else end)
        if upper_bound and upper_bound[0] > count:
            return _Amount(count, *upper_bound)
    if count >= _MIN_INEXACT_COUNT:
        return _Amount(count - 1, count + 1, end)
    return _Amount(count, count, end)


def _apply_comparison(operator: str, count: int, end: int) -> _Amount:
    """Return the amount `operator count`. "At most two dogs" implies at least one."""
    bounds: dict[str, tuple[int, int | None]] = {
        "=": (count, count),
        ">=": (count, None),
        ">": (count + 1, None),
        "<=": (min(1, count), count),
        "<": (min(1, max(count - 1, 0)), max(count - 1, 0)),
    }
    return _Amount(*bounds[operator], end)


def _is_part_of_name(text: TypedText, start: int, end: int) -> bool:
    """Return whether the number in a range is no count: "number 9 bus", "a two-car garage"."""
    is_joined = text.get_separator(end) in ("-", ".", ":", "/", ",") and end < len(text)
    follows_symbol = text.get_separator(start).endswith(("#", "$", ".", ":", "/", "-"))
    previous_word = text.words[start - 1] if start else ""
    return (
        is_joined
        or follows_symbol
        or previous_word in ("a", "an", "no")
        or text.find_phrase_start(start, "label") is not None
        or text.match_phrase(end, "unit") is not None
    )


def _find_counted_noun(text: TypedText, start: int, end: int) -> tuple[Mention | None, bool]:
    """Return what the amount in a range counts, and whether other words narrow that concept."""
    person = text.taxonomy[PERSON_CONCEPT]
    classifier = text.match_phrase(end, "classifier", "person classifier")
    first_index = end
    if classifier or not text.get_separator(end):
        first_index = text.skip_forward(
            classifier.end if classifier else end, "postfix comparison", "date infix"
        )
    for index in range(first_index, first_index + _MAX_ADJECTIVE_COUNT + 1):
        if person_noun := text.match_phrase(index, "person noun"):
            return Mention(person, index, person_noun.end), True
        mention = text.get_mention(index)
        if mention and mention.start == index:
            head = _find_head_noun(text, mention)
            return head, head.start > first_index
        if index not in text.list_content_indexes():
            break
    if classifier:  # "犬が2匹" has the noun first, and "3人" has none
        if mention := text.get_mention(text.skip_backward(start, "preposition") - 1):
            return mention, False
        if text.match_phrase(end, "person classifier"):
            return Mention(person, end, classifier.end), False
    return None, False


def _find_head_noun(text: TypedText, mention: Mention) -> Mention:
    """Return the last noun of the English compound that starts with `mention`: "dog bowls"."""
    while text.get_separator(mention.end) == " " and not text.words[mention.end - 1].endswith("s"):
        next_mention = text.get_mention(mention.end)
        if not next_mention or not text.words[next_mention.end - 1].endswith("s"):
            break
        mention = next_mention
    return mention


def _format_count(subject: str, amount: _Amount) -> str:
    """Return the condition that the count of the concept `subject` lies within `amount`."""
    if amount.min_count == amount.max_count:
        return f"{subject} = {amount.min_count}"
    upper_bound = "" if amount.max_count is None else f"{subject} <= {amount.max_count}"
    return join_conditions("and", [f"{subject} >= {amount.min_count}", upper_bound])
