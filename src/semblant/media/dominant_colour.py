"""Classify a picture's dominant colour as one of the eleven basic colour terms."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semblant.datatypes.metadata import COLOUR_NAMES

COLOUR_SAMPLE_SIDE = 32  # pixels

_HUE_UPPER_BOUNDS = (15, 42, 70, 170, 255, 300, 342, 361)  # degrees
_COLOUR_INDEX_BY_HUE_BIN = [
    COLOUR_NAMES.index(name) for name in "red orange yellow green blue purple pink red".split()
]
_NEUTRAL_COLOUR_COUNT = 3  # black, grey and white come first in COLOUR_NAMES
_NEUTRAL_WEIGHT = 0.5  # shadows and pale backgrounds count for less than their area


def find_dominant_colour(image: Image.Image) -> str:
    """Return the entry of COLOUR_NAMES that covers the largest weighted area of an RGB `image`."""
    sample = image.resize((COLOUR_SAMPLE_SIDE, COLOUR_SAMPLE_SIDE), Image.Resampling.NEAREST)
    return find_dominant_colours(np.asarray(sample)[None])[0]


def find_dominant_colours(samples: NDArray[np.uint8]) -> list[str]:
    """Return a colour word for each RGB sample in an array (pictures, rows, columns, 3)."""
    hsv = np.asarray(Image.fromarray(samples.reshape(len(samples), -1, 3)).convert("HSV"))
    hue, saturation, value = np.ascontiguousarray(hsv.transpose(2, 0, 1)) / 255
    hue *= 360
    is_reddish = (hue < 15) | (hue >= 342)
    # The first matching rule applies. Other pixels are classified by hue alone.
    rules = [
        ("black", value < 0.16),
        ("white", (saturation < 0.13) & (value > 0.85)),
        ("grey", (saturation < 0.13) | (saturation * value < 0.08)),
        ("pink", is_reddish & (saturation < 0.45) & (value > 0.7)),
        ("brown", is_reddish & (saturation < 0.45)),
        ("brown", (hue >= 15) & (hue < 42) & ((value < 0.7) | (saturation < 0.5))),
        ("brown", (hue >= 42) & (hue < 55) & (value < 0.6)),
        ("green", (hue >= 55) & (hue < 70) & (value < 0.6)),
        ("purple", (hue >= 300) & (hue < 342) & (value < 0.6)),
    ]
    colour_indexes = np.select(
        [condition for _, condition in rules],
        [COLOUR_NAMES.index(name) for name, _ in rules],
        np.take(_COLOUR_INDEX_BY_HUE_BIN, np.digitize(hue, _HUE_UPPER_BOUNDS)),
    )
    areas = np.array(
        [np.bincount(row, minlength=len(COLOUR_NAMES)) for row in colour_indexes], float
    )
    areas[:, :_NEUTRAL_COLOUR_COUNT] *= _NEUTRAL_WEIGHT
    return [COLOUR_NAMES[index] for index in areas.argmax(axis=1)]
