"""Erase a directory, an imported file, or the deleted pictures from the library, for `forget`."""

import logging
import os
import shlex
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from semblant.common.batching import iterate_batches
from semblant.common.paths import encode_path_variants, encode_real_path
from semblant.datatypes.results import Report
from semblant.errors import InputError, LibraryError
from semblant.faces.maintenance import erase_all_faces
from semblant.ingest.metadata_update import commit_keywords_and_full_text, update_file_metadata
from semblant.ingest.purge import purge_erased_data
from semblant.ingest.sidecars import discard_stale_sidecar_metadata
from semblant.media.cloud import is_cloud_only
from semblant.storage import erasure
from semblant.storage.custom_concepts import list_custom_concepts, merge_concept_changes
from semblant.storage.database import open_reader, open_writer, update_revision
from semblant.storage.files import FileRepository, decode_path
from semblant.storage.frames import add_frame_ids
from semblant.storage.history import clear_file_history, pop_former_pictures
from semblant.storage.imports import delete_imports
from semblant.storage.keywords import delete_unused_user_concepts
from semblant.storage.pending_concepts import list_pending_concepts
from semblant.storage.pictures import PictureRepository, list_picture_repositories
from semblant.storage.previews import delete_previews
from semblant.storage.user_data_maintenance import erase_user_data
from semblant.vector_store.embeddings import map_embeddings

_logger = logging.getLogger(__name__)

_MIN_EXAMPLE_SIMILARITY = 0.999  # cosine between an example's vector and its picture's stored one
_SLOT_BATCH_SIZE = 4096


def forget_pictures(library_path: Path, path: Path | None, *, deleted: bool = False) -> int:
    """Erase what was at or below `path`, and with `deleted` every picture that has no file.

    Returns the count for `path` (see `_remove_path`) plus the number of other deleted pictures.
    """
    if path is None and not deleted:
        raise InputError("forget requires a path, `deleted=True` or `faces=True`.")
    with open_writer(library_path, create=False) as db:
        is_retry = erasure.is_erasure_pending(db)
        count = 0
        selected_ids: set[int] = set()
        if path is not None:
            count, selected_ids = _remove_path(db, path)
        digests = erasure.get_orphaned_picture_digests(db)
        if deleted:
            count += len(digests.keys() - selected_ids)
            clear_file_history(db)
        else:
            digests = {
                picture_id: digests[picture_id] for picture_id in digests.keys() & selected_ids
            }

        slots_by_space = _erase_pictures(library_path, db, digests)
        # A picture with a remaining copy still has the text of the forgotten sidecar.
        if remaining_ids := selected_ids - digests.keys():
            discard_stale_sidecar_metadata(db, remaining_ids)
            update_file_metadata(db, Report())
        erasure.add_pending_erasure(db, b"" if path is None else encode_real_path(path))
        commit_keywords_and_full_text(db)
        purge_erased_data(library_path, db, None if is_retry else slots_by_space)
        if path is not None and not path.is_file():
            _warn_about_unlocated_pictures(db)
        return count


def forget_faces(library_path: Path) -> int:
    """Erase the face database and the RDF that was derived from it. Return the number of faces."""
    with open_writer(library_path, create=False) as db:
        erasure.add_pending_erasure(db, b"")
        update_revision(db)
        db.commit()
        face_count = erase_all_faces(library_path)
        purge_erased_data(library_path, db, None)
        return face_count


def _remove_path(db: sqlite3.Connection, path: Path) -> tuple[int, set[int]]:
    """Delete the files and imports at or below `path`. Return a count, and the files' pictures.

    The count is that of the picture files; without any, that of the pictures that were deleted
    from there; and without those, that of the pictures that the imports annotated.
    """
    files = FileRepository(db)
    is_known = erasure.is_erasure_pending(db, encode_real_path(path))
    file_count = 0
    picture_ids: set[int] = set()
    picture_ids_by_source: dict[Path, list[int]] = {}
    for path_variant in dict.fromkeys(encode_path_variants(path)):
        if path_variant in files.get_root_directories() or files.get_directory_ids(path_variant):
            is_known = True
        if picture_id := _remove_deleted_file(files, path_variant):
            file_count += 1
            picture_ids.add(picture_id)
        file_count += files.count_subtree_picture_files(path_variant)
        picture_ids |= files.get_picture_ids(path_variant) | pop_former_pictures(db, path_variant)
        picture_ids_by_source |= delete_imports(db, path_variant)
        files.delete_subtree(path_variant)
    if not (is_known or picture_ids or picture_ids_by_source):
        raise _create_unknown_path_error(db, path)

    annotated_ids: set[int] = set()
    for source, source_picture_ids in picture_ids_by_source.items():
        annotated_ids.update(source_picture_ids)
        outside_count = len(set(source_picture_ids) - picture_ids)
        if outside_count and source != decode_path(encode_real_path(path)):
            _logger.warning(
                "Also forgot the import %r. Pictures outside the directory that it annotated: %d.",
                str(source),
                outside_count,
            )
    return file_count or len(picture_ids) or len(annotated_ids), picture_ids


def _remove_deleted_file(files: FileRepository, path: bytes) -> int | None:
    """If `path` was a picture file at the last scan, delete its row and return its picture id.

    Returns None for any other path. Raises InputError if the file still exists.
    """
    picture_file = files.find_picture_file(path)
    if not picture_file:
        return None
    if os.path.isfile(path) or is_cloud_only(path):
        raise InputError(
            f"{decode_path(path)} is a picture that still exists, not a directory. To erase it, "
            "delete the file or exclude it with index `exclude=`, then run forget again."
        )
    key, picture_id = picture_file
    files.delete_file(key)
    return picture_id


def _create_unknown_path_error(db: sqlite3.Connection, path: Path) -> InputError:
    """Return the error for a `path` that is neither an indexed directory nor an import."""
    if path.is_file():
        return InputError(
            f"{path} is not a directory, an imported label file or an imported catalogue."
        )
    message = f"{path} is not in the library. To list its directories: semblant status"
    if erasure.count_unlocated_pictures(db):
        message += ". To erase all deleted and excluded pictures: `Library.forget(deleted=True)`"
    return InputError(message)


def _erase_pictures(
    library_path: Path, db: sqlite3.Connection, digests: dict[int, bytes]
) -> dict[int, list[int]]:
    """Delete the rows and previews of the pictures in `digests`; return their slots by space id."""
    picture_ids = add_frame_ids(db, digests)
    slots_by_space = {}
    repositories = list_picture_repositories(db)
    for pictures in repositories:
        slots = sorted(pictures.get_slots_by_picture_id(picture_ids).values())
        slots_by_space[pictures.space_id] = slots
        if slots:
            with suppress(LibraryError):  # a library whose vector files are corrupt is erased too
                _warn_about_teaching_examples(library_path, pictures, slots)
            erasure.erase_slots(pictures, slots)
    erasure.erase_pictures(db, picture_ids)
    delete_unused_user_concepts(db)
    delete_previews(library_path, digests.values())
    erase_user_data(
        library_path,
        set(digests.values()),
        {each.space: slots_by_space[each.space_id] for each in repositories},
    )
    return slots_by_space


def _warn_about_teaching_examples(
    library_path: Path, pictures: PictureRepository, slots: Sequence[int]
) -> None:
    """Log each taught concept that keeps a copy of the vector in one of `slots`."""
    with open_reader(library_path) as reader:
        pending = list_pending_concepts(reader, pictures.space)
    custom_concepts = merge_concept_changes(
        list_custom_concepts(pictures.db, pictures.space_id, pictures.space.dimensions),
        {each.name: each.custom_concept for each in pending},
    )
    if not custom_concepts:
        return
    stored_vectors = map_embeddings(library_path, pictures).global_embeddings
    for custom_concept in custom_concepts:
        is_erased = np.zeros(len(custom_concept.example_embeddings), bool)
        for batch_slots in iterate_batches(slots, _SLOT_BATCH_SIZE):
            batch = stored_vectors[batch_slots].astype(np.float32)
            similarities = batch @ custom_concept.example_embeddings.T
            is_erased |= (similarities >= _MIN_EXAMPLE_SIMILARITY).any(axis=0)
        if is_erased.any():
            _logger.warning(
                "The taught concept %r still uses vectors of forgotten pictures as examples: %d. "
                "To erase them: semblant unteach %s",
                custom_concept.label,
                is_erased.sum(),
                shlex.quote(custom_concept.label),
            )


def _warn_about_unlocated_pictures(db: sqlite3.Connection) -> None:
    """Log the number of deleted pictures whose former directory was never recorded, if any."""
    if count := erasure.count_unlocated_pictures(db):
        _logger.warning(
            "Deleted or excluded pictures that were kept, because an earlier version did not "
            "record their directory: %d. To erase all deleted pictures: "
            "`Library.forget(deleted=True)`",
            count,
        )
