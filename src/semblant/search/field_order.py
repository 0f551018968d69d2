"""Sort hits by the value of a field."""

import re
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Ids
from semblant.common.field_names import normalize_field_name
from semblant.datatypes.field import Field
from semblant.errors import InputError
from semblant.filters.column import FieldColumn
from semblant.filters.fields import FILE_FIELDS, index_fields_by_alias, list_fields
from semblant.session.field_values import load_column, load_file_slots
from semblant.session.read_session import ReadSession

_SORT_PATTERN = re.compile(
    r"\s*(?P<sign>[-+]?)(?P<name>.*?)(?:[\s:]+(?P<direction>asc|desc)(?:ending)?)?\s*", re.I | re.S
)
_MAX_SORT_LENGTH = 500  # characters


class SortKey(NamedTuple):
    """A field, and the direction in which it is sorted."""

    field: Field
    is_descending: bool


def parse_sort_keys(session: ReadSession, sort: str) -> list[SortKey]:
    """Parse the argument `sort` of `Library.search`. Raise InputError if it names no field."""
    if len(sort) > _MAX_SORT_LENGTH:
        raise InputError(f"`sort=` is longer than the limit of {_MAX_SORT_LENGTH} characters.")
    return [_parse_sort_key(session, text) for text in sort.split(",")]


def rank_by_fields(session: ReadSession, sort: str, slots: Ids) -> Ids:
    """Return a number for each of `slots` that ascends in the order `sort`. Ties are equal."""
    first_key, *other_keys = parse_sort_keys(session, sort)
    ranks = _rank_slots(session, first_key, slots)
    for key in other_keys:
        combined_ranks = ranks * (len(slots) + 1) + _rank_slots(session, key, slots)
        _, ranks = np.unique(combined_ranks, return_inverse=True)
    return ranks


def _parse_sort_key(session: ReadSession, text: str) -> SortKey:
    """Parse `text` such as "width", "-width" or "width desc"."""
    fields_by_alias = index_fields_by_alias(list_fields(session.library_taxonomy))
    match = _SORT_PATTERN.fullmatch(text)
    assert match
    is_descending = match["sign"] == "-"
    field = fields_by_alias.get(normalize_field_name(text))  # a column can be named "short desc"
    if not field:
        field = fields_by_alias.get(normalize_field_name(match["name"]))
        is_descending |= (match["direction"] or "").lower() == "desc"
    if not field:
        names = ", ".join(dict.fromkeys(each.name for each in fields_by_alias.values()))
        raise InputError(
            f"Hits are sorted by relevance or date, or by a field, and not by {text!r:.60}. "
            f"The fields are: {names}."
        )
    return SortKey(field, is_descending)


def read_sort_values(session: ReadSession, field: Field, slots: Ids) -> list[object]:
    """Return the value of `field` for each of `slots`, or None where it is unknown."""
    column, rows = _load_sort_column(session, field, slots)
    return [column[row] for row in rows.tolist()]


def _rank_slots(session: ReadSession, key: SortKey, slots: Ids) -> Ids:
    """Return a rank from 0 to `len(slots)` for each of `slots`, with unknown values last."""
    column, rows = _load_sort_column(session, key.field, slots)
    ranks = column.rank_rows(rows)
    directed_ranks = len(ranks) - 1 - ranks if key.is_descending else ranks
    return np.where(ranks < 0, len(ranks), directed_ranks)


def _load_sort_column(session: ReadSession, field: Field, slots: Ids) -> tuple[FieldColumn, Ids]:
    """Return the column by which `field` is sorted, and the row of each of `slots` in it."""
    if field.is_file_wide:
        slots = session.frames.get_video_slots(slots)
    is_file_field = field in FILE_FIELDS
    rows = slots
    if is_file_field:  # a slot without a file is never a hit, so any row serves for it
        file_slots = session.get_cached(load_file_slots)
        rows = np.searchsorted(file_slots, slots).clip(max=len(file_slots) - 1)
    column = session.get_cached(load_column, field, is_file_field)
    if field.has_dates or field.range_column_name:
        date_column = session.get_cached(load_column, field._replace(view="dates"), False)
        if date_column.known_mask.any():  # a column such as "period" may have only names
            column = date_column
    return column, rows
