"""Decide which pairs of pictures are an original and its edited copy, or two such copies."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, Mask
from semblant.duplicates.alignment import MIN_DOCUMENT_COSINE, MIN_DUPLICATE_COSINE
from semblant.duplicates.edits import (
    CROPPED,
    GREYSCALE,
    MIRRORED,
    ROTATED,
    STRAIGHTENED,
    Appearance,
    has_other_proportions,
    list_edits,
    measure_straightening,
)
from semblant.duplicates.pair_batches import compute_cosines, evaluate_on_all_cores
from semblant.duplicates.registration import Registration, SketchRegistrar
from semblant.duplicates.sketch_table import SketchTable

_MIN_COSINE = 0.6
_MAX_TIME_DIFFERENCE_SECONDS = 0.5
_MAX_CENTER_SHIFT = 0.005  # of a rotation about the center, as a fraction of the side
_MAX_OVERHANG = 0.007  # likewise
_MAX_STRAIGHTENING_DEGREES = 13
_MIN_AREA_RATIO = 0.35
_MAX_DERIVED_AREA_RATIO = 0.97
_MAX_LOSSLESS_EXCESS = 0.36  # nine in ten recompressed copies stay below it
# The limits of `local_excess` are tightest where two frames of a burst could pass for an edit.
_MAX_EXCESS_BY_EDIT = {ROTATED: 1.2, MIRRORED: 1.2, STRAIGHTENED: 1.3, CROPPED: 1.5, GREYSCALE: 1.7}
_MAX_EXCESS_BY_TONE_CHANGE = ((10, 25), (0.85, 1.5))  # interpolated between two points
_MAX_REVERSE_EXCESS = 3
_MAX_DETAIL_ERROR_RATIO_BY_EXCESS = ((0.85, 1.4), (0.21, 0.33))
# These are in grey levels.
_MIN_DETAIL = 0.8
_MAX_EXPOSURE_CHANGE = 10  # automatic exposure rarely differs more between two shots
_MAX_FILL_DISTANCE = 60
_MIN_FILL_DISTANCE_GAP = 20


class EditMatcher:
    """Matches pairs of the slots of `table`.

    `vectors` has their global embeddings, and `capture_times` their seconds or NaN, by slot.
    """

    def __init__(
        self, vectors: NDArray[np.float16], table: SketchTable, capture_times: NDArray[np.float64]
    ):
        self.registrar = SketchRegistrar(table)
        self.derived_slots: set[int] = set()  # a match showed that they lack an area or the colour
        self._vectors = vectors
        self._table = table
        self._capture_times = capture_times

    def match_pairs(self, pairs: Ids) -> Mask:
        """Return whether the two pictures of each row of `pairs` differ by edits, and no more."""
        # An editor keeps a capture time or removes it, so two times mean two shots.
        time_differences = abs(np.subtract(*self._capture_times[pairs.T]))
        is_match: Mask = ~(time_differences > _MAX_TIME_DIFFERENCE_SECONDS)
        is_match[is_match] = evaluate_on_all_cores(self._compare_embeddings, pairs[is_match])
        is_match[is_match] = self.registrar.register_pairs(pairs[is_match])
        is_match[is_match] = [self._match_pair(*pair) for pair in pairs[is_match].tolist()]
        return is_match

    def get_leader_priority(self, slot: int) -> tuple[float, ...]:
        """Return a sort key that is lowest for the picture that explains all others of a group."""
        clipped_fraction = self._table.clipped_fractions.item(self._table.sketch_ids[slot])
        is_undated = bool(np.isnan(self._capture_times[slot]))
        return slot in self.derived_slots, is_undated, round(clipped_fraction, 1)

    def list_verified_edits(self, slot: int, other_slot: int) -> tuple[str, ...]:
        """Return the edits from `slot` to the registered `other_slot`, if they explain it."""
        edits = list_edits(*self.registrar.get_appearances(slot, other_slot))
        registration = self.registrar.get_registration(slot, other_slot)
        return edits if _is_within_tolerance(registration, edits) else ()

    def _compare_embeddings(self, pairs: Ids) -> Mask:
        return compute_cosines(self._vectors, pairs) >= _MIN_COSINE

    def _match_pair(self, slot: int, other_slot: int) -> bool:
        """Return whether a registered pair matches. If so, record which picture is derived."""
        registration = self.registrar.get_registration(slot, other_slot)
        first, second = self.registrar.get_appearances(slot, other_slot)
        edits = {*list_edits(first, second), *list_edits(second, first)}
        if not edits or not _is_usual_edit(first, second, edits):
            return False
        slots = np.array([slot, other_slot])
        is_match = (
            _is_within_tolerance(registration, edits)
            and _has_edited_frame(registration, edits)
            and self._has_enough_evidence(slots, registration, edits)
        )
        if is_match:
            self._record_derived_slots(slots, first, second, edits)
        return is_match

    def _has_enough_evidence(self, slots: Ids, registration: Registration, edits: set[str]) -> bool:
        """Return False for documents, unless they are almost exactly equal.

        Other text in the same layout barely changes a sketch.
        """
        sketch_ids = self._table.sketch_ids[slots]
        has_tone_edit = registration.tone_change > _MAX_EXPOSURE_CHANGE
        # With a free frame and free tones, one small object on a plain ground fits another.
        is_plain = self._table.min_cosines[sketch_ids].min() > MIN_DUPLICATE_COSINE
        if is_plain and has_tone_edit and not edits.isdisjoint({CROPPED, STRAIGHTENED}):
            return False
        # A change of the tones can make one photograph of the two look like paper.
        is_document = self._table.is_document[sketch_ids]
        if not (is_document.all() if has_tone_edit else is_document.any()):
            return True
        if edits <= {ROTATED, MIRRORED}:
            return registration.errors[0].local_excess < _MAX_LOSSLESS_EXCESS
        return compute_cosines(self._vectors, slots[None]).item() >= MIN_DOCUMENT_COSINE

    def _record_derived_slots(
        self, slots: Ids, first: Appearance, second: Appearance, edits: set[str]
    ) -> None:
        """Extend `derived_slots` by those of the matched `slots` that lack something."""
        sketch_ids = self._table.sketch_ids[slots]
        is_cropped = min(second.area, 1 / second.area) < _MAX_DERIVED_AREA_RATIO
        # An original lies within its rotation on an enlarged canvas, as a crop lies in its source.
        may_be_filled = not is_cropped or _is_on_enlarged_canvas(first, second)
        if STRAIGHTENED in edits and may_be_filled:
            fill_distances = self._table.fill_distances[sketch_ids]
            is_evident = np.ptp(fill_distances) > _MIN_FILL_DISTANCE_GAP
            if is_evident and fill_distances.min() < _MAX_FILL_DISTANCE:
                self.derived_slots.add(slots.item(fill_distances.argmin()))
        elif is_cropped:
            self.derived_slots.add(slots.item(1 if second.area < 1 else 0))
        if GREYSCALE in edits:
            self.derived_slots.add(slots.item(self._table.saturations[sketch_ids].argmin()))


def _is_usual_edit(reference: Appearance, other: Appearance, edits: set[str]) -> bool:
    """Return False for a change of the frame that a camera is likelier to make than an editor."""
    degrees = measure_straightening(other.transform, reference.aspect_ratio)
    if degrees > _MAX_STRAIGHTENING_DEGREES or min(other.area, 1 / other.area) < _MIN_AREA_RATIO:
        return False
    may_be_zoom = (
        CROPPED in edits
        and edits.isdisjoint({ROTATED, MIRRORED, GREYSCALE})
        and not has_other_proportions(reference, other)
    )
    # A zoom seldom keeps the exact center and also changes the exposure.
    return not may_be_zoom or (len(edits) > 1 and _is_centered(other.transform))


def _is_centered(transform: Floats) -> bool:
    return bool(abs(transform[:2, 2]).max() <= _MAX_CENTER_SHIFT)


def _is_within_tolerance(registration: Registration, edits: Collection[str]) -> bool:
    """Return whether `edits` explain either sketch from the other."""
    tone_change = registration.tone_change
    is_reversible = GREYSCALE not in edits and tone_change <= _MAX_EXPOSURE_CHANGE
    worst_excess = max(errors.local_excess for errors in registration.errors)
    if is_reversible and worst_excess > _MAX_REVERSE_EXCESS:
        return False
    tone_limit = float(np.interp(tone_change, *_MAX_EXCESS_BY_TONE_CHANGE))
    max_excess = max([tone_limit, *(_MAX_EXCESS_BY_EDIT.get(edit, 0) for edit in edits)])
    max_detail_error_ratio = float(np.interp(max_excess, *_MAX_DETAIL_ERROR_RATIO_BY_EXCESS))
    return any(
        errors.local_excess < max_excess
        and errors.detail > _MIN_DETAIL
        and errors.detail_error < max_detail_error_ratio * errors.detail
        and errors.chroma_error < 6 + 0.08 * tone_change
        for errors in registration.errors
    )


def _has_edited_frame(registration: Registration, edits: set[str]) -> bool:
    """Return whether one picture lies within the other, or is rotated about their common center.

    Two pictures that only overlap are different shots.
    """
    transform = registration.transform
    if STRAIGHTENED in edits and _is_centered(transform):
        return True
    inverse = np.linalg.inv(transform)
    overhang = min(_measure_overhangs(matrix).max() for matrix in (transform, inverse))
    return bool(overhang <= _MAX_OVERHANG + 0.00015 * registration.tone_change)


def _is_on_enlarged_canvas(reference: Appearance, other: Appearance) -> bool:
    """Return whether one picture is the bounding box of the other, and has other proportions."""
    transform = other.transform if other.area < 1 else np.linalg.inv(other.transform)
    is_bounding_box = abs(_measure_overhangs(transform)).max() < 2 * _MAX_OVERHANG
    return bool(is_bounding_box) and has_other_proportions(reference, other, tolerance=0.01)


def _measure_overhangs(transform: Floats) -> Floats:
    """Return how far the copy extends beyond the source along each axis, as a fraction of it."""
    overhangs: Floats = abs(transform[:2]) @ np.array([0.5, 0.5, 1], np.float32) - 0.5
    return overhangs
