"""Pair the members of two sets of faces or regions."""

from collections.abc import Sequence

import numpy as np

from semblant.common.arrays import Floats

_MIN_CONTAINED_SHARE = 0.5
_MIN_INTERSECTION_OVER_UNION = 0.1  # a file's region may include the hair and the shoulders

_Boxes = Sequence[Sequence[float]] | Floats


def compute_overlaps(boxes: _Boxes, other_boxes: _Boxes) -> tuple[Floats, Floats]:
    """Return each pair's intersection, as a share of the smaller box and of their union."""
    first = np.reshape(boxes, (-1, 1, 4))
    second = np.reshape(other_boxes, (1, -1, 4))
    sizes = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(
        first[..., :2], second[..., :2]
    )
    intersections = sizes.clip(0).prod(axis=-1)
    areas, other_areas = (
        (edges[..., 2:] - edges[..., :2]).prod(axis=-1).clip(1e-9, None)
        for edges in (first, second)
    )
    return (
        intersections / np.minimum(areas, other_areas),
        intersections / (areas + other_areas - intersections),
    )


def match_boxes(boxes: _Boxes, other_boxes: _Boxes) -> dict[int, int]:
    """Return {index in `boxes`: index in `other_boxes`} for the pairs that mark the same face."""
    contained_shares, union_shares = compute_overlaps(boxes, other_boxes)
    scores = np.where(contained_shares >= _MIN_CONTAINED_SHARE, union_shares, 0)
    return match_greedily(scores, _MIN_INTERSECTION_OVER_UNION)


def match_greedily(scores: Floats, min_score: float) -> dict[int, int]:
    """Return {row: column}, one to one, for the highest `scores` that reach `min_score`."""
    matches: dict[int, int] = {}
    pairs = np.argwhere(scores >= min_score).tolist()
    for row, column in sorted(pairs, key=lambda pair: -scores[pair[0], pair[1]]):
        if row not in matches and column not in matches.values():
            matches[row] = column
    return matches
