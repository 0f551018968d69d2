"""Find the lines of text in an image with PP-OCR's detector."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from semblant.common.arrays import Floats
from semblant.ocr.models import Pixels, convert_to_tensor, open_model

_MODEL_FILE_NAME = "PP-OCRv6_det_small.onnx"
_SIDE_MULTIPLE = 32  # the model's stride

# The model's cost is proportional to the area, so a first pass at a small one decides whether a
# second is needed. The areas are in pixels, of at most `_MAX_ASPECT_RATIO` of a long image.
_FIRST_PASS_AREA = 1280 * 800
_LARGE_AREA = 1920 * 1440
_MIN_DOCUMENT_LINE_COUNT = 12
_MIN_SCREENSHOT_FLATNESS = 0.7  # the fraction of pixels that equal one nearby
_MAX_ASPECT_RATIO = 2
_MAX_TOTAL_AREA = 24_000_000
_MIN_AREA = 256 * 256  # a smaller image is enlarged, at most twice
_MIN_LINE_HEIGHT = 16  # pixels; a lower line suggests that others were missed or merged
_MIN_SCALE_GAIN = 1.3

# Larger inputs are processed in overlapping tiles, which bounds the model's memory.
_MAX_TILE_SIDE = 896
_TILE_MARGIN = 32
_MAX_LINE_COUNT = 5000


class LineDetector:
    """Find lines of text at any angle. Threads may share it."""

    def __init__(self) -> None:
        self._model = open_model(_MODEL_FILE_NAME)
        self._find_boxes = DBPostProcess(
            thresh=0.3,
            box_thresh=0.5,
            max_candidates=_MAX_LINE_COUNT,
            unclip_ratio=1.6,
            use_dilation=True,
        )

    def detect_lines(self, pixels: Pixels) -> Floats:
        """Return each line's corners, clockwise from the top left, of shape (lines, 4, 2)."""
        height, width = pixels.shape[:2]
        is_screenshot = _is_screenshot(pixels)
        large_scale = _compute_scale(pixels, _LARGE_AREA)
        if is_screenshot and width > height:  # a desktop has smaller text than a phone
            return self._detect_at_scale(pixels, large_scale)
        scale = _compute_scale(pixels, _FIRST_PASS_AREA)
        corners = self._detect_at_scale(pixels, scale)
        small_line_count = np.sum(measure_line_heights(corners) * scale < _MIN_LINE_HEIGHT)
        is_document = small_line_count >= (1 if is_screenshot else _MIN_DOCUMENT_LINE_COUNT)
        if is_document and large_scale >= scale * _MIN_SCALE_GAIN:
            return self._detect_at_scale(pixels, large_scale)
        return corners

    def _detect_at_scale(self, pixels: Pixels, scale: float) -> Floats:
        """Return the corners of the lines in `pixels`, which the model sees resized by `scale`."""
        probabilities = self._compute_probabilities(pixels, scale)
        corners, _ = self._find_boxes(probabilities[None, None], pixels.shape[:2])
        return np.array(corners, np.float32).reshape(-1, 4, 2)

    def _compute_probabilities(self, pixels: Pixels, scale: float) -> Floats:
        """Return the probability of text at each position of `pixels`, resized by `scale`."""
        height, width = (
            max(round(side * scale / _SIDE_MULTIPLE), 1) * _SIDE_MULTIPLE
            for side in pixels.shape[:2]
        )
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        resized = cv2.resize(pixels, (width, height), interpolation=interpolation)
        probabilities = np.zeros((height, width), np.float32)
        for rows, kept_rows in _iterate_tile_ranges(height):
            for columns, kept_columns in _iterate_tile_ranges(width):
                if (resized[rows, columns] == resized[rows.start, columns.start]).all():
                    continue
                (output,) = self._model.run_inference(x=convert_to_tensor(resized[rows, columns]))
                tile = probabilities[rows, columns]
                tile[kept_rows, kept_columns] = output[0, 0, kept_rows, kept_columns]
        return probabilities


def measure_line_heights(corners: Floats) -> Floats:
    """Return the shorter side of each quadrilateral in `corners`."""
    sides = np.linalg.norm(corners[:, 1:3] - corners[:, :2], axis=2)
    heights: Floats = sides.min(axis=1)
    return heights


def _is_screenshot(pixels: Pixels) -> bool:
    """Return whether `pixels` is mostly without noise, as a screenshot or a clean scan is."""
    sample = pixels[::8, ::4, 1]
    return bool(np.mean(sample[:, 1:] == sample[:, :-1]) >= _MIN_SCREENSHOT_FLATNESS)


def _compute_scale(pixels: Pixels, max_area: int) -> float:
    """Return the factor that reduces `pixels` to `max_area`, or enlarges them to `_MIN_AREA`."""
    short_side, long_side = sorted(pixels.shape[:2])
    total_area = short_side * long_side
    if total_area < _MIN_AREA:
        return min(math.sqrt(_MIN_AREA / total_area), 2)
    counted_area = short_side * min(long_side, _MAX_ASPECT_RATIO * short_side)
    return math.sqrt(min(1, max_area / counted_area, _MAX_TOTAL_AREA / total_area))


def _iterate_tile_ranges(length: int) -> Iterator[tuple[slice, slice]]:
    """Yield each tile's range along an axis of `length`, and the part of the tile that is kept.

    The margin at a tile's start is dropped, and the next tile overwrites the margin at its end.
    """
    tile_count = math.ceil(length / _MAX_TILE_SIDE)
    step = math.ceil(length / tile_count / _SIDE_MULTIPLE) * _SIDE_MULTIPLE
    for start in range(0, length, step):
        margin = min(start, _TILE_MARGIN)
        yield slice(start - margin, start + step + _TILE_MARGIN), slice(margin, None)
