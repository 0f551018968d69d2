"""Encoders for the high-bit-depth and HEIF variants that Pillow cannot write."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import tifffile
from PIL import Image


def encode_tiff(samples, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, samples, photometric="rgb", **options)
    return buffer.getvalue()


def encode_16_bit_png(samples):
    def encode_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + zlib.crc32(content).to_bytes(4)

    height, width, channel_count = samples.shape
    colour_type = {3: 2, 4: 6}[channel_count]
    header = struct.pack(">4sIIBB3x", b"IHDR", width, height, 16, colour_type)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    chunks = header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(encode_chunk, chunks))


def encode_psd(samples, colour_mode=3, is_compressed=False, icc_profile=b""):
    height, width, channel_count = samples.shape
    bit_depth = 8 * samples.itemsize
    header = struct.pack(
        ">4sH6xHIIHH", b"8BPS", 1, channel_count, height, width, bit_depth, colour_mode
    )
    resources = b"8BIM\x03\xed\x02ab\0" + struct.pack(">I", 3) + bytes(4)
    if icc_profile:
        resources += b"8BIM\x04\x0f\0\0" + struct.pack(">I", len(icc_profile)) + icc_profile
    sections = b"".join(struct.pack(">I", len(data)) + data for data in (b"", resources, bytes(6)))
    planes = np.moveaxis(samples, 2, 0).astype(samples.dtype.newbyteorder(">"), order="C")
    if not is_compressed:
        return header + sections + b"\0\0" + planes.tobytes()
    rows = [
        b"".join(b"\x0f" + run.tobytes() for run in row.view("u1").reshape(-1, 16))
        for row in planes.reshape(-1, width)
    ]
    row_sizes = b"".join(struct.pack(">H", len(row)) for row in rows)
    return header + sections + b"\0\1" + row_sizes + b"".join(rows)


def encode_heif_without_irot(image, orientation, exif_size=None):
    """The encoder derives `irot` from the orientation, so the tag is patched afterwards."""
    exif = Image.Exif()
    exif[0x0112] = 1
    if exif_size:
        exif.get_ifd(0x8769).update(zip((0xA002, 0xA003), exif_size, strict=True))
    buffer = io.BytesIO()
    pillow_heif.from_pillow(image).save(buffer, exif=exif.tobytes())
    old_entry, new_entry = (struct.pack(">HHIH", 0x0112, 3, 1, value) for value in (1, orientation))
    assert old_entry in buffer.getvalue()
    assert b"irot" not in buffer.getvalue()
    return buffer.getvalue().replace(old_entry, new_entry)
