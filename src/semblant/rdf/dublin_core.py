"""Map the columns of a catalogue to Dublin Core terms."""

from semblant.rdf.terms import format_string_literal

# Each entry is a term, followed by the other column names that map to it.
_TERM_ENTRIES = """
    title; creator artist author maker photographer; contributor; publisher; date year;
    created date_created creation_date; issued; description caption; subject subjects keywords;
    type object_type; format; medium material materials technique; extent dimensions size;
    language; source; provenance; rights copyright; license licence; rightsHolder rights_holder;
    coverage; spatial place location; temporal period; isPartOf collection; relation
""".split(";")
_TERMS_BY_COLUMN = {
    name.lower(): names[0] for names in map(str.split, _TERM_ENTRIES) for name in names
}
_DATE_TYPES_BY_LENGTH = {4: "gYear", 7: "gYearMonth", 10: "date"}


def get_dublin_core_term(field: str) -> str | None:
    """Return the term, such as `dcterms:creator`, for the catalogue column `field`, or None."""
    term = _TERMS_BY_COLUMN.get(field.removeprefix("dc_").removeprefix("dcterms_"))
    return term and f"dcterms:{term}"


def format_date_literal(text: str) -> str:
    """Return the ISO 8601 `text` as a literal whose XSD type matches its precision."""
    date_type = _DATE_TYPES_BY_LENGTH.get(len(text), "dateTime")
    return f"{format_string_literal(text)}^^xsd:{date_type}"
