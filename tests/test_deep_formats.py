"""High-bit-depth colour, and HEIF orientation, as they reach the encoder."""

import struct
import zlib

import numpy as np
import pytest
from deep_images import encode_16_bit_png, encode_heif_without_irot, encode_psd, encode_tiff
from PIL import Image, ImageCms
from test_decoding import (
    INVERSE_ORIENTATION_TRANSPOSES,
    QUADRANT_COLOURS,
    UPRIGHT_IMAGE,
    assert_quadrant_colours,
)
from test_keywords import build_keyword_packet

PIXELS = np.asarray(UPRIGHT_IMAGE)
UNIT_PIXELS = PIXELS / 255
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ENCODERS_16_BIT = {
    "png": encode_16_bit_png,
    "tiff": encode_tiff,
    "big-endian tiff": lambda samples: encode_tiff(samples, byteorder=">"),
    "deflate tiff": lambda samples: encode_tiff(samples, compression="zlib", predictor=True),
    "planar tiff": lambda samples: encode_tiff(np.moveaxis(samples, 2, 0), planarconfig="separate"),
    "planar deflate tiff": lambda samples: encode_tiff(
        np.moveaxis(samples, 2, 0), planarconfig="separate", compression="zlib", predictor=True
    ),
}


@pytest.fixture
def index_file(lib, tmp_path):
    def index_file(data):
        (tmp_path / "photos").mkdir()
        (tmp_path / "photos/image").write_bytes(data)
        return lib.index(tmp_path / "photos", objects=False)

    return index_file


@pytest.fixture
def get_encoder_input(index_file, encoder):
    def get_encoder_input(data):
        assert index_file(data).skipped == []
        return encoder.encoded_images[-1]

    return get_encoder_input


def scale_to_uint16(white_level):
    return np.rint(UNIT_PIXELS * white_level).astype(np.uint16)


@pytest.mark.parametrize("encoding", ENCODERS_16_BIT)
@pytest.mark.parametrize("bit_count", [10, 12, 14, 16])
def test_unscaled_sensor_values_fill_the_range(get_encoder_input, encoding, bit_count):
    samples = scale_to_uint16(2**bit_count - 1)
    if bit_count == 14:
        samples[0, 0] = 2**bit_count - 1
    assert_quadrant_colours(
        get_encoder_input(ENCODERS_16_BIT[encoding](samples)), QUADRANT_COLOURS, 1
    )


@pytest.mark.parametrize("opaque_level", [4095, 65535])
def test_12_bit_colour_with_alpha_stays_opaque(get_encoder_input, opaque_level):
    alpha = np.full(PIXELS.shape[:2], opaque_level, np.uint16)
    data = encode_16_bit_png(np.dstack([scale_to_uint16(4095), alpha]))
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS, 1)


def test_a_declared_maximum_is_the_white_level(get_encoder_input):
    data = encode_tiff(scale_to_uint16(2000), extratags=[(281, "H", 3, (4095,) * 3)])
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS * (2000 / 4095), 1)


@pytest.mark.parametrize(
    ("white_level", "profile"),
    [(2500, None), (7000, None), (16383, None), (4095, SRGB_PROFILE)],
    ids=["4%", "11%", "25%", "6% with a profile"],
)
def test_a_dark_16_bit_photograph_stays_dark(get_encoder_input, white_level, profile):
    data = encode_tiff(scale_to_uint16(white_level), iccprofile=profile)
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS * (white_level / 65535), 2)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("f2", {}),
        ("f4", {"byteorder": ">", "rowsperstrip": 50}),
        ("f4", {"compression": "zlib", "tile": (48, 80)}),
        ("f8", {"bigtiff": True}),
    ],
)
def test_float_rgb_tiff_is_indexed(get_encoder_input, dtype, options):
    samples = UNIT_PIXELS.astype(dtype)
    samples[0, 0] = np.nan, np.inf, -1
    assert_quadrant_colours(get_encoder_input(encode_tiff(samples, **options)), QUADRANT_COLOURS, 1)


def test_the_floating_point_predictor_is_reversed(get_encoder_input):
    height, width, _ = PIXELS.shape
    byte_planes = UNIT_PIXELS.astype(">f4").view("u1").reshape(height, -1, 4).transpose(0, 2, 1)
    differences = np.diff(byte_planes.reshape(height, -1, 3), axis=1, prepend=np.uint8(0))
    strips = iter([zlib.compress(differences.tobytes())])
    options = {"compression": "zlib", "predictor": 2, "rowsperstrip": height, "byteorder": "<"}
    data = encode_tiff(strips, shape=(height, width, 3), dtype="i4", **options)
    for old_entry, new_entry in [
        (struct.pack("<HHIH", 317, 3, 1, 2), struct.pack("<HHIH", 317, 3, 1, 3)),  # Predictor
        (struct.pack("<3H", 2, 2, 2), struct.pack("<3H", 3, 3, 3)),  # SampleFormat
    ]:
        data = data.replace(old_entry, new_entry, 1)
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS, 1)


@pytest.mark.parametrize("dtype", ["f4", "u4"])
def test_values_above_one_are_scaled_by_the_brightest(get_encoder_input, dtype):
    data = encode_tiff(PIXELS.astype(dtype) * 100)
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS * (255 / PIXELS.max()), 1)


@pytest.mark.parametrize("alpha_type", ["assocalpha", "unassalpha"])
def test_float_transparency_is_composited_on_white(get_encoder_input, alpha_type):
    colour = UNIT_PIXELS * (0.5 if alpha_type == "assocalpha" else 1)
    samples = np.dstack([colour, np.full(PIXELS.shape[:2], 0.5)]).astype("f4")
    image = get_encoder_input(encode_tiff(samples, extrasamples=[alpha_type]))
    assert_quadrant_colours(image, QUADRANT_COLOURS / 2 + 127, 2)


def test_float_tiff_keeps_its_orientation_and_keywords(get_encoder_input, lib):
    xmp = build_keyword_packet(["Anna"])
    tags = [(274, "H", 1, 6), (700, "B", len(xmp), xmp)]
    data = encode_tiff(np.rot90(UNIT_PIXELS).astype("f4"), extratags=tags)
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS, 1)
    (hit,) = lib.search(where="keyword = anna")
    assert (hit.width, hit.height) == UPRIGHT_IMAGE.size


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("extra_channel_count", [0, 2])
def test_16_bit_psd_is_indexed(get_encoder_input, is_compressed, extra_channel_count):
    samples = np.pad(PIXELS.astype(np.uint16) << 8, ((0, 0), (0, 0), (0, extra_channel_count)))
    assert_quadrant_colours(
        get_encoder_input(encode_psd(samples, 3, is_compressed)), QUADRANT_COLOURS, 1
    )


@pytest.mark.parametrize(("mode", "colour_mode"), [("L", 1), ("CMYK", 4), ("LAB", 9)])
def test_16_bit_psd_in_other_colour_modes(get_encoder_input, mode, colour_mode):
    converted = UPRIGHT_IMAGE.convert(mode)
    samples = np.dstack(converted.split()).astype(np.uint16) * 257
    image = get_encoder_input(encode_psd(~samples if mode == "CMYK" else samples, colour_mode))
    expected = converted.convert("RGB").resize((2, 2), Image.Resampling.NEAREST)
    assert_quadrant_colours(image, np.asarray(expected), 2)


def test_the_profile_of_a_16_bit_psd_is_applied(get_encoder_input):
    profile = SRGB_PROFILE.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ")
    data = encode_psd(scale_to_uint16(65535), icc_profile=profile.replace(b"?XYZ", b"bXYZ"))
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS[..., ::-1])


def test_32_bit_psd_is_linear(get_encoder_input):
    assert_quadrant_colours(
        get_encoder_input(encode_psd((UNIT_PIXELS**2.2).astype("f4"))), QUADRANT_COLOURS, 6
    )


@pytest.mark.parametrize("encode", [encode_psd, encode_tiff])
def test_a_truncated_file_is_skipped(index_file, encode):
    (skipped,) = index_file(encode(UNIT_PIXELS.astype("f4"))[:-1000]).skipped
    assert skipped.reason.startswith("truncated")


@pytest.mark.parametrize("orientation", range(2, 9))
def test_heif_without_irot_follows_its_exif(get_encoder_input, lib, orientation):
    stored = UPRIGHT_IMAGE.transpose(INVERSE_ORIENTATION_TRANSPOSES[orientation - 1])
    image = get_encoder_input(encode_heif_without_irot(stored, orientation, stored.size))
    assert_quadrant_colours(image, QUADRANT_COLOURS)
    (hit,) = lib.search("red", cutoff=False)
    assert (hit.width, hit.height) == UPRIGHT_IMAGE.size


def test_heif_that_a_converter_rotated_is_not_rotated_again(get_encoder_input):
    data = encode_heif_without_irot(UPRIGHT_IMAGE, 6, UPRIGHT_IMAGE.size[::-1])
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS)
