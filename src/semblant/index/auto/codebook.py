"""Quantization of vectors to a leaf and a code, and of queries to weights that score the codes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids

ByteArray = NDArray[np.uint8]

# Optimal uniform quantization of a standard normal variable (Max, 1960): the step size for
# 1, 2, ... bits, and the mean squared error for 0, 1, ... bits.
QUANTIZATION_STEPS = np.array([1.596, 0.996, 0.586, 0.335, 0.188, 0.104])
QUANTIZATION_ERRORS = np.array([1, 0.363, 0.119, 0.0374, 0.0115, 0.00349, 0.00104], np.float32)


class QuantizedRows(NamedTuple):
    """The output of `Codebook.quantize_rows`. Each array has one entry per row."""

    leaves: NDArray[np.uint16]
    codes: ByteArray  # packed bits, least significant first
    squared_residuals: Floats  # the squared distance from the leaf's centroid


class Codebook(NamedTuple):
    """A projection, leaf centroids, and a scalar quantizer for the residuals.

    Axes are ordered by decreasing variance, and those with more variance get more bits. So each bit
    plane covers a prefix of the axes, and an approximate score is a weighted sum of bits. The extra
    sketch axes are not quantized: they estimate the norm of what the other axes omit.
    """

    vector_projection: Floats  # (dimensions, axes + sketch axes)
    origin: Floats  # (axes + sketch axes,): the projected mean vector
    query_projection: Floats  # (dimensions, axes)
    routing_projection: Floats  # (axes, routing axes): to the subspace where leaves are assigned
    centroids: Floats  # (leaves, axes)
    quantization_steps: Floats  # (axes,)
    bit_plane_sizes: Ids  # the number of axes that have a first bit, a second bit, and so on

    @property
    def code_size(self) -> int:
        """The size of one code, in bytes."""
        return int(self.bit_plane_sizes.sum()) // 8

    def quantize_rows(self, batches: Iterable[Floats]) -> QuantizedRows:
        """Return the leaf, code and squared residual of every row in `batches`, concatenated."""
        axis_count = len(self.quantization_steps)
        routing_centroids = self.centroids @ self.routing_projection
        middle_levels = 2 ** (self._count_bits_per_axis().astype(np.float32) - 1)
        results = []
        for rows in batches:
            points = rows @ self.vector_projection
            points -= self.origin
            residuals = points[:, :axis_count]  # a view, which is updated in place
            leaves = assign_leaves(residuals @ self.routing_projection, routing_centroids)
            residuals -= self.centroids[leaves]
            squared_residuals = np.vecdot(points, points)  # includes the sketch axes
            residuals /= self.quantization_steps
            residuals += middle_levels
            levels = residuals.clip(0, 2 * middle_levels - 1, out=residuals).astype(np.uint8)
            bits = np.hstack(
                [levels[:, :size] & (1 << bit) for bit, size in enumerate(self.bit_plane_sizes)]
            )
            codes = np.packbits(bits, axis=1, bitorder="little")
            results.append((leaves.astype(np.uint16), codes, squared_residuals))
        return QuantizedRows(*map(np.concatenate, zip(*results, strict=True)))

    def project_queries(self, queries: Floats) -> Floats:
        """Return `queries` in the codebook's space, at unit length. Scaling keeps the ranking."""
        return scale_to_unit_length(scale_to_unit_length(queries) @ self.query_projection)

    def compute_bit_weights(self, projected_queries: Floats) -> Floats:
        """Return (queries, bits): what each bit adds to a score if set, and subtracts if clear.

        Quantization shrinks a residual, most of all the large residuals of the best hits. The
        correction for shrinkage is squared, which finds those hits at no cost to ordinary ones.
        """
        shrinkage = 1 - QUANTIZATION_ERRORS[self._count_bits_per_axis()]
        half_steps = projected_queries * (self.quantization_steps / 2 / shrinkage**2)
        return np.hstack(
            [half_steps[:, :size] * (1 << bit) for bit, size in enumerate(self.bit_plane_sizes)]
        )

    def _count_bits_per_axis(self) -> Ids:
        """Return how many bits of a code each axis has, derived from `bit_plane_sizes`."""
        axes = np.arange(len(self.quantization_steps))
        bit_counts: Ids = (axes < self.bit_plane_sizes[:, None]).sum(axis=0)
        return bit_counts


def assign_leaves(points: Floats, centroids: Floats) -> Ids:
    """Return the index of each point's nearest centroid, by Euclidean distance."""
    scores = points @ centroids.T
    scores -= np.vecdot(centroids, centroids) / 2
    leaves: Ids = scores.argmax(axis=1)
    return leaves


def scale_to_unit_length(vectors: Floats) -> Floats:
    """Return `vectors` with each row normalized. A zero row stays zero."""
    norms = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    norms[norms == 0] = 1
    unit_vectors: Floats = vectors / norms
    return unit_vectors
