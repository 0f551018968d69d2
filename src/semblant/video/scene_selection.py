"""Select the probes that represent a video's scenes, by comparing small thumbnails."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from semblant.common.arrays import Floats

MAX_FRAME_COUNT = 100
THUMBNAIL_SIDE = 64

_MIN_FRAME_COUNT = 3  # unless the frames are duplicates
_LAYOUT_SIDE = 16
_MAX_BLANK_CONTRAST = 3  # the standard deviation of 8-bit values
_MAX_FADED_CONTRAST_RATIO = 0.6
_MIN_FADE_CORRELATION = 0.7
# Distances, from 0 to about 1.
_DUPLICATE_DISTANCE = 0.01
_REPEATED_SCENE_DISTANCE = 0.04
_SAME_SCENE_DISTANCE = 0.15
_NEW_SCENE_DISTANCE = 0.5  # from the first frame of the current scene
_MIN_CUT_TO_MOTION_RATIO = 3


def get_frame_limit(duration: float) -> int:
    """Return the maximum number of frames for `duration` seconds: 14 for 10 s, 56 for 10 min."""
    return min(MAX_FRAME_COUNT, 8 + int(2 * math.sqrt(duration)))


def select_frames(thumbnails: Sequence[Image.Image], limit: int) -> list[int]:
    """Return the ascending indices of 1 to `limit` of `thumbnails`, which are in order of time.

    These are the first frame of each scene, and for few scenes the most different other frames.
    Blank and faded frames are selected only if the video has no others.
    """
    usable_indices = _find_usable_indices(thumbnails) or list(range(len(thumbnails)))
    distances = _compute_distances([thumbnails[index] for index in usable_indices])
    selected = [0]
    _add_most_distant(selected, _find_scenes(distances), distances, limit, _DUPLICATE_DISTANCE)
    all_indices = list(range(len(distances)))
    _add_most_distant(selected, all_indices, distances, _MIN_FRAME_COUNT, _DUPLICATE_DISTANCE)
    return sorted(usable_indices[index] for index in selected)


def is_same_scene(first: Image.Image, second: Image.Image) -> bool:
    """Return whether two thumbnails are so similar that no frame between them need be decoded."""
    return bool(_compute_distances([first, second])[0, 1] < _SAME_SCENE_DISTANCE)


def _compute_distances(thumbnails: Sequence[Image.Image]) -> Floats:
    """Return the matrix of distances: the mean of the differences in layout and in colours."""
    layouts = np.stack([_compute_layout(thumbnail) for thumbnail in thumbnails])
    histograms = np.stack([_compute_histogram(thumbnail) for thumbnail in thumbnails])
    similarities = layouts @ layouts.T + histograms @ histograms.T
    self_similarities = np.diag(similarities)
    distances: Floats = (self_similarities[:, None] + self_similarities - 2 * similarities) / 4
    return distances


def _find_usable_indices(thumbnails: Sequence[Image.Image]) -> list[int]:
    """Return the indices of the frames that are neither blank nor a faded copy of a neighbour."""
    contrasts = [np.asarray(thumbnail).std(axis=(0, 1)).max() for thumbnail in thumbnails]
    layouts = [_compute_layout(thumbnail) for thumbnail in thumbnails]

    def is_faded(index: int) -> bool:
        return any(
            contrasts[index] < _MAX_FADED_CONTRAST_RATIO * contrasts[neighbour]
            and layouts[index] @ layouts[neighbour] > _MIN_FADE_CORRELATION
            for neighbour in range(max(0, index - 2), min(len(thumbnails), index + 3))
        )

    return [
        index
        for index, contrast in enumerate(contrasts)
        if contrast > _MAX_BLANK_CONTRAST and not is_faded(index)
    ]


def _find_scenes(distances: Floats) -> list[int]:
    """Return the index of each scene's first frame: after a cut, or after enough gradual change.

    A repetition of an earlier scene is omitted.
    """
    steps = [distances[pair] for pair in pairwise(range(len(distances)))]
    scene_starts = [0]
    for step_index, step in enumerate(steps):
        nearby_steps = steps[max(0, step_index - 2) : step_index + 3]
        is_cut = step > _MIN_CUT_TO_MOTION_RATIO * np.median(nearby_steps)
        if is_cut or distances[scene_starts[-1], step_index + 1] > _NEW_SCENE_DISTANCE:
            scene_starts.append(step_index + 1)
    distinct_starts = [0]
    for index in scene_starts:
        if distances[index, distinct_starts].min() > _REPEATED_SCENE_DISTANCE:
            distinct_starts.append(index)
    return distinct_starts


def _add_most_distant(
    selected: list[int], candidates: list[int], distances: Floats, limit: int, min_distance: float
) -> None:
    """Append the candidate farthest from `selected`, until `limit` or `min_distance` is reached."""
    while len(selected) < limit:
        novelties = distances[np.ix_(candidates, selected)].min(axis=1)
        if novelties.max() < min_distance:
            return
        selected.append(candidates[novelties.argmax()])


def _compute_layout(thumbnail: Image.Image) -> Floats:
    """Return a coarse copy of `thumbnail` with zero mean and unit length; shorter if blank."""
    pixels = np.asarray(thumbnail.reduce(THUMBNAIL_SIDE // _LAYOUT_SIDE), np.float32)
    layout: Floats = (pixels - pixels.mean(axis=(0, 1))).ravel()
    min_length = _MAX_BLANK_CONTRAST * math.sqrt(layout.size)
    return layout / max(float(np.linalg.norm(layout)), min_length)


def _compute_histogram(thumbnail: Image.Image) -> Floats:
    """Return the square roots of the frequencies of 512 colours, which a pan changes little."""
    bins = np.asarray(thumbnail).reshape(-1, 3) // 32 @ np.array([64, 8, 1])
    return np.sqrt(np.bincount(bins, minlength=512) / len(bins), dtype=np.float32)
