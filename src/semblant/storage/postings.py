"""Store the inverted index of predictions: for each concept, the slots that may contain it."""

import json
import sqlite3
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids

SLOTS_PER_BLOCK = 1 << 14  # per database row: larger blocks are faster to read, slower to update
CONFIDENCE_SCALE = 1000  # the quantized value of a confidence of 1
QUANTIZED_PRESENCE_THRESHOLD = CONFIDENCE_SCALE // 2

POSTING_ENTRY_DTYPE = np.dtype([("slot", "<u4"), ("confidence", "<u2"), ("objects", "<u2")])
# The minimum and maximum (x, y) of box centers, doubled so that they are integers.
CENTER_RANGE_DTYPE = np.dtype([("lowest", "<u4", 2), ("highest", "<u4", 2)])

StructuredArray = NDArray[np.void]


def dequantize_confidences(quantized_confidences: NDArray[np.uint16]) -> Floats:
    """Convert stored integer confidences to float32 values from 0 to 1."""
    confidences: Floats = np.divide(quantized_confidences, CONFIDENCE_SCALE, dtype=np.float32)
    return confidences


class PostingRepository:
    """Access the postings of one tagger (a pair of encoder and detector).

    A concept has an entry for each slot with a prediction of it, and a center range for each entry
    whose confidence reaches the presence threshold.
    """

    def __init__(self, db: sqlite3.Connection, tagger_id: int) -> None:
        self._db = db
        self._tagger_id = tagger_id

    def list_concepts(self) -> list[str]:
        """Return the names of the concepts that have any entry."""
        query = """SELECT name FROM concepts WHERE EXISTS (SELECT 1 FROM postings
                   WHERE tagger = ? AND concept = concepts.id AND length(entries))"""
        return [name for (name,) in self._db.execute(query, (self._tagger_id,))]

    def get_entries(self, concepts: Collection[str]) -> StructuredArray:
        """Return the concatenated entries of `concepts`, as POSTING_ENTRY_DTYPE."""
        return self._read_column("entries", POSTING_ENTRY_DTYPE, concepts)

    def get_center_ranges(self, concepts: Collection[str]) -> StructuredArray:
        """Return a center range for each entry of `get_entries` that is present, in that order."""
        return self._read_column("extents", CENTER_RANGE_DTYPE, concepts)

    def update_block(
        self, changed_slots: Ids, concept_ids: Ids, row_slots: Ids, rows: StructuredArray
    ) -> None:
        """Replace the postings of `concept_ids` in `changed_slots`, which lie in one block.

        `rows` are the new predictions of those slots, and `row_slots` has the slot of each row.
        """
        block = int(changed_slots[0]) // SLOTS_PER_BLOCK
        is_changed = np.zeros(SLOTS_PER_BLOCK, bool)
        is_changed[changed_slots % SLOTS_PER_BLOCK] = True
        entry_concepts, entries, center_ranges = _build_postings(row_slots, rows)
        bounds = np.searchsorted(entry_concepts, [concept_ids, concept_ids + 1]).T.tolist()
        query = """SELECT entries, extents FROM postings
                   WHERE tagger = ? AND concept = ? AND block = ?"""
        for concept_id, (start, end) in zip(concept_ids.tolist(), bounds, strict=True):
            key = self._tagger_id, concept_id, block
            entries_blob, ranges_blob = self._db.execute(query, key).fetchone() or (b"", b"")
            old_entries = np.frombuffer(entries_blob, POSTING_ENTRY_DTYPE)
            is_stale = is_changed[old_entries["slot"] % SLOTS_PER_BLOCK]
            if is_stale.any():
                old_ranges = np.frombuffer(ranges_blob, CENTER_RANGE_DTYPE)
                was_present = old_entries["confidence"] >= QUANTIZED_PRESENCE_THRESHOLD
                ranges_blob = old_ranges.compress(~is_stale[was_present]).tobytes()
                entries_blob = old_entries.compress(~is_stale).tobytes()
            new_entries = entries[start:end]
            is_present = new_entries["confidence"] >= QUANTIZED_PRESENCE_THRESHOLD
            new_ranges = center_ranges[start:end].compress(is_present)
            row = *key, entries_blob + new_entries.tobytes(), ranges_blob + new_ranges.tobytes()
            self._db.execute("INSERT OR REPLACE INTO postings VALUES (?, ?, ?, ?, ?)", row)

    def is_block_consistent(self, block: int, row_slots: Ids, rows: StructuredArray) -> bool:
        """Return whether the postings of `block` equal those built from the predictions `rows`.

        `row_slots` has the slot of each row.
        """
        entry_concepts, entries, center_ranges = _build_postings(row_slots, rows)
        query = "SELECT concept, entries, extents FROM postings WHERE tagger = ? AND block = ?"
        stored_rows = self._db.execute(query, (self._tagger_id, block))
        verified_count = 0
        for concept_id, entries_blob, ranges_blob in stored_rows:
            start, end = np.searchsorted(entry_concepts, [concept_id, concept_id + 1])
            if len(entries_blob) != entries[start:end].nbytes:
                return False
            # Stored entries are in update order, and the expected ones in slot order.
            stored_slots = np.frombuffer(entries_blob, POSTING_ENTRY_DTYPE)["slot"]
            order = start + np.argsort(np.argsort(stored_slots))
            present_order = order[entries["confidence"][order] >= QUANTIZED_PRESENCE_THRESHOLD]
            if entries_blob != entries[order].tobytes():
                return False
            if ranges_blob != center_ranges[present_order].tobytes():
                return False
            verified_count += len(order)
        return verified_count == len(entries)

    def _read_column(
        self, column: str, dtype: np.dtype[Any], concepts: Collection[str]
    ) -> StructuredArray:
        """Return the concatenated blobs in `column` for `concepts`, as an array of `dtype`."""
        query = f"""SELECT {column} FROM json_each(?) CROSS JOIN concepts ON name = value
                    CROSS JOIN postings ON tagger = ? AND concept = concepts.id"""
        blobs = self._db.execute(query, (json.dumps(sorted(concepts)), self._tagger_id))
        return np.frombuffer(b"".join([blob for (blob,) in blobs]), dtype)


def _build_postings(
    row_slots: Ids, rows: StructuredArray
) -> tuple[Ids, StructuredArray, StructuredArray]:
    """Aggregate prediction `rows` by concept and slot, sorted in that order.

    Return the concept id, the entry and the center range of each group.
    """
    keys = rows["concept"].astype(np.int64) << 32 | row_slots
    order = np.argsort(keys)
    keys = keys[order]
    rows = rows.take(order)
    group_starts = np.flatnonzero(np.diff(keys, prepend=-1))
    is_present = rows["confidence"] >= QUANTIZED_PRESENCE_THRESHOLD
    is_detected_object = is_present & (rows["source"] == 0)

    entries = np.empty(len(group_starts), POSTING_ENTRY_DTYPE)
    entries["slot"] = keys[group_starts] & 0xFFFFFFFF
    entries["confidence"] = np.maximum.reduceat(rows["confidence"], group_starts)
    entries["objects"] = np.add.reduceat(is_detected_object, group_starts, dtype=np.int64)

    doubled_centers = rows["box"][:, :2] + rows["box"][:, 2:]
    ranges = np.empty(len(group_starts), CENTER_RANGE_DTYPE)
    ranges["lowest"] = np.minimum.reduceat(
        np.where(is_present[:, None], doubled_centers, 2**32 - 1), group_starts
    )
    ranges["highest"] = np.maximum.reduceat(doubled_centers * is_present[:, None], group_starts)
    return keys[group_starts] >> 32, entries, ranges
