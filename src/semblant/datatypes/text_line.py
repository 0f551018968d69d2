"""Define a line of text that was read in a picture."""

from dataclasses import dataclass

from semblant.datatypes.box import Box

TEXT_ANALYZER_NAME = "text"


@dataclass(frozen=True)
class TextLine:
    """A line of text in a picture, with its bounding box."""

    text: str
    box: Box
    time: float | None = None  # of a video's frame, in seconds
