"""Predict the true class of each labelled picture or box, and the probability of a wrong label."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids, compute_box_areas, compute_log_odds
from semblant.curation.labels.batches import LabelBatch
from semblant.curation.labels.classifiers import CentroidClassifier, DetectionClassifier, Examples
from semblant.curation.labels.stacking import SoftmaxModel
from semblant.progress import OnProgress, Progress

_FITTING_ROUND_COUNT = 3
_MAX_CELL_COUNT = 500_000  # labels times classes, of which the signals are in memory at once
_MIN_STACKING_LABEL_COUNT = 1000
_MIN_CONFIDENCE = 0.01  # a lower one is not stored
_UNDETECTED_SCORE = 0.02  # typical of the true class, if no detection of it is stored
_TYPICAL_BOX_AREA = 0.03  # as a fraction of the picture


class TrainingSample(NamedTuple):
    """The entries to which the models are fitted. A uniform random sample comes first."""

    batch: LabelBatch
    folds: Ids  # of each row; near-duplicates share one
    weights: Floats  # of each row; those of near-duplicates sum to 1


class ClassPredictions(NamedTuple):
    """A model's results for a batch. `rows`, `classes` and the errors are those of its labels."""

    rows: Ids
    classes: Ids  # as labelled
    probabilities: Floats  # (boxes, classes) for boxes, and otherwise (rows, classes)
    error_probabilities: Floats


class ClassModel(ABC):
    """Out-of-fold classifiers, and the `SoftmaxModel` that combines them, fitted to `sample`.

    A subject is what a label describes: a row of a batch, or one of its boxes.
    """

    _stage: str  # the name of the fitting in progress reports
    _default_weights: tuple[float, ...]  # of the signals, in the order of `_compute_signals`

    def __init__(self, sample: TrainingSample, progress: OnProgress) -> None:
        batch = sample.batch
        subjects, rows, classes = self._list_labels(batch)
        contexts = self._compute_contexts(batch)[subjects]
        class_count = batch.is_labelled.shape[1]
        stacked = slice(max(_MAX_CELL_COUNT // class_count, _MIN_STACKING_LABEL_COUNT))
        prior = SoftmaxModel.from_defaults(self._default_weights, contexts.shape[1], class_count)
        examples = Examples(classes, class_count, sample.folds[rows], sample.weights[rows])
        self._softmax = prior
        for round_index in range(_FITTING_ROUND_COUNT):
            progress(Progress(self._stage, round_index, _FITTING_ROUND_COUNT, "rounds"))
            if round_index:  # omit the examples that the previous round found to be wrong
                errors = self.predict_classes(batch, sample.folds).error_probabilities
                examples = examples._replace(weights=sample.weights[rows] * (1 - errors).clip(0))
            self._fit_classifiers(batch, examples)
            signals = self._compute_signals(batch, sample.folds, subjects[stacked])
            model = prior._replace(confusions=self._softmax.confusions)
            model = model.fit_weights(signals, contexts[stacked], classes[stacked])
            probabilities = model.compute_probabilities(signals, contexts[stacked])
            self._softmax = model.fit_confusions(probabilities, contexts[stacked], classes[stacked])
        progress(Progress(self._stage, _FITTING_ROUND_COUNT, _FITTING_ROUND_COUNT, "rounds"))

    def predict_classes(self, batch: LabelBatch, folds: Ids) -> ClassPredictions:
        """Judge the labels of `batch`. `folds` has the fold of each of its rows."""
        contexts = self._compute_contexts(batch)
        probabilities = np.empty((len(contexts), batch.is_labelled.shape[1]), np.float32)
        for part in np.array_split(
            np.arange(len(contexts)), probabilities.size // _MAX_CELL_COUNT + 1
        ):
            signals = self._compute_signals(batch, folds, part)
            probabilities[part] = self._softmax.compute_probabilities(signals, contexts[part])
        subjects, rows, classes = self._list_labels(batch)
        posteriors = self._softmax.compute_error_posteriors(
            probabilities[subjects], contexts[subjects], classes
        )
        return ClassPredictions(rows, classes, probabilities, posteriors.sum(axis=1))

    @abstractmethod
    def _list_labels(self, batch: LabelBatch) -> tuple[Ids, Ids, Ids]:
        """Return the subject, the row and the class of each label."""

    @abstractmethod
    def _compute_contexts(self, batch: LabelBatch) -> Floats:
        """Return the `contexts` of a `SoftmaxModel` for all subjects."""

    def _fit_classifiers(self, batch: LabelBatch, examples: Examples) -> None:
        _, rows, _ = self._list_labels(batch)
        points = batch.picture_points
        self._picture_classifier = CentroidClassifier(points, rows, examples)

    def _compute_signals(self, batch: LabelBatch, folds: Ids, subjects: Ids) -> Floats:
        """Return the `signals` of a `SoftmaxModel` for `subjects`, which are rows here."""
        rows, row_indexes = np.unique(subjects, return_inverse=True)
        points = batch.picture_points[rows]
        signals = np.empty((len(rows), 6, batch.is_labelled.shape[1]), np.float32)
        signals[:, :3] = self._picture_classifier.compute_signals(points, folds[rows])
        signals[:, 3] = np.log(batch.label_set.class_counts + 1)
        log_odds = compute_log_odds(batch.confidences[rows], _MIN_CONFIDENCE)
        signals[:, 4] = log_odds - compute_log_odds(0, _MIN_CONFIDENCE)
        signals[:, 5] = batch.mapping.is_predicted
        return signals[row_indexes]


class PictureClassModel(ClassModel):
    """Judge each distinct class of a picture."""

    _stage = "Learning the pictures' classes"
    _default_weights = 1.0, 0.0, 2.0, 0.5, 0.2, -0.3

    def _list_labels(self, batch: LabelBatch) -> tuple[Ids, Ids, Ids]:
        rows, classes = np.nonzero(batch.is_labelled)
        return rows, rows, classes

    def _compute_contexts(self, batch: LabelBatch) -> Floats:
        return np.ones((len(batch.entries), 1), np.float32)


class BoxClassModel(ClassModel):
    """Judge each box, also by the regions and the detections that it overlaps."""

    _stage = "Learning the boxes' classes"
    _default_weights = (
        *(0.2, 0.0, 1.0, 0.4, 0.4, -0.3),  # of the picture's signals
        *(0.8, 0.0, 1.0),  # of the regions'
        *(0.7, 0.5, 0.5),  # of the detector's
    )

    def _list_labels(self, batch: LabelBatch) -> tuple[Ids, Ids, Ids]:
        return np.arange(len(batch.boxes)), batch.box_rows, batch.box_classes

    def _compute_contexts(self, batch: LabelBatch) -> Floats:
        log_areas = np.log(compute_box_areas(batch.boxes) / _TYPICAL_BOX_AREA)
        return np.stack([np.ones_like(log_areas), log_areas.clip(-4) / 4], axis=1)

    def _fit_classifiers(self, batch: LabelBatch, examples: Examples) -> None:
        super()._fit_classifiers(batch, examples)
        # The regions resolve a large box better than a small one.
        area_weights = np.sqrt(compute_box_areas(batch.boxes) / _TYPICAL_BOX_AREA).clip(0, 1)
        self._box_classifier = CentroidClassifier(
            batch.box_points,
            np.arange(len(batch.boxes)),
            examples._replace(weights=examples.weights * area_weights),
        )
        self._detection_classifier = DetectionClassifier(
            batch.box_detections,
            examples._replace(weights=examples.weights * batch.is_examined[batch.box_rows]),
            batch.mapping.is_related,
        )

    def _compute_signals(self, batch: LabelBatch, folds: Ids, subjects: Ids) -> Floats:
        rows = batch.box_rows[subjects]
        picture_signals = super()._compute_signals(batch, folds, rows)
        points = batch.box_points[subjects]
        region_signals = self._box_classifier.compute_signals(points, folds[rows])
        box_detections = batch.box_detections[subjects]
        log_ratios = self._detection_classifier.compute_log_ratios(box_detections, folds[rows])
        log_ratios *= batch.is_examined[rows, None]
        related_scores = box_detections[:, :-1] @ batch.mapping.is_related.T.astype(np.float32)
        log_related_scores = np.log1p(related_scores / _UNDETECTED_SCORE)
        detector_signals = np.stack([log_ratios, related_scores, log_related_scores], axis=1)
        return np.concatenate([picture_signals, region_signals, detector_signals], axis=1)
