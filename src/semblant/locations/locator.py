"""Derive the `location` of pictures from their coordinates and written place names."""

from collections.abc import Sequence

import numpy as np

from semblant.datatypes.location import LocationName, LocationSource
from semblant.locations.gazetteer import (
    COMMON_WORD_PREFIX,
    CONTINENT_PREFIX,
    NO_PLACE,
    load_gazetteer,
)
from semblant.locations.names import LOCATION_SEPARATOR, PLACE_SEPARATOR, normalize_place_name
from semblant.locations.written_places import match_written_places


class Locator:
    """Computes locations, and collects in `names` the names of the places that they mention."""

    def __init__(self) -> None:
        self.names: set[LocationName] = set()
        self._gazetteer = load_gazetteer()
        self._labels_by_place = {NO_PLACE: ""}

    def compute_locations(self, sources: Sequence[LocationSource]) -> list[str | None]:
        """Return a text such as "Florence, Tuscany, Italy", or None, for each of `sources`.

        The names of the places in these texts are added to `names`. `sources` must not be empty.
        """
        inputs = [
            (place, source.sublocation, source.city, source.region, source.country)
            for place, source in zip(_geocode_sources(sources), sources, strict=True)
        ]
        locations = {item: self._compose_location(*item) for item in set(inputs)}
        return [locations[item] for item in inputs]

    def _compose_location(self, geocoded_place: int, *written_names: str | None) -> str | None:
        """Return the labels of the written places and of `geocoded_place`, joined by semicolons.

        `written_names` are the sublocation, city, region and country. A label that ends another one
        is omitted. Return None if there is no label.
        """
        labels = [
            *self._register_written_places(geocoded_place, *map(_clean_name, written_names)),
            self._register_place(geocoded_place),
        ]
        distinct_labels = [
            label
            for label in dict.fromkeys(filter(None, labels))
            if not any(other.endswith(PLACE_SEPARATOR + label) for other in labels)
        ]
        return LOCATION_SEPARATOR.join(distinct_labels) or None

    def _register_written_places(
        self, geocoded_place: int, sublocation: str, city: str, region: str, country: str
    ) -> list[str]:
        """Return the label of each written name, most specific first, and add them to `names`.

        A name that the gazetteer lacks is kept as written, inside the next larger place. The last
        label is always empty.
        """
        places = match_written_places(self._gazetteer, geocoded_place, country, region, city)
        labels = [""]
        for name, place in zip((country, region, city), places, strict=True):
            if name:
                labels.append(self._register_place(place) or _join_labels(name, labels[-1]))
                self._add_written_name(name, labels[-1])
        if sublocation:
            labels.append(_join_labels(sublocation, labels[-1]))
            # It is often a common noun, such as "Beach".
            self.names.add(LocationName(normalize_place_name(sublocation), labels[-1], False))
        return labels[::-1]

    def _add_written_name(self, name: str, label: str) -> None:
        """Add `name` to `names` as a prominent name of the place `label`. "TX" stays a code."""
        key = normalize_place_name(name)
        is_code = name.isascii() and name.isupper() and len(name) <= 3
        self.names.add(LocationName(key.upper() if is_code else key, label, True))

    def _register_place(self, place: int) -> str:
        """Return the label of `place`, and add its names and those of its containers to `names`.

        The label is "Tuscany, Italy" for Tuscany, and empty for NO_PLACE.
        """
        if place not in self._labels_by_place:
            gazetteer = self._gazetteer
            parent_label = self._register_place(int(gazetteer.parents[place]))
            label = _join_labels(_clean_name(gazetteer.get_name(place)), parent_label)
            self._labels_by_place[place] = label
            for key in gazetteer.list_keys(place):
                is_prominent = gazetteer.is_prominent(place) and key[:1] != COMMON_WORD_PREFIX
                bare_key = key.lstrip(CONTINENT_PREFIX + COMMON_WORD_PREFIX)
                self.names.add(LocationName(bare_key, label, is_prominent))
        return self._labels_by_place[place]


def _geocode_sources(sources: Sequence[LocationSource]) -> list[int]:
    """Return the place at the coordinates of each of `sources`, or NO_PLACE."""
    coordinates = np.array([(source.latitude, source.longitude) for source in sources], float)
    has_coordinates = np.isfinite(coordinates).all(axis=1)
    places = np.full(len(sources), NO_PLACE)
    if has_coordinates.any():
        from semblant.locations.geocoder import load_geocoder  # it imports SciPy

        places[has_coordinates] = load_geocoder().find_places(coordinates[has_coordinates])
    return list(places.tolist())


def _clean_name(name: str | None) -> str:
    """Return `name` on one line without semicolons, or "" if it has only punctuation."""
    if not name or not normalize_place_name(name):
        return ""
    return " ".join(name.replace(";", ",").split())


def _join_labels(name: str, container_label: str) -> str:
    return f"{name}{PLACE_SEPARATOR}{container_label}" if container_label else name
