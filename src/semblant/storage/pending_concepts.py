"""Store the custom concepts that were taught while another process held the writer lock.

They are in the user's database, with their predictions for the pictures of that moment. Readers
apply them over the catalogue's, until a writer moves them there.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Mask
from semblant.datatypes.box import Box
from semblant.datatypes.custom_concept import CustomConcept
from semblant.datatypes.predictions import PRESENCE_THRESHOLD, ConceptPrediction
from semblant.detections import DetectorName
from semblant.encoding import Space
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.custom_concepts import decode_custom_concept, encode_custom_concept
from semblant.storage.pictures import PictureRepository
from semblant.storage.postings import (
    CONFIDENCE_SCALE,
    QUANTIZED_PRESENCE_THRESHOLD,
    StructuredArray,
)
from semblant.storage.predictions import PredictionRepository

PENDING_PREDICTION_DTYPE = np.dtype([("slot", "<u4"), ("confidence", "<u2"), ("box", "<u4", 4)])


class PendingConcept(NamedTuple):
    """A row of `pending_lessons`."""

    id: int
    name: str
    custom_concept: CustomConcept | None  # None if it was deleted
    predictions: StructuredArray


def list_pending_concepts(db: sqlite3.Connection, space: Space) -> list[PendingConcept]:
    """Return the pending concepts of `space`, through a reader's connection."""
    query = """SELECT id, predictions, concept, label, parent, adds, text, examples
               FROM pending_lessons WHERE space = ?"""
    rows = USER_DATABASE.fetch_rows(db, query, _serialize_space(space))
    return [
        PendingConcept(
            row_id,
            name,
            decode_custom_concept((name, label, *values), space.dimensions) if label else None,
            np.frombuffer(predictions, PENDING_PREDICTION_DTYPE),
        )
        for row_id, predictions, name, label, *values in rows
    ]


def store_pending_concept(
    user_db: sqlite3.Connection,
    space: Space,
    name: str,
    custom_concept: CustomConcept | None,
    predictions: Iterable[tuple[int, ConceptPrediction]],
) -> None:
    """Store the concept `name` with its (slot, prediction) pairs, or its deletion if it is None."""
    values = encode_custom_concept(custom_concept) if custom_concept else (name, *[None] * 5)
    records = (
        (slot, round(prediction.confidence * CONFIDENCE_SCALE), prediction.box)
        for slot, prediction in predictions
    )
    blob = np.fromiter(records, PENDING_PREDICTION_DTYPE).tobytes()
    query = "INSERT OR REPLACE INTO pending_lessons VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
    user_db.execute(query, (_serialize_space(space), *values, blob))


def delete_pending_concepts(user_db: sqlite3.Connection, pending: Iterable[PendingConcept]) -> None:
    """Delete the rows of `pending`. A concept that has changed again has a new id, and remains."""
    rows = [(concept.id,) for concept in pending]
    user_db.executemany("DELETE FROM pending_lessons WHERE id = ?", rows)


def erase_pending_predictions(
    user_db: sqlite3.Connection, space: Space, slots: Sequence[int]
) -> None:
    """Delete the predictions for `slots` from the pending concepts of `space`."""
    query = "SELECT id, predictions FROM pending_lessons WHERE space = ?"
    for row_id, blob in user_db.execute(query, (_serialize_space(space),)).fetchall():
        rows = np.frombuffer(blob, PENDING_PREDICTION_DTYPE)
        remaining_blob = rows[~np.isin(rows["slot"], slots)].tobytes()
        query = "UPDATE pending_lessons SET predictions = ? WHERE id = ?"
        user_db.execute(query, (remaining_blob, row_id))


def _serialize_space(space: Space) -> str:
    return json.dumps(astuple(space))


class PendingPredictionRepository(PredictionRepository):
    """Read a tagger's predictions, with those of the `pending` concepts replacing stored ones."""

    def __init__(
        self, pictures: PictureRepository, detector: DetectorName, pending: Iterable[PendingConcept]
    ) -> None:
        super().__init__(pictures, detector)
        self._pending_rows: Mapping[str, StructuredArray] = {
            name: rows[rows["slot"] < pictures.slot_count] for _, name, _, rows in pending
        }

    def get_quantized_confidences(self, concepts: Collection[str]) -> NDArray[np.uint16]:
        confidences = super().get_quantized_confidences(self._omit_pending(concepts))
        rows = self._select_pending_rows(concepts, 0)
        np.maximum.at(confidences, rows["slot"], rows["confidence"])
        return confidences

    def get_uncounted_mask(self, concepts: Collection[str]) -> Mask:
        mask = super().get_uncounted_mask(self._omit_pending(concepts))
        mask[self._select_pending_rows(concepts, QUANTIZED_PRESENCE_THRESHOLD)["slot"]] = True
        return mask

    def get_center_ranges(self, concepts: Collection[str], axis: int) -> Floats:
        ranges = super().get_center_ranges(self._omit_pending(concepts), axis)
        rows = self._select_pending_rows(concepts, QUANTIZED_PRESENCE_THRESHOLD)
        centers = rows["box"][:, axis::2].mean(axis=1, dtype=np.float32)
        np.fmin.at(ranges[0], rows["slot"], centers)
        np.fmax.at(ranges[1], rows["slot"], centers)
        return ranges

    def get_predictions(
        self, slots: Sequence[int], min_confidence: float = PRESENCE_THRESHOLD
    ) -> dict[int, list[ConceptPrediction]]:
        predictions_by_slot = super().get_predictions(slots, min_confidence)
        for predictions in predictions_by_slot.values():
            predictions[:] = [
                each for each in predictions if each.concept not in self._pending_rows
            ]
        for name in self._pending_rows:
            rows = self._select_pending_rows([name], round(min_confidence * CONFIDENCE_SCALE))
            for slot, confidence, box in rows[np.isin(rows["slot"], slots)].tolist():
                pixel_box = Box(*box.tolist())
                predictions = predictions_by_slot[slot]
                predictions.append(
                    ConceptPrediction(name, confidence / CONFIDENCE_SCALE, "taught", pixel_box)
                )
                predictions.sort(key=lambda each: (-each.confidence, each.concept))
        return predictions_by_slot

    def _omit_pending(self, concepts: Collection[str]) -> list[str]:
        return [name for name in concepts if name not in self._pending_rows]

    def _select_pending_rows(
        self, concepts: Collection[str], min_quantized_confidence: int
    ) -> StructuredArray:
        """Return the pending predictions of `concepts` that reach `min_quantized_confidence`."""
        parts = [rows for name, rows in self._pending_rows.items() if name in concepts]
        rows = np.concatenate([np.empty(0, PENDING_PREDICTION_DTYPE), *parts])
        selected_rows: StructuredArray = rows[rows["confidence"] >= min_quantized_confidence]
        return selected_rows
