"""Find the date in the name that a phone, messenger, screenshot tool or scanner gave a file."""

import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from semblant.datatypes.dates import find_month, format_date

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_TIME_PATTERN = re.compile(
    r"""[ _,t-]{1,3} (?:[^\W\d]{1,4}\.?\ ){0,2}  # "at", "um" or "a las"
    (?: (\d\d)(\d\d)(\d\d)(?:\d{3})? | (\d\d?)[-_.:h ](\d\d)[-_.:m ](\d\d) ) (?!\d)
    (?:\ ?([ap])\.?m\b)?""",
    re.VERBOSE,
)
# 20190314, optionally followed by a time with milliseconds or a scanner's page number.
_COMPACT_PATTERN = re.compile(
    rf"(?<!\d){_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?P<time>\d{{4}}|\d{{6}}(?:\d{{3,4}})?)?(?!\d)"
)
_DELIMITED_PATTERNS = (
    re.compile(rf"(?<!\d){_YEAR}(?P<mark>[-_. ])(?P<month>\d\d)(?P=mark)(?P<day>\d\d)(?!\d)"),
    re.compile(rf"(?<!\d){_YEAR}(?P<mark>[-.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)"),
    re.compile(rf"(?<!\d){_YEAR}[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]"),
    re.compile(rf"(?<![\d.])(?P<day>\d\d)\.(?P<month>\d\d)\.{_YEAR}(?!\d)"),
    re.compile(rf"(?<![^\W_])(?P<day>\d\d?)[ -](?P<month>[a-z]{{3,9}}),?[ -]{_YEAR}(?!\d)"),
    re.compile(rf"(?<![a-z])(?P<month>[a-z]{{3,9}}) (?P<day>\d\d?),? {_YEAR}(?!\d)"),
)
_UNKNOWN_ORDER_PATTERN = re.compile(rf"(?<![\d-])(\d\d)-(\d\d)-{_YEAR}(?!\d)")
# These programs append the Unix time, in seconds or milliseconds.
_UNIX_TIME_PATTERN = re.compile(
    r"(?:fb_img_|mmexport|wx_camera_|micromsg\.|screenshot_|faceapp_|line_)(1\d{9})(?:\d{3})?(?!\d)"
)
# The digits of these names can resemble a date.
_IDENTIFIER_PATTERN = re.compile(
    r"""[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}  # a UUID
    | (?=[0-9]{0,15}[a-f][0-9a-f]{0,30}[0-9][a-f])[0-9a-f]{16,}  # a hash
    | ^\d+_[0-9a-f]{10}(_[a-z])?$  # Flickr
    | \d_\d+_[no]$  # Facebook and Instagram
    | ^19[0-6]\d{5}$  # a bare number, before digital cameras
    | (stock|stockphoto|gettyimages|depositphotos|pexels-photo|received)[-_ ]\d{8,}
    | (?<![a-z])(id|sku|no|nr|ref|item|part|order)[-_. #]?\d{8,}""",
    re.VERBOSE,
)


def parse_file_name_date(name: str) -> str | None:
    """Return the first valid date in the file name `name` in ISO 8601, or None.

    The result is as precise as the name, from a year to a second. Dates after next year are
    ignored.
    """
    stem = " ".join(os.path.splitext(name)[0].lower().split())
    max_year = datetime.now(UTC).year + 1
    for date in _iterate_dates(stem):
        if date and int(date[:4]) <= max_year:
            return date
    return None


def _iterate_dates(stem: str) -> Iterator[str | None]:
    """Yield the possible dates in `stem`, least ambiguous first, and None for an invalid one."""
    for pattern in _DELIMITED_PATTERNS:
        for match in pattern.finditer(stem):
            month = int(match["month"]) if match["month"].isdigit() else find_month(match["month"])
            yield _format_matched_date(match, month or 0, int(match["day"]))
    for match in _COMPACT_PATTERN.finditer(stem):
        if _IDENTIFIER_PATTERN.search(stem):
            break
        month, day = int(match["month"]), int(match["day"])
        if match["time"]:
            time = map(int, re.findall(r"\d\d", match["time"][:6]))
            yield format_date(int(match["year"]), month, day, *time)
        else:
            yield _format_matched_date(match, month, day)
    for match in _UNKNOWN_ORDER_PATTERN.finditer(stem):
        smaller, larger = sorted((int(match[1]), int(match[2])))
        is_ambiguous = 0 < smaller < larger <= 12
        yield match["year"] if is_ambiguous else _format_matched_date(match, smaller, larger)
    if unix_time := _UNIX_TIME_PATTERN.match(stem):
        yield datetime.fromtimestamp(int(unix_time[1]), UTC).replace(tzinfo=None).isoformat()


def _format_matched_date(date_match: re.Match[str], month: int, day: int) -> str | None:
    """Format the year of `date_match` with `month` and `day`; None if that date is invalid.

    A valid time of day that follows the match is included.
    """
    date = int(date_match["year"]), month, day
    time_match = _TIME_PATTERN.match(date_match.string, date_match.end())
    if not time_match:
        return format_date(*date)
    *digits, half_of_day = time_match.groups()
    hour, minute, second = map(int, filter(None, digits))
    if half_of_day and hour <= 12:
        hour = hour % 12 + (12 if half_of_day == "p" else 0)
    return format_date(*date, hour, minute, second) or format_date(*date)
