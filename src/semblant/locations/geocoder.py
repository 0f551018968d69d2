"""Find the town, or else the region or country, at given coordinates."""

from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from skimage.measure import points_in_poly

from semblant.locations.gazetteer import NO_PLACE, Gazetteer, PlaceKind, load_gazetteer
from semblant.locations.geometry import Coordinates, convert_to_cartesian, estimate_town_radii

MAX_TOWN_DISTANCE_KM = 15  # from the town's estimated edge
MAX_COAST_DISTANCE_KM = 30  # at sea, the region of a coast within this distance applies

_CANDIDATE_COUNT = 12
_MAX_SIZE_BONUS_KM = 1.5
# The distance to a town across a border is multiplied by these. They are finite because an outline
# can be wrong by a kilometre or two.
_OTHER_REGION_FACTOR = 2
_OTHER_COUNTRY_FACTOR = 4
_MAX_OUTLINE_ERROR_KM = 3
_MAX_LATITUDE = 89.9  # a pole is on the edge of its outline
_MAX_LONGITUDE = 179.99  # as is the date line


class ReverseGeocoder:
    def __init__(self, gazetteer: Gazetteer) -> None:
        self._gazetteer = gazetteer
        self._towns = np.flatnonzero(gazetteer.kinds == PlaceKind.TOWN)
        town_points = convert_to_cartesian(gazetteer.coordinates[self._towns])
        self._tree = KDTree(town_points, balanced_tree=False)
        self._outline_minimums = np.array([outline.min(axis=0) for outline in gazetteer.outlines])
        self._outline_maximums = np.array([outline.max(axis=0) for outline in gazetteer.outlines])

    def find_places(self, coordinates: Coordinates) -> NDArray[np.int64]:
        """Return the most specific place at each row of `coordinates`; NO_PLACE on the open sea."""
        points = convert_to_cartesian(coordinates)
        divisions = self._find_divisions(coordinates)
        towns = self._find_towns(points, divisions)
        places = np.where(towns == NO_PLACE, divisions, towns)
        if (is_at_sea := places == NO_PLACE).any():
            places[is_at_sea] = self._find_coasts(points[is_at_sea])
        return places

    def find_nearest_towns(
        self, coordinates: Coordinates, max_distance_km: float
    ) -> NDArray[np.int64]:
        """Return the nearest town to each row of `coordinates`, or NO_PLACE if it is too far."""
        distances, indexes = self._tree.query(convert_to_cartesian(coordinates))
        return np.where(distances <= max_distance_km, self._towns[indexes], NO_PLACE)

    def _find_towns(
        self, points: NDArray[np.float64], divisions: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Return the best town near each of the Cartesian `points`, or NO_PLACE if none is near.

        `divisions` has each point's region or country. Towns inside it, and larger ones, are
        preferred.
        """
        gazetteer = self._gazetteer
        distances, indexes = self._tree.query(points, _CANDIDATE_COUNT)
        towns = self._towns[indexes]
        radii = estimate_town_radii(gazetteer.populations[towns])

        is_on_land = divisions != NO_PLACE
        regions = gazetteer.regions[divisions, None]
        countries = gazetteer.countries[divisions, None]
        has_region = is_on_land[:, None] & (regions != NO_PLACE)
        is_other_region = has_region & (gazetteer.regions[towns] != regions)
        is_other_country = is_on_land[:, None] & (gazetteer.countries[towns] != countries)
        factors = np.select(
            [is_other_country, is_other_region], [_OTHER_COUNTRY_FACTOR, _OTHER_REGION_FACTOR], 1
        )
        max_distances = radii + np.where(factors > 1, _MAX_OUTLINE_ERROR_KM, MAX_TOWN_DISTANCE_KM)
        parents = gazetteer.parents[towns]
        is_district = gazetteer.kinds[parents] == PlaceKind.TOWN
        city_radii = estimate_town_radii(
            gazetteer.populations[np.where(is_district, parents, towns)]
        )
        costs = distances * factors - _compute_size_bonus(radii) - _compute_size_bonus(city_radii)
        costs[distances > max_distances] = np.inf
        best_towns = towns[np.arange(len(towns)), costs.argmin(axis=1)]
        return np.where(np.isfinite(costs.min(axis=1)), best_towns, NO_PLACE)

    def _find_coasts(self, points: NDArray[np.float64]) -> NDArray[np.int64]:
        """Return the region or country whose outline is nearest to each of the Cartesian `points`.

        It is NO_PLACE beyond `MAX_COAST_DISTANCE_KM`.
        """
        distances, indexes = self._vertex_tree.query(points)
        outline_ends = np.cumsum([len(outline) for outline in self._gazetteer.outlines])
        divisions = self._gazetteer.outline_places[outline_ends.searchsorted(indexes, "right")]
        return np.where(distances <= MAX_COAST_DISTANCE_KM, divisions, NO_PLACE)

    @cached_property
    def _vertex_tree(self) -> KDTree:
        vertices = np.concatenate(self._gazetteer.outlines)
        return KDTree(convert_to_cartesian(vertices), balanced_tree=False)

    def _find_divisions(self, coordinates: Coordinates) -> NDArray[np.int64]:
        """Return the region or country whose outline contains each row, or NO_PLACE.

        Outlines have no holes. They are sorted by descending area, so an enclave prevails.
        """
        limits = np.array([_MAX_LATITUDE, _MAX_LONGITUDE])
        points = coordinates.clip(-limits, limits)
        divisions = np.full(len(points), NO_PLACE)
        order = points[:, 0].argsort()
        latitudes = points[order, 0]
        starts = latitudes.searchsorted(self._outline_minimums[:, 0])
        ends = latitudes.searchsorted(self._outline_maximums[:, 0], "right")
        for index in np.flatnonzero(starts < ends):
            rows = order[starts[index] : ends[index]]
            west, east = self._outline_minimums[index, 1], self._outline_maximums[index, 1]
            rows = rows[(points[rows, 1] >= west) & (points[rows, 1] <= east)]
            if len(rows):
                is_inside = points_in_poly(points[rows], self._gazetteer.outlines[index])
                divisions[rows[is_inside]] = self._gazetteer.outline_places[index]
        return divisions


def _compute_size_bonus(radii: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the km to subtract from the distance to a town of each radius, to favor large ones."""
    return np.minimum(radii / 4, _MAX_SIZE_BONUS_KM)


@cache
def load_geocoder() -> ReverseGeocoder:
    """Return the geocoder of the shipped gazetteer, built on the first call and then cached."""
    return ReverseGeocoder(load_gazetteer())
