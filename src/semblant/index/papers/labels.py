"""Storage of each vector's labels, for the supervised indexes."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import chain, pairwise

import numpy as np
from numpy.typing import ArrayLike

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Ids, Mask
from semblant.errors import InputError
from semblant.index.papers.base import PaperIndex
from semblant.index.rows import validate_vectors
from semblant.index.validation import require_valid_array

LabelsPerVector = Iterable[Hashable | Iterable[Hashable]]
"""For each vector: a label, a collection of labels, or None."""


class LabelledIndex(PaperIndex):
    """A mixin that stores each vector's labels. The constructor must call `_initialize_labels`."""

    def _initialize_labels(self, labels: LabelsPerVector | None) -> None:
        """Create the empty label tables. `labels` are the default for the first call to `add`."""
        self._pending_labels = None if labels is None else _parse_label_sets(labels)
        self._label_sets: list[frozenset[int]] = []  # the label ids of each vector
        self._label_ids: dict[Hashable, int] = {}
        # A file identifies a label only by its repr.
        self._label_reprs: list[str] = []
        self._loaded_label_ids: dict[str, int] = {}

    def add(self, vectors: ArrayLike, labels: LabelsPerVector | None = None) -> Ids:
        """Add `vectors`, with one entry of `labels` each or unlabelled, and return their ids.

        If `labels` is None, the first call uses the constructor's. Raise an InputError if there are
        not as many entries as vectors.
        """
        rows = validate_vectors(vectors, self._rows.dimensions)
        label_sets = self._pending_labels if labels is None else _parse_label_sets(labels)
        if label_sets is None:
            label_sets = [frozenset()] * len(rows)
        if len(label_sets) != len(rows):
            raise InputError(
                f"labels must have one entry for each of the {len(rows)} vectors, and not "
                f"{len(label_sets)}."
            )
        # Assigning to a slice overwrites the labels that a rejected call to `add` has left.
        self._label_sets[len(self._rows) :] = [
            frozenset(map(self._intern_label, label_set)) for label_set in label_sets
        ]
        self._pending_labels = None
        return super().add(rows)

    def _intern_label(self, label: Hashable) -> int:
        """Return the id of `label`, assigning the next one if the label is new."""
        if label not in self._label_ids:
            label_repr = repr(label.item() if isinstance(label, np.generic) else label)
            if label_repr in self._loaded_label_ids:
                self._label_ids[label] = self._loaded_label_ids[label_repr]
            else:
                self._label_ids[label] = len(self._label_reprs)
                self._label_reprs.append(label_repr)
        return self._label_ids[label]

    def _compute_shared_label_matrix(self, ids: Iterable[int]) -> Mask:
        """Return (ids, ids): whether two ids share a label. The diagonal marks labelled ids."""
        label_sets = [self._label_sets[vector_id] for vector_id in ids]
        indexes_by_label: dict[int, list[int]] = {}
        for index, label_set in enumerate(label_sets):
            for label_id in label_set:
                indexes_by_label.setdefault(label_id, []).append(index)
        shares_label = np.zeros((len(label_sets), len(label_sets)), bool)
        for indexes in indexes_by_label.values():
            shares_label[np.ix_(indexes, indexes)] = True
        return shares_label

    def _serialize_state(self) -> dict[str, ArrayLike]:
        """Return the base state, each label's repr, and all vectors' label ids with offsets."""
        label_sets = self._label_sets[: len(self._rows)]
        return super()._serialize_state() | {
            "label_names": np.array(self._label_reprs, str),
            "label_starts": np.cumsum([0, *map(len, label_sets)]),
            "labels": np.fromiter(chain.from_iterable(label_sets), np.int64),
        }

    def _restore_state(self, arrays: NamedArrays) -> None:
        super()._restore_state(arrays)
        self._label_reprs = arrays["label_names"].tolist()
        self._loaded_label_ids = {text: index for index, text in enumerate(self._label_reprs)}
        label_ids = arrays["labels"].tolist()
        offsets = arrays["label_starts"].tolist()
        require_valid_array(offsets[0] == 0 and offsets == sorted(offsets), "label_starts")
        self._label_sets = [frozenset(label_ids[start:end]) for start, end in pairwise(offsets)]


def _parse_label_sets(labels: LabelsPerVector) -> list[frozenset[Hashable]]:
    """Return one set of labels per vector, or raise an InputError."""
    requirement = "labels must contain a hashable label, or a collection of them, for each vector"
    if isinstance(labels, str | bytes | Mapping):
        raise InputError(f"{requirement}, in order.")
    try:
        return [_parse_label_set(entry) for entry in labels]
    except TypeError as error:
        raise InputError(f"{requirement}: {error}.") from error


def _parse_label_set(entry: Hashable | Iterable[Hashable]) -> frozenset[Hashable]:
    """Return the labels of one vector. A string is one label, and None is no label."""
    if isinstance(entry, Iterable) and not isinstance(entry, str | bytes):
        return frozenset(entry)
    return frozenset(() if entry is None else [entry])
