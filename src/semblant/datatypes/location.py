"""Define where a picture was taken: as its metadata states it, and as it is searched."""

from typing import NamedTuple


class LocationSource(NamedTuple):
    """The coordinates and written place names of a picture. None means that one is unknown."""

    latitude: float | None
    longitude: float | None
    sublocation: str | None
    city: str | None
    region: str | None
    country: str | None

    @property
    def is_empty(self) -> bool:
        return all(value is None for value in self)


class LocationName(NamedTuple):
    """One name by which a place is found."""

    key: str  # from `normalize_place_name`, or a code in upper case
    place: str  # with the places that contain it: "Tuscany, Italy"
    is_prominent: bool  # otherwise, a query that has the name may well mean something else
