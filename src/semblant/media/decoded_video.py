"""Define what the decoder process returns for a video. The parent needs no PyAV to unpickle it."""

from typing import NamedTuple

from PIL import Image

from semblant.datatypes.metadata import Metadata


class SampledFrame(NamedTuple):
    time: float  # seconds from the start of the video, in whole milliseconds
    image: Image.Image  # upright sRGB, possibly downscaled


class SampledVideo(NamedTuple):
    """The frames that represent a video, with its original size and its metadata."""

    frames: list[SampledFrame]  # at least one, in order of time
    width: int  # as displayed: upright, with square pixels
    height: int
    metadata: Metadata  # `duration` is always set


class VideoHeader(NamedTuple):
    """What a video's container declares."""

    metadata: Metadata  # `duration` is None if the container declares none
    content_identifier: str | None  # Apple's link between the two files of a Live Photo
