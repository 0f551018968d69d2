"""Format RDF terms and literals for Turtle and SPARQL."""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from semblant.datatypes.predictions import OBJECT_MEASURE_SCALE
from semblant.filters.syntax_tree import normalize_field_text
from semblant.rdf import RDF_PREFIXES

if TYPE_CHECKING:
    from semblant.datatypes.field import Field

_MAX_CACHED_CONCEPT_TERMS = 10_000

PREFIXES_BY_FIELD_SOURCE = {
    "picture": "sem",
    "file": "sem",
    "analyzer": "analyzer",
    "catalogue": "field",
}


@lru_cache(maxsize=_MAX_CACHED_CONCEPT_TERMS)
def format_concept_term(name: str) -> str:
    """Return the term for the concept `name`: dog.n.01 becomes c:dog-n-01.

    Oxigraph cannot parse a prefixed name with two dots.
    """
    return _format_term("c", name.replace(".", "-"))


def get_concept_iri(name: str) -> str:
    """Return the full IRI that `format_concept_term` abbreviates."""
    return RDF_PREFIXES["c"] + quote(name.replace(".", "-"), safe="")


def _format_term(prefix: str, name: str) -> str:
    """Return `prefix:name`, or the full IRI if `name` is invalid in a prefixed name."""
    local_name = quote(name, safe="")
    can_abbreviate = re.fullmatch(r"\w[\w-]*", local_name)
    return f"{prefix}:{local_name}" if can_abbreviate else f"<{RDF_PREFIXES[prefix]}{local_name}>"


def format_string_literal(text: str) -> str:
    """Return `text` as a quoted, escaped literal, after applying `normalize_field_text`."""
    return json.dumps(normalize_field_text(text), ensure_ascii=False)


def format_field_property(field: "Field") -> str:
    """Return the RDF property of `field`."""
    return _format_term(PREFIXES_BY_FIELD_SOURCE[field.source], field.rdf_name or field.name)


def format_period_end_property(field: "Field") -> str:
    """Return the RDF property for the last second of a value of `field` that has no time."""
    return f"{format_field_property(field)}Until"


def format_cell_property(field: "Field", suffix: str) -> str:
    """Return the property for a catalogue cell's whole "Text", or its date's "From" or "Until".

    A field's name is in lower case, so the result is no other field's property.
    """
    return format_field_property(field._replace(name=field.name + suffix))


def format_measure_literal(scaled_value: int) -> str:
    """Return an object's confidence or area as an xsd:decimal, which compares exactly."""
    return f"{scaled_value / OBJECT_MEASURE_SCALE:.6f}"


def format_timestamp_literal(seconds: float) -> str:
    """Return a bound of a `DateRange` as an xsd:dateTime."""
    from semblant.datatypes.date_ranges import format_timestamp

    return format_field_literal(format_timestamp(seconds), is_date=True)


def format_field_literal(value: str | float, is_date: bool) -> str:
    """Return `value` as a literal. With `is_date`, a string gets the type xsd:dateTime.

    A float gets xsd:double; an integer or a boolean is written bare.
    """
    if isinstance(value, str):
        return f'"{value}"^^xsd:dateTime' if is_date else format_string_literal(value)
    return f'"{value!r}"^^xsd:double' if isinstance(value, float) else json.dumps(value)
