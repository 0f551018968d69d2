"""DETR on PyTorch, for batches of one shape. It computes what `detr.network` does."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from semblant.common.arrays import Array, to_numpy
from semblant.detections import Detections
from semblant.vision.detr.backbone import fold_batch_norm
from semblant.vision.detr.checkpoint import (
    COCO_CLASS_IDS,
    DETR_HEAD_COUNT,
    DETR_HIDDEN_SIZE,
    DETR_LAYER_COUNT,
    DETR_WEIGHTS_FILE,
    IMAGENET_MEAN,
    IMAGENET_STD,
    RESNET_BLOCK_COUNTS,
)
from semblant.vision.detr.model import compute_position_codes, select_detections
from semblant.vision.onnx.build_support import open_tensor_reader
from semblant.vision.pytorch.runtime import require_finite
from semblant.vision.siglip.transformer import CheckpointWeights

_RESNET = "model.backbone.conv_encoder.model"


class TorchDetr:
    """Each tensor of the checkpoint in `directory` is copied to `device` on first use."""

    def __init__(self, directory: Path, device: torch.device, dtype: torch.dtype) -> None:
        self._read_tensor = open_tensor_reader(directory / DETR_WEIGHTS_FILE.name)
        self._device = device
        self._dtype = dtype
        statistics = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device)
        self._pixel_statistics = statistics[..., None, None]
        self._get_parameter = cache(self._load_parameter)
        self._get_convolution = cache(self._load_convolution)
        self._get_position_codes = cache(self._load_position_codes)

    def predict_queries(self, pixels: Array) -> Array:
        """Map RGB values from 0 to 255, (pictures, 3, height, width), to the network's output.

        Each of a picture's 100 queries gets a row: its class probabilities, and then its box.
        """
        mean, deviation = self._pixel_statistics * 255
        normalized = ((pixels - mean) / deviation).to(self._dtype)
        queries = self._run_transformer(self._run_backbone(normalized))
        logits = self._apply_linear(queries, "class_labels_classifier")
        boxes = self._apply_linear(queries, "bbox_predictor.layers.0").relu()
        boxes = self._apply_linear(boxes, "bbox_predictor.layers.1").relu()
        boxes = self._apply_linear(boxes, "bbox_predictor.layers.2")
        return torch.cat([logits.float().softmax(dim=-1), boxes.float().sigmoid()], dim=-1)

    @staticmethod
    def select_detections(predictions: Array) -> list[Detections]:
        """Convert results of `predict_queries` to each picture's detections.

        Raise ModelError if a value is not finite.
        """
        return [
            select_detections(rows[:, COCO_CLASS_IDS], rows[:, -4:])
            for rows in require_finite(to_numpy(predictions))
        ]

    def _run_backbone(self, pixels: Array) -> Array:
        """Map normalized `pixels` to ResNet-50 features (pictures, channels, rows, columns)."""
        features = pixels.contiguous(memory_format=torch.channels_last)
        features = self._apply_convolution(features, _RESNET, 1, stride=2)
        features = functional.max_pool2d(features, kernel_size=3, stride=2, padding=1)
        for stage, block_count in enumerate(RESNET_BLOCK_COUNTS, 1):
            for block_index in range(block_count):
                block = f"{_RESNET}.layer{stage}.{block_index}"
                stride = 2 if stage > 1 and block_index == 0 else 1
                shortcut = features
                if block_index == 0:
                    weights = self._get_convolution(block, "downsample.0", "downsample.1")
                    shortcut = functional.conv2d(features, *weights, stride)
                features = self._apply_convolution(features, block, 1)
                features = self._apply_convolution(features, block, 2, stride)
                features = self._apply_convolution(features, block, 3, shortcut=shortcut)
        return features

    def _apply_convolution(
        self, features: Array, block: str, number: int, stride: int = 1, shortcut: Array = None
    ) -> Array:
        """Apply convolution `number` of `block` and its batch norm, any `shortcut`, and a ReLU."""
        kernel, bias = self._get_convolution(block, f"conv{number}", f"bn{number}")
        geometry = (stride,) * 2, (kernel.shape[-1] // 2,) * 2, (1, 1), 1
        if not features.is_cuda:
            result = functional.conv2d(features, kernel, bias, *geometry)
            return (result if shortcut is None else result + shortcut).relu_()
        # Memory bandwidth limits the backbone, and the fused kernels make one pass instead of four.
        if shortcut is None:
            return torch.cudnn_convolution_relu(features, kernel, bias, *geometry)
        return torch.cudnn_convolution_add_relu(features, kernel, shortcut, 1, bias, *geometry)

    def _run_transformer(self, features: Array) -> Array:
        """Encode the backbone's `features`, and decode them to (pictures, queries, hidden size)."""
        positions = self._get_position_codes(*features.shape[2:])
        tokens = self._apply_linear(features.flatten(2).mT, "model.input_projection")
        for index in range(DETR_LAYER_COUNT):
            layer = f"model.encoder.layers.{index}"
            keys = tokens + positions
            tokens = self._apply_attention(tokens, keys, keys, tokens, f"{layer}.self_attn")
            tokens = self._apply_feed_forward(tokens, layer)
        token_keys = tokens + positions
        embeddings = self._get_parameter("model.query_position_embeddings.weight")
        states = embeddings.new_zeros(len(tokens), *embeddings.shape)
        for index in range(DETR_LAYER_COUNT):
            layer = f"model.decoder.layers.{index}"
            keys = states + embeddings
            states = self._apply_attention(states, keys, keys, states, f"{layer}.self_attn")
            states = self._apply_attention(
                states, states + embeddings, token_keys, tokens, f"{layer}.encoder_attn"
            )
            states = self._apply_feed_forward(states, layer)
        return self._apply_layer_norm(states, "model.decoder.layernorm")

    def _apply_attention(
        self, residual: Array, queries: Array, keys: Array, values: Array, name: str
    ) -> Array:
        """Return the layer norm of `residual` plus the output of the attention layer `name`."""
        projections = (
            self._apply_linear(inputs, f"{name}.{letter}_proj").unflatten(2, (DETR_HEAD_COUNT, -1))
            for letter, inputs in zip("qkv", (queries, keys, values), strict=True)
        )
        heads = functional.scaled_dot_product_attention(*(x.transpose(1, 2) for x in projections))
        update = self._apply_linear(heads.transpose(1, 2).flatten(2), f"{name}.out_proj")
        return self._apply_layer_norm(residual + update, f"{name}_layer_norm")

    def _apply_feed_forward(self, inputs: Array, layer: str) -> Array:
        """Return the layer norm of `inputs` plus the output of the MLP of `layer`."""
        hidden = self._apply_linear(inputs, f"{layer}.fc1").relu_()
        update = self._apply_linear(hidden, f"{layer}.fc2")
        return self._apply_layer_norm(inputs + update, f"{layer}.final_layer_norm")

    def _apply_linear(self, inputs: Array, name: str) -> Array:
        return functional.linear(inputs, *self._get_weight_and_bias(name))

    def _apply_layer_norm(self, inputs: Array, name: str) -> Array:
        return functional.layer_norm(inputs, (DETR_HIDDEN_SIZE,), *self._get_weight_and_bias(name))

    def _get_weight_and_bias(self, name: str) -> tuple[Array, Array]:
        return self._get_parameter(f"{name}.weight"), self._get_parameter(f"{name}.bias")

    def _load_parameter(self, name: str) -> Array:
        """Return the checkpoint's tensor `name` on the device, without axes of length 1."""
        return self._copy_to_device(self._read_tensor(name).squeeze())

    def _load_convolution(self, block: str, convolution: str, norm: str) -> tuple[Array, Array]:
        """Return the kernel and bias on the device, with the batch norm `norm` folded in."""
        folded = fold_batch_norm(CheckpointWeights(self._read_tensor, block), convolution, norm)
        kernel, bias = map(self._copy_to_device, folded)
        return kernel.contiguous(memory_format=torch.channels_last), bias

    def _load_position_codes(self, row_count: int, column_count: int) -> Array:
        return self._copy_to_device(compute_position_codes(row_count, column_count))

    def _copy_to_device(self, values: Array) -> Array:
        """Return a copy of `values` as a tensor on the device, in the model's dtype."""
        return torch.tensor(np.asarray(values), dtype=self._dtype, device=self._device)
