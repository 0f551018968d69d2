"""Run the built DETR graph."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from semblant.common.arrays import Floats
from semblant.detections import Detections
from semblant.vision.detr.checkpoint import (
    DETR_HIDDEN_SIZE,
    DETR_PADDING_PIXELS,
    DETR_SIDE_PIXELS,
    DETR_STRIDE_PIXELS,
    IMAGENET_MEAN,
    MIN_BEST_OF_CLASS_SCORE,
    MIN_DETECTION_SCORE,
)
from semblant.vision.onnx.runtime import OnnxSession, open_onnx_session

DETR_GRAPH_FILE_NAME = "detr.onnx"

_MAX_UPSCALE_FACTOR = 3


@dataclass(frozen=True)
class DetrModel:
    """The int8 graph of a build directory, loaded for low latency or for throughput."""

    onnx_session: OnnxSession

    @classmethod
    def load_for_query(cls, directory: Path) -> "DetrModel":
        """Load the graph for low latency: memory-mapped, with several cores for each call."""
        return cls(open_onnx_session(directory / DETR_GRAPH_FILE_NAME))

    @classmethod
    def load_for_bulk(cls, directory: Path) -> "DetrModel":
        """Load the graph for throughput: prepacked, with one core for each call."""
        return cls(open_onnx_session(directory / DETR_GRAPH_FILE_NAME, bulk=True))

    def detect_objects(self, image: Image.Image, side: int = DETR_SIDE_PIXELS) -> Detections:
        """Return what `select_detections` keeps of the RGB `image`, at the area `side` squared."""
        scores, boxes = self.onnx_session.run_inference(**prepare_detr_inputs(image, side))
        return select_detections(scores[0], boxes[0])


def select_detections(scores: Floats, boxes: Floats) -> Detections:
    """Return the detections that reach MIN_DETECTION_SCORE, and the best one of each class.

    `scores` is (queries, classes), and `boxes` has each query's center and size. A class whose best
    score is below MIN_BEST_OF_CLASS_SCORE is omitted. The returned boxes are corners, as fractions
    of the picture.
    """
    class_thresholds = scores.max(axis=0).clip(MIN_BEST_OF_CLASS_SCORE, MIN_DETECTION_SCORE)
    queries, classes = np.nonzero(scores >= class_thresholds)
    centers = boxes[queries, :2]
    sizes = boxes[queries, 2:]
    corners = np.hstack([centers - sizes / 2, centers + sizes / 2]).clip(0, 1)
    return Detections(classes, scores[queries, classes], corners)


def get_detr_input_size(width: int, height: int, side: int = DETR_SIDE_PIXELS) -> tuple[int, int]:
    """Return the network's input width and height for a picture, as multiples of the stride.

    Every shape gets about the area of a square of `side`, so a panorama costs no more time. A small
    picture is enlarged at most `_MAX_UPSCALE_FACTOR` times.
    """
    scale = min(side / math.sqrt(width * height), _MAX_UPSCALE_FACTOR)
    max_token_count = 4 * side // DETR_STRIDE_PIXELS
    column_count, row_count = (
        min(max(round(n * scale / DETR_STRIDE_PIXELS), 2), max_token_count) for n in (width, height)
    )
    return column_count * DETR_STRIDE_PIXELS, row_count * DETR_STRIDE_PIXELS


def prepare_detr_inputs(
    image: Image.Image, side: int = DETR_SIDE_PIXELS
) -> dict[str, NDArray[Any]]:
    """Return the graph's inputs by name: the resized, padded RGB `image` and position codes."""
    width, height = get_detr_input_size(*image.size, side)
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    image = ImageOps.expand(
        image, DETR_PADDING_PIXELS, tuple(round(255 * mean) for mean in IMAGENET_MEAN)
    )
    positions = compute_position_codes(height // DETR_STRIDE_PIXELS, width // DETR_STRIDE_PIXELS)
    return {"pixels": np.asarray(image)[None], "places": positions}


@lru_cache(8)
def compute_position_codes(row_count: int, column_count: int) -> Floats:
    """Return the sinusoidal encoding (1, tokens, hidden size) of each token's row, then column."""
    periods = 10_000 ** np.linspace(0, 1, DETR_HIDDEN_SIZE // 4, endpoint=False)
    positions = (np.argwhere(np.ones((row_count, column_count))) + 1) / (row_count, column_count)
    angles = 2 * np.pi * positions[..., None] / periods
    codes: Floats = np.stack([np.sin(angles), np.cos(angles)], axis=-1, dtype=np.float32)
    return codes.reshape(1, -1, DETR_HIDDEN_SIZE)
