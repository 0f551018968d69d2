"""Import a user's table of metadata into the database."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from semblant.datatypes.results import ImportReport
from semblant.errors import InputError
from semblant.exchange.catalogue import read_catalogue
from semblant.filters.fields import BUILT_IN_FIELDS, index_fields_by_alias, list_analyzer_fields
from semblant.session.read_session import ReadSession
from semblant.storage.catalogue_values import ROW_ID_FIELD, CatalogueValue, insert_field_values
from semblant.storage.files import ListedFile
from semblant.storage.imports import add_import, list_imports

_NUMERIC_KINDS = {"integer", "number"}


def import_catalogue(
    session: ReadSession,
    source_path: Path,
    files: dict[Path, ListedFile],
    key: str | None,
    dates: str | None,
    decimal: str | None,
    encoding: str | None = None,
) -> ImportReport:
    """Store the rows of the table at `source_path` that match `files`, without committing.

    `key`, `dates`, `decimal` and `encoding` are passed to `read_catalogue`. A picture that matches
    several rows gets the first. Raise `InputError` if no row matches.
    """
    catalogue = read_catalogue(
        source_path, list(files), key=key, dates=dates, decimal=decimal, encoding=encoding
    )
    picture_ids = [file.picture_id for file in files.values()]
    matches = [
        (picture_ids[file_index], row_index)
        for row_index, file_indexes in enumerate(catalogue.matches)
        for file_index in file_indexes
    ]
    rows_by_picture = dict(reversed(matches))
    if not rows_by_picture:
        raise InputError(
            f"No row of {source_path} names a picture of the library. Index their directory."
        )
    field_kinds = {field.name: field.kind for field in catalogue.fields}
    _check_field_kinds(session, source_path, field_kinds)

    import_id = add_import(session.db, "metadata", source_path, field_kinds)
    sorted_rows = sorted(rows_by_picture.items())
    columns: dict[str, Sequence[CatalogueValue]] = {
        field.name: field.values for field in catalogue.fields
    }
    for name, values in (columns | {ROW_ID_FIELD: catalogue.ids}).items():
        picture_values = ((picture_id, values[row_index]) for picture_id, row_index in sorted_rows)
        insert_field_values(session.db, import_id, name, picture_values)

    field_list = ", ".join(f"{name} ({kind})" for name, kind in field_kinds.items())
    notes = [*catalogue.notes, f"Fields: {field_list}."]
    existing_fields = index_fields_by_alias([*BUILT_IN_FIELDS, *list_analyzer_fields()])
    shadowing_names = [name for name in field_kinds if name in existing_fields]
    if shadowing_names:
        notes.append(
            f"In conditions, these now name the table's columns: {', '.join(shadowing_names)}."
        )
    ignored_rows = {
        row_index for picture_id, row_index in matches if rows_by_picture[picture_id] != row_index
    }
    if ignored_rows:
        notes.append(
            f"Rows whose file has the same bytes as an earlier row's, which that one describes, "
            f"such as {catalogue.ids[min(ignored_rows)]}: {len(ignored_rows):,}."
        )
    unmatched = tuple(f"line {line}: {text}" for line, text in catalogue.unmatched)
    return ImportReport(source_path, len(rows_by_picture), unmatched, tuple(notes))


def _check_field_kinds(
    session: ReadSession, source_path: Path, field_kinds: Mapping[str, str]
) -> None:
    """Raise `InputError` if another imported catalogue has one of the fields with another kind.

    The kinds "integer" and "number" are compatible.
    """
    for other in list_imports(session.db, "metadata"):
        if other.source_path == source_path:
            continue
        for name in other.details.keys() & field_kinds.keys():
            kinds = {other.details[name], field_kinds[name]}
            if len(kinds) > 1 and kinds != _NUMERIC_KINDS:
                raise InputError(
                    f"The column {name} is {field_kinds[name]} in {source_path}, and "
                    f"{other.details[name]} in {other.source_path}. Rename it in one, or run: "
                    f"semblant forget {shlex.quote(str(other.source_path))}"
                )
