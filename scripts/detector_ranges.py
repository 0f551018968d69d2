"""Measure the ranges of the detector's activations: python scripts/detector_ranges.py PICTURE...

Each range minimizes the sum of the rounding and clipping errors of 8-bit quantization.
"""

import json
import sys
from pathlib import Path

import numpy as np

from semblant.common.cores import count_usable_cores
from semblant.media.decode import decode_picture
from semblant.progress import ignore_progress
from semblant.vision.detr import DetrDetector
from semblant.vision.detr.build import ACTIVATION_RANGES_PATH
from semblant.vision.detr.checkpoint import DETR_WEIGHTS_FILE
from semblant.vision.detr.model import prepare_detr_inputs
from semblant.vision.detr.network import build_detr_graph
from semblant.vision.onnx.build_support import open_tensor_reader
from semblant.vision.onnx.runtime import OnnxSession

SAMPLE_COUNT = 20_000  # values of each tensor, for each picture


def find_best_range(values: np.ndarray) -> list[float]:
    """Return the [lower, upper] bounds that quantize `values` with the lowest squared error."""

    def compute_error(lower: float, upper: float) -> float:
        clipping_error = np.square(values - values.clip(lower, upper)).mean()
        rounding_error = np.mean(values != 0) * ((upper - lower) / 255) ** 2 / 12
        return clipping_error + rounding_error

    scales = np.linspace(0.2, 1, 33)
    minimum = min(values.min(), 0)
    upper = min(values.max() * scales, key=lambda bound: compute_error(minimum, bound))
    lower = min(minimum * scales, key=lambda bound: compute_error(bound, upper))
    return [round(float(lower), 4), round(float(upper), 4)]


def write_activation_ranges(picture_paths: list[str]) -> None:
    """Run the float32 detector on the pictures, and overwrite `ACTIVATION_RANGES_PATH`."""
    weights_directory = DetrDetector().cache.fetch_published_files(ignore_progress)
    read_tensor = open_tensor_reader(weights_directory / DETR_WEIGHTS_FILE.name)
    graph = build_detr_graph(read_tensor, None, output_activations=True)
    session = OnnxSession(graph, thread_count=count_usable_cores())
    rng = np.random.default_rng(0)
    samples_per_picture = []
    for path in picture_paths:
        image = decode_picture(Path(path), DetrDetector.side).image
        _scores, _boxes, *activations = session.run_inference(**prepare_detr_inputs(image))
        samples = [rng.choice(tensor.ravel(), SAMPLE_COUNT) for tensor in activations]
        samples_per_picture.append(samples)
    samples_per_tensor = zip(*samples_per_picture, strict=True)
    ranges = [find_best_range(np.concatenate(samples)) for samples in samples_per_tensor]
    ACTIVATION_RANGES_PATH.write_text(json.dumps(ranges) + "\n", "utf-8")


if __name__ == "__main__":
    write_activation_ranges(sys.argv[1:])
