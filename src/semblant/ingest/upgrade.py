"""Add what an older release did not store. Each pass is imported only if it has pictures."""

import sqlite3
from collections.abc import Sequence

from semblant.media.walk import is_within_directory
from semblant.progress import OnProgress
from semblant.session.read_session import ReadSession
from semblant.storage.files import FileRepository
from semblant.storage.rereading import (
    PictureFiles,
    list_outdated_pictures,
    list_unmeasured_pictures,
)


def upgrade_pictures(
    session: ReadSession, directories: Sequence[bytes], progress: OnProgress
) -> None:
    """Correct the pictures below `directories`, or all roots, that an older release misread.

    Call this before the scan, which encodes the misdecoded pictures again.
    """
    db = session.db
    if jobs := _restrict_jobs(db, list_outdated_pictures(db), directories):
        from semblant.ingest.rereading import reread_pictures

        files = FileRepository(db)
        for root in directories or files.get_root_directories():
            files.set_unfinished(root, True)
        reread_pictures(session, jobs, progress)


def upgrade_moved_pictures(
    db: sqlite3.Connection, directories: Sequence[bytes], progress: OnProgress
) -> None:
    """Read the outdated pictures whose files the scan found at a new path or with new times."""
    if jobs := _restrict_jobs(db, list_outdated_pictures(db), directories):
        from semblant.ingest.rereading import reread_headers

        reread_headers(db, jobs, progress)


def measure_old_pictures(
    db: sqlite3.Connection, directories: Sequence[bytes], progress: OnProgress
) -> None:
    """Store the pixel statistics that an older release lacked, below `directories` or all roots."""
    if jobs := _restrict_jobs(db, list_unmeasured_pictures(db), directories):
        from semblant.ingest.pixel_measuring import measure_pictures

        measure_pictures(db, jobs, progress)


def _restrict_jobs(
    db: sqlite3.Connection, jobs: Sequence[PictureFiles], directories: Sequence[bytes]
) -> list[PictureFiles]:
    """Return `jobs` with only their files below `directories`, dropping jobs that have none.

    If `directories` is empty, all roots are used.
    """
    roots = directories or FileRepository(db).get_root_directories()
    restricted_jobs = []
    for job in jobs:
        files = [
            (path, signature)
            for path, signature in job.online_files
            if any(is_within_directory(path, root) for root in roots)
        ]
        if files:
            restricted_jobs.append(job._replace(online_files=files))
    return restricted_jobs
