"""Write a library as Turtle, for an export or for the store."""

from collections.abc import Iterable, Iterator
from itertools import chain

from semblant.datatypes.predictions import ExportRecord
from semblant.errors import InputError
from semblant.rdf.iris import IriGenerator
from semblant.rdf.turtle import (
    TURTLE_PREFIXES,
    generate_keyword_turtle,
    generate_ontology_turtle,
    generate_picture_turtle,
)
from semblant.session.read_session import ReadSession
from semblant.storage.catalogue_values import list_catalogue_row_ids


def generate_library_turtle(
    session: ReadSession,
    record_batches: Iterable[list[ExportRecord]],
    base_iri: str | None,
    include_coordinates: bool,
) -> Iterator[str]:
    """Return the ontology and the pictures of `record_batches` as chunks of Turtle.

    With `base_iri`, IRIs are made from catalogue row ids, and InputError is raised if two
    catalogues use the same id.
    """
    iri_generator = IriGenerator(base_iri, _list_shared_row_ids(session) if base_iri else ())
    taxonomy = session.library_taxonomy
    records = chain.from_iterable(record_batches)
    used_concepts: set[str] = set()
    # The generators run in order, so `used_concepts` is complete when the last one starts.
    return chain(
        [TURTLE_PREFIXES],
        generate_library_ontology(session, include_coordinates),
        generate_picture_turtle(
            taxonomy, records, iri_generator, include_coordinates, used_concepts
        ),
        generate_keyword_turtle(taxonomy, used_concepts),
    )


def generate_library_ontology(session: ReadSession, include_coordinates: bool) -> Iterator[str]:
    """Return the chunks of `generate_ontology_turtle` for the library of `session`."""
    names = [concept.name for concept in session.library_taxonomy.taxonomy]
    covered_concepts = {
        rule.id: filter(rule.can_rule_out_concept, names) for rule in session.label_rules
    }
    return generate_ontology_turtle(session.library_taxonomy, covered_concepts, include_coordinates)


def _list_shared_row_ids(session: ReadSession) -> set[str]:
    """Return the row ids that several pictures have. Raise InputError if two catalogues use one."""
    shared_row_ids = set()
    for row_id, picture_count, catalogue_count in list_catalogue_row_ids(session.db):
        if catalogue_count > 1:
            raise InputError(
                f"Two catalogues have the id {row_id!r} for different pictures, so it cannot be an "
                "IRI. Change the ids of one, or forget it."
            )
        if picture_count > 1:
            shared_row_ids.add(row_id)
    return shared_row_ids
