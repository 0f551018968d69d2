"""Read a video's metadata from its container's tags. An invalid value is treated as unknown."""

import re
from collections.abc import Mapping

from semblant.datatypes.metadata import Metadata
from semblant.media.capture_dates import (
    VIDEO_CREATION_SOURCE,
    VIDEO_SOURCE,
    CaptureDate,
    parse_capture_date,
    replace_capture_date,
    select_capture_date,
)
from semblant.media.metadata_reader import (
    join_camera_name,
    select_user_text,
    truncate_line,
)
from semblant.media.positions import parse_iso_6709_position

CONTENT_IDENTIFIER_TAG = "com.apple.quicktime.content.identifier"

_APPLE_PREFIX = "com.apple.quicktime."
# A device whose clock is not set writes the epoch of QuickTime, Unix or Matroska.
_EPOCH_PATTERN = re.compile(r"1904|1970-01-0|1969-12-31|2001-01-01T00:00:00")


def read_video_metadata(
    tags: Mapping[str, str], xmp: Metadata, format_name: str | None
) -> Metadata:
    """Return the metadata in `tags`, whose keys are in lower case, merged with the file's `xmp`."""

    def get_text(*keys: str) -> str:
        return truncate_line(next((tags[key] for key in keys if tags.get(key)), ""))

    make = get_text(_APPLE_PREFIX + "make", "make", "com.android.manufacturer")
    model = get_text(_APPLE_PREFIX + "model", "model", "com.android.model")
    position = parse_iso_6709_position(get_text(_APPLE_PREFIX + "location.iso6709", "location"))
    latitude, longitude = position or (xmp.latitude, xmp.longitude)
    title = select_user_text(get_text(_APPLE_PREFIX + "title", "title"))
    caption = select_user_text(
        tags.get(_APPLE_PREFIX + "description", ""), tags.get("description", "")
    )
    dates = [*_read_dates(tags, format_name), CaptureDate.from_metadata(xmp)]
    known_dates = (date for date in dates if date and not _EPOCH_PATTERN.match(date.taken))
    return replace_capture_date(xmp, select_capture_date(known_dates))._replace(
        format=format_name,
        camera=join_camera_name(make, model) or xmp.camera,
        latitude=latitude,
        longitude=longitude,
        title=xmp.title or title or None,
        caption=xmp.caption or caption or None,
    )


def _read_dates(tags: Mapping[str, str], format_name: str | None) -> list[CaptureDate | None]:
    """Return the dates in `tags`, in order of precedence."""
    apple_date = parse_capture_date(tags.get(_APPLE_PREFIX + "creationdate", ""), VIDEO_SOURCE)
    recording_date = parse_capture_date(tags.get("date", ""), VIDEO_SOURCE)
    creation_time = tags.get("creation_time", "")
    if format_name == "avi":  # cameras write their local time
        return [parse_capture_date(creation_time.rstrip("Z"), VIDEO_SOURCE), recording_date]
    utc_date = parse_capture_date(creation_time, VIDEO_CREATION_SOURCE)
    zone_text = tags.get("com.samsung.android.utc_offset", "")
    zoned_date = parse_capture_date(creation_time.rstrip("Z") + zone_text, VIDEO_SOURCE)
    if utc_date and zoned_date and zoned_date.utc_offset is not None:
        utc_date = zoned_date.convert_from_utc(zoned_date.utc_offset)
    return [apple_date, recording_date, utc_date]
