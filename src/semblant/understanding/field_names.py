"""Write the names of concepts and fields so that a condition's parser resolves them as intended.

A catalogue's column can take the name of a built-in field or of a concept.
"""

from semblant.filters.fields import index_fields_by_alias, list_fields
from semblant.filters.tokenizer import tokenize_condition
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.taxonomy import Concept
from semblant.understanding.readings import quote_value


def format_concept(concept: Concept, library_taxonomy: LibraryTaxonomy) -> str:
    """Return the label of `concept`, or its unique name if the label means something else."""
    is_field = concept.label.lower() in index_fields_by_alias(list_fields(library_taxonomy))
    is_ambiguous = is_field or library_taxonomy.taxonomy.find_concept(concept.label) != concept
    return _quote_name(concept.name if is_ambiguous else concept.label)


def format_field(key: str, library_taxonomy: LibraryTaxonomy) -> str:
    """Return a name of the field whose `Field.key` is `key`."""
    fields_by_alias = index_fields_by_alias(list_fields(library_taxonomy))
    aliases = (alias for alias, field in fields_by_alias.items() if field.key == key)
    return _quote_name(next(aliases, key))


def _quote_name(name: str) -> str:
    """Return `name`, in quotation marks unless it is one phrase without them."""
    is_plain = all(character.isalnum() or character in " ._-" for character in name)
    if is_plain and [token.kind for token in tokenize_condition(name)] == ["phrase", "end"]:
        return name
    return quote_value(name)
