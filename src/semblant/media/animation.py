"""Recognize animations by their headers, without a codec."""

import os
import struct
from pathlib import Path
from typing import BinaryIO

from semblant.media.jpeg_xl import read_codestream_header
from semblant.media.jpeg_xl_header import JPEG_XL_SIGNATURES

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_WEBP_ANIMATION_FLAG = 0x02
_SEQUENCE_BRANDS = {b"avis", b"msf1"}  # AVIF and HEIF
_HEADER_BYTES = 256


def may_be_animated(path: Path) -> bool:
    """Return whether `path` is a GIF, unreadable, or declares an animation in its header."""
    try:
        with path.open("rb") as stream:
            header = stream.read(_HEADER_BYTES)
            if header.startswith(_PNG_SIGNATURE):
                return _has_animation_chunk(stream)
            if header.startswith(JPEG_XL_SIGNATURES):
                return read_codestream_header(stream).may_be_animated
    except (OSError, ValueError, struct.error):
        return True
    if header[8:16] == b"WEBPVP8X":
        return bool(int.from_bytes(header[20:21]) & _WEBP_ANIMATION_FLAG)
    if header[4:8] == b"ftyp":
        box = header[: int.from_bytes(header[:4])]
        return any(box[start : start + 4] in _SEQUENCE_BRANDS for start in range(8, len(box), 4))
    return header.startswith(b"GIF8")


def _has_animation_chunk(stream: BinaryIO) -> bool:
    """Return whether the PNG in `stream` is animated: an acTL chunk precedes the first IDAT."""
    stream.seek(len(_PNG_SIGNATURE))
    while True:
        length, chunk_type = struct.unpack(">I4s", stream.read(8))
        if chunk_type in (b"acTL", b"IDAT"):
            return bool(chunk_type == b"acTL")
        stream.seek(length + 4, os.SEEK_CUR)  # the data and the CRC
