"""Measure how much two registered sketches differ, beyond what an edit of the tones explains."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from semblant.common.arrays import Floats, Mask
from semblant.duplicates.lucas_kanade import (
    create_overlap_mask,
    measure_scales,
    solve_least_squares,
    upsample_luma,
    warp_planes,
)
from semblant.media.sketch import SKETCH_LUMA_SIDE

_BLUR_SIGMA = 0.65  # in the source's pixels; interpolation is inexact in finer detail
_EDGE_MARGIN = 1.5  # pixels
_STRAIGHTENED_EDGE_MARGIN = 2.5  # the edge of a filled corner rings
_TONE_KNOTS = np.linspace(0, 255, 8, dtype=np.float32)
_PLANE_AXES = (1, 2)


Value = TypeVar("Value")


class EditErrors(NamedTuple, Generic[Value]):
    """The errors of predicting one sketch from another, in grey levels, for one or many pairs."""

    local_excess: Value  # the largest local error, as a multiple of its tolerance
    detail_error: Value
    detail: Value  # about what `detail_error` is if the details are unrelated
    chroma_error: Value


class SketchDifferences(NamedTuple):
    """How each copy differs from its source, where they overlap."""

    tone_changes: Floats  # the root mean square of the difference of the luma
    tone_shifts: Floats  # (pairs, 3): its mean in the shadows, the midtones and the highlights
    color_shifts: Floats  # (pairs, 3): the difference of the mean of Cb, Cr and the saturation
    # Of predicting the copy, and of predicting the source. Clipping and a conversion to greyscale
    # can be predicted in only one direction, which need not be that of the crop.
    errors: tuple[EditErrors[Floats], EditErrors[Floats]]


def measure_differences(
    source_planes: tuple[Floats, Floats],
    copy_planes: tuple[Floats, Floats],
    transforms: Floats,
    is_straightened: Mask,
) -> SketchDifferences:
    """Compare pairs of sketches under `transforms`. The planes are results of `unpack_sketches`."""
    identities = np.broadcast_to(np.eye(3, dtype=np.float32), transforms.shape)
    source_luma = warp_planes(upsample_luma(source_planes[0]), transforms)
    source = source_luma, _warp_chroma(source_planes[1], transforms)
    copy = copy_planes[0], _warp_chroma(copy_planes[1], identities)
    overlap = _Overlap(transforms, is_straightened)
    source_tones, copy_tones = overlap.blur_planes(np.stack([source[0], copy[0]]))
    tone_changes = overlap.measure_magnitude(copy_tones - source_tones)
    color_changes = [*(copy[1] - source[1]), np.hypot(*copy[1]) - np.hypot(*source[1])]
    tolerance = _create_tolerance(transforms, tone_changes)
    return SketchDifferences(
        tone_changes=tone_changes,
        tone_shifts=_measure_tone_shifts(source_tones, copy_tones, overlap),
        color_shifts=np.stack(list(map(overlap.measure_mean, color_changes)), axis=1),
        errors=(
            _measure_errors(*source, *copy, overlap, tolerance),
            _measure_errors(*copy, *source, overlap, tolerance),
        ),
    )


class _Tolerance(NamedTuple):
    """The local error that an edit explains, for each pair."""

    grey_levels: Floats
    contrast_share: Floats


class _Overlap:
    """The pixels of each copy that show its source, and a blur of only those."""

    def __init__(self, transforms: Floats, is_straightened: Mask):
        margins = np.where(is_straightened, _STRAIGHTENED_EDGE_MARGIN, _EDGE_MARGIN)
        self.mask = create_overlap_mask(transforms, margins)
        # A crop has finer detail than its source, so it needs a wider blur.
        sigmas = _BLUR_SIGMA / measure_scales(transforms)
        pixels = np.arange(SKETCH_LUMA_SIDE, dtype=np.float32)
        distances = abs(pixels[:, None] - pixels) / sigmas[..., None, None]
        self._row_blur, self._column_blur = (
            np.exp(-0.5 * distances.clip(0, 5) ** 2) * (distances < 5)
        ).swapaxes(0, 1)
        self._scale = self.mask / (self._row_blur @ self.mask @ self._column_blur + 1e-6)

    def blur_planes(self, planes: Floats) -> Floats:
        """Return `planes` (..., pairs, rows, columns) blurred, and zero outside the overlap."""
        blurred: Floats = self._row_blur @ (planes * self.mask) @ self._column_blur * self._scale
        return blurred

    def average_locally(self, planes: Floats) -> Floats:
        """Return the mean of `planes` around each pixel of the overlap."""
        return self.blur_planes(self.blur_planes(planes))

    def measure_mean(self, planes: Floats, weights: Floats | Mask | float = 1) -> Floats:
        """Return the weighted mean of each plane within the overlap."""
        mask = self.mask * weights
        means: Floats = (planes * mask).sum(axis=_PLANE_AXES) / mask.sum(axis=_PLANE_AXES).clip(1)
        return means

    def measure_magnitude(self, planes: Floats) -> Floats:
        """Return the root mean square of each plane within the overlap."""
        return np.sqrt(self.measure_mean(planes**2))

    def subtract_line_means(self, planes: Floats) -> Floats:
        """Subtract the means of columns and rows, which different pages of one layout share."""
        for axis in _PLANE_AXES:
            pixel_counts = self.mask.sum(axis=axis, keepdims=True).clip(1)
            planes = (planes - planes.sum(axis=axis, keepdims=True) / pixel_counts) * self.mask
        return planes


def _create_tolerance(transforms: Floats, tone_changes: Floats) -> _Tolerance:
    """Return tolerances that grow with the edit, so that a moved object fails a slight one.

    A tone curve acts on detail that a sketch has averaged, and interpolation is inexact.
    """
    # The distance by which a transform moves a corner, apart from flips and right angles.
    displacements = abs(transforms - np.rint(transforms))[:, :2].max(axis=(1, 2))
    interpolation_shares = 0.35 * (displacements / 0.02).clip(0, 1)
    tone_changes = tone_changes.clip(0, 60)
    return _Tolerance(
        grey_levels=(2 + 0.1 * tone_changes)[:, None, None],
        contrast_share=(0.45 + interpolation_shares + 0.012 * tone_changes)[:, None, None],
    )


def _measure_tone_shifts(source_tones: Floats, copy_tones: Floats, overlap: _Overlap) -> Floats:
    """Return the mean difference of the darker, the middle and the lighter pixels: (pairs, 3)."""
    tones = source_tones + copy_tones
    tones -= overlap.measure_mean(tones)[:, None, None]
    limits = 0.5 * overlap.measure_magnitude(tones)[:, None, None]
    differences = copy_tones - source_tones
    masks = tones < -limits, abs(tones) <= limits, tones > limits
    return np.stack([overlap.measure_mean(differences, mask) for mask in masks], axis=1)


def _measure_errors(
    luma: Floats,
    chroma: Floats,
    edited_luma: Floats,
    edited_chroma: Floats,
    overlap: _Overlap,
    tolerance: _Tolerance,
) -> EditErrors[Floats]:
    """Predict the edited planes from `luma` and `chroma`, and measure the errors."""
    target = overlap.blur_planes(edited_luma)
    terms = overlap.blur_planes(_create_tone_terms(luma, chroma))
    error = target - _fit_planes(terms, target)
    detail = target - overlap.average_locally(target)
    detail_error = error - overlap.average_locally(error)
    # The largest local error counts, not the mean: one object that moved makes it another shot.
    local_error = np.sqrt(overlap.average_locally(error**2))
    local_contrast = np.sqrt(overlap.average_locally(detail**2))
    max_local_error = tolerance.grey_levels + tolerance.contrast_share * local_contrast
    return EditErrors(
        local_excess=(local_error / max_local_error).max(axis=_PLANE_AXES),
        detail_error=overlap.measure_magnitude(overlap.subtract_line_means(detail_error)),
        detail=overlap.measure_magnitude(overlap.subtract_line_means(detail)),
        chroma_error=_measure_chroma_error(luma, chroma, edited_chroma, overlap),
    )


def _create_tone_terms(luma: Floats, chroma: Floats) -> Floats:
    """Return planes (terms, pairs, rows, columns) whose sum can model an edited `luma`.

    They form a piecewise linear curve. The chroma takes part because each channel is clipped
    alone, and because formulas for greyscale weight the channels differently.
    """
    distances = abs(luma - _TONE_KNOTS[:, None, None, None]) / _TONE_KNOTS[1]
    chroma_terms = np.concatenate([chroma, np.hypot(*chroma)[None]]) / 64
    return np.concatenate([(1 - distances).clip(0), chroma_terms, chroma_terms * (luma / 128 - 1)])


def _measure_chroma_error(
    luma: Floats, chroma: Floats, edited_chroma: Floats, overlap: _Overlap
) -> Floats:
    """Return the error that remains after a change of the saturation and a tint.

    It is large if an object has another colour.
    """
    tints = np.stack([np.ones_like(luma), luma / 128, (luma / 128) ** 2]) * overlap.mask
    hues, edited_hues = (
        np.stack([plane - _fit_planes(tints, plane) for plane in planes * overlap.mask])
        for planes in (chroma, edited_chroma)
    )
    gains = (hues * edited_hues).sum(axis=(0, 2, 3)) / (np.square(hues).sum(axis=(0, 2, 3)) + 1)
    errors = edited_hues - gains.clip(0, 3)[:, None, None] * hues
    return overlap.measure_magnitude(np.hypot(*errors))


def _fit_planes(terms: Floats, targets: Floats) -> Floats:
    """Return the weighted sums of `terms` (terms, pairs, rows, columns) nearest to `targets`."""
    rows = terms.reshape(*terms.shape[:2], SKETCH_LUMA_SIDE**2).swapaxes(0, 1)
    target_rows = targets.reshape(-1, 1, SKETCH_LUMA_SIDE**2)
    return (solve_least_squares(rows, target_rows, damping=1e-3) @ rows).reshape(targets.shape)


def _warp_chroma(chroma: Floats, transforms: Floats) -> Floats:
    """Return `chroma` at the luma's pixels, with grey at zero: (channels, pairs, rows, columns)."""
    return np.stack([warp_planes(planes - 128, transforms) for planes in chroma.swapaxes(0, 1)])
