"""Decode any picture source to upright sRGB, at no more resolution than the caller needs."""

import errno
import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from PIL import ExifTags, Image

from semblant.datatypes.box import Box
from semblant.datatypes.metadata import Metadata
from semblant.errors import InputError, PictureError, SemblantError
from semblant.media import colour
from semblant.media.bit_depth import expand_unscaled_colour, has_16_bit_colour
from semblant.media.formats import open_picture
from semblant.media.metadata_reader import read_image_metadata
from semblant.media.pixel_budget import PixelBudgetReserver, reserve_pixel_budget
from semblant.media.raw import FULL_SIZE_INFO_KEY, IS_RAW_INFO_KEY, demosaic_raw

PictureSource = Path | bytes | Image.Image

_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_AXIS_SWAPPING_ORIENTATIONS = (5, 6, 7, 8)
_X_MIRRORING_ORIENTATIONS = (2, 3, 6, 7)  # of the upright picture's axis
_Y_MIRRORING_ORIENTATIONS = (3, 4, 7, 8)
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_MAX_FRAMES_TRIED = 50
_HEADER_BYTES = 1 << 16
_MIN_FULL_SIZE_PREVIEW_RATIO = 0.95  # a camera's full-size preview omits the sensor's margins
_DEMOSAICING_MEMORY_FACTOR = 4  # times the memory of the result


@dataclass(frozen=True)
class DecodedPicture:
    """The pixels of a picture, with its original size and its metadata."""

    image: Image.Image  # upright RGB, possibly downscaled
    width: int  # of the upright original
    height: int
    metadata: Metadata


def decode_picture(source: PictureSource, min_side: int, box: Box | None = None) -> DecodedPicture:
    """Decode `source` in this process, cropped to `box` if given.

    The result may be downscaled, but not below `min_side` pixels per axis. `box` is in pixels of
    the upright original. Raises PictureError if the content cannot be decoded.
    """
    if isinstance(source, Image.Image):
        with translate_decoder_errors():
            source.load()
            if not source.width or not source.height:
                raise PictureError("it has no pixels")
            nclx_profile = source.info.get("nclx_profile") or {}
            code_points = colour.ColourCodePoints(
                nclx_profile.get("color_primaries", 1),
                nclx_profile.get("transfer_characteristics", 1),
            )
            return _render_picture(
                source, min_side, box, code_points, reserve_pixel_budget, can_modify_image=False
            )
    with open_source_stream(source) as stream:
        return decode_stream(stream, getattr(source, "name", ""), min_side, box)


def open_source_stream(source: Path | bytes) -> io.BytesIO | io.BufferedReader:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def decode_stream(
    stream: BinaryIO,
    file_name: str,
    min_side: int,
    box: Box | None = None,
    reserve_pixels: PixelBudgetReserver = reserve_pixel_budget,
    *,
    can_demosaic: bool = False,
) -> DecodedPicture:
    """Decode an open file as `decode_picture` does.

    The pixels are loaded inside the context `reserve_pixels(pixel_count)`. With `can_demosaic`, a
    RAW file whose preview is too small for `min_side` is demosaiced, and has no metadata. Raises
    PictureError for invalid content, and OSError if reading fails or memory runs out.
    """
    with translate_decoder_errors():
        stream.seek(0)
        header = stream.read(_HEADER_BYTES)
        image = open_picture(stream, file_name)
        if can_demosaic and _is_small_raw_preview(image, min_side, box):
            return _render_sensor_data(stream, image, min_side, box, reserve_pixels)
        # Supply the end marker of a truncated JPEG. Pillow's LOAD_TRUNCATED_IMAGES would affect
        # every format in the whole process.
        eof_chunks = [b"", b"\xff\xd9"]
        if image.format in ("JPEG", "MPO"):
            read = image.fp.read  # type: ignore[attr-defined]
            image.load_read = lambda size: read(size) or eof_chunks.pop()  # type: ignore[attr-defined]
        code_points = None
        if image.format in ("AVIF", "HEIF"):
            code_points = colour.find_colour_code_points(header)
        reopen = partial(open_picture, stream, file_name) if has_16_bit_colour(image) else None
        picture = _render_picture(
            image, min_side, box, code_points, reserve_pixels, can_modify_image=True, reopen=reopen
        )
        is_truncated = len(eof_chunks) == 1
        if is_truncated and _is_lower_half_missing(image):
            raise PictureError("truncated: more than half of the picture is missing")
        return picture


def read_file_orientation(path: Path) -> int:
    """Return the EXIF orientation of `path` from its header, or 1 if it cannot be read."""
    with suppress(PictureError, OSError), translate_decoder_errors(), path.open("rb") as stream:
        return get_orientation(open_picture(stream, path.name))
    return 1


def _is_small_raw_preview(image: Image.Image, min_side: int, box: Box | None) -> bool:
    """Return whether `image` is a RAW file's preview, and only the sensor can give `min_side`."""
    if not image.info.get(IS_RAW_INFO_KEY):
        return False
    full_size = image.info[FULL_SIZE_INFO_KEY]
    full_side = _MIN_FULL_SIZE_PREVIEW_RATIO * min(full_size)
    return bool(min(image.size) < min(scale_side_for_box(min_side, full_size, box), full_side))


def _render_sensor_data(
    stream: BinaryIO,
    preview: Image.Image,
    min_side: int,
    box: Box | None,
    reserve_pixels: PixelBudgetReserver,
) -> DecodedPicture:
    """Render the RAW file in `stream` from its sensor data, or if that fails, from `preview`."""
    width, height = _orient_size(preview.info[FULL_SIZE_INFO_KEY], get_orientation(preview))
    with reserve_pixels(_DEMOSAICING_MEMORY_FACTOR * width * height):
        try:
            image = demosaic_raw(stream, (width, height))
        except PictureError:  # LibRaw lacks some cameras' compression
            image = preview
        return _render_picture(
            image, min_side, box, None, lambda _: nullcontext(), can_modify_image=True
        )


def _render_picture(
    image: Image.Image,
    min_side: int,
    box: Box | None,
    code_points: colour.ColourCodePoints | None,
    reserve_pixels: PixelBudgetReserver,
    *,
    can_modify_image: bool,
    reopen: Callable[[], Image.Image] | None = None,
) -> DecodedPicture:
    """Load `image`, downscale it toward `min_side`, convert it to upright sRGB, and crop to `box`.

    `can_modify_image` allows draft mode and seeking past an animation's single-colour frames.
    `reopen` opens the same file again, and is passed only if `image` has 16-bit colour.
    """
    full_size = image.info.get(FULL_SIZE_INFO_KEY, image.size)
    min_side = scale_side_for_box(min_side, full_size, box)
    if can_modify_image:
        # A JPEG drafted at exactly `min_side` ranks slightly worse. A HEIC's only draft is its
        # thumbnail.
        draft_side = min_side if image.format == "HEIF" else min_side * 3 // 2
        image.draft(None, (draft_side, draft_side))
    bytes_per_pixel = getattr(image, "bytes_per_pixel", 4)
    rgba_pixel_count = image.width * image.height * bytes_per_pixel // 4
    with reserve_pixels(rgba_pixel_count):
        image.load()
        orientation = get_orientation(image)  # after `load`: a PNG may store it after its pixels
        metadata = read_image_metadata(image)
        if reopen:
            expand_unscaled_colour(image, reopen)
        frame_count = 1
        if can_modify_image and image.format in _ANIMATED_FORMATS:
            frame_count = getattr(image, "n_frames", 1)
        width, height = _orient_size(full_size, orientation)
        stored_box = None
        if box and frame_count == 1 and _get_reduction_factor(image, min_side) == 1:
            # Cropping first gives the same pixels, without further copies of the whole picture.
            upright_size = _orient_size(image.size, orientation)
            scaled_box = _scale_box(box, (width, height), upright_size)
            stored_box = _convert_to_stored_box(scaled_box, upright_size, orientation)
        reduced = _reduce_to_srgb(image, min_side, code_points, stored_box)
        for frame_index in range(1, min(frame_count, _MAX_FRAMES_TRIED)):
            if not reduced.getcolors(1):  # the frame has more than one colour
                break
            image.seek(frame_index)
            reduced = _reduce_to_srgb(image, min_side, code_points)
    if orientation in _TRANSPOSE_BY_ORIENTATION:
        reduced = reduced.transpose(_TRANSPOSE_BY_ORIENTATION[orientation])
    if box and not stored_box:
        reduced = crop_to_box(reduced, box, width, height)
    return DecodedPicture(reduced, width, height, metadata)


def _orient_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    """Return the stored `size` after the EXIF `orientation` is applied."""
    return size[::-1] if orientation in _AXIS_SWAPPING_ORIENTATIONS else size


def _convert_to_stored_box(box: Box, upright_size: tuple[int, int], orientation: int) -> Box:
    """Return the position of the upright picture's `box` before `orientation` is applied."""
    left, top, right, bottom = box
    width, height = upright_size
    if orientation in _X_MIRRORING_ORIENTATIONS:
        left, right = width - right, width - left
    if orientation in _Y_MIRRORING_ORIENTATIONS:
        top, bottom = height - bottom, height - top
    if orientation in _AXIS_SWAPPING_ORIENTATIONS:
        return Box(top, left, bottom, right)
    return Box(left, top, right, bottom)


def scale_side_for_box(min_side: int, full_size: tuple[int, int], box: Box | None) -> int:
    """Return the shorter side at which `box`, if given, still has `min_side` pixels per axis."""
    if not box:
        return min_side
    shorter_box_side = max(1, min(box.right - box.left, box.bottom - box.top))
    return math.ceil(min_side * min(full_size) / shorter_box_side)


def crop_to_box(image: Image.Image, box: Box, width: int, height: int) -> Image.Image:
    """Crop a downscaled `image` to `box`, which is in pixels of a `width` by `height` original.

    Raises InputError if `box` is empty or exceeds the original.
    """
    return image.crop(_scale_box(box, (width, height), image.size))


def _scale_box(box: Box, original_size: tuple[int, int], new_size: tuple[int, int]) -> Box:
    """Return `box` in pixels of `new_size`. Raises InputError unless it fits `original_size`."""
    width, height = original_size
    if not (0 <= box.left < box.right <= width and 0 <= box.top < box.bottom <= height):
        raise InputError(
            f"The box {','.join(map(str, box))} does not fit the picture, which is {width} "
            f"pixels wide and {height} high. Give left,top,right,bottom within "
            f"0,0,{width},{height}, with left before right and top before bottom."
        )
    scales = (new_size[0] / width, new_size[1] / height) * 2
    return Box(*(round(value * scale) for value, scale in zip(box, scales, strict=True)))


def get_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation of a loaded `image`, or 1 if it is absent or malformed.

    A TIFF gives 1: Pillow has already rotated it, and reports its upright size.
    """
    with suppress(Exception):  # malformed EXIF raises many types, and the pixels are still valid
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def reduce_image(image: Image.Image, min_side: int) -> Image.Image:
    """Return a copy of `image`, downscaled by an integer factor.

    The factor is the largest that leaves the shorter side at least `2 * min_side` pixels, or 1.
    """
    return image.reduce(_get_reduction_factor(image, min_side))


def _get_reduction_factor(image: Image.Image, min_side: int) -> int:
    # Box averaging stops at twice the size, so that the final, filtered resize hides its aliasing.
    return max(1, min(image.size) // (2 * min_side))


def _reduce_to_srgb(
    image: Image.Image,
    min_side: int,
    code_points: colour.ColourCodePoints | None,
    stored_box: Box | None = None,
) -> Image.Image:
    """Return `image` in sRGB, cropped to `stored_box` or else downscaled as by `reduce_image`."""
    converted = colour.convert_to_eight_bits(image)
    reduced = converted.crop(stored_box) if stored_box else reduce_image(converted, min_side)
    return colour.convert_to_srgb(reduced, image.info.get("icc_profile"), code_points)


def _is_lower_half_missing(jpeg: Image.Image) -> bool:
    """Return whether the lower half of `jpeg` is mid-grey, the decoder's fill for missing data."""
    lower_half = jpeg.crop((0, jpeg.height // 2, jpeg.width, jpeg.height))
    return all(band.getextrema() == (128, 128) for band in lower_half.split())


@contextmanager
def translate_decoder_errors() -> Iterator[None]:
    """Convert decoder exceptions to PictureError, and MemoryError to OSError.

    Semblant's errors and I/O errors propagate unchanged.
    """
    try:
        yield
    except SemblantError:
        raise
    except MemoryError as error:
        raise OSError(errno.ENOMEM, "not enough memory to decode it") from error
    except Exception as error:  # each decoder has its own errors for damaged data
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise PictureError(f"damaged: {str(error).strip() or type(error).__name__}") from error
