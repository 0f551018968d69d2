"""`preview(box=...)` returns the original's pixels, whatever the format and the orientation."""

import io

import numpy as np
import pytest
from cameras import encode_dng
from PIL import Image, ImageOps
from pillow_heif import from_pillow
from support import write_solid_picture

from semblant import InputError, PictureError

BOX = (16, 32, 80, 64)


def decode_region(lib, picture, box=BOX, size=4096):
    return Image.open(io.BytesIO(lib.preview(picture, size, box=box).jpeg))


def measure_difference(image, expected):
    return np.abs(np.asarray(image, float) - np.asarray(expected, float)).mean()


def draw_stripes(size, stripe_width):
    is_white = np.arange(size[0]) // stripe_width % 2
    return Image.fromarray(np.tile(255 * is_white.astype(np.uint8), (size[1], 1))).convert("RGB")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_region_is_cut_from_the_upright_picture(lib, tmp_path, orientation):
    noise = np.random.default_rng(0).integers(0, 256, (6, 8), np.uint8)
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise).resize((160, 120)).save(tmp_path / "a.png", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "a.png")).convert("RGB").crop(BOX)

    assert measure_difference(decode_region(lib, tmp_path / "a.png"), expected) < 1.5


def test_heic_region_has_single_pixels_beyond_the_largest_preview(lib, tmp_path):
    stripes = draw_stripes((5000, 64), 1)
    from_pillow(stripes).save(tmp_path / "a.heic", quality=90)
    box = (4900, 0, 5000, 64)

    assert measure_difference(decode_region(lib, tmp_path / "a.heic", box), stripes.crop(box)) < 20


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("preview_size", [None, (1080, 720)])
def test_raw_region_has_the_detail_of_the_sensor(lib, tmp_path, orientation, preview_size):
    sensor = draw_stripes((1200, 800), 8)
    preview = preview_size and Image.new("RGB", preview_size, "gray")
    (tmp_path / "a.dng").write_bytes(encode_dng(sensor, preview, orientation))
    upright = sensor.transpose(Image.Transpose.ROTATE_270) if orientation == 6 else sensor

    assert measure_difference(decode_region(lib, tmp_path / "a.dng"), upright.crop(BOX)) < 30


def test_region_is_scaled_down_and_validated(lib, tmp_path):
    path = write_solid_picture(tmp_path / "photos/red.png", size=(100, 100))
    lib.index(path.parent, objects=False, text=False)
    (hit,) = lib.search("red")

    assert decode_region(lib, hit.id, size=32).size == (32, 16)
    for box in [(0, 0, 101, 10), (50, 0, 10, 10), (1, 2, 3)]:
        with pytest.raises(InputError, match="box"):
            lib.preview(hit.id, box=box)
    path.unlink()
    with pytest.raises(PictureError, match="offline, deleted"):
        lib.preview(hit.id, box=BOX)
