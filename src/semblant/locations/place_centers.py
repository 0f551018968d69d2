"""Find where a place goes on a map."""

from functools import cache, lru_cache

import numpy as np

from semblant.locations.gazetteer import NO_PLACE, PlaceKind, load_gazetteer
from semblant.locations.geometry import Coordinates, convert_to_cartesian
from semblant.locations.names import PLACE_SEPARATOR

_MAX_CACHED_CENTERS = 50_000


@lru_cache(_MAX_CACHED_CENTERS)
def find_place_center(label: str) -> tuple[float, float] | None:
    """Return the latitude and longitude of the place `label`, such as "Tuscany, Italy".

    A division has those of its most central town, or if it has none, of its parent's. Return None
    if the gazetteer lacks the place.
    """
    gazetteer = load_gazetteer()
    for place in gazetteer.list_hierarchy(_find_place(label)):
        if len(coordinates := _get_town_coordinates(place)):
            points = convert_to_cartesian(coordinates)
            distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
            latitude, longitude = coordinates[distances.argmin()].tolist()
            return latitude, longitude
    return None


def _find_place(label: str, parent: int = NO_PLACE) -> int:
    """Return the descendant of `parent` that has `label` relative to it, or NO_PLACE."""
    children = _index_children(parent)
    if label in children:
        return children[label]
    parts = label.split(PLACE_SEPARATOR)
    for index in reversed(range(1, len(parts))):  # a name may contain the separator
        child = children.get(PLACE_SEPARATOR.join(parts[index:]))
        if child is not None:
            return _find_place(PLACE_SEPARATOR.join(parts[:index]), child)
    return NO_PLACE


@cache
def _index_children(parent: int) -> dict[str, int]:
    """Return the places directly in `parent` by name. Of namesakes, the most populous is kept."""
    gazetteer = load_gazetteer()
    children = np.flatnonzero(gazetteer.parents == parent)
    children = children[gazetteer.populations[children].argsort(kind="stable")]
    return {gazetteer.get_name(child): child for child in children.tolist()}


def _get_town_coordinates(place: int) -> Coordinates:
    """Return a row for `place` if it is a town, or else for each town in it."""
    gazetteer = load_gazetteer()
    kind = PlaceKind(gazetteer.kinds[place])
    if kind == PlaceKind.TOWN:
        return gazetteer.coordinates[[place]]
    containers = {
        PlaceKind.COUNTRY: gazetteer.countries,
        PlaceKind.REGION: gazetteer.regions,
        PlaceKind.AREA: gazetteer.parents,
    }[kind]
    is_inner_town = (containers == place) & (gazetteer.kinds == PlaceKind.TOWN)
    return gazetteer.coordinates[np.flatnonzero(is_inner_town)]
