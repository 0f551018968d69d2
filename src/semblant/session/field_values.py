"""Load the values of fields, by column for conditions and by picture for exports."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.datatypes.field import Field
from semblant.filters.column import FieldColumn, FileNameColumn, PeriodColumn
from semblant.filters.fields import USER_FIELDS, list_analyzer_fields
from semblant.filters.value_types import join_items
from semblant.plugins import AnalyzerField, load_analyzers
from semblant.session import stored_columns
from semblant.session.read_session import ReadSession
from semblant.storage.catalogue_values import get_field_values_by_slot
from semblant.storage.fields import get_directory_paths
from semblant.storage.migrations import MIN_FORMAT_VERSION
from semblant.storage.rereading import list_outdated_slots, list_unmeasured_slots

if TYPE_CHECKING:
    from semblant.storage.analyses import AnalysisRepository


def load_column(session: ReadSession, field: Field, by_file: bool) -> FieldColumn:
    """Read the values of `field`, with a row for each file if `by_file`, or else for each slot."""
    if field.source == "file":
        return _load_file_column(session, field)
    if by_file:
        column = session.get_cached(load_column, field, False)
        return column.select_rows(session.get_cached(load_file_slots))
    space_id = session.pictures.space_id
    if field in USER_FIELDS:
        return _load_user_column(session, field)
    if field.source == "picture":
        return _load_picture_column(session, field)
    if field.view:
        return _load_catalogue_view(session, field)
    if field.source == "catalogue":
        value_by_slot = get_field_values_by_slot(session.db, space_id, field.name)
    else:
        value_by_slot = _load_analyzer_values(session, field)
    slots = range(session.pictures.slot_count)
    normalize_value = field.value_type.normalize_value
    return FieldColumn([normalize_value(value_by_slot.get(slot)) for slot in slots])


def load_file_slots(session: ReadSession) -> Ids:
    """Return the slot of each file row, in ascending order."""
    return stored_columns.read_file_slots(session.pictures)


def get_analyzer_values(session: ReadSession, slots: Sequence[int]) -> dict[int, dict[str, Any]]:
    """Return {slot: {field name: value}} for the analyzers' fields, omitting unknown values."""
    values_by_slot: dict[int, dict[str, Any]] = {slot: {} for slot in slots}
    for field in list_analyzer_fields():
        for slot, value in _load_analyzer_values(session, field, slots).items():
            values_by_slot[slot][field.name] = field.value_type.decode_value(value)
    return values_by_slot


def compute_pending_mask(session: ReadSession, fields: Sequence[Field]) -> Mask:
    """Return the slots for which `index` has yet to read or compute one of `fields`."""
    space_id = session.pictures.space_id
    pending_mask = np.zeros(session.pictures.slot_count, bool)
    if any(field.first_format > MIN_FORMAT_VERSION for field in set(fields) - set(USER_FIELDS)):
        pending_mask[list_outdated_slots(session.db, space_id)] = True
    if any(field.key in ("sharpness", "monochrome") for field in fields):
        pending_mask[list_unmeasured_slots(session.db, space_id)] = True
    for analyzer_name in {field.analyzer_name for field in fields if field.source == "analyzer"}:
        repository = _create_repository(session, analyzer_name)
        pending_mask[repository.list_pending_slots(space_id)] = True
    return pending_mask


def _load_picture_column(session: ReadSession, field: Field) -> FieldColumn:
    """Read the built-in `field` by slot. A missing list is empty, unless it has yet to be read."""
    if field.value_type.is_period:
        return PeriodColumn(stored_columns.read_periods(session.pictures, field))
    values, value_indexes = stored_columns.read_dictionary(session.pictures, field)
    if not field.value_type.is_list:
        return FieldColumn(values, value_indexes)
    is_missing = np.array([not value for value in values], bool)[value_indexes]
    column = FieldColumn([value or "" for value in values], value_indexes)
    return column.hide_rows(is_missing & compute_pending_mask(session, [field]))


def _load_catalogue_view(session: ReadSession, field: Field) -> FieldColumn:
    """Read a catalogue's text column as `field.view` says: as lists, or as date ranges."""

    def read_cells(name: str) -> list[Any]:
        cells_by_slot = get_field_values_by_slot(session.db, session.pictures.space_id, name)
        return list(map(cells_by_slot.get, range(session.pictures.slot_count)))

    cells = read_cells(field.name)
    if field.view == "items":
        lists_by_cell = {cell: join_items(cell) for cell in set(cells) if cell}
        return FieldColumn(list(map(lists_by_cell.get, cells)))
    from semblant.filters.date_range_column import DateRangeColumn

    if field.range_column_name:
        return DateRangeColumn(read_cells(field.range_column_name), cells, prefer_exact=True)
    return DateRangeColumn(cells, read_cells(field.exact_date_name), prefer_exact=False)


def _load_user_column(session: ReadSession, field: Field) -> FieldColumn:
    """Read one of `USER_FIELDS` by slot."""
    from semblant.session.user_fields import get_user_field_values

    values_by_slot = get_user_field_values(session, field)
    indexes = {value: index for index, value in enumerate(["", *set(values_by_slot.values())])}
    value_indexes = np.zeros(session.pictures.slot_count, np.int64)
    value_indexes[list(values_by_slot)] = [indexes[value] for value in values_by_slot.values()]
    return FieldColumn(list(indexes), value_indexes)


def _load_file_column(session: ReadSession, field: Field) -> FieldColumn:
    """Read the field "name" or "folder", with a row for each file."""
    if field.name == "name":
        return FileNameColumn(*stored_columns.read_file_names(session.pictures))
    paths_by_id = get_directory_paths(session.db)
    directory_ids = stored_columns.read_directory_ids(session.pictures)
    return FieldColumn([*paths_by_id.values()], np.searchsorted([*paths_by_id], directory_ids))


def _load_analyzer_values(
    session: ReadSession, field: Field, slots: Sequence[int] | None = None
) -> dict[int, Any]:
    """Return the stored value of an analyzer's `field`, for `slots` or else all slots."""
    declaration = AnalyzerField(field.name, field.value_type.kind)
    repository = _create_repository(session, field.analyzer_name)
    return repository.get_field_values_by_slot(session.pictures.space_id, declaration, slots)


def _create_repository(session: ReadSession, analyzer_name: str) -> "AnalysisRepository":
    """Return the repository of an analyzer. Its module is imported only if one is used."""
    from semblant.storage.analyses import AnalysisRepository

    analyzer = load_analyzers()[analyzer_name]
    return AnalysisRepository(session.db, analyzer, session.models.detector.name)
