"""Register pairs of sketches that may be rotated, mirrored, cropped and changed in tone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask
from semblant.duplicates.coarse_search import ORIENTATION_COUNT, create_transforms, guess_crops
from semblant.duplicates.edit_errors import EditErrors, measure_differences
from semblant.duplicates.edits import MIN_STRAIGHTENING_DEGREES, Appearance, measure_straightening
from semblant.duplicates.lucas_kanade import refine_transforms
from semblant.duplicates.pair_batches import (
    evaluate_distinct_pairs,
    evaluate_in_batches,
    evaluate_on_all_cores,
)
from semblant.duplicates.sketch_table import SketchTable
from semblant.media.sketch import unpack_sketches

_MIN_THUMBNAIL_CORRELATION = 0.85
THUMBNAIL_BATCH_SIZE = 2048  # pairs
_SKETCH_BATCH_SIZE = 32  # pairs


class Registration(NamedTuple):
    """The best fit of two sketches, which may still show different pictures."""

    source_id: int  # the sketch that was warped onto the other
    transform: Floats  # this and the rest are one pair's values in `SketchDifferences`
    tone_change: float
    tone_shifts: Floats
    color_shifts: Floats
    errors: list[EditErrors[float]]


class SketchRegistrar:
    """Registers pairs of the slots of `table`, and caches the results by their sketch ids."""

    def __init__(self, table: SketchTable):
        self._table = table
        self._registrations: dict[frozenset[int], Registration | None] = {}

    def register_pairs(self, pairs: Ids) -> Mask:
        """Return whether each of `pairs` has a registration. Equal sketches have none."""
        id_pairs = np.sort(self._table.sketch_ids[pairs], axis=1)
        is_registered: Mask = id_pairs[:, 0] != id_pairs[:, 1]
        is_registered[is_registered] = evaluate_distinct_pairs(
            self._register_sketches, id_pairs[is_registered]
        )
        return is_registered

    def get_registration(self, slot: int, other_slot: int) -> Registration:
        """Return the registration of a pair for which `register_pairs` returned True."""
        sketch_ids = self._table.sketch_ids
        key = frozenset((sketch_ids.item(slot), sketch_ids.item(other_slot)))
        registration = self._registrations[key]
        assert registration is not None
        return registration

    def get_appearances(self, reference_slot: int, slot: int) -> tuple[Appearance, Appearance]:
        """Return both pictures relative to the first. They are one slot, or a registered pair."""
        reference, appearance = (
            Appearance(
                self._table.aspect_ratios.item(member),
                self._table.saturations.item(self._table.sketch_ids[member]),
            )
            for member in (reference_slot, slot)
        )
        if slot == reference_slot:
            return reference, reference
        source_id, transform, _, tone_shifts, color_shifts, _ = self.get_registration(
            slot, reference_slot
        )
        if self._table.sketch_ids[slot] == source_id:
            transform = np.linalg.inv(transform)
            tone_shifts = -tone_shifts
            color_shifts = -color_shifts
        return reference, replace(
            appearance, transform=transform, tone_shifts=tone_shifts, color_shifts=color_shifts
        )

    def correlate_thumbnails(self, id_pairs: Ids) -> tuple[Floats, Ids]:
        """Return `guess_crops` with the first sketch as the source, then the second, in columns."""
        thumbnails = self._table.thumbnails.take(id_pairs.T, axis=0).astype(np.float32)
        aspect_ratios = self._table.aspect_ratios[id_pairs]
        forward = guess_crops(thumbnails[0], thumbnails[1], aspect_ratios)
        backward = guess_crops(thumbnails[1], thumbnails[0], aspect_ratios[:, ::-1])
        return (
            np.hstack([forward.correlations, backward.correlations]),
            np.hstack([forward.crop_indexes, backward.crop_indexes]),
        )

    def _register_sketches(self, id_pairs: Ids) -> Mask:
        is_similar = evaluate_on_all_cores(self._compare_thumbnails, id_pairs, THUMBNAIL_BATCH_SIZE)
        is_similar[is_similar] = evaluate_in_batches(
            self._register_batch, id_pairs[is_similar], _SKETCH_BATCH_SIZE
        )
        return is_similar

    def _compare_thumbnails(self, id_pairs: Ids) -> Mask:
        correlations, _ = self.correlate_thumbnails(id_pairs)
        is_similar: Mask = correlations.max(axis=1) >= _MIN_THUMBNAIL_CORRELATION
        return is_similar

    def _register_batch(self, id_pairs: Ids) -> Mask:
        keys = list(map(frozenset, id_pairs.tolist()))
        if new_keys := [key for key in keys if key not in self._registrations]:
            self._registrations.update(dict.fromkeys(new_keys))
            self._add_registrations(np.array(list(map(sorted, new_keys))))
        return np.array([self._registrations[key] is not None for key in keys])

    def _add_registrations(self, id_pairs: Ids) -> None:
        """Refine the best guess for each of `id_pairs`, and cache those that fit."""
        id_pairs, transforms = self._guess_transforms(id_pairs)
        source_luma, source_chroma = unpack_sketches(
            self._table.get_sketches(id_pairs[:, 0].tolist())
        )
        copy_luma, copy_chroma = unpack_sketches(self._table.get_sketches(id_pairs[:, 1].tolist()))
        source_aspect_ratios, copy_aspect_ratios = self._table.aspect_ratios[id_pairs.T]
        rows, transforms = refine_transforms(source_luma, copy_luma, copy_aspect_ratios, transforms)
        if not len(rows):
            return
        degrees = measure_straightening(transforms, source_aspect_ratios[rows])
        differences = measure_differences(
            (source_luma[rows], source_chroma[rows]),
            (copy_luma[rows], copy_chroma[rows]),
            transforms,
            is_straightened=degrees >= MIN_STRAIGHTENING_DEGREES,
        )
        for index, id_pair in enumerate(id_pairs[rows].tolist()):
            self._registrations[frozenset(id_pair)] = Registration(
                source_id=id_pair[0],
                transform=transforms[index],
                tone_change=differences.tone_changes.item(index),
                tone_shifts=differences.tone_shifts[index],
                color_shifts=differences.color_shifts[index],
                errors=[
                    EditErrors(*(values.item(index) for values in errors))
                    for errors in differences.errors
                ],
            )

    def _guess_transforms(self, id_pairs: Ids) -> tuple[Ids, Floats]:
        """Return `id_pairs` with the likelier source first, and a rough transform for each."""
        correlations, crop_indexes = self.correlate_thumbnails(id_pairs)
        columns = correlations.argmax(axis=1)
        is_swapped, orientations = np.divmod(columns, ORIENTATION_COUNT)
        id_pairs = np.where(is_swapped[:, None], id_pairs[:, ::-1], id_pairs)
        best_crop_indexes = crop_indexes[np.arange(len(columns)), columns]
        aspect_ratios = self._table.aspect_ratios[id_pairs]
        return id_pairs, create_transforms(aspect_ratios, orientations, best_crop_indexes)
