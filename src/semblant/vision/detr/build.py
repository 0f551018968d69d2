"""Build the int8 detector from the published weights, and verify it against float32."""

import json
from pathlib import Path

import numpy as np

from semblant.common.arrays import Floats, normalize_vectors
from semblant.common.cores import count_usable_cores
from semblant.media.decode import decode_picture
from semblant.media.samples import list_sample_photographs
from semblant.vision.detr.checkpoint import DETR_SIDE_PIXELS, DETR_WEIGHTS_FILE
from semblant.vision.detr.model import DETR_GRAPH_FILE_NAME, DetrModel, prepare_detr_inputs
from semblant.vision.detr.network import build_detr_graph
from semblant.vision.onnx.build_support import open_tensor_reader, verify_quantized_outputs
from semblant.vision.onnx.graph import save_onnx_graph
from semblant.vision.onnx.runtime import OnnxSession

# Written by scripts/detector_ranges.py.
ACTIVATION_RANGES_PATH = Path(__file__).with_name("ranges.json")

_VALIDATION_FILE_NAMES = ("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png")
_MIN_COSINE = 0.9  # between the best scores of the classes; low scores vary a lot


def _write_network(published_directory: Path, output_directory: Path) -> None:
    """Write the int8 graph, and raise ModelError if its scores differ from those in float32."""
    read_tensor = open_tensor_reader(published_directory / DETR_WEIGHTS_FILE.name)
    ranges = json.loads(ACTIVATION_RANGES_PATH.read_text("utf-8"))
    save_onnx_graph(build_detr_graph(read_tensor, ranges), output_directory / DETR_GRAPH_FILE_NAME)
    validation_inputs = [
        prepare_detr_inputs(decode_picture(path, DETR_SIDE_PIXELS).image)
        for path in list_sample_photographs()
        if path.name in _VALIDATION_FILE_NAMES
    ]

    def compute_best_scores(session: OnnxSession) -> Floats:
        """Return a unit vector for each validation picture: the best score of each class."""
        scores = [session.run_inference(**inputs)[0][0].max(axis=0) for inputs in validation_inputs]
        return normalize_vectors(np.stack(scores))

    int8_session = DetrModel.load_for_query(output_directory).onnx_session
    float_session = OnnxSession(
        build_detr_graph(read_tensor, None), thread_count=count_usable_cores()
    )
    verify_quantized_outputs(
        compute_best_scores(int8_session), compute_best_scores(float_session), _MIN_COSINE
    )


DETR_BUILD_STEPS = (_write_network,)
