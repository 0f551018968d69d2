"""Read the text in an image. The models and OpenCV are loaded when an image first needs them."""

from collections.abc import Iterable
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from PIL.Image import Image

from semblant.datatypes.box import Box
from semblant.datatypes.text_line import TextLine

if TYPE_CHECKING:
    from semblant.ocr.line_detection import LineDetector
    from semblant.ocr.line_recognition import LineRecognizer

INPUT_SIZE = 800  # a decoder returns 1.5 to 4 times this side, if the picture has it

_MIN_SIDE = 8
_MIN_CONTRAST = 16  # grey levels between the darkest and the brightest pixel
_MIN_LINE_HEIGHT = 7  # pixels, including the detector's margin
_MIN_CONFIDENCE = 0.5
_MIN_SHORT_LINE_CONFIDENCE = 0.9  # textures are often read as one or two characters
_MAX_SHORT_LINE_LENGTH = 2


class TextReader:
    """Read images. Threads may share it, and it is pickled without its models."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._models: tuple[LineDetector, LineRecognizer] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return TextReader, ()

    def read_lines(self, image: Image, original_size: tuple[int, int]) -> list[TextLine]:
        """Return the lines of the RGB `image` in reading order, with boxes in `original_size`."""
        if min(image.size) < _MIN_SIDE or np.ptp(image.convert("L").getextrema()) < _MIN_CONTRAST:
            return []
        from semblant.ocr.line_detection import measure_line_heights

        detector, recognizer = self._load_models()
        pixels = np.ascontiguousarray(np.asarray(image)[..., ::-1])
        detected_corners = detector.detect_lines(pixels)
        lines = []
        for corners in detected_corners[measure_line_heights(detected_corners) >= _MIN_LINE_HEIGHT]:
            confidence, text = recognizer.recognize_line(pixels, corners)
            if _is_legible(text, confidence):
                fractions = np.r_[corners.min(axis=0), corners.max(axis=0)] / (image.size * 2)
                lines.append(TextLine(text, Box.from_fractions(fractions.tolist(), *original_size)))
        return _sort_lines(lines)

    def _load_models(self) -> "tuple[LineDetector, LineRecognizer]":
        from semblant.ocr.line_detection import LineDetector
        from semblant.ocr.line_recognition import LineRecognizer

        with self._lock:
            self._models = self._models or (LineDetector(), LineRecognizer())
            return self._models


def _is_legible(text: str, confidence: float) -> bool:
    """Return whether `text` has a letter or digit, and enough `confidence` for its length."""
    character_count = sum(map(str.isalnum, text))
    if character_count <= _MAX_SHORT_LINE_LENGTH:
        return character_count > 0 and confidence >= _MIN_SHORT_LINE_CONFIDENCE
    return confidence >= _MIN_CONFIDENCE


def _sort_lines(lines: Iterable[TextLine]) -> list[TextLine]:
    """Return `lines` by row from the top, and from the left within a row."""
    rows: list[list[TextLine]] = []
    for line in sorted(lines, key=lambda line: line.box.top):
        if rows and 2 * line.box.top < rows[-1][0].box.top + rows[-1][0].box.bottom:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box.left)]
