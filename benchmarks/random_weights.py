"""A model cache with random weights, for machines that cannot download the published ones.

The networks have the published shapes, so they cost the same. The pooling head is steered towards
the vocabulary's text vectors, so that pictures get about as many tags as photographs do.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from semblant.ranking.calibration import load_concept_vectors, load_mean_embedding
from semblant.vision import detr
from semblant.vision.hub.model_cache import CachedModel
from semblant.vision.siglip import SiglipEncoder, build, checkpoint

_CONCEPT_GAIN = 1.0
_MEAN_PICTURE_GAIN = 60.0
_NO_OBJECT_BIAS = 5.0  # leaves guesses for about half of the classes, as photographs do

Shapes = Iterator[tuple[str, tuple[int, ...]]]


def create_random_cache(directory: Path) -> None:
    """Fill `directory`, and select it for this process and its children."""
    os.environ["SEMBLANT_CACHE"] = str(directory)
    published, built = _create_model_directories(SiglipEncoder().cache)
    save_file(_create_siglip_weights(), published / checkpoint.SIGLIP_WEIGHTS_FILE.name)
    (published / checkpoint.SIGLIP_TOKENIZER_FILE.name).touch()
    build._write_picture_tower(published, built)
    np.save(
        built / checkpoint.BASELINES_FILE_NAME,
        np.zeros((2, checkpoint.SIGLIP_HIDDEN_SIZE), np.float32),
    )
    published, _ = _create_model_directories(detr.DetrDetector().cache)
    save_file(_create_detr_weights(), published / detr.checkpoint.DETR_WEIGHTS_FILE.name)


def _create_model_directories(cache: CachedModel) -> tuple[Path, Path]:
    """Create and return the directories of the published files and of the build."""
    published_directory = cache.build_directory.with_name("published")
    published_directory.mkdir(parents=True)
    cache.build_directory.mkdir()
    return published_directory, cache.build_directory


def _create_siglip_weights() -> dict[str, np.ndarray]:
    import torch
    from transformers import SiglipVisionConfig, SiglipVisionModel

    torch.manual_seed(0)
    tensors = SiglipVisionModel(SiglipVisionConfig()).state_dict()
    weights = {name.removeprefix("vision_model."): value.numpy() for name, value in tensors.items()}
    concepts = np.random.default_rng(0).choice(
        load_concept_vectors(SiglipEncoder.space), 4 * checkpoint.SIGLIP_HIDDEN_SIZE
    )
    weights["head.mlp.fc2.weight"] = np.ascontiguousarray(concepts.T) * np.float32(_CONCEPT_GAIN)
    weights["head.mlp.fc2.bias"] = load_mean_embedding(SiglipEncoder.space) * np.float32(
        _MEAN_PICTURE_GAIN
    )
    return {f"vision_model.{name}": value for name, value in weights.items()}


def _create_detr_weights() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    weights = {}
    for name, shape in (*_list_resnet_layers(), *_list_transformer_layers()):
        if len(shape) == 1:  # a norm
            weights[f"{name}.weight"] = weights[f"{name}.running_var"] = np.ones(shape)
            weights[f"{name}.running_mean"] = np.zeros(shape)
        else:
            weights[f"{name}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.02, shape[0])
    weights["class_labels_classifier.weight"][-1] = 0
    weights["class_labels_classifier.bias"][-1] = _NO_OBJECT_BIAS
    return {name: value.astype(np.float32) for name, value in weights.items()}


def _list_resnet_layers() -> Shapes:
    resnet = "model.backbone.conv_encoder.model"
    yield from {f"{resnet}.conv1": (64, 3, 7, 7), f"{resnet}.bn1": (64,)}.items()
    input_width = 64
    for stage, block_count in enumerate(detr.checkpoint.RESNET_BLOCK_COUNTS, 1):
        width = 32 << stage
        for index in range(block_count):
            kernels = {
                ("conv1", "bn1"): (width, input_width, 1, 1),
                ("conv2", "bn2"): (width, width, 3, 3),
                ("conv3", "bn3"): (4 * width, width, 1, 1),
                ("downsample.0", "downsample.1"): (4 * width, input_width, 1, 1),
            }
            for (convolution, norm), shape in kernels.items():
                yield f"{resnet}.layer{stage}.{index}.{convolution}", shape
                yield f"{resnet}.layer{stage}.{index}.{norm}", shape[:1]
            input_width = 4 * width


def _list_transformer_layers() -> Shapes:
    width = detr.checkpoint.DETR_HIDDEN_SIZE
    yield from {
        "model.input_projection": (width, 2048, 1, 1),
        "model.query_position_embeddings": (100, width),
        "model.decoder.layernorm": (width,),
        "class_labels_classifier": (92, width),
        "bbox_predictor.layers.0": (width, width),
        "bbox_predictor.layers.1": (width, width),
        "bbox_predictor.layers.2": (4, width),
    }.items()
    for stack in ("encoder", "decoder"):
        for index in range(detr.checkpoint.DETR_LAYER_COUNT):
            layer = f"model.{stack}.layers.{index}"
            for attention in ("self_attn", "encoder_attn"):
                for projection in ("q", "k", "v", "out"):
                    yield f"{layer}.{attention}.{projection}_proj", (width, width)
                yield f"{layer}.{attention}_layer_norm", (width,)
            yield f"{layer}.fc1", (2048, width)
            yield f"{layer}.fc2", (width, 2048)
            yield f"{layer}.final_layer_norm", (width,)
