"""Transfer labels, catalogue rows, albums and corrections to an edited file's new content."""

from collections.abc import Sequence

import numpy as np

from semblant.datatypes.results import Report
from semblant.errors import LibraryError
from semblant.session.read_session import ReadSession
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.catalogue_values import copy_catalogue_row, get_catalogue_rows
from semblant.storage.history import EditRelation, PictureEdit, pop_edits
from semblant.storage.imports import list_imports
from semblant.storage.labels import copy_label_entries, iterate_label_entries

_MIN_RETOUCH_SIMILARITY = 0.85  # cosine between two versions of one picture


def transfer_annotations(session: ReadSession, report: Report) -> None:
    """Consume the pending edits, and give each new version the user's data of the old one."""
    db = session.db
    edits = pop_edits(db)
    if edits and (list_imports(db, "labels") or list_imports(db, "metadata")):
        _transfer_imported_data(session, edits, report)
    if edits and USER_DATABASE.exists_in(session.library_path):
        try:
            _transfer_albums_and_corrections(session, edits)
        except LibraryError as error:
            report.notes.append(f"Edited pictures lost their albums and corrections: {error}")


def _transfer_albums_and_corrections(session: ReadSession, edits: Sequence[PictureEdit]) -> None:
    """Transfer both to a retouched version, and the albums also to any other replacement.

    A replacement with another capture time is a different photograph, and gets neither.
    """
    from semblant.storage.user_data_maintenance import VersionTransfer, transfer_user_data

    query = """SELECT old.digest, new.digest, coalesce(old.taken = new.taken, 1)
               FROM pictures AS old, pictures AS new WHERE old.id = ? AND new.id = ?"""
    transfers = []
    for old_id, new_id, relation, is_old_deleted in edits:
        if relation is EditRelation.UNRELATED:
            continue
        is_retouched, _ = _compare_pictures(session, old_id, new_id)
        old_digest, new_digest, is_same_time = session.db.execute(
            query, (old_id, new_id)
        ).fetchone()
        is_replaced = is_old_deleted and relation is EditRelation.PREVIOUS
        if is_retouched or (is_replaced and is_same_time):
            transfers.append(VersionTransfer(old_digest, new_digest, is_retouched, is_old_deleted))
    transfer_user_data(session.library_path, transfers)


def _transfer_imported_data(
    session: ReadSession, edits: Sequence[PictureEdit], report: Report
) -> None:
    """Copy imported labels and catalogue rows to the new content of each edited file.

    Labels go to a retouched version of the same size. A catalogue row also goes to a different
    photograph that replaces the last file of the old one. `report` gets a note about
    annotations that are left without a file.
    """
    db = session.db
    label_sources: dict[int, int] = {}  # old picture id, by new picture id
    unlabelled_ids: set[int] = set()
    lost_row_count = 0
    for old_id, new_id, relation, is_old_deleted in edits:
        is_retouched = False
        is_same_size = False
        if relation is not EditRelation.UNRELATED:
            is_retouched, is_same_size = _compare_pictures(session, old_id, new_id)
        is_replaced = is_old_deleted and relation is not EditRelation.EARLIER

        if is_retouched or (is_replaced and relation is EditRelation.PREVIOUS):
            copy_catalogue_row(db, old_id, new_id, with_label_fields=is_retouched)
        elif is_replaced and get_catalogue_rows(db, [old_id, new_id]).keys() == {old_id}:
            lost_row_count += 1

        labelled_ids = {entry.picture_id for entry in iterate_label_entries(db, [old_id, new_id])}
        if labelled_ids == {old_id}:
            if is_retouched and is_same_size:
                label_sources.setdefault(new_id, old_id)
            elif is_replaced:
                unlabelled_ids.add(new_id)
    copy_label_entries(db, [(old_id, new_id) for new_id, old_id in label_sources.items()])

    if lost_label_count := len(unlabelled_ids - label_sources.keys()):
        report.notes.append(
            "Labelled pictures that were resized or replaced, and have no labels now: "
            f"{lost_label_count:,}. Import the labels again if they still fit."
        )
    if lost_row_count:
        report.notes.append(
            "Files that were overwritten by another indexed picture, and have no catalogue row "
            f"now: {lost_row_count:,}. Import the catalogue again if the rows still apply."
        )


def _compare_pictures(session: ReadSession, old_id: int, new_id: int) -> tuple[bool, bool]:
    """Return (is retouched, is same size) for picture `new_id` relative to `old_id`.

    Retouched means that their embeddings are similar. Both are False unless both pictures are
    encoded.
    """
    slots = list(session.pictures.get_slots_by_picture_id([old_id, new_id]).values())
    if len(slots) != 2:
        return False, False
    first_vector, second_vector = (
        session.get_embeddings().global_embeddings[slots].astype(np.float32)
    )
    _, (first_size, second_size) = session.pictures.get_ids_and_sizes(slots)
    return bool(first_vector @ second_vector >= _MIN_RETOUCH_SIMILARITY), first_size == second_size
