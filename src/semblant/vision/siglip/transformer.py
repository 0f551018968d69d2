"""Build the transformer blocks that SigLIP's two towers share, rearranged for int8.

Two rearrangements preserve the function that they compute:

- Each layer that writes to the residual stream is mean-centered, so that a layer norm becomes the
  cheaper RMS norm. The norm's gain and shift move into the next layer's weights.
- Smoothing (Xiao and others, SmoothQuant): each input channel of a layer is divided by a factor
  and its weights are multiplied by it, so that a few large channels do not use up all 8 bits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from semblant.common.arrays import Floats
from semblant.vision.onnx.graph import LinearLayer, OnnxGraphBuilder, QuantizationMode
from semblant.vision.siglip.checkpoint import (
    SIGLIP_HEAD_COUNT,
    SIGLIP_HIDDEN_SIZE,
    SIGLIP_LAYER_COUNT,
)

_EPSILON = 1e-6
_ACTIVATIONS_PER_BLOCK = 3  # the inputs of the attention, of its projection, and of the MLP
_SMOOTHING_STRENGTH = 0.65  # 1 would equalize the input channels, and 0 the rows of the weights

TensorReader = Callable[[str], Floats]


@dataclass(frozen=True)
class CheckpointWeights:
    """The tensors of a checkpoint whose names start with `prefix`."""

    read_tensor: TensorReader
    prefix: str

    def __getitem__(self, name: str) -> Floats:
        """Read and return the tensor `name` below `prefix`."""
        return self.read_tensor(f"{self.prefix}.{name}".lstrip("."))

    def select_prefix(self, name: str) -> "CheckpointWeights":
        """Return the tensors of the submodule `name`."""
        return CheckpointWeights(self.read_tensor, f"{self.prefix}.{name}")

    def load_linear_layer(self, name: str, norm: str | None = None) -> LinearLayer:
        """Return the layer `name`, with the gain and shift of the preceding `norm` folded in."""
        layer = LinearLayer(self[f"{name}.weight"].squeeze().T, self[f"{name}.bias"])
        if norm:
            return layer.fold_input_affine(self[f"{norm}.weight"], self[f"{norm}.bias"])
        return layer


def add_rms_norm(graph: OnnxGraphBuilder, x: str, gain: Floats | None = None) -> str:
    """Add an RMS norm, which is a layer norm without a shift if the rows of `x` have mean 0."""
    gain = np.ones(SIGLIP_HIDDEN_SIZE, np.float32) if gain is None else gain
    return graph.add_node("RMSNormalization", x, gain, epsilon=_EPSILON)


class BlockBuilder:
    """Adds the halves of a tower's blocks to `graph`. Its methods take and return tensor names.

    If `channel_magnitudes` is None, the blocks are float32, and `activations` lists the tensors to
    measure. Otherwise it has the magnitude of each channel of each of those tensors.
    """

    def __init__(
        self,
        graph: OnnxGraphBuilder,
        weights: CheckpointWeights,
        mode: QuantizationMode,
        channel_magnitudes: Sequence[Floats] | None,
    ) -> None:
        self._graph = graph
        self._weights = weights
        self._mode: QuantizationMode = "float" if channel_magnitudes is None else mode
        self._channel_magnitudes = channel_magnitudes
        self.activations: list[str] = []

    def add_blocks(self, x: str, token_count: int) -> str:
        """Apply all blocks to `x`, which has `token_count` tokens."""
        for index in range(SIGLIP_LAYER_COUNT):
            x = self.add_self_attention(x, index, token_count, partial(add_attention, self._graph))
            x = self.add_feed_forward(x, index, token_count)
        return x

    def add_self_attention(
        self, x: str, index: int, token_count: int, attend: Callable[[str, str, str], str]
    ) -> str:
        """Apply the first half of block `index`. `attend` combines the queries, keys and values."""
        graph = self._graph
        block = self._weights.select_prefix(f"encoder.layers.{index}")
        query = block.load_linear_layer("self_attn.q_proj", "layer_norm1")
        key = block.load_linear_layer("self_attn.k_proj", "layer_norm1")
        value = block.load_linear_layer("self_attn.v_proj", "layer_norm1")
        out_projection = block.load_linear_layer("self_attn.out_proj").center_outputs()
        first_activation = _ACTIVATIONS_PER_BLOCK * index
        factors = self._compute_smoothing_factors(first_activation, query, key, value)
        out_factors = self._compute_smoothing_factors(first_activation + 1, out_projection)

        normalized = add_rms_norm(graph, x, np.reciprocal(factors))
        projections = [
            graph.add_linear(normalized, layer.fold_input_affine(factors), self._mode, token_count)
            for layer in (query, key, value.scale_outputs(np.reciprocal(out_factors)))
        ]
        attended = attend(*projections)
        self._record_activations(normalized, attended)
        out_projection = out_projection.fold_input_affine(out_factors)
        update = graph.add_linear(attended, out_projection, self._mode, token_count)
        return graph.add_node("Add", x, update)

    def add_feed_forward(self, x: str, index: int, token_count: int) -> str:
        """Apply the second half of block `index`: its MLP, with the residual connection."""
        graph = self._graph
        block = self._weights.select_prefix(f"encoder.layers.{index}")
        up_projection = block.load_linear_layer("mlp.fc1", "layer_norm2")
        down_projection = block.load_linear_layer("mlp.fc2").center_outputs()
        factors = self._compute_smoothing_factors(_ACTIVATIONS_PER_BLOCK * index + 2, up_projection)

        normalized = add_rms_norm(graph, x, np.reciprocal(factors))
        self._record_activations(normalized)
        up_projection = up_projection.fold_input_affine(factors)
        update = add_mlp(graph, normalized, up_projection, down_projection, self._mode, token_count)
        return graph.add_node("Add", x, update)

    def _compute_smoothing_factors(self, activation_index: int, *layers: LinearLayer) -> Floats:
        """Return a divisor for each channel of an activation, which is the input of `layers`."""
        if self._channel_magnitudes is None:
            return np.ones(SIGLIP_HIDDEN_SIZE, np.float32)
        weight_norms = np.linalg.norm(np.hstack([layer.weight for layer in layers]), axis=1)
        magnitudes = self._channel_magnitudes[activation_index]
        activation_term = (magnitudes + 1e-6) ** _SMOOTHING_STRENGTH
        weight_term = (weight_norms + 1e-6) ** (1 - _SMOOTHING_STRENGTH)
        factors: Floats = activation_term / weight_term
        return factors

    def _record_activations(self, *names: str) -> None:
        """Append `names` to `activations`, if the blocks are float32."""
        if self._channel_magnitudes is None:
            self.activations += names


def add_attention(graph: OnnxGraphBuilder, query: str, key: str, value: str, bias: str = "") -> str:
    """Add multi-head attention. `bias` (tokens, tokens), if given, is added to its logits."""
    inputs = [query, key, value, bias] if bias else [query, key, value]
    return graph.add_node(
        "Attention", *inputs, q_num_heads=SIGLIP_HEAD_COUNT, kv_num_heads=SIGLIP_HEAD_COUNT
    )


def add_mlp(
    graph: OnnxGraphBuilder,
    x: str,
    up_projection: LinearLayer,
    down_projection: LinearLayer,
    mode: QuantizationMode,
    token_count: int,
) -> str:
    """Apply `up_projection`, a GELU and `down_projection` to `x`, and return the output."""
    x = graph.add_linear(x, up_projection, mode, token_count)
    x = graph.add_node("Gelu", x, approximate="tanh")
    # A few tokens are hundreds of times larger than the rest here, so each needs its own scale.
    return graph.add_linear(x, down_projection, "float" if mode == "float" else "gelu", token_count)
