"""Estimate the presence of COCO's classes from a picture's embeddings alone.

A class's text vector finds only what is prominent. These linear regressions were fitted to labelled
pictures, so they also use the scene: a laid table has forks, though no region resembles one.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Array, Floats, copy_to_device, get_array_module, to_numpy
from semblant.encoding import Encoding

CLASS_REGRESSION_SUFFIX = "-classes.npz"

_SHARE_TEMPERATURE = 3  # flattens the softmax over the vocabulary, so that more concepts count


class RegressionOutputs(NamedTuple):
    """Least-squares estimates of shape (classes, pictures). They can be outside their ranges."""

    presence: Floats  # 1 if the picture contains the class, otherwise 0
    residual: Floats  # the presence minus its probability from the class's text vector
    best_region: Floats  # the highest estimate of a region's overlap with an object, from 0 to 1


class RegressionWeights(NamedTuple):
    """The weights of the regressions. In the last axis, the bias follows the features' weights."""

    picture_weights: Array  # (the first two `RegressionOutputs`, classes, features + 1)
    region_weights: Array  # (classes, features + 1)


def compute_picture_features(encodings: Encoding, concept_signals: Mapping[str, Array]) -> Array:
    """Return the global embedding and the vocabulary's shares, with shape (pictures, features)."""
    xp = get_array_module(encodings.whole)
    blocks = [encodings.whole]
    for name in ("whole share", "region share"):
        shares = xp.exp(concept_signals[name].T / _SHARE_TEMPERATURE)
        blocks.append(shares / xp.sqrt((shares**2).sum(axis=1, keepdims=True)))
    return xp.concatenate(blocks, axis=1)


def score_best_regions(encodings: Encoding, region_weights: Array) -> Floats:
    """Return each class's highest regression score over a picture's regions: (classes, pictures).

    A region's features are its own embedding, followed by the picture's global embedding.
    """
    xp = get_array_module(encodings.whole)
    picture_count, region_count, dimension_count = encodings.regions.shape
    regions = encodings.regions.reshape(-1, dimension_count)
    scores = region_weights[:, :dimension_count] @ regions.T
    best_scores = xp.amax(scores.reshape(-1, picture_count, region_count), axis=2)
    context_scores = _apply_weights(region_weights[:, dimension_count:], encodings.whole)
    return to_numpy(best_scores + context_scores)


class ClassRegression:
    """The regressions in the calibration file at `path`, for NumPy arrays or PyTorch tensors."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as arrays:
            self.class_names: list[str] = arrays["names"].tolist()
            # The fraction of the training pictures that contain each class.
            self.class_shares: Floats = arrays["shares"]
            weights = [arrays[name].astype(np.float32) for name in RegressionWeights._fields]
        self._host_weights = RegressionWeights(*weights)
        self._weights_by_device: dict[object, RegressionWeights] = {}

    def compute_outputs(
        self, encodings: Encoding, concept_signals: Mapping[str, Array]
    ) -> RegressionOutputs:
        """Return the estimates for a batch. `concept_signals` is from `Lexicon.compute_signals`."""
        device = encodings.whole.device
        if device not in self._weights_by_device:
            copies = (copy_to_device(array, encodings.whole) for array in self._host_weights)
            self._weights_by_device[device] = RegressionWeights(*copies)
        picture_weights, region_weights = self._weights_by_device[device]
        features = compute_picture_features(encodings, concept_signals)
        presence, residual = to_numpy(_apply_weights(picture_weights, features))
        best_region = score_best_regions(encodings, region_weights)
        return RegressionOutputs(presence, residual, best_region)


def _apply_weights(weights: Array, features: Array) -> Array:
    """Return `weights @ features.T` plus the bias, which is the last column of `weights`."""
    return weights[..., :-1] @ features.T + weights[..., -1:]
