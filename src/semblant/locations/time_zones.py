"""Convert a UTC time to the local time at a position."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from semblant.locations.gazetteer import NO_PLACE, load_gazetteer

_MAX_TOWN_DISTANCE_KM = 600
_DEGREES_PER_HOUR = 15


def compute_utc_offset(utc_time: str, latitude: float | None, longitude: float | None) -> int:
    """Return the UTC offset in minutes at the ISO 8601 `utc_time`, with daylight saving time.

    Without a position, it is that of this computer's time zone.
    """
    zone = None if latitude is None or longitude is None else _find_time_zone(latitude, longitude)
    offset = None
    with suppress(OSError):  # Windows has no local time before 1970
        offset = datetime.fromisoformat(utc_time).replace(tzinfo=UTC).astimezone(zone).utcoffset()
    return round((offset or timedelta()) / timedelta(minutes=1))


def _find_time_zone(latitude: float, longitude: float) -> tzinfo:
    """Return the time zone of the nearest town, or the nautical one if none is within 600 km."""
    from semblant.locations.geocoder import load_geocoder  # it imports SciPy

    coordinates = np.array([[latitude, longitude]])
    (town,) = load_geocoder().find_nearest_towns(coordinates, _MAX_TOWN_DISTANCE_KM)
    if town == NO_PLACE:
        return timezone(timedelta(hours=round(longitude / _DEGREES_PER_HOUR)))
    return ZoneInfo(load_gazetteer().get_time_zone_name(town))
