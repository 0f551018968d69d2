"""Measure the component that all of an encoder's query vectors have in common."""

from collections.abc import Callable

import numpy as np
from PIL.Image import Image

from semblant.common.arrays import Floats
from semblant.media.decode import decode_picture
from semblant.media.samples import list_sample_photographs
from semblant.vision.encoder import Baselines, EncodedText

_COMMON_NOUNS = (
    "tree house water sky wall floor road grass window door hand face shirt food light mountain "
    "flower paper stone sand cloud hair building animal toy tool metal wood fence box"
)


def measure_baselines(
    encode_text: Callable[[str], EncodedText], encode_image: Callable[[Image], Floats], side: int
) -> Baselines:
    """Return the mean vectors of common nouns, and of center crops of the sample photographs.

    `side` is the encoder's input size in pixels.
    """
    word_vectors = [encode_text(word).vector for word in _COMMON_NOUNS.split()]
    crop_vectors = []
    for path in list_sample_photographs():
        image = decode_picture(path, side).image
        width, height = image.size
        center_crop = image.crop((width * 3 / 8, height * 3 / 8, width * 5 / 8, height * 5 / 8))
        crop_vectors.append(encode_image(center_crop))
    return Baselines(np.mean(word_vectors, axis=0), np.mean(crop_vectors, axis=0))
