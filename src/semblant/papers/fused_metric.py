"""Fuse a system's descriptors into one distance, and compute the vectors for its index."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from semblant.common.array_file import NamedArrays, add_name_prefix, select_prefixed_arrays
from semblant.common.arrays import Floats, Ids
from semblant.papers.descriptor import Descriptor
from semblant.papers.nystrom import fit_kernel_pca
from semblant.papers.system import PaperSystem

DescriptorArrays = dict[str, Floats]
"""Maps descriptor names to arrays with one row per picture.

A probe is the same mapping for a single query picture, without the first axis.
"""

_DISTANCE_BATCH_SIZE = 1024  # pictures; keeps the intermediate arrays in the CPU cache
_MIN_RELATIVE_DEVIATION = 0.05  # of a descriptor's distances, as a fraction of their mean


def select_descriptor_rows(
    table: DescriptorArrays, row_indices: Ids | int | None
) -> DescriptorArrays:
    """Index the first axis of every array in `table` with `row_indices`.

    An integer returns a probe. None adds a first axis, which turns a probe into a one-row table.
    """
    return {name: rows[row_indices] for name, rows in table.items()}


@dataclass(frozen=True)
class FusedMetric:
    """Combine the distances of `system`'s descriptors as a normalized weighted sum."""

    system: PaperSystem
    fitted_parameters: NamedArrays

    @classmethod
    def fit_metric(cls, system: PaperSystem, values: DescriptorArrays) -> Self:
        """Return the metric of `system`, fitted to the raw descriptor `values` of some pictures.

        Distance statistics and kernel PCA are fitted to a random sample of them, the landmarks.
        """
        settings = system.settings
        parameters: NamedArrays = {}
        metric = cls(system, parameters)  # each step below uses the parameters fitted before it
        for descriptor in system.descriptor_weights:
            parameters |= add_name_prefix(
                descriptor.name, descriptor.fit_parameters(values[descriptor.name], settings)
            )
        rng = np.random.default_rng(settings.seed)
        landmark_indices = rng.permutation(_count_rows(values))[: settings.landmarks]
        landmarks = metric.transform_values(select_descriptor_rows(values, landmark_indices))
        metric._fit_distance_statistics(landmarks)
        if not system.direct_descriptor:
            parameters |= add_name_prefix("landmarks", landmarks)
            gram = metric._compute_landmark_kernels(landmarks)
            parameters["matrix"], parameters["offset"] = fit_kernel_pca(gram, settings.components)
        return metric

    def transform_values(self, values: DescriptorArrays) -> DescriptorArrays:
        """Return the table rows for raw `values`, using each descriptor's fitted parameters."""
        return {
            descriptor.name: descriptor.transform_values(
                values[descriptor.name],
                select_prefixed_arrays(descriptor.name, self.fitted_parameters),
            )
            for descriptor in self.system.descriptor_weights
        }

    def compute_distances(
        self, probe: DescriptorArrays, table: DescriptorArrays, row_indices: Ids
    ) -> Floats:
        """Return the fused distance from `probe` to the rows of `table` at `row_indices`.

        It is 0 for an identical picture, and about 1 between unrelated pictures.
        """
        fused = self._compute_fused_distances(
            probe, table, row_indices, self.system.descriptor_weights
        )
        return fused / np.float32(self.fitted_parameters["typical"])

    def compute_normalized_distances(
        self, probe: DescriptorArrays, table: DescriptorArrays, row_indices: Ids
    ) -> dict[str, Floats]:
        """Return, by descriptor name, the normalized distances from `probe` to `row_indices`.

        This is equation 8 of Wang and Wang: a value below 0.5 is nearer than average. Descriptors
        with weight 0 are omitted.
        """
        normalized_distances = {}
        for descriptor in self._compute_scale_factors(self.system.descriptor_weights):
            name = descriptor.name
            distances = descriptor.compute_distances(probe[name], table[name][row_indices])
            mean = self.fitted_parameters[f"mean of {name}"]
            scale = self.fitted_parameters[f"scale of {name}"]
            normalized_distances[name] = (distances - mean) * scale + 0.5
        return normalized_distances

    def compute_index_vectors(self, table: DescriptorArrays) -> Floats:
        """Return the vectors to index for `table`, as (pictures, vectors, dimensions)."""
        if direct := self.system.direct_descriptor:
            rows = table[direct.name]
        else:  # equation 13 of Wang and Wang
            rows = (
                self._compute_landmark_kernels(table) @ self.fitted_parameters["matrix"]
                - self.fitted_parameters["offset"]
            )
        return rows if rows.ndim == 3 else rows[:, None]

    def _fit_distance_statistics(self, landmarks: DescriptorArrays) -> None:
        """Add statistics of the distances between `landmarks` to `fitted_parameters`.

        These are each descriptor's mean and scale, the mean fused distance ("typical"), and the
        same over the indexed descriptors only, which is the kernel's "width".
        """
        parameters = self.fitted_parameters
        weights = self.system.descriptor_weights
        landmark_count = _count_rows(landmarks)
        # Exclude each landmark's distance to itself, unless there is no other pair.
        pair_mask = ~np.eye(landmark_count, dtype=bool) | (landmark_count == 1)
        distance_matrices = {}
        for descriptor in weights:
            rows = landmarks[descriptor.name]
            distance_matrices[descriptor] = np.array(
                [descriptor.compute_distances(row, rows) for row in rows]
            )
            distances = distance_matrices[descriptor][pair_mask]
            deviation = max(distances.std(), _MIN_RELATIVE_DEVIATION * distances.mean(), 1e-3)
            parameters[f"mean of {descriptor.name}"] = np.array(distances.mean())
            parameters[f"scale of {descriptor.name}"] = np.array(1 / (6 * deviation), np.float32)
        for name, fused_weights in (("typical", weights), ("width", self._indexed_weights)):
            factors = self._compute_scale_factors(fused_weights)
            fused = sum(
                distance_matrices[descriptor] * factor for descriptor, factor in factors.items()
            )
            parameters[name] = np.array(max(np.asarray(fused)[pair_mask].mean(), 1e-3), np.float32)

    @property
    def _indexed_weights(self) -> Mapping[Descriptor, float]:
        """Return the weights of the descriptors that the index vectors are computed from."""
        if self.system.indexed_descriptor:
            return {self.system.indexed_descriptor: 1}
        return self.system.descriptor_weights

    def _compute_scale_factors(
        self, weights: Mapping[Descriptor, float]
    ) -> dict[Descriptor, np.float32]:
        """Return the fitted scale times the normalized weight, for each nonzero weight."""
        total = sum(weights.values())
        return {
            descriptor: np.float32(
                self.fitted_parameters[f"scale of {descriptor.name}"] * weight / total
            )
            for descriptor, weight in weights.items()
            if weight
        }

    def _compute_fused_distances(
        self,
        probe: DescriptorArrays,
        table: DescriptorArrays,
        row_indices: Ids,
        weights: Mapping[Descriptor, float],
    ) -> Floats:
        """Return the weighted sum of the scaled distances from `probe` to `row_indices`.

        These are equations 8 and 9 of Wang and Wang, less a constant, so that an identical picture
        has distance 0.
        """
        total = np.zeros(len(row_indices), np.float32)
        for descriptor, factor in self._compute_scale_factors(weights).items():
            for start in range(0, len(row_indices), _DISTANCE_BATCH_SIZE):
                batch = slice(start, start + _DISTANCE_BATCH_SIZE)
                rows = table[descriptor.name][row_indices[batch]]
                total[batch] += factor * descriptor.compute_distances(probe[descriptor.name], rows)
        return total

    def _compute_landmark_kernels(self, table: DescriptorArrays) -> Floats:
        """Return exp(-distance / width) for each row of `table`, as (pictures, landmarks)."""
        landmarks = select_prefixed_arrays("landmarks", self.fitted_parameters)
        weights = self._indexed_weights
        # Loop over the shorter table if the distance is symmetric, which a per-region one is not.
        is_symmetric = not any(descriptor.is_per_region for descriptor in weights)
        is_transposed = is_symmetric and _count_rows(table) > _count_rows(landmarks)
        outer, inner = (landmarks, table) if is_transposed else (table, landmarks)
        inner_indices = np.arange(_count_rows(inner))
        probes = (select_descriptor_rows(outer, index) for index in range(_count_rows(outer)))
        distances = np.array(
            [
                self._compute_fused_distances(probe, inner, inner_indices, weights)
                for probe in probes
            ]
        )
        if is_transposed:
            distances = distances.T
        return np.asarray(np.exp(distances / -self.fitted_parameters["width"]))


def _count_rows(table: DescriptorArrays) -> int:
    """Return the number of pictures in `table`."""
    return len(next(iter(table.values())))
