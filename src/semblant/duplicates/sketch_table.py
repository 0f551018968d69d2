"""Summarize the sketch of each picture once, for the tests that precede an alignment."""

from collections.abc import Callable, Sequence

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask
from semblant.duplicates.alignment import (
    MIN_DUPLICATE_COSINE,
    THUMBNAIL_SIDE,
    compute_min_cosines,
    create_thumbnails,
)
from semblant.duplicates.signatures import SIGNATURE_SIZE, compute_signatures
from semblant.media.sketch import unpack_sketches
from semblant.progress import OnProgress, Progress, ignore_progress

SketchReader = Callable[[Sequence[int]], list[bytes]]
"""Returns the sketch of each slot, in the same order."""

_BATCH_SIZE = 256  # sketches
_MAX_ROUNDING_ERROR = 1  # grey levels
_MIN_PAPER_LEVEL = 170
_PAPER_LEVEL_RANGE = 30
_MAX_PAPER_SATURATION = 12
_MIN_PAPER_FRACTION = 0.65  # of the pixels
_MIN_PLAIN_PAPER_FRACTION = 0.4  # of a picture with little texture
_MAX_CLIPPED_DISTANCE = 6  # from black or white, in grey levels


class SketchTable:
    """Arrays that describe the sketches of `slots`. `aspect_ratios` is indexed by slot.

    A sketch's id is the first of `slots` that has it. Copies with one sketch share all work on it.
    """

    def __init__(
        self,
        get_sketches: SketchReader,
        slots: Ids,
        aspect_ratios: Floats,
        progress: OnProgress = ignore_progress,
    ):
        slot_count = len(aspect_ratios)
        self.slots = slots
        self.get_sketches = get_sketches
        self.aspect_ratios = aspect_ratios
        self.sketch_ids = np.zeros(slot_count, np.int64)  # by slot
        # These are indexed by sketch ids.
        self.min_cosines = np.ones(slot_count, np.float32)
        self.thumbnails = np.zeros((slot_count, THUMBNAIL_SIDE**2), np.uint8)
        self.signatures = np.zeros((slot_count, SIGNATURE_SIZE), np.float16)
        self.saturations = np.zeros(slot_count, np.float32)  # the root mean square of the chroma
        self.clipped_fractions = np.zeros(slot_count, np.float32)
        self.is_document = np.zeros(slot_count, bool)
        # How far the four corners are from black or white, which fill those of a straightened copy.
        self.fill_distances = np.zeros(slot_count, np.float32)
        ids_by_hash: dict[int, int] = {}
        for start in range(0, len(slots), _BATCH_SIZE):
            batch = slots[start : start + _BATCH_SIZE]
            self._add_sketches(batch, ids_by_hash)
            progress(Progress("Reading thumbnails", start + len(batch), len(slots), "pictures"))

    def sort_pairs(self, pairs: Ids) -> Ids:
        """Return `pairs` in an order that makes those of the same sketches share a batch."""
        order: Ids = np.minimum(*self.sketch_ids[pairs.T]).argsort(kind="stable")
        return pairs[order]

    def detect_differences(self, pairs: Ids) -> Mask:
        """Return whether each of `pairs` differs by more than the rounding of its thumbnails."""
        sketch_ids = self.sketch_ids[pairs.T]
        luma_differences = np.ptp(self.thumbnails[sketch_ids], axis=0).max(axis=1)
        saturation_differences = np.ptp(self.saturations[sketch_ids], axis=0)
        differs: Mask = np.maximum(luma_differences, saturation_differences) > _MAX_ROUNDING_ERROR
        return differs

    def _add_sketches(self, slots: Ids, ids_by_hash: dict[int, int]) -> None:
        """Assign the sketch ids of `slots`, and describe the sketches that `ids_by_hash` lacks."""
        sketches = self.get_sketches(slots.tolist())
        self.sketch_ids[slots] = list(
            map(ids_by_hash.setdefault, map(hash, sketches), slots.tolist())
        )
        new_indexes = np.flatnonzero(self.sketch_ids[slots] == slots)
        if not len(new_indexes):
            return
        ids = slots[new_indexes]
        luma, chroma = unpack_sketches([sketches[index] for index in new_indexes])
        thumbnails = create_thumbnails(luma)
        extreme_distances = np.minimum(luma, 255 - luma)
        corner_distances = extreme_distances[:, [0, 0, -1, -1], [0, -1, 0, -1]]
        min_cosines = compute_min_cosines(luma)
        saturations = np.linalg.norm(chroma - 128, axis=1).reshape(len(ids), -1)
        self.min_cosines[ids] = min_cosines
        self.thumbnails[ids] = thumbnails
        self.signatures[ids] = compute_signatures(luma, self.aspect_ratios[ids])
        self.saturations[ids] = np.sqrt(np.square(saturations).mean(axis=1))
        self.clipped_fractions[ids] = (extreme_distances < _MAX_CLIPPED_DISTANCE).mean(axis=(1, 2))
        self.is_document[ids] = _detect_documents(thumbnails, saturations, min_cosines)
        self.fill_distances[ids] = corner_distances.max(axis=1)


def _detect_documents(thumbnails: Floats, saturations: Floats, min_cosines: Floats) -> Mask:
    """Return whether each picture is largely of one light, neutral tone, as paper is."""
    paper_levels = thumbnails.max(axis=1)
    paper_fractions = (thumbnails > paper_levels[:, None] - _PAPER_LEVEL_RANGE).mean(axis=1)
    is_plain = min_cosines > MIN_DUPLICATE_COSINE
    is_document: Mask = (
        (paper_levels > _MIN_PAPER_LEVEL)
        & (np.median(saturations, axis=1) < _MAX_PAPER_SATURATION)
        & (paper_fractions > np.where(is_plain, _MIN_PLAIN_PAPER_FRACTION, _MIN_PAPER_FRACTION))
    )
    return is_document
