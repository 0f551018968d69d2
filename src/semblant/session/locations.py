"""Resolve place names, in any language, to the places that a library's pictures are in."""

import sqlite3
from typing import NamedTuple

from semblant.common.text_folding import fold_text
from semblant.datatypes.location import LocationName
from semblant.filters.syntax_tree import (
    CompoundCondition,
    Condition,
    Negation,
    SubstringPredicate,
    normalize_field_text,
)
from semblant.locations.names import LOCATION_SEPARATOR, PLACE_SEPARATOR, normalize_place_name
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.storage.locations import find_location_names

_CAPITALS_ONLY_NAMES = ("us", "la")  # in lower case, they are a pronoun and an article
_RUSSIAN_CASE_ENDINGS = "аеиуыюя"
_RUSSIAN_NOMINATIVE_ENDINGS = ("", "а", "я", "ь", "й")  # noqa: RUF001
_MIN_INFLECTED_LENGTH = 4
_MAX_LABEL_WORDS = 40  # a longer name is not split into a place and its containers


class LocationMatch(NamedTuple):
    """The result of finding a typed phrase among the names of a library's places."""

    name: str  # the value for `location =` that selects their pictures
    is_prominent: bool  # a place is a country, a region or a large city, or is written


def _merge_matches(matches: list[LocationMatch | None]) -> LocationMatch | None:
    return max(filter(None, matches), key=lambda match: match.is_prominent, default=None)


@declare_library_fact(_merge_matches)
def find_location(session: ReadSession, phrase: str) -> LocationMatch | None:
    """Return a match if `phrase`, such as "Lisboa" or "paris texas", names a place of the library.

    Otherwise return None. A Russian case ending is accepted, and a bare code such as "TX" is not.
    """
    if phrase in _CAPITALS_ONLY_NAMES:
        return None
    for spelling in _list_spellings(phrase.strip()):
        key = normalize_place_name(normalize_field_text(spelling))
        if names := _find_qualified_places(session.db, key, accepts_code=False):
            return LocationMatch(spelling, any(name.is_prominent for name in names))
    return None


def _list_spellings(phrase: str) -> list[str]:
    """Return `phrase`, then its possible nominatives if it has a Russian case ending: "Москве"."""
    if len(phrase) < _MIN_INFLECTED_LENGTH or phrase[-1] not in _RUSSIAN_CASE_ENDINGS:
        return [phrase]
    return [phrase, *(phrase[:-1] + ending for ending in _RUSSIAN_NOMINATIVE_ENDINGS)]


def resolve_location_names(session: ReadSession, condition: Condition) -> Condition:
    """Return `condition`, with each `location = NAME` testing the places that have that name.

    A location has one spelling of each name, so this is what finds "Lisbon" by "Lisboa".
    """
    if isinstance(condition, Negation):
        return Negation(resolve_location_names(session, condition.operand))
    if isinstance(condition, CompoundCondition):
        operands = tuple(resolve_location_names(session, each) for each in condition.operands)
        return CompoundCondition(condition.is_conjunction, operands)
    if not isinstance(condition, SubstringPredicate) or condition.field.key != "location":
        return condition
    (value,) = condition.substrings
    if not value.startswith(LOCATION_SEPARATOR):  # the operator is `contains`
        return condition
    names = _find_qualified_places(session.db, normalize_place_name(value), accepts_code=True)
    substrings = tuple(
        fold_text(f"{separator}{normalize_field_text(place)}{LOCATION_SEPARATOR}")
        for place in _list_outermost_places(names)
        for separator in (LOCATION_SEPARATOR, PLACE_SEPARATOR)
    )
    return SubstringPredicate(condition.field, substrings or condition.substrings)


def list_namesake_places(db: sqlite3.Connection, label: str) -> list[str]:
    """Return the places that `location = label` matches, without its containers and parts."""
    names = _find_qualified_places(db, normalize_place_name(label), accepts_code=True)
    return [
        place
        for place in _list_outermost_places(names)
        if not (PLACE_SEPARATOR + label).endswith(PLACE_SEPARATOR + place)
        and not place.endswith(PLACE_SEPARATOR + label)
    ]


def _find_qualified_places(
    db: sqlite3.Connection, key: str, accepts_code: bool
) -> list[LocationName]:
    """Return the library's places named by `key`: a name ("paris") or a qualified one ("paris tx").

    A code such as "TX" is accepted after a name, and if `accepts_code`, also alone. A qualified
    match counts as prominent.
    """
    words = key.split()
    if len(words) > _MAX_LABEL_WORDS:
        return find_location_names(db, key)
    # The places that the words from each index on name. The last index is looked up first.
    names_by_start: dict[int, list[LocationName]] = {}
    for start in reversed(range(len(words))):
        suffix = " ".join(words[start:])
        names = find_location_names(db, suffix)
        if start or accepts_code:
            names += find_location_names(db, suffix.upper())
        for end, containers in names_by_start.items():
            endings = tuple(PLACE_SEPARATOR + container.place for container in containers)
            names += [
                name._replace(is_prominent=True)
                for name in find_location_names(db, " ".join(words[start:end]))
                if name.place.endswith(endings)
            ]
        if names:
            names_by_start[start] = list(set(names))
    return names_by_start.get(0, [])


def _list_outermost_places(names: list[LocationName]) -> tuple[str, ...]:
    """Return the sorted places of `names`, without those that lie in another of them."""
    places = {name.place for name in names}
    endings = tuple(PLACE_SEPARATOR + place for place in places)
    return tuple(sorted(place for place in places if not place.endswith(endings)))
