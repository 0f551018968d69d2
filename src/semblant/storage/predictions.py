"""Store each picture's concept predictions, by tagger (a pair of encoder and detector)."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, Mask
from semblant.datatypes.box import Box
from semblant.datatypes.predictions import (
    EMPTY_PACKED_TAGS,
    PRESENCE_THRESHOLD,
    ConceptPrediction,
    ConceptSource,
    PackedTags,
)
from semblant.detections import DetectorName
from semblant.storage.database import update_revision
from semblant.storage.pictures import PictureRepository
from semblant.storage.postings import (
    CONFIDENCE_SCALE,
    QUANTIZED_PRESENCE_THRESHOLD,
    SLOTS_PER_BLOCK,
    PostingRepository,
    StructuredArray,
)

PREDICTION_DTYPE = np.dtype(
    [("concept", "<u4"), ("confidence", "<u2"), ("source", "u1"), ("box", "<u4", 4)]
)
TAGGING_STATE_DTYPE = np.dtype(
    [("tagged", "?"), ("detected", "?"), ("peak_score", "<i2"), ("hub_score", "<i2")]
)

# A row's "source" is an index into this tuple, so its order is part of the library format.
STORED_CONCEPT_SOURCES: tuple[ConceptSource, ...] = get_args(ConceptSource)
_PEAK_SCORE_SCALE = 100  # peak scores are stored in hundredths
_HUB_SCORE_SCALE = 100_000
# Stored hub scores are negative. Format 6 has another, positive score in their field, which stays
# until the picture is tagged again.
_HUB_SCORE_OFFSET = -16_384


def add_tagger(db: sqlite3.Connection, pictures: PictureRepository, detector: DetectorName) -> None:
    """Insert `detector`, and its tagger for the space of `pictures`, unless they already exist."""
    detector_key = detector.model, detector.revision
    db.execute("INSERT OR IGNORE INTO detectors (model, revision) VALUES (?, ?)", detector_key)
    query = """INSERT OR IGNORE INTO taggers (space, detector)
               SELECT ?, id FROM detectors WHERE model = ? AND revision = ?"""
    db.execute(query, (pictures.space_id, *detector_key))


def list_prediction_repositories(pictures: PictureRepository) -> list["PredictionRepository"]:
    """Return a repository for each detector that was used with the space of `pictures`."""
    query = """SELECT model, revision FROM taggers JOIN detectors ON detectors.id = detector
               WHERE space = ?"""
    rows = pictures.db.execute(query, (pictures.space_id,)).fetchall()
    return [
        PredictionRepository(pictures, DetectorName(model, revision, ()))
        for model, revision in rows
    ]


class PredictionRepository:
    """Access the predictions of one tagger.

    Methods that take `concepts` return an array indexed by slot, aggregated over those concepts.
    """

    def __init__(self, pictures: PictureRepository, detector: DetectorName) -> None:
        self._db = pictures.db
        self._pictures = pictures
        row = pictures.get_tagger_row(detector)
        self.tagger_id, self.detector_id, self.tagging_version, self.tagged_slot_count = row
        self._postings = PostingRepository(self._db, self.tagger_id)
        self._concept_ids: dict[str, int] = {}

    def get_tagging_states(self) -> StructuredArray:
        """Return a TAGGING_STATE_DTYPE record for each slot, all zeros if it is not tagged."""
        # Slots are tagged in order, so only the end of the data can be missing.
        query = "SELECT states FROM taggings WHERE tagger = ? ORDER BY block"
        data = b"".join(blob for (blob,) in self._db.execute(query, (self.tagger_id,)))
        slot_count = self._pictures.slot_count
        return np.frombuffer(
            data.ljust(slot_count * TAGGING_STATE_DTYPE.itemsize, b"\0"),
            TAGGING_STATE_DTYPE,
            slot_count,
        )

    @staticmethod
    def decode_peak_scores(states: StructuredArray) -> Floats:
        """Return the peak score of each of `states`, or NaN if it is not tagged."""
        peaks: Floats = np.divide(states["peak_score"], _PEAK_SCORE_SCALE, dtype=np.float32)
        peaks[~states["tagged"]] = np.nan
        return peaks

    @staticmethod
    def decode_hub_scores(states: StructuredArray) -> Floats:
        """Return the hub score of each of `states`. An unknown one is 0, the typical score."""
        stored_scores = states["hub_score"].astype(np.float32)
        hub_scores = (stored_scores - _HUB_SCORE_OFFSET) / _HUB_SCORE_SCALE
        return np.where(stored_scores < 0, hub_scores, np.float32(0))

    def get_quantized_confidences(self, concepts: Collection[str]) -> NDArray[np.uint16]:
        """Return each slot's maximum confidence in `concepts`, multiplied by CONFIDENCE_SCALE."""
        entries = self._postings.get_entries(concepts)
        confidences = np.zeros(self._pictures.slot_count, np.uint16)
        if len(concepts) == 1:
            confidences[entries["slot"]] = entries["confidence"]
        else:
            np.maximum.at(confidences, entries["slot"], entries["confidence"])
        return confidences

    def count_objects(self, concepts: Collection[str]) -> NDArray[np.uint16]:
        """Return each slot's number of detected objects of `concepts`."""
        entries = self._postings.get_entries(concepts)
        counts = np.zeros(self._pictures.slot_count, np.uint16)
        np.add.at(counts, entries["slot"], entries["objects"])
        return counts

    def get_uncounted_mask(self, concepts: Collection[str]) -> Mask:
        """Return the mask of slots where one of `concepts` is present with no detected object."""
        entries = self._postings.get_entries(concepts)
        is_present = entries["confidence"] >= QUANTIZED_PRESENCE_THRESHOLD
        is_uncounted = is_present & (entries["objects"] == 0)
        mask = np.zeros(self._pictures.slot_count, bool)
        mask[entries["slot"][is_uncounted]] = True
        return mask

    def get_center_ranges(self, concepts: Collection[str], axis: int) -> Floats:
        """Return the minimum and maximum box center of `concepts` on `axis` (0 is x, 1 is y).

        The shape is (2, slots). Values are pixels, or NaN where no concept is present.
        """
        entries = self._postings.get_entries(concepts)
        doubled_ranges = self._postings.get_center_ranges(concepts)
        slots = entries["slot"][entries["confidence"] >= QUANTIZED_PRESENCE_THRESHOLD]
        ranges = np.full((2, self._pictures.slot_count), np.nan, np.float32)
        np.fmin.at(ranges[0], slots, doubled_ranges["lowest"][:, axis].astype(np.float32) / 2)
        np.fmax.at(ranges[1], slots, doubled_ranges["highest"][:, axis].astype(np.float32) / 2)
        return ranges

    def get_predictions(
        self, slots: Sequence[int], min_confidence: float = PRESENCE_THRESHOLD
    ) -> dict[int, list[ConceptPrediction]]:
        """Return each slot's predictions of at least `min_confidence`, most confident first.

        The result defaults to an empty list for a slot that has none.
        """
        row_slots, rows = self.get_prediction_rows(slots)
        is_selected = rows["confidence"] >= round(min_confidence * CONFIDENCE_SCALE)
        columns = [rows[name][is_selected].tolist() for name in PREDICTION_DTYPE.names or ()]
        concept_ids = list(set(columns[0]))
        query = "SELECT concepts.id, name FROM json_each(?) JOIN concepts ON concepts.id = value"
        names_by_id = dict(self._db.execute(query, (json.dumps(concept_ids),)))
        predictions_by_slot = defaultdict(list)
        selected_rows = zip(row_slots[is_selected].tolist(), *columns, strict=True)
        for slot, concept_id, quantized_confidence, source_index, box in selected_rows:
            predictions_by_slot[slot].append(
                ConceptPrediction(
                    names_by_id[concept_id],
                    quantized_confidence / CONFIDENCE_SCALE,
                    STORED_CONCEPT_SOURCES[source_index],
                    Box(*box),
                )
            )
        for predictions in predictions_by_slot.values():
            predictions.sort(key=lambda prediction: (-prediction.confidence, prediction.concept))
        return predictions_by_slot

    def get_prediction_rows(self, slots: Sequence[int]) -> tuple[Ids, StructuredArray]:
        """Return the slot of each stored prediction of `slots`, and the PREDICTION_DTYPE rows."""
        query = """SELECT slot, found FROM json_each(?)
                   CROSS JOIN findings ON tagger = ? AND slot = value"""
        cursor = self._db.execute(query, (json.dumps(list(slots)), self.tagger_id))
        blobs_by_slot = {slot: zlib.decompress(blob) for slot, blob in cursor}
        row_counts = [len(blob) // PREDICTION_DTYPE.itemsize for blob in blobs_by_slot.values()]
        row_slots = np.repeat(np.array(list(blobs_by_slot), np.int64), row_counts)
        return row_slots, np.frombuffer(b"".join(blobs_by_slot.values()), PREDICTION_DTYPE)

    def get_concept_ids(self) -> dict[str, int]:
        """Return the id that prediction rows have for each concept name."""
        return dict(self._db.execute("SELECT name, id FROM concepts"))

    def set_tagging_progress(self, version: str, tagged_slot_count: int) -> None:
        """Record that the slots below `tagged_slot_count` are tagged with `version`."""
        self.tagging_version, self.tagged_slot_count = version, tagged_slot_count
        query = "UPDATE taggers SET version = ?, done = ? WHERE id = ?"
        self._db.execute(query, (version, tagged_slot_count, self.tagger_id))

    def store_tags(
        self, tags_by_slot: Mapping[int, PackedTags], concept_names: Sequence[str]
    ) -> None:
        """Replace the tags of each slot. A row's concept is an index into `concept_names`."""
        for _, block_slots in groupby(sorted(tags_by_slot), lambda slot: slot // SLOTS_PER_BLOCK):
            slots = np.array(list(block_slots))
            block_tags = [tags_by_slot[slot] for slot in slots.tolist()]
            states = np.ones(len(slots), TAGGING_STATE_DTYPE)
            states["detected"] = [tags.has_detections for tags in block_tags]
            peak_scores = np.array([tags.peak_score for tags in block_tags])
            states["peak_score"] = np.rint(peak_scores * _PEAK_SCORE_SCALE)
            hub_scores = np.array([tags.hub_score for tags in block_tags])
            states["hub_score"] = np.rint(hub_scores * _HUB_SCORE_SCALE) + _HUB_SCORE_OFFSET
            row_buffer = bytearray().join(tags.rows for tags in block_tags)
            rows = np.frombuffer(row_buffer, PREDICTION_DTYPE)
            concept_ids = np.zeros(len(concept_names), np.uint32)
            for index in np.flatnonzero(np.bincount(rows["concept"])).tolist():
                concept_ids[index] = self._get_or_create_concept_id(concept_names[index])
            rows["concept"] = concept_ids[rows["concept"]]
            row_counts = [len(tags.rows) // PREDICTION_DTYPE.itemsize for tags in block_tags]
            self.store_block(slots, states, slots.repeat(row_counts), rows)

    def store_block(
        self, slots: Ids, states: StructuredArray, row_slots: Ids, rows: StructuredArray
    ) -> None:
        """Replace the tagging `states` and the prediction `rows` of `slots`.

        `slots` must be ascending and in one block. `row_slots` has the slot of each row.
        """
        key = self.tagger_id, int(slots[0]) // SLOTS_PER_BLOCK
        query = "SELECT states FROM taggings WHERE tagger = ? AND block = ?"
        (stored_states,) = self._db.execute(query, key).fetchone() or (b"",)
        min_byte_count = (int(slots[-1]) % SLOTS_PER_BLOCK + 1) * TAGGING_STATE_DTYPE.itemsize
        state_buffer = bytearray(stored_states.ljust(min_byte_count, b"\0"))
        np.frombuffer(state_buffer, TAGGING_STATE_DTYPE)[slots % SLOTS_PER_BLOCK] = states
        self._db.execute("INSERT OR REPLACE INTO taggings VALUES (?, ?, ?)", (*key, state_buffer))
        _, old_rows = self.get_prediction_rows(slots.tolist())
        concept_ids = np.union1d(old_rows["concept"], rows["concept"])
        self._write_rows(slots, concept_ids.astype(np.int64), row_slots, rows)

    def replace_concept_predictions(
        self, concepts: Collection[str], predictions: Iterable[tuple[int, ConceptPrediction]]
    ) -> None:
        """Replace all predictions of the custom `concepts` with these (slot, prediction) pairs.

        The space's other taggers lack the change, so their predictions are deleted for retagging.
        """
        concept_ids = np.array(sorted(map(self._get_or_create_concept_id, concepts)))
        new_row_slots, new_rows = self._pack_predictions(predictions)
        previous_slots = self._postings.get_entries(concepts)["slot"].astype(np.int64)
        changed_slots = np.union1d(previous_slots, new_row_slots)
        block_starts = np.flatnonzero(np.diff(changed_slots // SLOTS_PER_BLOCK)) + 1
        for slots in np.split(changed_slots, block_starts):
            if not len(slots):
                continue
            old_row_slots, old_rows = self.get_prediction_rows(slots.tolist())
            is_retained = ~np.isin(old_rows["concept"], concept_ids)
            is_in_block = new_row_slots // SLOTS_PER_BLOCK == slots[0] // SLOTS_PER_BLOCK
            row_slots = np.r_[old_row_slots[is_retained], new_row_slots[is_in_block]]
            rows = np.concatenate([old_rows[is_retained], new_rows[is_in_block]])
            self._write_rows(slots, concept_ids, row_slots, rows)
        for repository in list_prediction_repositories(self._pictures):
            if repository.tagger_id != self.tagger_id:
                repository.delete_all_predictions()
        update_revision(self._db)

    def delete_all_predictions(self) -> None:
        """Delete this tagger's predictions, postings and states, to have all slots retagged."""
        for table in ("findings", "postings", "taggings"):
            self._db.execute(f"DELETE FROM {table} WHERE tagger = ?", (self.tagger_id,))
        self.set_tagging_progress(self.tagging_version, 0)

    def clear_slots(self, slots: Ids) -> None:
        """Delete the predictions of the ascending `slots`. A tagged slot still counts as tagged."""
        tagged_slots = slots[self.get_tagging_states()["tagged"][slots]].tolist()
        self.store_tags(dict.fromkeys(tagged_slots, EMPTY_PACKED_TAGS), concept_names=())

    def is_consistent(self) -> bool:
        """Return whether each tagged slot has readable predictions that match the postings."""
        is_tagged = self.get_tagging_states()["tagged"]
        query = "SELECT count(*) FROM findings WHERE tagger = ?"
        (stored_slot_count,) = self._db.execute(query, (self.tagger_id,)).fetchone()
        if stored_slot_count != np.count_nonzero(is_tagged):
            return False
        if not is_tagged[: self.tagged_slot_count].all():
            return False
        concept_ids = [concept_id for (concept_id,) in self._db.execute("SELECT id FROM concepts")]
        for start in range(0, len(is_tagged), SLOTS_PER_BLOCK):
            try:
                row_slots, rows = self.get_prediction_rows(range(start, start + SLOTS_PER_BLOCK))
            except (zlib.error, TypeError, ValueError):
                return False
            if not np.isin(rows["concept"], concept_ids).all():
                return False
            if not self._postings.is_block_consistent(start // SLOTS_PER_BLOCK, row_slots, rows):
                return False
        return True

    def _write_rows(
        self, slots: Ids, concept_ids: Ids, row_slots: Ids, rows: StructuredArray
    ) -> None:
        """Store `rows` as all predictions of `slots`, and update the postings of `concept_ids`.

        `row_slots` has the slot of each row. The rows of other concepts must be unchanged.
        """
        order = np.argsort(row_slots, kind="stable")
        row_slots = row_slots[order]
        rows = rows.take(order)
        rows_per_slot = np.split(rows, np.searchsorted(row_slots, slots[1:]))
        records = (
            (self.tagger_id, slot, zlib.compress(slot_rows.tobytes(), 1))
            for slot, slot_rows in zip(slots.tolist(), rows_per_slot, strict=True)
        )
        self._db.executemany("INSERT OR REPLACE INTO findings VALUES (?, ?, ?)", records)
        self._postings.update_block(slots, concept_ids, row_slots, rows)
        update_revision(self._db)

    def _pack_predictions(
        self, predictions: Iterable[tuple[int, ConceptPrediction]]
    ) -> tuple[Ids, StructuredArray]:
        """Convert (slot, prediction) pairs to an array of slots and PREDICTION_DTYPE rows.

        Concepts that have no id yet are inserted into the database.
        """
        rows = (
            (
                slot,
                (
                    self._get_or_create_concept_id(name),
                    round(confidence * CONFIDENCE_SCALE),
                    STORED_CONCEPT_SOURCES.index(source),
                    box,
                ),
            )
            for slot, (name, confidence, source, box) in predictions
        )
        table = np.fromiter(rows, [("slot", np.int64), ("row", PREDICTION_DTYPE)])
        return table["slot"], table["row"]

    def _get_or_create_concept_id(self, name: str) -> int:
        if name not in self._concept_ids:
            self._db.execute("INSERT OR IGNORE INTO concepts (name) VALUES (?)", (name,))
            query = "SELECT id FROM concepts WHERE name = ?"
            self._concept_ids[name] = self._db.execute(query, (name,)).fetchone()[0]
        return self._concept_ids[name]
