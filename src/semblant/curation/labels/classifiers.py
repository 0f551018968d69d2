"""Fit classifiers to noisy labels. Each judges a label without the examples of its own fold."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse import csr_array

from semblant.common.arrays import Floats, Ids, Mask
from semblant.curation.embeddings import normalize_rows
from semblant.curation.labels.stacking import Doubles

FOLD_COUNT = 8

_COVARIANCE_SHRINKAGE = 0.5  # times the mean variance
_SIMILARITY_SCALE = 10  # brings cosines to the magnitude of log odds
_DETECTOR_PRIOR_COUNT = 3  # the weight of the taxonomy, in examples of each class
_RELATED_DETECTION_SHARE = 0.7


class Examples(NamedTuple):
    """The labels to which a classifier is fitted."""

    classes: Ids
    class_count: int
    folds: Ids
    weights: Floats

    def sum_outside_folds(self, values: Floats, value_indexes: Ids | None = None) -> Floats:
        """Return each class's weighted sum over the other folds: (folds, classes, columns).

        An example has the row of `values` that `value_indexes` gives, by default its own.
        """
        if value_indexes is None:
            value_indexes = np.arange(len(values))
        cells = self.folds * self.class_count + self.classes, value_indexes
        shape = FOLD_COUNT * self.class_count, len(values)
        fold_sums = csr_array((self.weights, cells), shape) @ values
        fold_sums = fold_sums.reshape(FOLD_COUNT, self.class_count, -1)
        sums: Floats = np.tensordot(1 - np.eye(FOLD_COUNT, dtype=np.float32), fold_sums, axes=1)
        return sums


class CentroidClassifier:
    """Compare points with the class means, after whitening by the within-class covariance.

    `point_indexes` has the row of `points` for each example. A point's examples share a fold.
    """

    def __init__(self, points: Floats, point_indexes: Ids, examples: Examples) -> None:
        self._class_count = examples.class_count
        point_folds = np.zeros(len(points), np.int64)
        point_folds[point_indexes] = examples.folds
        point_weights = np.bincount(point_indexes, examples.weights, len(points))
        weighted_points = points * np.sqrt(point_weights, dtype=np.float32)[:, None]
        fold_points = [weighted_points[point_folds == fold] for fold in range(FOLD_COUNT)]
        fold_scatters = np.array([part.T @ part for part in fold_points], np.float64)
        total_scatter = fold_scatters.sum(axis=0)
        counts = examples.sum_outside_folds(np.ones((len(points), 1), np.float32), point_indexes)
        sums = examples.sum_outside_folds(points, point_indexes)
        whitenings = []
        for fold, fold_scatter in enumerate(fold_scatters):
            between_scatter = (sums[fold] / counts[fold].clip(1e-6)).T @ sums[fold]
            scatter = total_scatter - fold_scatter - between_scatter
            whitenings.append(_compute_whitening(scatter, np.trace(total_scatter)))
        # The folds' whitenings give a point nearly the same length, so one stands for all.
        lengths = np.linalg.norm(points @ whitenings[0], axis=1, keepdims=True).clip(1e-6)
        unit_sums = examples.sum_outside_folds(points / lengths, point_indexes)
        means = unit_sums @ np.array(whitenings) / (counts + 1)
        self._fold_models = list(zip(whitenings, means, counts[..., 0], strict=True))

    def compute_signals(self, points: Floats, folds: Ids) -> Floats:
        """Return signals of shape (points, 3, classes).

        They are the cosine to the class mean, the mean cosine to the class's examples, and a
        measure of how few examples the class has.
        """
        signals = np.empty((len(points), 3, self._class_count), np.float32)
        for fold, (whitening, means, counts) in enumerate(self._fold_models):
            rows = np.flatnonzero(folds == fold)
            products = _SIMILARITY_SCALE * normalize_rows(points[rows] @ whitening) @ means.T
            signals[rows, 0] = products / (np.linalg.norm(means, axis=1) + 0.01)
            signals[rows, 1] = products
            signals[rows, 2] = 1 / np.sqrt(counts + 1)
        return signals


def _compute_whitening(scatter: Doubles, total_variance: float) -> Floats:
    """Return the matrix that whitens the within-class `scatter`, after shrinking it."""
    identity = np.eye(len(scatter))
    # The second term keeps it positive definite if each class has one distinct point.
    mean_variance = (np.trace(scatter) + 0.01 * total_variance) / len(scatter)
    factor = np.linalg.cholesky(scatter + identity * (_COVARIANCE_SHRINKAGE * mean_variance + 1e-6))
    whitening: Floats = solve_triangular(factor, identity, lower=True).T.astype(np.float32)
    return whitening


class DetectionClassifier:
    """Learn what the detector finds at the boxes of each class, such as `truck` at a forklift.

    `is_related` has the shape (classes, detector classes), and gives the prior.
    """

    def __init__(self, box_detections: Floats, examples: Examples, is_related: Mask) -> None:
        self._marginal = (box_detections.sum(axis=0) + 1) / (box_detections.sum() + 1)
        related = np.pad(is_related, ((0, 0), (0, 1))).astype(np.float32)
        related_shares = _RELATED_DETECTION_SHARE * related / related.sum(axis=1)[:, None].clip(1)
        remaining_shares = 1 - related_shares.sum(axis=1, keepdims=True)
        prior = _DETECTOR_PRIOR_COUNT * (related_shares + remaining_shares * self._marginal)
        counts = prior + examples.sum_outside_folds(box_detections)
        self._fold_likelihoods = counts / counts.sum(axis=2, keepdims=True)

    def compute_log_ratios(self, box_detections: Floats, folds: Ids) -> Floats:
        """Return the log likelihood ratio of each class at each box: (boxes, classes)."""
        ratios = np.empty((len(folds), len(self._fold_likelihoods[0])), np.float32)
        for fold, likelihoods in enumerate(self._fold_likelihoods):
            ratios[folds == fold] = box_detections[folds == fold] @ likelihoods.T
        log_ratios: Floats = np.log(ratios / (box_detections @ self._marginal)[:, None])
        return log_ratios
