"""Define the reading of a phrase, and write the text of conditions."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from semblant.datatypes.hits import PhraseKind


class Effect(Enum):
    """What a reading's condition does to a search."""

    FILTER = auto()  # it must hold: a fact of the metadata, such as a date
    CONSTRAINT = auto()  # it must hold, or without a cut-off ranks first: a model can misjudge it
    PREFERENCE = auto()  # it raises the score slightly
    ALTERNATIVE = auto()  # its pictures join those that match the phrase as ordinary words
    EXCLUSION = auto()  # there is no condition; the encoder judges `Reading.excluded_text`


class Reading(NamedTuple):
    """A range of the words of a `TypedText`, and the `where` condition that it stands for."""

    start: int
    end: int
    kind: PhraseKind
    condition: str
    effect: Effect = Effect.FILTER
    noun_range: tuple[int, int] | None = None  # the words of the range that remain in the text
    excluded_text: str = ""


def quote_value(value: str) -> str:
    """Return `value` as a quoted phrase of a condition."""
    return '"' + value.replace('"', '""') + '"'


def join_conditions(operator: str, conditions: Iterable[str]) -> str:
    """Return the distinct non-empty `conditions` joined by `operator`: "and" or "or"."""
    operands = list(dict.fromkeys(filter(None, conditions)))
    if len(operands) > 1:
        other_operator = " or " if operator == "and" else " and "
        operands = [f"({each})" if other_operator in each else each for each in operands]
    return f" {operator} ".join(operands)


def join_alternatives(conditions: Iterable[str]) -> str:
    return join_conditions("or", conditions)


def negate_condition(condition: str) -> str:
    """Return `condition` after "not", in parentheses if it is compound."""
    is_compound = " or " in condition or " and " in condition
    return f"not ({condition})" if is_compound else f"not {condition}"
