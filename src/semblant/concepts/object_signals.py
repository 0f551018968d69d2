"""Convert a picture's detections to calibration signals for each class, and to object counts."""

import numpy as np

from semblant.common.arrays import (
    Floats,
    Ids,
    compute_box_areas,
    compute_log_odds,
    compute_pairwise_iou,
)
from semblant.detections import Detections
from semblant.ranking.calibration import LogisticModel

_MIN_DETECTION_SCORE = 0.2  # for a detection to be counted as a possible object
# A region belongs to a box if its IoU is at least this fraction of the best region's IoU.
_MIN_RELATIVE_IOU = 0.4
_AREA_EPSILON = 1e-5  # a fraction of the picture's area


def compute_class_signals(
    detections: Detections, class_count: int, regions: tuple[Floats, Floats] | None = None
) -> dict[str, Floats]:
    """Return the calibration signals of one picture, each with one element for each class.

    `regions` holds the picture's region boxes, and the classes' family margins in those regions
    with shape (classes, regions).
    """
    order = np.argsort(detections.scores, kind="stable")  # each class's best is written last
    sorted_classes = detections.classes[order]
    best_scores = np.zeros(class_count, np.float32)
    best_scores[sorted_classes] = detections.scores[order]
    best_boxes = np.zeros((class_count, 4), np.float32)
    best_boxes[sorted_classes] = detections.boxes[order]
    is_detected = best_scores > 0
    areas = compute_box_areas(best_boxes)
    total_scores = np.bincount(detections.classes, detections.scores, class_count)
    signals = {
        "detector": compute_log_odds(best_scores),
        "more guesses": np.log1p(total_scores - best_scores),
        "clutter": np.full(class_count, np.log1p(best_scores.sum())),
        "guessed": is_detected.astype(np.float32),
        "size": np.log(areas + _AREA_EPSILON) * is_detected,
    }
    if regions:
        region_boxes, family_margins = regions
        overlaps = compute_pairwise_iou(best_boxes, region_boxes)
        is_in_box = overlaps >= _MIN_RELATIVE_IOU * overlaps.max(axis=1, keepdims=True)
        best_margins = np.where(is_in_box, family_margins, -np.inf).max(axis=1)
        # The encoder can contradict only a detection that is large enough for it to resolve.
        signals["lead in box"] = best_margins * np.sqrt(areas)
    return signals


def compute_detection_signals(
    detections: Detections, class_index: int
) -> tuple[Ids, dict[str, Floats]]:
    """Return the rows of `detections` that may be objects of one class, and each row's signals.

    The rows are sorted by descending score. The best row is included whatever its score.
    """
    rows = np.flatnonzero(detections.classes == class_index)
    rows = rows[np.argsort(-detections.scores[rows], kind="stable")]
    candidate_count = int((detections.scores[rows] >= _MIN_DETECTION_SCORE).sum())
    rows = rows[: max(1, candidate_count)]
    boxes = detections.boxes[rows]
    return rows, {
        "detector": compute_log_odds(detections.scores[rows]),
        "size": np.log(compute_box_areas(boxes) + _AREA_EPSILON),
        "overlap": np.tril(compute_pairwise_iou(boxes, boxes), -1).max(axis=1, initial=0),
    }


def estimate_object_count(
    detections: Detections, class_index: int, model: LogisticModel
) -> tuple[Floats, Floats]:
    """Return the boxes of one class, the most probable first, and a probability for each.

    The nth is the probability that there are at least n objects, given that there is at least one.
    `model` gives the probability that a single detection of a present class is an object.
    """
    rows, signals = compute_detection_signals(detections, class_index)
    probabilities = model.compute_probabilities(signals)
    order = np.argsort(-probabilities, kind="stable")
    count_distribution = np.ones(1)
    for probability in probabilities:
        count_distribution = np.convolve(count_distribution, [1 - probability, probability])
    tail_probabilities = count_distribution[::-1].cumsum()[-2::-1]
    conditional_probabilities = tail_probabilities / tail_probabilities[:1].clip(1e-9)
    return detections.boxes[rows[order]], conditional_probabilities.astype(np.float32)
