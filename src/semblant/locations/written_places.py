"""Match the city, region and country that a file names with the places of the gazetteer."""

from collections.abc import Collection, Sequence

from semblant.locations.gazetteer import NO_PLACE, Gazetteer, PlaceKind
from semblant.locations.names import normalize_place_name

# A name is ambiguous unless one of its places has this many times the population of the others.
_MIN_POPULATION_RATIO = 3

_COUNTRY_KINDS = ({PlaceKind.COUNTRY}, {PlaceKind.REGION})  # "Scotland" is written as a country
_REGION_KINDS = ({PlaceKind.REGION}, {PlaceKind.AREA})
_CITY_KINDS = ({PlaceKind.TOWN}, {PlaceKind.REGION, PlaceKind.AREA})


def match_written_places(
    gazetteer: Gazetteer, geocoded_place: int, country: str, region: str, city: str
) -> tuple[int, int, int]:
    """Return the places of `country`, `region` and `city`; NO_PLACE if empty, unknown or ambiguous.

    `geocoded_place` is at the picture's coordinates, and decides between places of the same name.
    Without coordinates, the city does: "Portland" tells which region has the code "OR".
    """
    places = _Matcher(gazetteer, geocoded_place).match_names(country, region, city)
    if geocoded_place == NO_PLACE:
        return _Matcher(gazetteer, places[-1]).match_names(country, region, city)
    return places


class _Matcher:
    """Matches the names of one picture, each within the places that the previous ones matched."""

    def __init__(self, gazetteer: Gazetteer, known_place: int) -> None:
        self._gazetteer = gazetteer
        self._known_hierarchy = gazetteer.list_hierarchy(known_place)
        self._containers: Sequence[int | None] = [None]

    def match_names(self, country: str, region: str, city: str) -> tuple[int, int, int]:
        """Return the place of each name, or NO_PLACE. An instance can match only once."""
        return (
            self._match_name(country, _COUNTRY_KINDS),
            self._match_name(region, _REGION_KINDS),
            self._match_name(city, _CITY_KINDS),
        )

    def _match_name(self, name: str, preferred_kinds: Sequence[Collection[PlaceKind]]) -> int:
        """Return the place called `name`, or NO_PLACE, and restrict later names to its candidates.

        The known place and its containers are tried first. `preferred_kinds` are the acceptable
        kinds of place, in groups of descending preference.
        """
        if not name:
            return NO_PLACE
        gazetteer = self._gazetteer
        key = normalize_place_name(name)
        known_places = [
            place
            for place in self._known_hierarchy
            if {key, key.upper()}.intersection(gazetteer.list_keys(place))
        ]
        other_places = [
            place
            for container in self._containers
            for place in gazetteer.find_places(name, container)
        ]
        for places in (known_places, other_places):
            for kinds in preferred_kinds:
                if candidates := [place for place in places if gazetteer.kinds[place] in kinds]:
                    self._containers = candidates
                    return self._select_dominant_place(candidates)
        return NO_PLACE

    def _select_dominant_place(self, places: list[int]) -> int:
        """Return the most populous of `places`, or NO_PLACE if another has a third of its size."""
        populations = self._gazetteer.populations
        largest, *others = sorted(set(places), key=lambda place: -populations[place])
        if others and populations[largest] <= _MIN_POPULATION_RATIO * populations[others[0]]:
            return NO_PLACE
        return largest
