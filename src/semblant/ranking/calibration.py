"""Convert signals to probabilities, with logistic models that were fitted for one encoder."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Array, Floats, compute_sigmoid, normalize_vectors, to_numpy
from semblant.encoding import Space

# The `calibration` package of the repository writes these files.
CALIBRATION_DIRECTORY = Path(__file__).with_name("data")
# This file has the fraction of pictures that contain each concept. Rare concepts are omitted.
CONCEPT_SHARES_SUFFIX = "-shares.json"
_RARE_CONCEPT_SHARE = 0.003

Signals = Mapping[str, Array]
"""A model's inputs: named arrays that broadcast to one shape."""


class LogisticModel(NamedTuple):
    """A logistic regression with one weight for each signal name."""

    weights: dict[str, float]
    bias: float
    cutoff: float = 0  # for a model of search results: the lowest log odds of a match

    def compute_log_odds(self, signals: Signals) -> Floats:
        """Return the bias plus the weighted sum of `signals`, as a NumPy array."""
        terms = (weight * signals[name] for name, weight in self.weights.items())
        return to_numpy(sum(terms, start=self.bias)).astype(np.float32, copy=False)

    def compute_probabilities(self, signals: Signals) -> Floats:
        return compute_sigmoid(self.compute_log_odds(signals))


def compute_commonness_signal(shares: Mapping[str, float], concepts: Sequence[str]) -> Floats:
    """Return a prior of shape (concepts, 1) from `shares`, each concept's fraction of pictures.

    Weak evidence means more for a common concept (sky) than for a rare one (kangaroo).
    """
    relative_shares = [[shares.get(name, 0) / _RARE_CONCEPT_SHARE] for name in concepts]
    return np.log1p(np.array(relative_shares, np.float32))


def get_calibration_path(space: Space, suffix: str) -> Path:
    """Return the path of the calibration file of `space` with `suffix`. It may not exist."""
    model_name = space.model.rpartition("/")[2]
    return CALIBRATION_DIRECTORY / f"{model_name}-{space.revision[:8]}{suffix}"


@cache
def load_calibration_models(space: Space) -> dict[str, LogisticModel]:
    """Return the logistic models by name. An uncalibrated `space` has only the detector's."""
    paths = (CALIBRATION_DIRECTORY / "detector.json", get_calibration_path(space, ".json"))
    return {
        name: LogisticModel(**parameters)
        for path in paths
        if path.exists()
        for name, parameters in json.loads(path.read_text("utf-8")).items()
    }


@cache
def load_mean_embedding(space: Space) -> Floats:
    """Return the mean embedding of many photographs, or zeros if `space` is uncalibrated."""
    path = get_calibration_path(space, ".npz")
    if not path.exists():
        return np.zeros(space.dimensions, np.float32)
    with np.load(path) as arrays:
        mean_embedding: Floats = arrays["means"][0]
    return mean_embedding


def find_nearest_concept(space: Space, centered_embedding: Floats) -> tuple[str, float] | None:
    """Return the concept nearest to a centered text embedding, and their cosine similarity.

    Return None if `space` is uncalibrated.
    """
    if not get_calibration_path(space, ".npz").exists():
        return None
    names, vectors = _load_vocabulary(space)
    cosines = vectors @ normalize_vectors(centered_embedding)
    return str(names[cosines.argmax()]), float(cosines.max())


def load_concept_vectors(space: Space) -> Floats:
    """Return each vocabulary concept's centered text vector; none if `space` is uncalibrated."""
    if not get_calibration_path(space, ".npz").exists():
        return np.empty((0, space.dimensions), np.float32)
    return _load_vocabulary(space)[1]


@cache
def _load_vocabulary(space: Space) -> tuple[NDArray[np.str_], Floats]:
    """Return the names of the vocabulary's concepts, and their centered unit text vectors."""
    with np.load(get_calibration_path(space, ".npz")) as arrays:
        return arrays["names"], normalize_vectors(arrays["codes"].astype(np.float32))
