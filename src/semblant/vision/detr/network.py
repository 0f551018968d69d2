"""Build the complete DETR model as an ONNX graph."""

from collections.abc import Sequence

import numpy as np

from semblant.vision.detr.backbone import ActivationRange, BackboneBuilder
from semblant.vision.detr.checkpoint import (
    COCO_CLASS_IDS,
    DETR_HEAD_COUNT,
    DETR_HIDDEN_SIZE,
    DETR_LAYER_COUNT,
)
from semblant.vision.onnx.graph import OnnxGraphBuilder, QuantizationMode
from semblant.vision.siglip.transformer import CheckpointWeights, TensorReader


def build_detr_graph(
    read_tensor: TensorReader,
    ranges: Sequence[ActivationRange] | None,
    *,
    output_activations: bool = False,
) -> bytes:
    """Return a serialized graph from pixels and position codes to each query's scores and box.

    It is int8 with the activation `ranges`, and float32 if that is None. `output_activations`
    appends the tensors that need a range to the outputs.
    """
    graph = OnnxGraphBuilder()
    weights = CheckpointWeights(read_tensor, "model")
    pixels = graph.add_input("pixels", np.uint8, (1, None, None, 3))
    positions = graph.add_input("places", np.float32, (1, None, DETR_HIDDEN_SIZE))
    backbone = BackboneBuilder(graph, ranges)
    transformer = _TransformerBuilder(graph, "float" if ranges is None else "tensor")

    tokens = backbone.add_nodes(pixels, weights)
    memory = transformer.add_encoder(tokens, positions, weights)
    decoded = transformer.add_decoder(memory, positions, weights)
    graph.add_outputs(*_add_prediction_heads(graph, decoded, CheckpointWeights(read_tensor, "")))
    if output_activations:
        graph.add_outputs(*backbone.activation_names)
    return graph.serialize_model()


def _add_prediction_heads(
    graph: OnnxGraphBuilder, x: str, weights: CheckpointWeights
) -> tuple[str, str]:
    """Add both heads to the decoder output `x`, and return the names of their outputs.

    These are the probabilities of COCO's classes, and the boxes as center and size.
    """
    logits = graph.add_linear(x, weights.load_linear_layer("class_labels_classifier"), "float", 0)
    for index, activation in enumerate(("Relu", "Relu", "Sigmoid")):
        layer = weights.load_linear_layer(f"bbox_predictor.layers.{index}")
        x = graph.add_node(activation, graph.add_linear(x, layer, "float", 0))
    probabilities = graph.add_node("Softmax", logits)
    return graph.add_node("Gather", probabilities, COCO_CLASS_IDS, axis=2), x


class _TransformerBuilder:
    """Adds DETR's transformer to `graph`. Each method returns the name of its output."""

    def __init__(self, graph: OnnxGraphBuilder, mode: QuantizationMode) -> None:
        self._graph = graph
        self._mode: QuantizationMode = mode

    def add_encoder(self, x: str, positions: str, weights: CheckpointWeights) -> str:
        """Encode the backbone's tokens `x`, whose position codes are `positions`."""
        for index in range(DETR_LAYER_COUNT):
            layer = weights.select_prefix(f"encoder.layers.{index}")
            query = self._graph.add_node("Add", x, positions)
            x = self._add_attention(x, query, query, x, layer, "self_attn")
            x = self._add_feed_forward(x, layer)
        return x

    def add_decoder(self, memory: str, positions: str, weights: CheckpointWeights) -> str:
        """Decode the object queries, which attend to the encoder output `memory`."""
        memory_keys = self._graph.add_node("Add", memory, positions)
        query_embeddings = weights["query_position_embeddings.weight"][None]
        x = self._graph.add_node("Identity", np.zeros_like(query_embeddings))
        for index in range(DETR_LAYER_COUNT):
            layer = weights.select_prefix(f"decoder.layers.{index}")
            query = self._graph.add_node("Add", x, query_embeddings)
            x = self._add_attention(x, query, query, x, layer, "self_attn")
            query = self._graph.add_node("Add", x, query_embeddings)
            x = self._add_attention(x, query, memory_keys, memory, layer, "encoder_attn")
            x = self._add_feed_forward(x, layer)
        return self._add_layer_norm(x, weights.select_prefix("decoder.layernorm"))

    def _add_attention(
        self, x: str, query: str, key: str, value: str, layer: CheckpointWeights, name: str
    ) -> str:
        """Add the attention `name` of `layer`, a residual connection from `x` and a layer norm."""
        query = self._add_linear(query, layer, f"{name}.q_proj")
        key = self._add_linear(key, layer, f"{name}.k_proj")
        value = self._add_linear(value, layer, f"{name}.v_proj")
        y = self._graph.add_node(
            "Attention",
            query,
            key,
            value,
            q_num_heads=DETR_HEAD_COUNT,
            kv_num_heads=DETR_HEAD_COUNT,
        )
        y = self._graph.add_node("Add", x, self._add_linear(y, layer, f"{name}.out_proj"))
        return self._add_layer_norm(y, layer.select_prefix(f"{name}_layer_norm"))

    def _add_feed_forward(self, x: str, layer: CheckpointWeights) -> str:
        """Add the MLP of `layer`, a residual connection from `x` and a layer norm."""
        hidden = self._graph.add_node("Relu", self._add_linear(x, layer, "fc1"))
        y = self._graph.add_node("Add", x, self._add_linear(hidden, layer, "fc2"))
        return self._add_layer_norm(y, layer.select_prefix("final_layer_norm"))

    def _add_layer_norm(self, x: str, weights: CheckpointWeights) -> str:
        return self._graph.add_node("LayerNormalization", x, weights["weight"], weights["bias"])

    def _add_linear(self, x: str, layer: CheckpointWeights, name: str) -> str:
        """Add the linear layer `name` of `layer`, applied to `x` in this builder's quantization."""
        return self._graph.add_linear(x, layer.load_linear_layer(name), self._mode, 0)
