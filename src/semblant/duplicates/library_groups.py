"""Find the groups of copies and of shots among a library's slots, and cache them by revision."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids
from semblant.common.batching import iterate_batches
from semblant.common.paths import encode_path_variants
from semblant.datatypes.metadata import FILE_NAME_SOURCE
from semblant.duplicates.bursts import find_bursts
from semblant.duplicates.neighbors import find_candidate_pairs
from semblant.duplicates.pair_batches import normalize_pairs
from semblant.duplicates.sketch_table import SketchTable
from semblant.duplicates.variants import Variant, find_variant_groups
from semblant.errors import InputError
from semblant.filters.fields import PICTURE_FIELDS
from semblant.progress import OnProgress
from semblant.session.read_session import ReadSession
from semblant.session.stored_columns import read_dictionary, read_julian_days, read_periods
from semblant.storage.files import FileRepository

_SIZE_BATCH_SIZE = 4096  # slots
_SECONDS_PER_DAY = 86_400
_FIELDS_BY_NAME = {field.name: field for field in PICTURE_FIELDS}
_MAX_SHARPNESS_CHANGE = 0.15  # by recompression, as a fraction

Value = TypeVar("Value")


class LibraryGrouper:
    """Groups the pictures of `session` that are below `directories`, or all if there are none."""

    def __init__(self, session: ReadSession, directories: tuple[Path, ...], progress: OnProgress):
        self._session = session
        self._directories = directories
        self._progress = progress
        # The slot of each file, for each directory.
        self.directory_slots = [_get_slots_by_path(session, directory) for directory in directories]

    def find_copies(self) -> list[list[Variant]]:
        """Return the variants of each picture that has a near-identical or an edited copy."""
        return self._get_cached(LibraryGrouper._compute_copies)

    def find_bursts(self) -> list[list[int]]:
        """Return the slots of each group of shots of one scene. It has no copy of a shot."""
        return self._get_cached(LibraryGrouper._compute_bursts)

    def _get_cached(self, compute_value: "Callable[[LibraryGrouper], Value]") -> Value:
        """Return `compute_value(self)`, cached until the database revision changes."""
        values = self._session.get_cached(_create_value_store, self._directories)
        if compute_value not in values:
            values[compute_value] = compute_value(self)
        value: Value = values[compute_value]
        return value

    def _compute_copies(self) -> list[list[Variant]]:
        pairs = self._get_cached(LibraryGrouper._find_neighbors)
        return find_variant_groups(
            self._vectors, self._table, self._capture_times, pairs, self._progress
        )

    def _compute_bursts(self) -> list[list[int]]:
        originals = np.arange(len(self._vectors))
        for group in self.find_copies():
            original, copies = self._separate_copies(group)
            originals[copies] = original
        pairs = normalize_pairs(originals[self._get_cached(LibraryGrouper._find_neighbors)])
        return find_bursts(self._vectors, self._table, self._capture_times, pairs, self._progress)

    def _separate_copies(self, group: list[Variant]) -> tuple[int, Ids]:
        """Return the likeliest original of `group`, and the slots that cannot be other shots.

        Frames from a tripod are near-identical too. They have another capture time, or else the
        original's size and a visible difference.
        """
        times = self._capture_times
        variants_by_slot = {slot: variant for variant in group for slot in variant.extents}
        original = min(
            variants_by_slot,
            key=lambda slot: (
                variants_by_slot[slot].is_derived,
                math.isnan(times[slot]),
                -self._sizes[slot].prod(),
                slot,
            ),
        )
        slots = np.array(list(variants_by_slot))
        sharpness_change = abs(self._sharpness[slots] - self._sharpness[original])
        may_be_shot = self._table.detect_differences(
            np.stack([slots, np.full_like(slots, original)], axis=1)
        )
        may_be_shot |= sharpness_change > _MAX_SHARPNESS_CHANGE * self._sharpness[original]
        may_be_shot &= np.isin(slots, list(variants_by_slot[original].extents))
        may_be_shot &= (self._sizes[slots] == self._sizes[original]).all(axis=1)
        may_be_shot &= np.isnan(times[slots]) == np.isnan(times[original])
        may_be_shot |= abs(times[slots] - times[original]) > 0
        return original, slots[~may_be_shot]

    def _find_neighbors(self) -> Ids:
        return find_candidate_pairs(self._vectors, self._slots, self._progress)

    @cached_property
    def _vectors(self) -> NDArray[np.float16]:
        return self._session.get_embeddings().global_embeddings

    @cached_property
    def _slots(self) -> Ids:
        """The slots to compare, in ascending order."""
        if self.directory_slots:
            slots = np.unique([slot for slots in self.directory_slots for slot in slots.values()])
        else:
            slots = np.flatnonzero(self._session.has_files_mask)
        # A frame says little about its video.
        still_slots: Ids = slots[~self._session.frames.video_mask[slots]]
        return still_slots

    @cached_property
    def _sizes(self) -> Ids:
        """The width and the height of each of `_slots`, by slot."""
        sizes = np.ones((len(self._vectors), 2), np.int64)
        for batch in iterate_batches(self._slots.tolist(), _SIZE_BATCH_SIZE):
            sizes[batch] = self._session.pictures.get_ids_and_sizes(batch)[1]
        return sizes

    @cached_property
    def _table(self) -> SketchTable:
        aspect_ratios = np.divide(*self._sizes.T, dtype=np.float32)
        get_sketches = self._session.pictures.get_sketches
        return SketchTable(get_sketches, self._slots, aspect_ratios, self._progress)

    @cached_property
    def _sharpness(self) -> NDArray[np.float64]:
        """The sharpness by slot, or NaN."""
        values, indexes = read_dictionary(self._session.pictures, _FIELDS_BY_NAME["sharpness"])
        return np.array(values, np.float64)[indexes]

    @cached_property
    def _capture_times(self) -> NDArray[np.float64]:
        """The seconds by slot. NaN unless the metadata has a time of day."""
        pictures = self._session.pictures
        sources, source_indexes = read_dictionary(pictures, _FIELDS_BY_NAME["date_source"])
        # A messenger names a copy after the time at which it was sent.
        is_named = np.array([source == FILE_NAME_SOURCE for source in sources], bool)
        has_time = np.strings.find(read_periods(pictures, _FIELDS_BY_NAME["taken"]), b"T") > 0
        seconds = read_julian_days(pictures) * _SECONDS_PER_DAY
        return np.where(has_time & ~is_named[source_indexes], seconds, np.nan)


def _create_value_store(session: ReadSession, directories: tuple[Path, ...]) -> dict[object, Any]:
    """Return an empty store. Its values are computed lazily, by groupers that share their work."""
    return {}


def _get_slots_by_path(session: ReadSession, directory: Path) -> dict[Path, int]:
    """Return the slot of each indexed file below `directory`. Raise InputError if it has none."""
    for encoded_path in encode_path_variants(directory):
        if files := FileRepository(session.db).get_picture_files([encoded_path]):
            picture_ids = [file.picture_id for file in files.values()]
            slots = session.pictures.get_slots_by_picture_id(picture_ids)
            return {
                path: slots[file.picture_id]
                for path, file in files.items()
                if file.picture_id in slots
            }
    raise InputError(
        f"The library has no picture in {directory}. Add it with: semblant index FOLDER"
    )
