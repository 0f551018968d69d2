"""Fit the models of whether a single detection is an object, from which counts are estimated."""

from collections import defaultdict

import numpy as np

from calibration.datasets import LIBRARY_TAXONOMY, IndexedDataset
from calibration.fitting import TrainingRows, fit_logistic_model
from semblant.common.arrays import compute_pairwise_iou
from semblant.concepts.object_signals import compute_detection_signals
from semblant.datatypes.predictions import PERSON_CONCEPT
from semblant.ranking.calibration import LogisticModel

_MIN_MATCH_IOU = 0.25  # low, because only the number of objects matters


def fit_count_models(datasets: list[IndexedDataset]) -> dict[str, LogisticModel]:
    """Return a model for people, who are counted most often, and one for the other classes.

    The tagger counts only a class that is present, so detections of absent classes are omitted.
    """
    rows_by_model: dict[str, list[TrainingRows]] = {"one person": [], "one object": []}
    person_index = LIBRARY_TAXONOMY.detector_concepts.index(PERSON_CONCEPT)
    for dataset in datasets:
        for slot in dataset.slots[dataset.training_mask]:
            detections = dataset.detections[slot]
            if detections is None:
                continue
            true_boxes_by_class = defaultdict(list)
            for class_index, box in dataset.annotations[slot]:
                true_boxes_by_class[class_index].append(box)
            for class_index, true_boxes in true_boxes_by_class.items():
                indexes, signals = compute_detection_signals(detections, class_index)
                is_matched = _match_boxes(detections.boxes[indexes], np.array(true_boxes))
                name = "one person" if class_index == person_index else "one object"
                rows_by_model[name].append(TrainingRows.from_arrays(signals, is_matched, slot))
    return {name: fit_logistic_model(name, *rows)[0] for name, rows in rows_by_model.items()}


def _match_boxes(detected_boxes: np.ndarray, true_boxes: np.ndarray) -> np.ndarray:
    """Return whether each of `detected_boxes`, in order, overlaps a true box not yet matched."""
    ious = compute_pairwise_iou(detected_boxes, true_boxes)
    is_matched = np.zeros(len(ious), bool)
    for index, box_ious in enumerate(ious):
        if box_ious.max(initial=0) > _MIN_MATCH_IOU:
            is_matched[index] = True
            ious[:, box_ious.argmax()] = 0
    return is_matched
