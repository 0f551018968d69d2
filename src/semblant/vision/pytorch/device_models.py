"""The encoder and the detector on one device, run on a batch from a single decode."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from PIL import Image

from semblant.common.arrays import Array, to_numpy
from semblant.detections import Detections
from semblant.encoding import Encoding
from semblant.media.dominant_colour import COLOUR_SAMPLE_SIDE, find_dominant_colours
from semblant.media.pixel_statistics import get_sample_size, pad_samples
from semblant.media.sketch import SKETCH_LUMA_SIDE, create_sketch
from semblant.progress import ignore_progress
from semblant.vision.detr import DetrDetector
from semblant.vision.detr.model import get_detr_input_size
from semblant.vision.encoder import Encoder
from semblant.vision.pytorch import TransformersEncoder
from semblant.vision.pytorch.detr import TorchDetr
from semblant.vision.pytorch.loading import load_default_picture_tower
from semblant.vision.pytorch.pixels import (
    PixelSource,
    load_pixel_groups,
    resize_pixels,
    shrink_squares,
)
from semblant.vision.pytorch.runtime import find_device, get_dtype
from semblant.vision.pytorch.towers import PictureTower
from semblant.vision.siglip import SiglipEncoder

_MAX_DETECTOR_BATCH_SIZE = 16
_HARDWARE_JPEG_CAPABILITIES = {(8, 0), (9, 0), (10, 0)}  # A100, H100 and H200, B200


class ResizedBatch(NamedTuple):
    """The models' inputs, as bytes on the device. One that was not requested is empty."""

    encoder_pixels: Array  # (pictures, 3, side, side)
    detector_pixels: list[Array]  # each (3, height, width)
    sample_pixels: Array  # for `measure_samples`; requested with the encoder's


class DeviceModels:
    """`encoder` is the default one or a `TransformersEncoder`. Models load on first use."""

    def __init__(self, encoder: Encoder, device_name: str) -> None:
        self._encoder = encoder
        self._device_name = device_name
        self.device = find_device(device_name)

    @property
    def decodes_jpeg(self) -> bool:
        """Whether the device's JPEG decoder is faster than libjpeg at a reduced size.

        Without decoding hardware, nvJPEG decodes the full size, much of it on one CPU core.
        """
        if self.device.type == "cuda":
            return torch.cuda.get_device_capability(self.device) in _HARDWARE_JPEG_CAPABILITIES
        return self._device_name == "torch-cpu"  # so that tests without a GPU run the same code

    def describe_device(self) -> tuple[str, int | None]:
        """Return a label for users, and the bytes of memory if the device has its own."""
        if self.device.type != "cuda":
            return self._device_name, None
        properties = torch.cuda.get_device_properties(self.device)
        return f"{properties.name} ({self._device_name})", properties.total_memory

    def copy_array(self, array: Array) -> Array:
        """Return a NumPy array or a tensor as a tensor on the device. It may share their memory."""
        return torch.asarray(array, device=self.device)

    def resize_pictures(
        self, sources: Sequence[PixelSource], *, for_encoder: bool, for_detector: bool
    ) -> ResizedBatch:
        """Decode `sources` once, and resize them to the input size of each requested model."""
        encoder_inputs: dict[int, Array] = {}
        detector_inputs: dict[int, Array] = {}
        sample_inputs: dict[int, Array] = {}
        min_side = DetrDetector.side if for_detector else self._encoder.side
        for indices, pixels in load_pixel_groups(sources, min_side, self.device):
            if for_encoder:
                side = self._tower.side
                is_bilinear = self._tower.resample == Image.Resampling.BILINEAR
                squares = resize_pixels(
                    pixels, side, side, "bilinear" if is_bilinear else "bicubic"
                )
                encoder_inputs.update(zip(indices, squares, strict=True))
                sample_size = get_sample_size(pixels.shape[3], pixels.shape[2])
                samples = squares
                if not is_bilinear or sample_size != (side, side):
                    samples = resize_pixels(pixels, *sample_size)
                sample_inputs.update(zip(indices, pad_samples(samples), strict=True))
            if for_detector:
                size = get_detr_input_size(pixels.shape[3], pixels.shape[2])
                detector_inputs.update(zip(indices, resize_pixels(pixels, *size), strict=True))
        return ResizedBatch(
            torch.stack(_sort_by_index(encoder_inputs)) if for_encoder else torch.empty(0),
            _sort_by_index(detector_inputs),
            torch.stack(_sort_by_index(sample_inputs)) if for_encoder else torch.empty(0),
        )

    def encode_pictures(self, batch: ResizedBatch) -> Encoding:
        """Return one `Encoding` with a batch axis, whose vectors stay on the device."""
        return self._tower.encode_batch(batch.encoder_pixels)

    def summarize_pixels(self, batch: ResizedBatch) -> tuple[list[bytes], list[str]]:
        """Return each picture's sketch, and each picture's dominant colour."""
        pixels = batch.encoder_pixels
        thumbnails = shrink_squares(pixels, SKETCH_LUMA_SIDE, Image.Resampling.LANCZOS)
        samples = shrink_squares(pixels, COLOUR_SAMPLE_SIDE, Image.Resampling.NEAREST)
        sketches = [create_sketch(Image.fromarray(thumbnail)) for thumbnail in to_numpy(thumbnails)]
        return sketches, find_dominant_colours(to_numpy(samples))

    def detect_objects(self, batch: ResizedBatch) -> list[Detections]:
        """Return each picture's detections. Pictures of one input shape run together."""
        indices_by_shape = defaultdict(list)
        for index, pixels in enumerate(batch.detector_pixels):
            indices_by_shape[pixels.shape].append(index)
        predictions: dict[int, Array] = {}
        for indices in indices_by_shape.values():
            while indices:
                # cuDNN plans each new input shape, so batch sizes are powers of two.
                size = min(_MAX_DETECTOR_BATCH_SIZE, 1 << len(indices).bit_length() - 1)
                pixels = torch.stack([batch.detector_pixels[index] for index in indices[:size]])
                results = self._detector.predict_queries(pixels)
                predictions.update(zip(indices[:size], results, strict=True))
                del indices[:size]
        return self._detector.select_detections(torch.stack(_sort_by_index(predictions)))

    @cached_property
    def _tower(self) -> PictureTower:
        """The encoder's picture tower. The first access loads it, and may download it."""
        if isinstance(self._encoder, TransformersEncoder):
            return self._encoder.load_towers(self._device_name)[0]
        return load_default_picture_tower(
            SiglipEncoder().cache.fetch_published_files(ignore_progress), self._device_name
        )

    @cached_property
    def _detector(self) -> TorchDetr:
        """DETR on the device. The first access may download its weights."""
        return TorchDetr(
            DetrDetector().cache.fetch_published_files(ignore_progress),
            self.device,
            get_dtype(self.device),
        )


def _sort_by_index(values_by_index: dict[int, Array]) -> list[Array]:
    """Return the values of `values_by_index`, in ascending order of their keys."""
    return [values_by_index[index] for index in sorted(values_by_index)]
