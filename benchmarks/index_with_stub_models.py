"""Index a directory with models that return immediately, so that their cost hides nothing.

python -P benchmarks/index_with_stub_models.py LIBRARY DIRECTORY ENCODINGS.npz
"""

import sys

import numpy as np
from PIL import Image

from semblant import Library
from semblant.common.arrays import normalize_vectors
from semblant.detections import Detections
from semblant.encoding import Encoding
from semblant.vision.detr import DetrDetector
from semblant.vision.siglip import SiglipEncoder


def main(library_path: str, directory: str, encodings_path: str) -> None:
    """Run both passes. Each picture gets a blend of two saved encodings, and one detection."""
    rng = np.random.default_rng(0)
    with np.load(encodings_path) as arrays:
        sources = Encoding(arrays["whole"], arrays["regions"], arrays["boxes"])
    detections = Detections(np.zeros(1, int), np.ones(1, "f4"), sources.boxes[0, :1])

    class StubEncoder(SiglipEncoder):
        def encode_picture(self, image: Image.Image) -> Encoding:
            first, second = rng.integers(len(sources.whole), size=2)
            return Encoding(
                normalize_vectors(3 * sources.whole[first] + sources.whole[second]),
                normalize_vectors(3 * sources.regions[first] + sources.regions[second]),
                sources.boxes[first],
            )

    class StubDetector(DetrDetector):
        def detect(self, image: Image.Image, *, bulk: bool = False) -> Detections:
            return detections

    library = Library(library_path, encoder=StubEncoder(), detector=StubDetector())
    library.index(directory, text=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
