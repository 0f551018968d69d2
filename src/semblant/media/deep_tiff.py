"""Read the TIFF layouts that Pillow rejects or misreads: float, 32-bit and planar 16-bit RGB."""

import io
import struct
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffTags
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2, TiffImageFile

from semblant.media import bit_depth
from semblant.media.array_image import ArrayImage, read_exactly
from semblant.media.bit_depth import Samples

PHOTOMETRIC_RGB = 2
UNCOMPRESSED = 1
PLANAR = 2
HORIZONTAL_PREDICTOR = 2
FLOAT_PREDICTOR = 3
ASSOCIATED_ALPHA = 1
UNASSOCIATED_ALPHA = 2
MAX_CHANNEL_COUNT = 8
MAX_TILE_PADDING = 4096  # pixels by which a tile may exceed the image
# By SampleFormat and BitsPerSample.
SAMPLE_TYPES = {(1, 16): "u2", (1, 32): "u4", (3, 16): "f2", (3, 32): "f4", (3, 64): "f8"}


def open_deep_tiff(stream: BinaryIO) -> Image.Image | None:
    """Return a lazily loaded RGB or RGBA image, or None if Pillow should open the TIFF.

    Raises ValueError if its size or channel count is invalid.
    """
    tags = None
    with suppress(Exception):  # Pillow reports a malformed directory
        tags = _read_deep_directory(stream)
    if tags is None:
        return None
    size = tags.get(Tag.ImageWidth), tags.get(Tag.ImageLength)
    channel_count = tags.get(Tag.SamplesPerPixel)
    if not all(isinstance(value, int) for value in (*size, channel_count)):
        raise ValueError(f"invalid TIFF size {size} or channel count {channel_count}")
    if not 3 <= tags[Tag.SamplesPerPixel] <= MAX_CHANNEL_COUNT:
        raise ValueError(f"unsupported TIFF channel count: {channel_count}")
    has_alpha = tags.get(Tag.ExtraSamples, ())[:1] in ((ASSOCIATED_ALPHA,), (UNASSOCIATED_ALPHA,))
    image = ArrayImage(
        "RGBA" if has_alpha else "RGB",
        (tags[Tag.ImageWidth], tags[Tag.ImageLength]),
        8 + 2 * tags[Tag.SamplesPerPixel] * _get_sample_type(tags).itemsize,
        partial(_read_pixels, stream, tags),
    )
    image.format = "TIFF"
    with suppress(Exception):  # malformed EXIF raises many types, and the pixels are still valid
        stream.seek(0)
        exif = image.getexif()
        exif.bigtiff = b"+" in stream.read(4)
        exif.endian = "<" if tags.prefix == b"II" else ">"
        exif.load_from_fp(stream, tags.offset)
    image.tag_v2 = tags  # type: ignore[attr-defined]  # set last: `getexif` would reject it
    for key, tag in (("icc_profile", Tag.InterColorProfile), ("xmp", Tag.XMLPacket)):
        if isinstance(tags.get(tag), bytes):
            image.info[key] = tags[tag]
    return image


def _read_deep_directory(stream: BinaryIO) -> ImageFileDirectory_v2 | None:
    """Return the first image file directory, or None if Pillow supports its layout."""
    stream.seek(0)
    header = stream.read(16)
    tags = ImageFileDirectory_v2(header if b"+" in header[:4] else header[:8])
    stream.seek(tags.next)
    tags.load(stream)
    if tags.get(Tag.PhotometricInterpretation) != PHOTOMETRIC_RGB:
        return None
    sample_type = _get_sample_type(tags)
    is_planar = tags.get(Tag.PlanarConfiguration) == PLANAR
    return tags if sample_type.str[1:] != "u2" or is_planar else None


def _get_sample_type(tags: ImageFileDirectory_v2) -> np.dtype[Any]:
    """Return the samples' dtype, in the file's byte order. Raises KeyError if unsupported."""
    key = tags.get(Tag.SampleFormat, (1,))[0], tags[Tag.BitsPerSample][0]
    return np.dtype(("<" if tags.prefix == b"II" else ">") + SAMPLE_TYPES[key])


def _read_pixels(
    stream: BinaryIO, tags: ImageFileDirectory_v2, image: Image.Image
) -> NDArray[np.uint8]:
    """Return 8-bit pixels (height, width, channels), scaled to the estimated white level."""
    samples = _read_samples(stream, tags, *image.size)
    colour = samples[..., :3]
    if samples.dtype.kind == "f":
        opaque_level = 1.0
        white_level = bit_depth.estimate_float_white_level(colour)
    elif samples.itemsize == 2:
        opaque_level = white_level = bit_depth.estimate_white_level(int(colour.max()), image)
    else:
        opaque_level = white_level = max(1, int(colour.max()))
    pixels = bit_depth.quantize_samples(colour, white_level)
    if image.mode == "RGB":
        return pixels
    pixels = np.dstack([pixels, bit_depth.quantize_samples(samples[..., 3], opaque_level)])
    if tags[Tag.ExtraSamples][0] == ASSOCIATED_ALPHA:
        return np.asarray(Image.frombytes("RGBa", image.size, pixels.tobytes()).convert("RGBA"))
    return pixels


def _read_samples(
    stream: BinaryIO, tags: ImageFileDirectory_v2, width: int, height: int
) -> Samples:
    """Assemble the segments (strips or tiles) into raw samples (height, width, channels)."""
    channel_count = tags[Tag.SamplesPerPixel]
    is_tiled = Tag.TileOffsets in tags
    if is_tiled:
        segment_width, segment_height = tags[Tag.TileWidth], tags[Tag.TileLength]
        offsets, byte_counts = tags[Tag.TileOffsets], tags[Tag.TileByteCounts]
        if max(segment_width - width, segment_height - height) > MAX_TILE_PADDING:
            raise ValueError(f"tiles of {segment_width} x {segment_height} exceed the image")
    else:
        segment_width, segment_height = width, tags.get(Tag.RowsPerStrip, height)
        offsets, byte_counts = tags[Tag.StripOffsets], tags[Tag.StripByteCounts]
    segment_depth = 1 if tags.get(Tag.PlanarConfiguration) == PLANAR else channel_count
    origins = product(
        range(0, channel_count, segment_depth),
        range(0, height, segment_height),
        range(0, width, segment_width),
    )
    samples = np.empty((height, width, channel_count), _get_sample_type(tags))
    for (channel, top, left), offset, byte_count in zip(origins, offsets, byte_counts, strict=True):
        target = samples[top:, left:, channel:][:segment_height, :segment_width, :segment_depth]
        row_count = segment_height if is_tiled else len(target)
        stream.seek(offset)
        data = read_exactly(stream, byte_count)
        segment = _decode_segment(data, tags, (row_count, segment_width, segment_depth))
        target[:] = segment[: target.shape[0], : target.shape[1]]
    return samples


def _decode_segment(
    data: bytes, tags: ImageFileDirectory_v2, shape: tuple[int, int, int]
) -> Samples:
    """Decompress a strip or tile, and undo its predictor. `shape` is (rows, columns, channels)."""
    row_count, width, depth = shape
    sample_type = _get_sample_type(tags)
    row_size = width * depth * sample_type.itemsize
    if (compression := tags.get(Tag.Compression, UNCOMPRESSED)) != UNCOMPRESSED:
        data = _decompress_segment(data, compression, row_size, row_count)
    rows = np.frombuffer(data, np.uint8, row_size * row_count).reshape(row_count, row_size)
    predictor = tags.get(Tag.Predictor)
    if predictor == FLOAT_PREDICTOR:  # each row is differenced byte planes, most significant first
        sums = rows.reshape(row_count, -1, depth).cumsum(axis=1, dtype=np.uint8)
        interleaved = sums.reshape(row_count, sample_type.itemsize, -1).transpose(0, 2, 1).copy()
        return interleaved.view(sample_type.newbyteorder(">")).reshape(shape)
    if predictor == HORIZONTAL_PREDICTOR:
        integer_type = np.dtype(sample_type.str.replace("f", "u"))
        integers = rows.view(integer_type).reshape(shape).cumsum(axis=1).astype(integer_type)
        return integers.view(sample_type)
    return rows.view(sample_type).reshape(shape)


def _decompress_segment(data: bytes, compression: int, row_size: int, row_count: int) -> bytes:
    """Decompress `data` into `row_count` rows of `row_size` bytes.

    It is wrapped as the only strip of an 8-bit greyscale TIFF, to use libtiff's codecs.
    """
    header_size = 8
    entries = {
        Tag.ImageWidth: row_size,
        Tag.ImageLength: row_count,
        Tag.BitsPerSample: 8,
        Tag.Compression: compression,
        Tag.PhotometricInterpretation: 1,
        Tag.StripOffsets: header_size,
        Tag.StripByteCounts: len(data),
    }
    parts = [struct.pack("<4sI", b"II*\0", header_size + len(data)), data]
    parts.append(struct.pack("<H", len(entries)))
    parts += [struct.pack("<HHII", tag, TiffTags.LONG, 1, value) for tag, value in entries.items()]
    parts.append(bytes(4))
    return TiffImageFile(io.BytesIO(b"".join(parts))).tobytes()
