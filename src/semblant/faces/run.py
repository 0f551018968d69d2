"""Run the face pass of `index`. Neither missing models nor a corrupt database stop other passes."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from semblant.analysis.executors import Executors
from semblant.common.batching import iterate_batches
from semblant.errors import LibraryError, ModelError
from semblant.faces.clustering import update_clusters
from semblant.faces.database import open_face_writer, write_transaction
from semblant.faces.embeddings import FACE_MODEL_VERSION
from semblant.faces.maintenance import (
    CORRUPT_DATABASE_MESSAGE,
    LAST_PICTURE_ID_QUERY,
    is_face_database_corrupt,
)
from semblant.faces.repository import set_model_version, update_region_names
from semblant.storage.database import open_reader
from semblant.storage.faces import list_pending_face_slots

_REGION_BATCH_SIZE = 4096
# A download that times out must not hold up every rescan of `watch`.
_RETRY_DELAY_TO_FAILURE_TIME_RATIO = 20


class _ModelFailure(NamedTuple):
    note: str
    retry_time: float  # of `time.monotonic`


_model_failures: dict[Path, _ModelFailure] = {}  # the latest in this process, by library


def prepare_face_database(
    library_path: Path, catalogue: sqlite3.Connection, is_enabled: bool | None
) -> None:
    """Create the face database if necessary, and store `is_enabled` unless it is None.

    Call it before pictures are added to `catalogue`. `run_face_pass` reports any corruption.
    """
    with _suppress_corruption(library_path, notes=[]), open_face_writer(library_path) as db:
        _reserve_picture_ids(db, catalogue)
        if is_enabled is not None:
            with write_transaction(db):
                query = "UPDATE face_state SET is_enabled = ?1 WHERE is_enabled != ?1"
                db.execute(query, (is_enabled,))


def run_face_pass(
    executors: Executors, root_directories: Sequence[bytes], *, is_requested: bool
) -> None:
    """Analyze the pending pictures below `root_directories`, and cluster, if the pass is enabled.

    If the models are unavailable or the face database is corrupt, the report gets a note and the
    pictures stay pending. With `is_requested`, the models are retried without any delay.
    """
    session = executors.session
    library_path = session.library_path
    session.db.commit()
    if is_requested:
        _model_failures.pop(library_path, None)
    with (
        _suppress_corruption(library_path, executors.report.notes),
        open_face_writer(library_path) as db,
    ):
        if not db.execute("SELECT 1 FROM face_state WHERE is_enabled").fetchall():
            return
        with write_transaction(db):
            set_model_version(db, FACE_MODEL_VERSION)
        _apply_region_changes(db, session.db)
        with open_reader(library_path) as reader:
            pending_slots = list_pending_face_slots(reader, session.pictures.space_id)
        if pending_slots:
            _analyze_pictures(db, pending_slots, executors, root_directories)
        update_clusters(db)


@contextmanager
def _suppress_corruption(library_path: Path, notes: list[str]) -> Iterator[None]:
    """Replace the block's LibraryError with an entry in `notes` if the face database is corrupt."""
    try:
        yield
    except LibraryError:
        if not is_face_database_corrupt(library_path):
            raise
        notes.append(f"The faces are pending, because {CORRUPT_DATABASE_MESSAGE}")


def _reserve_picture_ids(db: sqlite3.Connection, catalogue: sqlite3.Connection) -> None:
    """Keep `catalogue` from giving a new picture an id that the face database refers to.

    A catalogue that was restored from a backup, or deleted, has lost its latest ids.
    """
    query = """SELECT max(coalesce((SELECT max(picture) FROM face_scans), 0),
                          coalesce((SELECT max(frame) FROM faces), 0))"""
    (max_picture_id,) = db.execute(query).fetchone()
    if max_picture_id > catalogue.execute(LAST_PICTURE_ID_QUERY).fetchone()[0]:
        catalogue.execute("DELETE FROM sqlite_sequence WHERE name = 'pictures'")
        catalogue.execute("INSERT INTO sqlite_sequence VALUES ('pictures', ?)", (max_picture_id,))
        catalogue.commit()


def _apply_region_changes(db: sqlite3.Connection, catalogue: sqlite3.Connection) -> None:
    """Consume the catalogue's log of changed regions. It is cleared last, so a retry is safe."""
    rows = catalogue.execute("SELECT picture_id FROM region_changes").fetchall()
    for picture_ids in iterate_batches([row[0] for row in rows], _REGION_BATCH_SIZE):
        with write_transaction(db):
            update_region_names(db, catalogue, picture_ids)
    if rows:
        catalogue.execute("DELETE FROM region_changes")
        catalogue.commit()


def _analyze_pictures(
    db: sqlite3.Connection,
    slots: Sequence[int],
    executors: Executors,
    root_directories: Sequence[bytes],
) -> None:
    """Run the face models on `slots`. An unchanged rescan does not import what they need."""
    from semblant.analysis.runner import AnalysisRunner
    from semblant.faces.task import FaceTask

    library_path = executors.session.library_path
    start_time = time.monotonic()
    failure = _model_failures.get(library_path)
    if failure and start_time < failure.retry_time:
        executors.report.notes.append(failure.note)
        return
    task = FaceTask(executors.session, db, slots, executors.report)
    try:
        AnalysisRunner(executors, root_directories).run_tasks([task])
    except ModelError as error:
        note = (
            f"The faces are pending, because their models are unavailable. {error} "
            "To try again: semblant index --faces"
        )
        end_time = time.monotonic()
        retry_delay = _RETRY_DELAY_TO_FAILURE_TIME_RATIO * (end_time - start_time)
        _model_failures[library_path] = _ModelFailure(note, end_time + retry_delay)
        executors.report.notes.append(note)
