"""Parse the dates of catalogues, such as "1890-95", "c. 1890" or "19th century", as ranges."""

import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from semblant.datatypes.date_cells import parse_date_cell

CIRCA_YEARS = 5  # added to each side of an approximate year

_MAX_TEXT_LENGTH = 200
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_LONG_DASH = "\u2013"
_BC = r"b\.? ?c\.?(?: ?e\.?)?|v\. ?chr\.?|av\.? j\.?-?c\.?|a\. ?c\."
_AD = r"a\.? ?d\.?|c\.? ?e\.?|n\. ?chr\.?|apr?\.? j\.?-?c\.?|d\. ?c\."
_ERA = re.compile(rf"(?<![a-z])(?:(?P<bc>{_BC})|{_AD})(?![a-z])")
_CIRCA = re.compile(
    r"^(?:(?:circa|ca|c(?!\d\d?(?!\d))|about|approximately|approx|around|um|vers|hacia)"
    r"(?![a-z])\.?|~) ?"
    r"|(?<=[\dx])[~%]$|,? (?:circa|ca\.?)$"
)
_QUALIFIER = re.compile(
    r"\(\?\)|[?\[\]]|\b(?:probably|possibly|perhaps|dated|made|created|painted|printed|published|"
    r"designed|modell?ed|cast|reworked|from|the|of|in)\b(?! (?:or|and) )"
)
_PART_RANGE = re.compile(r"(?<=[a-z])-to-(?=[a-z])")  # "mid-to-late"
_CENTURY_TURN = re.compile(r"turn (\d\d?)(?:st|nd|rd|th) c(?:entury|ent\.?|\.?)")
_HIJRI_YEAR = re.compile(
    r"(?<![a-z])a\.? ?h\.? ?\d[\d\u2013-]*|\d[\d\u2013-]* ?a\.? ?h\.?(?![a-z])"
)
_REMARK = re.compile(r"\(([^()]*)\)")
_CONNECTOR = re.compile(r" (?:to|until|through|and|or|bis|à) |\.\.|[-\u2013/]")
_LIST_SEPARATOR = re.compile("[;,]")
_OPEN_RANGES = (
    (">=", r"(?:not before|not? earlier than|since|(?:in )?or after|ab) (.+)"),
    ("<=", r"(?:not after|not? later than|by|until|up to|(?:in )?or before|bis) (.+)"),
    (">=", r"(.+?)(?: (?:or|and) (?:later|after)| onwards?| ?[-\u2013] ?(?:present)?|/?\.\.|/)"),
    ("<=", r"(.+) (?:or|and) (?:earlier|before)"),
    ("<=", r"(?:\.\./?|/)(.+)"),
    ("<", r"(?:before|bef\.?|pre|ante|prior to|vor|avant|<)[ -]?(.+)"),
    (">", r"(?:after|aft\.?|post|nach|après|>)[ -]?(.+)"),
)
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth
    twenty-first""".split()
_ROMAN_NUMERALS = (
    "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx xxi".split()
)
_ORDINAL_WORD = re.compile(rf"\b(?:{'|'.join(reversed(_ORDINALS))})\b")
_UNIT = (
    r"(?:centur(?:y|ies)|cent\.?|c\.?|jahrhunderts?|jhd?t?s?\.?|siècle|s\.|eeuw|secolo|"
    r"millenni(?:um|a))"
)
_ORDINAL_NUMBER = r"(\d\d?|[ivx]{1,5})(?:st|nd|rd|th|e|ème|de|ste|\.)?"
_CENTURY_PATTERNS = (
    re.compile(rf"{_ORDINAL_NUMBER}[ -]?{_UNIT}"),
    re.compile(rf"(?:c|siglo |sec\. ?){_ORDINAL_NUMBER}"),
)
_TRAILING_UNIT = re.compile(rf"(?<![a-z]){_UNIT}$")
# The start and end of each part, as fractions of the whole.
_NAMED_PARTS = {
    name: (index / 3, (index + 1) / 3)
    for index, names in enumerate(
        (
            "early beginning anfang frühes début",
            "mid middle mitte milieu",
            "late end ende spätes fin",
        )
    )
    for name in names.split()
}
_PART_COUNTS = {"half": 2, "hälfte": 2, "moitié": 2, "3rd": 3, "quarter": 4, "viertel": 4}
_PART = re.compile(
    rf"(?:(?P<name>{'|'.join(_NAMED_PARTS)})|(?P<number>[1-4]|last|latter)(?:st|nd|rd|th|\.|re|e)? "
    rf"(?P<unit>{'|'.join(_PART_COUNTS)}))(?![a-z])[ -]?(?:du |des )?"
)
_SEASON_MONTHS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_FIRST_EDTF_SEASON = 21


class DateRange(NamedTuple):
    """The first and last second of a date, counted from 1970. An open end is infinite."""

    first: float
    last: float

    def get_comparison_range(self, operator: str) -> "DateRange":
        """Return the seconds that satisfy `operator`, such as "<", against this range.

        Raise ValueError if that compares with an open end.
        """
        date_range = {
            "=": self,
            ">=": DateRange(self.first, math.inf),
            ">": DateRange(self.last + 1, math.inf),
            "<=": DateRange(-math.inf, self.last),
            "<": DateRange(-math.inf, self.first - 1),
        }[operator]
        if not any(map(math.isfinite, date_range)):
            raise ValueError("This range has an open end. Compare with it by = or !=.")
        return date_range


def parse_date_range(text: str) -> DateRange | None:
    """Return the range that `text` denotes, or None if it is no date.

    "1905-10" is six years. `parse_iso_date` reads it as a month.
    """
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    text = _DASHES.sub(_LONG_DASH, unicodedata.normalize("NFKC", text).lower())
    text = _ORDINAL_WORD.sub(_format_ordinal, text)
    text = " ".join(_QUALIFIER.sub(" ", _PART_RANGE.sub(" to ", text)).split())
    if _HIJRI_YEAR.search(text):  # "AH 1100 / AD 1688"
        text = _HIJRI_YEAR.sub("", text).strip(" /,;()")
    if turn := _CENTURY_TURN.fullmatch(text):
        text = f"c. {int(turn[1]) - 1}00"
    if date_range := _parse_expression(text) or _parse_expression(text.removesuffix(".")):
        return date_range
    # Of several dates, as in "1890, printed 1920" or "Edo period (1615-1868)", the first counts.
    parts = [*_LIST_SEPARATOR.split(_REMARK.sub("", text)), *_REMARK.findall(text)]
    if len(parts) == 1 or re.match(r"\w+\.? \d\d?, \d", text):
        return None
    return _parse_parts([part.strip() for part in parts])


def parse_iso_date(text: str) -> DateRange:
    """Return the range of an ISO 8601 year, month, day, minute or second. The year may be negative.

    Raise ValueError if `text` is none of those.
    """
    start = np.datetime64(text)
    return DateRange(_count_seconds(start), _count_seconds(start + 1) - 1)


def format_timestamp(seconds: float) -> str:
    """Return a bound of a `DateRange` as xsd:dateTime writes it. The year 0000 is 1 BC."""
    text = str(np.datetime64(int(seconds), "s"))
    sign = "-" if text.startswith("-") else ""
    return sign + text.removeprefix("-").zfill(len("1890-01-01T00:00:00"))


def _parse_parts(parts: list[str]) -> DateRange | None:
    """Return the first date among the two or more `parts`, narrowed by a part that qualifies it."""
    first, second, *_ = parts
    # "19th century (late)", "1890, May 5"
    is_qualifier = _PART.fullmatch(second) or re.fullmatch(r"[a-z]+\.?(?: \d\d?)?", second)
    if is_qualifier and (date_range := _parse_single_date(f"{second} {first}")):
        return date_range
    ranges = list(filter(None, map(_parse_expression, parts)))
    match ranges:
        case [(start, math.inf), (open_start, end), *_] if open_start == -math.inf and start <= end:
            return DateRange(start, end)  # "after 1850, before 1900"
    return ranges[0] if ranges else None


def _format_ordinal(match: re.Match[str]) -> str:
    number = _ORDINALS.index(match[0]) + 1
    return f"{number}{'rd' if number == 3 else 'th'}"


def _count_seconds(timestamp: np.datetime64) -> int:
    return int(timestamp.astype("datetime64[s]").astype(np.int64))


def _create_month_range(first_month: int, month_count: int) -> DateRange:
    """Return `month_count` months from `first_month`, where 0 is January of the year 0."""
    start = np.datetime64("0000-01") + first_month
    return DateRange(_count_seconds(start), _count_seconds(start + month_count) - 1)


def _parse_expression(text: str) -> DateRange | None:
    """Parse a closed or an open range."""
    if date_range := _parse_closed_range(text):
        return date_range
    for operator, pattern in _OPEN_RANGES:
        if (match := re.fullmatch(pattern, text)) and (bound := _parse_closed_range(match[1])):
            return bound.get_comparison_range(operator)
    return None


def _parse_closed_range(text: str) -> DateRange | None:
    """Parse one date, or two with a connector."""
    text = text.removeprefix("between ")
    is_year_pair = re.search(r"(?<![\d./-])\d{4}[-/]\d\d$", text)
    single_date = _parse_single_date(text)
    if single_date and not is_year_pair:
        return single_date
    for connector in _CONNECTOR.finditer(text):
        first, last = text[: connector.start()].strip(), text[connector.end() :].strip()
        # With a hyphen or a slash, "1898-02" is February.
        can_cross_century = connector[0] not in "-/" or not single_date or last == "00"
        if date_range := _parse_date_pair(first, last, can_cross_century):
            return date_range
    return single_date


def _parse_date_pair(first: str, last: str, can_cross_century: bool) -> DateRange | None:
    """Parse the two ends of a range. Each may omit what the other states."""
    last_prefix = "c. " if _CIRCA.search(first) and not _CIRCA.search(last) else ""
    era = _ERA.search(last)
    bare_last = _ERA.sub("", last).strip()
    first_year = re.search(r"\d{3,4}(?=s?$)", first)
    short_year = re.fullmatch(r"(\d\d?)(s?)", bare_last)
    if first_year and short_year and not (era and era["bc"]):  # "1890-95"
        modulus = 10 ** len(short_year[1])
        year_count = (int(short_year[1]) - int(first_year[0])) % modulus
        crosses_century = int(short_year[1]) <= int(first_year[0]) % modulus
        if crosses_century and not (can_cross_century and 0 < year_count <= modulus // 4):
            return None
        last = f"{int(first_year[0]) + year_count}{short_year[2]}"
    candidates = [first]
    if unit := _TRAILING_UNIT.search(bare_last):  # "18th-19th century"
        candidates.append(f"{first} {unit[0]}")
    words = _PART.sub("", bare_last, count=1).split()
    for index in range(len(words)):  # "mid-late 1890s", "June-August 1887", "3-5 June 1887"
        candidates.append(" ".join([first, *words[index:]]))
    if era and not _ERA.search(first):  # "500-450 BC"
        candidates = [f"{candidate} {era[0]}" for candidate in candidates]
    if not era and (first_era := _ERA.search(first)) and not first_era["bc"]:  # "AD 50-75"
        last = f"{last} ad"
    start = next(filter(None, map(_parse_single_date, candidates)), None) if first else None
    end = _parse_single_date(last_prefix + last)
    if start and end and start.first <= end.last:
        return DateRange(start.first, end.last)
    return None


def _parse_single_date(text: str) -> DateRange | None:
    """Parse a day, month, season, year, decade or century, with an era, "circa" or a part."""
    text, circa_count = _CIRCA.subn("", text)
    era = _ERA.search(text)
    text = _ERA.sub("", text).strip()
    start_fraction, end_fraction = 0.0, 1.0
    if part := _PART.match(text):
        start_fraction, end_fraction = _get_part_fractions(part)
        text = text[part.end() :]
    years = _parse_years(text, bool(era), bool(era and era["bc"]))
    if not years:
        return None if era or part else _parse_calendar_date(text)
    months_per_step = 12 if len(years) > 1 else 1
    step_count = len(years) * 12 // months_per_step
    first_month = years.start * 12 + round(start_fraction * step_count) * months_per_step
    end_month = years.start * 12 + round(end_fraction * step_count) * months_per_step
    margin = CIRCA_YEARS * 12 if circa_count and len(years) == 1 else 0
    return _create_month_range(first_month - margin, end_month - first_month + 2 * margin)


def _get_part_fractions(part: re.Match[str]) -> tuple[float, float]:
    """Return the start and end of a part such as "early" or "2nd half", from 0 to 1."""
    if part["name"]:
        return _NAMED_PARTS[part["name"]]
    part_count = _PART_COUNTS[part["unit"]]
    number = min(int(part["number"]), part_count) if part["number"].isdecimal() else part_count
    return (number - 1) / part_count, number / part_count


def _parse_years(text: str, has_era: bool, is_bc: bool) -> range | None:
    """Return the years of a year, decade, century or millennium. The year 0 is 1 BC."""
    if match := next(filter(None, (each.fullmatch(text) for each in _CENTURY_PATTERNS)), None):
        if not (match[1].isdecimal() or match[1] in _ROMAN_NUMERALS):
            return None
        number = int(match[1]) if match[1].isdecimal() else _ROMAN_NUMERALS.index(match[1]) + 1
        length = 1000 if "millenni" in text else 100
        first_year = 1 - number * length if is_bc else (number - 1) * length
        return range(first_year, first_year + length) if number else None
    if match := re.fullmatch(r"(\d{2,3}0)(?:['\u2019]?s|er(?: jahre)?)", text):
        first_year = int(match[1])
        length = 100 if first_year % 100 == 0 and first_year < 1900 else 10
    elif match := re.fullmatch(r"(\d{3})[xu-]|(\d\d)(?:xx|uu|--)", text):  # EDTF and MARC
        length = 10 if match[1] else 100
        first_year = int(match[1] or match[2]) * length
    elif re.fullmatch(r"\d{1,2},\d{3}|\d{1,5}" if has_era else r"-?\d{3,4}|y-\d{5}", text):
        first_year = int(text.replace(",", "").removeprefix("y"))
        length = 1
    else:
        return None
    if is_bc:
        first_year = 2 - first_year - length
    return range(first_year, first_year + length)


def _parse_calendar_date(text: str) -> DateRange | None:
    """Parse a season, month, day or time. An ambiguous one, such as 1/2/1890, spans both days."""
    text = re.sub("(?:-xx|-00){1,2}$", "", text)
    if match := re.fullmatch(rf"({'|'.join(_SEASON_MONTHS)}),? (\d{{4}})", text):
        return _create_month_range(int(match[2]) * 12 + _SEASON_MONTHS[match[1]] - 1, 3)
    if match := re.fullmatch(r"(\d{4})-(2[1-4])", text):  # EDTF's seasons
        month = 3 * (int(match[2]) - _FIRST_EDTF_SEASON + 1)
        return _create_month_range(int(match[1]) * 12 + month - 1, 3)
    date = parse_date_cell(text)
    if not date or date.has_two_digit_year:
        return None
    ranges = [parse_iso_date(each) for each in (date.dmy, date.mdy) if each]
    return DateRange(min(ranges).first, max(ranges).last)
