"""Define the result of `Library.get_video_file`."""

from pathlib import Path
from typing import NamedTuple


class VideoFile(NamedTuple):
    path: Path
    media_type: str  # for an HTTP Content-Type header
