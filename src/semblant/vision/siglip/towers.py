"""Build SigLIP's picture tower, pooling head and text tower as serialized ONNX graphs.

With `channel_magnitudes`, a tower is int8. Without them it is float32, and its results are followed
by the activations from which the magnitudes are measured.
"""

from collections.abc import Sequence

import numpy as np

from semblant.common.arrays import Floats
from semblant.vision.onnx.graph import LinearLayer, OnnxGraphBuilder, center_rows
from semblant.vision.siglip.checkpoint import (
    PATCH_COUNT,
    PATCH_SIDE_PIXELS,
    REGION_COUNT,
    SIGLIP_HEAD_COUNT,
    SIGLIP_HIDDEN_SIZE,
    TEXT_TOKEN_COUNT,
)
from semblant.vision.siglip.transformer import (
    BlockBuilder,
    CheckpointWeights,
    TensorReader,
    add_mlp,
    add_rms_norm,
)


def build_picture_tower(
    read_tensor: TensorReader, channel_magnitudes: Sequence[Floats] | None = None
) -> bytes:
    """Return a graph from uint8 patches to normalized tokens and their pairwise cosines."""
    weights = CheckpointWeights(read_tensor, "vision_model")
    graph = OnnxGraphBuilder()
    blocks = BlockBuilder(graph, weights, "tensor", channel_magnitudes)
    x = add_patch_embedding(graph, weights, int8=channel_magnitudes is not None)
    x = add_rms_norm(graph, blocks.add_blocks(x, PATCH_COUNT))
    graph.add_outputs(x, add_token_cosines(graph, x), *blocks.activations)
    return graph.serialize_model()


def add_patch_embedding(graph: OnnxGraphBuilder, weights: CheckpointWeights, *, int8: bool) -> str:
    """Declare the uint8 input "patches", and return its tokens with their position embeddings."""
    patch_size = PATCH_SIDE_PIXELS * PATCH_SIDE_PIXELS * 3
    x = graph.add_input("patches", np.uint8, (1, PATCH_COUNT, patch_size))
    kernel = weights["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0)
    embedding = LinearLayer(
        kernel.reshape(patch_size, SIGLIP_HIDDEN_SIZE), weights["embeddings.patch_embedding.bias"]
    )
    ones = np.ones(patch_size, np.float32)
    embedding = embedding.fold_input_affine(ones / 127.5, -ones).center_outputs()
    if int8:
        x = graph.add_linear(x, embedding, "pixel", PATCH_COUNT)
    else:
        x = graph.add_node("CastLike", x, np.float32(0))
        x = graph.add_linear(x, embedding, "float", PATCH_COUNT)
    return graph.add_node("Add", x, center_rows(weights["embeddings.position_embedding.weight"]))


def add_token_cosines(graph: OnnxGraphBuilder, x: str) -> str:
    """Add the pairwise cosines of the tokens `x`, which must be the output of an RMS norm."""
    # In NumPy this product would wake BLAS's threads, which then spin on the other workers' cores.
    products = graph.add_node("MatMul", x, graph.add_node("Transpose", x, perm=[0, 2, 1]))
    return graph.add_node("Div", products, np.float32(SIGLIP_HIDDEN_SIZE))


def build_pooling_head(read_tensor: TensorReader, *, int8: bool) -> bytes:
    """Return a graph from tokens and pooling weights to vectors (1, 1 + regions, hidden size).

    The first vector is the published model's output: attention over all patches. For a region, the
    mean of its tokens replaces the attention-weighted sum, so it is in the same space as text.
    """
    tower = CheckpointWeights(read_tensor, "vision_model")
    weights = tower.select_prefix("head")
    gain = tower["post_layernorm.weight"]
    shift = tower["post_layernorm.bias"]
    matrices = np.split(weights["attention.in_proj_weight"], 3)
    biases = np.split(weights["attention.in_proj_bias"], 3)
    query, key, value = (LinearLayer(m.T, b) for m, b in zip(matrices, biases, strict=True))
    key = key.fold_input_affine(gain, shift)
    value = value.fold_input_affine(gain, shift)
    probe = weights["probe"][0, 0] @ query.weight + query.bias

    graph = OnnxGraphBuilder()
    tokens = graph.add_input("tokens", np.float32, (1, PATCH_COUNT, SIGLIP_HIDDEN_SIZE))
    pooling_weights = graph.add_input("shares", np.float32, (REGION_COUNT, PATCH_COUNT))
    global_value = _add_attention_pooling(graph, tokens, probe, key, value)
    region_means = graph.add_node("MatMul", pooling_weights, tokens)
    region_values = graph.add_linear(region_means, value, "float", REGION_COUNT)

    row_count = 1 + REGION_COUNT
    x = graph.add_node("Concat", global_value, region_values, axis=1)
    x = graph.add_linear(x, weights.load_linear_layer("attention.out_proj"), "float", row_count)
    norm = weights.select_prefix("layernorm")
    y = graph.add_node("LayerNormalization", x, norm["weight"], norm["bias"], epsilon=1e-6)
    up_projection = weights.load_linear_layer("mlp.fc1")
    down_projection = weights.load_linear_layer("mlp.fc2")
    y = add_mlp(graph, y, up_projection, down_projection, "token" if int8 else "float", row_count)
    graph.add_outputs(graph.add_node("Add", x, y))
    return graph.serialize_model()


def _add_attention_pooling(
    graph: OnnxGraphBuilder, tokens: str, probe: Floats, key: LinearLayer, value: LinearLayer
) -> str:
    """Add the attention of the projected query `probe` to `tokens`, as (1, 1, hidden size)."""
    head_size = SIGLIP_HIDDEN_SIZE // SIGLIP_HEAD_COUNT
    shape_by_head = SIGLIP_HIDDEN_SIZE, SIGLIP_HEAD_COUNT, head_size
    # The query is a constant, so it is folded into the key projection.
    logit_weights = (key.weight * probe).reshape(shape_by_head).sum(axis=2) / head_size**0.5
    logits = graph.add_node("MatMul", tokens, logit_weights)
    logits = graph.add_node("Transpose", logits, perm=[0, 2, 1])
    x = graph.add_node("MatMul", graph.add_node("Softmax", logits), tokens)
    x = graph.add_node("Reshape", x, [SIGLIP_HEAD_COUNT, 1, SIGLIP_HIDDEN_SIZE])
    x = graph.add_node("MatMul", x, value.weight.reshape(shape_by_head).transpose(1, 0, 2))
    x = graph.add_node("Reshape", x, [1, 1, SIGLIP_HIDDEN_SIZE])
    return graph.add_node("Add", x, value.bias)


def build_text_tower(
    read_tensor: TensorReader, channel_magnitudes: Sequence[Floats] | None = None
) -> bytes:
    """Return a graph from token embeddings to the text's vector (1, 1, hidden size)."""
    weights = CheckpointWeights(read_tensor, "text_model")
    graph = OnnxGraphBuilder()
    x = graph.add_input("embedded", np.float32, (1, TEXT_TOKEN_COUNT, SIGLIP_HIDDEN_SIZE))
    x = graph.add_node("Add", x, weights["embeddings.position_embedding.weight"])
    x = graph.add_node("Sub", x, graph.add_node("ReduceMean", x, [-1]))
    blocks = BlockBuilder(graph, weights, "token", channel_magnitudes)
    x = blocks.add_blocks(x, TEXT_TOKEN_COUNT)
    last_token = add_rms_norm(graph, graph.add_node("Gather", x, [TEXT_TOKEN_COUNT - 1], axis=1))
    head = weights.load_linear_layer("head", "final_layer_norm")
    graph.add_outputs(graph.add_linear(last_token, head, "float", 1), *blocks.activations)
    return graph.serialize_model()
