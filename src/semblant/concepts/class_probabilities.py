"""Fuse the encoder's, the detector's and the regression's evidence for the detector's classes.

A zero-shot model takes only signals that any class has. For a class that the regression was fitted
to, a supervised model replaces it. Each exists with and without the detector's signals, and
separately for people, whom the encoder seldom treats as the subject of a picture.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from semblant.common.arrays import Array, Floats, Mask, compute_log_odds, compute_sigmoid
from semblant.concepts.class_regression import (
    CLASS_REGRESSION_SUFFIX,
    ClassRegression,
    RegressionOutputs,
)
from semblant.datatypes.predictions import PERSON_CONCEPT
from semblant.encoding import Encoding, Space
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ranking.calibration import Signals, get_calibration_path, load_calibration_models

_MIN_CLASS_SHARE = 0.003
_CONFIDENT_LOG_ODDS = 3  # the detector's weight may differ above this
_ANIMAL_CONCEPT = "animal.n.01"


class ClassScorer:
    """The calibration models of `space`, applied to the detector's classes in `library_taxonomy`.

    Its arrays have the shape (classes, pictures).
    """

    def __init__(self, space: Space, library_taxonomy: LibraryTaxonomy) -> None:
        self._space = space
        self._class_names = library_taxonomy.detector_concepts
        self._models = load_calibration_models(space)
        self._is_person = np.equal(self._class_names, PERSON_CONCEPT)[:, None]
        animals = library_taxonomy.built_in_taxonomy.get_subtree(_ANIMAL_CONCEPT)
        self._is_animal = np.array([[name in animals] for name in self._class_names], np.float32)

    def add_regression_signals(
        self, class_signals: Signals, encodings: Encoding, concept_signals: Mapping[str, Array]
    ) -> dict[str, Floats]:
        """Run the regression on `encodings`, and return `class_signals` plus the derived signals.

        `class_signals` is not modified. The result is the input of `compute_probabilities`.
        """
        rows, _ = self._regression_rows_and_mask
        outputs = self._regression.compute_outputs(encodings, concept_signals)
        outputs = RegressionOutputs(*(values[rows] for values in outputs))
        return self.derive_signals(class_signals, outputs, self._regression.class_shares[rows])

    def derive_signals(
        self, class_signals: Signals, outputs: RegressionOutputs, class_shares: Floats
    ) -> dict[str, Floats]:
        """Return a copy of `class_signals` with the supervised models' additional signals.

        They are computed from the regression's `outputs`, and from `class_shares`: the fraction of
        the training pictures that contain each class.
        """
        zero_shot = self.compute_log_odds("unexamined ", class_signals)
        prior = compute_log_odds(class_shares, _MIN_CLASS_SHARE)[:, None]
        # The square root makes an estimated probability nearly linear in log odds.
        presence_root = np.sqrt(outputs.presence.clip(0))
        best_region_root = np.sqrt(outputs.best_region.clip(0))
        detector = class_signals["detector"]
        size = class_signals["size"]
        return dict(class_signals) | {
            "zero shot": zero_shot,
            "prior": prior,
            "presence": outputs.presence,
            "presence root": presence_root,
            "residual": outputs.residual,
            "best region": outputs.best_region,
            "best region root": best_region_root,
            "positive detector": detector.clip(0),
            "confident detector": (detector - _CONFIDENT_LOG_ODDS).clip(0),
            "size squared": size * size,
            "best region by size": best_region_root * size,
            "presence by size": presence_root * size,
            "detector by size": detector * size,
            "detector by zero shot": detector * zero_shot,
            "detector by prior": detector * prior,
            "detector by presence": detector * presence_root,
            "zero shot by size": zero_shot * size,
            # The detector gives an unknown species the name of a similar one; the encoder does not.
            "animal": self._is_animal,
            "animal by detector": self._is_animal * detector,
            "animal by zero shot": self._is_animal * zero_shot,
            "animal by whole lead": self._is_animal * class_signals["whole lead"],
            "animal by lead in box": self._is_animal * class_signals["lead in box"],
        }

    def compute_probabilities(self, signals: Signals, is_examined: Mask) -> Floats:
        """Return each class's probability, from the result of `add_regression_signals`.

        `is_examined` is true for the pictures that the detector has examined.
        """

        def select_log_odds(prefix: str) -> Floats:
            examined = self.compute_log_odds(prefix, signals)
            unexamined = self.compute_log_odds(f"{prefix}unexamined ", signals)
            return np.where(is_examined, examined, unexamined)

        _, is_supervised = self._regression_rows_and_mask
        log_odds = np.where(is_supervised, select_log_odds("supervised "), select_log_odds(""))
        return compute_sigmoid(log_odds)

    def compute_log_odds(self, model_prefix: str, signals: Signals) -> Floats:
        """Return the log odds of each class in each picture, from a pair of calibration models.

        The model `model_prefix + "person"` scores people, and `model_prefix + "class"` all others.
        """
        person_log_odds = self._models[f"{model_prefix}person"].compute_log_odds(signals)
        class_log_odds = self._models[f"{model_prefix}class"].compute_log_odds(signals)
        return np.where(self._is_person, person_log_odds, class_log_odds)

    @cached_property
    def _regression(self) -> ClassRegression:
        return ClassRegression(get_calibration_path(self._space, CLASS_REGRESSION_SUFFIX))

    @cached_property
    def _regression_rows_and_mask(self) -> tuple[list[int], Mask]:
        """Each class's row in the regression, and whether it has one. If not, the row is 0."""
        row_by_name = {name: row for row, name in enumerate(self._regression.class_names)}
        rows = [row_by_name.get(name, 0) for name in self._class_names]
        return rows, np.array([[name in row_by_name] for name in self._class_names])
