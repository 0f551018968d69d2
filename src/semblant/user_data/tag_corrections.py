"""Add a missing tag to a picture, mark one wrong, and undo either."""

import json
from collections.abc import Collection
from typing import NamedTuple

from semblant.datatypes.user_data import TagCorrection
from semblant.errors import NotFoundError
from semblant.ingest.concept_resolver import ConceptResolver
from semblant.session.read_session import ReadSession
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.keywords import UserConceptRow
from semblant.storage.user_data import list_stored_corrections
from semblant.user_data.names import normalize_name
from semblant.user_data.store import UserDataStore, require_picture_digest


class _CorrectionRow(NamedTuple):
    """A row of `tag_corrections`."""

    digest: bytes
    concept: str
    is_present: bool
    label: str
    is_user_concept: bool
    parent: str | None


def list_tag_corrections(store: UserDataStore) -> list[TagCorrection]:
    """Return the corrections of the pictures that have a file, sorted by path and label."""
    with store.open_session() as session:
        rows = list_stored_corrections(session.db, session.pictures.space_id)
        pictures = session.pictures.get_pictures_by_slot(list({row.slot for row in rows}))
    corrections = [
        TagCorrection(pictures[slot].id, pictures[slot].paths[0], label, concept, is_present)
        for slot, concept, is_present, label in rows
        if slot in pictures
    ]
    return sorted(corrections, key=lambda correction: (correction.path, correction.label))


def add_tag(store: UserDataStore, picture: object, tag: object) -> None:
    """Give `picture` the concept that the keyword `tag` would have, which may be a new one."""
    label = normalize_name(tag)
    with store.open_session() as session:
        digest = require_picture_digest(session, picture)
        library_taxonomy = session.library_taxonomy
        user_concepts = {row[0]: row for row in library_taxonomy.user_concepts.concepts}

        def record_concept(row: UserConceptRow) -> None:
            user_concepts[row[0]] = row

        taxonomy = library_taxonomy.taxonomy
        resolver = ConceptResolver(list(user_concepts.values()), record_concept)
        if label not in taxonomy:
            name = resolver.resolve_keyword(label)
        elif library_taxonomy.is_custom_concept(label):  # the tag must outlive that concept
            name = resolver.resolve_keyword(taxonomy[label].label)
        else:
            name = label
        is_user_concept = name in user_concepts
        _, label, parent = user_concepts.get(name) or (name, taxonomy[name].label, None)
        same_concept = taxonomy.find_concept(label)  # a custom concept can have the same label
    row = _CorrectionRow(digest, name, True, label, is_user_concept, parent)
    _replace_corrections(store, row, [same_concept.name] if same_concept else [])


def reject_tag(store: UserDataStore, picture: object, tag: object) -> None:
    """Mark `tag` wrong in `picture`. That replaces its corrections of any narrower concept."""
    label = normalize_name(tag)
    with store.open_session() as session:
        digest = require_picture_digest(session, picture)
        library_taxonomy = session.library_taxonomy
        concept = library_taxonomy.taxonomy.find_concept(label)
        if concept is None:
            raise library_taxonomy.taxonomy.create_unknown_concept_error(label)
        is_user_concept = library_taxonomy.is_user_concept(concept.name)
        parent = next(
            (row[2] for row in library_taxonomy.user_concepts.concepts if row[0] == concept.name),
            None,
        )
        subtree = library_taxonomy.taxonomy.get_subtree(concept.name)
    row = _CorrectionRow(digest, concept.name, False, concept.label, is_user_concept, parent)
    _replace_corrections(store, row, subtree)


def undo_tag_correction(store: UserDataStore, picture: object, tag: object) -> None:
    """Delete the correction of `tag` in `picture`. Raise `NotFoundError` if there is none."""
    label = normalize_name(tag)
    with store.open_session() as session:
        digest = require_picture_digest(session, picture)
        name = _find_corrected_concept(session, digest, label)
    with store.open_transaction() as db:
        db.execute("DELETE FROM tag_corrections WHERE digest = ? AND concept = ?", (digest, name))


def _find_corrected_concept(session: ReadSession, digest: bytes, tag: str) -> str:
    """Return the corrected concept of the picture `digest` that `tag` names."""
    query = "SELECT concept, label FROM tag_corrections WHERE digest = ?"
    labels_by_name = dict(USER_DATABASE.fetch_rows(session.db, query, digest))
    for name, label in labels_by_name.items():
        if tag.casefold() in (name, label.casefold()):
            return str(name)
    concept = session.library_taxonomy.taxonomy.find_concept(tag)
    if concept and concept.name in labels_by_name:
        return concept.name
    raise NotFoundError(f'The picture has no correction of the tag "{tag}".')


def _replace_corrections(
    store: UserDataStore, row: _CorrectionRow, replaced_concepts: Collection[str]
) -> None:
    """Store `row`, and delete its picture's rows of `replaced_concepts`."""
    if row.parent and row.parent.startswith("given."):  # it is deleted with its label file
        row = row._replace(parent=None)
    with store.open_transaction() as db:
        query = """DELETE FROM tag_corrections
                   WHERE digest = ? AND concept IN (SELECT value FROM json_each(?))"""
        db.execute(query, (row.digest, json.dumps(list(replaced_concepts))))
        db.execute("INSERT OR REPLACE INTO tag_corrections VALUES (?, ?, ?, ?, ?, ?)", row)
