"""Transcribe one line of text with PP-OCR's recognizer."""

from typing import NamedTuple

import cv2
import numpy as np
from rapidocr.utils.process_img import get_rotate_crop_image

from semblant.common.arrays import Floats
from semblant.ocr.models import Pixels, convert_to_tensor, open_model

_RECOGNIZER_FILE_NAME = "PP-OCRv6_rec_small.onnx"
_CLASSIFIER_FILE_NAME = "ch_ppocr_mobile_v2.0_cls_mobile.onnx"
_INPUT_HEIGHT = 48  # of both models
_INPUT_WIDTH_RANGE = 16, 4000
_CLASSIFIER_WIDTH = 192
_RELIABLE_CONFIDENCE = 0.98


class Transcription(NamedTuple):
    """A line's text, and the mean probability of its characters."""

    confidence: float
    text: str


class LineRecognizer:
    """Transcribe lines in any of the four orientations. Threads may share it."""

    def __init__(self) -> None:
        self._recognizer = open_model(_RECOGNIZER_FILE_NAME)
        self._classifier = open_model(_CLASSIFIER_FILE_NAME)
        # Class 0 is the blank of connectionist temporal classification.
        self._characters = ["", *self._recognizer.get_metadata("character").splitlines(), " "]

    def recognize_line(self, pixels: Pixels, corners: Floats) -> Transcription:
        """Return the text within the four `corners`, which are clockwise from the top left.

        The orientation classifier sometimes errs, so a doubtful line that it finds upside down is
        read both ways.
        """
        line = _crop_line(pixels, corners)
        if not self._is_upside_down(line):
            return self._transcribe_line(line)
        upright = self._transcribe_line(line)
        if upright.confidence >= _RELIABLE_CONFIDENCE:
            return upright
        return max(upright, self._transcribe_line(line[::-1, ::-1]))

    def _is_upside_down(self, line: Pixels) -> bool:
        start = convert_to_tensor(line[:, :_CLASSIFIER_WIDTH])
        padding = (0, 0), (0, 0), (0, 0), (0, _CLASSIFIER_WIDTH - start.shape[3])
        (probabilities,) = self._classifier.run_inference(x=np.pad(start, padding))
        return bool(probabilities[0].argmax())

    def _transcribe_line(self, line: Pixels) -> Transcription:
        """Decode the likeliest class at each position, without blanks and repetitions."""
        probabilities = self._recognizer.run_inference(x=convert_to_tensor(line))[0][0]
        classes = probabilities.argmax(axis=1)
        positions = np.flatnonzero((classes > 0) & (np.diff(classes, prepend=0) != 0))
        if not len(positions):
            return Transcription(0, "")
        text = "".join(self._characters[index] for index in classes[positions])
        confidence = probabilities[positions, classes[positions]].mean()
        return Transcription(float(confidence), " ".join(text.split()))


def _crop_line(pixels: Pixels, corners: Floats) -> Pixels:
    """Return the area within `corners`, horizontal and `_INPUT_HEIGHT` pixels high."""
    # OpenCV cannot warp an image with a side of 32,768 pixels, so the bounding box is cut first.
    left, top = corners.min(axis=0).astype(int)
    right, bottom = corners.max(axis=0).astype(int) + 1
    origin = np.array([left, top], np.float32)
    line = get_rotate_crop_image(pixels[top:bottom, left:right], corners - origin)
    height, width = line.shape[:2]
    input_width = int(np.clip(width * _INPUT_HEIGHT / height, *_INPUT_WIDTH_RANGE))
    interpolation = cv2.INTER_AREA if height > _INPUT_HEIGHT else cv2.INTER_LINEAR
    return cv2.resize(line, (input_width, _INPUT_HEIGHT), interpolation=interpolation)
