"""Identify the decoders' version without importing them, which an unchanged rescan avoids."""

import zlib

import PIL

from semblant.media.limits import get_limits

_DECODER_VERSION = 4  # increment this when more files can be read


def get_decoder_version() -> int:
    """Return a checksum that changes when rejected files may be readable and need a retry."""
    return zlib.crc32(repr((_DECODER_VERSION, PIL.__version__, get_limits())).encode())
