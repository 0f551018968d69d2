"""Parsing of full and partial dates, in numeric formats or with month names."""

import re
from datetime import datetime
from typing import NamedTuple

_MONTH_NAMES = (
    "january januar janvier enero gennaio januari jänner",
    "february februar février febrero febbraio februari",
    "march märz mars marzo maart mrz",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august août agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember décembre diciembre dicembre",
)
_MONTHS_BY_NAME = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"  # June or July
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(
    r"(?:t|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$"
)
_YEAR_FIRST = re.compile(r"([12]\d{3}|0\d{3}(?=-\d\d-))(?:([-/.:]) ?(\d\d?)(?:\2 ?(\d\d?)\.?)?)?")
_COMPACT_DATE = re.compile(r"([12]\d{3})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(?:(\d\d?)\2 ?(\d\d|[12]\d{3})|([12]\d{3}))")
_NAMED_MONTH_DATE = re.compile(
    r"(?:(\d{1,4})(?:st|nd|rd|th|er)?(?: of| de)?[-/. ]*)?([^\W\d_]{3,10})(?: de)?[-/., ]*"
    r"(?:(\d\d?)(?:st|nd|rd|th)?[-/., ]+)?('?\d\d?|[12]\d{3})"
)


class ParsedDate(NamedTuple):
    """A date's ISO 8601 prefix in day-first and month-first order, or None where it is invalid."""

    dmy: str | None
    mdy: str | None
    has_two_digit_year: bool = False  # if so, `dmy` and `mdy` have a placeholder year
    is_time_truncated: bool = False  # a time zone or a fraction of a second was dropped


def parse_date_cell(text: str, allow_compact: bool = False) -> ParsedDate | None:
    """Return the date in the normalized `text`, or None if it is not a date.

    `allow_compact` accepts 18870630 and 6.1887, which are otherwise numbers.
    """
    if len(text) > 60:
        return None
    time = ""
    is_time_truncated = False
    if ":" in text and (time_match := _TIME.search(text)):
        hour = int(time_match[1])
        if time_match[5] and hour <= 12:
            hour = hour % 12 + 12 * (time_match[5] == "p")
        text = text[: time_match.start()]
        time = f"T{hour:02}:{time_match[2]}:{time_match[3] or '00'}"
        is_time_truncated = bool(time_match[6] or (time_match[4] or "").strip(".,0"))
    if not (parts := _split_date(text, allow_compact)):
        return None
    year, month, day, can_swap = parts
    has_two_digit_year = len(year) < 4
    if has_two_digit_year:
        year = "2000"
    dmy = _format_iso_date(year, month, day, time)
    mdy = _format_iso_date(year, day, month, time) if can_swap else dmy
    return ParsedDate(dmy, mdy, has_two_digit_year, is_time_truncated) if dmy or mdy else None


def _split_date(text: str, allow_compact: bool) -> tuple[str, str, str, bool] | None:
    """Return the year, month and day in `text`, and whether the last two could be swapped.

    An absent month or day is "". Returns None if `text` has no date format.
    """
    if match := _YEAR_FIRST.fullmatch(text):
        year, separator, month, day = match.groups("")
        is_decimal = separator in (".", ":") and not day
        is_year_range = not day and len(month) == 1  # such as 1890-5 and 1890/1
        return None if is_decimal or is_year_range else (year, month, day, False)
    if allow_compact and (match := _COMPACT_DATE.fullmatch(text)):
        return match[1], match[2], match[3], False
    if match := _YEAR_LAST.fullmatch(text):
        first, separator, second, year, year_after_month = match.groups("")
        if not year_after_month:
            return year, second, first, True
        if separator == "." and not allow_compact:
            return None
        return year_after_month, first, "", False
    match = _NAMED_MONTH_DATE.fullmatch(_WEEKDAY.sub("", text))
    if match and match[2] in _MONTHS_BY_NAME:
        leading, month_name, middle, trailing = match.groups("")
        month = str(_MONTHS_BY_NAME[month_name])
        if len(leading) == 4 and not middle and trailing.isdecimal():
            return leading, month, trailing, False
        if not (leading and middle):
            return trailing, month, leading or middle, False
    return None


def _format_iso_date(year: str, month: str, day: str, time: str) -> str | None:
    """Return an ISO 8601 prefix such as 1887-06, or None if the parts are not a valid date.

    `month`, `day` and `time` may be empty. `time` starts with "T", and requires `day`.
    """
    parts = [year, *(part.zfill(2) for part in (month, day) if part)]
    try:
        datetime.fromisoformat("-".join([*parts, "01", "01"][:3]) + time)
    except ValueError:
        return None
    return None if time and not day else "-".join(parts) + time
