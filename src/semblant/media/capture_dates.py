"""Parse the dates in metadata, and select the one at which a picture was taken."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple, Self

from semblant.datatypes.dates import format_date, has_time_of_day, is_same_time_in_any_zone
from semblant.datatypes.metadata import Metadata

EXIF_SOURCE = "EXIF"
TAKEOUT_SOURCE = "Google Takeout"
VIDEO_SOURCE = "video header"
DIGITISED_SUFFIX = " (digitised)"  # of a source that gives the time of digitising
VIDEO_CREATION_SOURCE = VIDEO_SOURCE + DIGITISED_SUFFIX  # when the file was written
UTC_SOURCES = (TAKEOUT_SOURCE, VIDEO_CREATION_SOURCE)  # they know no time zone

# EXIF leaves unknown components blank or zero, and XMP omits them.
_DATE_PATTERN = re.compile(
    r"(\d{4})(?:[-:/.](\d\d)(?:[-:/.](\d\d)(?:[ T]+(\d\d):(\d\d)(?::(\d\d))?)?|[: ]*$)|[: ]*$)",
    re.ASCII,
)
_OFFSET_PATTERN = re.compile(r"(?:Z|([+-])(0\d|1[0-4]):?([0-5]\d))$", re.ASCII)


class CaptureDate(NamedTuple):
    """A date, where it was read, and its UTC offset in minutes, as `Metadata` stores them."""

    taken: str
    date_source: str
    utc_offset: int | None = None

    @classmethod
    def from_metadata(cls, metadata: Metadata) -> Self | None:
        """Return the date in `metadata`, or None if it has none."""
        if not metadata.taken:
            return None
        return cls(metadata.taken, metadata.date_source or "", metadata.utc_offset)

    @property
    def rank(self) -> int:
        """Return the precedence, lowest first: 0 for capture, 1 for digitising, 2 for Takeout."""
        if self.date_source == TAKEOUT_SOURCE:
            return 2
        return int(self.date_source.endswith(DIGITISED_SUFFIX))

    def convert_from_utc(self, utc_offset: int) -> Self:
        """Return this UTC date shifted to `utc_offset` minutes; unchanged if the year overflows."""
        try:
            local_time = datetime.fromisoformat(self.taken) + timedelta(minutes=utc_offset)
        except OverflowError:
            return self
        return self._replace(taken=local_time.isoformat(), utc_offset=utc_offset)


def parse_capture_date(text: str, source: str) -> CaptureDate | None:
    """Parse an EXIF or XMP date, which may end in a UTC offset. Return None if it is invalid."""
    match = _DATE_PATTERN.match(text)
    if not match:
        return None
    components = [int(group) for group in match.groups() if group]
    known_components = list(takewhile(bool, components[:3]))
    if len(known_components) == 3:
        known_components = components
    taken = format_date(*known_components) if known_components else None
    if not taken:
        return None
    return CaptureDate(taken, source, _parse_utc_offset(text) if has_time_of_day(taken) else None)


def select_capture_date(candidates: Iterable[CaptureDate | None]) -> CaptureDate | None:
    """Return the first of `candidates` with the lowest `rank`, or None if there is no date.

    Another candidate may extend it to a higher precision, or convert it from UTC to local time.
    """
    dates = sorted(filter(None, candidates), key=lambda date: date.rank)
    if not dates:
        return None
    best, *others = dates
    for other in others:
        is_longer = len(other.taken) > len(best.taken)
        if other.rank == best.rank and is_longer and other.taken.startswith(best.taken):
            best = other
        # A camera that writes +00:00 is in that zone, whereas programs convert times to UTC.
        elif best.utc_offset == 0 and not best.date_source.startswith(EXIF_SOURCE):
            best = _convert_to_local_time(best, other)
    return best


def replace_capture_date(metadata: Metadata, date: CaptureDate | None) -> Metadata:
    """Return `metadata` with `date`, or with no date if that is None."""
    taken, date_source, utc_offset = date or (None, None, None)
    return metadata._replace(taken=taken, date_source=date_source, utc_offset=utc_offset)


def _convert_to_local_time(utc_date: CaptureDate, other: CaptureDate) -> CaptureDate:
    """Return `utc_date` in local time if `other` shows its time zone, and otherwise unchanged.

    If `other` is the same moment in local time, it is returned itself.
    """
    if other.utc_offset == 0 or other.date_source in UTC_SOURCES:
        return utc_date
    if other.utc_offset is None:
        return other if is_same_time_in_any_zone(utc_date.taken, other.taken) else utc_date
    converted = utc_date.convert_from_utc(other.utc_offset)
    if other.taken in (converted.taken, utc_date.taken):  # some programs append Z to a local time
        return other
    return converted if other.rank == utc_date.rank else utc_date


def _parse_utc_offset(text: str) -> int | None:
    """Return the UTC offset at the end of `text` in minutes, or None if it has none."""
    match = _OFFSET_PATTERN.search(text)
    if not match:
        return None
    sign, hours, minutes = match.groups("0")
    return (-1 if sign == "-" else 1) * (int(hours) * 60 + int(minutes))
