"""Normalize place names, and recognize well-known ones without loading the gazetteer."""

import re
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semblant.common.text_folding import fold_text

LOCATION_DATA_DIRECTORY = Path(__file__).with_name("data")
WELL_KNOWN_FILE_NAME = "well-known.npy"

PLACE_SEPARATOR = ", "  # between a place and the one that contains it: "Florence, Tuscany, Italy"
LOCATION_SEPARATOR = "; "  # between a picture's written place and the place of its coordinates

_IGNORED_CHARACTERS = re.compile("['\u2018\u2019\u02bb\u02bc\u30fb\u00b7]")
_DOT_BETWEEN_INITIALS = re.compile(r"(?<=\b\w)\.(?=\w\b)")
_WORD_SEPARATORS = re.compile(r"[\s!-/:-@\[-`{-~\u2010-\u2015\u3001\uff0c]+")
_ABBREVIATIONS = {"saint": "st", "sankt": "st", "sainte": "ste", "mount": "mt", "fort": "ft"}


def normalize_place_name(name: str) -> str:
    """Return the look-up key of `name`: "Saint-Étienne" and "St. Etienne" give "st etienne"."""
    text = _DOT_BETWEEN_INITIALS.sub("", _IGNORED_CHARACTERS.sub("", fold_text(name)))
    words = _WORD_SEPARATORS.sub(" ", text).split()
    if len(words) > 1 and words[0] == "the":
        del words[0]
    return " ".join(_ABBREVIATIONS.get(word, word) for word in words)


def hash_place_key(key: str) -> int:
    """Return the 32-bit hash by which the table of well-known places lists `key`."""
    return zlib.crc32(key.encode(errors="replace"))


def is_well_known_location(phrase: str) -> bool:
    """Return whether `phrase` is a name of a continent, a country, a region or a large city."""
    hashes = _map_well_known_hashes()
    phrase_hash = np.uint32(hash_place_key(normalize_place_name(phrase)))
    index = hashes.searchsorted(phrase_hash)
    return bool(index < len(hashes) and hashes[index] == phrase_hash)


@cache
def _map_well_known_hashes() -> NDArray[np.uint32]:
    hashes: NDArray[np.uint32] = np.load(LOCATION_DATA_DIRECTORY / WELL_KNOWN_FILE_NAME, "r")
    return hashes
