"""Fit the model of whether a picture matches a text, and its cut-off, to the judged searches."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from calibration.datasets import LIBRARY_TAXONOMY, IndexedDataset
from calibration.fitting import FOLD_COUNT
from calibration.judged_searches import (
    COLLECTION_DATASETS,
    JudgedSearch,
    compute_recall_and_precision,
)
from semblant.ranking.calibration import LogisticModel
from semblant.ranking.terms import CandidateBatch
from semblant.ranking.text_terms import TextTerm
from semblant.vector_store.similarity import compute_batch_similarity
from semblant.vision.encoder import Encoder

# These kinds become conditions, or match nothing by rule.
_UNFITTED_KINDS = {"count", "negation", "absent-name", "absent-nonsense"}
_TARGET_RECALL = 0.88  # of the relevant pictures, averaged over the searches
# The regression has one L2 penalty, so a larger scale penalizes a feature less.
_SIGNAL_SCALE = 2
_EMBEDDING_SCALE = 2


class _JudgedRows(NamedTuple):
    """One search's judged pictures."""

    signals: list[dict[str, float]]
    labels: np.ndarray
    text_embedding: np.ndarray


def fit_text_model(
    encoder: Encoder,
    searches: Sequence[JudgedSearch],
    datasets: Mapping[str, IndexedDataset],
    candidates: Mapping[str, CandidateBatch],
) -> tuple[LogisticModel, np.ndarray]:
    """Return the model, and the weights that turn a text's embedding into its "breadth" signal.

    That signal is one value for each text: a broad word such as "food" matches at a much lower
    similarity than a specific phrase does.
    """
    search_rows = [
        _collect_rows(encoder, search, datasets, candidates)
        for search in searches
        if search.collection.endswith("-fit") and search.kind not in _UNFITTED_KINDS
    ]
    row_counts = [len(rows.labels) for rows in search_rows]
    groups = np.repeat(np.arange(len(search_rows)), row_counts)
    labels = np.concatenate([rows.labels for rows in search_rows])
    row_signals = [signals for rows in search_rows for signals in rows.signals]
    names = sorted({name for signals in row_signals for name in signals} - {"breadth"})
    signal_table = np.array([[signals.get(name, 0) for name in names] for signals in row_signals])
    signal_scales = _SIGNAL_SCALE / signal_table.std(axis=0)
    text_embeddings = np.array([rows.text_embedding for rows in search_rows], float)
    basis = _build_embedding_basis(encoder, text_embeddings, datasets)
    features = np.hstack([signal_table * signal_scales, (text_embeddings @ basis)[groups]])

    regression = LogisticRegression(solver="newton-cholesky")
    held_out_log_odds = cross_val_predict(
        regression,
        features,
        labels,
        groups=groups,
        cv=GroupKFold(FOLD_COUNT),
        method="decision_function",
    )
    cutoff = _choose_cutoff(search_rows, np.split(held_out_log_odds, np.cumsum(row_counts)[:-1]))
    regression.fit(features, labels)
    signal_weights, basis_weights = np.split(regression.coef_[0], [len(names)])
    weights = dict(zip(names, (signal_weights * signal_scales).round(5).tolist(), strict=True))
    bias = round(float(regression.intercept_[0]), 5)
    return LogisticModel(weights | {"breadth": 1}, bias, cutoff), basis @ basis_weights


def _collect_rows(
    encoder: Encoder,
    search: JudgedSearch,
    datasets: Mapping[str, IndexedDataset],
    candidates: Mapping[str, CandidateBatch],
) -> _JudgedRows:
    """Return the signals and the labels of the judged training pictures of `search`."""
    encoded_text = encoder.encode_text(search.query)
    term = TextTerm(search.query, encoded_text, encoder, LIBRARY_TAXONOMY)
    row_signals = []
    labels = []
    for name in COLLECTION_DATASETS[search.collection]:
        dataset = datasets[name]
        labels_by_slot = {
            slot: search.labels[number]
            for slot, number in enumerate(dataset.picture_numbers)
            if number in search.labels and dataset.training_mask[slot]
        }
        if not labels_by_slot:
            continue
        slots = np.array(list(labels_by_slot))
        signals = term.compute_signals(_select_pictures(dataset, candidates[name], slots))
        table = np.column_stack(np.broadcast_arrays(*signals.values()))
        row_signals += [dict(zip(signals, row, strict=True)) for row in table]
        labels += labels_by_slot.values()
    return _JudgedRows(row_signals, np.array(labels, bool), encoded_text.vector)


def _select_pictures(
    dataset: IndexedDataset, batch: CandidateBatch, slots: np.ndarray
) -> CandidateBatch:
    """Return the part of `batch`, which holds all of `dataset`, that has only `slots`."""
    encodings = dataset.embeddings.read_encodings(slots)
    return batch._replace(
        compute_similarity=partial(compute_batch_similarity, encodings),
        get_confidences=lambda concept: batch.get_confidences(concept)[slots],
        get_hub_scores=lambda: batch.get_hub_scores()[slots],
    )


def _build_embedding_basis(
    encoder: Encoder, text_embeddings: np.ndarray, datasets: Mapping[str, IndexedDataset]
) -> np.ndarray:
    """Return a matrix that turns a text's embedding into features.

    Those are its components, and with a weaker penalty its similarity to the mean noun, the mean
    picture and the mean region.
    """
    encodings = [datasets[name].read_all_encodings() for name in ("coco", "iapr-fit")]
    means = np.column_stack(
        [
            encoder.baselines().text,
            np.mean([each.whole.mean(axis=0) for each in encodings], axis=0),
            np.mean([each.regions.mean(axis=(0, 1)) for each in encodings], axis=0),
        ]
    )
    scaled_means = means * _SIGNAL_SCALE / (text_embeddings @ means).std(axis=0)
    return np.hstack([scaled_means, _EMBEDDING_SCALE * np.eye(len(means))])


def _choose_cutoff(search_rows: Sequence[_JudgedRows], log_odds: Sequence[np.ndarray]) -> float:
    """Return the highest cut-off at which the held-out `log_odds` reach `_TARGET_RECALL`."""
    for cutoff in np.arange(0, -3, -0.05):
        recall, precision = compute_recall_and_precision(
            (rows.labels, values >= cutoff)
            for rows, values in zip(search_rows, log_odds, strict=True)
        )
        if recall >= _TARGET_RECALL:
            break
    print(f"words: {len(search_rows)} searches; held-out {recall=:.3f}, {precision=:.3f}")
    return round(float(cutoff), 2)
