"""Download and load the face detector, YuNet, and the face encoder, SFace."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from semblant.vision.hub.model_cache import CachedModel
from semblant.vision.hub.published_model import PublishedFile, PublishedModel
from semblant.vision.onnx.runtime import OnnxSession

if TYPE_CHECKING:
    from onnx import ModelProto

# The SHA-256 pins each file, so a different file on the branch is rejected.
YUNET_MODEL = PublishedModel(
    "opencv/face_detection_yunet",
    "main",
    (
        PublishedFile(
            "face_detection_yunet_2023mar_int8bq.onnx",
            122_489,
            "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
        ),
    ),
)
SFACE_MODEL = PublishedModel(
    "opencv/face_recognition_sface",
    "main",
    (
        PublishedFile(
            "face_recognition_sface_2021dec_int8bq.onnx",
            10_667_852,
            "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
        ),
    ),
)

_GRAPH_FILE_NAME = "graph.onnx"
_BUILD_VERSION = 1


def format_download_advice() -> str:
    """Return the sentence that explains how to install both models manually."""
    models = YUNET_MODEL, SFACE_MODEL
    paths = " and ".join(f"{model.name}/{model.files[0].name}" for model in models)
    return (
        f"If it keeps failing, put {paths}, from the repositories of those names at "
        "https://huggingface.co/opencv, in a directory, and set SEMBLANT_CHECKPOINT to it."
    )


def create_cached_model(model: PublishedModel) -> CachedModel:
    return CachedModel(model, _BUILD_VERSION, lambda: [partial(_write_graph, model)])


def load_session(build_directory: Path) -> OnnxSession:
    return OnnxSession(build_directory / _GRAPH_FILE_NAME)


def _write_graph(model: PublishedModel, published_directory: Path, output_directory: Path) -> None:
    """Write the published graph with float32 weights, and an input of any height and width.

    ONNX Runtime would otherwise dequantize the weights in each call, and could not fuse them.
    """
    import onnx

    published = onnx.load(published_directory / model.files[0].name)
    graph = published.graph
    pixels = graph.input[0]  # SFace also lists its weights as inputs
    del graph.input[1:]
    del graph.value_info[:]
    for name, dimension in zip("HW", pixels.type.tensor_type.shape.dim[2:], strict=True):
        dimension.dim_param = name
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    _fold_constants(published)
    onnx.save(published, output_directory / _GRAPH_FILE_NAME)


def _fold_constants(model: "ModelProto") -> None:
    """Replace each node of `model` whose inputs are all constant with an initializer."""
    from onnx import numpy_helper
    from onnx.reference import ReferenceEvaluator

    graph = model.graph
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    for node in list(graph.node):
        if all(name in constants for name in node.input):
            inputs = {name: constants[name] for name in node.input}
            outputs = ReferenceEvaluator(node, opsets=opsets).run(None, inputs)
            constants.update(zip(node.output, map(np.asarray, outputs), strict=True))
            graph.node.remove(node)
    used_names = sorted({name for node in graph.node for name in node.input} & constants.keys())
    del graph.initializer[:]
    graph.initializer.extend(numpy_helper.from_array(constants[name], name) for name in used_names)
