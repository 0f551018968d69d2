"""The index of Wang and Wang: trained binary codes, searched by Hamming distance."""

import numpy as np
from numpy.typing import ArrayLike

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Ids, Mask
from semblant.index.papers.base import Doubles
from semblant.index.papers.hash_functions import (
    HashFunctions,
    compute_squared_distance_matrix,
    train_hash_functions,
)
from semblant.index.papers.hashing import HashingIndex
from semblant.index.papers.labels import LabelledIndex, LabelsPerVector
from semblant.index.papers.options import validate_integer_option

_MAX_SAMPLE_SIZE = 5000  # training allocates matrices of this size squared
_NEIGHBOR_FRACTION = 0.05  # of the sample, which counts as similar to an unlabelled vector


class KernelHashing(HashingIndex, LabelledIndex):
    """Supervised hashing with kernels (KSH), trained on labels or else on nearest neighbors."""

    kind = "ksh"
    _setting_attributes = HashingIndex._setting_attributes | {
        "_anchors": "_anchor_count",
        "_sample_size": "_sample_size",
    }

    def __init__(
        self,
        dimensions: int,
        *,
        bits: int = 64,
        anchors: int = 300,
        sample_size: int = 1000,
        labels: LabelsPerVector | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(dimensions, bits, seed)
        self._anchor_count = validate_integer_option("anchors", anchors, 2, _MAX_SAMPLE_SIZE)
        self._sample_size = validate_integer_option("sample_size", sample_size, 2, _MAX_SAMPLE_SIZE)
        self._initialize_labels(labels)
        self._functions = HashFunctions(
            anchors=np.zeros((1, dimensions)),
            kernel_variance=np.ones(()),
            kernel_means=np.zeros(1),
            weights=np.zeros((1, self._bit_count)),
        )

    def _project_vectors(self, vectors: Doubles) -> Doubles:
        """Return (vectors, bits): the values of the trained hash functions, before the sign."""
        return self._functions.project_vectors(vectors)

    def _train_functions(self, ids: Ids) -> None:
        """Fit the hash functions to a random sample of `ids`, in which labelled ids come first."""
        rng = self._create_rng()
        anchor_ids = rng.choice(ids, min(self._anchor_count, len(ids)), replace=False)
        ids = rng.permutation(ids)
        is_unlabelled = [not self._label_sets[vector_id] for vector_id in ids.tolist()]
        sample_ids = ids[np.argsort(is_unlabelled, kind="stable")[: self._sample_size]]
        # Functions that were trained on fewer vectors than `anchors` are a worse start than none.
        can_warm_start = len(self._functions.anchors) == self._anchor_count
        self._functions = train_hash_functions(
            sample=self._read_float64_rows(sample_ids),
            is_similar=self._compute_similarity_matrix(sample_ids),
            anchors=self._read_float64_rows(anchor_ids),
            bit_count=self._bit_count,
            previous=self._functions if can_warm_start else None,
        )

    def _compute_similarity_matrix(self, ids: Ids) -> Mask:
        """Return (ids, ids): whether a pair should get similar codes.

        Two labelled vectors are similar if they share a label. Any other two are similar if either
        is among the nearest neighbors of the other.
        """
        points = self._read_float64_rows(ids)
        distances = compute_squared_distance_matrix(points, points)
        radii = np.quantile(distances, _NEIGHBOR_FRACTION, axis=1, method="higher")
        is_neighbor = distances <= radii[:, None]
        shares_label = self._compute_shared_label_matrix(ids.tolist())
        is_labelled = shares_label.diagonal()
        are_both_labelled = np.outer(is_labelled, is_labelled)
        return np.where(are_both_labelled, shares_label, is_neighbor | is_neighbor.T)

    def _serialize_state(self) -> dict[str, ArrayLike]:
        return super()._serialize_state() | {
            "anchors": self._functions.anchors,
            "width": self._functions.kernel_variance,
            "means": self._functions.kernel_means,
            "weights": self._functions.weights,
        }

    def _restore_state(self, arrays: NamedArrays) -> None:
        super()._restore_state(arrays)
        self._functions = HashFunctions(
            anchors=arrays["anchors"],
            kernel_variance=arrays["width"],
            kernel_means=arrays["means"],
            weights=arrays["weights"],
        )
