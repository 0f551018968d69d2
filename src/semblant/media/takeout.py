"""Parse the JSON sidecars of Google Takeout. An invalid value is treated as unknown."""

import json
import re
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from semblant.datatypes.dates import MAX_CLOCK_ERROR_SECONDS, is_same_time_in_any_zone
from semblant.datatypes.metadata import POSITION_FIELDS, Metadata
from semblant.errors import PictureError
from semblant.media.capture_dates import TAKEOUT_SOURCE, CaptureDate, replace_capture_date
from semblant.media.file_name_dates import parse_file_name_date
from semblant.media.metadata_reader import select_user_text
from semblant.media.positions import Position, validate_position
from semblant.media.proper_names import join_person_names

MAX_TAKEOUT_BYTES = 1_000_000

# A JSON object with none of these belongs to another program, such as an annotation tool.
_TAKEOUT_KEYS = ("photoTakenTime", "creationTime", "geoData", "geoDataExif", "imageViews")
_UNIX_EPOCH = datetime(1970, 1, 1)


class TakeoutRecord(NamedTuple):
    """The content of one sidecar."""

    file_name: str  # of the picture as it was uploaded; empty if unknown
    metadata: Metadata  # at most the date, caption, people and position


def parse_takeout_sidecar(data: bytes, picture_name: str) -> TakeoutRecord | None:
    """Parse the sidecar of the file `picture_name`. Return None for another program's JSON.

    Raises PictureError if `data` is oversized or not JSON.
    """
    if len(data) > MAX_TAKEOUT_BYTES:
        raise PictureError(f"larger than the limit of {MAX_TAKEOUT_BYTES // 10**6} MB")
    try:
        document = json.loads(data, strict=False)
    except (ValueError, RecursionError) as error:
        raise PictureError(f"invalid JSON: {error}") from error
    if not isinstance(document, dict) or not _is_takeout_document(document):
        return None
    position = _read_position(document, "geoData") or _read_position(document, "geoDataExif")
    latitude, longitude = position or (None, None)
    people = document.get("people")
    names = [_get_text(person, "name") for person in people] if isinstance(people, list) else []
    metadata = Metadata(
        caption=select_user_text(_get_text(document, "description")) or None,
        people=join_person_names(names) or None,
        latitude=latitude,
        longitude=longitude,
    )
    date = _read_date(document, picture_name)
    return TakeoutRecord(_get_text(document, "title"), replace_capture_date(metadata, date))


def _is_takeout_document(document: dict[str, Any]) -> bool:
    return any(key in document for key in _TAKEOUT_KEYS) or (
        "title" in document and ("description" in document or "people" in document)
    )


def _read_date(document: dict[str, Any], picture_name: str) -> CaptureDate | None:
    """Return the time taken: the local time if `picture_name` has it, or else UTC.

    Takeout's `creationTime` is that of the upload, and so is not used.
    """
    timestamp = str(_get_value(document.get("photoTakenTime"), "timestamp"))
    if not re.fullmatch(r"-?[1-9][0-9]{0,9}(\.[0-9]*)?", timestamp):
        return None
    utc_time = _UNIX_EPOCH + timedelta(seconds=int(float(timestamp)))
    date = CaptureDate(utc_time.isoformat(), TAKEOUT_SOURCE, 0)
    name_date = parse_file_name_date(picture_name)
    if not name_date or not is_same_time_in_any_zone(name_date, date.taken):
        return date
    # Pixel phones and Facebook put UTC in the name.
    difference = abs(datetime.fromisoformat(name_date) - utc_time)
    is_name_in_utc = difference.total_seconds() <= MAX_CLOCK_ERROR_SECONDS
    return date if is_name_in_utc else CaptureDate(name_date, TAKEOUT_SOURCE)


def _read_position(document: dict[str, Any], key: str) -> Position | None:
    """Return the position in the object at `key`, whose numbers may be strings."""
    texts = [str(_get_value(document.get(key), name)) for name in POSITION_FIELDS]
    try:
        return validate_position(*map(float, texts))
    except ValueError:
        return None


def _get_value(container: object, key: str) -> object:
    """Return the value of `key`, or None if `container` lacks it or is not a JSON object."""
    return container.get(key) if isinstance(container, dict) else None


def _get_text(container: object, key: str) -> str:
    """Return the string at `key`, without the unpaired surrogates that JSON allows, or else ""."""
    value = _get_value(container, key)
    return value.encode(errors="ignore").decode() if isinstance(value, str) else ""
