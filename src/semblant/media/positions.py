"""Read GPS positions from EXIF and XMP. An invalid position is unknown."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL.ExifTags import GPS

from semblant.media.xmp import XmpPacket

Position = tuple[float, float]
"""A latitude and a longitude, in degrees north and east."""

_NUMBER = r"(\d{1,3}(?:\.\d+)?)"
# The standard forms are "48,51.4N" and "48,51,24N". Drones write signed degrees.
_XMP_COORDINATE_PATTERN = re.compile(
    rf"([+-]?){_NUMBER}(?:, ?{_NUMBER})?(?:, ?{_NUMBER})? ?([NSEW]?)", re.ASCII | re.IGNORECASE
)
# Degrees, then optional minutes and seconds, as in "+48.8577+002.2950/" and "+4851.46+00217.70/".
_ISO_6709_PATTERN = re.compile(
    r"([+-])(\d{1,2}|\d{4}|\d{6})(\.\d+)?([+-])(\d{1,3}|\d{5}|\d{7})(\.\d+)?(?![\d.])", re.ASCII
)


def validate_position(latitude: float | None, longitude: float | None) -> Position | None:
    """Return the position rounded to 7 decimals, or None if it is invalid.

    It is invalid if it is incomplete, out of range, NaN or 0,0 (no GPS fix).
    """
    if latitude is None or longitude is None:
        return None
    if not (abs(latitude) <= 90 and abs(longitude) <= 180) or latitude == longitude == 0:
        return None
    return round(latitude, 7), round(longitude, 7)


def read_exif_position(gps_tags: Mapping[int, Any]) -> Position | None:
    """Return the position in the tags of EXIF's GPS directory; None if absent or invalid."""
    with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):
        return validate_position(
            _convert_to_degrees(gps_tags[GPS.GPSLatitude], gps_tags.get(GPS.GPSLatitudeRef)),
            _convert_to_degrees(gps_tags[GPS.GPSLongitude], gps_tags.get(GPS.GPSLongitudeRef)),
        )
    return None


def read_xmp_position(xmp: XmpPacket) -> Position | None:
    return validate_position(
        _read_xmp_coordinate(xmp, "exif:GPSLatitude"),
        _read_xmp_coordinate(xmp, "exif:GPSLongitude"),
    )


def parse_iso_6709_position(text: str) -> Position | None:
    """Parse a position as video containers store it. Return None if `text` is invalid."""
    match = _ISO_6709_PATTERN.match(text)
    if not match:
        return None
    groups = match.groups("")
    return validate_position(
        _parse_iso_6709_coordinate(groups[:3], degree_digit_count=2),
        _parse_iso_6709_coordinate(groups[3:], degree_digit_count=3),
    )


def _parse_iso_6709_coordinate(parts: tuple[str, ...], degree_digit_count: int) -> float:
    """Convert (sign, digits, fraction of the last component) to signed degrees."""
    sign, digits, fraction = parts
    components = [digits[:degree_digit_count], *re.findall("..", digits[degree_digit_count:])]
    components[-1] += fraction
    return _convert_to_degrees(tuple(components), "S" if sign == "-" else "N")


def _read_xmp_coordinate(xmp: XmpPacket, property_name: str) -> float | None:
    """Return `property_name` in signed degrees, or None if it is absent or malformed.

    Some programs store its hemisphere in a separate property, which is read too.
    """
    values = xmp.get_values(property_name)
    match = _XMP_COORDINATE_PATTERN.fullmatch(values[0].strip()) if values else None
    if not match:
        return None
    sign, *components, hemisphere = match.groups()
    hemisphere = hemisphere or "".join(xmp.get_values(f"{property_name}Ref") or ())
    degrees = _convert_to_degrees(tuple(filter(None, components)), hemisphere)
    return -abs(degrees) if sign == "-" else degrees


def _convert_to_degrees(value: Any, hemisphere: object) -> float:
    """Convert degrees, or a tuple of degrees, minutes and seconds, to signed degrees."""
    components = value if isinstance(value, tuple) else (value,)
    degrees = sum(float(component) / 60**index for index, component in enumerate(components[:3]))
    if isinstance(hemisphere, bytes):
        hemisphere = hemisphere.decode("latin-1")
    is_negative = str(hemisphere).strip().upper().startswith(("S", "W"))
    return -abs(degrees) if is_negative else degrees
