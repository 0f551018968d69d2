"""Fit the ridge regressions for COCO's classes, with out-of-fold outputs for the fusion."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.linalg import solve

from semblant.common.arrays import compute_pairwise_iou
from semblant.concepts.class_regression import RegressionWeights, score_best_regions
from semblant.encoding import Encoding

_PICTURE_PENALTY = 2.5
_REGION_PENALTY = 3
_REGION_FOLD_COUNT = 10
_CONTEXT_SCALE = 0.5  # of the global embedding in a region's features


def fit_picture_regression(
    features: np.ndarray, targets: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `picture_weights`, and each picture's outputs when its group is left out of the fit.

    `features` has the shape (pictures, features), and the last axis of `targets` is the pictures.
    """
    mean = np.average(features, axis=0, weights=weights)
    centered = np.column_stack([features - mean, np.ones(len(features))])
    # The dual form gives the error of every left-out group from one matrix inverse.
    inverse = np.linalg.inv(centered @ centered.T + np.diag(_PICTURE_PENALTY / weights))
    flat_targets = targets.reshape(-1, len(features)).astype(float)
    dual_coefficients = flat_targets @ inverse
    held_out_outputs = flat_targets.copy()
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        errors = np.linalg.solve(inverse[np.ix_(rows, rows)], dual_coefficients[:, rows].T)
        held_out_outputs[:, rows] -= errors.T
    coefficients = dual_coefficients @ centered
    coefficients[:, -1] -= coefficients[:, :-1] @ mean
    return (
        coefficients.reshape(*targets.shape[:-1], -1),
        held_out_outputs.reshape(targets.shape).astype(np.float32),
    )


def fit_region_regression(
    encodings: Encoding, annotations: Sequence[list[tuple[int, np.ndarray]]], class_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return `region_weights`, and the out-of-fold `best_region` of the pictures in `encodings`."""
    targets = _compute_region_targets(encodings.boxes, annotations, class_count)
    context = np.broadcast_to(_CONTEXT_SCALE * encodings.whole[:, None], encodings.regions.shape)
    features = np.concatenate([encodings.regions, context], axis=2)
    feature_mean = features.mean(axis=(0, 1))
    features -= feature_mean
    folds = np.arange(len(features)) % _REGION_FOLD_COUNT
    gram_matrices = []
    cross_products = []
    for fold in range(_REGION_FOLD_COUNT):
        rows = features[folds == fold].reshape(-1, len(feature_mean))
        gram_matrices.append(rows.T @ rows)
        cross_products.append(rows.T @ targets[folds == fold].reshape(-1, class_count))
    gram_matrix = sum(gram_matrices) + _REGION_PENALTY * np.eye(len(feature_mean), dtype=np.float32)
    cross_product = sum(cross_products)

    def solve_weights(gram_matrix: np.ndarray, cross_product: np.ndarray) -> np.ndarray:
        coefficients = solve(gram_matrix, cross_product, assume_a="pos").T
        biases = targets.mean(axis=(0, 1)) - coefficients @ feature_mean
        coefficients[:, encodings.whole.shape[1] :] *= _CONTEXT_SCALE
        return np.column_stack([coefficients, biases])

    held_out_outputs = np.zeros((class_count, len(features)), np.float32)
    for fold in range(_REGION_FOLD_COUNT):
        weights = solve_weights(
            gram_matrix - gram_matrices[fold], cross_product - cross_products[fold]
        )
        held_out_outputs[:, folds == fold] = score_best_regions(encodings, weights)[
            :, folds == fold
        ]
    return solve_weights(gram_matrix, cross_product), held_out_outputs


def _compute_region_targets(
    region_boxes: np.ndarray, annotations: Sequence[list[tuple[int, np.ndarray]]], class_count: int
) -> np.ndarray:
    """Return each region's squared IoU with an object, relative to that of the best region.

    So a tiny object also has a region whose target is 1. The shape is (pictures, regions, classes).
    """
    targets = np.zeros((*region_boxes.shape[:2], class_count), np.float32)
    for index, picture_annotations in enumerate(annotations):
        for class_index, box in picture_annotations:
            (ious,) = compute_pairwise_iou(box[None], region_boxes[index])
            class_targets = targets[index, :, class_index]
            np.maximum(class_targets, (ious / (ious.max() + 1e-9)) ** 2, out=class_targets)
    return targets


def write_class_regression(
    path: Path, class_names: Sequence[str], class_shares: np.ndarray, weights: RegressionWeights
) -> None:
    """Write the file that `ClassRegression` loads."""
    arrays = {name: array.astype(np.float16) for name, array in weights._asdict().items()}
    np.savez_compressed(path, names=class_names, shares=class_shares.astype(np.float32), **arrays)
