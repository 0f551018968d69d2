"""Instant face models, and pictures for them. The fixture `fake_faces` installs them."""

import hashlib
import os

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from semblant import Box
from semblant.common.arrays import normalize_vectors
from semblant.faces.analyzer import FaceAnalyzer
from semblant.faces.embeddings import EMBEDDING_SIZE, EncodedFace

FACE_SIDE = 20
WEAK_FACE_SIDE = 10
_MARKER_BLUE = 7
_VARIATION = 0.6  # two faces of one identity have a cosine of about 0.74


@pytest.fixture
def fake_faces(monkeypatch):
    """Replace YuNet and SFace. Return the list of the paths that they have analyzed."""
    analyzed_paths = []

    def analyze_batch(self, inputs):
        analyzed_paths.extend(picture.path for picture in inputs)
        return [find_fake_faces(picture.image) for picture in inputs]

    monkeypatch.setattr(FaceAnalyzer, "prepare", lambda self, progress: None)
    monkeypatch.setattr(FaceAnalyzer, "analyze_batch", analyze_batch)
    return analyzed_paths


def write_face_picture(path, *faces, side=FACE_SIDE, background_colour="gray", **save_options):
    """Write a PNG of 200 by 100 pixels. Each of `faces` is (identity, left, top[, variant]).

    An identity and a variant are from 0 to 255. The variant defaults to a hash of the file's name.
    A `side` below `FACE_SIDE` makes the faces weak.
    """
    image = Image.new("RGB", (200, 100), background_colour)
    name_digest = hashlib.sha256(os.fsencode(path.name)).digest()
    for identity, left, top, *optional_variant in faces:
        variant = optional_variant[0] if optional_variant else name_digest[0]
        image.paste((identity, variant, _MARKER_BLUE), (left, top, left + side, top + side))
    image.putpixel((199, 99), (*name_digest[1:3], 0))  # no two files have the same digest
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, "PNG", **save_options)
    return path


def create_fake_embedding(identity, variant):
    center = np.random.default_rng(identity).standard_normal(EMBEDDING_SIZE)
    offset = np.random.default_rng([identity, variant, 1]).standard_normal(EMBEDDING_SIZE)
    return normalize_vectors((center + _VARIATION * offset).astype(np.float32)[None])[0]


def find_fake_faces(image):
    """Return a face for each patch whose blue is the marker. Red and green give the embedding."""
    pixels = np.asarray(image)
    faces = []
    for rows, columns in ndimage.find_objects(ndimage.label(pixels[..., 2] == _MARKER_BLUE)[0]):
        box = Box(columns.start, rows.start, columns.stop, rows.stop)
        identity, variant, _ = pixels[box.top, box.left].tolist()
        quality = 0.9 if box.right - box.left >= FACE_SIDE else 0.2
        faces.append(EncodedFace(box, quality, create_fake_embedding(identity, variant)))
    return faces


def find_person(library, stem):
    """Return the only person in the picture whose file name has `stem`."""
    (person,) = (each for each in library.list_people() if stem in get_person_stems(each))
    return person


def get_person_stems(person):
    return {path.stem for path in person.paths}
