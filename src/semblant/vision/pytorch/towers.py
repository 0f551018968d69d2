"""Wrap the SigLIP and CLIP towers of `transformers`, and add a head that embeds regions."""

import threading
from collections.abc import Sequence
from math import isqrt
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch.nn import functional

from semblant.common.arrays import Floats, normalize_vectors, to_numpy
from semblant.encoding import Encoding
from semblant.vision.encoder import EncodedText
from semblant.vision.pytorch.runtime import enter_inference_mode, require_finite
from semblant.vision.pytorch.ward import cluster_patches
from semblant.vision.regions import find_region_boxes

Tensor = Any
_MAX_TOKEN_CHARACTERS = 100


class PictureTower:
    """Encodes pictures and their regions with `vision_model`.

    `mean` and `std` normalize pixels from 0 to 1. `resample` is Pillow's code for the filter that
    the checkpoint was trained with.
    """

    def __init__(
        self, vision_model: Any, mean: Sequence[float], std: Sequence[float], resample: int
    ) -> None:
        self.vision_model = vision_model
        self.side: int = vision_model.config.image_size
        self.resample = resample
        statistics = torch.tensor([mean, std], device=vision_model.device)
        self._mean, self._std = statistics[..., None, None] * 255

    def encode_batch(self, pixels: Tensor) -> Encoding:
        """Encode uint8 `pixels` (pictures, 3, side, side), with a batch axis in every field.

        The vectors stay on the device, in float32. Raise ModelError if one is not finite.
        """
        global_embeddings, features, values = self._run_tower(pixels)
        cosines = features @ features.mT
        require_finite(to_numpy(cosines[:, 0]))
        members = cluster_patches(cosines)
        pooling_weights = members / members.sum(dim=2, keepdim=True)
        region_embeddings = self.project_regions(pooling_weights.to(values.dtype) @ values)
        vectors = torch.cat([global_embeddings[:, None], region_embeddings], dim=1)
        vectors = functional.normalize(vectors.float(), dim=2)
        require_finite(to_numpy(vectors.sum(dim=2)))
        grids = to_numpy(members.unflatten(2, (isqrt(members.shape[2]), -1)))
        boxes = find_region_boxes(np.concatenate(grids)).reshape(len(grids), -1, 4)
        return Encoding(vectors[:, 0], vectors[:, 1:], boxes, grids)

    def encode_picture(self, image: Image) -> Encoding:
        """Return the embeddings of `image` and of its regions, as NumPy arrays."""
        with enter_inference_mode(bulk=True):
            batch = self.encode_batch(self._resize_image(image))
        assert batch.members is not None
        arrays = batch.whole, batch.regions, batch.boxes, batch.members
        return Encoding(*(to_numpy(array[0]) for array in arrays))

    def compute_global_embedding(self, image: Image) -> Floats:
        """Return the unit vector of the entire `image`, without clustering its regions."""
        with enter_inference_mode(bulk=False):
            global_embeddings, _, _ = self._run_tower(self._resize_image(image))
            return normalize_vectors(_to_finite_array(global_embeddings[0]))

    def encode_patches(self, image: Image, bulk: bool) -> Floats:
        """Return the unit features (rows, columns, hidden size) of the patches of `image`."""
        with enter_inference_mode(bulk):
            _, batch_features, _ = self._run_tower(self._resize_image(image))
            features = _to_finite_array(batch_features[0])
        return features.reshape(isqrt(len(features)), -1, features.shape[1])

    def run_forward_pass(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the global embeddings, patch features and patch values of normalized `pixels`.

        The features are for clustering. The values are averaged for `project_regions`.
        """
        raise NotImplementedError

    def project_regions(self, region_means: Tensor) -> Tensor:
        """Return unnormalized embeddings for `region_means`, the means of regions' patch values."""
        raise NotImplementedError

    def _resize_image(self, image: Image) -> Tensor:
        """Return `image` as a uint8 tensor (1, 3, side, side) on the device."""
        pixels = np.array(image.resize((self.side, self.side), self.resample))
        return torch.from_numpy(pixels).to(self.vision_model.device).permute(2, 0, 1)[None]

    def _run_tower(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return `run_forward_pass` for uint8 `pixels`, with centered features of unit length."""
        normalized = ((pixels - self._mean) / self._std).to(self.vision_model.dtype)
        global_embeddings, features, values = self.run_forward_pass(normalized)
        features = features.float()
        features = functional.normalize(features - features.mean(-1, True), dim=-1)
        return global_embeddings, features, values


class SiglipTower(PictureTower):
    """Embeds a region with its mean in place of the pooling head's attention-weighted sum."""

    def run_forward_pass(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the pooling head's output, and the last hidden state before and after its norm."""
        vision = self.vision_model
        features = vision.encoder(inputs_embeds=vision.embeddings(pixels)).last_hidden_state
        tokens = vision.post_layernorm(features)
        return vision.head(tokens), features, tokens

    def project_regions(self, region_means: Tensor) -> Tensor:
        """Apply the pooling head's value and output projections and its MLP to `region_means`."""
        head = self.vision_model.head
        value_weight = head.attention.in_proj_weight.chunk(3)[2]
        value_bias = head.attention.in_proj_bias.chunk(3)[2]
        x = head.attention.out_proj(functional.linear(region_means, value_weight, value_bias))
        return x + head.mlp(head.layernorm(x))


class ClipTower(PictureTower):
    """Embeds a region with its mean in place of the last layer's attention-weighted sum.

    This is MaskCLIP, by Zhou and others.
    """

    projection: Any

    def run_forward_pass(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the projected class token, and the last layer's patch inputs, raw and normed."""
        output = self.vision_model(pixels, output_hidden_states=True)
        features = output.hidden_states[-2][:, 1:]
        last_layer = self.vision_model.encoder.layers[-1]
        return self.projection(output.pooler_output), features, last_layer.layer_norm1(features)

    def project_regions(self, region_means: Tensor) -> Tensor:
        """Apply the last attention's value and output projections, the norm and `projection`."""
        attention = self.vision_model.encoder.layers[-1].self_attn
        attention_output = attention.out_proj(attention.v_proj(region_means))
        return self.projection(self.vision_model.post_layernorm(attention_output))


class TextTower:
    """Encodes text with a SigLIP or CLIP `model` and its `tokenizer`."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._tokenizer_lock = threading.Lock()  # a tokenizer keeps its settings between calls

    def encode_text(self, text: str) -> EncodedText:
        """Return the unit vector of `text`, in lower case and truncated to the model's limit."""
        config = self._model.config
        max_length = config.text_config.max_position_embeddings
        text = text.lower()[: max_length * _MAX_TOKEN_CHARACTERS]
        padding = "max_length" if config.model_type == "siglip" else False  # as in training
        with self._tokenizer_lock, enter_inference_mode(bulk=False):
            token_count = len(self._tokenizer.tokenize(text))
            token_ids = self._tokenizer(
                text, padding=padding, truncation=True, max_length=max_length, return_tensors="pt"
            ).input_ids
            output = self._model.get_text_features(input_ids=token_ids.to(self._model.device))
            is_truncated = token_count + self._tokenizer.num_special_tokens_to_add() > max_length
        vector = normalize_vectors(_to_finite_array(output.pooler_output[0]))
        return EncodedText(vector, token_count, is_truncated)


def _to_finite_array(tensor: Tensor) -> Floats:
    """Return `tensor` as a float32 array. Raise ModelError if it has an infinity or a NaN."""
    return require_finite(to_numpy(tensor.float()))
