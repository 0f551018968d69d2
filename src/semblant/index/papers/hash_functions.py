"""Training of supervised hashing with kernels (KSH), as in Figure 4 of Wang and Wang."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from semblant.common.arrays import Floats, Mask
from semblant.index.papers.base import Doubles

_MAX_GRADIENT_STEPS = 500
_MIN_RELATIVE_GAIN = 1e-3  # of one step, as a fraction of the objective
_MIN_RELATIVE_STEP = 1e-3  # as a fraction of the initial direction's norm
_MIN_RELATIVE_VARIANCE = 1e-10  # of a direction in kernel space, as a fraction of the largest


class HashFunctions(NamedTuple):
    """One function per bit: the sign of a weighted sum of centered Gaussian kernels."""

    anchors: Doubles  # (anchors, dimensions)
    kernel_variance: Doubles  # zero-dimensional
    kernel_means: Doubles  # (anchors,): over the training sample
    weights: Doubles  # (anchors, bits)

    def project_vectors(self, vectors: Doubles) -> Doubles:
        """Return (vectors, bits): the values whose signs are the codes of `vectors`."""
        squared_distances = compute_squared_distance_matrix(vectors, self.anchors)
        kernels = _compute_gaussian_kernel(squared_distances, self.kernel_variance)
        return (kernels - self.kernel_means) @ self.weights


def compute_squared_distance_matrix(vectors: Doubles, others: Doubles) -> Doubles:
    """Return the squared Euclidean distances, of shape (vectors, others)."""
    origin = others[0]  # an origin within the data limits cancellation error
    vectors = vectors - origin
    others = others - origin
    squared_norm_sums = np.vecdot(vectors, vectors)[:, None] + np.vecdot(others, others)
    squared_distances: Doubles = (squared_norm_sums - 2 * vectors @ others.T).clip(0)
    return squared_distances


def train_hash_functions(
    sample: Doubles,
    is_similar: Mask,
    anchors: Doubles,
    bit_count: int,
    previous: HashFunctions | None,
) -> HashFunctions:
    """Return functions whose codes agree for the pairs of `sample` that `is_similar` marks.

    `is_similar` has the shape (sample, sample). `previous`, if given, is a warm start.
    """
    squared_distances = compute_squared_distance_matrix(sample, anchors)
    kernel_variance = np.asarray(1.0)
    if squared_distances.any():
        kernel_variance = np.asarray(np.median(squared_distances[squared_distances > 0]) / 2)
    kernels = _compute_gaussian_kernel(squared_distances, kernel_variance)
    kernel_means = kernels.mean(axis=0)
    kernels -= kernel_means

    # In an orthonormal basis of the kernels, the generalized eigenproblem is an ordinary one.
    variances, axes = eigh(kernels.T @ kernels)
    is_significant = variances > _MIN_RELATIVE_VARIANCE * max(variances[-1], _MIN_RELATIVE_VARIANCE)
    if not is_significant.any():
        weights = np.zeros((len(anchors), bit_count))
        return HashFunctions(anchors, kernel_variance, kernel_means, weights)
    whitening = axes[:, is_significant] / np.sqrt(variances[is_significant])
    basis = (kernels @ whitening).astype(np.float32)

    # The anchors are new, so a warm start is the previous function's projection on this basis.
    warm_starts = None if previous is None else previous.project_vectors(sample).T @ basis
    directions = _fit_directions(basis, is_similar, bit_count, warm_starts)
    return HashFunctions(anchors, kernel_variance, kernel_means, whitening @ directions)


def _fit_directions(
    basis: Floats, is_similar: Mask, bit_count: int, warm_starts: Doubles | None
) -> Floats:
    """Return (basis columns, bits): one direction per bit, each fitted to the others' residual.

    The target for the inner product of two codes is `bit_count` if they are similar, and otherwise
    its negative. A bit without a warm start begins at the top eigenvector of the residual.
    """
    residual = np.where(is_similar, np.float32(bit_count), np.float32(-bit_count))
    projected_residual = basis.T @ residual @ basis
    directions = []
    for bit in range(bit_count):
        if warm_starts is not None and warm_starts[bit].any():
            initial = warm_starts[bit] / np.linalg.norm(warm_starts[bit])
        else:
            initial = _compute_top_eigenvector(projected_residual)
        initial = (initial * np.sqrt(len(basis))).astype(np.float32)
        candidates = [_run_gradient_ascent(initial, basis, residual), initial]
        codes = [
            np.where(basis @ candidate > 0, np.float32(1), np.float32(-1))
            for candidate in candidates
        ]
        best_index = np.argmax([code @ residual @ code for code in codes])
        directions.append(candidates[best_index])

        code = codes[best_index]
        projected_code = code @ basis
        residual -= np.outer(code, code)
        projected_residual -= np.outer(projected_code, projected_code)
    return np.stack(directions, axis=1)


def _compute_top_eigenvector(matrix: Floats) -> Floats:
    """Return the eigenvector with the largest eigenvalue of the symmetric `matrix`."""
    last_index = len(matrix) - 1
    eigenvectors: Floats = eigh(matrix, subset_by_index=(last_index, last_index))[1]
    if not eigenvectors.size:  # LAPACK can return no vector if many eigenvalues are equal
        eigenvectors = eigh(matrix, driver="evd")[1]
    return eigenvectors[:, -1]


def _run_gradient_ascent(direction: Floats, basis: Floats, residual: Floats) -> Floats:
    """Return a direction that locally maximizes `code @ residual @ code`, from `direction` on.

    The code is `sign(basis @ direction)`, with tanh as a differentiable substitute for the sign.
    """

    def evaluate_objective(point: Floats) -> tuple[float, Floats]:
        """Return the smoothed objective at `point`, and its gradient."""
        code = np.tanh(basis @ point / 2)
        weighted_code = residual @ code
        return float(code @ weighted_code), (weighted_code * (1 - code**2)) @ basis

    initial_norm = float(np.linalg.norm(direction))
    relative_step = 1.0
    objective, gradient = evaluate_objective(direction)
    for _ in range(_MAX_GRADIENT_STEPS):
        gradient_norm = float(np.linalg.norm(gradient))
        if not gradient_norm or relative_step < _MIN_RELATIVE_STEP:
            break
        trial = direction + gradient / gradient_norm * (relative_step * initial_norm)
        trial_objective, trial_gradient = evaluate_objective(trial)
        if trial_objective <= objective:
            relative_step /= 2
            continue
        if trial_objective - objective < _MIN_RELATIVE_GAIN * abs(objective):
            return trial
        direction = trial
        objective = trial_objective
        gradient = trial_gradient
        relative_step *= 1.5
    return direction


def _compute_gaussian_kernel(squared_distances: Doubles, variance: Doubles) -> Doubles:
    return np.exp(squared_distances / (-2 * variance))
