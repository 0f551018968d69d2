"""Evaluate a function of many pairs of pictures, a batch at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, Mask, convert_to_float32
from semblant.common.cores import count_usable_cores, limit_blas_to_one_thread

PairTest = Callable[[Ids], Mask]
"""Returns a result for each row of an array of the shape (pairs, 2)."""

_BATCH_SIZE = 128  # pairs
_PAIRS_PER_TASK = 8192


def evaluate_on_all_cores(test_pairs: PairTest, pairs: Ids, batch_size: int = _BATCH_SIZE) -> Mask:
    """Return `test_pairs(pairs)`. Many pairs are divided among threads."""
    evaluate_task = partial(evaluate_in_batches, test_pairs, batch_size=batch_size)
    if len(pairs) <= _PAIRS_PER_TASK:
        return evaluate_task(pairs)
    tasks = np.split(pairs, range(_PAIRS_PER_TASK, len(pairs), _PAIRS_PER_TASK))
    with limit_blas_to_one_thread(), ThreadPoolExecutor(count_usable_cores()) as thread_pool:
        return np.concatenate(list(thread_pool.map(evaluate_task, tasks)))


def evaluate_in_batches(test_pairs: PairTest, pairs: Ids, batch_size: int = _BATCH_SIZE) -> Mask:
    """Return `test_pairs(pairs)`, computed for `batch_size` pairs at a time."""
    results = np.empty(len(pairs), bool)
    for start in range(0, len(pairs), batch_size):
        batch = slice(start, start + batch_size)
        results[batch] = test_pairs(pairs[batch])
    return results


def evaluate_distinct_pairs(test_pairs: PairTest, pairs: Ids) -> Mask:
    """Return `test_pairs(pairs)`, computed once for each distinct row."""
    _, first_indexes, inverse = np.unique(
        pairs[:, 0] << 32 | pairs[:, 1], return_index=True, return_inverse=True
    )
    return test_pairs(pairs[first_indexes])[inverse]


def normalize_pairs(pairs: Ids) -> Ids:
    """Return each pair of two different slots once, with the lower slot first."""
    # Sorting one integer for each pair is much faster than sorting rows.
    keys = np.minimum(*pairs.T) << 32 | np.maximum(*pairs.T)
    keys = np.sort(keys[pairs[:, 0] != pairs[:, 1]])
    return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 1 << 32), axis=1)


def compute_cosines(vectors: NDArray[np.float16], pairs: Ids) -> Floats:
    """Return the inner product of the two rows of `vectors` that each of `pairs` names."""
    cosines: Floats = np.vecdot(*convert_to_float32(vectors.take(pairs.T, axis=0)))
    return cosines
