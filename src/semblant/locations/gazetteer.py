"""Read the shipped tree of places, which `scripts/gazetteer.py` derives, and find names in it."""

import io
import lzma
from collections import defaultdict
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from semblant.locations.names import LOCATION_DATA_DIRECTORY, normalize_place_name

NAMES_FILE_NAME = "names.tsv.xz"
ARRAYS_FILE_NAME = "arrays.npz.xz"
COORDINATE_UNITS_PER_DEGREE = 500  # the stored precision: about 200 m
CONTINENT_PREFIX = "+"
COMMON_WORD_PREFIX = "?"
NO_PLACE = -1
MIN_PROMINENT_POPULATION = 100_000  # also the nominal population of a country or a region


class PlaceKind(IntEnum):
    COUNTRY = 0
    REGION = 1  # a first-level division, such as Tuscany or California
    AREA = 2  # an island or a county, between a town and its region
    TOWN = 3  # or a city, or one of its districts


class Gazetteer:
    """The places of the world. A place is identified by its row index.

    A row of the names file holds the display name, and then the keys of the other names. A key in
    upper case is a code, such as "FR". A prefix marks a country's continent, or an English word.
    """

    def __init__(self) -> None:
        self._rows = _read_compressed_file(NAMES_FILE_NAME).decode().splitlines()
        arrays = np.load(io.BytesIO(_read_compressed_file(ARRAYS_FILE_NAME)))
        self.kinds: NDArray[np.uint8] = arrays["kinds"]
        self.populations: NDArray[np.int64] = arrays["population_thousands"] * np.int64(1000)
        # Differences between consecutive rows compress better than the values.
        self.parents: NDArray[np.int64] = arrays["parent_deltas"].cumsum()
        self.coordinates = _decode_coordinates(arrays["coordinate_deltas"])
        self.outline_places: NDArray[np.int32] = arrays["outline_places"]
        vertices = _decode_coordinates(arrays["vertex_deltas"])
        self.outlines = np.split(vertices, arrays["outline_lengths"].cumsum()[:-1])
        self._time_zone_names: NDArray[np.str_] = arrays["time_zone_names"]
        self._time_zone_indexes: NDArray[np.uint16] = arrays["time_zone_indexes"]
        self.countries = self._find_ancestors(PlaceKind.COUNTRY)
        self.regions = self._find_ancestors(PlaceKind.REGION)
        self._indexes_by_country: dict[int | None, dict[str, list[int]]] = {}

    def get_name(self, place: int) -> str:
        return self._rows[place].partition("\t")[0]

    def get_time_zone_name(self, town: int) -> str:
        return str(self._time_zone_names[self._time_zone_indexes[town]])

    def list_keys(self, place: int) -> list[str]:
        """Return the keys of the names and codes of `place`, starting with its display name.

        A key may start with `CONTINENT_PREFIX` or `COMMON_WORD_PREFIX`.
        """
        name, *keys = self._rows[place].split("\t")
        return [normalize_place_name(name), *keys]

    def list_hierarchy(self, place: int) -> list[int]:
        """Return `place` and each place that contains it, up to its country; [] for NO_PLACE."""
        hierarchy = []
        while place != NO_PLACE:
            hierarchy.append(place)
            place = int(self.parents[place])
        return hierarchy

    def is_prominent(self, place: int) -> bool:
        """Return whether the population of `place` is at least `MIN_PROMINENT_POPULATION`.

        A country, or a region with a distinctive name, is stored with that nominal population.
        """
        return bool(self.populations[place] >= MIN_PROMINENT_POPULATION)

    def find_places(self, name: str, container: int | None) -> list[int]:
        """Return the places within `container` whose name, in any language, or code is `name`.

        If `container` is None, only the prominent places of the world are searched.
        """
        country = None if container is None else int(self.countries[container])
        if country not in self._indexes_by_country:
            self._indexes_by_country[country] = self._build_index(country)
        index = self._indexes_by_country[country]
        key = normalize_place_name(name)
        places = [*index.get(key, ()), *index.get(key.upper(), ())]
        if container is None:
            return places
        return [place for place in places if container in self.list_hierarchy(place)]

    def _build_index(self, country: int | None) -> dict[str, list[int]]:
        """Return the places of `country` by key, or the prominent places if it is None."""
        if country is None:
            mask = self.populations >= MIN_PROMINENT_POPULATION
        else:
            mask = self.countries == country
        places_by_key = defaultdict(list)
        for place in np.flatnonzero(mask).tolist():
            for key in self.list_keys(place):
                places_by_key[key.removeprefix(COMMON_WORD_PREFIX)].append(place)
        return places_by_key

    def _find_ancestors(self, kind: PlaceKind) -> NDArray[np.int64]:
        """Return for every place the one of `kind` that is or contains it, or NO_PLACE."""
        ancestors = np.arange(len(self.kinds))
        while (is_below := (ancestors != NO_PLACE) & (self.kinds[ancestors] > kind)).any():
            ancestors[is_below] = self.parents[ancestors[is_below]]
        return np.where(self.kinds[ancestors] == kind, ancestors, NO_PLACE)


@cache
def load_gazetteer() -> Gazetteer:
    """Return the shipped gazetteer, which is decompressed on the first call and then cached."""
    return Gazetteer()


def _read_compressed_file(name: str) -> bytes:
    return lzma.decompress((LOCATION_DATA_DIRECTORY / name).read_bytes())


def _decode_coordinates(deltas: NDArray[np.int32]) -> NDArray[np.float64]:
    """Return rows of (latitude, longitude) in degrees, from `deltas` of shape (2, rows)."""
    coordinates: NDArray[np.float64] = deltas.cumsum(axis=1).T / COORDINATE_UNITS_PER_DEGREE
    return coordinates
