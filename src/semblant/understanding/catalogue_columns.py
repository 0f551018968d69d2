"""Write conditions for a number or a date in the typed columns of a catalogue."""

import re
from collections.abc import Iterator

from semblant.datatypes.field import Field
from semblant.filters.fields import list_fields
from semblant.session.field_values import load_column
from semblant.session.read_session import ReadSession
from semblant.understanding.field_names import format_field


def list_number_conditions(session: ReadSession, phrase: str) -> Iterator[str]:
    """Yield a condition for each numeric column that has `phrase`, if that is a long number."""
    if not re.fullmatch(r"[0-9]{4,15}(\.[0-9]+)?", phrase):
        return
    for field in _list_columns(session, "integer", "number"):
        column = session.get_cached(load_column, field, False)
        equal_mask, _ = column.match_range(float(phrase), float(phrase))
        if equal_mask.any():
            yield f"{format_field(field.key, session.library_taxonomy)} = {phrase}"


def list_date_conditions(session: ReadSession, condition: str) -> Iterator[str]:
    """Yield `condition`, which tests `taken`, for each column of dates instead."""
    if "taken" not in condition:
        return
    for field in list_date_columns(session):
        yield condition.replace("taken", format_field(field.key, session.library_taxonomy))


def list_date_columns(session: ReadSession) -> list[Field]:
    """Return the catalogue columns that have dates or date ranges."""
    ranged_fields = [
        field
        for field in _list_columns(session, "text")
        if field.has_dates
        and session.get_cached(load_column, field._replace(view="dates"), False).known_mask.any()
    ]
    repeated_names = {field.exact_date_name for field in ranged_fields}
    dated_fields = _list_columns(session, "date")
    return ranged_fields + [field for field in dated_fields if field.name not in repeated_names]


def _list_columns(session: ReadSession, *kinds: str) -> list[Field]:
    fields = list_fields(session.library_taxonomy)
    return [each for each in fields if each.source == "catalogue" and each.value_type.kind in kinds]
