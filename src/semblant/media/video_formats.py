"""Detect a video's container from its first bytes, and read its XMP, without PyAV."""

from typing import BinaryIO

from semblant.media.boxes import iterate_child_boxes, read_box_content

_HEADER_BYTES = 1024
_XMP_BOX_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_USER_DATA_BOX_PATH = ((b"moov", 0), (b"udta", 0))
# The major brands of ISO base media files that hold pictures (HEIF, AVIF, CR3) or only audio.
_NON_VIDEO_BRANDS = (
    *(b"avi", b"hei", b"hev", b"mif", b"msf", b"crx", b"jp2", b"jpx", b"jxl"),
    *(b"M4A", b"M4B", b"M4P", b"F4A", b"F4B"),
)
_QUICKTIME_FIRST_BOXES = (b"moov", b"free", b"skip", b"wide", b"pnot")
_MATROSKA_SIGNATURE = b"\x1a\x45\xdf\xa3"
_PROGRAM_STREAM_SIGNATURE = b"\0\0\x01\xba"
# The offset of the first sync byte and the packet size, in a .ts file and in an .m2ts file.
_TRANSPORT_STREAM_LAYOUTS = ((0, 188), (4, 192))


def detect_video_format(stream: BinaryIO) -> str | None:
    """Return the container format of `stream`, as in FORMAT_NAMES, or None. Rewinds `stream`.

    The container may still hold only audio, which the decoder reports with a NotAPictureError.
    """
    return _detect_container(stream)[0]


def detect_demuxer(stream: BinaryIO) -> str | None:
    """Return the name of FFmpeg's demuxer for `stream`, or None if it is not a supported video."""
    return _detect_container(stream)[1]


def read_video_xmp(stream: BinaryIO, max_bytes: int) -> bytes:
    """Return up to `max_bytes` of the XMP packet of an MP4 or QuickTime file; empty without one."""
    for box_type, start, end in iterate_child_boxes(stream):
        if box_type == b"uuid" and read_box_content(stream, start, end, 16) == _XMP_BOX_UUID:
            return read_box_content(stream, start + 16, end, max_bytes)
    for box_type, start, end in iterate_child_boxes(stream, _USER_DATA_BOX_PATH):
        if box_type == b"XMP_":
            return read_box_content(stream, start, end, max_bytes)
    return b""


def _detect_container(stream: BinaryIO) -> tuple[str, str] | tuple[None, None]:
    """Return the format name and the demuxer name for `stream`, and rewind it."""
    stream.seek(0)
    header = stream.read(_HEADER_BYTES)
    stream.seek(0)
    box_type = header[4:8]
    brand = header[8:12]
    if box_type == b"ftyp" and not brand.startswith(_NON_VIDEO_BRANDS):
        return {b"qt": "mov", b"3g": "3gp"}.get(brand[:2], "mp4"), "mov"
    # The zero byte of a box's size distinguishes it from text such as "The free ...".
    if box_type == b"mdat" or (box_type in _QUICKTIME_FIRST_BOXES and header[0] == 0):
        return "mov", "mov"
    if header.startswith(_MATROSKA_SIGNATURE):
        return ("webm" if b"webm" in header[:64] else "mkv"), "matroska"
    if header.startswith(b"RIFF") and brand == b"AVI ":
        return "avi", "avi"
    if header.startswith(_PROGRAM_STREAM_SIGNATURE):
        return "mpeg", "mpeg"
    for offset, packet_size in _TRANSPORT_STREAM_LAYOUTS:
        if header[offset::packet_size].startswith(b"GGGGG") and b"\0" in header:
            return "mpeg", "mpegts"
    return None, None
