"""JPEG XL files decode like the other formats, and their size is checked before decoding."""

import io
import struct

import brotli
import numpy as np
import pillow_jxl
import pytest
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from support import open_fake_library
from test_keywords import build_rdf_array, build_xmp_packet
from videos import create_scene, measure_difference

from semblant.errors import PictureError
from semblant.media.decode import decode_picture

SCENE = create_scene(1)


def encode_pixels(mode: str, pixels: np.ndarray) -> bytes:
    """Return a bare, lossless codestream."""
    encoder = pillow_jxl.Encoder(mode, True, 100, 0, 1, False, True, 1)
    return bytes(encoder(pixels.tobytes(), pixels.shape[1], pixels.shape[0], jpeg_encode=False))


def recompress_jpeg(image: Image.Image, **options: object) -> bytes:
    """Return a container with a JPEG of `image`, whose orientation and profile it takes over."""
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=95, **options)
    encoder = pillow_jxl.Encoder("RGB", False, 90, 0, 1, True, True, 1)
    return bytes(encoder(jpeg.getvalue(), *image.size, jpeg_encode=True))


def create_container(*boxes: tuple[bytes, bytes]) -> bytes:
    header = [(b"JXL ", b"\r\n\x87\n"), (b"ftyp", b"jxl \0\0\0\0jxl ")]
    return b"".join(
        struct.pack(">I4s", 8 + len(content), box_type) + content
        for box_type, content in (*header, *boxes)
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_is_applied_once(orientation):
    stored = SCENE.copy()
    stored.getexif()[Tag.Orientation] = orientation
    expected = ImageOps.exif_transpose(stored)

    picture = decode_picture(recompress_jpeg(stored, exif=stored.getexif()), 64)

    assert (picture.width, picture.height) == expected.size
    assert measure_difference(picture.image, expected) < 4


@pytest.mark.parametrize(("mode", "channel_count"), [("RGBA", 4), ("LA", 2)])
def test_transparency_is_composited_on_white(mode, channel_count):
    pixels = np.zeros((8, 8, channel_count), np.uint8)
    pixels[:, 4:, -1] = 255

    image = decode_picture(encode_pixels(mode, pixels), 8).image

    assert image.getpixel((0, 0)) == (255, 255, 255)
    assert image.getpixel((7, 0)) == (0, 0, 0)


def test_16_bit_grey_is_scaled_by_its_range():
    pixels = np.linspace(291, 694, 64).astype(np.uint16).reshape(8, 8)

    image = decode_picture(encode_pixels("I;16", pixels), 8).image

    assert image.getextrema()[0] == (0, 255)


def test_the_colour_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    data = recompress_jpeg(Image.new("RGB", (16, 16), (200, 0, 0)), icc_profile=swapped)

    assert decode_picture(data, 16).image.getpixel((8, 8)) == pytest.approx((0, 0, 200), abs=12)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_metadata_boxes_are_indexed(tmp_path, is_compressed):
    exif = Image.Exif()
    exif[Tag.Orientation] = 6  # the codestream's takes precedence
    exif.get_ifd(IFD.Exif)[Tag.DateTimeOriginal] = "2021:06:30 17:05:00"
    xmp = build_xmp_packet(build_rdf_array("dc:subject", "harbour"))
    boxes = [(b"Exif", bytes(4) + exif.tobytes()[6:]), (b"xml ", xmp)]
    if is_compressed:
        boxes = [(b"brob", box_type + brotli.compress(content)) for box_type, content in boxes]
    codestream = encode_pixels("RGB", np.asarray(SCENE))
    parts = [(b"jxlp", bytes(4) + codestream[:3]), (b"jxlp", b"\x80\0\0\1" + codestream[3:])]
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jxl").write_bytes(create_container(parts[0], *boxes, parts[1]))
    library = open_fake_library(tmp_path / "library")

    library.index(tmp_path / "photos", objects=False)

    (hit,) = library.search(where="format = jxl")
    metadata = library.picture(hit.id).metadata
    assert (hit.width, hit.height) == SCENE.size
    assert metadata["taken"] == "2021-06-30T17:05:00"
    assert metadata["keywords"] == "harbour"


def test_the_pixel_limit_is_checked_before_decoding():
    side_field = 2 | (99_999 << 2)
    header_bits = side_field << 1 | 1 << 21 | 1 << 24  # a square, with the default metadata

    with pytest.raises(PictureError, match="limit of 500 megapixels"):
        decode_picture(b"\xff\x0a" + header_bits.to_bytes(4, "little"), 64)


def test_cmyk_is_refused_because_the_decoder_omits_black(monkeypatch):
    """The plug-in cannot encode CMYK, so only the profile that its decoder returns is replaced."""
    data = encode_pixels("RGB", np.asarray(SCENE))
    is_jpeg, info, pixels, profile, boxes = pillow_jxl.Decoder()(data)
    result = is_jpeg, info, pixels, profile.replace(b"mntrRGB ", b"prtrCMYK"), boxes
    monkeypatch.setattr(pillow_jxl, "Decoder", lambda num_threads: lambda codestream: result)

    with pytest.raises(PictureError, match="CMYK is not supported"):
        decode_picture(data, 64)


def test_a_truncated_file_is_damaged():
    data = encode_pixels("RGB", np.asarray(SCENE))

    with pytest.raises(PictureError, match="damaged: the JPEG XL data"):
        decode_picture(data[: len(data) // 2], 64)
