"""Define the plain pipeline: the same models in float32, full decoding, one picture at a time."""

import math
import time
from pathlib import Path

import numpy as np
import onnx
from PIL import Image, ImageOps

from benchmarks.harness import Measurement
from semblant.common.arrays import Floats
from semblant.common.cores import count_usable_cores
from semblant.progress import ignore_progress
from semblant.vision.detr import DetrDetector
from semblant.vision.detr.checkpoint import DETR_SIDE_PIXELS, DETR_WEIGHTS_FILE
from semblant.vision.detr.model import prepare_detr_inputs
from semblant.vision.detr.network import build_detr_graph
from semblant.vision.onnx.build_support import open_tensor_reader
from semblant.vision.onnx.runtime import OnnxSession
from semblant.vision.siglip import SiglipEncoder, towers
from semblant.vision.siglip.checkpoint import SIGLIP_WEIGHTS_FILE
from semblant.vision.siglip.inputs import extract_patches
from semblant.vision.siglip.models import TOKENIZER_PIECES_FILE_NAME, PictureModel, TextModel
from semblant.vision.siglip.tokenizer import SiglipTokenizer


class PlainPipeline:
    """The encoder and the detector, built from their published weights without quantization."""

    def __init__(self) -> None:
        encoder = SiglipEncoder()
        encoder_directory = encoder.cache.fetch_published_files(ignore_progress)
        read_tensor = open_tensor_reader(encoder_directory / SIGLIP_WEIGHTS_FILE.name)
        token_embeddings = read_tensor("text_model.embeddings.token_embedding.weight")
        self._picture_model = PictureModel(
            _create_session(towers.build_picture_tower(read_tensor), output_count=2),
            _create_session(towers.build_pooling_head(read_tensor, int8=False), output_count=1),
        )
        encoder.prepare(ignore_progress)
        pieces_path = encoder.cache.load_component(
            lambda model_directory: model_directory / TOKENIZER_PIECES_FILE_NAME
        )
        self._text_model = TextModel(
            SiglipTokenizer(pieces_path, token_embeddings),
            _create_session(towers.build_text_tower(read_tensor), output_count=1),
        )
        detector_directory = DetrDetector().cache.fetch_published_files(ignore_progress)
        read_tensor = open_tensor_reader(detector_directory / DETR_WEIGHTS_FILE.name)
        self.detector = _create_session(build_detr_graph(read_tensor, None), output_count=2)

    def encode_pictures(self, paths: list[Path]) -> Floats:
        """Return the global embedding of each picture file, as one row each."""
        images = map(_decode_image, paths)
        return np.stack([self._picture_model.compute_global_embedding(image) for image in images])

    def encode_texts(self, texts: list[str]) -> Floats:
        """Return the embedding of each text, as one row each."""
        return np.stack([self._text_model.encode_text(text).vector for text in texts])

    def measure_encoding(self, directory: Path) -> Measurement:
        """Time decoding and the picture tower for every file in `directory`.

        Start-up, pooling and storage are excluded, which favors this baseline.
        """
        start = time.perf_counter()
        for image in map(_decode_image, directory.iterdir()):
            self._picture_model.tower.run_inference(patches=extract_patches(image))
        return Measurement(time.perf_counter() - start)

    def measure_detection(self, directory: Path, *, upscale: bool) -> Measurement:
        """Time decoding and the detector for every file in `directory`.

        With `upscale` the input has the size that Semblant uses, and otherwise the picture's.
        """
        start = time.perf_counter()
        for image in map(_decode_image, directory.iterdir()):
            side = DETR_SIDE_PIXELS if upscale else round(math.sqrt(image.width * image.height))
            self.detector.run_inference(**prepare_detr_inputs(image, side))
        return Measurement(time.perf_counter() - start)


def _decode_image(path: Path) -> Image.Image:
    """Return the file's pixels at full size in RGB, with the EXIF orientation applied."""
    with Image.open(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return image if image.mode == "RGB" else image.convert("RGB")


def _create_session(graph: bytes, output_count: int) -> OnnxSession:
    """Return a session on all cores that computes the first `output_count` outputs of `graph`."""
    model = onnx.load_from_string(graph)
    del model.graph.output[output_count:]  # the other outputs only serve to measure channels
    return OnnxSession(model.SerializeToString(), thread_count=count_usable_cores())
