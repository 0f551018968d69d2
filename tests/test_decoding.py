"""Picture decoding: each test indexes a file and inspects the encoder's input."""

import io
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import tifffile
from cameras import encode_dng
from PIL import Image, ImageCms, TiffImagePlugin, TiffTags
from support import run_python_code, write_solid_picture

from semblant import InputError

pillow_heif.register_heif_opener()

RED = (200, 30, 30)
GREEN = (30, 200, 30)
BLUE = (30, 30, 200)
WHITE = (255, 255, 255)
QUADRANT_COLOURS = np.array([[RED, GREEN], [BLUE, (90, 90, 90)]], np.uint8)
UPRIGHT_IMAGE = Image.fromarray(QUADRANT_COLOURS).resize((192, 128), Image.Resampling.NEAREST)
Transpose = Image.Transpose
INVERSE_ORIENTATION_TRANSPOSES = [
    None,
    Transpose.FLIP_LEFT_RIGHT,
    Transpose.ROTATE_180,
    Transpose.FLIP_TOP_BOTTOM,
]
INVERSE_ORIENTATION_TRANSPOSES += [
    Transpose.TRANSPOSE,
    Transpose.ROTATE_90,
    Transpose.TRANSVERSE,
    Transpose.ROTATE_270,
]


def encode_image_bytes(image, image_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


@pytest.fixture
def index_file(lib, tmp_path):
    def index_file(data, name="picture"):
        (tmp_path / "photos").mkdir(exist_ok=True)
        (tmp_path / "photos" / name).write_bytes(data)
        return lib.index(tmp_path / "photos")

    return index_file


@pytest.fixture
def get_encoder_input(index_file, encoder):
    def get_encoder_input(data, name="picture"):
        report = index_file(data, name)
        assert report.added == 1
        assert report.skipped == []
        assert encoder.encoded_images[-1].mode == "RGB"
        return encoder.encoded_images[-1]

    return get_encoder_input


def assert_quadrant_colours(image, expected, tolerance=12):
    points = [[(image.width * x // 4, image.height * y // 4) for x in (1, 3)] for y in (1, 3)]
    actual = np.array([[image.getpixel(point) for point in row] for row in points])
    np.testing.assert_allclose(actual, np.broadcast_to(expected, actual.shape), atol=tolerance)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(get_encoder_input, lib, image_format, orientation):
    transpose = INVERSE_ORIENTATION_TRANSPOSES[orientation - 1]
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = encode_image_bytes(
        UPRIGHT_IMAGE if transpose is None else UPRIGHT_IMAGE.transpose(transpose),
        image_format,
        exif=exif.tobytes(),
    )
    image = get_encoder_input(data)
    assert_quadrant_colours(image, QUADRANT_COLOURS)
    assert image.width < 192
    for like in (data, Image.open(io.BytesIO(data))):
        assert lib.search(like=like, box=(100, 0, 192, 60))[0].box == (96, 0, 192, 64)


@pytest.mark.parametrize(
    ("image_format", "name"),
    [("JPEG", "a.HEIC"), ("JPEG", "a.nef"), ("GIF", "a"), ("BMP", "a.txt"), ("JPEG2000", "a.JPG")],
)
def test_format_is_detected_from_content(get_encoder_input, image_format, name):
    assert_quadrant_colours(
        get_encoder_input(encode_image_bytes(UPRIGHT_IMAGE, image_format), name), QUADRANT_COLOURS
    )


@pytest.mark.parametrize(
    ("image_format", "dtype", "low", "high"),
    [
        ("PNG", "<u2", 291, 694),
        ("PNG", "<u2", 0, 65535),
        ("TIFF", ">u2", 0, 4095),
        ("TIFF", "<i4", -500, 100_000),
        ("TIFF", "<f4", 0.001, 0.02),
    ],
)
def test_high_bit_depth_grey_is_scaled_by_its_range(
    get_encoder_input, image_format, dtype, low, high
):
    fractions = np.array([[0, 0.25], [0.5, 1]])
    values = (low + fractions * (high - low)).repeat(32, 0).repeat(32, 1).astype(dtype)
    if values.dtype.kind == "f":
        values[0, :2] = np.nan, np.inf
    assert_quadrant_colours(
        get_encoder_input(encode_image_bytes(Image.fromarray(values), image_format)),
        fractions[..., None] * 255,
        2,
    )


@pytest.mark.parametrize(
    ("image_format", "mode"),
    [(image_format, "RGBA") for image_format in ("PNG", "WEBP", "TIFF", "AVIF", "HEIF", "GIF")]
    + [("PNG", "LA"), ("PNG", "P")],
)
def test_transparency_is_composited_on_white(get_encoder_input, image_format, mode):
    image = Image.new("RGBA", (128, 128), (0, 0, 0, 0))
    image.paste((90, 90, 90, 255), (0, 64, 128, 128))
    expected = [[WHITE], [(90, 90, 90)]]
    assert_quadrant_colours(
        get_encoder_input(encode_image_bytes(image.convert(mode), image_format)), expected
    )


@pytest.mark.parametrize(
    ("image_format", "mode"), [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "LAB")]
)
def test_cmyk_and_lab_are_converted_to_rgb(get_encoder_input, image_format, mode):
    image = get_encoder_input(encode_image_bytes(UPRIGHT_IMAGE.convert(mode), image_format))
    assert_quadrant_colours(image, QUADRANT_COLOURS, 15)  # 8-bit Lab is coarsely quantized


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_icc_profile_is_applied(get_encoder_input, image_format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    assert_quadrant_colours(
        get_encoder_input(encode_image_bytes(UPRIGHT_IMAGE, image_format, icc_profile=swapped)),
        QUADRANT_COLOURS[..., ::-1],
    )


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "expected"),
    [
        (12, 13, (187, 77, 70), (202, 68, 65)),  # Display P3
        (9, 16, (108, 108, 108), (125, 125, 125)),  # PQ: 42 nits, a fifth of diffuse white
        (9, 18, (110, 110, 110), (116, 116, 116)),  # HLG: 36 nits
    ],
)
def test_colour_code_points_are_applied(
    get_encoder_input, lib, primaries, transfer, stored, expected
):
    options = {"color_primaries": primaries, "transfer_characteristics": transfer, "quality": 100}
    data = encode_image_bytes(Image.new("RGB", (64, 64), stored), "HEIF", **options)
    assert_quadrant_colours(get_encoder_input(data), expected, 3)
    assert lib.search(like=Image.open(io.BytesIO(data)))[0].score == pytest.approx(1, abs=0.001)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "metadata", [{"icc_profile": b"junk" * 50}, {"exif": b"Exif\0\0MM\0*\xff\xff\xff\xffjunk"}]
)
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_picture_with_corrupt_metadata_is_indexed(get_encoder_input, image_format, metadata):
    assert_quadrant_colours(
        get_encoder_input(encode_image_bytes(UPRIGHT_IMAGE, image_format, **metadata)),
        QUADRANT_COLOURS,
    )


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("missing_byte_count", [2, 200])
def test_slightly_truncated_jpeg_is_indexed(
    get_encoder_input, samples, missing_byte_count, progressive
):
    cat = Image.open(samples / "chelsea.png")
    image = get_encoder_input(
        encode_image_bytes(cat, "JPEG", progressive=progressive)[:-missing_byte_count]
    )
    actual = np.asarray(image.resize((4, 3)), int)
    expected = np.asarray(cat.resize((4, 3)), int)
    np.testing.assert_allclose(actual, expected, atol=8)


@pytest.mark.parametrize("image_format", ["GIF", "PNG", "WEBP"])
def test_animation_uses_a_non_blank_frame(get_encoder_input, image_format):
    blank = Image.new("RGB", UPRIGHT_IMAGE.size)
    assert_quadrant_colours(
        get_encoder_input(
            encode_image_bytes(blank, image_format, save_all=True, append_images=[UPRIGHT_IMAGE])
        ),
        QUADRANT_COLOURS,
    )


@pytest.mark.parametrize("size", [(1, 1), (30_000, 2_000), (16_000, 12_500)])
def test_extreme_sizes_are_indexed(get_encoder_input, lib, size):
    assert_quadrant_colours(
        get_encoder_input(encode_image_bytes(Image.new("L", size, 90), "JPEG")), 90
    )
    left, top, right, bottom = lib.search("grey")[0].box
    assert 0 <= left < right <= size[0]
    assert 0 <= top < bottom <= size[1]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [23_000, 100_000])
def test_pixel_limit_is_checked_from_the_header(index_file, side):
    data = encode_image_bytes(UPRIGHT_IMAGE, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    report = index_file(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "limit of 500 megapixels" in report.skipped[0].reason


@pytest.mark.parametrize("name", ["a.dng", "a.tif", "a"])
def test_raw_file_uses_its_large_preview_or_is_developed(get_encoder_input, lib, name):
    grey = Image.new("RGB", (1800, 1200), "grey")
    assert_quadrant_colours(
        get_encoder_input(encode_dng(grey, UPRIGHT_IMAGE.resize((900, 600))), name),
        QUADRANT_COLOURS,
    )
    (hit,) = lib.search(where='taken = 2021-06-30 and camera = "maker model 1"')
    assert (hit.width, hit.height) == grey.size
    assert Image.open(io.BytesIO(lib.preview(hit).jpeg)).size == (480, 320)
    hit.path.unlink()
    lib.index(write_solid_picture(hit.path.with_name("red.png")).parent)
    assert_hues(get_encoder_input(encode_dng(UPRIGHT_IMAGE, grey.resize((160, 107))), name))


def assert_hues(image):
    """Compare only hues, because RAW development adjusts the brightness."""
    corners = np.asarray(image.resize((2, 2), Image.Resampling.NEAREST)).reshape(4, 3)
    assert corners[:3].argmax(axis=1).tolist() == [0, 1, 2]
    assert np.ptp(corners[3]) < 20


@pytest.mark.parametrize("preview", [None, "as stored", "upright"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_raw_orientation_is_applied_once(get_encoder_input, lib, orientation, preview):
    transpose = INVERSE_ORIENTATION_TRANSPOSES[orientation - 1]
    upright = UPRIGHT_IMAGE.resize((900, 600))
    stored = upright if transpose is None else upright.transpose(transpose)
    preview_image = upright if preview == "upright" and orientation > 4 else stored
    assert_hues(
        get_encoder_input(encode_dng(stored, preview and preview_image, orientation), "a.dng")
    )
    assert [(hit.width, hit.height) for hit in lib.search("red")] == [(900, 600)]


def test_unreadable_raw_file_is_not_indexed_by_its_thumbnail(index_file):
    data = encode_image_bytes(UPRIGHT_IMAGE, "TIFF", tiffinfo={50706: b"\1\4\0\0"})
    assert "RAW" in index_file(data[:-2000], "a.tif").skipped[0].reason


@pytest.mark.parametrize("image_format", ["MPO", "TIFF", "gain map"])
def test_multi_picture_file_uses_the_first_picture(get_encoder_input, image_format):
    other = Image.new("RGB", UPRIGHT_IMAGE.size, BLUE)
    concatenated = encode_image_bytes(UPRIGHT_IMAGE, "JPEG") + encode_image_bytes(other, "JPEG")
    data = (
        concatenated
        if image_format == "gain map"
        else encode_image_bytes(
            UPRIGHT_IMAGE.copy(), image_format, save_all=True, append_images=[other.copy()]
        )
    )
    assert_quadrant_colours(get_encoder_input(data), QUADRANT_COLOURS)


def test_psd_file_is_indexed(get_encoder_input):
    header = struct.pack(
        ">4sH6xHIIHH14x", b"8BPS", 1, 3, UPRIGHT_IMAGE.height, UPRIGHT_IMAGE.width, 8, 3
    )
    assert_quadrant_colours(
        get_encoder_input(header + b"".join(band.tobytes() for band in UPRIGHT_IMAGE.split())),
        QUADRANT_COLOURS,
    )


@pytest.mark.parametrize("degrees", [0, TiffImagePlugin.IFDRational(0, 0)])
def test_invalid_capture_time_and_gps_are_ignored(get_encoder_input, lib, degrees):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2021:06:30 24:10:00"
    exif.get_ifd(0x8825).update({1: "N", 2: (degrees,) * 3, 3: "E", 4: (degrees,) * 3})
    get_encoder_input(encode_image_bytes(UPRIGHT_IMAGE, "JPEG", exif=exif))
    assert "taken" not in lib.picture(1).metadata


@pytest.mark.parametrize("name", ["SEMBLANT_MAX_MEGAPIXELS", "SEMBLANT_MAX_GIGABYTES"])
@pytest.mark.parametrize(
    "data",
    [encode_image_bytes(UPRIGHT_IMAGE, "BMP"), encode_dng(UPRIGHT_IMAGE)],
    ids=["BMP", "DNG"],
)
def test_environment_variables_override_the_limits(index_file, lib, monkeypatch, name, data):
    monkeypatch.setenv(name, "0.00001")
    assert name in index_file(data).skipped[0].reason
    monkeypatch.setenv(name, "lots")
    with pytest.raises(InputError, match=name):
        lib.index()
    monkeypatch.delenv(name)
    assert lib.index().added == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "GIF"])
def test_corrupt_files_are_indexed_or_skipped(lib, tmp_path, image_format):
    rng = np.random.default_rng(0)
    data = np.frombuffer(encode_image_bytes(UPRIGHT_IMAGE, image_format), np.uint8)
    (tmp_path / "photos").mkdir()
    for number in range(30):
        corrupt_data = data[: rng.integers(1, len(data))].copy() if number % 2 else data.copy()
        corrupt_data[rng.integers(min(len(corrupt_data), 600), size=3)] = rng.integers(256, size=3)
        (tmp_path / f"photos/{number}.jpg").write_bytes(corrupt_data.tobytes())
    report = lib.index(tmp_path / "photos")
    assert report.added + len(report.skipped) == 30
    assert list(lib.status().skipped) == report.skipped


def encode_tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("dtype", "top", "bottom", "photometric"),
    [("u2", 4000, 0, "miniswhite"), ("u4", 5, 2**32 - 1, "minisblack")],
)
def test_high_bit_depth_tiff_is_not_inverted(get_encoder_input, dtype, top, bottom, photometric):
    values = np.array([[top], [bottom]], dtype).repeat(32, 0).repeat(64, 1)
    assert_quadrant_colours(
        get_encoder_input(encode_tiff(values, photometric=photometric)), [[[0]], [[255]]]
    )


def test_file_that_would_decode_incorrectly_is_skipped(index_file, samples):
    cat = Image.open(samples / "chelsea.png")
    png = encode_image_bytes(cat, "PNG")
    index_file(png[:5000] + bytes(2000) + png[7000:])
    report = index_file(encode_image_bytes(cat, "JPEG")[:3000], "cut")
    assert report.added == 0
    assert len(report.skipped) == 2


PEAK_MEMORY_SCRIPT = """
import gc, sys, threading, time, psutil
from support import open_fake_library
gc.disable()  # collection times are nondeterministic
thread = threading.Thread(target=open_fake_library(sys.argv[1]).index, args=[sys.argv[2]])
thread.start()
peak = 0
parent = psutil.Process()
while thread.is_alive():
    time.sleep(0.005)
    usages = [process.memory_info() for process in (parent, *parent.children())]
    peak = max(peak, sum(usage.rss - usage.shared for usage in usages))
print(peak // 1000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("image_format", "side", "file_count", "kept_fraction", "max_megabytes"),
    [
        ("JPEG", 10_000, 1, 1, 200),  # 400 MB at full size
        ("PNG", 11_000, 2, 1, 800),  # 480 MB each, so they are decoded sequentially
        ("PNG", 3_000, 30, 0.9, 600),  # truncated; 36 MB each
    ],
)
def test_peak_memory_is_bounded(
    tmp_path, image_format, side, file_count, kept_fraction, max_megabytes
):
    data = encode_image_bytes(Image.new("RGB", (side, side), RED), image_format, compress_level=1)
    (tmp_path / "photos").mkdir()
    for number in range(file_count):
        (tmp_path / f"photos/{number}").write_bytes(
            data[: int(len(data) * kept_fraction)] + bytes(number)
        )
    affinity_script = "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])"
    peak_kilobytes = run_python_code(
        affinity_script + PEAK_MEMORY_SCRIPT,
        tmp_path / "lib",
        tmp_path / "photos",
        cwd=Path(__file__).parent,
    )
    assert int(peak_kilobytes) / 1000 < max_megabytes


@pytest.mark.filterwarnings("ignore:Metadata Warning")
@pytest.mark.parametrize("tag_type", [TiffTags.ASCII, TiffTags.LONG])
def test_a_tiff_with_xmp_of_the_wrong_type_is_indexed(lib, tmp_path, tag_type):
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.tagtype[700] = tag_type
    tags[700] = "<x/>" if tag_type == TiffTags.ASCII else (1, 2)
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (8, 8), RED).save(tmp_path / "photos/a.tif", tiffinfo=tags)
    assert lib.index(tmp_path / "photos").added == 1
