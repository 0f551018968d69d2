"""Choose the frames to decode, from the times and sizes of a video's packets.

A probe is a frame that is decoded to look for a scene change. Key frames are preferred, because any
other frame costs the decoding of all reference frames since the last key frame.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from semblant.video.reader import PacketInfo, VideoReader

MAX_INTERVAL_COUNT = 240
MAX_DECODED_FRAMES = 10_000  # besides the key frames
MAX_DECODED_PIXELS = 4e9  # likewise: 1,929 frames of 1080p

_PROBE_INTERVAL_SECONDS = 5
_MAX_SKIPPED_SECONDS = 10.1  # between two probes that show the same scene
_MIN_PROBE_INTERVAL_SECONDS = 0.5
_MIN_INTERVAL_COUNT = 10
_MAX_SCANNED_SECONDS = _PROBE_INTERVAL_SECONDS * MAX_INTERVAL_COUNT
# A cut between key frames shows as a packet that is large both for a key frame and for its
# neighbours. Each pair has sufficient ratios to those two sizes.
_CUT_SIZE_RATIOS = ((0.25, 2.5), (0.6, 1.5))
_NEIGHBOUR_COUNT = 12  # on each side
_MAX_STATIC_RATE = 0.05  # key frame sizes per second; with less data, the picture is static


class ProbePlan(NamedTuple):
    times_by_key_time: dict[float, list[float]]  # ascending, by the time of the preceding key frame
    end_time: float  # of the last packet that was read

    def find_optional_keys(self) -> dict[float, tuple[float, float]]:
        """Map every second lone key frame to the probes around it, if those are close together.

        It needs decoding only if the two differ. A short video has no such key frames.
        """
        if self.end_time < _PROBE_INTERVAL_SECONDS * _MIN_INTERVAL_COUNT:
            return {}
        groups = list(self.times_by_key_time.items())
        neighbours_by_key_time = {}
        for index in range(1, len(groups) - 1, 2):
            key_time, times = groups[index]
            previous_time = groups[index - 1][1][-1]
            next_time = groups[index + 1][1][0]
            if times == [key_time] and next_time - previous_time <= _MAX_SKIPPED_SECONDS:
                neighbours_by_key_time[key_time] = (previous_time, next_time)
        return neighbours_by_key_time


def plan_probes(reader: VideoReader) -> ProbePlan:
    """Return the probes for a video. A long one is sampled by seeking, and not demuxed whole."""
    duration = reader.declared_duration
    if duration and duration > _MAX_SCANNED_SECONDS:
        key_times = list(_seek_key_frames(reader, duration))
        if len(key_times) >= MAX_INTERVAL_COUNT / 2:
            return ProbePlan({time: [time] for time in key_times}, duration)
    packets = list(reader.iterate_packet_infos(0))
    frame_budget = MAX_DECODED_PIXELS / max(1, reader.frame_pixel_count)
    return _PacketPlanner(packets, min(MAX_DECODED_FRAMES, frame_budget)).create_plan()


def _seek_key_frames(reader: VideoReader, duration: float) -> Iterator[float]:
    """Yield the time of the first key frame in or after each interval, without repetition."""
    key_time = -1.0
    for interval_index in range(MAX_INTERVAL_COUNT):
        start_time = duration * interval_index / MAX_INTERVAL_COUNT
        if start_time <= key_time:
            continue
        packets = reader.iterate_packet_infos(start_time)
        key = next((each for each in packets if each.is_key and each.time >= start_time), None)
        if key is None:
            return
        key_time = key.time
        yield key_time


class _PacketPlanner:
    """Plans probes from all `packets` of a video, which are in decoding order."""

    def __init__(self, packets: Sequence[PacketInfo], frame_budget: float) -> None:
        self._packets = packets
        self._frame_budget = frame_budget
        self._key_indices = [index for index, packet in enumerate(packets) if packet.is_key]
        self._cumulative_sizes = list(accumulate(packet.size for packet in packets))
        self._end_time = max((packet.time for packet in packets), default=0)
        self._interval = max(
            _MIN_PROBE_INTERVAL_SECONDS,
            min(_PROBE_INTERVAL_SECONDS, self._end_time / _MIN_INTERVAL_COUNT),
            self._end_time / MAX_INTERVAL_COUNT,
        )
        self._indices_by_key_index: dict[int, set[int]] = defaultdict(set)

    def create_plan(self) -> ProbePlan:
        """Plan the key frames, then the cuts that they miss, then the remaining long gaps."""
        visible_indices = (index for index, each in enumerate(self._packets) if each.is_visible)
        first_index = next(visible_indices, None)
        if first_index is not None:
            self._add_probe(first_index)
            self._add_key_frames()
            self._add_cuts()
            self._fill_gaps()
        times_by_key_time = {
            self._packets[key_index].time: sorted(self._packets[index].time for index in indices)
            for key_index, indices in sorted(self._indices_by_key_index.items())
        }
        return ProbePlan(times_by_key_time, self._end_time)

    def _add_key_frames(self) -> None:
        """Add each key frame without which two probes would be more than an interval apart."""
        times = [self._packets[index].time for index in self._key_indices] + [self._end_time]
        last_probe_time = max(0, times[0])
        for index, (time, next_time) in zip(self._key_indices, pairwise(times), strict=True):
            if time > last_probe_time and next_time - last_probe_time > self._interval:
                self._add_probe(index)
                last_probe_time = time

    def _add_cuts(self) -> None:
        """Add each cut that no probe follows, within an interval and before the next cut."""
        probe_indices = self._list_probe_indices()
        cut_indices = list(self._find_cuts())
        missed_indices = []
        last_time = -self._interval
        for index, next_index in pairwise([*cut_indices, len(self._packets)]):
            time = self._packets[index].time
            position = bisect_left(probe_indices, index)
            is_probed = any(
                probe_index < next_index and self._packets[probe_index].time - time < self._interval
                for probe_index in probe_indices[position : position + 1]
            )
            if not is_probed and time - last_time >= self._interval / 2:
                missed_indices.append(index)
                last_time = time
        self._add_cheapest_first(missed_indices)

    def _find_cuts(self) -> Iterator[int]:
        """Yield the index of each non-key packet whose size suggests a cut."""
        sizes = np.array([0 if packet.is_key else packet.size for packet in self._packets])
        key_size = np.median([self._packets[index].size for index in self._key_indices])
        min_key_ratio, _ = min(_CUT_SIZE_RATIOS)
        for index in np.flatnonzero(sizes > min_key_ratio * key_size).tolist():
            before = sizes[max(0, index - _NEIGHBOUR_COUNT) : index].tolist()
            after = sizes[index + 1 : index + 1 + _NEIGHBOUR_COUNT].tolist()
            # The second largest on each side, so that another cut there does not hide this one.
            typical_size = max(sorted([0, 0, *window])[-2] for window in (before, after))
            if any(
                sizes[index] > max(key_ratio * key_size, neighbour_ratio * typical_size)
                for key_ratio, neighbour_ratio in _CUT_SIZE_RATIOS
            ):
                yield index

    def _fill_gaps(self) -> None:
        """Add probes where the picture changes for more than two intervals without one."""
        gap_indices = []
        for start, stop in pairwise([*self._list_probe_indices(), len(self._packets)]):
            stop_time = self._packets[stop].time if stop < len(self._packets) else self._end_time
            static_rate = _MAX_STATIC_RATE * self._packets[self._get_key_index(start)].size
            last_index = start
            for index in range(start + 1, stop):
                time = self._packets[index].time
                seconds = time - self._packets[last_index].time
                byte_count = self._cumulative_sizes[index] - self._cumulative_sizes[last_index]
                is_due = seconds >= 2 * self._interval and stop_time - time > self._interval / 2
                if is_due and byte_count > static_rate * seconds:
                    gap_indices.append(index)
                    last_index = index
        self._add_cheapest_first(gap_indices)

    def _add_cheapest_first(self, indices: list[int]) -> None:
        """Add the probes at `indices` that fit in the budget, nearest to a key frame first."""
        for index in sorted(indices, key=lambda index: index - self._get_key_index(index)):
            key_index = self._get_key_index(index)
            cost = max(0, index - max(self._indices_by_key_index.get(key_index, [key_index])))
            if cost <= self._frame_budget and self._packets[index].is_visible:
                self._frame_budget -= cost
                self._add_probe(index)

    def _add_probe(self, index: int) -> None:
        self._indices_by_key_index[self._get_key_index(index)].add(index)

    def _get_key_index(self, index: int) -> int:
        """Return the index of the key frame at which decoding starts for the packet at `index`."""
        position = bisect_left(self._key_indices, index + 1) - 1
        # In an open GOP, a frame that is displayed before its key frame references the previous.
        if position and self._packets[self._key_indices[position]].time > self._packets[index].time:
            position -= 1
        return self._key_indices[position]

    def _list_probe_indices(self) -> list[int]:
        return sorted(set().union(*self._indices_by_key_index.values()))
