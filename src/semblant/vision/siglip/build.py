"""Build the int8 encoder from the published weights: calibrate in float32, quantize, verify."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL.Image import Image
from safetensors import safe_open

from semblant.common.arrays import Floats
from semblant.common.cores import count_usable_cores
from semblant.media.decode import decode_picture
from semblant.media.samples import list_sample_photographs
from semblant.vision.baselines import measure_baselines
from semblant.vision.onnx.build_support import open_tensor_reader, verify_quantized_outputs
from semblant.vision.onnx.graph import save_onnx_graph
from semblant.vision.onnx.runtime import OnnxSession
from semblant.vision.siglip import models, towers
from semblant.vision.siglip.checkpoint import (
    BASELINES_FILE_NAME,
    SIGLIP_SIDE_PIXELS,
    SIGLIP_TOKENIZER_FILE,
    SIGLIP_WEIGHTS_FILE,
)
from semblant.vision.siglip.draft_tower import build_draft_stage
from semblant.vision.siglip.inputs import extract_patches
from semblant.vision.siglip.token_merging import STAGE_FILE_NAMES, DraftTower
from semblant.vision.siglip.tokenizer import SiglipTokenizer, write_tokenizer_pieces
from semblant.vision.siglip.transformer import TensorReader

_TOKEN_TABLE_TENSOR_NAME = "text_model.embeddings.token_embedding.weight"
_TOKEN_TABLE_BATCH_SIZE = 16_000
_VALIDATION_COUNT = 3  # texts, and pictures, that are excluded from calibration
_MIN_COSINE = 0.98  # a correct build is above 0.99; saturated arithmetic is far below
_MIN_DRAFT_COSINE = 0.88

_SAMPLE_TEXTS = (
    "a child playing in a garden",
    "sunset over the sea",
    "une vieille église en pierre",
    "雪山",
    "receipt",
    "Friends at a birthday party, with a cake and 30 candles on the table.",
    "un barco rojo en un lago",
    "кошка на подоконнике",
    "screenshot of a spreadsheet",
    "black and white portrait of an old man who is reading a newspaper beside a window",
    "ein Teller Nudeln",
    "شارع في الليل",
    "waterfall",
)


def _write_token_table(published_directory: Path, output_directory: Path) -> None:
    """Write the tokenizer's pieces, and the token embeddings in float16."""
    write_tokenizer_pieces(
        published_directory / SIGLIP_TOKENIZER_FILE.name,
        output_directory / models.TOKENIZER_PIECES_FILE_NAME,
    )
    weights_file = safe_open(published_directory / SIGLIP_WEIGHTS_FILE.name, "numpy")
    table = weights_file.get_slice(_TOKEN_TABLE_TENSOR_NAME)  # type: ignore[no-untyped-call]
    shape = tuple(table.get_shape())
    with (output_directory / models.TOKEN_TABLE_FILE_NAME).open("wb") as file:
        header = {"descr": "<f2", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, shape[0], _TOKEN_TABLE_BATCH_SIZE):
            file.write(table[start : start + _TOKEN_TABLE_BATCH_SIZE].astype("<f2"))


def _write_text_tower(published_directory: Path, output_directory: Path) -> None:
    """Calibrate, write and verify the int8 text tower. It needs `_write_token_table` first."""
    read_tensor = open_tensor_reader(published_directory / SIGLIP_WEIGHTS_FILE.name)
    tokenizer = SiglipTokenizer(
        output_directory / models.TOKENIZER_PIECES_FILE_NAME,
        np.load(output_directory / models.TOKEN_TABLE_FILE_NAME, "r"),
    )
    float_tower = OnnxSession(
        towers.build_text_tower(read_tensor), thread_count=count_usable_cores()
    )
    channel_magnitudes = _measure_channel_magnitudes(
        float_tower.run_inference(embedded=tokenizer.embed_text(text)[0])[1:]
        for text in _SAMPLE_TEXTS[:-_VALIDATION_COUNT]
    )
    save_onnx_graph(
        towers.build_text_tower(read_tensor, channel_magnitudes),
        output_directory / models.TEXT_TOWER_FILE_NAME,
    )

    def encode_validation_texts(model: models.TextModel) -> Floats:
        texts = _SAMPLE_TEXTS[-_VALIDATION_COUNT:]
        return np.stack([model.encode_text(text).vector for text in texts])

    int8_vectors = encode_validation_texts(models.TextModel.load_for_query(output_directory))
    float_vectors = encode_validation_texts(models.TextModel(tokenizer, float_tower))
    verify_quantized_outputs(int8_vectors, float_vectors, _MIN_COSINE)


def _write_picture_tower(published_directory: Path, output_directory: Path) -> None:
    """Calibrate, write and verify the int8 picture tower and its pooling head."""
    read_tensor = open_tensor_reader(published_directory / SIGLIP_WEIGHTS_FILE.name)
    float_model, channel_magnitudes, validation_images = _calibrate_picture_tower(read_tensor)
    save_onnx_graph(
        towers.build_picture_tower(read_tensor, channel_magnitudes),
        output_directory / models.PICTURE_TOWER_FILE_NAME,
    )
    save_onnx_graph(
        towers.build_pooling_head(read_tensor, int8=True),
        output_directory / models.POOLING_HEAD_FILE_NAME,
    )

    def encode_validation_images(model: models.PictureModel) -> Floats:
        return np.stack([model.compute_global_embedding(image) for image in validation_images])

    int8_vectors = encode_validation_images(models.PictureModel.load_for_query(output_directory))
    verify_quantized_outputs(int8_vectors, encode_validation_images(float_model), _MIN_COSINE)


def _write_draft_tower(published_directory: Path, output_directory: Path) -> None:
    """Calibrate, write and verify the stages of the draft picture tower."""
    read_tensor = open_tensor_reader(published_directory / SIGLIP_WEIGHTS_FILE.name)
    float_model, channel_magnitudes, validation_images = _calibrate_picture_tower(read_tensor)
    for index, file_name in enumerate(STAGE_FILE_NAMES):
        stage = build_draft_stage(read_tensor, channel_magnitudes, index)
        save_onnx_graph(stage, output_directory / file_name)
    tower = DraftTower.load_for_bulk(output_directory)
    draft_vectors = [
        models.encode_tokens(float_model.head, *tower.run_stages(extract_patches(image))).whole
        for image in validation_images
    ]
    float_vectors = [float_model.compute_global_embedding(image) for image in validation_images]
    verify_quantized_outputs(np.stack(draft_vectors), np.stack(float_vectors), _MIN_DRAFT_COSINE)


def _calibrate_picture_tower(
    read_tensor: TensorReader,
) -> tuple[models.PictureModel, list[Floats], list[Image]]:
    """Return the float32 model, its channel magnitudes, and pictures that were not measured."""
    images = [decode_picture(path, SIGLIP_SIDE_PIXELS).image for path in list_sample_photographs()]
    float_model = models.PictureModel(
        OnnxSession(towers.build_picture_tower(read_tensor), thread_count=count_usable_cores()),
        OnnxSession(towers.build_pooling_head(read_tensor, int8=False)),
    )
    channel_magnitudes = _measure_channel_magnitudes(
        float_model.tower.run_inference(patches=extract_patches(image))[2:]
        for image in images[_VALIDATION_COUNT:]
    )
    return float_model, channel_magnitudes, images[:_VALIDATION_COUNT]


def _write_baselines(published_directory: Path, output_directory: Path) -> None:
    """Measure and write the `Baselines` of the int8 towers in `output_directory`."""
    text_model = models.TextModel.load_for_query(output_directory)
    picture_model = models.PictureModel.load_for_query(output_directory)
    baselines = measure_baselines(
        text_model.encode_text, picture_model.compute_global_embedding, SIGLIP_SIDE_PIXELS
    )
    np.save(output_directory / BASELINES_FILE_NAME, baselines)


def _measure_channel_magnitudes(sample_activations: Iterable[list[Floats]]) -> list[Floats]:
    """Return the fourth-power mean of each channel of each activation, over samples and tokens.

    That mean is near the channel's peak, but no single token determines it. Each item of
    `sample_activations` has the activations (1, tokens, channels) for one calibration input.
    """
    moments = []
    for activations in sample_activations:
        moments.append([np.square(np.square(x)).mean(axis=(0, 1)) for x in activations])
    return list(np.mean(moments, axis=0) ** 0.25)


SIGLIP_BUILD_STEPS = (
    _write_token_table,
    _write_text_tower,
    _write_picture_tower,
    _write_baselines,
)
DRAFT_BUILD_STEPS = (_write_draft_tower,)
