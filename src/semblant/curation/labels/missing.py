"""Score the classes and objects that the models find, and that the labels lack.

A logistic regression learns from the data set how often such a finding is labelled, so that a class
which the data set seldom labels, or the detector often invents, is not reported.
"""

from typing import NamedTuple

import numpy as np

from semblant.common.arrays import (
    Floats,
    Ids,
    Mask,
    compute_box_areas,
    compute_log_odds,
    compute_sigmoid,
)
from semblant.curation.labels.batches import LabelBatch
from semblant.curation.labels.class_models import ClassPredictions
from semblant.curation.labels.stacking import fit_logistic_weights

_OMISSION_RATE = 0.02  # the prior probability that an object has no label
_MAX_LABELLED_ODDS = 50  # the regressions are not reliable beyond this
_MIN_CLASS_PROBABILITY = 0.02
_MIN_DETECTION_SCORE = 0.5
_MIN_MATCH_IOU = 0.5
_MIN_MISPLACED_IOU = 0.05
_MIN_CONTAINED_SHARE = 0.7  # of a detection's area, to be a part of a labelled box
_CLASS_PRIOR_COUNT = 5


class UnlabelledObjects(NamedTuple):
    """The confident detections of a batch that no labelled box matches."""

    rows: Ids
    classes: Ids
    boxes: Floats
    scores: Floats
    misplaced_box_indexes: Ids  # of the batch's box that was meant for the object, or -1


class MissingClassModel:
    """Score the classes that a picture lacks, from the `predictions` for the sample `batch`."""

    def __init__(self, batch: LabelBatch, predictions: ClassPredictions) -> None:
        rows, classes, features = self._list_candidates(batch, predictions)
        self._weights = fit_logistic_weights(
            features, batch.is_labelled[rows, classes], (1.0, 1.0, 0.5, 0.0)
        )

    def score_classes(self, batch: LabelBatch, predictions: ClassPredictions) -> Floats:
        """Return the probability that each label is missing: (rows, classes)."""
        rows, classes, features = self._list_candidates(batch, predictions)
        scores = np.zeros(batch.is_labelled.shape, np.float32)
        scores[rows, classes] = _compute_omission_probabilities(features @ self._weights)
        scores[batch.is_labelled] = 0
        return scores

    @staticmethod
    def _list_candidates(
        batch: LabelBatch, predictions: ClassPredictions
    ) -> tuple[Ids, Ids, Floats]:
        """Return the row, the class and the features of each class that may be present."""
        probabilities = predictions.probabilities
        rows, classes = np.nonzero((probabilities >= _MIN_CLASS_PROBABILITY) & ~batch.is_overridden)
        log_probabilities = np.log(probabilities[rows, classes])
        features = [
            np.ones_like(log_probabilities),
            log_probabilities,
            log_probabilities - np.log(probabilities.max(axis=1))[rows],
            compute_log_odds(batch.confidences[rows, classes].clip(0.5), 0.01),
        ]
        return rows, classes, np.stack(features, axis=1)


class MissingObjectModel:
    """Score the detections that have no labelled box, fitted to the sample `batch`."""

    def __init__(self, batch: LabelBatch) -> None:
        matches = _DetectionMatches(batch)
        class_count = batch.is_labelled.shape[1]
        is_example = matches.is_labelled | matches.is_unlabelled
        classes = matches.classes[is_example]
        outcomes = matches.is_labelled[is_example]
        mean_share = (outcomes.sum() + 1) / (len(outcomes) + 2)
        shares = np.bincount(classes, outcomes, class_count) + _CLASS_PRIOR_COUNT * mean_share
        shares /= np.bincount(classes, minlength=class_count) + _CLASS_PRIOR_COUNT
        self._class_log_odds = compute_log_odds(shares) - compute_log_odds(mean_share)
        features = self._compute_features(matches)[is_example]
        self._weights = fit_logistic_weights(features, outcomes, (0.0, 0.6, 0.2, 0.3, 0.7))

    def find_objects(self, batch: LabelBatch) -> UnlabelledObjects:
        """Return the detections of `batch` that may be objects without a correct box."""
        matches = _DetectionMatches(batch)
        scores = _compute_omission_probabilities(self._compute_features(matches) @ self._weights)
        columns = matches.rows, matches.classes, matches.boxes, scores, matches.misplaced_indexes
        return UnlabelledObjects._make(column[matches.is_unlabelled] for column in columns)

    def _compute_features(self, matches: "_DetectionMatches") -> Floats:
        features = [
            np.ones_like(matches.scores),
            compute_log_odds(matches.scores),
            np.log(compute_box_areas(matches.boxes) / 0.03 + 1e-3),
            compute_log_odds(matches.confidences, 0.01),
            self._class_log_odds[matches.classes],
        ]
        return np.stack(features, axis=1)


class _DetectionMatches:
    """Each detection of `batch`, with its class in the label set and its relation to the boxes."""

    def __init__(self, batch: LabelBatch) -> None:
        self.rows, detections = batch.detections
        self.classes = batch.mapping.class_by_detector_class[detections.classes]
        self.scores = detections.scores
        self.boxes = detections.boxes
        self.confidences = batch.confidences[self.rows, self.classes]
        is_excluded = (batch.is_overridden | batch.has_boxless_label)[self.rows, self.classes]
        is_candidate = (self.classes >= 0) & (self.scores >= _MIN_DETECTION_SCORE) & ~is_excluded

        box_indexes, detection_indexes, ious, intersections = batch.box_pairs
        is_related = batch.mapping.is_related[
            batch.box_classes[box_indexes], detections.classes[detection_indexes]
        ]
        is_match = ious >= _MIN_MATCH_IOU
        is_box_matched = np.zeros(len(batch.boxes), bool)
        is_confident = self.scores[detection_indexes] >= _MIN_DETECTION_SCORE
        is_box_matched[box_indexes[is_match & is_confident]] = True
        is_box_settled = (is_box_matched | batch.is_crowd)[box_indexes]
        areas = compute_box_areas(self.boxes)[detection_indexes]
        is_part = is_related & is_box_settled & (intersections >= _MIN_CONTAINED_SHARE * areas)

        def mark_detections(is_pair_selected: Mask) -> Mask:
            return np.bincount(detection_indexes[is_pair_selected], minlength=len(self.rows)) > 0

        self.is_labelled = is_candidate & mark_detections(is_match & is_related)
        # A box of another class is judged as a wrong label instead.
        self.is_unlabelled = is_candidate & ~mark_detections(is_match | is_part)
        self.misplaced_indexes = np.full(len(self.rows), -1)
        pairs = np.flatnonzero(is_related & ~is_box_settled & (ious >= _MIN_MISPLACED_IOU))
        pairs = pairs[np.argsort(ious[pairs], kind="stable")]  # the best overlap is written last
        self.misplaced_indexes[detection_indexes[pairs]] = box_indexes[pairs]


def _compute_omission_probabilities(labelled_log_odds: Floats) -> Floats:
    """Return the probability that a finding without a label is real, by Bayes' rule."""
    bounded_log_odds = -np.logaddexp(-labelled_log_odds, -np.log(_MAX_LABELLED_ODDS))
    return compute_sigmoid(bounded_log_odds + np.log(_OMISSION_RATE))
