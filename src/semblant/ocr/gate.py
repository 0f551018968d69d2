"""Estimate from a picture's stored embeddings whether it has readable text.

`calibration/text_gate.py` fits the model.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from semblant.common.arrays import Floats
from semblant.encoding import Space
from semblant.ranking.calibration import get_calibration_path
from semblant.vector_store.similarity import SimilarityFunction

_MAX_THUMBNAIL_AREA = 160 * 128  # pixels
_MIN_STRIP_ASPECT_RATIO = 4


def get_gate_path(space: Space) -> Path:
    """Return the path of the gate for `space`. It exists only for the default encoder.

    Its `weights` are a vector for the global embedding, followed by vectors that each score their
    best region. The sum of those scores is compared with `threshold`.
    """
    return Path(__file__).with_name("data") / get_calibration_path(space, "-gate.npz").name


def compute_gate_margins(
    space: Space, compute_similarity: SimilarityFunction, sizes: Sequence[tuple[int, int]]
) -> Floats:
    """Return a score for each picture, which is negative if it need not be read.

    If `space` has no gate, every picture is read that is larger than a thumbnail.
    """
    short_sides, long_sides = np.sort(sizes, axis=1).T
    is_large = short_sides * long_sides > _MAX_THUMBNAIL_AREA
    path = get_gate_path(space)
    if not path.exists():
        return np.where(is_large, np.float32(0), np.float32(-1))
    with np.load(path) as gate:
        global_scores, region_scores = compute_similarity(gate["weights"])
        margins: Floats = global_scores[0] + region_scores[1:].sum(axis=0) - gate["threshold"]
    # The encoder sees a square, in which the text of a long screenshot is crushed.
    is_strip = is_large & (long_sides >= _MIN_STRIP_ASPECT_RATIO * short_sides)
    return np.where(is_strip, margins.clip(0), margins)
