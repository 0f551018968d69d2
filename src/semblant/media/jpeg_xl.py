"""Open JPEG XL files. The plug-in's own reader decodes before the size can be checked."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag

from semblant.errors import PictureError
from semblant.media.boxes import iterate_child_boxes, read_box_content
from semblant.media.jpeg_xl_header import CODESTREAM_SIGNATURE, CodestreamHeader, parse_header
from semblant.media.xmp import MAX_XMP_BYTES

_MAX_HEADER_BYTES = 4096
_CODESTREAM_OFFSET_BY_BOX_TYPE = {b"jxlc": 0, b"jxlp": 4}
_ICC_COLOUR_SPACE_FIELD = slice(16, 20)
_GREY_DTYPE_BY_ITEM_SIZE = {1: np.uint8, 2: np.uint16, 4: np.float32}


class JpegXlImage(Image.Image):
    """An upright image with a known size and metadata, whose first `load` decodes it."""

    format = "JXL"
    bytes_per_pixel = 24  # libjxl works on floats

    def __init__(self, stream: BinaryIO) -> None:
        """Read the header and the metadata of `stream`. Raises ValueError if it is invalid."""
        super().__init__()
        self._stream: BinaryIO | None = stream
        self._header = read_codestream_header(stream)
        self._mode = "RGB"
        self._size = (self._header.width, self._header.height)
        boxes = dict(_iterate_metadata_boxes(stream))
        self.info["xmp"] = boxes.get(b"xml ", b"")
        exif_box = boxes.get(b"Exif", b"")
        self.info["exif"] = exif_box[4 + int.from_bytes(exif_box[:4]) :]
        with suppress(Exception):  # malformed EXIF raises many types
            self.getexif().pop(Tag.Orientation, None)  # only the codestream's orientation applies

    def load(self) -> Any:
        if self._stream:
            from pillow_jxl import Decoder

            # Without the container, a recompressed JPEG is decoded like any other picture.
            codestream = _read_codestream(self._stream, sys.maxsize)
            try:
                result: Any = Decoder(num_threads=1)(codestream)
            except RuntimeError as error:  # its message tells the user to rebuild libjxl
                raise PictureError("damaged: the JPEG XL data is invalid or truncated") from error
            _, info, pixels, icc_profile, _ = result
            if icc_profile[_ICC_COLOUR_SPACE_FIELD] == b"CMYK":  # the decoder omits the K channel
                raise PictureError("JPEG XL in CMYK is not supported")
            if info.num_channels == 1:
                image = _create_grey_image(pixels, info.width, info.height, info.has_alpha_channel)
            else:
                image = Image.frombytes(info.mode, (info.width, info.height), pixels)
            if self._header.is_premultiplied and image.mode in ("LA", "RGBA"):
                premultiplied_mode = image.mode[:-1] + "a"
                image = Image.merge(premultiplied_mode, image.split()).convert(image.mode)
            self.im = image.im
            self._mode = image.mode
            self._size = image.size
            self.info["icc_profile"] = icc_profile
            self._stream = None
        return super().load()


def read_codestream_header(stream: BinaryIO) -> CodestreamHeader:
    """Return the header of the JPEG XL file in `stream`. Raises ValueError if it is invalid."""
    return parse_header(_read_codestream(stream, _MAX_HEADER_BYTES))


def _read_codestream(stream: BinaryIO, max_bytes: int) -> bytes:
    """Return up to `max_bytes` of the codestream, which a container may split into boxes."""
    byte_count = stream.seek(0, 2)
    if read_box_content(stream, 0, byte_count, 2) == CODESTREAM_SIGNATURE:
        return read_box_content(stream, 0, byte_count, max_bytes)
    parts = []
    for box_type, start, end in iterate_child_boxes(stream):
        if (offset := _CODESTREAM_OFFSET_BY_BOX_TYPE.get(box_type)) is not None:
            parts.append(read_box_content(stream, start + offset, end, max_bytes))
            max_bytes -= len(parts[-1])
    return b"".join(parts)


def _iterate_metadata_boxes(stream: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """Yield the type and the decompressed content of the first EXIF box and the first XMP box."""
    pending_types = {b"Exif", b"xml "}
    for box_type, start, end in iterate_child_boxes(stream):
        is_compressed = box_type == b"brob"
        content_type = read_box_content(stream, start, end, 4) if is_compressed else box_type
        if content_type in pending_types:
            pending_types.remove(content_type)
            content = read_box_content(stream, start, end, MAX_XMP_BYTES)
            yield content_type, _decompress_brotli(content[4:]) if is_compressed else content


def _decompress_brotli(data: bytes) -> bytes:
    """Return about `MAX_XMP_BYTES` of the decompressed `data` at most; nothing if it is corrupt."""
    import brotli

    try:
        return bytes(brotli.Decompressor().process(data, output_buffer_limit=MAX_XMP_BYTES))
    except brotli.error:
        return b""


def _create_grey_image(pixels: bytes, width: int, height: int, has_alpha: bool) -> Image.Image:
    """Return an image of the decoder's grey `pixels`, which have 8 or 16 bits or are floats."""
    channel_count = 2 if has_alpha else 1
    dtype = _GREY_DTYPE_BY_ITEM_SIZE[len(pixels) // (width * height * channel_count)]
    values: Any = np.frombuffer(pixels, dtype).reshape(height, width, channel_count)
    if not has_alpha:
        return Image.fromarray(values[..., 0]).copy()
    max_value = 1 if dtype is np.float32 else np.iinfo(values.dtype).max
    return Image.fromarray(
        np.rint((values * np.float32(255 / max_value)).clip(0, 255)).astype("u1")
    )
