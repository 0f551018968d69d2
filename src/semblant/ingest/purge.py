"""Remove the data of erased pictures from the library's files. Every step is idempotent."""

import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from semblant.common.arrays import Ids
from semblant.errors import LibraryError
from semblant.faces.maintenance import erase_orphaned_faces
from semblant.storage.erasure import (
    clear_pending_erasures,
    truncate_write_ahead_log,
    vacuum_database,
)
from semblant.storage.index_files import (
    commit_index_files,
    delete_unused_index_files,
    discard_method_file,
    get_method_file_space_ids,
    list_index_file_names,
    map_index_files,
    write_index_file,
)
from semblant.storage.pictures import PictureRepository, list_picture_repositories
from semblant.storage.rdf_snapshots import delete_unpinned_rdf_snapshots, list_rdf_snapshots
from semblant.storage.user_data_maintenance import vacuum_user_database
from semblant.vector_store.embeddings import zero_embeddings


def purge_erased_data(
    library_path: Path, db: sqlite3.Connection, slots_by_space: Mapping[int, Sequence[int]] | None
) -> None:
    """Remove erased pictures from the vector, index, RDF, face and database files, and commit.

    `slots_by_space` has the slots whose vectors must be zeroed; None selects all erased slots. If
    any data remains, raises a `LibraryError` that lists it, and the erasures stay pending.
    """
    remaining_data: list[str] = []
    delete_unpinned_rdf_snapshots(library_path)
    if list_rdf_snapshots(library_path):
        remaining_data.append("paths and text in an RDF snapshot that a SPARQL query is reading")

    try:
        for pictures in list_picture_repositories(db):
            erased_slots = pictures.list_erased_slots()
            slots = erased_slots if slots_by_space is None else slots_by_space[pictures.space_id]
            zero_embeddings(library_path, pictures, slots, allow_growth=False)
            _discard_method_files(library_path, pictures, np.array(erased_slots, np.int64))
            _remove_index_codes(library_path, pictures, np.array(erased_slots, np.int64))
        db.commit()
    except (OSError, sqlite3.OperationalError) as error:
        db.rollback()
        remaining_data.append(f"vectors or index codes, which could not be rewritten ({error})")
    if delete_unused_index_files(library_path, db):
        remaining_data.append("codes in index files that another process has open")

    try:
        erase_orphaned_faces(library_path)
    except LibraryError as error:
        remaining_data.append(f"faces ({error})")

    try:
        vacuum_user_database(library_path)
    except LibraryError as error:
        remaining_data.append(f"entries of albums and corrections ({error})")

    try:
        vacuum_database(db)
        if not truncate_write_ahead_log(db):
            remaining_data.append(
                "paths and text in the catalogue, which another connection is reading"
            )
    except sqlite3.OperationalError as error:
        db.rollback()
        remaining_data.append(
            "paths and text in the catalogue, whose rewrite needs free disk space of twice its "
            f"size ({error})"
        )

    if remaining_data:
        raise LibraryError(
            f"forget is incomplete. Searches no longer return the data, but {library_path} still "
            f"contains {'; and '.join(remaining_data)}. "
            "Remove the cause and run the same forget again."
        )
    clear_pending_erasures(db)
    db.commit()


def _discard_method_files(
    library_path: Path, pictures: PictureRepository, erased_slots: Ids
) -> None:
    """Discard each file of a paper's method that is unreadable or includes `erased_slots`.

    Such a file has descriptors and a model fitted to them, so the method must be fitted again.
    """
    for name, space_id in get_method_file_space_ids(pictures.db).items():
        if space_id == pictures.space_id:
            parts = map_index_files(library_path, [name])
            if not parts or np.isin(parts[0]["slots"], erased_slots).any():
                discard_method_file(pictures.db, name)


def _remove_index_codes(library_path: Path, pictures: PictureRepository, erased_slots: Ids) -> None:
    """Replace the space's vector index files with ones that have no codes of `erased_slots`."""
    names = list_index_file_names(pictures.db, pictures.space_id)
    if names and len(erased_slots):
        new_names = _rewrite_index_files(library_path, names, erased_slots)
        commit_index_files(library_path, pictures.db, pictures.space_id, new_names)


def _rewrite_index_files(library_path: Path, names: Sequence[str], erased_slots: Ids) -> list[str]:
    """Write the index without `erased_slots`, and return the file names that replace `names`.

    Corrupt files are omitted. The result is empty if the codebook is corrupt or no entry remains.
    """
    from semblant.index.auto.quantized_index import (
        QuantizedIndex,
        serialize_quantizer,
        serialize_segment,
    )
    from semblant.index.auto.segment import remove_ids

    index = QuantizedIndex.from_parts(map_index_files(library_path, names))
    if not index:
        return []
    new_names = list(names[: 1 + len(index.segments)])
    leaf_sizes = np.zeros_like(index.leaf_sizes)
    for position, segment in enumerate(index.segments, 1):
        new_segment = remove_ids(segment, erased_slots, index.quantizer.codebook.code_size)
        if new_segment:
            new_names[position], _ = write_index_file(library_path, serialize_segment(new_segment))
        leaf_sizes += (new_segment or segment).leaf_sizes
    if not leaf_sizes.any():
        return []
    # The centroid of an empty leaf may describe erased pictures, and no others.
    if index.quantizer.codebook.centroids[leaf_sizes == 0].any():
        centroids = index.quantizer.codebook.centroids.copy()
        centroids[leaf_sizes == 0] = 0
        new_names[0], _ = write_index_file(
            library_path, {**serialize_quantizer(index.quantizer), "centres": centroids}
        )
    return new_names
