"""Int8 products are exact on every processor, including x86 without VNNI."""

import numpy as np
import pytest

from semblant.vision.onnx.graph import LinearLayer, OnnxGraphBuilder, quantize_weights
from semblant.vision.onnx.runtime import OnnxSession

WEIGHT = np.random.default_rng(0).normal(size=(768, 64)).astype(np.float32)


def test_no_pair_of_products_exceeds_16_bits():
    int8_weight, _ = quantize_weights(WEIGHT)
    pair_sums = int8_weight.astype(int).reshape(-1, 2, 64).sum(axis=1)
    assert 255 * np.abs(pair_sums).max() < 2**15


@pytest.mark.parametrize("prepack_weights", [False, True])
@pytest.mark.parametrize("row_count", [1, 20])
def test_the_largest_bytes_do_not_saturate(row_count, prepack_weights):
    weight = np.abs(WEIGHT).clip(max=1)
    graph = OnnxGraphBuilder()
    rows = graph.add_input("rows", np.uint8, (1, row_count, 768))
    layer = LinearLayer(weight, np.zeros(64, np.float32))
    graph.add_outputs(graph.add_linear(rows, layer, "pixel", row_count))
    session = OnnxSession(graph.serialize_model(), prepack_weights=prepack_weights)
    pixels = np.full((1, row_count, 768), 255, np.uint8)

    (outputs,) = session.run_inference(rows=pixels)

    np.testing.assert_allclose(outputs, pixels @ weight, rtol=0.01)
