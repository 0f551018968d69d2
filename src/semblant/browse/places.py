"""List the places of a library, with their picture counts. No picture's coordinates are read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from semblant.datatypes.browsing import PlaceSummary
from semblant.filters.fields import PICTURE_FIELDS
from semblant.locations.names import LOCATION_SEPARATOR, PLACE_SEPARATOR
from semblant.locations.place_centers import find_place_center
from semblant.session.cache import SessionCache
from semblant.session.locations import list_namesake_places
from semblant.session.read_session import ReadSession
from semblant.session.stored_columns import read_dictionary, read_julian_days
from semblant.storage.database import open_reader
from semblant.storage.locations import get_named_places
from semblant.understanding.readings import quote_value
from semblant.vision.model_pair import ModelPair

_LOCATION_FIELD = next(each for each in PICTURE_FIELDS if each.name == "location")


@dataclass
class _PlaceTotals:
    """The running counts of one place."""

    parent: str | None
    cover_slot: int
    picture_count: int = 0
    own_picture_count: int = 0


def list_places(library_path: Path, models: ModelPair, cache: SessionCache) -> list[PlaceSummary]:
    """Return every place that has a picture, by descending count. A parent precedes its places."""
    with open_reader(library_path) as db:
        return list(ReadSession(library_path, db, models, cache).get_cached(_summarize_places))


def _summarize_places(session: ReadSession) -> list[PlaceSummary]:
    totals_by_label = _count_places(session)
    cover_slots = [totals.cover_slot for totals in totals_by_label.values()]
    cover_ids, _ = session.pictures.get_ids_and_sizes(cover_slots)
    summaries = []
    for (label, totals), cover_id in zip(totals_by_label.items(), cover_ids, strict=True):
        latitude, longitude = find_place_center(label) or (None, None)
        summary = PlaceSummary(
            name=label.removesuffix(PLACE_SEPARATOR + totals.parent) if totals.parent else label,
            location=label,
            parent=totals.parent,
            condition=format_place_condition(label, list_excluded_namesakes(session, label)),
            pictures=totals.picture_count,
            own_pictures=totals.own_picture_count,
            latitude=latitude,
            longitude=longitude,
            cover_id=cover_id,
        )
        summaries.append(summary)
    return sort_places(summaries)


def sort_places(places: Iterable[PlaceSummary]) -> list[PlaceSummary]:
    """Return `places` in the order of `list_places`."""
    return sorted(places, key=lambda each: (-each.pictures, len(each.location), each.location))


def _count_places(session: ReadSession) -> dict[str, _PlaceTotals]:
    """Return the totals by label. A picture counts once in each place that contains it."""
    named_places = get_named_places(session.db)
    totals_by_label: dict[str, _PlaceTotals] = {}
    for location, picture_count, newest_slot in _count_locations(session):
        hierarchies = [
            _list_hierarchy(label, named_places) for label in location.split(LOCATION_SEPARATOR)
        ]
        parents_by_label = {
            label: parent
            for hierarchy in hierarchies
            for label, parent in zip(hierarchy, [*hierarchy[1:], None], strict=True)
        }
        for label, parent in parents_by_label.items():
            totals = totals_by_label.setdefault(label, _PlaceTotals(parent, newest_slot))
            totals.picture_count += picture_count
        # The place of the picture's coordinates is the last one, and outranks a written one.
        labels = [label for hierarchy in reversed(hierarchies) for label in hierarchy]
        if own_label := next(filter(find_place_center, labels), None):
            totals = totals_by_label[own_label]
            if not totals.own_picture_count:
                totals.cover_slot = newest_slot
            totals.own_picture_count += picture_count
    return totals_by_label


def _count_locations(session: ReadSession) -> Iterator[tuple[str, int, int]]:
    """Yield each distinct location with its picture count and newest slot, newest first."""
    values, value_indexes = read_dictionary(session.pictures, _LOCATION_FIELD)
    locations = list(dict.fromkeys([None, *values]))
    index_by_location = {location: index for index, location in enumerate(locations)}
    location_indexes = np.array([index_by_location[value] for value in values], int)[value_indexes]
    slots = np.flatnonzero(session.has_files_mask & (location_indexes > 0))
    slots = slots[np.argsort(-read_julian_days(session.pictures)[slots], kind="stable")]
    indexes, first_rows, counts = np.unique(
        location_indexes[slots], return_index=True, return_counts=True
    )
    for row in first_rows.argsort():
        yield locations[indexes[row]], int(counts[row]), int(slots[first_rows[row]])


def _list_hierarchy(label: str, named_places: set[str]) -> list[str]:
    """Return `label`, and the labels of the places that contain it, up to its country.

    A name may contain a comma, so an ending of `label` counts only if it is in `named_places`.
    """
    parts = label.split(PLACE_SEPARATOR)
    endings = (PLACE_SEPARATOR.join(parts[index:]) for index in range(1, len(parts)))
    return [label, *filter(named_places.__contains__, endings)]


def list_excluded_namesakes(session: ReadSession, label: str) -> list[str]:
    """Return the library's other places that `label` would match, such as the other Georgia."""
    return [
        namesake
        for namesake in list_namesake_places(session.db, label)
        if label not in list_namesake_places(session.db, namesake)  # or it would exclude both
    ]


def format_place_condition(label: str, namesakes: Iterable[str]) -> str:
    return " and not ".join(f"location = {quote_value(each)}" for each in [label, *namesakes])
