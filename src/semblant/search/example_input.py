"""Split the `like` of a search into its examples, and validate its vectors."""

import io
import numbers
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats
from semblant.common.paths import parse_user_path
from semblant.errors import InputError

MAX_EXAMPLE_COUNT = 100

_MAX_VECTOR_LENGTH = 100_000


def split_examples(like: object) -> list[object]:
    """Return each example of `like`. A vector has one axis and unit length; the rest is unchecked.

    Raise `InputError` for an invalid vector or number of examples.
    """
    examples = _list_examples(like, can_nest=True)
    if not 1 <= len(examples) <= MAX_EXAMPLE_COUNT:
        raise InputError(f"`like=` takes from 1 to {MAX_EXAMPLE_COUNT} examples.")
    return examples


def _list_examples(like: object, can_nest: bool) -> list[object]:
    if isinstance(like, str | Path) and str(like).lower().endswith(".npy"):
        return _split_array(_load_array(parse_user_path(like)))
    if hasattr(like, "__array__") and not isinstance(like, np.generic):
        return _split_array(np.asarray(like))
    if not isinstance(like, Iterable) or isinstance(like, str | bytes | io.IOBase):
        return [like]
    items = list(islice(like, _MAX_VECTOR_LENGTH))
    is_numeric = all(isinstance(item, numbers.Real) for item in items)
    if is_numeric and not all(isinstance(item, numbers.Integral) for item in items):
        return [_normalize_vector(np.array(items))]
    if not can_nest:
        return [like]
    items = items[: MAX_EXAMPLE_COUNT + 1]
    return [example for item in items for example in _list_examples(item, can_nest=False)]


def _split_array(array: NDArray[Any]) -> list[object]:
    """Return the examples in `array`. Floats with one or two axes are vectors."""
    if array.dtype.kind == "f" and array.ndim in (1, 2):
        return list(map(_normalize_vector, np.atleast_2d(array)[: MAX_EXAMPLE_COUNT + 1]))
    if array.ndim in (1, 4):  # ids or paths, or a batch of images
        return list(array[: MAX_EXAMPLE_COUNT + 1])
    return [array]


def _normalize_vector(vector: NDArray[Any]) -> Floats:
    norm = np.linalg.norm(vector.astype(np.float64))
    if not 0 < norm < np.inf:
        raise InputError("A vector in `like=` must be finite, and not all zeros.")
    unit_vector: Floats = (vector / norm).astype(np.float32)
    return unit_vector


def _load_array(path: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the NumPy array {path}: {error}") from error
