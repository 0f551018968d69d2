"""Outlines from label files, rasterized on demand. Invalid data raises ValueError."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.datatypes.box import Box

BoxEdges = tuple[float, float, float, float]  # left, top, right, bottom
FrameSize = tuple[float, float]  # width, height

_MAX_RELATIVE_COORDINATE = 1e100  # in picture sides; larger values could overflow in products


class Outline(Protocol):
    """The shape of an annotated region."""

    def rasterize_mask(self, frame: FrameSize, width: int, height: int) -> Mask:
        """Return a mask of the full picture, of shape (`height`, `width`).

        `frame` is the picture's size in the units of the outline's coordinates.
        """


class Polygons(NamedTuple):
    """An outline that is the union of polygons."""

    rings: Sequence[Sequence[float]]  # each polygon's vertices, as x, y, x, y, ...

    def rasterize_mask(self, frame: FrameSize, width: int, height: int) -> Mask:
        """Return the mask of the pixels whose centers are inside a polygon.

        Pillow is not used, because it includes the border, which enlarges small shapes.
        """
        mask = np.zeros((height, width), bool)
        for ring in self.rings:
            if len(ring) % 2 or not np.isfinite(coordinates := np.array(ring, float)).all():
                raise ValueError("a polygon must be pairs of numbers")
            points = coordinates.reshape(-1, 2)
            if (abs(points) / _MAX_RELATIVE_COORDINATE > frame).any():
                raise ValueError("a polygon has a point far outside the picture")
            x, y = (points / frame * (width, height) - 0.5).T
            x_next, y_next = np.roll(x, -1), np.roll(y, -1)
            scanlines = np.arange(height)[:, None]
            row, edge = np.nonzero((y <= scanlines) != (y_next <= scanlines))
            edge_fraction = (row - y[edge]) / (y_next - y)[edge]
            column = (
                np.ceil(x[edge] + edge_fraction * (x_next - x)[edge]).clip(0, width).astype(int)
            )
            crossings = np.zeros((height, width + 1), bool)
            np.logical_xor.at(crossings, (row, column), True)
            mask |= np.logical_xor.accumulate(crossings, axis=1)[:, :width]
        return mask


class RunLengthMask(NamedTuple):
    """COCO's run-length encoding: column-major runs, alternately outside and inside the region."""

    counts: Sequence[int] | str
    size: Sequence[int]  # height, width

    def rasterize_mask(self, frame: FrameSize, width: int, height: int) -> Mask:
        """Return the mask, resampled to (`height`, `width`) by nearest neighbor."""
        run_lengths = (
            list(_decode_run_lengths(self.counts)) if isinstance(self.counts, str) else self.counts
        )
        counts = np.array(run_lengths, np.int64)
        row_count, column_count = map(int, self.size)
        if counts.sum() != row_count * column_count or (counts < 0).any():
            raise ValueError(f"its runs do not add up to {column_count}x{row_count} pixels")
        source_columns = _get_nearest_indices(column_count, width)
        source_rows = _get_nearest_indices(row_count, height)
        pixel_offsets = source_columns * row_count + source_rows[:, None]
        mask: Mask = np.searchsorted(counts.cumsum(), pixel_offsets, side="right") % 2 == 1
        return mask


class MatlabMask(NamedTuple):
    """SAIAPR's mask format: a MATLAB file with a matrix that is 0 inside the region."""

    path: Path

    def rasterize_mask(self, frame: FrameSize, width: int, height: int) -> Mask:
        """Load the mask, and resample it to (`height`, `width`) by nearest neighbor."""
        from scipy.io import loadmat

        try:
            inside = loadmat(self.path)["segimg_t"] == 0
            row_count, column_count = inside.shape
            source_rows = _get_nearest_indices(row_count, height)
            source_columns = _get_nearest_indices(column_count, width)
            mask: Mask = inside[source_rows[:, None], source_columns]
        except Exception as error:  # SciPy fails in many ways on a corrupt file
            raise ValueError(f"{self.path} holds no readable matrix named segimg_t") from error
        return mask


def rasterize_box(edges: BoxEdges, frame: FrameSize, width: int, height: int) -> Mask:
    """Return the (`height`, `width`) mask of `edges`, which are in the units of `frame`."""
    fractions = (np.array(edges) / (*frame, *frame)).clip(0, 1)
    box = Box.from_fractions(fractions.tolist(), width, height)
    mask = np.zeros((height, width), bool)
    mask[box.top : box.bottom, box.left : box.right] = True
    return mask


def compute_polygon_bounds(coordinates: Sequence[float]) -> BoxEdges:
    """Return the bounding box of `coordinates`, which are x, y, x, y, ..."""
    x_values, y_values = coordinates[::2], coordinates[1::2]
    return min(x_values), min(y_values), max(x_values), max(y_values)


def _get_nearest_indices(source_length: int, target_length: int) -> Ids:
    """Return the nearest source index for each pixel of an axis resampled to `target_length`."""
    return ((np.arange(target_length) + 0.5) * source_length / target_length).astype(np.int64)


def _decode_run_lengths(text: str) -> Iterator[int]:
    """Yield the run lengths in COCO's compressed string `text`.

    Each is a signed number, with five bits in each character. From the fourth on, it is the
    difference from the run two positions earlier.
    """
    value = shift = run_count = previous = second_previous = 0
    for character in text:
        continuation, digit = divmod(ord(character) - ord("0"), 32)
        if continuation not in (0, 1) or shift > 60:
            raise ValueError(f"its compressed runs are corrupt at {character!r}")
        value += digit << shift
        shift += 5
        if not continuation:
            value -= (digit >= 16) << shift
            second_previous, previous = previous, value + (second_previous if run_count > 2 else 0)
            yield previous
            value = shift = 0
            run_count += 1
