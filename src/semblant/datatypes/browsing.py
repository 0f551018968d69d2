"""Define the counts by which a library is browsed: by month and by place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MonthCount:
    """The number of pictures whose `Hit.date` is in one month."""

    month: str | None  # such as "2021-06"; None if even the file's time is no valid date
    pictures: int


@dataclass(frozen=True)
class PlaceSummary:
    """A country, region, town or other place that a library's pictures are in."""

    name: str  # "Florence"
    location: str  # identifies the place: "Florence, Tuscany, Italy"
    parent: str | None  # the `location` of the place that contains it
    condition: str  # the `where` that selects its pictures
    pictures: int  # including those of the places in it
    own_pictures: int  # those that are in none of its places on the map
    # Of the place, not of any picture. None for a written name that the gazetteer lacks.
    latitude: float | None
    longitude: float | None
    cover_id: int  # its newest own picture, or else its newest
