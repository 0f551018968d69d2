"""Segment the object in a box: patch features locate it, and a graph cut outlines it."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.Image import Resampling
from scipy import ndimage
from scipy.special import expit

from semblant.common.arrays import Floats, Mask, compute_pairwise_iou, resize_mask
from semblant.datatypes.box import Box
from semblant.detections import Detections
from semblant.vision.encoder import Encoder
from semblant.vision.graph_cut import compute_contrast_edges, compute_minimum_cut

_BOX_CELL_COUNT = 60  # along each axis of the box, whatever its size
_MAX_MARGIN_CELL_COUNT = 12  # of context on each side, where the picture has it
_MAX_OVERSAMPLING_FACTOR = 4  # pixels read along each axis, for one input pixel of the encoder
_MAX_SMOOTHED_SIDE_PIXELS = 1024  # a larger mask repeats pixels, which is far cheaper

_BLUR_SIGMA_PATCHES = 0.5
_AFFINITY_SHARPNESS = 8.0  # the affinity of two patches is exp(this * cosine)
_OUTSIDE_PATCH_WEIGHT = 3.0  # a patch in the box has the weight 1, because its label is uncertain
_PROPAGATION_ITERATION_COUNT = 3

_CENTER_PRIOR_LOG_ODDS = 2.0  # falls to 0 at the middle of each side of the box
_INSIDE_BIAS_LOG_ODDS = 1.0  # offsets the cut's bias towards a short outline
_CONFIDENT_LOG_ODDS = 2.0
_OUTSIDE_LOG_ODDS = -1000.0

_TIGHTNESS = 0.5  # the fraction of its deficit from _CONFIDENT_LOG_ODDS that a row or column gains
_EDGE_COST = 6.0
_CHANNEL_WEIGHTS = np.array([1, 2, 2], np.float32)  # Y, Cb, Cr: shading changes Y within an object


class _Span(NamedTuple):
    """The box and its context along one axis, divided into cells."""

    start: float  # in pixels
    stop: float
    cell_count: int
    box_cells: slice

    @classmethod
    def from_box_edges(cls, box_start: int, box_stop: int, image_size: int) -> "_Span":
        """Return the span of a box with margins that stay within `image_size` pixels."""
        box_size = box_stop - box_start
        start_margin, stop_margin = (
            min(_MAX_MARGIN_CELL_COUNT, gap * _BOX_CELL_COUNT // box_size)
            for gap in (box_start, image_size - box_stop)
        )
        return cls(
            box_start - start_margin * box_size / _BOX_CELL_COUNT,
            box_stop + stop_margin * box_size / _BOX_CELL_COUNT,
            start_margin + _BOX_CELL_COUNT + stop_margin,
            slice(start_margin, start_margin + _BOX_CELL_COUNT),
        )

    def locate_patches(self, patch_count: int) -> tuple[Floats, Floats]:
        """Divide the span into patches, and return two values for each.

        These are its fraction inside the box, and its center, where the box spans -1 to 1.
        """
        span_borders = np.linspace(0, self.cell_count, patch_count + 1, dtype=np.float32)
        borders = span_borders - self.box_cells.start
        inside_fractions = np.diff(borders.clip(0, _BOX_CELL_COUNT)) / np.diff(borders)
        return inside_fractions, (borders[:-1] + borders[1:]) / _BOX_CELL_COUNT - 1


def compute_object_mask(
    image: Image.Image, box: Box, detections: Detections, encoder: Encoder, *, bulk: bool = False
) -> Mask:
    """Return the mask of the object in `box`, with the size of `box`.

    If `detections` has masks, use that of the best overlapping detection, and else a graph cut. A
    graph cut runs `encoder`, on one core if `bulk`.
    """
    if detections.masks is None:
        return compute_graph_cut_mask(image, box, encoder, bulk=bulk)
    relative_box = np.divide([box], image.size * 2, dtype=np.float32)
    best_index = compute_pairwise_iou(relative_box, detections.boxes)[0].argmax()
    return _resize_smoothly(
        detections.masks[best_index], box.right - box.left, box.bottom - box.top
    )


def compute_graph_cut_mask(
    image: Image.Image, box: Box, encoder: Encoder, *, bulk: bool = False
) -> Mask:
    """Return which pixels of `box` in the RGB `image` belong to its object; at least one does."""
    x_span = _Span.from_box_edges(box.left, box.right, image.width)
    y_span = _Span.from_box_edges(box.top, box.bottom, image.height)
    box_cells = y_span.box_cells, x_span.box_cells
    grid_size = x_span.cell_count, y_span.cell_count
    crop = _crop_to_square(image, x_span, y_span, max(encoder.side, *grid_size))

    patch_log_odds = _propagate_labels(encoder.encode_patches(crop, bulk=bulk), x_span, y_span)
    log_odds = np.asarray(Image.fromarray(patch_log_odds).resize(grid_size, Resampling.BICUBIC))
    gains = np.full_like(log_odds, _OUTSIDE_LOG_ODDS)
    gains[box_cells] = _apply_tightness_prior(log_odds[box_cells] + _INSIDE_BIAS_LOG_ODDS)
    colours = np.asarray(crop.resize(grid_size, Resampling.BOX).convert("YCbCr")) * _CHANNEL_WEIGHTS
    cell_mask = compute_minimum_cut(gains, compute_contrast_edges(colours, _EDGE_COST))[box_cells]

    return _resize_smoothly(cell_mask, box.right - box.left, box.bottom - box.top)


def _crop_to_square(image: Image.Image, x_span: _Span, y_span: _Span, side: int) -> Image.Image:
    """Return the area of `image` within the two spans, resized to a square of `side` pixels."""
    area = x_span.start, y_span.start, x_span.stop, y_span.stop
    max_side = side * _MAX_OVERSAMPLING_FACTOR
    if max(x_span.stop - x_span.start, y_span.stop - y_span.start) > max_side:
        # Any other filter reads every pixel of the area, however many there are.
        oversampled = image.resize((max_side, max_side), Resampling.NEAREST, area)
        return oversampled.reduce(_MAX_OVERSAMPLING_FACTOR)
    return image.resize((side, side), Resampling.BILINEAR, area)


def _propagate_labels(features: Floats, x_span: _Span, y_span: _Span) -> Floats:
    """Return the log odds (rows, columns) that each patch of `features` is part of the object.

    Patches start with labels from their position, and propagate them to similar patches.
    """
    row_count, column_count, _ = features.shape
    row_fractions, y = y_span.locate_patches(row_count)
    column_fractions, x = x_span.locate_patches(column_count)
    inside_fractions = np.outer(row_fractions, column_fractions).ravel()
    prior = _CENTER_PRIOR_LOG_ODDS * (1 - np.add.outer(y**2, x**2).ravel())
    background_weights = inside_fractions + _OUTSIDE_PATCH_WEIGHT * (1 - inside_fractions)
    affinities = np.exp(_AFFINITY_SHARPNESS * _compute_patch_cosines(features))
    np.fill_diagonal(affinities, 0)  # a patch's affinity to itself would dominate
    log_odds = np.zeros_like(prior)
    for _ in range(_PROPAGATION_ITERATION_COUNT):
        probabilities = inside_fractions * expit(prior + log_odds)
        object_support = affinities @ probabilities
        background_support = affinities @ ((1 - probabilities) * background_weights)
        log_odds = np.log1p(object_support) - np.log1p(background_support)
    return np.asarray(log_odds, np.float32).reshape(row_count, column_count)


def _compute_patch_cosines(features: Floats) -> Floats:
    """Return the cosines (patches, patches) between the mean-centered `features`.

    The features are blurred first, because that of a single patch is noisy.
    """
    centered = features - features.mean(axis=(0, 1))
    blurred = ndimage.gaussian_filter(centered, _BLUR_SIGMA_PATCHES, axes=(0, 1))
    vectors = blurred.reshape(-1, features.shape[-1])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-3  # all patches may be equal
    cosines: Floats = vectors @ vectors.T
    return cosines


def _apply_tightness_prior(log_odds: Floats) -> Floats:
    """Return `log_odds`, raised in each row and column that has no confident cell.

    A box fits its object tightly, so the object occupies part of every row and column.
    """
    row_deficits = np.maximum(_CONFIDENT_LOG_ODDS - log_odds.max(axis=1, keepdims=True), 0)
    column_deficits = np.maximum(_CONFIDENT_LOG_ODDS - log_odds.max(axis=0, keepdims=True), 0)
    raised: Floats = log_odds + _TIGHTNESS * (row_deficits + column_deficits)
    return raised


def _resize_smoothly(cell_mask: Mask, width: int, height: int) -> Mask:
    """Return `cell_mask` resized with a smooth outline. An empty result becomes all True."""
    smoothed_size = min(width, _MAX_SMOOTHED_SIDE_PIXELS), min(height, _MAX_SMOOTHED_SIDE_PIXELS)
    grey_image = Image.fromarray(cell_mask).convert("L").resize(smoothed_size, Resampling.BILINEAR)
    mask = np.asarray(grey_image) > 127
    return resize_mask(mask if mask.any() else ~mask, width, height)
