"""Verify a library, and repair the data that can be recomputed, for `check`."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from semblant.analysis.index_writer import IndexWriter
from semblant.analysis.tag_writer import TagWriter
from semblant.datatypes.results import Checkup
from semblant.encoding import Space
from semblant.faces.maintenance import list_face_faults
from semblant.ingest.drafts import exclude_overwritten_drafts
from semblant.ingest.locations import has_names_for_all_locations
from semblant.ingest.metadata_update import commit_keywords_and_full_text
from semblant.ingest.options import IndexOptions
from semblant.ingest.purge import purge_erased_data
from semblant.ingest.run import index_directories
from semblant.ocr import repository as picture_text
from semblant.progress import OnProgress, Progress
from semblant.session.read_session import ReadSession
from semblant.session.stored_columns import list_stored_columns, update_stored_columns
from semblant.session.video_frames import VideoFrames
from semblant.storage import integrity
from semblant.storage.analyses import delete_analyses, find_corrupt_analyses
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.change_log import reset_change_log
from semblant.storage.column_blocks import delete_column_blocks, has_incorrect_blocks
from semblant.storage.database import (
    get_format,
    is_shard,
    open_reader,
    open_writer,
    update_revision,
)
from semblant.storage.erasure import erase_slots, is_erasure_pending
from semblant.storage.files import FileRepository
from semblant.storage.frames import count_videos, list_frame_slots
from semblant.storage.full_text import clear_full_text_index, is_full_text_index_consistent
from semblant.storage.index_files import find_corrupt_index_files, get_method_file_names
from semblant.storage.keywords import delete_keyword_concepts, has_consistent_keywords
from semblant.storage.labels import find_inconsistent_label_imports, rebuild_label_postings
from semblant.storage.locations import clear_location_names
from semblant.storage.migrations import MIN_FORMAT_VERSION
from semblant.storage.pictures import PictureRepository, list_picture_repositories
from semblant.storage.predictions import list_prediction_repositories
from semblant.storage.previews import find_corrupt_previews
from semblant.storage.rdf_snapshots import delete_unpinned_rdf_snapshots, has_corrupt_rdf_snapshot
from semblant.storage.user_data_maintenance import is_user_database_corrupt
from semblant.vector_store.embeddings import find_corrupt_slots, zero_embeddings
from semblant.vision.model_pair import ModelPair

_CORRUPT_DATABASE_MESSAGE = "The catalogue is corrupt."


class _Fault(NamedTuple):
    """Pair the description of a problem with the function that clears it."""

    message: str
    # Removes the corrupt data, so that it can be recomputed. None if no repair is possible.
    clear_corruption: Callable[[], object] | None


def check_library(
    library_path: Path, repair: bool, models: ModelPair, progress: OnProgress
) -> Checkup:
    """Return the library's problems. With `repair`, repair them first, and list those resolved."""
    initial_problems = _list_problems(library_path, progress)
    if not repair or not initial_problems:
        return Checkup(not initial_problems, initial_problems, ())
    is_database_corrupt = initial_problems[0] == _CORRUPT_DATABASE_MESSAGE
    initial_counts = {} if is_database_corrupt else _count_encoded_pictures(library_path)
    _repair_library(library_path, models, progress)
    remaining_problems = _list_problems(library_path, progress)
    final_counts = _count_encoded_pictures(library_path) if initial_counts else {}
    remaining_problems += tuple(
        f"Pictures that lack vectors of {space.model}: {count - final_counts[space]:,}. With their "
        f"drive connected, run: `Library(model={space.model!r}).index()`"
        for space, count in initial_counts.items()
        if len(initial_counts) > 1 and final_counts[space] < count
    )
    repaired_problems = tuple(
        problem for problem in initial_problems if problem not in remaining_problems
    )
    return Checkup(not remaining_problems, remaining_problems, repaired_problems)


def _list_problems(library_path: Path, progress: OnProgress) -> tuple[str, ...]:
    """Run every check on a read-only connection, and return the message of each fault."""
    with open_reader(library_path) as db:
        return tuple(fault.message for fault in _iterate_faults(library_path, db, progress))


def _count_encoded_pictures(library_path: Path) -> dict[Space, int]:
    """Return, for each non-empty space, the number of encoded pictures that have a file."""
    with open_reader(library_path) as db:
        return {
            pictures.space: pictures.slot_count - len(pictures.list_slots_without_files())
            for pictures in list_picture_repositories(db)
            if pictures.slot_count
        }


def _repair_library(library_path: Path, models: ModelPair, progress: OnProgress) -> None:
    """Clear each fault, then recompute the tags, vectors and indexes that belong to `models`.

    Stop at the first fault that cannot be cleared.
    """
    with open_writer(library_path) as db:
        for fault in _iterate_faults(library_path, db, progress):
            if not fault.clear_corruption:
                return
            fault.clear_corruption()
        update_revision(db)
        reset_change_log(db)  # the RDF may have been read from corrupt data
        commit_keywords_and_full_text(db)
        session = ReadSession(library_path, db, models)
        if not session.predictions.tagger_id:
            return  # The library was indexed with other models, which recompute their own data.
        update_stored_columns(session.pictures)
        TagWriter(session, progress).update_stale_tags()
        IndexWriter(ReadSession(library_path, db, models), progress).update_index()
        has_missing_vectors = session.pictures.has_unencoded_pictures()
        has_videos = bool(count_videos(db))
    if has_missing_vectors and not is_shard(library_path):  # its library assigns it the files
        index_directories(
            library_path,
            [],
            IndexOptions(videos=has_videos, objects=False, text=False),
            models,
            progress,
        )
    with open_writer(library_path) as db:
        session = ReadSession(library_path, db, models)
        if methods := get_method_file_names(db, session.predictions.tagger_id):
            from semblant.ingest.paper_pass import repair_method_indexes

            repair_method_indexes(session, methods, has_missing_vectors, progress)


def _iterate_faults(
    library_path: Path, db: sqlite3.Connection, progress: OnProgress
) -> Iterator[_Fault]:
    """Yield the library's faults, in the order in which they must be cleared.

    Each check runs lazily, so it sees the effect of clearing the previous faults.
    """
    progress(Progress("Checking the catalogue", 0, None, "steps"))
    if integrity.find_database_corruption(db):
        yield _Fault(_CORRUPT_DATABASE_MESSAGE, partial(integrity.rebuild_sqlite_indexes, db))
        # The remaining checks read the database, so they cannot be trusted while it is corrupt.
        if corruption := integrity.find_database_corruption(db):
            advice = "restore it from a backup, or index your pictures into a new library"
            yield _Fault(f"If `repair=True` cannot fix that, {advice}: {corruption}", None)
            return
    if count := integrity.count_incorrect_file_counts(db):
        yield _Fault(
            f"Pictures with a wrong count of files: {count:,}.",
            partial(integrity.repair_file_counts, db),
        )
    for pictures in list_picture_repositories(db):
        model = pictures.space.model
        for predictions in list_prediction_repositories(pictures):
            progress(Progress("Checking concepts", 0, pictures.slot_count, "pictures"))
            if not predictions.is_consistent():
                yield _Fault(
                    f"The concepts that were found with {model} are corrupt.",
                    predictions.delete_all_predictions,
                )
        if has_incorrect_blocks(pictures, list_stored_columns()):
            message = "The index of dates, file names and other fields is corrupt."
            yield _Fault(message, partial(delete_column_blocks, db))
        corrupt_slots = find_corrupt_slots(library_path, pictures, progress)
        if slots := exclude_overwritten_drafts(pictures, corrupt_slots):
            message = f"Pictures whose vectors of {model} are corrupt or missing: {len(slots):,}."
            yield _Fault(message, partial(_erase_corrupt_slots, library_path, pictures, slots))
    if count := integrity.count_unencoded_pictures(db):
        advice = "Connect their drive, and run: semblant index"
        yield _Fault(f"Pictures that must be encoded again: {count:,}. {advice}", lambda: None)
    if keys := find_corrupt_analyses(db):
        names = ", ".join(sorted({name for _, name in keys}))
        yield _Fault(
            f"Corrupt results of analyzers ({names}): {len(keys):,}.",
            partial(delete_analyses, db, keys),
        )
    if get_format(db) > MIN_FORMAT_VERSION:
        yield from _iterate_text_faults(db)
    # After an interrupted run, these are stale until the end of the run that resumes it.
    if not FileRepository(db).has_unfinished_root():
        if not has_consistent_keywords(db):
            yield _Fault(
                "The keywords' concepts are corrupt.", partial(delete_keyword_concepts, db)
            )
        if not is_full_text_index_consistent(db):
            message = "The index of titles, captions and people is corrupt."
            yield _Fault(message, partial(_clear_text_and_people, db))
        if not has_names_for_all_locations(db):
            yield _Fault("The names of locations are corrupt.", partial(clear_location_names, db))
    for label_import in find_inconsistent_label_imports(db):
        message = f"The index of the labels from {label_import.source_path} is corrupt."
        yield _Fault(message, partial(rebuild_label_postings, db, label_import.id))
    for path in find_corrupt_index_files(library_path, db):
        yield _Fault(
            f"index/{path.name} is corrupt or missing.", partial(path.unlink, missing_ok=True)
        )
    if has_corrupt_rdf_snapshot(library_path):
        yield _Fault(
            "The RDF snapshot is corrupt.", partial(delete_unpinned_rdf_snapshots, library_path)
        )
    if get_format(db) > MIN_FORMAT_VERSION and is_erasure_pending(db):
        message = "A forget was not completed, so erased data may remain in the library's files."
        yield _Fault(message, partial(purge_erased_data, library_path, db, None))
    if paths := find_corrupt_previews(library_path):
        yield _Fault(f"Corrupt thumbnails: {len(paths):,}.", lambda: [*map(Path.unlink, paths)])
    yield from map(_Fault._make, list_face_faults(library_path))
    if is_user_database_corrupt(library_path):
        message = (
            f"{USER_DATABASE.file_name} is corrupt. Restore it from a backup, or delete it and "
            "lose the albums, saved searches and tag corrections."
        )
        yield _Fault(message, lambda: None)


def _iterate_text_faults(db: sqlite3.Connection) -> Iterator[_Fault]:
    """Yield the faults of the text that was read in pictures, and then those of its index."""
    if picture_ids := picture_text.find_corrupt_texts(db):
        message = f"Pictures whose recognized text is corrupt: {len(picture_ids):,}."
        yield _Fault(message, partial(picture_text.requeue_pictures, db, picture_ids))
    if not picture_text.is_word_index_consistent(db):
        message = "The index of the text in pictures is corrupt."
        yield _Fault(message, partial(picture_text.rebuild_word_index, db))


def _clear_text_and_people(db: sqlite3.Connection) -> None:
    """Clear the full-text index and the people that it covers, since either may be corrupt."""
    delete_keyword_concepts(db)
    clear_full_text_index(db)


def _erase_corrupt_slots(library_path: Path, pictures: PictureRepository, slots: list[int]) -> None:
    """Mark `slots` as erased, commit, and overwrite their vectors with zeros.

    A video is encoded as a whole, so all its frames are erased.
    """
    frames = VideoFrames(list_frame_slots(pictures.db, pictures.space_id), pictures.slot_count)
    slots = frames.expand_slots(slots).tolist()
    erase_slots(pictures, sorted(set(slots).difference(pictures.list_erased_slots())))
    pictures.db.commit()
    zero_embeddings(library_path, pictures, slots, allow_growth=True)
