"""Build DETR's ResNet-50 as ONNX nodes, in float32 or in int8 with static activation ranges."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from semblant.common.arrays import Floats
from semblant.vision.detr.checkpoint import IMAGENET_MEAN, IMAGENET_STD, RESNET_BLOCK_COUNTS
from semblant.vision.onnx.graph import ONNX_CONTRIB_DOMAIN, OnnxGraphBuilder, quantize_weights
from semblant.vision.siglip.transformer import CheckpointWeights

# The minimum and the maximum value that a quantized tensor can represent.
ActivationRange = Sequence[float]

_PIXEL_ZERO_POINT = 116  # about the mean pixel, so that the rounding errors of the weights cancel


class QuantizedTensor(NamedTuple):
    """A tensor of the graph whose bytes represent `(byte - zero_point) * scale`."""

    value_name: str
    scale: np.float32
    zero_point: np.uint8


class BackboneBuilder:
    """Adds the backbone to `graph`: in int8 with `ranges`, and in float32 if that is None.

    `activation_names` lists the tensors that need a range, in the order of `ranges`.
    """

    def __init__(self, graph: OnnxGraphBuilder, ranges: Sequence[ActivationRange] | None) -> None:
        self._graph = graph
        self._ranges = ranges
        self.activation_names: list[str] = []

    def add_nodes(self, pixels: str, weights: CheckpointWeights) -> str:
        """Add the backbone and its projection, and return the name of the output.

        They map uint8 `pixels` (1, height, width, 3) to float32 tokens (1, tokens, hidden size).
        """
        graph = self._graph
        resnet = weights.select_prefix("backbone.conv_encoder.model")
        x = self._add_stem(pixels, resnet)
        for stage, block_count in enumerate(RESNET_BLOCK_COUNTS, 1):
            for index in range(block_count):
                is_first = index == 0
                stride = 2 if stage > 1 and is_first else 1
                block = resnet.select_prefix(f"layer{stage}.{index}")
                x = self._add_bottleneck(x, block, stride, has_projection=is_first)
        tokens = graph.add_node("Transpose", x.value_name, perm=[0, 2, 3, 1])
        projection = weights.load_linear_layer("input_projection")
        tokens = graph.add_node("Reshape", tokens, [1, -1, len(projection.weight)])
        if self._ranges is None:
            return graph.add_linear(tokens, projection, "float", 0)
        scaled_projection = projection.fold_input_affine(np.full(1, x.scale))
        return graph.add_linear(tokens, scaled_projection, "pixel", 0)

    def _add_stem(self, pixels: str, resnet: CheckpointWeights) -> QuantizedTensor:
        """Add the first convolution, with the input normalization folded in, and the pooling."""
        graph = self._graph
        zero_point = _PIXEL_ZERO_POINT
        if self._ranges is None:
            zero_point = 0
            pixels = graph.add_node("CastLike", pixels, np.float32(0))
        x = QuantizedTensor(_add_pixel_blocks(graph, pixels), np.float32(1), np.uint8(zero_point))
        kernel, bias = fold_batch_norm(resnet, "conv1", "bn1")
        mean = np.array(IMAGENET_MEAN, np.float32)[:, None, None]
        std = np.array(IMAGENET_STD, np.float32)[:, None, None]
        bias = bias - (kernel * (mean - zero_point / 255) / std).sum(axis=(1, 2, 3))
        x = self._add_convolution(x, _create_block_kernel(kernel / std / 255), bias, relu=True)
        pooled = graph.add_node(
            "MaxPool", x.value_name, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
        )
        return x._replace(value_name=pooled)

    def _add_bottleneck(
        self, x: QuantizedTensor, block: CheckpointWeights, stride: int, *, has_projection: bool
    ) -> QuantizedTensor:
        """Add a residual block. With `has_projection`, its shortcut is a convolution."""
        y = self._add_convolution(x, *fold_batch_norm(block, "conv1", "bn1"), relu=True)
        y = self._add_convolution(
            y, *fold_batch_norm(block, "conv2", "bn2"), stride=stride, relu=True, padding=1
        )
        y = self._add_convolution(y, *fold_batch_norm(block, "conv3", "bn3"))
        if has_projection:
            x = self._add_convolution(
                x, *fold_batch_norm(block, "downsample.0", "downsample.1"), stride=stride
            )
        if self._ranges is None:
            total = self._graph.add_node("Add", x.value_name, y.value_name)
            return self._record_float_activation(total, relu=True)
        return self._add_quantized_node("QLinearAdd", [*x, *y], [], domain=ONNX_CONTRIB_DOMAIN)

    def _add_convolution(
        self,
        x: QuantizedTensor,
        kernel: Floats,
        bias: Floats,
        *,
        stride: int = 1,
        relu: bool = False,
        padding: int = 0,
    ) -> QuantizedTensor:
        """Add a convolution of `x`. In int8, the activation range takes the role of `relu`."""
        attributes: dict[str, Any] = {"strides": [stride] * 2, "pads": [padding] * 4}
        if self._ranges is None:
            output = self._graph.add_node("Conv", x.value_name, kernel, bias, **attributes)
            return self._record_float_activation(output, relu)
        # A channel that training disabled has near-zero weights, but its bias must fit in int32.
        min_scales = np.abs(bias) / x.scale / 2**28
        channels_last = kernel.transpose(0, 2, 3, 1)  # the order in which the products are added
        int8_weight, scales = quantize_weights(channels_last.reshape(len(kernel), -1).T, min_scales)
        int8_kernel = int8_weight.T.reshape(channels_last.shape).transpose(0, 3, 1, 2)
        kernel_inputs = [int8_kernel, scales, np.zeros(len(scales), np.int8)]
        int32_bias = np.rint(bias / (x.scale * scales)).astype(np.int32)
        return self._add_quantized_node(
            "QLinearConv", [*x, *kernel_inputs], [int32_bias], **attributes
        )

    def _record_float_activation(self, value_name: str, relu: bool) -> QuantizedTensor:
        """Apply a ReLU if `relu` is set, and append the result to `activation_names`.

        The returned tensor is float32, so its scale is 1 and its zero point 0.
        """
        if relu:
            value_name = self._graph.add_node("Relu", value_name)
        self.activation_names.append(value_name)
        return QuantizedTensor(value_name, np.float32(1), np.uint8(0))

    def _add_quantized_node(
        self,
        operator: str,
        leading_inputs: list[Any],
        trailing_inputs: list[Any],
        **attributes: Any,
    ) -> QuantizedTensor:
        """Add an int8 node, quantize its output to the next of `ranges`, and record its name.

        A range that starts at 0 acts as a ReLU. The output's scale and zero point are inputs of the
        node, between `leading_inputs` and `trailing_inputs`.
        """
        assert self._ranges is not None
        min_value, max_value = self._ranges[len(self.activation_names)]
        scale = np.float32((max_value - min_value) / 255)
        zero_point = np.uint8(round(-min_value / scale))
        output = self._graph.add_node(
            operator, *leading_inputs, scale, zero_point, *trailing_inputs, **attributes
        )
        self.activation_names.append(output)
        return QuantizedTensor(output, scale, zero_point)


def _add_pixel_blocks(graph: OnnxGraphBuilder, pixels: str) -> str:
    """Add the RGB `pixels` as (1, 12, height / 2, width / 2): the channels of each 2x2 block.

    A convolution of those with stride 1 takes half the time of the equivalent one with stride 2.
    """
    pixel_pairs = graph.add_node("Reshape", pixels, [0, 0, -1, 6])
    last_index = np.iinfo(np.int64).max
    even_and_odd_rows = [
        graph.add_node("Slice", pixel_pairs, [first_row], [last_index], [1], [2])
        for first_row in (0, 1)
    ]
    blocks = graph.add_node("Concat", *even_and_odd_rows, axis=3)
    return graph.add_node("Transpose", blocks, perm=[0, 3, 1, 2])


def _create_block_kernel(kernel: Floats) -> Floats:
    """Return `kernel` (outputs, 3, 7, 7) as (outputs, 12, 4, 4), for `_add_pixel_blocks`."""
    padded = np.pad(kernel, ((0, 0), (0, 0), (0, 1), (0, 1)))
    return padded.reshape(-1, 3, 4, 2, 4, 2).transpose(0, 3, 5, 1, 2, 4).reshape(-1, 12, 4, 4)


def fold_batch_norm(
    weights: CheckpointWeights, convolution: str, norm: str
) -> tuple[Floats, Floats]:
    """Return the kernel and bias of the layer `convolution` followed by the batch norm `norm`."""
    gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
    kernel = weights[f"{convolution}.weight"] * gain[:, None, None, None]
    return kernel, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
