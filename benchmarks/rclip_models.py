"""Write models for the real rclip: its architecture with random weights, which run as fast."""

import gzip
import itertools
import string
from pathlib import Path

import numpy as np
import onnx

from semblant.vision.onnx.graph import LinearLayer, OnnxGraphBuilder

_RNG = np.random.default_rng(0)


def write_rclip_models(output_directory: Path) -> None:
    """Write OpenCLIP's ViT-B/32 at 256 px in float32, in the layout of rclip's data directory."""
    model_directory = output_directory / "ViT-B-32-256-datacomp_s34b_b86k"
    model_directory.mkdir(parents=True)
    _save_model(_build_picture_tower(), model_directory / "visual.onnx")
    _save_model(_build_text_tower(), model_directory / "textual.onnx")
    letter_pairs = ("".join(pair) for pair in itertools.product(string.ascii_lowercase, repeat=2))
    merges = map(" ".join, itertools.islice(itertools.product(letter_pairs, repeat=2), 262_144))
    (output_directory / "tokenizer").mkdir()
    vocabulary = gzip.compress("\n".join(["#version", *merges]).encode())
    (output_directory / "tokenizer/bpe_simple_vocab_16e6.txt.gz").write_bytes(vocabulary)
    # rclip tries to download these files unless they exist.
    for name in ("LICENSE", "OPENAI-CLIP-MIT.txt", "README.md", "THIRD_PARTY_NOTICES.md"):
        (output_directory / name).touch()


def _build_picture_tower() -> OnnxGraphBuilder:
    graph = OnnxGraphBuilder()
    hidden = graph.add_input("input", np.float32, (1, 3, 256, 256))
    hidden = graph.add_node("Conv", hidden, _create_weights(768, 3, 32, 32), strides=[32, 32])
    hidden = graph.add_node("Reshape", hidden, [0, 768, 64])
    hidden = graph.add_node("Transpose", hidden, perm=[0, 2, 1])
    hidden = graph.add_node("Pad", hidden, [0, 1, 0, 0, 0, 0])  # the class token
    hidden = graph.add_node("Add", hidden, _create_weights(65, 768))  # position embeddings
    return _add_transformer(graph, hidden, 768)


def _build_text_tower() -> OnnxGraphBuilder:
    graph = OnnxGraphBuilder()
    tokens = graph.add_input("input", np.int64, (1, 77))
    hidden = graph.add_node("Gather", _create_weights(49_408, 512), tokens)
    hidden = graph.add_node("Add", hidden, _create_weights(77, 512))  # position embeddings
    return _add_transformer(graph, hidden, 512)


def _add_transformer(graph: OnnxGraphBuilder, hidden: str, width: int) -> OnnxGraphBuilder:
    """Append 12 transformer layers and a projection of the first token; return `graph`."""

    def add_linear(hidden: str, input_width: int, output_width: int) -> str:
        weights = _create_weights(input_width, output_width)
        bias = _create_weights(output_width)
        return graph.add_linear(hidden, LinearLayer(weights, bias), "float", 0)

    def add_layer_norm(hidden: str) -> str:
        return graph.add_node(
            "LayerNormalization", hidden, 1 + _create_weights(width), _create_weights(width)
        )

    head_count = width // 64
    for _ in range(12):
        branch = add_layer_norm(hidden)
        qkv = [add_linear(branch, width, width) for _ in "qkv"]
        branch = graph.add_node("Attention", *qkv, q_num_heads=head_count, kv_num_heads=head_count)
        hidden = graph.add_node("Add", hidden, add_linear(branch, width, width))
        branch = graph.add_node("Gelu", add_linear(add_layer_norm(hidden), width, 4 * width))
        hidden = graph.add_node("Add", hidden, add_linear(branch, 4 * width, width))
    first_token = graph.add_node("Gather", hidden, 0, axis=1)
    graph.add_outputs(add_linear(add_layer_norm(first_token), width, 512))
    return graph


def _create_weights(*shape: int) -> np.ndarray:
    return _RNG.standard_normal(shape, np.float32) * 0.02


def _save_model(graph: OnnxGraphBuilder, path: Path) -> None:
    """Write `graph` to `path` with a variable batch size."""
    model = onnx.load_from_string(graph.serialize_model())
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, path)
