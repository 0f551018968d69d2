"""Store each picture's detections, so that its concepts can be derived again without a detector."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from semblant.common.file_signature import FileSignature
from semblant.detections import Detections

_DETECTION_DTYPE = np.dtype([("class", "<u2"), ("score", "<f2"), ("box", "<u2", 4)])
_BOX_SCALE = 65_535  # converts fractional box coordinates to uint16


class OnlineFile(NamedTuple):
    """A picture's file in a directory that was accessible during the last scan."""

    slot: int
    picture_id: int
    path: bytes
    signature: FileSignature
    time: float | None = None  # if the picture is a frame of the video in this file
    is_later_frame: bool = False  # a frame other than the first, which stands for the video


class DetectionRecord(NamedTuple):
    """`Detections` in the stored layout."""

    rows: bytes
    masks: bytes | None
    mask_side: int | None

    @classmethod
    def from_detections(cls, detections: Detections) -> "DetectionRecord":
        """Quantize the scores and boxes of `detections`, and compress its masks."""
        rows = np.empty(len(detections.classes), _DETECTION_DTYPE)
        rows["class"] = detections.classes
        rows["score"] = detections.scores
        rows["box"] = np.rint(detections.boxes * _BOX_SCALE)
        if detections.masks is None:
            return cls(rows.tobytes(), None, None)
        masks = zlib.compress(np.packbits(detections.masks).tobytes())
        return cls(rows.tobytes(), masks, detections.masks.shape[1])

    def unpack_detections(self) -> Detections:
        """Return the stored detections, with float32 scores and boxes."""
        rows = np.frombuffer(self.rows, _DETECTION_DTYPE)
        masks = None
        if self.masks is not None and (side := self.mask_side):
            bits = np.unpackbits(np.frombuffer(zlib.decompress(self.masks), np.uint8))
            masks = bits[: len(rows) * side**2].reshape(-1, side, side).view(bool)
        return Detections(
            rows["class"].astype(np.int64),
            rows["score"].astype(np.float32),
            rows["box"] / np.float32(_BOX_SCALE),
            masks,
        )


def insert_detections(
    db: sqlite3.Connection, detector_id: int, records_by_picture: Mapping[int, DetectionRecord]
) -> None:
    """Store the record of each picture id, in place of any earlier one from `detector_id`."""
    rows = ((detector_id, picture_id, *record) for picture_id, record in records_by_picture.items())
    db.executemany("INSERT OR REPLACE INTO detections VALUES (?, ?, ?, ?, ?)", rows)


def find_examined_pictures(
    db: sqlite3.Connection, detector_id: int, picture_ids: Sequence[int]
) -> set[int]:
    """Return those of `picture_ids` that have a result from `detector_id`, even an empty one."""
    query = """SELECT picture FROM json_each(?)
               CROSS JOIN detections ON detector = ? AND picture = value"""
    return {
        picture_id for (picture_id,) in db.execute(query, (json.dumps(picture_ids), detector_id))
    }


def get_detections(db: sqlite3.Connection, detector_id: int, picture_id: int) -> Detections | None:
    """Return a picture's stored detections, or None if the detector has not examined it."""
    query = "SELECT found, masks, mask_side FROM detections WHERE detector = ? AND picture = ?"
    row = db.execute(query, (detector_id, picture_id)).fetchone()
    return DetectionRecord(*row).unpack_detections() if row else None


def iterate_online_files(
    db: sqlite3.Connection, space_id: int, slots: Sequence[int], decoder_version: int
) -> Iterator[OnlineFile]:
    """Yield the online files of the pictures in `slots`, most recently modified first.

    Files that `decoder_version` has already failed to decode are skipped.
    """
    query = """SELECT slot, encodings.picture, folders.path, name, time,
               encodings.picture != files.picture, size, modified, changed
               FROM json_each(?) CROSS JOIN encodings ON space = ? AND slot = value
               LEFT JOIN frames ON frames.picture = encodings.picture
               CROSS JOIN files ON files.picture = coalesce(video, encodings.picture)
               CROSS JOIN folders ON folders.id = folder
               WHERE NOT offline AND (problem IS NULL OR decoder != ?)
               ORDER BY modified DESC, folders.path"""
    rows = db.execute(query, (json.dumps(slots), space_id, decoder_version))
    for slot, picture_id, directory, name, time, is_later_frame, *signature in rows:
        path = os.path.join(directory, name)
        yield OnlineFile(slot, picture_id, path, tuple(signature), time, bool(is_later_frame))
