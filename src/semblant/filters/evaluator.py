"""Evaluate a condition in three-valued logic: true, false or unknown."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, Mask
from semblant.datatypes.predictions import ABSENCE_THRESHOLD, PRESENCE_THRESHOLD
from semblant.filters.column import FieldColumn
from semblant.filters.syntax_tree import (
    CompoundCondition,
    ConceptPredicate,
    Condition,
    CountPredicate,
    Negation,
    ObjectPredicate,
    PositionPredicate,
    RangePredicate,
    SubstringPredicate,
)

Scalar = TypeVar("Scalar", np.bool_, np.float32)


class ObjectMeasures(NamedTuple):
    """The objects of a concept. `values` has an array for each `MeasureBounds.name`."""

    slots: Ids
    values: Mapping[str, Ids]  # -1 is unknown


class ConceptFactProvider(Protocol):
    """The source of concept data, as arrays indexed by slot. A concept includes its descendants."""

    def get_examined_mask(self, concept: str) -> Mask:
        """Return the slots in which a lack of evidence shows that `concept` is absent."""

    def get_confidences(self, concept: str) -> Floats:
        """Return the confidence, from 0 to 1, that each slot contains `concept`."""

    def get_object_counts(self, concept: str) -> tuple[NDArray[np.uint32], Mask]:
        """Return each slot's count of `concept`, and whether it also has uncountable instances."""

    def get_center_ranges(self, concept: str, axis: int) -> Floats:
        """Return the lowest and highest box center on `axis`: shape (2, slots), NaN without one."""


class TruthMasks(NamedTuple):
    """The value of a condition in each row. A row that is in neither mask is unknown."""

    true_mask: Mask
    false_mask: Mask


class ConditionRows(NamedTuple):
    """The rows of an evaluation. A row is a picture or a video's frame, perhaps in one file."""

    slots: Ids | slice  # of each row
    # The rows of the stills, and the first of each video's consecutive rows. None without videos.
    first_rows: Ids | None

    def compute_video_maximum(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """Return `values` with each frame's replaced by the maximum over its video's rows."""
        if self.first_rows is None:
            return values
        row_counts = np.diff(self.first_rows, append=len(values))
        return np.repeat(np.maximum.reduceat(values, self.first_rows), row_counts)


class FilterEvaluator:
    """An evaluator of conditions over `rows`, whose values by field key are in `columns`.

    `objects` has those of each concept in an `ObjectPredicate`.
    Each frame of a video is evaluated alone, except that a negation or a count of zero is true only
    if it is in all frames.
    """

    def __init__(
        self,
        facts: ConceptFactProvider,
        rows: ConditionRows,
        columns: Mapping[str, FieldColumn],
        objects: Mapping[str, ObjectMeasures],
    ) -> None:
        self._objects = objects
        self._facts = facts
        self._rows = rows
        self._slots = rows.slots
        self._columns = columns

    def evaluate_condition(self, condition: Condition) -> TruthMasks:
        """Return the rows in which `condition` is true, and those in which it is false."""
        match condition:
            case Negation(operand):
                true_mask, false_mask = self.evaluate_condition(operand)
                return self._require_all_frames(TruthMasks(false_mask, true_mask))
            case CompoundCondition(is_conjunction, operands):
                combine = _compute_conjunction if is_conjunction else _compute_disjunction
                return reduce(combine, map(self.evaluate_condition, operands))
            case ObjectPredicate():
                return self._evaluate_objects(condition)
            case ConceptPredicate(concept):
                return self._evaluate_presence(concept)
            case CountPredicate(max_count=0):
                return self._require_all_frames(self._evaluate_count(condition))
            case CountPredicate():
                return self._evaluate_count(condition)
            case PositionPredicate():
                return self._evaluate_position(condition)
            case RangePredicate(field, min_value, max_value):
                return TruthMasks(*self._columns[field.key].match_range(min_value, max_value))
            case SubstringPredicate(field, substrings):
                delimiter = field.value_type.delimiter
                true_mask = self._columns[field.key].match_substrings(substrings, delimiter)
        return TruthMasks(true_mask, self._columns[field.key].known_mask & ~true_mask)

    def score_condition(self, condition: Condition) -> Floats:
        """Return each row's confidence that `condition` is true, from 0 to 1, for ranking."""
        match condition:
            case Negation(operand):
                return 1 - self._rows.compute_video_maximum(self.score_condition(operand))
            case CompoundCondition(is_conjunction, operands):
                combine = np.multiply if is_conjunction else np.fmax
                return reduce(combine, map(self.score_condition, operands))
            case ObjectPredicate(concept):
                return self._get_confidences(concept) * self._evaluate_objects(condition).true_mask
            case ConceptPredicate(concept):
                return self._get_confidences(concept)
            case CountPredicate(concept):
                confidences = self._get_confidences(concept)
                certainties = np.maximum(confidences, 1 - confidences)
                true_mask = self.evaluate_condition(condition).true_mask
                return np.where(true_mask, certainties, 1 - certainties)
            case PositionPredicate(first, second):
                joint_confidences = self._get_confidences(first) * self._get_confidences(second)
                return joint_confidences * self.evaluate_condition(condition).true_mask
        return self.evaluate_condition(condition).true_mask.astype(np.float32)

    def _require_all_frames(self, masks: TruthMasks) -> TruthMasks:
        """Return the conjunction of `masks` over the frames of each video, in all of its rows."""
        if self._rows.first_rows is None:
            return masks
        find_any_frame = self._rows.compute_video_maximum
        return TruthMasks(~find_any_frame(~masks.true_mask), find_any_frame(masks.false_mask))

    def _evaluate_presence(self, concept: str) -> TruthMasks:
        """Return the rows in which `concept` is present, and those in which it is absent."""
        confidences = self._get_confidences(concept)
        is_examined = self._facts.get_examined_mask(concept)[self._slots]
        is_present = confidences >= PRESENCE_THRESHOLD
        is_absent = is_examined & (confidences < ABSENCE_THRESHOLD)
        return TruthMasks(is_present, is_absent)

    def _evaluate_objects(self, predicate: ObjectPredicate) -> TruthMasks:
        """Evaluate `predicate`. It is false if the concept is absent, or each object fails it."""
        slots, values = self._objects[predicate.concept]
        passes = np.ones(len(slots), bool)
        fails = np.zeros(len(slots), bool)
        for name, minimum, maximum in predicate.bounds:
            is_within = (values[name] >= minimum) & (values[name] <= maximum)
            passes &= is_within
            fails |= (values[name] >= 0) & ~is_within

        def mark_rows(object_slots: Ids) -> Mask:
            slot_mask = np.zeros_like(self._facts.get_examined_mask(predicate.concept))
            slot_mask[object_slots] = True
            return slot_mask[self._slots]

        is_absent = self._evaluate_presence(predicate.concept).false_mask
        all_fail = mark_rows(slots) & ~mark_rows(slots[~fails])
        return TruthMasks(mark_rows(slots[passes]), is_absent | all_fail)

    def _evaluate_count(self, predicate: CountPredicate) -> TruthMasks:
        """Evaluate `predicate`. It is unknown where uncounted objects could change its value."""
        counts, is_exact = self._count_objects(predicate.concept)
        reaches_minimum = counts >= predicate.min_count
        is_below_minimum = is_exact & ~reaches_minimum
        if predicate.max_count is None:
            return TruthMasks(reaches_minimum, is_below_minimum)
        true_mask = reaches_minimum & is_exact & (counts <= predicate.max_count)
        return TruthMasks(true_mask, is_below_minimum | (counts > predicate.max_count))

    def _evaluate_position(self, predicate: PositionPredicate) -> TruthMasks:
        """Evaluate `predicate`. It is false only if a concept is absent or all boxes are known."""
        first, second = predicate.first_concept, predicate.second_concept
        axis = "xy".index(predicate.axis)
        lowest_centers, _ = self._facts.get_center_ranges(first, axis)
        _, highest_centers = self._facts.get_center_ranges(second, axis)
        true_mask = (lowest_centers < highest_centers)[self._slots]
        are_counts_exact = self._count_objects(first)[1] & self._count_objects(second)[1]
        is_either_absent = (
            self._evaluate_presence(first).false_mask | self._evaluate_presence(second).false_mask
        )
        return TruthMasks(true_mask, (are_counts_exact | is_either_absent) & ~true_mask)

    def _get_confidences(self, concept: str) -> Floats:
        return self._facts.get_confidences(concept)[self._slots]

    def _count_objects(self, concept: str) -> tuple[NDArray[np.uint32], Mask]:
        """Return a lower bound on each row's count of `concept`, and whether the bound is exact."""
        slot_counts, has_uncounted = self._facts.get_object_counts(concept)
        counts = slot_counts[self._slots]
        presence = self._evaluate_presence(concept)
        is_exact = presence.false_mask | ((counts > 0) & ~has_uncounted[self._slots])
        return np.maximum(counts, presence.true_mask), is_exact


def _compute_conjunction(left: TruthMasks, right: TruthMasks) -> TruthMasks:
    return TruthMasks(left.true_mask & right.true_mask, left.false_mask | right.false_mask)


def _compute_disjunction(left: TruthMasks, right: TruthMasks) -> TruthMasks:
    return TruthMasks(left.true_mask | right.true_mask, left.false_mask & right.false_mask)
