"""The syntax tree of a `where` condition. Concepts are identified by name, such as dog.n.01."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from semblant.datatypes.metadata import KEYWORD_SEPARATOR

if TYPE_CHECKING:
    from semblant.datatypes.field import Field

SOURCE_QUALIFIERS = ("given", "detected")  # one may precede a concept, with a colon
# The source qualifier of words that are matched against titles, captions and fields.
FULL_TEXT_SOURCE = "said"
# The source qualifier of people. The name of such a concept is their names, joined.
PERSON_SOURCE = "named"

# XML cannot represent these. The last range holds the surrogates for bytes that are not UTF-8.
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x1f\ufffe\uffff\ud800-\udfff]")


@dataclass(frozen=True)
class ConceptPredicate:
    """True if the picture contains `concept` or one of its descendants."""

    concept: str


@dataclass(frozen=True)
class CountPredicate:
    """True if the count of `concept` is within the inclusive bounds. None is unbounded."""

    concept: str
    min_count: int
    max_count: int | None


@dataclass(frozen=True)
class PositionPredicate:
    """True if a `first_concept` is left of (axis x) or above (axis y) a `second_concept`.

    The centers of the objects' boxes are compared.
    """

    first_concept: str
    second_concept: str
    axis: Literal["x", "y"]


class MeasureBounds(NamedTuple):
    """Inclusive bounds on an object's "confidence" or "area", times OBJECT_MEASURE_SCALE."""

    name: str
    minimum: int
    maximum: int


@dataclass(frozen=True)
class ObjectPredicate(ConceptPredicate):
    """True if one object of `concept` is within all of `bounds`."""

    bounds: tuple[MeasureBounds, ...]


@dataclass(frozen=True)
class RangePredicate:
    """True if `field` is within the inclusive bounds. Dates are ISO 8601, which sorts as text."""

    field: "Field"
    min_value: int | float | str
    max_value: int | float | str


@dataclass(frozen=True)
class SubstringPredicate:
    """True if one of `substrings` occurs in the lower-case `field`, enclosed in its delimiter."""

    field: "Field"
    substrings: tuple[str, ...]


@dataclass(frozen=True)
class Negation:
    """True if `operand` is false, and unknown if it is unknown."""

    operand: "Condition"


@dataclass(frozen=True)
class CompoundCondition:
    """`operands` joined by "and" if `is_conjunction`, and otherwise by "or"."""

    is_conjunction: bool
    operands: tuple["Condition", ...]


Predicate = (
    ConceptPredicate | CountPredicate | PositionPredicate | RangePredicate | SubstringPredicate
)
Condition = Predicate | Negation | CompoundCondition


def iterate_predicates(condition: Condition) -> Iterator[Predicate]:
    """Yield the leaves of the syntax tree `condition`, from left to right."""
    if isinstance(condition, Negation):
        yield from iterate_predicates(condition.operand)
    elif isinstance(condition, CompoundCondition):
        for operand in condition.operands:
            yield from iterate_predicates(operand)
    else:
        yield condition


def list_condition_fields(condition: Condition) -> list["Field"]:
    """Return the distinct fields that `condition` tests, in order of appearance."""
    fields = (
        predicate.field
        for predicate in iterate_predicates(condition)
        if isinstance(predicate, RangePredicate | SubstringPredicate)
    )
    return list(dict.fromkeys(fields))


def list_condition_concepts(condition: Condition) -> list[str]:
    """Return the distinct concepts of `condition` in order, with their source qualifiers."""
    concepts: list[str] = []
    for predicate in iterate_predicates(condition):
        if isinstance(predicate, ConceptPredicate | CountPredicate):
            concepts.append(predicate.concept)
        elif isinstance(predicate, PositionPredicate):
            concepts += predicate.first_concept, predicate.second_concept
    return list(dict.fromkeys(concepts))


def list_person_concepts(condition: Condition) -> list[str]:
    """Return those of `list_condition_concepts` that stand for named people."""
    concepts = list_condition_concepts(condition)
    return [concept for concept in concepts if concept.startswith(f"{PERSON_SOURCE}:")]


def split_source_qualifier(concept: str) -> tuple[str, str]:
    """Split "given:dog.n.01" into ("given", "dog.n.01"). A missing qualifier is empty."""
    source, separator, name = concept.partition(":")
    return (source, name) if separator else ("", concept)


def format_person_concept(names: Iterable[str]) -> str:
    """Return the qualified concept that is present where any of the people `names` is."""
    return f"{PERSON_SOURCE}:{KEYWORD_SEPARATOR.join(sorted(set(names)))}"


def split_person_names(joined_names: str) -> list[str]:
    """Return the names in a concept of `format_person_concept`, given without its qualifier."""
    return joined_names.split(KEYWORD_SEPARATOR) if joined_names else []


def normalize_field_text(text: str) -> str:
    """Return `text` in NFC, with U+FFFD for each character that XML cannot represent.

    Conditions compare this form, and RDF stores it.
    """
    return _INVALID_XML_CHARACTERS.sub("\ufffd", unicodedata.normalize("NFC", text))
