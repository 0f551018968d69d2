"""Compute the metrics of one query's ranking. Their means over queries are mAP, P@k and so on."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from math import comb
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semblant.errors import InputError

CurveArray = NDArray[np.float64]


class Judged:
    """Compute retrieval metrics from the relevance judgments of one ranking."""

    def __init__(self, relevance: ArrayLike, relevant_count: int | None = None) -> None:
        """Take `relevance`, which says for each ranked item, best first, whether it is relevant.

        `relevant_count` includes relevant items that were not retrieved, and must be at least 1. It
        defaults to the number of true values in `relevance`.
        """
        relevance_mask = np.asarray(relevance, bool)
        self.item_count = len(relevance_mask)
        self._ranks = np.flatnonzero(relevance_mask) + 1  # of the relevant items, starting at 1
        self.relevant_count = len(self._ranks) if relevant_count is None else relevant_count
        self._precisions = np.arange(1, len(self._ranks) + 1) / self._ranks

    @classmethod
    def of(cls, ranked: Sequence[Hashable], relevant: Iterable[Hashable]) -> Self:
        """Judge the `ranked` items, best first, against all the `relevant` items.

        Raise `InputError` if `relevant` is empty or either argument contains duplicates.
        """
        relevant_items = list(relevant)
        relevant_set = set(relevant_items)
        if (
            not relevant_set
            or len(relevant_set) < len(relevant_items)
            or len(set(ranked)) < len(ranked)
        ):
            raise InputError(
                "relevant must have at least one item, and neither argument may have duplicates."
            )
        return cls([item in relevant_set for item in ranked], len(relevant_set))

    def precision(self, k: int | None = None) -> float:
        """Return the relevant fraction of the first `k` ranks, or of all items; 0 if empty."""
        return self._count_relevant_within(k) / max(self.item_count if k is None else k, 1)

    def recall(self, k: int | None = None) -> float:
        """Return the fraction of the relevant items in the first `k` ranks, or in any rank."""
        return self._count_relevant_within(k) / self.relevant_count

    def f1(self) -> float:
        """Return the harmonic mean of precision and recall."""
        return 2 * len(self._ranks) / (self.item_count + self.relevant_count)

    def average_precision(self, k: int | None = None) -> float:
        """Return the mean precision at the ranks of all relevant items, or of those within `k`.

        Without `k`, a relevant item that was not retrieved counts as 0.
        """
        count = self.relevant_count if k is None else max(self._count_relevant_within(k), 1)
        return float(self._precisions[: self._count_relevant_within(k)].sum()) / count

    def precision_curve(self, recalls: CurveArray) -> CurveArray:
        """Return the highest precision at or beyond each of `recalls`.

        It is 0 for a recall that the ranking does not reach.
        """
        interpolated = np.r_[np.maximum.accumulate(self._precisions[::-1])[::-1], 0]
        required_counts = np.ceil(recalls * self.relevant_count - 1e-9).astype(int)
        curve: CurveArray = interpolated[required_counts.clip(1, len(interpolated)) - 1]
        return curve

    def roc_curve(self, false_rates: CurveArray) -> CurveArray:
        """Return the highest recall within each false positive rate, for a complete ranking."""
        max_false_positives = false_rates * (self.item_count - self.relevant_count) + 1e-9
        false_positives = self._count_preceding_irrelevant()
        true_positives = np.searchsorted(false_positives, max_false_positives, "right")
        return true_positives / self.relevant_count

    def auc(self) -> float:
        """Return the fraction of (relevant, irrelevant) pairs that rank the relevant item first."""
        irrelevant_count = max(self.item_count - self.relevant_count, 1)
        return 1 - float(self._count_preceding_irrelevant().mean()) / irrelevant_count

    def _count_relevant_within(self, k: int | None) -> int:
        """Return the number of relevant items in the first `k` ranks, or in all if it is None."""
        return len(self._ranks) if k is None else int(np.searchsorted(self._ranks, k, "right"))

    def _count_preceding_irrelevant(self) -> NDArray[np.int64]:
        """Return, for each retrieved relevant item, how many irrelevant items rank above it."""
        return self._ranks - np.arange(1, len(self._ranks) + 1)


@cache
def compute_random_average_precision(
    item_count: int, relevant_count: int, k: int | None = None
) -> float:
    """Return the expected `average_precision(k)` of a uniformly random ranking."""
    if k is not None and k < item_count:
        # The number of relevant items in the first `k` ranks is hypergeometric.
        combination_counts = (
            comb(relevant_count, hit_count) * comb(item_count - relevant_count, k - hit_count)
            for hit_count in range(1, k + 1)
        )
        probabilities = (
            combination_count / comb(item_count, k) for combination_count in combination_counts
        )
        return sum(
            probability * compute_random_average_precision(k, hit_count)
            for hit_count, probability in enumerate(probabilities, 1)
        )
    harmonic_number = float((1 / np.arange(1, item_count + 1)).sum())
    other_relevant_fraction = (relevant_count - 1) / max(item_count - 1, 1)
    return (harmonic_number + other_relevant_fraction * (item_count - harmonic_number)) / item_count
