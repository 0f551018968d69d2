"""Geocode the pictures whose coordinates or written place names changed."""

import sqlite3

from semblant.datatypes.location import LocationSource
from semblant.locations.names import LOCATION_SEPARATOR, PLACE_SEPARATOR
from semblant.storage import locations as storage
from semblant.storage.database import update_revision

GEOCODING_BATCH_SIZE = 50_000


def update_locations(db: sqlite3.Connection) -> None:
    """Store the location of each picture in the change log, and empty the log.

    The names of a place are deleted with its last picture, so that `forget` leaves no trace.
    """
    may_have_unused_places = storage.may_have_unused_places(db)
    last_picture_id = 0
    while sources := storage.list_changed_sources(db, last_picture_id, GEOCODING_BATCH_SIZE):
        _locate_pictures(db, sources)
        last_picture_id = max(sources)
    if may_have_unused_places:
        storage.delete_unused_location_names(db, _collect_used_places(db))
    storage.clear_location_changes(db)
    update_revision(db)


def has_names_for_all_locations(db: sqlite3.Connection) -> bool:
    """Return whether each stored location can be found by a name."""
    named_places = storage.get_named_places(db)
    return all(
        named_places.issuperset(location.split(LOCATION_SEPARATOR))
        for location in storage.list_distinct_locations(db)
    )


def _locate_pictures(db: sqlite3.Connection, sources: dict[int, LocationSource]) -> None:
    """Store the locations of `sources`, loading the gazetteer only if one has a value."""
    locations: list[str | None] = [None] * len(sources)
    if not all(source.is_empty for source in sources.values()):
        from semblant.locations.locator import Locator

        locator = Locator()
        locations = locator.compute_locations(list(sources.values()))
        storage.add_location_names(db, sorted(locator.names))
    storage.store_locations(db, zip(sources, locations, strict=True))


def _collect_used_places(db: sqlite3.Connection) -> set[str]:
    """Return the label of each place that a picture's location mentions."""
    places = set()
    for location in storage.list_distinct_locations(db):
        for label in location.split(LOCATION_SEPARATOR):
            while label:
                places.add(label)
                label = label.partition(PLACE_SEPARATOR)[2]
    return places
