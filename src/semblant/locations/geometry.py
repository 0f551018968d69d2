"""Measure distances on the Earth, and estimate the extent of towns."""

import numpy as np
from numpy.typing import NDArray

Coordinates = NDArray[np.float64]
"""Rows of (latitude, longitude), in degrees."""

_EARTH_RADIUS_KM = 6371
_PEOPLE_PER_SQUARE_KM = 3500
_MIN_TOWN_RADIUS_KM = 1


def convert_to_cartesian(coordinates: Coordinates) -> NDArray[np.float64]:
    """Return rows of (x, y, z) in km, in which the date line and the poles are no special case."""
    latitudes, longitudes = np.radians(coordinates).T
    x = np.cos(latitudes) * np.cos(longitudes)
    y = np.cos(latitudes) * np.sin(longitudes)
    points: NDArray[np.float64] = _EARTH_RADIUS_KM * np.column_stack([x, y, np.sin(latitudes)])
    return points


def estimate_town_radii(populations: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the radius in km of a round town with each of `populations`."""
    return _MIN_TOWN_RADIUS_KM + np.sqrt(populations / (np.pi * _PEOPLE_PER_SQUARE_KM))
