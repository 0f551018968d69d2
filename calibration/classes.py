"""Fit the models that give the detector's classes their confidence."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from calibration.class_regression import (
    fit_picture_regression,
    fit_region_regression,
    write_class_regression,
)
from calibration.concepts import concatenate_signals
from calibration.datasets import LIBRARY_TAXONOMY, DatasetCache, IndexedDataset
from calibration.fitting import MODELS_PATH, TrainingRows, fit_logistic_model, update_models
from semblant.common.arrays import compute_sigmoid
from semblant.concepts.class_probabilities import ClassScorer
from semblant.concepts.class_regression import (
    CLASS_REGRESSION_SUFFIX,
    RegressionOutputs,
    RegressionWeights,
    compute_picture_features,
    score_best_regions,
)
from semblant.concepts.vocabulary_tagger import VocabularyTagger
from semblant.datatypes.predictions import ABSENCE_THRESHOLD, PERSON_CONCEPT, PRESENCE_THRESHOLD
from semblant.detections import Detections
from semblant.encoding import Encoding
from semblant.ranking.calibration import get_calibration_path
from semblant.vision.siglip import SiglipEncoder

_CLASS_NAMES = LIBRARY_TAXONOMY.detector_concepts
_IS_PERSON_CLASS = np.equal(_CLASS_NAMES, PERSON_CONCEPT)[:, None]
_COREL_WEIGHT = 0.3  # its keywords are less complete than COCO's boxes
# F1 is highest at a threshold of half its own value, about 0.42. This moves that to even odds.
_POSITIVE_WEIGHT = 1.35

_ENCODER_SIGNAL_NAMES = (
    "whole, own whole, whole share, whole lead, region, mean region, region share, region lead, "
    "usual whole, usual region, breadth"
).split(", ")
_DETECTOR_SIGNAL_NAMES = (
    "detector, more guesses, clutter, guessed, size, lead in box, whole by size"
).split(", ")
_REGRESSION_SIGNAL_NAMES = (
    "prior, presence, presence root, residual, best region, best region root"
).split(", ")
_INTERACTION_SIGNAL_NAMES = (
    "positive detector, detector by size, detector by zero shot, detector by prior, "
    "detector by presence, zero shot by size, animal, animal by detector, animal by zero shot, "
    "animal by whole lead, animal by lead in box, confident detector, size squared, "
    "best region by size, presence by size"
).split(", ")
_PERSON_ENCODER_SIGNAL_NAMES = ["own whole", "region", "region share"]
_PERSON_SIGNAL_NAMES = "region share, region lead, detector, more guesses, lead in box, size".split(
    ", "
)
_PERSON_REGRESSION_SIGNAL_NAMES = ["presence", "best region"]

_ZERO_SHOT_MODELS = {
    "unexamined class": _ENCODER_SIGNAL_NAMES,
    "class": _ENCODER_SIGNAL_NAMES + _DETECTOR_SIGNAL_NAMES,
    "unexamined person": _PERSON_ENCODER_SIGNAL_NAMES,
    "person": _PERSON_SIGNAL_NAMES,
}
_SUPERVISED_MODELS = {
    "supervised unexamined class": _ENCODER_SIGNAL_NAMES + _REGRESSION_SIGNAL_NAMES,
    "supervised class": (
        _ZERO_SHOT_MODELS["class"] + _REGRESSION_SIGNAL_NAMES + _INTERACTION_SIGNAL_NAMES
    ),
    "supervised unexamined person": _PERSON_ENCODER_SIGNAL_NAMES + _PERSON_REGRESSION_SIGNAL_NAMES,
    "supervised person": _PERSON_SIGNAL_NAMES + _PERSON_REGRESSION_SIGNAL_NAMES,
}


class TrainingPictures(NamedTuple):
    """COCO's training pictures, followed by Corel's animals and flowers.

    Corel provides negatives that COCO lacks, such as a tiger for the class cat.
    """

    encodings: Encoding
    detections: list[Detections | None]
    annotations: list[list[tuple[int, np.ndarray]]]  # only of COCO's pictures
    labels: np.ndarray  # (classes, pictures): whether the class is annotated, or is a keyword
    groups: np.ndarray  # a number for each COCO picture, and for each Corel theme
    is_coco: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return np.where(self.is_coco, 1, _COREL_WEIGHT)

    def select_encodings(self, indexes: np.ndarray) -> Encoding:
        encodings = self.encodings
        return Encoding(
            encodings.whole[indexes], encodings.regions[indexes], encodings.boxes[indexes]
        )


def fit_class_models(datasets: DatasetCache, tagger: VocabularyTagger) -> None:
    """Write the zero-shot models, the regression, and the supervised models, in that order."""
    pictures = read_training_pictures(datasets)
    signals, features = compute_training_signals(tagger, pictures)
    _fit_presence_models(_ZERO_SHOT_MODELS, pictures, signals)
    signals = fit_regression(pictures, signals, features)
    _fit_presence_models(_SUPERVISED_MODELS, pictures, signals)


def read_training_pictures(datasets: DatasetCache) -> TrainingPictures:
    coco_pictures = [
        (dataset, slot)
        for dataset in (datasets["coco"], datasets["coco-fair"])
        for slot in dataset.slots[dataset.training_mask]
    ]
    corel = datasets["corel5k"]
    is_nature = corel.compute_mention_mask(["animal.n.01", "petal.n.01"]).any(axis=0)
    pictures = coco_pictures + [(corel, slot) for slot in corel.slots[is_nature]]
    coco_labels = [dataset.object_counts[:, slot] > 0 for dataset, slot in coco_pictures]
    corel_labels = corel.compute_mention_mask(_CLASS_NAMES)[:, is_nature]
    _, theme_ids = np.unique(corel.themes[is_nature], return_inverse=True)
    return TrainingPictures(
        Encoding.stack_encodings([_read_encoding(dataset, slot) for dataset, slot in pictures]),
        [dataset.detections[slot] for dataset, slot in pictures],
        [dataset.annotations[slot] for dataset, slot in coco_pictures],
        np.column_stack([*coco_labels, corel_labels]),
        np.concatenate([np.arange(len(coco_pictures)), len(coco_pictures) + theme_ids]),
        np.arange(len(pictures)) < len(coco_pictures),
    )


def _read_encoding(dataset: IndexedDataset, slot: int) -> Encoding:
    batch = dataset.embeddings.read_encodings(np.array([slot]))
    return Encoding(batch.whole[0], batch.regions[0], batch.boxes[0])


def compute_training_signals(
    tagger: VocabularyTagger, pictures: TrainingPictures
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the zero-shot signals of the classes, and the regression's picture features."""
    signal_batches = []
    feature_batches = []
    picture_count = len(pictures.detections)
    for indexes in np.array_split(np.arange(picture_count), picture_count // 64):
        encodings = pictures.select_encodings(indexes)
        signals = tagger.compute_signals(encodings, [pictures.detections[i] for i in indexes])
        signal_batches.append(signals.class_signals)
        feature_batches.append(compute_picture_features(encodings, signals.concept_signals))
    return concatenate_signals(signal_batches), np.concatenate(feature_batches)


def fit_regression(
    pictures: TrainingPictures, signals: dict[str, np.ndarray], features: np.ndarray
) -> dict[str, np.ndarray]:
    """Write the regression, and return `signals` with those from its out-of-fold outputs."""
    scorer = ClassScorer(SiglipEncoder.space, LIBRARY_TAXONOMY)
    labels = pictures.labels
    zero_shot_probabilities = compute_sigmoid(scorer.compute_log_odds("unexamined ", signals))
    targets = np.stack([labels, labels - zero_shot_probabilities])
    picture_weights, picture_outputs = fit_picture_regression(
        features, targets, pictures.groups, pictures.weights
    )
    region_weights, coco_outputs = fit_region_regression(
        pictures.select_encodings(pictures.is_coco), pictures.annotations, len(_CLASS_NAMES)
    )
    corel_outputs = score_best_regions(pictures.select_encodings(~pictures.is_coco), region_weights)
    class_shares = labels[:, pictures.is_coco].mean(axis=1)
    write_class_regression(
        get_calibration_path(SiglipEncoder.space, CLASS_REGRESSION_SUFFIX),
        _CLASS_NAMES,
        class_shares,
        RegressionWeights(picture_weights, region_weights),
    )
    outputs = RegressionOutputs(*picture_outputs, np.hstack([coco_outputs, corel_outputs]))
    return scorer.derive_signals(signals, outputs, class_shares)


def _fit_presence_models(
    signal_names_by_model: dict[str, list[str]],
    pictures: TrainingPictures,
    signals: dict[str, np.ndarray],
) -> None:
    """Fit and write each model, and print its cross-validated metrics on COCO."""
    labels = pictures.labels
    is_examined = np.array([detections is not None for detections in pictures.detections])
    animal_concepts = list(LIBRARY_TAXONOMY.taxonomy.get_subtree("animal.n.01"))
    is_animal_class = np.isin(_CLASS_NAMES, animal_concepts)[:, None]
    models = {}
    for name, signal_names in signal_names_by_model.items():
        is_usable = is_examined | ("unexamined" in name)
        if name.endswith("person"):
            class_mask = _IS_PERSON_CLASS
            corel_mask = _IS_PERSON_CLASS & ~labels
            weights = pictures.weights
        else:
            class_mask = ~_IS_PERSON_CLASS
            corel_mask = is_animal_class
            weights = pictures.weights * np.where(labels, _POSITIVE_WEIGHT, 1)
        coco_rows, corel_rows = (
            TrainingRows.from_arrays(signals, labels, pictures.groups, weights, mask & is_usable)
            for mask in (class_mask & pictures.is_coco, corel_mask & ~pictures.is_coco)
        )
        models[name], probabilities = fit_logistic_model(
            name, coco_rows, corel_rows, signal_names=signal_names
        )
        shape = class_mask.sum(), -1
        _print_class_metrics(probabilities.reshape(shape), coco_rows.labels.reshape(shape))
    update_models(MODELS_PATH, models)


def _print_class_metrics(probabilities: np.ndarray, labels: np.ndarray) -> None:
    """Print means over the classes with at least 5 pictures. Shapes are (classes, pictures)."""
    average_precisions = []
    f1_scores = []
    miss_rates = []
    for class_labels, class_probabilities in zip(labels, probabilities, strict=True):
        if class_labels.sum() >= 5:
            average_precisions.append(average_precision_score(class_labels, class_probabilities))
            f1_scores.append(f1_score(class_labels, class_probabilities >= PRESENCE_THRESHOLD))
            miss_rates.append((class_probabilities[class_labels] < ABSENCE_THRESHOLD).mean())
    print(
        f"  held out: mAP {np.mean(average_precisions):.3f}, F1 {np.mean(f1_scores):.3f}, "
        f"wrongly absent {np.mean(miss_rates):.3f}"
    )
