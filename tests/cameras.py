"""RAW files in a camera's layout: a thumbnail first, then a preview and the sensor data."""

import io
import struct

import numpy as np
from PIL import Image

CAPTURE_TIME = "2021:06:30 17:05:00"
_STRUCT_FORMAT_BY_TIFF_TYPE = {1: "B", 3: "H", 4: "I", 5: "I", 10: "i"}


def encode_camera_jpeg(image, capture_time=None, **options):
    exif = Image.Exif()
    data = io.BytesIO()
    if capture_time:
        exif.get_ifd(0x8769)[0x9003] = capture_time
    image.save(data, "JPEG", exif=exif, **options)
    return data.getvalue()


def encode_dng(sensor, preview=None, orientation=1, capture_time=CAPTURE_TIME, xmp=None):
    """`sensor` and `preview` are Pillow images, before `orientation` is applied."""
    data = bytearray(8)

    def append_blob(blob):
        data.extend(blob + bytes(len(blob) % 2))
        return len(data) - len(blob) - len(blob) % 2

    def append_ifd(tags):
        entries = []
        for tag, (tiff_type, values) in sorted(tags.items()):
            if tiff_type == 2:
                blob = values.encode() + b"\0"
                count = len(values) + 1
            else:
                blob = struct.pack(
                    f"<{len(values)}{_STRUCT_FORMAT_BY_TIFF_TYPE[tiff_type]}", *values
                )
                count = len(values) // (2 if tiff_type in (5, 10) else 1)
            value = blob.ljust(4, b"\0") if len(blob) <= 4 else struct.pack("<I", append_blob(blob))
            entries.append(struct.pack("<HHI", tag, tiff_type, count) + value)
        return append_blob(struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4))

    def append_strip(image, blob, subfile_type, bits, compression, photometric):
        long_tags = {254: subfile_type, 256: image.width, 257: image.height, 273: append_blob(blob)}
        long_tags |= {278: image.height, 279: len(blob)}
        short_tags = {258: bits, 259: [compression], 262: [photometric], 277: [len(bits)]}
        tags = {tag: (4, [value]) for tag, value in long_tags.items()}
        return tags | {tag: (3, values) for tag, values in short_tags.items()}

    linear_pixels = (np.asarray(sensor) / 255) ** 2.2
    rows, columns = np.indices(linear_pixels.shape[:2])
    mosaic = np.rint(linear_pixels[rows, columns, rows % 2 + columns % 2] * 4095).astype("<u2")
    mosaic_tags = {33421: (3, [2, 2]), 33422: (1, [0, 1, 1, 2]), 50717: (4, [4095])}
    sub_ifd_offsets = [
        append_ifd(append_strip(sensor, mosaic.tobytes(), 0, [16], 1, 32803) | mosaic_tags)
    ]
    if preview:
        sub_ifd_offsets.append(
            append_ifd(append_strip(preview, encode_camera_jpeg(preview), 1, [8, 8, 8], 7, 6))
        )
    thumbnail = Image.new("RGB", (32, 24), "magenta")
    xyz_to_srgb = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]  # an sRGB sensor
    main_tags = append_strip(thumbnail, thumbnail.tobytes(), 1, [8, 8, 8], 1, 2) | {
        271: (2, "Maker"),
        272: (2, "Model 1"),
        274: (3, [orientation]),
        330: (4, sub_ifd_offsets),
        34665: (4, [append_ifd({0x9003: (2, capture_time or "")})]),
        50706: (1, [1, 4, 0, 0]),
        50721: (10, [part for value in xyz_to_srgb for part in (value, 10_000)]),
        50728: (5, [1] * 6),
        50778: (3, [21]),
    }
    if xmp:
        main_tags[700] = 1, xmp
    data[:8] = b"II*\0" + struct.pack("<I", append_ifd(main_tags))
    return bytes(data)
