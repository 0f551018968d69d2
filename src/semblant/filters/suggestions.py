"""Build the hints of error messages about an unknown concept or field."""

import re

from semblant.common.field_names import normalize_field_name
from semblant.datatypes.metadata import COLOUR_NAMES
from semblant.filters.fields import index_fields_by_alias, list_fields
from semblant.ontology.library_taxonomy import LibraryTaxonomy

_NUMBER_WORDS = "one two three four five six seven eight nine ten".split()


def format_available_fields(library_taxonomy: LibraryTaxonomy) -> str:
    """Return a sentence that lists the fields that a condition can test."""
    names = (field.name for field in list_fields(library_taxonomy) if field.is_filterable)
    return f"The fields are {', '.join(dict.fromkeys(names))}."


def suggest_condition(phrase: str, library_taxonomy: LibraryTaxonomy) -> str:
    """Return a hint on what to write instead of `phrase`, which is not a known concept."""
    taxonomy = library_taxonomy.taxonomy
    fields_by_alias = index_fields_by_alias(list_fields(library_taxonomy))
    field = fields_by_alias.get(normalize_field_name(phrase))
    if field and not field.is_built_in:
        return f"To test that field, write: {phrase} = VALUE"
    first_word, remainder = [*re.split(r"[\s:]+", phrase.lower(), maxsplit=1), ""][:2]
    if field := fields_by_alias.get(first_word):
        is_date_field = field.value_type.kind == "date"
        example = f"{field.name} >= 2021" if is_date_field else f"{first_word} = VALUE"
        return f"To test that field, write: {example}"
    if (first_word.isdigit() or first_word in _NUMBER_WORDS) and remainder:
        count = first_word if first_word.isdigit() else _NUMBER_WORDS.index(first_word) + 1
        return f"Write a count as: {remainder[:40]} = {count}"
    if first_word in (*COLOUR_NAMES, "gray"):
        if remainder:
            return "To find a thing of some colour, search for it as words."
        return (
            f"For a picture's main colour write colour = {first_word}. "
            'Put a name that holds the word "and" in quotes.'
        )
    if phrase.lower() == "portrait":
        return "For an upright picture, write: orientation = portrait"
    if len(taxonomy.find_mentions(phrase)) > 1:
        return 'Join concepts with "and" or "or", or search for the phrase as words.'
    return taxonomy.suggest_alternatives(phrase)
