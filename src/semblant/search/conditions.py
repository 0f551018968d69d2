"""Evaluate a `where` condition for every picture of a library."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from semblant.common.arrays import Floats, Mask
from semblant.datatypes.field import Field
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME
from semblant.filters.evaluator import FilterEvaluator, ObjectMeasures
from semblant.filters.fields import FILE_FIELDS, USER_FIELDS
from semblant.filters.parser import parse_condition
from semblant.filters.syntax_tree import (
    PERSON_SOURCE,
    CompoundCondition,
    Condition,
    ObjectPredicate,
    SubstringPredicate,
    iterate_predicates,
    list_condition_concepts,
    list_condition_fields,
    list_person_concepts,
    split_source_qualifier,
)
from semblant.plugins import depends_on_objects, load_analyzers
from semblant.search.condition_rows import create_condition_rows, load_condition_column
from semblant.session.concept_arrays import get_label_file_ids
from semblant.session.field_values import compute_pending_mask
from semblant.session.read_session import ReadSession

_MAX_HINT_VALUES = 8


class FilterResult:
    """The value of `condition` for each slot. A picture matches if one of its files does.

    `match_mask` marks the slots where it is true. Where it is unknown, `pending_mask` marks those
    that a model or an analyzer has yet to examine, and `unsure_mask` the others. A slot is also
    pending if its value rests on the result of an analyzer's older version.

    The condition is evaluated over rows: files if it tests a file field, and otherwise slots.
    Of a video, `match_mask` has the frames that satisfy it. If there are none, one of the other two
    masks may have all its frames.
    """

    @classmethod
    def from_text(cls, session: ReadSession, *texts: str) -> Self:
        """Parse `texts`, and return the result of their conjunction, cached in `session`."""
        # The cache key is the syntax tree, because the same text can name different directories.
        operands = tuple(parse_condition(text, session.library_taxonomy) for text in texts)
        condition = operands[0] if len(operands) == 1 else CompoundCondition(True, operands)
        if any(field.key == "location" for field in list_condition_fields(condition)):
            from semblant.session.locations import resolve_location_names

            condition = resolve_location_names(session, condition)
        analyzer_versions = tuple((name, each.version) for name, each in load_analyzers().items())
        return session.get_cached(cls._create_for_versions, condition, analyzer_versions)

    @classmethod
    def _create_for_versions(cls, session: ReadSession, condition: Condition, _: object) -> Self:
        """Evaluate `condition`. `_` is a cache key: pending slots depend on analyzer versions."""
        return cls(session, condition)

    def __init__(self, session: ReadSession, condition: Condition) -> None:
        self.condition = condition
        self._slot_count = session.pictures.slot_count
        fields = list_condition_fields(condition)
        by_file = any(field.source == "file" for field in fields)
        if by_file:
            fields += FILE_FIELDS
        self._columns = {
            field.key: load_condition_column(session, condition, field, by_file) for field in fields
        }
        self._objects = _load_objects(session, condition)
        self._frames = frames = session.frames
        self._rows = session.get_cached(create_condition_rows, by_file)
        self._row_slots = self._rows.slots
        evaluator = FilterEvaluator(session, self._rows, self._columns, self._objects)
        self._true_rows, false_rows = evaluator.evaluate_condition(condition)
        self.match_mask = self._reduce_to_slots(self._true_rows)
        self._rows_with_files = session.searchable_mask[self._row_slots]
        unknown_mask = self._find_unknown_slots(self._true_rows, false_rows)
        # Only a model or analyzer that has yet to examine a picture can resolve an unknown value.
        model_pending_mask = unknown_mask & ~_get_examined_mask(session, condition)
        analyzer_pending_mask = self._find_unanalyzed_slots(session, fields)
        picture_fields = [field for field in fields if field.source == "picture"]
        unread_mask = unknown_mask & compute_pending_mask(session, picture_fields)
        if text_column := self._columns.get(TEXT_ANALYZER_NAME):
            unread_mask |= unknown_mask & self._reduce_to_slots(~text_column.known_mask)
        for concept in list_person_concepts(condition)[:1]:  # all people have the same mask
            unread_mask |= unknown_mask & ~session.get_examined_mask(concept)
        pending_mask = model_pending_mask | analyzer_pending_mask | unread_mask
        self.pending_mask = frames.mark_any_frame(pending_mask)
        self.unsure_mask = frames.mark_any_frame(unknown_mask) & ~self.pending_mask
        unexamined_mask = model_pending_mask
        if any(field.analyzer_name and depends_on_objects(field.analyzer_name) for field in fields):
            unexamined_mask = unexamined_mask | (analyzer_pending_mask & ~session.detected_mask)
        # By default, the detector skips labelled pictures.
        self.has_skipped_labelled_pictures = bool(
            session.label_rules and session.get_cached(get_label_file_ids)[unexamined_mask].any()
        )

    def compute_match_scores(self, session: ReadSession) -> Floats:
        """Return each slot's confidence that the condition is true. Use it only for matches."""
        evaluator = FilterEvaluator(session, self._rows, self._columns, self._objects)
        row_scores = evaluator.score_condition(self.condition)
        if isinstance(self._row_slots, slice):
            return row_scores
        slot_scores = np.zeros(self._slot_count, np.float32)
        np.maximum.at(slot_scores, self._row_slots, row_scores * self._true_rows)
        return slot_scores

    def get_matching_rows(self, slots: list[int]) -> dict[int, list[dict[str, object]]]:
        """Return, for each of `slots`, the field values of its rows that satisfy the condition.

        A row is a dictionary by field key. If none of a slot's rows does, all of them are returned.
        """
        if isinstance(self._row_slots, slice):
            return {slot: [self._get_row_values(slot)] for slot in slots}
        sorted_keys = self._frames.get_video_slots(self._row_slots)
        keys = self._frames.get_video_slots(np.array(slots, np.int64))
        starts = np.searchsorted(sorted_keys, keys).tolist()
        ends = np.searchsorted(sorted_keys, keys + 1).tolist()
        rows_by_slot = {}
        for slot, picture_rows in zip(slots, map(range, starts, ends), strict=True):
            rows = [row for row in picture_rows if self._row_slots[row] == slot]
            true_rows = [row for row in rows if self._true_rows[row]]
            rows_by_slot[slot] = [self._get_row_values(row) for row in true_rows or rows]
        return rows_by_slot

    def get_no_match_hint(self) -> str | None:
        """Return a note with the common values of a tested text field, if no picture matches.

        Return None if one matches, or if no text field without fixed choices is tested.
        """
        if (self._true_rows & self._rows_with_files).any():
            return None
        for predicate in iterate_predicates(self.condition):
            if not isinstance(predicate, SubstringPredicate):
                continue
            field = predicate.field
            has_typical_values = field.source != "file" and field.key != TEXT_ANALYZER_NAME
            if has_typical_values and not field.value_type.choices and field not in USER_FIELDS:
                column = self._columns[field.key]
                values = column.get_most_common_values(_MAX_HINT_VALUES, self._rows_with_files)
                examples = "; ".join(textwrap.shorten(value, 60) for value in values) or "none"
                unit = "whole words" if field.value_type.delimiter == " " else "the whole value"
                return f"{field.name} = takes {unit}, and contains any part. Here are: {examples}."
        return None

    def _find_unanalyzed_slots(self, session: ReadSession, fields: Sequence[Field]) -> Mask:
        """Return the slots whose outcome depends on a pending analyzer of one of `fields`.

        A value from an older version of the analyzer counts as unknown, because it may change.
        """
        pending_mask = np.zeros(self._slot_count, bool)
        current_columns = dict(self._columns)
        for field in fields:
            if field.source == "analyzer":
                field_pending_mask = compute_pending_mask(session, [field])
                pending_mask |= field_pending_mask
                pending_rows = field_pending_mask[self._row_slots]
                current_columns[field.key] = self._columns[field.key].hide_rows(pending_rows)
        if not pending_mask.any():
            return pending_mask
        evaluator = FilterEvaluator(session, self._rows, current_columns, self._objects)
        return pending_mask & self._find_unknown_slots(
            *evaluator.evaluate_condition(self.condition)
        )

    def _find_unknown_slots(self, true_rows: Mask, false_rows: Mask) -> Mask:
        """Return the slots with a row in neither mask, unless their picture has a true row."""
        is_matched = self._frames.mark_any_frame(self._reduce_to_slots(true_rows))
        return self._reduce_to_slots(~(true_rows | false_rows)) & ~is_matched

    def _get_row_values(self, row: int) -> dict[str, object]:
        """Return the tested fields of `row` by key, and its "path" if the rows are files."""
        values = {name: column[row] for name, column in self._columns.items()}
        if "name" in values:
            values["path"] = Path(values["folder"], values["name"])
        return values

    def _reduce_to_slots(self, row_mask: Mask) -> Mask:
        """Return a mask of the slots that have at least one row in `row_mask`."""
        if isinstance(self._row_slots, slice):
            return row_mask
        slot_mask = np.zeros(self._slot_count, bool)
        slot_mask[self._row_slots[row_mask]] = True
        return slot_mask


def _load_objects(session: ReadSession, condition: Condition) -> dict[str, ObjectMeasures]:
    """Return the objects of each concept whose confidence or area `condition` tests."""
    objects = {}
    for predicate in iterate_predicates(condition):
        if isinstance(predicate, ObjectPredicate):
            from semblant.session.object_measures import read_object_measures

            objects[predicate.concept] = session.get_cached(read_object_measures, predicate.concept)
    return objects


def _get_examined_mask(session: ReadSession, condition: Condition) -> Mask:
    """Return the slots that the model on which `condition` depends has examined; all if none."""
    model_concepts = [
        name
        for source, name in map(split_source_qualifier, list_condition_concepts(condition))
        if source not in ("given", PERSON_SOURCE)
    ]
    if any(map(session.library_taxonomy.is_detectable, model_concepts)):
        return session.detected_mask
    return session.tagged_mask if model_concepts else np.ones_like(session.tagged_mask)
