"""Decide whether a video is the moving part of a Live Photo."""

import os
import struct
from contextlib import suppress

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from semblant.datatypes.dates import is_same_time_in_any_zone
from semblant.media.decoded_video import VideoHeader

MAX_LIVE_VIDEO_SECONDS = 6  # usually 3

_MAX_TIME_DIFFERENCE_SECONDS = 5
_APPLE_NOTE_SIGNATURE = b"Apple iOS\0"
_APPLE_NOTE_HEADER_BYTES = 14
_CONTENT_IDENTIFIER_TAG = 0x11
_TIFF_ENTRY = struct.Struct(">HHII")  # tag, type, count, offset


def is_live_photo(
    video_name: bytes, video: VideoHeader, picture_time: str | None, picture_identifier: str | None
) -> bool:
    """Return whether a video belongs to the picture with its stem.

    If both have a content identifier, that decides. Otherwise the video must be short, and have the
    picture's capture time. Where a time is missing, it must be of a kind that phones write.
    """
    if video.content_identifier and picture_identifier:
        return video.content_identifier.casefold() == picture_identifier.casefold()
    duration = video.metadata.duration
    if duration is None or duration > MAX_LIVE_VIDEO_SECONDS:
        return False
    video_time = video.metadata.taken
    if video_time and picture_time:
        return is_same_time_in_any_zone(video_time, picture_time, _MAX_TIME_DIFFERENCE_SECONDS)
    extension = os.path.splitext(video_name)[1].lower()
    return bool(video.content_identifier) or (not video_time and extension != b".mp4")


def read_content_identifier(image: Image.Image) -> str | None:
    """Return the content identifier in the Apple maker note of `image`, if it has one."""
    with suppress(Exception):  # malformed EXIF raises many types
        note: bytes = image.getexif().get_ifd(IFD.Exif)[Tag.MakerNote]
        if not note.startswith(_APPLE_NOTE_SIGNATURE):
            return None
        (entry_count,) = struct.unpack_from(">H", note, _APPLE_NOTE_HEADER_BYTES)
        entries = note[_APPLE_NOTE_HEADER_BYTES + 2 :][: entry_count * _TIFF_ENTRY.size]
        for tag, _, length, offset in _TIFF_ENTRY.iter_unpack(entries):
            if tag == _CONTENT_IDENTIFIER_TAG:
                return note[offset : offset + length].rstrip(b"\0").decode() or None
    return None
