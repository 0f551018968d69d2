"""Format a catalogue's text cells as RDF: their items, IRIs and date ranges."""

import math
import re

from semblant.datatypes.field import ITEM_SEPARATOR_PATTERN, Field
from semblant.filters.catalogue_fields import parse_cell_range
from semblant.rdf.terms import (
    format_cell_property,
    format_field_property,
    format_string_literal,
    format_timestamp_literal,
)

# Other schemes are omitted, because text such as "Note:torn" is also a valid IRI.
_IRI_PATTERN = re.compile(r"(?i)(?:https?://|ftp://|(?:urn|ark|doi|info|hdl|mailto):)\S+")


def format_text_cell(field: Field, cell: str, exact_date: object) -> dict[str, list[str]]:
    """Return the properties for the `cell` of `field`. `exact_date` is for `parse_cell_range`."""
    literal = format_string_literal(cell)
    terms = _format_items(cell, field.has_items) or [literal]
    properties = {format_field_property(field): terms}
    if terms != [literal]:
        properties[format_cell_property(field, "Text")] = [literal]
    if field.has_dates and (date_range := parse_cell_range(cell, exact_date)):
        for suffix, seconds in zip(("From", "Until"), date_range, strict=True):
            if math.isfinite(seconds):
                timestamp = format_timestamp_literal(seconds)
                properties[format_cell_property(field, suffix)] = [timestamp]
    return properties


def _format_items(cell: str, is_list: bool) -> list[str]:
    """Return an IRI or a literal for each distinct item of `cell`."""
    items = [item for item in re.split(ITEM_SEPARATOR_PATTERN, cell) if item]
    iris = list(map(_format_iri, items))
    if not all(iris):
        if iri := _format_iri(cell):  # an IRI can contain a semicolon
            return [iri]
        if not is_list:
            return []
    terms = (iri or format_string_literal(item) for iri, item in zip(iris, items, strict=True))
    return list(dict.fromkeys(terms))


def _format_iri(text: str) -> str | None:
    """Return `text` as an IRI term, or None if it is not a valid absolute IRI."""
    text = text.removeprefix("<").removesuffix(">")
    if not _IRI_PATTERN.fullmatch(text):
        return None
    from pyoxigraph import NamedNode

    try:
        return str(NamedNode(text))
    except ValueError:
        return None
