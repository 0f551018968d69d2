"""Fit the models of the detector alone, and of the concepts that it lacks."""

import csv
import json
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.datasets import LIBRARY_TAXONOMY, IndexedDataset
from calibration.fitting import TrainingRows, fit_logistic_model
from semblant.common.arrays import compute_log_odds
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.datatypes.predictions import ABSENCE_THRESHOLD, PRESENCE_THRESHOLD
from semblant.ranking.calibration import (
    CONCEPT_SHARES_SUFFIX,
    LogisticModel,
    compute_commonness_signal,
    get_calibration_path,
)
from semblant.vision.siglip import SiglipEncoder

JUDGMENTS_PATH = Path(__file__).with_name("judged.csv")

_ANIMAL_WEIGHT = 0.1  # gives Corel's animals about the same total weight as the judged pairs
_PRESENCE_SIGNAL_NAMES = ["mention", "breadth", "whole share", "region share", "commonness"]

SignalArrays = dict[str, np.ndarray]


class DatasetSignals(NamedTuple):
    """The tagger's signals for every picture of a dataset."""

    concept_signals: SignalArrays  # of shape (concepts, pictures)
    class_signals: SignalArrays  # of shape (classes, pictures)


def compute_dataset_signals(tagger: VocabularyTagger, dataset: IndexedDataset) -> DatasetSignals:
    concept_batches = []
    class_batches = []
    for slots in dataset.split_slots():
        detections = [dataset.detections[slot] for slot in slots]
        signals = tagger.compute_signals(dataset.embeddings.read_encodings(slots), detections)
        concept_batches.append(signals.concept_signals)
        class_batches.append(signals.class_signals)
    return DatasetSignals(concatenate_signals(concept_batches), concatenate_signals(class_batches))


def concatenate_signals(batches: list[SignalArrays]) -> SignalArrays:
    """Broadcast each batch's signals to one shape, and join the batches on the picture axis."""
    arrays = [np.broadcast_arrays(*batch.values()) for batch in batches]
    return dict(zip(batches[0], np.concatenate(arrays, axis=2, dtype=np.float32), strict=True))


def fit_detected_class_model(coco: IndexedDataset, signals: DatasetSignals) -> LogisticModel:
    """Return the model of a class's presence that needs no encoder."""
    rows = TrainingRows.from_arrays(signals.class_signals, coco.object_counts > 0, coco.slots)
    signal_names = ["detector", "more guesses", "size"]
    return fit_logistic_model("detected class", rows, signal_names=signal_names)[0]


def fit_mention_model(
    concept_names: list[str], datasets: list[IndexedDataset], signals: dict[str, DatasetSignals]
) -> LogisticModel:
    """Return the model of whether captions or keywords name a concept that the detector lacks."""
    rng = np.random.default_rng(0)
    is_detector_class = np.isin(concept_names, LIBRARY_TAXONOMY.detector_concepts)[:, None]
    batches = []
    for dataset in datasets:
        values = signals[dataset.name].concept_signals
        labels = dataset.compute_mention_mask(concept_names)
        is_likely = labels | (values["whole share"] > -7) | (values["region share"] > -4)
        # Of the unlikely pairs, a sample of 1% is used with a weight of 100.
        is_sampled = rng.random(labels.shape) < 0.01
        weights = np.where(is_likely, 1, 100)
        mask = (is_likely | is_sampled) & ~is_detector_class
        batches.append(TrainingRows.from_arrays(values, labels, dataset.slots, weights, mask))
    return fit_logistic_model("mention", *batches)[0]


def fit_presence_model(
    mention_model: LogisticModel,
    concept_names: list[str],
    datasets: dict[str, IndexedDataset],
    signals: dict[str, DatasetSignals],
) -> LogisticModel:
    """Return `mention_model` rescaled to predict presence, and write the concepts' shares.

    Captions omit most of what is visible, so the scale is fitted where labels are complete: pairs
    that a model judged, mostly of common concepts, and Corel's rarer animals.
    """
    signals_by_dataset = {name: dict(signals[name].concept_signals) for name in signals}
    for values in signals_by_dataset.values():
        values["mention"] = compute_log_odds(mention_model.compute_probabilities(values), 1e-7)
    shares = _estimate_concept_shares(concept_names, signals_by_dataset)
    shares_path = get_calibration_path(SiglipEncoder.space, CONCEPT_SHARES_SUFFIX)
    shares_path.write_text(json.dumps(shares, indent=0) + "\n", "utf-8")
    commonness = compute_commonness_signal(shares, concept_names)
    for values in signals_by_dataset.values():
        values["commonness"] = np.broadcast_to(commonness, values["mention"].shape)

    judged_rows = _read_judged_rows(concept_names, datasets, signals_by_dataset)
    animal_rows = _select_animal_rows(
        concept_names, datasets["corel5k"], signals_by_dataset["corel5k"]
    )
    scale_model, probabilities = fit_logistic_model("concept", judged_rows, animal_rows)
    _print_reliability(probabilities, judged_rows.labels)

    # Substitute the mention model's linear terms for the signal "mention".
    slope = scale_model.weights["mention"]
    weights = {
        name: round(slope * weight + scale_model.weights.get(name, 0), 5)
        for name, weight in mention_model.weights.items()
    }
    weights["commonness"] = scale_model.weights["commonness"]
    return LogisticModel(weights, round(slope * mention_model.bias + scale_model.bias, 5))


def _estimate_concept_shares(
    concept_names: list[str], signals_by_dataset: dict[str, SignalArrays]
) -> dict[str, float]:
    """Return the fraction of pictures that contain each concept, omitting the rare concepts."""
    # At log odds of -2 for a mention, the concept is present about half the time.
    dataset_shares = [
        (signals_by_dataset[name]["mention"] > -2).mean(axis=1)
        for name in ("coco", "corel5k", "flickr8k")
    ]
    pairs = zip(concept_names, np.mean(dataset_shares, 0).tolist(), strict=True)
    return {name: round(share, 4) for name, share in pairs if share > 5e-4}


def _read_judged_rows(
    concept_names: list[str],
    datasets: dict[str, IndexedDataset],
    signals_by_dataset: dict[str, SignalArrays],
) -> TrainingRows:
    """Return a row for each (picture, concept) pair in `JUDGMENTS_PATH`."""
    with JUDGMENTS_PATH.open(encoding="utf-8", newline="") as file:
        judgments = list(csv.DictReader(file))
    columns = defaultdict(list)
    for judgment in judgments:
        concept_index = concept_names.index(judgment["concept"])
        slot = datasets[judgment["set"]].slot_by_file_name[judgment["file"]]
        for name in _PRESENCE_SIGNAL_NAMES:
            columns[name].append(signals_by_dataset[judgment["set"]][name][concept_index, slot])
    labels = np.array([judgment["present"] == "yes" for judgment in judgments])
    return TrainingRows.from_arrays(columns, labels, groups=np.arange(len(labels)))


def _select_animal_rows(
    concept_names: list[str], corel: IndexedDataset, signals: SignalArrays
) -> TrainingRows:
    """Return the rows of the animals that the detector lacks and at least 5 pictures mention."""
    labels = corel.compute_mention_mask(concept_names)
    all_animals = LIBRARY_TAXONOMY.taxonomy.get_subtree("animal.n.01")
    undetectable_animals = all_animals - set(LIBRARY_TAXONOMY.detector_concepts)
    is_selected = np.isin(concept_names, list(undetectable_animals)) & (labels.sum(axis=1) >= 5)
    groups = np.arange(len(concept_names))[:, None]
    return TrainingRows.from_arrays(signals, labels, groups, _ANIMAL_WEIGHT, is_selected[:, None])


def _print_reliability(probabilities: np.ndarray, labels: np.ndarray) -> None:
    """Print how many `labels` are true in each interval of `probabilities`."""
    for lower, upper in pairwise((0, ABSENCE_THRESHOLD, 0.2, PRESENCE_THRESHOLD, 0.8, 1)):
        bin_labels = labels[(probabilities > lower) & (probabilities <= upper)]
        print(f"  confidence {lower} to {upper}: {bin_labels.sum()} of {len(bin_labels)} present")
