"""Fit kernel PCA to a sample of landmarks, which is also the kernel's Nyström approximation."""

import numpy as np

from semblant.common.arrays import Floats

_MIN_VARIANCE = 1e-5


def fit_kernel_pca(gram: Floats, component_count: int) -> tuple[Floats, Floats]:
    """Return the projection `(matrix, offset)`, fitted to the landmarks' kernel matrix `gram`.

    For a point's `row` of kernel values with the landmarks, `row @ matrix - offset` is a vector of
    at most `component_count` dimensions. Its Euclidean distances approximate those in the kernel's
    feature space.
    """
    landmark_count = len(gram)
    centering = np.eye(landmark_count) - 1 / landmark_count
    variances, eigenvectors = np.linalg.eigh(centering @ (gram + gram.T) @ centering / 2)
    variances = variances[::-1][:component_count]
    eigenvectors = eigenvectors[:, ::-1][:, :component_count]
    scales = (variances > _MIN_VARIANCE) / np.sqrt(variances.clip(_MIN_VARIANCE))
    matrix = (centering @ eigenvectors * scales).astype(np.float32)
    return matrix, gram.mean(axis=0) @ matrix
