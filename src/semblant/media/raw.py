"""Open camera RAW files through their large preview, or else by demosaicing."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, BinaryIO

from PIL import Image, ImageOps
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.JpegImagePlugin import JpegImageFile

from semblant.errors import PictureError

FULL_SIZE_INFO_KEY = "full size"  # in `Image.info`: the size of the full-resolution picture
IS_RAW_INFO_KEY = "is raw"  # in `Image.info`, whose format is that of the preview
ISO_SPEED_TAGS = (Tag.ISOSpeedRatings, Tag.RecommendedExposureIndex, Tag.ISOSpeed)

# Canon's three, Fujifilm, Olympus, Panasonic, Minolta and Sigma. The others start as a TIFF does.
RAW_MAGIC_PATTERN = re.compile(
    rb"II\*\0....CR|....ftypcrx |II....HEAPCCDR|FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb", re.S
)

_BYTE_ORDERS = b"II", b"MM"
_HEADER_BYTES = 1 << 15  # containers other than TIFF store their EXIF within these
_CR3_HEADER_BYTES = 1 << 17  # its GPS directory follows the maker notes
_PANASONIC_PREVIEW_TAG = 0x2E
_MIN_PREVIEW_SIDE = 600  # pixels
_ORIENTATION_BY_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # the EXIF value of each LibRaw flip
_METADATA_TAGS = (
    Tag.Make,
    Tag.Model,
    Tag.Orientation,
    Tag.LensModel,
    Tag.DateTimeOriginal,
    Tag.DateTimeDigitized,
    Tag.OffsetTimeOriginal,
    Tag.OffsetTimeDigitized,
    *ISO_SPEED_TAGS,
    Tag.Rating,
    Tag.ImageDescription,
    Tag.XMLPacket,
)


def read_raw_header(stream: BinaryIO) -> Image.Image:
    """Return a one-pixel image with the tags of `stream`. Reads a few kilobytes; runs no codec."""
    return _attach_tags(Image.new("L", (1, 1)), stream)


def is_raw_tiff(stream: BinaryIO, has_raw_extension: bool) -> bool:
    """Return whether the TIFF in `stream` is a camera RAW file.

    The first image of a RAW file is usually a tiny preview. The Make tag alone is insufficient,
    because a developed TIFF has it too.
    """
    stream.seek(0)
    if b"+" in stream.read(4):  # BigTIFF
        return has_raw_extension
    with suppress(Exception):  # the TIFF reader reports a malformed file
        tags = _read_first_directory(stream)
        is_preview = Tag.SubIFDs in tags and tags.get(Tag.NewSubfileType) == 1
        return Tag.DNGVersion in tags or (Tag.Make in tags and (has_raw_extension or is_preview))
    return has_raw_extension


def open_raw(stream: BinaryIO, max_megapixels: float) -> Image.Image | None:
    """Return the unrotated image with its tags and orientation; None above `max_megapixels`.

    `image.info[FULL_SIZE_INFO_KEY]` is the picture's size at full resolution. Raises PictureError
    if LibRaw cannot read the file.
    """
    with _open_with_libraw(stream) as raw:
        sizes = raw.sizes
        if sizes.raw_width * sizes.raw_height > max_megapixels * 1e6:
            return None
        image = _extract_image(raw)
    size = sizes.width, sizes.height
    orientation = _ORIENTATION_BY_FLIP[sizes.flip & 7]
    if orientation > 4 and (image.width - image.height) * (sizes.width - sizes.height) < 0:
        size = size[::-1]
        orientation = 1  # the preview is upright already
    # A preview is cropped to the camera's aspect ratio setting, such as 16:9.
    scale = max(1, min(size[0] / image.width, size[1] / image.height))
    scaled_size = round(image.width * scale), round(image.height * scale)
    is_uncropped = abs(sum(size) / sum(scaled_size) - 1) < 0.01
    image.info[FULL_SIZE_INFO_KEY] = size if is_uncropped else scaled_size
    _attach_tags(image, stream).getexif()[Tag.Orientation] = orientation
    return image


def demosaic_raw(stream: BinaryIO, upright_size: tuple[int, int]) -> Image.Image:
    """Return the sensor's upright picture, cropped about its centre as its preview is.

    `upright_size` is the full size of `open_raw`'s result after rotation. Raises PictureError if
    LibRaw cannot decode the sensor data.
    """
    with _open_with_libraw(stream) as raw:
        image = _convert_pixels(raw.postprocess(use_camera_wb=True))
    return image if image.size == upright_size else ImageOps.fit(image, upright_size)


@contextmanager
def _open_with_libraw(stream: BinaryIO) -> Iterator[Any]:
    """Yield the rawpy file of `stream`. LibRaw's errors in the block become PictureError."""
    import rawpy

    path = getattr(stream, "name", None)  # with a path, LibRaw reads only what it needs
    stream.seek(0)
    try:
        with rawpy.imread(path if isinstance(path, str) and path.isprintable() else stream) as raw:
            yield raw
    except rawpy.LibRawError as error:
        raise PictureError("a RAW file that is damaged, or of an unknown camera") from error


def _convert_pixels(pixels: Any) -> Image.Image:
    """Return the image of rawpy's `pixels`, which have one channel for a monochrome sensor."""
    return Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])


def _extract_image(raw: Any) -> Image.Image:
    """Return the preview of the rawpy file `raw` if it is large, or else demosaic at half size."""
    import rawpy

    decode_errors = rawpy.LibRawError, OSError, SyntaxError, ValueError
    preview = None
    with suppress(*decode_errors):
        data = raw.extract_thumb().data
        is_jpeg = isinstance(data, bytes)
        preview = JpegImageFile(io.BytesIO(data)) if is_jpeg else Image.fromarray(data.squeeze())
    if preview and min(preview.size) >= _MIN_PREVIEW_SIDE:
        return preview
    ignored_errors = decode_errors if preview else ()  # a small preview is the fallback
    with suppress(*ignored_errors):
        return _convert_pixels(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0))
    assert preview
    return preview


def _attach_tags(image: Image.Image, stream: BinaryIO) -> Image.Image:
    """Copy the EXIF tags and XMP of the RAW file in `stream` onto `image`, and return `image`."""
    tags = _read_tags(stream) | _read_cr3_gps_tags(stream)
    image.info[IS_RAW_INFO_KEY] = True
    if isinstance(xmp := tags.pop(Tag.XMLPacket, None), bytes):
        image.info["xmp"] = xmp
    with suppress(Exception):  # the preview's EXIF may be malformed while the file's is valid
        image.getexif()
    image.getexif().update(tags)
    return image


def _read_first_directory(stream: BinaryIO) -> Image.Exif:
    """Return the first TIFF directory. The magic number is ignored, as some makers change it."""
    stream.seek(0)
    header = stream.read(8)
    exif = Image.Exif()
    exif.endian = "<" if header[:2] == b"II" else ">"
    exif.load_from_fp(stream, struct.unpack(f"{exif.endian}4xI", header)[0])
    return exif


def _read_tags(stream: BinaryIO) -> dict[int, Any]:
    """Return the readable `_METADATA_TAGS` of the RAW file or TIFF in `stream`, by tag number."""
    stream.seek(0)
    if (byte_order := stream.read(2)) not in _BYTE_ORDERS:
        return _read_embedded_tags(byte_order + stream.read(_HEADER_BYTES))
    tags: dict[int, Any] = {}
    with suppress(Exception):  # malformed EXIF raises many types; the earlier tags are still valid
        directory = _read_first_directory(stream)
        if isinstance(jpeg := directory.get(_PANASONIC_PREVIEW_TAG), bytes):
            tags |= _read_embedded_tags(jpeg[:_HEADER_BYTES])
        tags |= {tag: directory[tag] for tag in _METADATA_TAGS if tag in directory}
        exif_directory = directory.get_ifd(IFD.Exif)
        tags |= {tag: value for tag, value in exif_directory.items() if tag in _METADATA_TAGS}
        if gps_directory := directory.get_ifd(IFD.GPSInfo):
            tags[IFD.GPSInfo] = gps_directory
    return tags


def _read_cr3_gps_tags(stream: BinaryIO) -> dict[int, Any]:
    """Return `{IFD.GPSInfo: tags}` from the CMT4 box of a CR3 file; empty for any other file."""
    stream.seek(4)
    if stream.read(8) == b"ftypcrx ":
        with suppress(Exception):  # the box is absent or malformed
            tiff = stream.read(_CR3_HEADER_BYTES).partition(b"CMT4")[2]
            return {IFD.GPSInfo: dict(_read_first_directory(io.BytesIO(tiff)))}
    return {}


def _read_embedded_tags(data: bytes) -> dict[int, Any]:
    """Return the tags of the first two TIFF structures in `data`; the first takes precedence.

    Canon's CR3 has a TIFF for each directory. Other formats have one, or a JPEG that contains one.
    """
    matches = islice(re.finditer(rb"II\*\0|MM\0\*", data), 2)
    tag_sets = [_read_tags(io.BytesIO(data[match.start() :])) for match in matches]
    return {tag: value for tags in reversed(tag_sets) for tag, value in tags.items()}
