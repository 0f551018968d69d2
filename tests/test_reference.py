"""The ONNX path against `transformers`."""

import re

import numpy as np
import pytest
from PIL import Image

from benchmarks.plain import PlainPipeline
from semblant.common.arrays import normalize_vectors
from semblant.progress import ignore_progress
from semblant.vision import detr
from semblant.vision.detr.model import prepare_detr_inputs
from semblant.vision.siglip import SiglipEncoder, checkpoint

pytestmark = pytest.mark.torch

TEXTS = ["dog", "a girl in a red coat crosses the street.", "ein Hund", "海边的狗", "so long " * 50]


@pytest.fixture(scope="module")
def reference_model(samples):
    import torch
    from transformers import AutoModel, AutoTokenizer, SiglipImageProcessorPil

    def load_pretrained(model_class):
        return model_class.from_pretrained(
            checkpoint.SIGLIP_MODEL.repository, revision=checkpoint.SIGLIP_MODEL.revision
        )

    images = [Image.open(path).convert("RGB") for path in sorted(samples.iterdir())]
    pixels = load_pretrained(SiglipImageProcessorPil)(images, return_tensors="pt").pixel_values
    options = {"padding": "max_length", "max_length": 64, "truncation": True}
    ids = load_pretrained(AutoTokenizer)(
        [text.lower() for text in TEXTS], return_tensors="pt", **options
    ).input_ids
    with torch.no_grad():
        result = load_pretrained(AutoModel)(input_ids=ids, pixel_values=pixels)
    return images, result.image_embeds.numpy(), result.text_embeds.numpy()


def compute_cosines(actual, expected):
    return (normalize_vectors(np.array(actual)) * normalize_vectors(expected)).sum(axis=1)


def test_the_float_graphs_compute_the_same_function(reference_model, samples):
    plain = PlainPipeline()
    assert (
        compute_cosines(plain.encode_pictures(sorted(samples.iterdir())), reference_model[1]).min()
        > 0.9999
    )
    assert compute_cosines(plain.encode_texts(TEXTS), reference_model[2]).min() > 0.9999


@pytest.mark.usefixtures("real")
def test_int8_graphs_approximate_the_reference(reference_model):
    encoder = SiglipEncoder()
    picture_cosines = compute_cosines(
        [encoder.encode_picture(image).whole for image in reference_model[0]], reference_model[1]
    )
    text_cosines = compute_cosines(
        [encoder.encode_text(text).vector for text in TEXTS], reference_model[2]
    )
    assert picture_cosines.mean() > 0.997
    assert picture_cosines.min() > 0.985  # the blurred clock has 0.988
    assert text_cosines.min() > 0.998


def test_the_float_detector_computes_the_same_function(samples):
    import torch
    from safetensors.torch import load_file
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    # With its own ResNet in place of timm's, which names the same weights differently.
    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]), num_labels=91)
    model = DetrForObjectDetection(config).eval()
    weights = load_file(
        detr.DetrDetector().cache.fetch_published_files(ignore_progress) / "model.safetensors"
    )
    model.load_state_dict(
        {
            translate_weight_name(name): weight
            for name, weight in weights.items()
            if "num_batches" not in name
        }
    )

    inputs = prepare_detr_inputs(Image.open(samples / "coffee.png").convert("RGB"))
    pixels = (
        inputs["pixels"][:, 3:-3, 3:-3] / 255 - detr.checkpoint.IMAGENET_MEAN
    ) / detr.checkpoint.IMAGENET_STD
    with torch.no_grad():
        result = model(torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2))
    scores, boxes = PlainPipeline().detector.run_inference(**inputs)
    expected = result.logits.softmax(-1).numpy()[..., detr.checkpoint.COCO_CLASS_IDS]
    assert expected.max() > 0.9
    assert abs(scores - expected).max() < 0.02  # the padding is the rounded mean colour
    assert abs(boxes - result.pred_boxes.numpy()).max() < 0.02


def translate_weight_name(name):
    for old, new in [
        (r"conv_encoder\.model\.conv1", "model.embedder.embedder.convolution"),
        (r"conv_encoder\.model\.bn1", "model.embedder.embedder.normalization"),
        (
            r"conv_encoder\.model\.layer(\d)",
            lambda match: f"model.encoder.stages.{int(match[1]) - 1}.layers",
        ),
        (r"conv(\d)", lambda match: f"layer.{int(match[1]) - 1}.convolution"),
        (r"bn(\d)", lambda match: f"layer.{int(match[1]) - 1}.normalization"),
        (r"downsample\.0", "shortcut.convolution"),
        (r"downsample\.1", "shortcut.normalization"),
        ("out_proj", "o_proj"),
        (r"\.fc(\d)", r".mlp.fc\1"),
    ]:
        name = re.sub(old, new, name)
    return name
