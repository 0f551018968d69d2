"""Define the array types and arithmetic that all packages share."""

import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]
Ids = NDArray[np.int64]
Mask = NDArray[np.bool_]
Array = Any
"""A NumPy array, or a PyTorch tensor on any device."""

_ROW_BATCH_SIZE = 256  # a batch of float32 rows fits in the CPU cache


def get_array_module(array: Array) -> Any:
    """Return the module `numpy` for an ndarray, and `torch` for any other `array`.

    One function can then compute on the CPU or on a GPU.
    """
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def to_numpy(array: Array) -> NDArray[Any]:
    """Return `array` in host memory. A NumPy array is not copied."""
    return np.asarray(array.cpu() if hasattr(array, "cpu") else array)


def copy_to_device(values: ArrayLike, reference: Array) -> Array:
    """Return `values` as an array of the same library and on the same device as `reference`."""
    return get_array_module(reference).asarray(np.asarray(values), device=reference.device)


def normalize_vectors(vectors: Floats) -> Floats:
    """Return a copy of `vectors` with unit length along the last axis. A zero vector gives NaN."""
    result: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return result


def convert_to_float32(values: NDArray[Any]) -> Floats:
    """Return the finite `values` as float32, without a copy if they already are."""
    if values.dtype != np.float16:
        return values.astype(np.float32, copy=False)
    # NumPy casts float16 one value at a time. Moving the bits into place is vectorized.
    bits = values.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000  # the copies of the sign bit
    converted = bits.view(np.float32)
    converted *= 2.0**112  # the difference of the two exponent biases
    return converted


def compute_inner_products(queries: Floats, rows: NDArray[Any]) -> Floats:
    """Return float32 inner products of shape (queries, rows). `rows` may have any dtype."""
    result = np.empty((len(queries), len(rows)), np.float32)
    for start in range(0, len(rows), _ROW_BATCH_SIZE):
        batch = slice(start, start + _ROW_BATCH_SIZE)
        result[:, batch] = queries @ convert_to_float32(rows[batch]).T
    return result


def find_top_indexes(scores: Floats, count: int) -> Ids:
    """Return the indexes of the `count` highest `scores`, best first; ties in index order."""
    if not 0 < count < len(scores):
        return np.argsort(-scores, kind="stable")[:count]
    threshold = np.partition(scores, -count)[-count]
    higher_indexes = np.flatnonzero(scores > threshold)
    tied_indexes = np.flatnonzero(scores == threshold)[: count - len(higher_indexes)]
    order = np.argsort(-scores[higher_indexes], kind="stable")
    return np.concatenate([higher_indexes[order], tied_indexes])


def compute_sigmoid(logits: ArrayLike) -> Floats:
    """Return the logistic function of `logits` as float32, without overflow."""
    result: Floats = (1 + np.tanh(np.asarray(logits, np.float32) / 2)) / 2
    return result


def compute_log_odds(probabilities: ArrayLike, epsilon: float = 5e-4) -> Floats:
    """Return the logit of `probabilities`, after clipping them to [epsilon, 1 - epsilon]."""
    clipped = np.clip(np.asarray(probabilities, np.float32), epsilon, 1 - epsilon)
    result: Floats = np.log(clipped / (1 - clipped))
    return result


def compute_pairwise_iou(boxes: Floats, other_boxes: Floats) -> Floats:
    """Return the intersection over union of each pair, with shape (boxes, other_boxes).

    Each row of both inputs is left, top, right, bottom.
    """
    starts = np.maximum(boxes[:, None, :2], other_boxes[:, :2])
    ends = np.minimum(boxes[:, None, 2:], other_boxes[:, 2:])
    intersection = (ends - starts).clip(0).prod(axis=2)
    union = compute_box_areas(boxes)[:, None] + compute_box_areas(other_boxes) - intersection
    result: Floats = intersection / (union + 1e-9)
    return result


def resize_mask(mask: Mask, width: int, height: int) -> Mask:
    """Resize the last two axes of `mask` to (height, width) by nearest-neighbor sampling."""
    row_count, column_count = mask.shape[-2:]
    column_indexes = (2 * np.arange(width) + 1) * column_count // (2 * width)
    row_indexes = (2 * np.arange(height) + 1) * row_count // (2 * height)
    result: Mask = mask.take(column_indexes, axis=-1).take(row_indexes, axis=-2)
    return result


def compute_box_areas(boxes: Floats) -> Floats:
    """Return the area of each box, whose last axis is left, top, right, bottom."""
    result: Floats = (boxes[..., 2:] - boxes[..., :2]).prod(axis=-1)
    return result
