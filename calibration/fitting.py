"""Fit logistic regressions, with cross-validated predictions, and write them."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from semblant.ranking.calibration import (
    LogisticModel,
    get_calibration_path,
    load_calibration_models,
)
from semblant.vision.siglip import SiglipEncoder

FOLD_COUNT = 5
MODELS_PATH = get_calibration_path(SiglipEncoder.space, ".json")


class TrainingRows(NamedTuple):
    """Training data, as one-dimensional arrays of equal length."""

    signals: dict[str, np.ndarray]
    labels: np.ndarray  # boolean
    groups: np.ndarray  # integers; the rows of one group are in the same fold
    weights: np.ndarray

    @classmethod
    def from_arrays(
        cls,
        signals: Mapping[str, ArrayLike],
        labels: np.ndarray,
        groups: ArrayLike,
        weights: ArrayLike = 1.0,
        mask: ArrayLike = True,
    ) -> "TrainingRows":
        """Broadcast each array to the shape of `labels`, and take the elements in `mask`."""

        def select_rows(values: ArrayLike) -> np.ndarray:
            return np.broadcast_to(values, labels.shape)[np.broadcast_to(mask, labels.shape)]

        selected_signals = {name: select_rows(values) for name, values in signals.items()}
        return cls(selected_signals, select_rows(labels), select_rows(groups), select_rows(weights))


def fit_logistic_model(
    model_name: str, *batches: TrainingRows, signal_names: Iterable[str] | None = None
) -> tuple[LogisticModel, np.ndarray]:
    """Fit a model to all `batches` and print its loss. The default is to use every signal.

    Return the model, and the held-out probabilities of the first batch's rows.
    """
    names = list(signal_names or batches[0].signals)
    tables = [np.column_stack([batch.signals[name] for name in names]) for batch in batches]
    features = np.vstack(tables).astype(float)
    labels = np.concatenate([batch.labels for batch in batches])
    groups = np.concatenate([batch.groups for batch in batches])
    weights = np.concatenate([batch.weights for batch in batches])
    mean = features.mean(axis=0)
    standard_deviation = features.std(axis=0) + 1e-9
    features = (features - mean) / standard_deviation

    def fit_regression(rows: np.ndarray | slice) -> LogisticRegression:
        regression = LogisticRegression(solver="newton-cholesky")
        return regression.fit(features[rows], labels[rows], weights[rows])

    def compute_log_loss(probabilities: np.ndarray) -> float:
        likelihoods = np.where(labels, probabilities, 1 - probabilities)
        return np.average(-np.log(likelihoods + 1e-12), weights=weights)

    held_out_probabilities = np.zeros(len(labels))
    for fold in range(FOLD_COUNT):
        is_held_out = groups % FOLD_COUNT == fold
        regression = fit_regression(~is_held_out)
        held_out_probabilities[is_held_out] = regression.predict_proba(features[is_held_out])[:, 1]
    regression = fit_regression(slice(None))
    loss = compute_log_loss(regression.predict_proba(features)[:, 1])
    held_out_loss = compute_log_loss(held_out_probabilities)
    print(f"{model_name}: {len(labels):,} rows, log loss {loss:.4f}, held out {held_out_loss:.4f}")

    # Undo the standardization, so that the model takes raw signals.
    coefficients = regression.coef_[0] / standard_deviation
    model = LogisticModel(
        dict(zip(names, coefficients.round(5).tolist(), strict=True)),
        round(float(regression.intercept_[0] - coefficients @ mean), 5),
    )
    return model, held_out_probabilities[: len(batches[0].labels)]


def update_models(path: Path, models: Mapping[str, LogisticModel]) -> None:
    """Add or replace `models` in the JSON file at `path`, and clear the cache of loaded models."""
    entries = json.loads(path.read_text("utf-8")) if path.exists() else {}
    entries |= {name: model._asdict() for name, model in models.items()}
    path.write_text(f"{json.dumps(entries, indent=1)}\n", "utf-8")
    load_calibration_models.cache_clear()
