"""The fields `sharpness` and `monochrome`, which are measured from the pixels."""

import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage
from skimage import data
from support import get_hit_stems, open_fake_library

from semblant.common.file_signature import get_file_signature

BLURRED = "sharpness < 33"


def add_noise(image, deviation):
    noise = np.random.default_rng(0).normal(0, deviation, np.shape(image))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def create_variants():
    """Return variants of one photograph by name."""
    sharp = Image.fromarray(data.astronaut())
    blurred = sharp.filter(ImageFilter.GaussianBlur(3))
    subject = blurred.copy()
    subject.paste(sharp.crop((150, 50, 310, 210)), (150, 50))
    grey = sharp.convert("L")
    spot_colour = grey.convert("RGB")
    spot_colour.paste("red", (100, 100, 150, 150))
    mosaic = Image.fromarray(np.tile(np.asarray(sharp), (3, 3, 1)))
    return {
        "sharp": sharp,
        "sharp small": sharp.resize((96, 96)),
        "sharp large": mosaic,
        "sharp dark": sharp.point(lambda value: value // 4),
        "sharp subject": subject,
        "blurred": blurred,
        "blurred noisy": add_noise(blurred, 4),
        "blurred large": mosaic.filter(ImageFilter.GaussianBlur(9)),
        "blurred by shake": Image.fromarray(ndimage.uniform_filter1d(np.asarray(sharp), 15, 0)),
        "monochrome": grey,
        "monochrome noisy": add_noise(grey.convert("RGB"), 8),
        "monochrome tinted": ImageOps.colorize(grey, (0, 4, 10), (238, 246, 255)),
        "monochrome sepia": ImageOps.colorize(grey, "black", "white", (160, 125, 85)),
        "spot colour": spot_colour,
        "faded colour": Image.blend(grey.convert("RGB"), sharp, 0.3),
        "sky": Image.new("RGB", (300, 200), "skyblue"),
    }


@pytest.fixture(scope="module")
def variants_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("variants")
    for name, image in create_variants().items():
        image.save(directory / f"{name}.jpg", quality=85)
    return directory


@pytest.fixture(scope="module")
def variants_lib(tmp_path_factory, variants_directory):
    with open_fake_library(tmp_path_factory.mktemp("library")) as library:
        library.index(variants_directory, objects=False)
        yield library


def search_stems(library, condition):
    return get_hit_stems(library.search(where=condition, limit=None))


def list_stems(directory, prefix):
    return {path.stem for path in directory.glob(f"{prefix}*")}


def test_blur_is_found_at_any_size(variants_lib, variants_directory):
    actual = search_stems(variants_lib, f"{BLURRED} and name != sky")

    assert actual == list_stems(variants_directory, "blurred")


def test_tinted_and_noisy_pictures_are_monochrome(variants_lib, variants_directory):
    assert search_stems(variants_lib, "monochrome = yes") == list_stems(
        variants_directory, "monochrome"
    )


def test_picture_details_have_both_fields(variants_lib):
    (hit,) = variants_lib.search(where="name = sharp")

    metadata = variants_lib.picture(hit.id).metadata

    assert 45 < metadata["sharpness"] <= 100
    assert metadata["monochrome"] is False


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 3)])
def test_a_tiny_picture_is_measured(lib, tmp_path, size):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", size, "grey").save(tmp_path / "photos/grey.png")

    lib.index(tmp_path / "photos", objects=False)

    assert search_stems(lib, "monochrome and sharpness = 0") == {"grey"}


def test_an_undecodable_older_picture_is_tried_once(lib, photos):
    lib.index(photos, objects=False)
    os.truncate(photos / "red.png", 40)
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE pictures SET sharpness = NULL, monochrome = NULL")
        query = "UPDATE files SET size = ?, modified = ?, changed = ? WHERE name = ?"
        db.execute(query, (*get_file_signature((photos / "red.png").stat()), b"red.png"))

    lib.index(objects=False)

    hits = lib.search(where="sharpness < 33")
    assert (hits.total, hits.pending) == (2, 0)
    events = []
    open_fake_library(lib.path, progress=events.append).index(objects=False)
    assert "Measuring sharpness" not in {event.stage for event in events}


def test_an_older_library_is_measured_without_encoding(lib, encoder, variants_directory):
    lib.index(variants_directory, objects=False)
    expected = lib.export("csv")
    with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
        db.execute("UPDATE pictures SET sharpness = NULL, monochrome = NULL")
    encoder.encoded_images.clear()

    lib.index(objects=False)

    assert lib.export("csv") == expected
    assert encoder.encoded_images == []
