"""Parsing of numbers with digit grouping, either decimal mark, and currencies or units."""

import math
import re
from typing import NamedTuple

_CURRENCY_OR_PERCENT = (
    r"[%$¢-¥\u20a0-\u20c0]|(?:us|[acr])\$|usd|eur|gbp|chf|jpy|cad|aud|sek|nok|dkk|pln|inr|kr\.?|zł"
)
_MEASUREMENT_UNIT = "mm|cm|m|km|in|ft|g|kg|lb|oz|px|dpi"
_AMOUNT = re.compile(
    rf"([-+]?) ?({_CURRENCY_OR_PERCENT})? ?([-+]?)([\d.,][\d.,' ]*?)(e[-+]\d{{1,3}})?"
    rf"(?:[.,]-)? ?({_CURRENCY_OR_PERCENT}|{_MEASUREMENT_UNIT})?"
)
_PLAIN_INTEGER = re.compile(r"-?(0|[1-9]\d{0,17})")
_ASCII_PUNCTUATION = str.maketrans("\u2212\u2013\u2019", "--'")
# Thousands, or India's lakhs and crores. G is the group separator, and D the decimal mark.
_GROUPED_TEMPLATE = r"(0|[1-9]\d*|[1-9]\d{0,2}(?:[G' ]\d{3})+|[1-9]\d?(?:G\d\d)+G\d{3}|)(?:D(\d+))?"
_POINT_DECIMAL = re.compile(_GROUPED_TEMPLATE.replace("G", ",").replace("D", r"\."))
_COMMA_DECIMAL = re.compile(_GROUPED_TEMPLATE.replace("G", r"\.").replace("D", ","))
_NON_DIGIT = re.compile(r"\D")


class ParsedAmount(NamedTuple):
    """A number's value under each decimal mark, or None where that mark makes it invalid."""

    decimal_point_value: int | float | None
    decimal_comma_value: int | float | None
    unit: str = ""  # a currency, a measure or the percent sign

    @property
    def candidate_values(self) -> tuple[int | float | None, int | float | None]:
        """The value with a decimal point, and the value with a decimal comma."""
        return self.decimal_point_value, self.decimal_comma_value


def parse_amount(text: str) -> ParsedAmount | None:
    """Return the amount in the normalized `text`, or None if it is not a number.

    Text that would lose digits, such as leading zeros, is not a number.
    """
    if _PLAIN_INTEGER.fullmatch(text):
        value = int(text)
        return ParsedAmount(value, value)
    text = text.translate(_ASCII_PUNCTUATION)
    if (
        text.startswith("(")
        and text.endswith(")")
        and re.search(f"[.,]|{_CURRENCY_OR_PERCENT}", text)
    ):
        text = "-" + text[1:-1]  # accounting notation; but (1890) is a year
    elif re.fullmatch(r"[^-]*[.,]\d+-", text):
        text = "-" + text[:-1]  # a trailing minus; but 1890- is a range of years
    if len(text) > 60 or not (match := _AMOUNT.fullmatch(text)):
        return None
    sign, unit_prefix, inner_sign, digits, exponent, unit_suffix = match.groups("")
    if (sign and inner_sign) or (unit_prefix and unit_suffix):
        return None
    point_value = _parse_digits(sign + inner_sign, _POINT_DECIMAL, digits, exponent)
    comma_value = _parse_digits(sign + inner_sign, _COMMA_DECIMAL, digits, exponent)
    if point_value is None and comma_value is None:
        return None
    return ParsedAmount(point_value, comma_value, unit_prefix + unit_suffix)


def _parse_digits(
    sign: str, pattern: re.Pattern[str], digits: str, exponent: str
) -> int | float | None:
    """Return the number that `digits` spell under `pattern`, with `sign` and `exponent` applied.

    Returns None if `pattern` does not match, or the value overflows 64 bits.
    """
    if not (match := pattern.fullmatch(digits)):
        return None
    integer_part = sign + (_NON_DIGIT.sub("", match[1]) or "0")
    fraction = (match[2] or "").rstrip("0")
    if not (fraction or exponent):
        integer = int(integer_part)
        return integer if -(2**63) <= integer < 2**63 else None
    number = float(f"{integer_part}.{fraction}0{exponent}")
    return number if math.isfinite(number) else None
