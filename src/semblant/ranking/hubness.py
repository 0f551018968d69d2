"""Measure how much a picture resembles captions in general.

Some pictures, called hubs, score high against many sentences. A picture's hub score is the soft
maximum of its similarity to a fixed bank of captions, less the typical value. It is stored with the
picture's tags, and does not depend on the rest of the library.
"""

import numpy as np

from semblant.common.array_file import map_arrays
from semblant.common.arrays import Array, Floats, copy_to_device, get_array_module, to_numpy
from semblant.encoding import Space
from semblant.ranking.calibration import get_calibration_path
from semblant.ranking.config import CONFIG

CAPTION_BANK_SUFFIX = "-captions.arrays"


def compute_soft_maxima(caption_vectors: Array, global_embeddings: Array) -> Floats:
    """Return the soft maximum of each embedding's inner products with `caption_vectors`."""
    xp = get_array_module(global_embeddings)
    logits = global_embeddings @ caption_vectors.T / CONFIG.hub_temperature
    return to_numpy(CONFIG.hub_temperature * xp.log(xp.exp(logits).mean(axis=1)))


class CaptionBank:
    """The centered caption embeddings of `space`. An uncalibrated space has none."""

    def __init__(self, space: Space) -> None:
        path = get_calibration_path(space, CAPTION_BANK_SUFFIX)
        self._arrays = map_arrays(path) if path.exists() else None
        self._vectors_by_device: dict[object, Array] = {}

    def compute_hub_scores(self, global_embeddings: Array) -> Floats:
        """Return a hub score for each of `global_embeddings`, which may be on a GPU."""
        arrays = self._arrays
        if arrays is None:
            return np.zeros(len(global_embeddings), np.float32)
        device = global_embeddings.device
        if device not in self._vectors_by_device:
            vectors = arrays["codes"] * arrays["steps"][:, None]
            self._vectors_by_device[device] = copy_to_device(vectors, global_embeddings)
        soft_maxima = compute_soft_maxima(self._vectors_by_device[device], global_embeddings)
        hub_scores: Floats = soft_maxima - arrays["typical_score"]
        return hub_scores
