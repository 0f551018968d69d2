"""Define the value types of fields, and build the conditions that compare them."""

import math
import os
import re
import sys
from pathlib import PurePath
from typing import TYPE_CHECKING

from semblant.common.text_folding import fold_text, has_unspaced_characters
from semblant.datatypes.dates import find_month, format_date
from semblant.datatypes.field import (
    ITEM_DELIMITER,
    ITEM_SEPARATOR_PATTERN,
    Field,
    ValueRange,
    ValueType,
)
from semblant.datatypes.metadata import KEYWORD_SEPARATOR
from semblant.filters.syntax_tree import (
    Condition,
    Negation,
    RangePredicate,
    SubstringPredicate,
    normalize_field_text,
)

if TYPE_CHECKING:
    from semblant.datatypes.date_ranges import DateRange

_CHOICE_ALIASES = {
    "gray": "grey",
    "horizontal": "landscape",
    "vertical": "portrait",
    "jpg": "jpeg",
    "tif": "tiff",
    "heif": "heic",
    "jp2": "jpeg2000",
    "jpeg 2000": "jpeg2000",
}
_DATE_PATTERN = re.compile(
    r"(\d{4})(?:[-/.:](\d\d?)(?:[-/.:](\d\d?)(?:[ T]+(\d\d?):(\d\d)(?::(\d\d))?)?)?)?", re.I
)
_INVALID_DATE_MESSAGE = (
    "This is no date. Write the year first: 2021, 2021-06, 2021-06-30 or 2021-06-30 17:05; "
    "or a range: 1890-95, 1890s, 19th century, 500 BC."
)
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.I | re.ASCII)
_MAX_FLOAT = sys.float_info.max
_BOOLEAN_VALUES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def create_field_condition(field: Field, operator: str, value: str) -> Condition:
    """Return the condition `field operator value`.

    "==" is "=", except that it compares a catalogue's whole cell as text.
    Raise `ValueError`, with a message for the user, if `operator` or `value` is invalid for it.
    """
    if operator == "!=":
        return Negation(create_field_condition(field, "=", value))
    if field.range_column_name and operator == "==":
        operator = "="
    if (field.has_dates or field.range_column_name) and operator not in ("==", "contains"):
        if date_range := _parse_date_value(value):
            bounds = date_range.get_comparison_range(operator)
            return RangePredicate(field._replace(view="dates"), *bounds)
        if operator != "=":
            raise ValueError(_INVALID_DATE_MESSAGE)
    if field.has_items and operator == "=":
        item_type = field.value_type._replace(delimiter=ITEM_DELIMITER)
        field = field._replace(value_type=item_type, view="items")
        value = join_items(" ".join(value.split()))
    if operator == "==":
        operator = "="
    value_type = field.value_type
    if value_type.parse_range:
        if operator == "contains":
            raise ValueError(f"Compare {field.name} with =, !=, <, <=, > or >=.")
        return RangePredicate(field, *value_type.parse_range(operator, value))
    if operator not in ("=", "contains"):
        raise ValueError(
            f"The {field.name} is text, which cannot be counted or ordered. Use =, != or contains."
        )
    text = _fold_value(value)
    if value_type.choices:
        text = _CHOICE_ALIASES.get(text, text)
        if text not in value_type.choices:
            raise ValueError(f"The {field.name} is one of {', '.join(value_type.choices)}.")
    if operator == "contains":
        return SubstringPredicate(field, (text,))
    if value_type.parse_substrings:
        return SubstringPredicate(field, value_type.parse_substrings(value))
    delimiter = value_type.delimiter
    if delimiter == " " and has_unspaced_characters(text):  # no space marks a word's ends
        delimiter = ""
    return SubstringPredicate(field, (f"{delimiter}{' '.join(text.split())}{delimiter}",))


def join_items(cell: str) -> str:
    """Return `cell` with `ITEM_DELIMITER` in place of each separator."""
    return re.sub(ITEM_SEPARATOR_PATTERN, ITEM_DELIMITER, cell)


def get_comparison_bounds(operator: str, first: int, last: int) -> tuple[int | None, int | None]:
    """Return the inclusive bounds of the integers that satisfy `operator` against an interval.

    The interval runs from `first` to `last`, inclusive. None means unbounded.
    """
    return {
        "=": (first, last),
        ">=": (first, None),
        ">": (last + 1, None),
        "<=": (None, last),
        "<": (None, first - 1),
    }[operator]


def _fold_value(text: str) -> str:
    return fold_text(normalize_field_text(text))


def _parse_file_name_substrings(value: str) -> tuple[str, ...]:
    """Return the substrings that match the file name `value`, with or without an extension.

    Raise ValueError if `value` has the wildcard "*".
    """
    text = _fold_value(value)
    if "*" in text:
        raise ValueError("A name is not a pattern. For a part of one, write: name contains IMG")
    return f"/{text}/", f"/{text}."


def _parse_directory_substrings(value: str) -> tuple[str, ...]:
    """Return the substrings that match the POSIX path of the directory `value` or a subdirectory.

    A name, or several nested names, matches at any depth. A path that is absolute or starts with
    ".", ".." or "~" matches only from the root, with and without symbolic links resolved.
    """
    paths = [value]
    if os.path.isabs(value) or PurePath(f"x{value}").parts[0] in ("x.", "x..", "x~"):
        expanded_path = os.path.expanduser(normalize_field_text(value) if "\0" in value else value)
        paths = [os.path.abspath(expanded_path), os.path.realpath(expanded_path)]
    posix_paths = (PurePath(path).as_posix().rstrip("/") for path in paths)
    return tuple(sorted({f"/{_fold_value(path)}/" for path in posix_paths}))


def _parse_rating_range(operator: str, value: str) -> ValueRange:
    """Return the range of ratings, within -1 to 5, that satisfy `operator value`.

    Raise ValueError if `value` is not such a rating.
    """
    if not re.fullmatch("-1|[0-5]", value):
        raise ValueError("A rating is a whole number from 0 to 5, or -1 for rejected.")
    minimum, maximum = get_comparison_bounds(operator, int(value), int(value))
    return -1 if minimum is None else minimum, 5 if maximum is None else maximum


def _parse_month_range(operator: str, value: str) -> ValueRange:
    """Return the range of months, within 1 to 12, that satisfy `operator value`.

    `value` is a number or an English month name. Otherwise raise ValueError.
    """
    is_number = re.fullmatch("0?[1-9]|1[0-2]", value)
    month = int(value) if is_number else find_month(value.removesuffix("."))
    if not month:
        raise ValueError(
            "A month is a number from 1 to 12, or a name such as July. With a year: taken = 2021-07"
        )
    minimum, maximum = get_comparison_bounds(operator, month, month)
    return 1 if minimum is None else minimum, 12 if maximum is None else maximum


def _parse_date_value(value: str) -> "DateRange | None":
    """Return the seconds of a date with the year first, or of a range. Otherwise return None."""
    from semblant.datatypes.date_ranges import parse_date_range, parse_iso_date

    if match := _DATE_PATTERN.fullmatch(value):
        components = [int(group) for group in match.groups() if group]
        if date := format_date(*components):
            is_minute = len(components) == 5
            return parse_iso_date(date.removesuffix(":00") if is_minute else date)
    # The order of the day and the month in such a date is unknown.
    has_year_last = re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d+", value)
    return None if has_year_last else parse_date_range(value)


def _parse_date_range(operator: str, value: str) -> ValueRange:
    """Return the range of ISO 8601 timestamps that satisfy `operator value`.

    A `value` includes all of its seconds. Raise ValueError if it is no date or range.
    """
    from semblant.datatypes.date_ranges import format_timestamp, parse_iso_date

    date_range = _parse_date_value(value)
    # A bare number is a year only with four digits. EDTF's "2021-21" is more often a mistake.
    if not date_range or re.fullmatch(r"-?\d{1,3}|0+|\d{4}-2[1-4]", value):
        raise ValueError(_INVALID_DATE_MESSAGE)
    first, last = date_range.get_comparison_range(operator)
    min_second, max_second = parse_iso_date("0001").first, parse_iso_date("9999").last
    bounds = (min(max(second, min_second), max_second) for second in (first, last))
    start, end = map(format_timestamp, bounds)
    return start, end


def _parse_number_range(operator: str, value: str) -> ValueRange:
    """Return the inclusive range of finite numbers that satisfy `operator value`.

    Raise ValueError if `value` is not a finite number.
    """
    if not _NUMBER_PATTERN.fullmatch(value) or not abs(float(value)) < _MAX_FLOAT:
        raise ValueError("This is no number. Write one such as 1200 or -3.5.")
    if value.lstrip("+-").isdigit() and abs(int(value)) >= 2**53:  # a float would round it
        minimum, maximum = get_comparison_bounds(operator, int(value), int(value))
        return (
            -_MAX_FLOAT if minimum is None else minimum,
            _MAX_FLOAT if maximum is None else maximum,
        )
    number = float(value)
    lower_bounds = {">": math.nextafter(number, math.inf), "<": -_MAX_FLOAT, "<=": -_MAX_FLOAT}
    upper_bounds = {"<": math.nextafter(number, -math.inf), ">": _MAX_FLOAT, ">=": _MAX_FLOAT}
    return lower_bounds.get(operator, number), upper_bounds.get(operator, number)


def _parse_boolean_range(operator: str, value: str) -> ValueRange:
    """Return (True, True) for `= yes`, or (False, False) for `= no`.

    true, false, 1 and 0 are also accepted. Raise ValueError for another operator or value.
    """
    if operator != "=" or value.lower() not in _BOOLEAN_VALUES:
        raise ValueError("This field is yes or no. Write = yes or = no.")
    boolean = _BOOLEAN_VALUES[value.lower()]
    return boolean, boolean


TEXT = ValueType("text")
WORDS = ValueType("text", delimiter=" ")
KEYWORD_LIST = ValueType("text", delimiter=KEYWORD_SEPARATOR, is_list=True)
LOCATION = ValueType("text", delimiter="; ")
DIRECTORY = ValueType("text", delimiter="/", parse_substrings=_parse_directory_substrings)
FILE_NAME = ValueType("text", delimiter="/", parse_substrings=_parse_file_name_substrings)
INTEGER = ValueType("integer", _parse_number_range)
RATING = ValueType("integer", _parse_rating_range)
MONTH = ValueType("integer", _parse_month_range)
NUMBER = ValueType("number", _parse_number_range)
DATE = ValueType("date", _parse_date_range)
PERIOD = DATE._replace(is_period=True)
BOOLEAN = ValueType("boolean", _parse_boolean_range)

# The types that catalogues and analyzers can declare.
VALUE_TYPES_BY_KIND: dict[str, ValueType] = {
    value_type.kind: value_type for value_type in (TEXT, INTEGER, NUMBER, DATE, BOOLEAN)
}
