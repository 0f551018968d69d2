"""Map between the slots of sampled frames and those of their videos."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, Mask

_MAX_EXAMPLE_FRAMES = 16

Frame = TypeVar("Frame")
SlotArray = TypeVar("SlotArray", bound=NDArray[Any])


class VideoFrames:
    """The frames among `slot_count` slots, from `rows` of (slot, the video's slot, time).

    A video's slot is that of its first frame, and the other frames follow it. Any other slot is
    treated as a video of one frame without a time. Without videos, the instance is falsy, and
    methods return their argument.
    """

    def __init__(self, rows: Sequence[tuple[int, int, float]], slot_count: int) -> None:
        table = np.array(rows, np.float64).reshape(-1, 3)
        self._slot_count = slot_count
        self._frame_slots, self._video_slots = table[:, :2].astype(np.int64).T
        self._frame_times = table[:, 2]

    def __bool__(self) -> bool:
        return bool(len(self._frame_slots))

    @cached_property
    def video_mask(self) -> Mask:
        """The slots of all frames, including each video's first."""
        mask = np.zeros(self._slot_count, bool)
        mask[self._frame_slots] = True
        return mask

    @cached_property
    def _video_slot_table(self) -> Ids:
        return self.copy_to_frames(np.arange(self._slot_count))

    @cached_property
    def _frame_count_table(self) -> Ids:
        return np.bincount(self._video_slot_table)[self._video_slot_table]

    @cached_property
    def _time_table(self) -> NDArray[np.float64]:
        times = np.full(self._slot_count, np.nan)
        times[self._frame_slots] = self._frame_times
        return times

    def get_video_slots(self, slots: Ids) -> Ids:
        """Return `slots` with each frame replaced by its video."""
        return self._video_slot_table[slots] if self else slots

    def get_frame_counts(self, slots: Ids) -> Ids:
        """Return the number of frames in the video of each of `slots`: 1 for a still."""
        return self._frame_count_table[slots] if self else np.ones_like(slots)

    def get_times(self, slots: Ids | Sequence[int]) -> list[float | None]:
        """Return the time of each of `slots` in seconds, or None for a still."""
        if not self:
            return [None] * len(slots)
        return [None if np.isnan(time) else time for time in self._time_table.take(slots).tolist()]

    def list_slots(self, slot: int) -> list[int]:
        """Return the slots of all frames of the video that has `slot`, in the order of time."""
        slots: list[int] = self.expand_slots(np.array([slot])).tolist()
        return slots

    def find_nearest_frame(self, slot: int, time: float | None) -> int:
        """Return the frame of the video in `slot` that is nearest to `time`, or `slot` for None."""
        if time is None or not self or not self.video_mask[slot]:
            return slot
        slots = self.list_slots(slot)
        return slots[int(np.abs(self._time_table[slots] - time).argmin())]

    def expand_slots(self, slots: Ids | Sequence[int]) -> Ids:
        """Return `slots` with all other frames of their videos, each video once."""
        slots = np.asarray(slots, np.int64)
        if not self:
            return slots
        return self.expand_rows(np.unique(self.get_video_slots(slots)))[1]

    def expand_rows(self, video_slots: Ids) -> tuple[Ids, Ids]:
        """Repeat each of `video_slots` for its frames. Return each row's index and frame slot."""
        if not self:
            return np.arange(len(video_slots)), video_slots
        frame_counts = self._frame_count_table[video_slots]
        indexes = np.repeat(np.arange(len(video_slots)), frame_counts)
        first_rows = np.cumsum(frame_counts) - frame_counts
        return indexes, video_slots[indexes] + np.arange(len(indexes)) - first_rows[indexes]

    def copy_to_frames(self, values: SlotArray) -> SlotArray:
        """Return `values`, which is indexed by slot, with each frame given its video's value."""
        if not self:
            return values
        copied_values = values.copy()
        copied_values[self._frame_slots] = values[self._video_slots]
        return copied_values

    def mark_any_frame(self, mask: Mask) -> Mask:
        """Return `mask` with all frames of each video that has a frame in it."""
        if not self:
            return mask
        video_mask = mask.copy()
        video_mask[self._video_slots[mask[self._frame_slots]]] = True
        return self.copy_to_frames(video_mask)

    def count_pictures(self, mask: Mask) -> int:
        """Count the stills in `mask`, and the videos that have a frame in it."""
        video_slots = self._video_slots[mask[self._frame_slots]]
        repeat_count = len(video_slots) - np.count_nonzero(np.bincount(video_slots))
        return int(np.count_nonzero(mask) - repeat_count)

    def select_best_frames(self, slots: Ids, scores: Floats) -> Ids:
        """Return the ascending indexes of the stills in `slots`, and of each video's best frame.

        Of frames with equal `scores`, the earliest is selected.
        """
        if not self:
            return np.arange(len(slots))
        is_selected = ~self.video_mask[slots]
        indexes = np.flatnonzero(~is_selected)
        video_slots = self.get_video_slots(slots[indexes])
        order = np.lexsort((slots[indexes], -scores[indexes], video_slots))
        is_best = np.diff(video_slots[order], prepend=-1) > 0
        is_selected[indexes[order[is_best]]] = True
        return np.flatnonzero(is_selected)


def select_example_frames(frames: Sequence[Frame]) -> list[Frame]:
    """Return up to `_MAX_EXAMPLE_FRAMES` evenly spaced `frames`, to stand for an example video."""
    indexes = np.linspace(0, len(frames) - 1, min(len(frames), _MAX_EXAMPLE_FRAMES)).round()
    return [frames[int(index)] for index in indexes]
