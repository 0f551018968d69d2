"""Handle ISO 8601 dates that may be only a year, a month, a day or a minute."""

import calendar
from datetime import datetime

# Not `calendar.month_name`, which depends on the locale.
MONTH_NAMES = """january february march april may june july august september october november
    december""".split()
TIMESTAMP_LENGTH = len("2021-06-30T17:05:00")

MAX_CLOCK_ERROR_SECONDS = 2  # between two records of one shot
TIME_ZONE_STEP_SECONDS = 15 * 60
MAX_TIME_ZONE_DIFFERENCE_SECONDS = 26 * 3600


def format_date(*components: int) -> str | None:
    """Return the ISO 8601 text of (year, month, day, hour, minute, second), or None if invalid.

    Trailing components may be omitted: (2021, 6) gives "2021-06". A time always gets its seconds.
    """
    defaults = (1, 1, 1, 0, 0, 0)[len(components) :]
    try:
        timestamp = datetime(*components, *defaults).isoformat()  # type: ignore[arg-type]
    except ValueError:
        return None
    return timestamp[: 1 + 3 * len(components)] if len(components) <= 3 else timestamp


def find_month(text: str) -> int | None:
    """Return the month, 1 to 12, whose English name starts with `text`, or None.

    `text` needs 3 or more letters, in any case.
    """
    for month, name in enumerate(MONTH_NAMES, 1):
        if len(text) >= 3 and name.startswith(text.lower()):
            return month
    return None


def get_first_second(date: str) -> str:
    """Return the first second of `date`: "2021-06" becomes "2021-06-01T00:00:00"."""
    return date + "0000-01-01T00:00:00"[len(date) :]


def get_last_second(date: str) -> str:
    """Return the last second of `date`: "2021-06" becomes "2021-06-30T23:59:59"."""
    if len(date) == len("2021-06"):
        _, day_count = calendar.monthrange(int(date[:4]), int(date[5:]))
        date = f"{date}-{day_count}"
    return date + "0000-12-31T23:59:59"[len(date) :]


def has_time_of_day(date: str) -> bool:
    return "T" in date


def is_same_time_in_any_zone(
    first: str | None, second: str | None, tolerance_seconds: int = MAX_CLOCK_ERROR_SECONDS
) -> bool:
    """Return whether both dates have a time of day, and they differ only by a time zone.

    That is a multiple of 15 minutes up to 26 hours, or none, within `tolerance_seconds`.
    """
    if not first or not second or not has_time_of_day(first) or not has_time_of_day(second):
        return False
    seconds = abs((datetime.fromisoformat(first) - datetime.fromisoformat(second)).total_seconds())
    remainder = (seconds + tolerance_seconds) % TIME_ZONE_STEP_SECONDS
    return seconds <= MAX_TIME_ZONE_DIFFERENCE_SECONDS and remainder <= 2 * tolerance_seconds
