"""Open the models that RapidOCR's wheel ships.

RapidOCR's own pipeline is not used: it can download files, and it enlarges every image.
"""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats
from semblant.vision.onnx.runtime import OnnxSession

Pixels = NDArray[Any]  # uint8, of shape (height, width, 3), in the order blue, green, red


def open_model(file_name: str) -> OnnxSession:
    """Load a model for single-threaded calls, which any number of threads may make at once."""
    return OnnxSession(Path(str(files("rapidocr")), "models", file_name))


def convert_to_tensor(pixels: Pixels) -> Floats:
    """Return `pixels` as the models' input: shape (1, 3, height, width), from -1 to 1."""
    channels = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
    return channels[None] / np.float32(127.5) - np.float32(1)
