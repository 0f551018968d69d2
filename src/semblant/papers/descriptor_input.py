"""Provide the input of descriptors: a picture's pixels, region masks and object mask."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from semblant.common.arrays import Floats, Mask, compute_box_areas, resize_mask
from semblant.datatypes.box import Box
from semblant.datatypes.predictions import PRESENCE_THRESHOLD, ConceptPrediction
from semblant.detections import Detections
from semblant.papers.features.raster import RASTER_SIDE_PIXELS, Raster
from semblant.vision.encoder import Encoder

# A graph cut costs one encoder pass, so only the largest objects get one. Others fill their box.
_MAX_GRAPH_CUT_COUNT = 3
_MIN_GRAPH_CUT_AREA = 0.02  # as a fraction of the picture


class ModelOutputs(NamedTuple):
    """Hold the encoder's, tagger's and detector's outputs for one picture."""

    region_masks: Mask | None  # at any resolution; if None, `region_boxes` are used instead
    region_boxes: Floats
    picture_size: tuple[int, int]  # the (width, height) that the boxes of `predictions` refer to
    predictions: Sequence[ConceptPrediction]
    detections: Detections | None


class DescriptorInput:
    """Provide a picture's `raster`, and masks of the same size.

    Set `bulk` when many threads process pictures concurrently, to limit each to one core.
    """

    def __init__(
        self, image: Image.Image, model_outputs: ModelOutputs, encoder: Encoder, *, bulk: bool
    ) -> None:
        self._image = image
        self._model_outputs = model_outputs
        self._encoder = encoder
        self._bulk = bulk
        self.raster = Raster(image)

    def compute_region_masks(self) -> Mask:
        """Return one mask per encoder region, as (regions, rows, columns). Some may be empty."""
        region_masks = self._model_outputs.region_masks
        if region_masks is not None:
            return resize_mask(region_masks, RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS)
        return np.stack([_rasterize_box(box) for box in self._model_outputs.region_boxes])

    def compute_object_mask(self) -> Mask:
        """Return the union of the masks of all detected objects, as (rows, columns).

        If the detector gives no masks, the largest objects get a graph cut, which runs the encoder,
        and the others fill their box.
        """
        from semblant.vision.masks import compute_object_mask

        outputs = self._model_outputs
        detections = outputs.detections
        object_boxes = [
            prediction.box
            for prediction in outputs.predictions
            if prediction.source == "detected" and prediction.confidence >= PRESENCE_THRESHOLD
        ]
        boxes = np.divide(
            np.reshape(object_boxes, (-1, 4)), outputs.picture_size * 2, dtype=np.float32
        )
        union_mask = np.zeros((RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS), bool)
        for rank, box in enumerate(boxes[np.argsort(-compute_box_areas(boxes), kind="stable")]):
            assert detections
            mask = None
            if detections.masks is not None or (
                rank < _MAX_GRAPH_CUT_COUNT and compute_box_areas(box) >= _MIN_GRAPH_CUT_AREA
            ):
                pixel_box = Box.from_fractions(box.tolist(), *self._image.size)
                mask = compute_object_mask(
                    self._image, pixel_box, detections, self._encoder, bulk=self._bulk
                )
            union_mask |= _rasterize_box(box, mask)
        return union_mask


def _rasterize_box(fractional_box: Floats, box_mask: Mask | None = None) -> Mask:
    """Return a raster-sized mask with `fractional_box` filled, or `box_mask` resized into it."""
    left, top, right, bottom = Box.from_fractions(
        fractional_box.tolist(), RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS
    )
    raster_mask = np.zeros((RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS), bool)
    if box_mask is None:
        raster_mask[top:bottom, left:right] = True
    else:
        raster_mask[top:bottom, left:right] = resize_mask(box_mask, right - left, bottom - top)
    return raster_mask
