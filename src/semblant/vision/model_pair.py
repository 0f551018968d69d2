"""Define the pair of models that a library uses."""

from typing import NamedTuple

from semblant.vision.detector import Detector
from semblant.vision.encoder import Encoder


class ModelPair(NamedTuple):
    encoder: Encoder
    detector: Detector
