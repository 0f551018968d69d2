"""List the usual extensions of pictures and videos. The content determines the actual format."""

import os
from pathlib import Path

PICTURE_EXTENSIONS = frozenset(
    "jpg jpeg jpe jfif mpo png apng webp tif tiff avif heic heif hif gif bmp jp2 j2k jpx psd "
    "pbm pgm ppm pnm pfm jxl".split()
)
RAW_EXTENSIONS = frozenset(
    "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw "
    "x3f".split()
)
# Not .ts, .mts and .mod, which source code has too.
VIDEO_EXTENSIONS = frozenset("mp4 m4v mov qt mkv webm avi mpg mpeg vob m2ts 3gp 3g2".split())


def get_extension(name: str | bytes | Path) -> str:
    """Return the last extension of `name`, in lower case and without the dot."""
    return os.path.splitext(os.fsdecode(name))[1][1:].lower()


def has_picture_extension(name: str | bytes | Path) -> bool:
    """Return whether `name` has the extension of a picture format, including a RAW format."""
    return get_extension(name) in PICTURE_EXTENSIONS or is_raw_file_name(name)


def has_video_extension(name: str | bytes | Path) -> bool:
    return get_extension(name) in VIDEO_EXTENSIONS


def is_raw_file_name(name: str | bytes | Path) -> bool:
    return get_extension(name) in RAW_EXTENSIONS


def get_picture_stem(video_name: bytes) -> bytes | None:
    """Return the stem of the picture that `video_name` may belong to; None for other extensions.

    Google Takeout pairs a.MP with a.MP.jpg, and iCloud downloaders a_HEVC.MOV with a.HEIC.
    """
    if video_name[-4:].lower() in (b".mov", b".mp4"):
        return video_name[:-4].removesuffix(b"_HEVC")
    return video_name if video_name[-3:].lower() == b".mp" else None
