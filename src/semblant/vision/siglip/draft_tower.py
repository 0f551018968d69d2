"""Build the draft picture tower: ONNX graphs of stages, between which tokens are merged.

A merged token stands for several patches. Adding the logarithm of that number to the attention
logits would make it count as often (Bolya and others, Token Merging).
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from semblant.common.arrays import Floats
from semblant.vision.onnx.graph import OnnxGraphBuilder
from semblant.vision.siglip.checkpoint import (
    PATCH_COUNT,
    SIGLIP_HEAD_COUNT,
    SIGLIP_HIDDEN_SIZE,
    SIGLIP_LAYER_COUNT,
)
from semblant.vision.siglip.token_merging import MERGE_STEPS
from semblant.vision.siglip.towers import add_patch_embedding, add_token_cosines
from semblant.vision.siglip.transformer import (
    BlockBuilder,
    CheckpointWeights,
    TensorReader,
    add_attention,
    add_rms_norm,
)

_HEAD_SIZE = SIGLIP_HIDDEN_SIZE // SIGLIP_HEAD_COUNT
# A mean is shorter than its tokens. 1 would restore their mean norm, and 0 nothing.
_NORM_RESTORATION_EXPONENT = 0.7
_SIZE_EXPONENT = 0.75  # a merged token counts as its number of patches to this power


def build_draft_stage(
    read_tensor: TensorReader, channel_magnitudes: Sequence[Floats], stage_index: int
) -> bytes:
    """Return the int8 graph that precedes `MERGE_STEPS[stage_index]`, or that follows the last.

    The first stage takes patches. A later one takes the previous stage's `tokens`, their `weights`
    in each merged token, and the merged tokens' `sizes` in patches. A stage before a merge returns
    its tokens, their similarities and the mean attention. The last returns what the full tower
    does.
    """
    weights = CheckpointWeights(read_tensor, "vision_model")
    graph = OnnxGraphBuilder()
    blocks = BlockBuilder(graph, weights, "tensor", channel_magnitudes)
    if stage_index == 0:
        token_count, first_index, bias = PATCH_COUNT, 0, ""
        x = add_patch_embedding(graph, weights, int8=True)
    else:
        previous_step = MERGE_STEPS[stage_index - 1]
        token_count, first_index = previous_step.token_count, previous_step.block_index + 1
        x, bias = _add_merged_inputs(graph, token_count)
        x = blocks.add_feed_forward(x, previous_step.block_index, token_count)

    is_last = stage_index == len(MERGE_STEPS)
    end_index = SIGLIP_LAYER_COUNT if is_last else MERGE_STEPS[stage_index].block_index
    for index in range(first_index, end_index):
        x = blocks.add_self_attention(
            x, index, token_count, partial(add_attention, graph, bias=bias)
        )
        x = blocks.add_feed_forward(x, index, token_count)
    if is_last:
        x = add_rms_norm(graph, x)
        graph.add_outputs(x, add_token_cosines(graph, x))
        return graph.serialize_model()

    attention = _UnfusedAttention(graph, bias)
    x = blocks.add_self_attention(x, end_index, token_count, attention.add_nodes)
    token_cosines = add_token_cosines(graph, add_rms_norm(graph, x))
    key_cosines = add_token_cosines(graph, add_rms_norm(graph, attention.keys))
    similarities = graph.add_node("Mean", token_cosines, key_cosines)
    mean_attention = graph.add_node("ReduceMean", attention.probabilities, [1], keepdims=0)
    graph.add_outputs(x, similarities, mean_attention)
    return graph.serialize_model()


def _add_merged_inputs(graph: OnnxGraphBuilder, token_count: int) -> tuple[str, str]:
    """Declare a later stage's inputs, and return the merged tokens and their attention bias."""
    tokens = graph.add_input("tokens", np.float32, (1, None, SIGLIP_HIDDEN_SIZE))
    weights = graph.add_input("weights", np.float32, (token_count, None))
    sizes = graph.add_input("sizes", np.float32, (1, token_count))

    means = graph.add_node("MatMul", weights, tokens)
    mean_norms = graph.add_node("MatMul", weights, graph.add_node("ReduceL2", tokens, [-1]))
    norm_ratios = graph.add_node("Div", mean_norms, graph.add_node("ReduceL2", means, [-1]))
    gains = graph.add_node("Pow", norm_ratios, np.float32(_NORM_RESTORATION_EXPONENT))
    merged_tokens = graph.add_node("Mul", means, gains)

    bias = graph.add_node("Mul", graph.add_node("Log", sizes), np.float32(_SIZE_EXPONENT))
    return merged_tokens, graph.add_node("Expand", bias, [token_count, token_count])


class _UnfusedAttention:
    """Adds attention as separate nodes, and keeps the names of its `keys` and `probabilities`."""

    keys: str
    probabilities: str  # (1, heads, queries, keys)

    def __init__(self, graph: OnnxGraphBuilder, bias: str) -> None:
        self._graph = graph
        self._bias = bias

    def add_nodes(self, query: str, key: str, value: str) -> str:
        """Add the nodes that compute what `add_attention` does, and return their output."""
        graph = self._graph

        def split_heads(x: str, axes: list[int]) -> str:
            x = graph.add_node("Reshape", x, [1, -1, SIGLIP_HEAD_COUNT, _HEAD_SIZE])
            return graph.add_node("Transpose", x, perm=axes)

        logits = graph.add_node(
            "MatMul", split_heads(query, [0, 2, 1, 3]), split_heads(key, [0, 2, 3, 1])
        )
        logits = graph.add_node("Mul", logits, np.float32(_HEAD_SIZE**-0.5))
        if self._bias:
            logits = graph.add_node("Add", logits, self._bias)
        self.keys = key
        self.probabilities = graph.add_node("Softmax", logits)
        y = graph.add_node("MatMul", self.probabilities, split_heads(value, [0, 2, 1, 3]))
        y = graph.add_node("Transpose", y, perm=[0, 2, 1, 3])
        return graph.add_node("Reshape", y, [1, -1, SIGLIP_HIDDEN_SIZE])
