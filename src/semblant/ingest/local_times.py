"""Convert the dates that Takeout and video containers store in UTC to the local time of capture."""

from semblant.datatypes.metadata import Metadata
from semblant.media.capture_dates import UTC_SOURCES, CaptureDate, replace_capture_date


def convert_to_local_time(date: CaptureDate, metadata: Metadata) -> CaptureDate:
    """Return `date` in the time zone at the position in `metadata`, or else in this computer's."""
    from semblant.locations.time_zones import compute_utc_offset

    utc_date = date.convert_from_utc(-(date.utc_offset or 0))
    utc_offset = compute_utc_offset(utc_date.taken, metadata.latitude, metadata.longitude)
    return utc_date.convert_from_utc(utc_offset)


def localize_embedded_date(metadata: Metadata) -> Metadata:
    """Return `metadata` with its date in local time, if its source has no time zone."""
    date = CaptureDate.from_metadata(metadata)
    if not date or date.date_source not in UTC_SOURCES:
        return metadata
    return replace_capture_date(metadata, convert_to_local_time(date, metadata))
