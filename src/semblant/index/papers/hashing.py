"""Indexes of binary codes, searched by Hamming distance."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, Ids
from semblant.index.papers.base import Doubles, PaperIndex
from semblant.index.papers.options import validate_integer_option
from semblant.index.rows import append_to_buffer, split_into_batches

_ROW_BATCH_SIZE = 1 << 11


class HashingIndex(PaperIndex):
    """An index of binary codes. It retrains once half of the vectors may postdate its training."""

    _setting_attributes = PaperIndex._setting_attributes | {
        "_bits": "_bit_count",
        "_trained_at": "_trained_id_count",
    }

    def __init__(self, dimensions: int, bits: int, seed: int) -> None:
        super().__init__(dimensions, seed)
        self._bit_count = validate_integer_option("bits", bits, 1, 1024)
        self._trained_id_count = 0  # `next_id` at the last training
        word_count = -(-self._bit_count // 64)
        self._codes = np.zeros((0, word_count), np.uint64)

    def retrieve(self, query: ArrayLike) -> Ids:
        """Return all present ids, by increasing Hamming distance from `query`."""
        ids = np.flatnonzero(self._is_present)
        distances = self._compute_tiers(self._validate_single_query(query), ids)
        return ids[np.argsort(distances, kind="stable")]

    def hamming(self, query: ArrayLike) -> Ids:
        """Return the Hamming distance from `query` to every id below `next_id`."""
        return self._compute_tiers(self._validate_single_query(query), np.arange(len(self._rows)))

    @abstractmethod
    def _train_functions(self, ids: Ids) -> None:
        """Fit the hash functions to the vectors of `ids`."""

    @abstractmethod
    def _project_vectors(self, vectors: Doubles) -> Doubles:
        """Return (vectors, bits): the values whose signs are the codes of `vectors`."""

    def _compute_tiers(self, query: Floats, ids: Ids) -> Ids:
        """Return the Hamming distance from `query` to each of `ids`."""
        differing_bits = self._codes[ids] ^ self._encode_vectors(query[None])
        distances: Ids = np.bitwise_count(differing_bits).sum(axis=1, dtype=np.int64)
        return distances

    def _encode_vectors(self, vectors: Floats) -> NDArray[np.uint64]:
        """Return the codes of `vectors`, with the shape (vectors, 64-bit words)."""
        bits = np.zeros((len(vectors), 64 * self._codes.shape[1]), bool)
        bits[:, : self._bit_count] = self._project_vectors(vectors.astype(np.float64)) > 0
        return np.packbits(bits, axis=1).view(np.uint64)

    def _update_after_add(self, ids: Ids) -> None:
        """Encode `ids`, or retrain and encode all present ids if the functions are stale."""
        empty_codes = np.zeros((len(ids), self._codes.shape[1]), np.uint64)
        self._codes = append_to_buffer(self._codes, ids[0], empty_codes)
        if self._is_stale(self._trained_id_count):
            ids = np.flatnonzero(self._is_present)
            self._train_functions(ids)
            self._trained_id_count = len(self._rows)
        for batch in split_into_batches(ids, _ROW_BATCH_SIZE):
            self._codes[batch] = self._encode_vectors(self._rows[batch])

    def _serialize_state(self) -> dict[str, ArrayLike]:
        return super()._serialize_state() | {"codes": self._codes[: len(self._rows)]}

    def _restore_state(self, arrays: NamedArrays) -> None:
        super()._restore_state(arrays)
        self._codes = arrays["codes"].copy()


class RandomHashing(HashingIndex):
    """LSH with random hyperplanes through the mean vector: the baseline for trained codes."""

    kind = "lsh"

    def __init__(self, dimensions: int, *, bits: int = 64, seed: int = 0) -> None:
        super().__init__(dimensions, bits, seed)
        self._mean_vector = np.zeros(dimensions)
        self._hyperplanes = self._create_rng().normal(size=(dimensions, self._bit_count))

    def _train_functions(self, ids: Ids) -> None:
        """Set the mean vector to that of `ids`. The hyperplanes keep their random directions."""
        self._mean_vector = self._rows[ids].mean(axis=0, dtype=np.float64)

    def _project_vectors(self, vectors: Doubles) -> Doubles:
        """Return (vectors, bits): the products of the centered `vectors` with the hyperplanes."""
        return (vectors - self._mean_vector) @ self._hyperplanes

    def _serialize_state(self) -> dict[str, ArrayLike]:
        return super()._serialize_state() | {"mean": self._mean_vector, "planes": self._hyperplanes}

    def _restore_state(self, arrays: NamedArrays) -> None:
        super()._restore_state(arrays)
        self._mean_vector = arrays["mean"]
        self._hyperplanes = arrays["planes"]
