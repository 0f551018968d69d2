"""The next `index` corrects what the release that wrote format 6 misread."""

import hashlib
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from deep_images import encode_16_bit_png, encode_heif_without_irot
from PIL import Image
from support import get_hit_names, get_report_counts
from test_decoding import (
    QUADRANT_COLOURS,
    UPRIGHT_IMAGE,
    assert_quadrant_colours,
    encode_image_bytes,
)
from test_keywords import build_keyword_packet, encode_picture_with_metadata

from semblant.common.file_signature import get_file_signature

SAMPLES_12_BIT = np.asarray(UPRIGHT_IMAGE).astype(np.uint16) * 16
SIDEWAYS = UPRIGHT_IMAGE.transpose(Image.Transpose.ROTATE_90)


@pytest.fixture
def index_as_misread(lib, tmp_path):
    def index_as_misread(data, misread_data):
        """Leave a migrated database that describes `misread_data` for a file holding `data`."""
        path = tmp_path / "photos/a.jpg"
        path.parent.mkdir()
        path.write_bytes(misread_data)
        (tmp_path / "catalogue.csv").write_text("file,artist\na.jpg,Ann")
        lib.index(path.parent, metadata=tmp_path / "catalogue.csv")
        path.write_bytes(data)
        with closing(sqlite3.connect(lib.path / "catalogue.sqlite")) as db, db:
            db.execute("UPDATE pictures SET digest = ?", [hashlib.sha256(data).digest()])
            db.execute(
                "UPDATE files SET size = ?, modified = ?, changed = ?",
                get_file_signature(path.stat()),
            )
            db.execute("DELETE FROM proper_names")
            db.execute("INSERT INTO outdated_pictures SELECT id FROM pictures")
        return path

    return index_as_misread


@pytest.mark.parametrize(
    ("data", "misread_image"),
    [
        (encode_16_bit_png(SAMPLES_12_BIT), Image.fromarray((SAMPLES_12_BIT >> 8).astype("u1"))),
        (encode_heif_without_irot(SIDEWAYS, 6), SIDEWAYS),
    ],
    ids=["12-bit", "heif"],
)
def test_a_misdecoded_picture_is_encoded_again(
    lib, encoder, detector, index_as_misread, data, misread_image
):
    index_as_misread(data, encode_image_bytes(misread_image, "PNG"))
    assert get_report_counts(lib.index()) == {"updated": 1}
    assert_quadrant_colours(encoder.encoded_images[-1], QUADRANT_COLOURS)
    assert detector.call_count == 2
    (hit,) = lib.search(where="artist = Ann and colour != black")
    assert (hit.id, hit.width, hit.height) == (1, *UPRIGHT_IMAGE.size)
    assert lib.check().problems == ()
    assert get_report_counts(lib.index()) == {"unchanged": 1}


def test_a_correct_16_bit_picture_is_not_encoded_again(lib, index_as_misread):
    index_as_misread(
        encode_16_bit_png(SAMPLES_12_BIT * 16), encode_image_bytes(UPRIGHT_IMAGE, "PNG")
    )
    assert get_report_counts(lib.index()) == {"unchanged": 1}


def test_hidden_flat_keywords_appear(lib, index_as_misread):
    index_as_misread(
        encode_picture_with_metadata(
            xmp=build_keyword_packet(["Semblant", "animal", "dog", "Anna"])
        ),
        encode_picture_with_metadata(),
    )
    lib.index()
    assert get_hit_names(lib.search(where="anna and keyword != dog")) == ["a.jpg"]


def test_a_name_is_corrected_when_its_drive_returns(lib, index_as_misread, tmp_path):
    data = encode_picture_with_metadata(xmp=build_keyword_packet(None, ["People|Rose"]))
    path = index_as_misread(
        data, encode_picture_with_metadata(xmp=build_keyword_packet(["People", "Rose"]))
    )
    path.parent.rename(tmp_path / "unplugged")
    lib.index()
    assert get_hit_names(lib.search(where="given:flower")) == ["a.jpg"]
    (tmp_path / "unplugged").rename(path.parent)
    lib.index()
    assert get_hit_names(lib.search(where="given:flower")) == []
