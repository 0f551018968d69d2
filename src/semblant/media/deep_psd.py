"""Read the composite of Photoshop files with 16 or 32 bits per channel, which Pillow rejects."""

import os
import struct
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semblant.errors import PictureError
from semblant.media.array_image import ArrayImage, read_exactly
from semblant.media.bit_depth import quantize_samples
from semblant.media.colour import encode_srgb

HEADER = struct.Struct(">4xH6xHIIHH")
COLOUR_MODES = {1: "L", 3: "RGB", 4: "CMYK", 8: "L", 9: "LAB"}
ICC_PROFILE_RESOURCE = 1039
UNCOMPRESSED = 0
PACKBITS = 1


class Header(NamedTuple):
    """The fields of a PSD file header."""

    version: int
    channel_count: int
    height: int
    width: int
    bit_depth: int
    colour_mode: int


def open_deep_psd(stream: BinaryIO) -> Image.Image | None:
    """Return a lazily loaded image, or None unless the PSD has 16 or 32 bits per channel.

    Raises ValueError if its version, colour mode or channel count is unsupported.
    """
    stream.seek(0)
    header = Header._make(HEADER.unpack(read_exactly(stream, HEADER.size)))
    if header.bit_depth not in (16, 32):
        return None
    mode = COLOUR_MODES.get(header.colour_mode)
    if not mode or header.version != 1 or header.channel_count < Image.getmodebands(mode):
        raise ValueError(f"unsupported PSD header: {header}")
    stream.seek(_read_length(stream), os.SEEK_CUR)  # colour mode data
    profile = _read_icc_profile(stream)
    stream.seek(_read_length(stream), os.SEEK_CUR)  # layers and masks
    read_pixels = partial(_read_composite, stream, stream.tell(), header)
    image = ArrayImage(mode, (header.width, header.height), 8 + header.bit_depth // 4, read_pixels)
    image.format = "PSD"
    if profile and header.bit_depth == 16:  # 32-bit samples are converted to sRGB's curve here
        image.info["icc_profile"] = profile
    return image


def _read_length(stream: BinaryIO) -> int:
    """Read a section's length, a big-endian 32-bit integer."""
    return int.from_bytes(read_exactly(stream, 4))


def _read_icc_profile(stream: BinaryIO) -> bytes | None:
    """Consume the image resources section, and return its ICC profile, if any."""
    section_length = _read_length(stream)
    end = stream.tell() + section_length
    profile = None
    while stream.tell() < end and profile is None:
        resource_id, name_length = struct.unpack(">4xHB", read_exactly(stream, 7))
        stream.seek(name_length | 1, os.SEEK_CUR)  # the name and its length are padded to even
        length = _read_length(stream)
        if resource_id == ICC_PROFILE_RESOURCE:
            profile = read_exactly(stream, length)
        stream.seek(length + length % 2, os.SEEK_CUR)
    stream.seek(end)
    return profile


def _read_composite(
    stream: BinaryIO, offset: int, header: Header, image: Image.Image
) -> NDArray[np.uint8]:
    """Return the composite image at `offset` as 8-bit pixels (height, width, channels).

    Extra channels are ignored: Photoshop has already composited transparency on white.
    """
    stream.seek(offset)
    compression = int.from_bytes(read_exactly(stream, 2))
    if compression not in (UNCOMPRESSED, PACKBITS):
        raise PictureError(f"PSD compression {compression} is not supported")
    row_size = header.width * header.bit_depth // 8
    channel_sizes = np.full(header.channel_count, row_size * header.height)
    if compression == PACKBITS:
        table = read_exactly(stream, 2 * header.channel_count * header.height)
        channel_sizes = np.frombuffer(table, ">u2").reshape(-1, header.height).sum(axis=1)
    channels = []
    for channel_size in channel_sizes[: Image.getmodebands(image.mode)].tolist():
        data = read_exactly(stream, channel_size)
        if compression == PACKBITS:
            data = Image.frombytes("L", (row_size, header.height), data, "packbits", "L").tobytes()
        if header.bit_depth == 16:
            channels.append(np.frombuffer(data, np.uint8)[::2].copy())
        else:  # linear light
            samples = np.frombuffer(data, ">f4").reshape(header.height, -1)
            channels.append(quantize_samples(samples, 1, encode_srgb))
    pixels = np.stack(channels, axis=-1).reshape(header.height, header.width, -1)
    return ~pixels if image.mode == "CMYK" else pixels
