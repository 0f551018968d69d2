"""Define the rows over which a condition is evaluated, and load their fields."""

import numpy as np

from semblant.common.arrays import Ids
from semblant.datatypes.field import Field
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME
from semblant.filters.column import FieldColumn
from semblant.filters.evaluator import ConditionRows
from semblant.filters.syntax_tree import Condition
from semblant.session.field_values import load_column, load_file_slots
from semblant.session.read_session import ReadSession


def create_condition_rows(session: ReadSession, by_file: bool) -> ConditionRows:
    """Return a row for each slot, or if `by_file`, for each file and each frame of a video file."""
    if not session.frames:
        return ConditionRows(session.get_cached(load_file_slots) if by_file else slice(None), None)
    owner_indexes, slots = _list_frame_rows(session, by_file)
    first_rows = np.flatnonzero(np.diff(owner_indexes, prepend=-1))
    return ConditionRows(slots if by_file else slice(None), first_rows)


def load_condition_column(
    session: ReadSession, condition: Condition, field: Field, by_file: bool
) -> FieldColumn:
    """Return the values of `field` that `condition` tests, for the rows of its evaluation."""
    if field.key != TEXT_ANALYZER_NAME:
        return session.get_cached(load_row_column, field, by_file)
    from semblant.session.text_column import load_text_column

    column = load_text_column(session, condition)
    return column.select_rows(_list_frame_rows(session, by_file)[1]) if by_file else column


def load_row_column(session: ReadSession, field: Field, by_file: bool) -> FieldColumn:
    """Return the value of `field` in each row of `create_condition_rows`."""
    if not session.frames:
        return session.get_cached(load_column, field, by_file)
    owner_indexes, slots = _list_frame_rows(session, by_file)
    if field.is_file_wide:
        return session.get_cached(load_column, field, by_file).select_rows(owner_indexes)
    return session.get_cached(load_column, field, False).select_rows(slots)


def _list_frame_rows(session: ReadSession, by_file: bool) -> tuple[Ids, Ids]:
    """Return each row's file index if `by_file`, or else its video's slot; and each row's slot."""
    if by_file:
        return session.frames.expand_rows(session.get_cached(load_file_slots))
    slots = np.arange(session.pictures.slot_count)
    return session.frames.get_video_slots(slots), slots
