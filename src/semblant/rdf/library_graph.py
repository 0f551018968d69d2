"""Implement `sparql`: bring the RDF snapshot up to date, and query it."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from semblant.errors import InputError, LibraryError
from semblant.progress import OnProgress
from semblant.rdf.sparql import DocumentRequest, execute_sparql_query, start_sparql_worker
from semblant.storage.change_log import require_logged_reads
from semblant.storage.database import open_reader, translate_storage_errors
from semblant.vision.model_pair import ModelPair

MAX_SPARQL_QUERY_LENGTH = 1_000_000  # characters


def query_library_graph(
    library: Path,
    query: str,
    timeout: float | None,
    models: ModelPair,
    progress: OnProgress,
    document_request: DocumentRequest | None = None,
    *,
    include_coordinates: bool = False,
) -> Any:
    """Validate `query` and `timeout`, and return the result of `execute_sparql_query`.

    The RDF snapshot of `library` is brought up to date, and rebuilt once if it is corrupt.
    Raise InputError for a blank or overlong `query`, or an invalid `timeout`, which is in seconds.
    """
    if not isinstance(query, str) or not query.strip():
        raise InputError(
            "Give a query, such as: SELECT ?path { ?image a c:dog-n-01 ; sem:path ?path }"
        )
    if len(query) > MAX_SPARQL_QUERY_LENGTH:
        raise InputError(
            f"The query is longer than the limit of {MAX_SPARQL_QUERY_LENGTH:,} characters."
        )
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e6):
        raise InputError(f"The timeout must be a number of seconds above 0, and not {timeout!r}.")
    query = query.removeprefix("\ufeff")
    # The worker is killed before the snapshot is unpinned.
    with ExitStack() as exit_stack, start_sparql_worker() as worker:
        snapshot = _acquire_snapshot(library, models, progress, include_coordinates, exit_stack)
        with suppress(LibraryError):  # the snapshot is corrupt
            return execute_sparql_query(worker, snapshot, query, timeout, document_request)
    from semblant.storage.rdf_snapshots import delete_unpinned_rdf_snapshots

    delete_unpinned_rdf_snapshots(library)
    with ExitStack() as exit_stack, start_sparql_worker() as worker:
        snapshot = _acquire_snapshot(library, models, progress, include_coordinates, exit_stack)
        return execute_sparql_query(worker, snapshot, query, timeout, document_request)


def _acquire_snapshot(
    library: Path,
    models: ModelPair,
    progress: OnProgress,
    include_coordinates: bool,
    exit_stack: ExitStack,
) -> Path:
    """Return the directory of the current RDF snapshot, updating or building it if necessary.

    The snapshot is pinned against deletion until `exit_stack` closes. Raise LibraryError if the
    disk has too little free space to build it.
    """
    # These imports overlap with the start-up of the worker.
    from semblant.rdf.snapshot_source import SnapshotSource
    from semblant.storage.rdf_snapshots import lock_rdf_snapshots, pin_rdf_snapshot

    with open_reader(library):  # raises for a missing library, before the lock file is created
        pass
    with (
        translate_storage_errors(library),
        lock_rdf_snapshots(library),
        open_reader(library) as db,
        require_logged_reads(db),
    ):
        source = SnapshotSource(library, db, models, progress, include_coordinates)
        return pin_rdf_snapshot(library, source, exit_stack)
