"""Detect and open picture formats. The content decides; the name only says what was expected."""

import os
from functools import cache
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError, _imaging
from PIL.TiffImagePlugin import TiffImageFile

from semblant.errors import NotAPictureError, PictureError
from semblant.media import raw
from semblant.media.extensions import has_picture_extension, has_video_extension, is_raw_file_name
from semblant.media.heif import restore_exif_orientation
from semblant.media.jpeg_xl_header import JPEG_XL_SIGNATURES
from semblant.media.limits import get_limits
from semblant.media.video_formats import detect_video_format

# Only these are tried: some of Pillow's other readers guess, and one runs Ghostscript.
_PILLOW_FORMATS = "JPEG PNG WEBP TIFF AVIF HEIF GIF BMP JPEG2000 PSD PPM".split()


def detect_picture_formats(stream: BinaryIO, name: str) -> set[str]:
    """Return the formats that match the first bytes of `stream`, and rewind it.

    Raises PictureError if none matches or the file exceeds the size limit. If none matches and
    `name` has no picture extension, the error is a NotAPictureError.
    """
    _initialize_pillow()
    max_gigabytes = get_limits().gigabytes
    byte_count = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    header = stream.read(16)
    stream.seek(0)
    formats = set()
    for format_name in _PILLOW_FORMATS:
        accepts_header = Image.OPEN[format_name][1]
        if accepts_header and accepts_header(header):
            formats.add(format_name)
    if raw.RAW_MAGIC_PATTERN.match(header):
        formats = {"RAW"}
    if header.startswith(JPEG_XL_SIGNATURES):
        formats = {"JXL"}
    if not formats and has_video_extension(name) and not detect_video_format(stream):
        raise PictureError(
            "not a video in a supported format" if byte_count else "the file is empty"
        )
    if not formats:
        reason = "not a picture in a supported format" if byte_count else "the file is empty"
        raise _create_format_error(name, reason)
    if byte_count > max_gigabytes * 1e9:
        raise PictureError(
            f"larger than the limit of {max_gigabytes:g} GB (SEMBLANT_MAX_GIGABYTES)"
        )
    return formats


def require_indexable_format(stream: BinaryIO, name: str) -> None:
    """Raise what `detect_picture_formats` raises, unless `stream` is a video. Rewinds `stream`."""
    if not detect_video_format(stream):
        detect_picture_formats(stream, name)


def can_be_raw(stream: BinaryIO, name: str) -> bool:
    """Return whether `stream` has a RAW or TIFF signature. Most RAW formats use TIFF's.

    Raises PictureError if `detect_picture_formats` does.
    """
    return detect_picture_formats(stream, name) <= {"RAW", "TIFF"}


def is_raw_content(stream: BinaryIO, name: str) -> bool:
    """Return whether `stream` is a camera RAW file, by its signature or its TIFF tags."""
    return _is_raw_format(stream, name, detect_picture_formats(stream, name))


def _is_raw_format(stream: BinaryIO, name: str, formats: set[str]) -> bool:
    """Return `is_raw_content` for a `stream` whose `formats` are already detected."""
    return "RAW" in formats or (
        "TIFF" in formats and raw.is_raw_tiff(stream, is_raw_file_name(name))
    )


class _TolerantTiffFile(TiffImageFile):
    """A TIFF reader that accepts an XMP tag of any type."""

    def getexif(self) -> Image.Exif:
        """Return the EXIF, after converting the XMP to the bytes that Pillow expects.

        Pillow calls this while it opens or loads the file.
        """
        if not isinstance(xmp := self.info.get("xmp", b""), bytes):
            self.info["xmp"] = xmp.encode() if isinstance(xmp, str) else b""
        return super().getexif()


def open_picture(stream: BinaryIO, name: str) -> Image.Image:
    """Open `stream` as an image. Raises PictureError if it is unsupported or over a limit.

    Only the header is read, except for a RAW file without a large preview. `name` is the file name.
    Pillow's process-wide pixel limit is raised to at least SEMBLANT_MAX_MEGAPIXELS.
    """
    formats = detect_picture_formats(stream, name)
    max_megapixels = get_limits().megapixels
    limit_message = (
        f"more than the limit of {max_megapixels:g} megapixels (SEMBLANT_MAX_MEGAPIXELS)"
    )
    # Pillow's default limit is below the resolution of some cameras.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, int(max_megapixels * 1e6))
    try:
        if _is_raw_format(stream, name, formats):
            image = raw.open_raw(stream, max_megapixels)
        else:
            image = _open_raster(stream, formats)
    except Image.DecompressionBombError as error:
        raise PictureError(limit_message) from error
    except (UnidentifiedImageError, SyntaxError, ValueError) as error:
        reason = "the header is damaged, or of a kind that is not supported"
        raise _create_format_error(name, reason) from error
    if not image or image.width * image.height > max_megapixels * 1e6:
        raise PictureError(limit_message)
    return image


def _open_raster(stream: BinaryIO, formats: set[str]) -> Image.Image:
    """Open a non-RAW `stream`, with Semblant's readers for JPEG XL and deep TIFF and PSD."""
    if "JXL" in formats:
        from semblant.media.jpeg_xl import JpegXlImage

        return JpegXlImage(stream)
    if "TIFF" in formats:
        from semblant.media.deep_tiff import open_deep_tiff

        deep_image = open_deep_tiff(stream)
        stream.seek(0)
        return deep_image or _TolerantTiffFile(stream)
    if "PSD" in formats:
        from semblant.media.deep_psd import open_deep_psd

        if deep_image := open_deep_psd(stream):
            return deep_image
    stream.seek(0)
    image = Image.open(stream, formats=sorted(formats))
    if image.format == "HEIF":
        restore_exif_orientation(image, stream)
    return image


def _create_format_error(name: str, reason: str) -> PictureError:
    """Return a PictureError if `name` has a picture extension, or else a NotAPictureError."""
    return PictureError(reason) if has_picture_extension(name) else NotAPictureError(reason)


@cache
def _initialize_pillow() -> None:
    """Register Pillow's plugins and the HEIF reader, and set its allocation block size, once."""
    from pillow_heif import register_heif_opener

    Image.init()
    register_heif_opener()
    # glibc keeps freed blocks of up to 32 MB for each thread, so a huge picture's accumulate.
    _imaging.set_block_size(max(_imaging.get_block_size(), 64 << 20))
