"""Crop a face from its picture, for use as an avatar."""

import math
from pathlib import Path

from PIL import Image

from semblant.datatypes.box import Box
from semblant.datatypes.results import Preview
from semblant.encoding import Space
from semblant.errors import InputError
from semblant.faces.people import create_unknown_face_error, validate_integer
from semblant.media.sketch import render_sketch
from semblant.media.thumbnail import encode_jpeg
from semblant.session.picture_sources import (
    decode_example,
    find_unchanged_paths,
    require_stored_picture,
    select_moment,
)
from semblant.storage.database import open_reader
from semblant.storage.faces import find_face
from semblant.storage.pictures import PictureRepository

_MAX_CROP_PIXELS = 1024
_CROP_TO_BOX_RATIO = 1.4


def crop_face(library_path: Path, face_id: int, size: int, space: Space) -> Preview:
    """Return a square JPEG of `size` pixels around a face. It is never written to disk.

    Without an unchanged file, the picture's sketch is cropped, and `stand_in` is set.
    """
    if not 0 < validate_integer(size, "size") <= _MAX_CROP_PIXELS:
        raise InputError(f"size must be from 1 to {_MAX_CROP_PIXELS:,} pixels, got {size}.")
    with open_reader(library_path) as db:
        face = find_face(db, validate_integer(face_id, "A face's id"))
        if not face:
            raise create_unknown_face_error(face_id)
        pictures = PictureRepository(db, space)
        slot, picture = require_stored_picture(pictures, face.picture_id)
        path = next(find_unchanged_paths(db, picture.paths, picture.digest), None)
        (sketch,) = pictures.get_sketches([slot])
    square = _compute_square(face.box, picture.width, picture.height)
    if path:
        scale = min(1, size / (square.right - square.left))
        min_side = math.ceil(scale * min(picture.width, picture.height))
        image = decode_example(
            select_moment(path, face.time), min_side, force_child_process=True
        ).image
    else:
        image = render_sketch(sketch, (size, size))
    x_scale = image.width / picture.width
    y_scale = image.height / picture.height
    source_box = (
        square.left * x_scale,
        square.top * y_scale,
        min(square.right * x_scale, image.width),
        min(square.bottom * y_scale, image.height),
    )
    crop = image.resize((size, size), Image.Resampling.LANCZOS, source_box)
    return Preview(encode_jpeg(crop), picture.width, picture.height, stand_in=path is None)


def _compute_square(box: Box, width: int, height: int) -> Box:
    """Return a square around `box` with a margin, inside a picture of `width` by `height`."""
    longer_side = max(box.right - box.left, box.bottom - box.top)
    side = min(round(longer_side * _CROP_TO_BOX_RATIO), width, height)
    left = min(max(0, (box.left + box.right - side) // 2), width - side)
    top = min(max(0, (box.top + box.bottom - side) // 2), height - side)
    return Box(left, top, left + side, top + side)
