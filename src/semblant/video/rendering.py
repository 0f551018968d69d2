"""Convert a decoded frame to upright, progressive sRGB with square pixels."""

import struct
from fractions import Fraction
from functools import lru_cache

import av
import numpy as np
from av.filter import Graph
from av.sidedata.sidedata import Type as SideDataType
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image, ImageFilter

from semblant.media.colour import ColourCodePoints, convert_to_srgb, needs_conversion

_UNSPECIFIED_MATRIX = 2  # of ITU-T H.273
_MAX_STANDARD_DEFINITION_SIZE = (1279, 576)
_MAX_PIXEL_ASPECT_RATIO = 4
_LOOKUP_TABLE_SIDE = 52  # every fifth 8-bit value
# By the signs of the display matrix's entries a, b, c and d.
_TRANSPOSE_BY_MATRIX: dict[tuple[int, ...], Image.Transpose] = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
}


class FrameRenderer:
    """Renders all frames of `stream` with the geometry and colour space of its `first_frame`.

    `width` and `height` are the displayed size. Rendering has two steps, so that frames that are
    discarded cost only the first.
    """

    def __init__(self, stream: av.VideoStream, first_frame: av.VideoFrame) -> None:
        pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
        if not 1 / _MAX_PIXEL_ASPECT_RATIO <= pixel_aspect_ratio <= _MAX_PIXEL_ASPECT_RATIO:
            pixel_aspect_ratio = 1
        self._size = (max(1, round(first_frame.width * pixel_aspect_ratio)), first_frame.height)
        matrix_signs = _read_matrix_signs(first_frame)
        self._transpose = _TRANSPOSE_BY_MATRIX.get(matrix_signs)
        swaps_axes = self._transpose is not None and matrix_signs[0] == 0
        self.width, self.height = self._size[::-1] if swaps_axes else self._size
        self._code_points = ColourCodePoints(first_frame.color_primaries, first_frame.color_trc)
        self._reformatter = VideoReformatter()

    def scale_frame(self, frame: av.VideoFrame, min_side: float) -> Image.Image:
        """Return `frame` in its own RGB space and orientation, with a shorter side of `min_side`.

        It is never enlarged.
        """
        scale = min(1, min_side / min(self._size))
        width, height = (max(1, round(side * scale)) for side in self._size)
        matrix = _guess_matrix(frame) if frame.colorspace == _UNSPECIFIED_MATRIX else None
        if frame.interlaced_frame:
            frame = _extract_top_field(frame)
        scaled = self._reformatter.reformat(
            frame,
            width,
            height,
            "rgb24",
            src_colorspace=matrix,
            dst_color_range=ColorRange.JPEG,
            interpolation="BICUBIC",
            threads=1,
        )
        return scaled.to_image()

    def finish_image(self, image: Image.Image) -> Image.Image:
        """Return an `image` from `scale_frame` upright and in sRGB. HDR is tone-mapped."""
        if needs_conversion(self._code_points):
            image = image.filter(_create_lookup_table(self._code_points))
        return image if self._transpose is None else image.transpose(self._transpose)


def _read_matrix_signs(frame: av.VideoFrame) -> tuple[int, ...]:
    """Return the signs of the display matrix's a, b, c and d, rounded to a right angle."""
    side_data = frame.side_data.get(SideDataType.DISPLAYMATRIX)
    if side_data is None:
        return (1, 0, 0, 1)
    a, b, _, c, d = struct.unpack_from("=5i", bytes(side_data))
    entries = (a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)
    return tuple(np.sign(entries).tolist())


def _guess_matrix(frame: av.VideoFrame) -> Colorspace:
    """Return the YCbCr matrix that players assume for a `frame` that declares none."""
    max_width, max_height = _MAX_STANDARD_DEFINITION_SIZE
    is_high_definition = frame.width > max_width or frame.height > max_height
    return Colorspace.ITU709 if is_high_definition else Colorspace.ITU601


def _extract_top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """Return every second row of `frame`. Its two fields were captured at different times."""
    graph = Graph()
    graph.link_nodes(
        graph.add_buffer(
            width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
        ),
        graph.add("field", "top"),
        graph.add("buffersink"),
    ).configure()
    graph.vpush(frame)
    return graph.vpull()


@lru_cache(maxsize=4)
def _create_lookup_table(code_points: ColourCodePoints) -> ImageFilter.Color3DLUT:
    """Tabulate `convert_to_srgb`, which is too slow to run on each frame of a transcoded video."""
    values = np.linspace(0, 255, _LOOKUP_TABLE_SIDE).astype(np.uint8)
    blue, green, red = np.meshgrid(values, values, values, indexing="ij")
    grid = np.stack([red, green, blue], axis=-1).reshape(-1, _LOOKUP_TABLE_SIDE, 3)
    converted = np.asarray(convert_to_srgb(Image.fromarray(grid), None, code_points))
    return ImageFilter.Color3DLUT(_LOOKUP_TABLE_SIDE, converted.ravel().astype(np.float32) / 255)
