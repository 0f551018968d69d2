"""Update the metadata that a scan changes, and what is derived from it."""

import sqlite3
from typing import TYPE_CHECKING

from semblant.datatypes.metadata import KEYWORD_SEPARATOR
from semblant.datatypes.results import Report
from semblant.progress import OnProgress, ignore_progress
from semblant.storage.file_name_dates import has_file_name_changes, update_file_name_dates
from semblant.storage.full_text import update_full_text_index
from semblant.storage.keywords import (
    delete_unused_user_concepts,
    get_proper_names,
    insert_people,
    list_stale_keywords,
    store_keyword_concepts,
)
from semblant.storage.locations import has_location_changes
from semblant.storage.rereading import list_unclassified_pictures
from semblant.storage.sidecars import are_sidecars_up_to_date

if TYPE_CHECKING:
    from semblant.ingest.concept_resolver import ConceptResolver


def update_file_metadata(
    db: sqlite3.Connection, report: Report, progress: OnProgress = ignore_progress
) -> None:
    """Read the keyword hierarchies of new pictures, and the changed file names and sidecars.

    Errors from reading sidecars are added to `report`. Does not commit.
    """
    if jobs := list_unclassified_pictures(db):
        from semblant.ingest.rereading import classify_keywords

        classify_keywords(db, jobs, progress)
    if has_file_name_changes(db):
        from semblant.media.file_name_dates import parse_file_name_date

        update_file_name_dates(db, parse_file_name_date)
    if not are_sidecars_up_to_date(db):
        from semblant.ingest.sidecars import update_sidecars

        update_sidecars(db, report)


def commit_keywords_and_full_text(db: sqlite3.Connection) -> None:
    """Update the concepts of changed keywords, locations and the full-text index, then commit."""
    if stale_keywords := list_stale_keywords(db):
        from semblant.ingest.concept_resolver import ConceptResolver

        resolver = ConceptResolver.from_database(db)
        for picture_id, text in stale_keywords:
            _store_concepts_and_people(db, resolver, picture_id, text or "")
        delete_unused_user_concepts(db)
    if has_location_changes(db):
        from semblant.ingest.locations import update_locations

        update_locations(db)
    update_full_text_index(db)
    db.commit()


def _store_concepts_and_people(
    db: sqlite3.Connection, resolver: "ConceptResolver", picture_id: int, text: str
) -> None:
    """Derive a picture's concepts and people from `text`, as `list_stale_keywords` returns it."""
    keyword_text, _, people_text = text.partition("\n")
    tagged_names = people_text.split(KEYWORD_SEPARATOR) if people_text else []
    people = {name.casefold(): name for name in tagged_names}
    concepts = [resolver.resolve_person(name) for name in tagged_names]
    categories_by_name = get_proper_names(db, picture_id)
    for keyword in filter(None, keyword_text.split(KEYWORD_SEPARATOR)):
        if keyword.casefold() not in people:
            category = categories_by_name.get(keyword.casefold())
            concepts.append(resolver.resolve_keyword(keyword, category))
            if category == "person" and resolver.is_person_name(keyword):
                people[keyword.casefold()] = keyword
    store_keyword_concepts(db, picture_id, text, concepts)
    insert_people(db, picture_id, people.values())
