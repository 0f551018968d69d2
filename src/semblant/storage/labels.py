"""Store imported labels: by entry, as in the label file, and as postings by concept for search."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from semblant.common.arrays import Ids
from semblant.storage.database import update_revision
from semblant.storage.imports import StoredImport, list_imports
from semblant.storage.postings import StructuredArray

OBJECT_ANNOTATION_DTYPE = np.dtype(
    [
        ("class", "<u4"),  # an index into the import's classes
        ("crowd", "?"),
        ("edges", "<f8", 4),  # as in the label file; NaN for a label without a box
        ("area", "<f8"),  # NaN if the label file has none
        ("box", "<u4", 4),  # in pixels of the upright picture
    ]
)
LABEL_POSTING_DTYPE = np.dtype(
    [
        ("entry", "<u4"),
        ("counted", "<u4"),  # the number of annotations that have a box and are not crowds
        ("uncounted", "?"),  # whether there are any other annotations
        ("centres", "<f4", (2, 2)),  # (minimum, maximum) by (x, y); NaN without a box
    ]
)


class LabelEntry(NamedTuple):
    """The annotations that one label file has for one picture."""

    import_id: int
    picture_id: int
    annotations: StructuredArray
    details: Any  # the image's name, id and size, and the annotations' ids and outlines


def insert_label_entries(
    db: sqlite3.Connection, import_id: int, entries: Iterable[tuple[int, StructuredArray, str]]
) -> None:
    """Store each (picture id, annotations, details as JSON), with entry indexes from 0."""
    rows = (
        (import_id, entry_index, picture_id, annotations.tobytes(), details_json)
        for entry_index, (picture_id, annotations, details_json) in enumerate(entries)
    )
    db.executemany("INSERT INTO labelled VALUES (?, ?, ?, ?, ?)", rows)


def insert_label_postings(
    db: sqlite3.Connection,
    import_id: int,
    concepts: Sequence[str],
    entry_indexes: Ids,
    annotations: StructuredArray,
) -> None:
    """Build and store the postings of an import.

    `concepts` has the concept of each class, and `entry_indexes` the entry of each annotation.
    """
    postings = _build_postings(concepts, entry_indexes, annotations)
    rows = ((import_id, concept, blob) for concept, blob in postings.items())
    db.executemany("INSERT INTO label_postings VALUES (?, ?, ?)", rows)


def rebuild_label_postings(db: sqlite3.Connection, import_id: int) -> None:
    """Recompute the postings of an import from its stored entries, and update the revision."""
    db.execute("DELETE FROM label_postings WHERE import = ?", (import_id,))
    insert_label_postings(db, import_id, *_read_annotations(db, import_id))
    update_revision(db)


def find_inconsistent_label_imports(db: sqlite3.Connection) -> Iterator[StoredImport]:
    """Yield the label imports whose stored postings differ from those built from their entries."""
    query = "SELECT concept, entries FROM label_postings WHERE import = ?"
    for label_import in list_imports(db, "labels"):
        stored_postings = dict(db.execute(query, (label_import.id,)))
        if stored_postings != _build_postings(*_read_annotations(db, label_import.id)):
            yield label_import


def _read_annotations(
    db: sqlite3.Connection, import_id: int
) -> tuple[list[str], Ids, StructuredArray]:
    """Return an import's concept per class, entry index per annotation, and annotations."""
    (details,) = (stored.details for stored in list_imports(db, "labels") if stored.id == import_id)
    rows = db.execute(
        "SELECT entry, things FROM labelled WHERE import = ?", (import_id,)
    ).fetchall()
    entry_indexes = np.array([entry for entry, _ in rows], np.int64)
    return (
        [concept for concept, *_ in details["classes"]],
        entry_indexes.repeat([len(blob) // OBJECT_ANNOTATION_DTYPE.itemsize for _, blob in rows]),
        np.frombuffer(b"".join(blob for _, blob in rows), OBJECT_ANNOTATION_DTYPE),
    )


def _build_postings(
    concepts: Sequence[str], entry_indexes: Ids, annotations: StructuredArray
) -> dict[str, bytes]:
    """Return {concept: packed postings}, with one posting per entry that has the concept."""
    if not concepts:
        return {}
    names, concept_index_by_class = np.unique(concepts, return_inverse=True)
    # A key has the concept index in its upper 32 bits, and the entry index in its lower 32.
    keys = concept_index_by_class[annotations["class"]].astype(np.int64) << 32 | entry_indexes
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    annotations = annotations.take(order)
    group_starts = np.flatnonzero(np.diff(keys, prepend=-1))

    has_box = ~np.isnan(annotations["edges"][:, 0])
    is_counted = has_box & ~annotations["crowd"]
    boxes = annotations["box"]
    centers = np.where(has_box[:, None], (boxes[:, :2] + boxes[:, 2:]) / 2, np.nan)

    postings = np.empty(len(group_starts), LABEL_POSTING_DTYPE)
    postings["entry"] = keys[group_starts] & 0xFFFFFFFF
    postings["counted"] = np.add.reduceat(is_counted, group_starts, dtype=np.int64)
    postings["uncounted"] = np.logical_or.reduceat(~is_counted, group_starts)
    postings["centres"][:, 0] = np.fmin.reduceat(centers, group_starts)
    postings["centres"][:, 1] = np.fmax.reduceat(centers, group_starts)

    concept_starts = np.searchsorted(keys[group_starts] >> 32, range(1, len(names)))
    parts = np.split(postings, concept_starts)
    return {name: part.tobytes() for name, part in zip(names.tolist(), parts, strict=True)}


def copy_label_entries(db: sqlite3.Connection, picture_id_pairs: Sequence[tuple[int, int]]) -> None:
    """For each (old id, new id), copy the old picture's first entry in each import to the new.

    The postings of the changed imports are rebuilt.
    """
    if not picture_id_pairs:
        return
    query = """SELECT import, things, details, min(entry) FROM labelled WHERE picture = ?
               GROUP BY import"""
    last_entry_by_import = dict(db.execute("SELECT import, max(entry) FROM labelled GROUP BY 1"))
    changed_import_ids = set()
    for old_picture_id, new_picture_id in picture_id_pairs:
        for import_id, annotations, details, _ in db.execute(query, (old_picture_id,)).fetchall():
            last_entry_by_import[import_id] += 1
            row = import_id, last_entry_by_import[import_id], new_picture_id, annotations, details
            db.execute("INSERT INTO labelled VALUES (?, ?, ?, ?, ?)", row)
            changed_import_ids.add(import_id)
    for import_id in changed_import_ids:
        rebuild_label_postings(db, import_id)


def get_label_postings(
    db: sqlite3.Connection, import_id: int, concepts: Collection[str]
) -> StructuredArray:
    """Return the import's concatenated postings of `concepts`, as LABEL_POSTING_DTYPE."""
    query = """SELECT entries FROM json_each(?)
               CROSS JOIN label_postings ON import = ? AND concept = value"""
    blobs = db.execute(query, (json.dumps(sorted(concepts)), import_id))
    return np.frombuffer(b"".join([blob for (blob,) in blobs]), LABEL_POSTING_DTYPE)


def get_effective_label_entries(db: sqlite3.Connection, space_id: int) -> Ids:
    """Return an array with a row (slot, import id, entry index) per picture and import.

    Of a picture's several entries in one import, the first is used. Rows are ordered by picture id,
    and then latest import first.
    """
    query = """SELECT slot, import, entry FROM labelled INDEXED BY labelled_pictures
               CROSS JOIN encodings ON space = ? AND encodings.picture = labelled.picture
               ORDER BY labelled.picture, import DESC, entry"""
    rows = np.array(db.execute(query, (space_id,)).fetchall(), np.int64).reshape(-1, 3)
    first_entries: Ids = rows[np.diff(rows[:, :2], axis=0, prepend=-1).any(axis=1)]
    return first_entries


def iterate_label_entries(
    db: sqlite3.Connection, picture_ids: Sequence[int], include_details: bool = False
) -> Iterator[LabelEntry]:
    """Yield each picture's entries, latest import first. Identical files have one entry each.

    Without `include_details`, `LabelEntry.details` is None.
    """
    query = f"""SELECT import, picture, things, {"details" if include_details else "'null'"}
                FROM json_each(?) CROSS JOIN labelled ON picture = value
                ORDER BY key, import DESC, entry"""
    rows = db.execute(query, (json.dumps(list(picture_ids)),))
    for import_id, picture_id, blob, details_json in rows:
        annotations = np.frombuffer(blob, OBJECT_ANNOTATION_DTYPE)
        yield LabelEntry(import_id, picture_id, annotations, json.loads(details_json))
