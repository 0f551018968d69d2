"""Lay out embeddings in two dimensions: exact t-SNE of a sample, which places the others."""

import numpy as np
from scipy.special import softmax, xlogy

from semblant.common.arrays import Floats
from semblant.curation.embeddings import PrincipalAxes, iterate_batch_indexes, sample_indexes
from semblant.progress import OnProgress, Progress

_MAX_LANDMARK_COUNT = 1000
_COMPONENT_COUNT = 50
_MAX_PERPLEXITY = 30
_BISECTION_STEP_COUNT = 12
_ITERATION_COUNT = 300
_EXAGGERATED_ITERATION_COUNT = 75
_EXAGGERATION = 12
_MOMENTUM = 0.8
_PLACEMENT_PRECISION = 25  # of the softmax over cosines that weights a picture's landmarks


def compute_layout(embeddings: Floats, progress: OnProgress) -> Floats:
    """Return coordinates from 0 to 1 for `embeddings`, with the shape (rows, 2)."""
    if len(embeddings) < 2:
        return np.full((len(embeddings), 2), 0.5, np.float32)
    landmark_rows = sample_indexes(len(embeddings), _MAX_LANDMARK_COUNT)
    axes = PrincipalAxes.fit_vectors(embeddings[landmark_rows], _COMPONENT_COUNT)
    points = axes.project_vectors(embeddings)
    landmark_coordinates = _run_t_sne(points[landmark_rows], progress)
    coordinates = np.empty((len(points), 2), np.float32)
    for batch in iterate_batch_indexes(len(points), "Placing pictures", progress):
        weights = softmax(_PLACEMENT_PRECISION * points[batch] @ points[landmark_rows].T, axis=1)
        coordinates[batch] = weights @ landmark_coordinates
    coordinates[landmark_rows] = landmark_coordinates
    centers = (coordinates.min(axis=0) + coordinates.max(axis=0)) / 2
    scaled: Floats = 0.5 + (coordinates - centers) / np.ptp(coordinates, axis=0).clip(1e-9)
    return scaled.clip(0, 1)


def _run_t_sne(points: Floats, progress: OnProgress) -> Floats:
    """Return the t-SNE coordinates of the unit vectors `points`, starting from their first axes."""
    affinities = _compute_affinities(points)
    coordinates = points[:, :2] * np.float32(1e-2)
    velocities = np.zeros_like(coordinates)
    for iteration in range(_ITERATION_COUNT):
        exaggeration = _EXAGGERATION if iteration < _EXAGGERATED_ITERATION_COUNT else 1
        squared_norms = np.vecdot(coordinates, coordinates)
        kernel = coordinates @ (-2 * coordinates.T)
        kernel += squared_norms
        kernel += squared_norms[:, None] + 1
        np.reciprocal(kernel, out=kernel)
        np.fill_diagonal(kernel, 0)
        forces = kernel * (affinities - kernel / (exaggeration * kernel.sum()))
        gradients = forces.sum(axis=1, keepdims=True) * coordinates - forces @ coordinates
        velocities = _MOMENTUM * velocities - len(points) * gradients
        coordinates = coordinates + velocities
        progress(Progress("Computing the layout", iteration + 1, _ITERATION_COUNT, "iterations"))
    return coordinates


def _compute_affinities(points: Floats) -> Floats:
    """Return the symmetric neighbor probabilities, with each row's bandwidth found by bisection."""
    cosines = points @ points.T
    np.fill_diagonal(cosines, -np.inf)
    target_entropy = np.log(np.clip((len(points) - 1) / 3, 1, _MAX_PERPLEXITY))
    log_precisions = np.full((len(points), 1), 2, np.float32)
    for step in range(_BISECTION_STEP_COUNT):
        probabilities = softmax(cosines * np.exp(log_precisions), axis=1)
        entropies = -xlogy(probabilities, probabilities).sum(axis=1, keepdims=True)
        log_precisions += np.sign(entropies - target_entropy) * 4 / 2**step
    probabilities[probabilities < 1e-12] = 0  # subnormal numbers are slow
    affinities: Floats = (probabilities + probabilities.T) / (2 * len(points))
    return affinities
