"""Build ONNX graphs, with linear layers in float32 or int8."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import helper, numpy_helper

from semblant.common.arrays import Floats

QuantizationMode = Literal["float", "tensor", "token", "gelu", "pixel"]
"""How a linear layer quantizes its input. All but "float" multiply in int8.

tensor: one scale for the whole input; the fastest, and accurate only without outlier tokens.
token:  a scale for each token.
gelu:   the same for the output of a GELU, which is never far below zero.
pixel:  the input is already bytes.
"""

ONNX_CONTRIB_DOMAIN = "com.microsoft"
_MAX_GELU_NEGATIVE_MAGNITUDE = 0.17  # a GELU is never below minus this
_GELU_ZERO_POINT = 16  # of the 255 levels, those reserved for negative values


@dataclass(frozen=True)
class LinearLayer:
    """Computes `x @ weight + bias`."""

    weight: Floats  # (inputs, outputs)
    bias: Floats  # (outputs,)

    def fold_input_affine(self, gain: Floats, shift: Floats | None = None) -> "LinearLayer":
        """Return the layer that computes `x * gain + shift` and then applies this layer."""
        bias = self.bias if shift is None else self.bias + shift @ self.weight
        return LinearLayer(self.weight * gain[:, None], bias)

    def scale_outputs(self, gain: Floats) -> "LinearLayer":
        """Return this layer with each output multiplied by `gain`."""
        return LinearLayer(self.weight * gain, self.bias * gain)

    def center_outputs(self) -> "LinearLayer":
        """Return this layer with the mean of its outputs subtracted."""
        return LinearLayer(center_rows(self.weight), center_rows(self.bias))


def center_rows(rows: Floats) -> Floats:
    """Return `rows` minus their means along the last axis."""
    result: Floats = rows - rows.mean(axis=-1, keepdims=True)
    return result


class OnnxGraphBuilder:
    """Collects the nodes of a graph. Tensors are passed and returned as their names."""

    def __init__(self) -> None:
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid(ONNX_CONTRIB_DOMAIN, 1)]
        empty_graph = helper.make_graph([], "semblant", [], [])
        self._model = helper.make_model(empty_graph, opset_imports=opsets, ir_version=11)
        self._graph = self._model.graph

    def add_input(self, name: str, dtype: DTypeLike, shape: tuple[int | None, ...]) -> str:
        """Declare an input and return its `name`. None in `shape` is a dynamic dimension."""
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def add_outputs(self, *values: str) -> None:
        """Declare the float32 tensors named `values` as the next outputs."""
        self._graph.output.extend(
            helper.make_tensor_value_info(value, onnx.TensorProto.FLOAT, None) for value in values
        )

    def add_node(
        self, operator: str, *inputs: str | ArrayLike, domain: str = "", **attributes: Any
    ) -> str:
        """Append a node and return the name of its output.

        A string in `inputs` names a tensor, or if empty omits an optional input. Any other value
        becomes a constant.
        """
        input_names = [
            value if isinstance(value, str) else self._add_constant(value) for value in inputs
        ]
        output_name = f"v{len(self._graph.node)}"
        self._graph.node.append(
            helper.make_node(operator, input_names, [output_name], domain=domain, **attributes)
        )
        return output_name

    def add_linear(
        self, x: str, layer: LinearLayer, mode: QuantizationMode, token_count: int
    ) -> str:
        """Apply `layer` to `x`, of the shape (1, `token_count`, inputs), and return the output.

        Only the modes "token" and "gelu" use `token_count`.
        """
        if mode == "float":
            return self.add_node("Add", self.add_node("MatMul", x, layer.weight), layer.bias)
        int8_weight, weight_scales = quantize_weights(layer.weight)
        if mode == "tensor":
            inputs = (x, int8_weight, weight_scales, "", layer.bias)
            return self.add_node("DynamicQuantizeMatMul", *inputs, domain=ONNX_CONTRIB_DOMAIN)

        def add_integer_matmul(x: str, zero_point: int, bias: Floats | str) -> str:
            """Add the product of the bytes `x` with the int8 weights. An empty `bias` omits it."""
            inputs = (x, int8_weight, np.float32(1), weight_scales, np.uint8(zero_point), "", bias)
            return self.add_node("MatMulIntegerToFloat", *inputs, domain=ONNX_CONTRIB_DOMAIN)

        if mode == "pixel":
            return add_integer_matmul(x, 128, layer.bias + 128 * layer.weight.sum(axis=0))
        if mode == "gelu":
            zero_point = _GELU_ZERO_POINT
            min_scale = _MAX_GELU_NEGATIVE_MAGNITUDE / _GELU_ZERO_POINT
            magnitudes = x
        else:
            zero_point = 128
            min_scale = 1e-12
            magnitudes = self.add_node("Abs", x)
        max_magnitudes = self.add_node("ReduceMax", magnitudes, [-1])
        scales = self.add_node("Div", max_magnitudes, np.float32(255 - zero_point))
        scales = self.add_node("Max", scales, np.float32(min_scale))
        flat_scales = self.add_node("Reshape", scales, [token_count])
        zero_points = np.full(token_count, zero_point, np.uint8)
        # ONNX Runtime 1.23, the last for Intel Macs, lacks the standard operator at opset 23.
        quantized = self.add_node(
            "QuantizeLinear", x, flat_scales, zero_points, axis=1, domain=ONNX_CONTRIB_DOMAIN
        )
        product = add_integer_matmul(quantized, zero_point, "")
        return self.add_node("Add", self.add_node("Mul", product, scales), layer.bias)

    def serialize_model(self) -> bytes:
        data: bytes = self._model.SerializeToString()
        return data

    def _add_constant(self, value: ArrayLike) -> str:
        """Add `value` to the graph's initializers, and return its generated name."""
        name = f"c{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def save_onnx_graph(graph: bytes, path: Path) -> None:
    """Write `graph` to `path`, with its weights in a separate file that can be memory-mapped."""
    model = onnx.load_from_string(graph)
    weights_path = path.with_suffix(".weights")
    onnx.save(model, path, save_as_external_data=True, location=weights_path.name)
    shutil.copymode(path, weights_path)  # onnx restricts its mode, but a cache may be shared


def quantize_weights(weight: Floats, min_scale: ArrayLike = 0) -> tuple[NDArray[np.int8], Floats]:
    """Return `weight` (inputs, outputs) in int8, and each output's scale, at least `min_scale`.

    Without VNNI, x86 adds the products of inputs 2i and 2i + 1 in 16 bits. So the sum of their two
    weights is kept within 128, which no pair of bytes can saturate.
    """
    pair_sums = weight[0::2] + weight[1::2]
    max_magnitudes = np.maximum(np.abs(weight).max(axis=0), np.abs(pair_sums).max(axis=0))
    scales = np.maximum(max_magnitudes, np.float32(1e-12)) / 127
    scales = np.maximum(scales, np.asarray(min_scale, np.float32))
    return np.rint(weight / scales).astype(np.int8), scales
