"""Read the metadata embedded in a file without decoding its pixels."""

import io
import os
from contextlib import suppress
from typing import BinaryIO

from PIL import Image

from semblant.errors import PictureError
from semblant.media import raw
from semblant.media.decode import translate_decoder_errors
from semblant.media.formats import is_raw_content, open_picture
from semblant.media.video_formats import detect_video_format, read_video_xmp
from semblant.media.xmp import MAX_XMP_BYTES

_PNG_SIGNATURE_BYTES = 8
_PNG_METADATA_CHUNKS = (b"IHDR", b"PLTE", b"eXIf", b"iTXt", b"tEXt", b"zTXt")


def open_image_header(stream: BinaryIO, file_name: str) -> Image.Image:
    """Return an image with the metadata of `stream`, for `media.metadata_reader`.

    Its pixels cannot be loaded, and for a video it has only the XMP. Raises PictureError if the
    header is invalid or unsupported.
    """
    with translate_decoder_errors():
        if detect_video_format(stream):
            image = Image.Image()
            image.info["xmp"] = read_video_xmp(stream, MAX_XMP_BYTES)
            return image
        if is_raw_content(stream, file_name):
            return raw.read_raw_header(stream)
        image = open_picture(stream, file_name)
        if image.format != "PNG":
            return image
        with suppress(PictureError, OSError):  # a chunk after the pixels is corrupt
            image = open_picture(_copy_png_metadata(stream), file_name)
        if "Raw profile type exif" not in image.info:
            image.info.setdefault("exif", b"")  # without either key, `getexif` decodes the pixels
        return image


def _copy_png_metadata(stream: BinaryIO) -> BinaryIO:
    """Return the PNG in `stream` without its pixels. Pillow must decode them to read past them."""
    copy = io.BytesIO()
    stream.seek(0)
    copy.write(stream.read(_PNG_SIGNATURE_BYTES))
    while len(header := stream.read(8)) == 8 and header[4:] != b"IEND":
        byte_count = int.from_bytes(header[:4]) + 4  # with the checksum
        if header[4:] in _PNG_METADATA_CHUNKS and copy.tell() + byte_count <= MAX_XMP_BYTES:
            copy.write(header + stream.read(byte_count))
        else:
            stream.seek(byte_count, os.SEEK_CUR)
    copy.write(b"\0\0\0\0IDAT")
    return copy
