"""Check the entries of one label set, batch by batch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.curation.labels.batches import ClassMapping, LabelBatch
from semblant.curation.labels.class_models import (
    BoxClassModel,
    ClassPredictions,
    PictureClassModel,
)
from semblant.curation.labels.label_sets import LabelSet
from semblant.curation.labels.missing import MissingClassModel, MissingObjectModel
from semblant.curation.labels.sampling import draw_training_sample
from semblant.datatypes.curation import LabelErrorKind
from semblant.progress import OnProgress
from semblant.session.read_session import ReadSession

_MIN_SCORE = 0.05
_SUPPORT_PRIOR_COUNT = 2


class SuspectedError(NamedTuple):
    """A `LabelError` in the indexes of a label set, with boxes as fractions of the picture."""

    score: float
    entry: int
    kind: LabelErrorKind
    label_class: int | None
    suggested_class: int | None
    box: Floats | None = None
    suggested_box: Floats | None = None


class LabelChecker:
    """The models of `label_set`, which must have an annotation. The constructor fits them."""

    def __init__(self, session: ReadSession, label_set: LabelSet, progress: OnProgress) -> None:
        self._session = session
        self._label_set = label_set
        self._mapping = ClassMapping(session, label_set)
        sample = draw_training_sample(session, label_set, self._mapping)
        self._training_batch = sample.batch
        self._folds = np.zeros(len(label_set.slots), np.int64)  # any fold suits the other entries
        self._folds[sample.batch.entries] = sample.folds
        self._picture_model = PictureClassModel(sample, progress)
        predictions = self._picture_model.predict_classes(sample.batch, sample.folds)
        self._missing_class_model = MissingClassModel(sample.batch, predictions)
        self._box_models = None
        if len(sample.batch.boxes):
            self._box_models = BoxClassModel(sample, progress), MissingObjectModel(sample.batch)
        # A class that no model predicts is known only from its other examples.
        other_counts = (label_set.class_counts - 1).clip(0)
        supports = other_counts / (other_counts + _SUPPORT_PRIOR_COUNT)
        self._class_supports = np.where(self._mapping.is_predicted, 1, supports)

    def check_entries(self, entries: Ids) -> list[SuspectedError]:
        """Return the suspected errors in `entries`, in no particular order."""
        batch = LabelBatch(
            self._session, self._label_set, self._mapping, entries, self._training_batch
        )
        folds = self._folds[entries]
        predictions = self._picture_model.predict_classes(batch, folds)
        errors = list(self._find_wrong_picture_labels(batch, predictions))
        if self._box_models:
            box_model, missing_object_model = self._box_models
            errors += self._find_wrong_boxes(batch, box_model.predict_classes(batch, folds))
            errors += self._find_unlabelled_objects(batch, missing_object_model)
        if self._label_set.is_multi_label:
            reported = {(error.entry, error.suggested_class) for error in errors}
            errors += [
                error
                for error in self._find_missing_classes(batch, predictions)
                if (error.entry, error.suggested_class) not in reported
            ]
        return errors

    def _score_labels(self, predictions: ClassPredictions) -> Floats:
        return predictions.error_probabilities * self._class_supports[predictions.classes]

    def _find_wrong_picture_labels(
        self, batch: LabelBatch, predictions: ClassPredictions
    ) -> Iterator[SuspectedError]:
        """Yield the wrong labels that have no box. Each suggests a class that the picture lacks."""
        scores = self._score_labels(predictions)
        is_boxless = batch.has_boxless_label[predictions.rows, predictions.classes]
        for index in np.flatnonzero(is_boxless & (scores >= _MIN_SCORE)):
            row = predictions.rows[index]
            alternatives = np.where(batch.is_labelled[row], -1, predictions.probabilities[row])
            suggested_class = int(alternatives.argmax()) if alternatives.max() >= 0 else None
            label_class = predictions.classes[index]
            yield SuspectedError(
                scores[index], batch.entries[row], "wrong", label_class, suggested_class
            )

    def _find_wrong_boxes(
        self, batch: LabelBatch, predictions: ClassPredictions
    ) -> Iterator[SuspectedError]:
        """Yield the boxes that have a wrong class. A crowd is not one object, and is skipped."""
        scores = self._score_labels(predictions)
        for index in np.flatnonzero(~batch.is_crowd & (scores >= _MIN_SCORE)):
            label_class = predictions.classes[index]
            alternatives = predictions.probabilities[index].copy()
            alternatives[label_class] = -1
            entry = batch.entries[predictions.rows[index]]
            suggested_class = int(alternatives.argmax())
            yield SuspectedError(
                scores[index], entry, "wrong", label_class, suggested_class, batch.boxes[index]
            )

    def _find_unlabelled_objects(
        self, batch: LabelBatch, model: MissingObjectModel
    ) -> Iterator[SuspectedError]:
        """Yield the detected objects whose box is missing or misplaced."""
        objects = model.find_objects(batch)
        reported_box_indexes = set()
        for index in np.argsort(-objects.scores, kind="stable"):
            row, detected_class, box, score, box_index = (column[index] for column in objects)
            if score < _MIN_SCORE:
                return
            entry = batch.entries[row]
            if box_index < 0 or box_index in reported_box_indexes:
                yield SuspectedError(score, entry, "missing", None, detected_class, box)
            else:
                reported_box_indexes.add(box_index)
                label_class = batch.box_classes[box_index]
                labelled_box = batch.boxes[box_index]
                yield SuspectedError(
                    score, entry, "misplaced", label_class, label_class, labelled_box, box
                )

    def _find_missing_classes(
        self, batch: LabelBatch, predictions: ClassPredictions
    ) -> Iterator[SuspectedError]:
        """Yield the classes that a picture lacks, unless the detector can locate them."""
        scores = self._missing_class_model.score_classes(batch, predictions)
        if self._box_models:
            detectable_classes = self._mapping.class_by_detector_class
            scores[np.ix_(batch.is_examined, detectable_classes[detectable_classes >= 0])] = 0
        for row, class_index in np.argwhere(scores >= _MIN_SCORE):
            entry = batch.entries[row]
            yield SuspectedError(scores[row, class_index], entry, "missing", None, class_index)
