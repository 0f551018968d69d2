"""Locate a match within a picture, from the scores of its regions."""

import numpy as np

from semblant.common.arrays import Floats

_SCORE_TOLERANCE = 0.35  # a fraction of the gap between the best region's score and the median
_GROWTH_STEPS = 3


def compute_match_boxes(scores: Floats, region_boxes: Floats) -> Floats:
    """Return each row's best region box, merged with adjacent regions that score nearly as well.

    `scores` has shape (rows, regions), `region_boxes` (rows, regions, 4) and the result (rows, 4).
    Boxes are in fractions of the picture. They are merged because a large object spans several.
    """
    region_count = scores.shape[1]
    sorted_scores = np.sort(scores, axis=1)  # np.median would import masked arrays, which is slow
    best_scores = sorted_scores[:, -1]
    medians = sorted_scores[:, (region_count - 1) // 2 : region_count // 2 + 1].mean(axis=1)
    thresholds = best_scores - _SCORE_TOLERANCE * (best_scores - medians)
    boxes = region_boxes[np.arange(len(region_boxes)), scores.argmax(axis=1)].T
    # With the rows on the last axis, each reduction over the regions is vectorized.
    starts, ends = np.split(np.ascontiguousarray(region_boxes.T), 2)  # each (2, regions, rows)
    is_near_best = np.ascontiguousarray((scores >= thresholds[:, None]).T)
    for _ in range(_GROWTH_STEPS):
        is_adjacent = ((starts <= boxes[2:, None]) & (ends >= boxes[:2, None])).all(axis=0)
        is_merged = is_near_best & is_adjacent
        merged_starts = np.maximum(starts, ~is_merged).min(axis=1)
        merged_ends = (ends * is_merged).max(axis=1)
        boxes = np.vstack([merged_starts, merged_ends])
    match_boxes: Floats = boxes.T
    return match_boxes
