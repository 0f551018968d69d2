"""Read pictures' metadata and files, by column or by record."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from semblant.datatypes.metadata import TAKEN_EXPRESSION
from semblant.storage.catalogue_values import CAPTIONS_FIELD
from semblant.storage.files import decode_path
from semblant.storage.sidecars import SIDECAR_FIELDS

if TYPE_CHECKING:
    from semblant.datatypes.field import Field

_FROM_PICTURES = "FROM encodings CROSS JOIN pictures ON pictures.id = encodings.picture"
_FROM_PICTURES += " LEFT JOIN sidecars ON sidecars.picture = pictures.id"
_FROM_FILES = f"""{_FROM_PICTURES} CROSS JOIN files ON files.picture = pictures.id
             CROSS JOIN folders ON folders.id = folder"""
_IN_SLOT_RANGE = "space = ? AND slot >= ? AND slot < ?"
# The capture date, or else the modification time of the oldest file. `{0}` opens a function call.
_DATE_TEMPLATE = f"""coalesce(
    {{0}}{TAKEN_EXPRESSION} || substr('0000-01-01T00:00:00', length({TAKEN_EXPRESSION}) + 1)),
    (SELECT {{0}}min(modified) / 1000000000, 'unixepoch', 'localtime')
     FROM files WHERE files.picture = pictures.id))"""
JULIAN_DAY_EXPRESSION = _DATE_TEMPLATE.format("julianday(")
_DATE_TEXT_EXPRESSION = _DATE_TEMPLATE.format("strftime('%Y-%m-%dT%H:%M:%S', ")


class PictureFields(NamedTuple):
    """A picture's identifiers, its paths (online ones first) and its metadata by field name."""

    slot: int
    id: int
    digest: bytes
    paths: list[Path]
    fields: dict[str, Any]


class PictureColumns(NamedTuple):
    """Some pictures' values, in lists of equal length."""

    slots: list[int]
    ids: list[int]
    file_counts: list[int]
    paths: list[str]  # of any one file
    field_values: list[list[Any]]


def build_slot_column_query(expression: str) -> str:
    """Return a query for the SQL `expression` of each slot, given a space id and a slot range."""
    return f"SELECT {expression} {_FROM_PICTURES} WHERE {_IN_SLOT_RANGE} ORDER BY slot"


def build_file_column_query(column: str) -> str:
    """Return a query for the `column` of each file, given a space id and a slot range."""
    return f"""SELECT {column} FROM encodings CROSS JOIN files USING (picture)
               WHERE {_IN_SLOT_RANGE} ORDER BY slot, folder, name"""


def build_field_expression(field: "Field") -> str:
    """Return the SQL for a picture's `field`. A sidecar's value overrides the embedded one."""
    if field.sql_expression:
        return field.sql_expression
    expression = f"pictures.{field.name}"
    if field.name in SIDECAR_FIELDS:
        expression = f"nullif(coalesce(sidecars.{field.name}, {expression}), '')"
    if field.name == "caption":  # it is followed by those of the latest label file that has any
        expression = f"""coalesce((
            SELECT coalesce({expression} || char(10), '') || imported.value
            FROM field_values AS imported
            WHERE imported.field = '{CAPTIONS_FIELD}' AND imported.picture = pictures.id
            ORDER BY imported.import DESC LIMIT 1), {expression})"""
    return expression


def get_directory_paths(db: sqlite3.Connection) -> dict[int, str]:
    """Return the POSIX path of each directory, by id in ascending order."""
    rows = db.execute("SELECT id, path FROM folders ORDER BY id")
    return {directory_id: decode_path(path).as_posix() for directory_id, path in rows}


def get_picture_dates(
    db: sqlite3.Connection, space_id: int, slots: Sequence[int], *, as_text: bool = False
) -> list[Any]:
    """Return each slot's capture date, or else the modification time of its oldest file.

    Dates are Julian day numbers, or ISO 8601 strings with `as_text`. A year, month or day
    counts as its first second.
    """
    query = f"""SELECT {_DATE_TEXT_EXPRESSION if as_text else JULIAN_DAY_EXPRESSION}
               FROM json_each(?) CROSS JOIN encodings ON space = ? AND slot = value
               CROSS JOIN pictures ON pictures.id = encodings.picture
               LEFT JOIN sidecars ON sidecars.picture = pictures.id"""
    return [date for (date,) in db.execute(query, (json.dumps(list(slots)), space_id))]


def iterate_picture_fields(
    db: sqlite3.Connection,
    space_id: int,
    picture_ids: Sequence[int] | None = None,
    *,
    include_coordinates: bool = False,
) -> Iterator[PictureFields]:
    """Yield the fields and paths of each of `picture_ids` that has a file, in that order.

    None selects all pictures, by id. Latitude and longitude are omitted unless
    `include_coordinates` is set.
    """
    from semblant.filters.fields import list_picture_fields  # a plain search needs none

    declarations = list_picture_fields(include_coordinates)
    expressions = map(build_field_expression, declarations)
    parameters: tuple[str | int, ...]
    if picture_ids is None:
        from_clause = _FROM_FILES
        id_condition = ""
        sort_key = "encodings.picture"
        parameters = (space_id,)
    else:
        from_clause = _FROM_FILES.replace(
            "encodings", "json_each(?) AS each CROSS JOIN encodings", 1
        )
        id_condition = "AND encodings.picture = each.value"
        sort_key = "each.key"
        parameters = (json.dumps(list(picture_ids)), space_id)
    query = f"""SELECT offline, folders.path, files.name, slot, pictures.id, digest,
                {", ".join(expressions)} {from_clause} WHERE space = ?
                {id_condition} ORDER BY {sort_key}"""
    rows_by_picture = groupby(db.execute(query, parameters), lambda row: row[3:])
    for (slot, picture_id, digest, *values), rows in rows_by_picture:
        files = sorted(
            (is_offline, directory, len(name), name) for is_offline, directory, name, *_ in rows
        )
        paths = [decode_path(directory, name) for _, directory, _, name in files]
        fields = {
            field.name: field.value_type.decode_value(value)
            for field, value in zip(declarations, values, strict=True)
        }
        yield PictureFields(slot, picture_id, digest, paths, fields)


def iterate_picture_columns(
    db: sqlite3.Connection, space_id: int, fields: Sequence["Field"], batch_size: int
) -> Iterator[PictureColumns]:
    """Yield the `fields` of all pictures that have a file, by id, in batches of `batch_size`."""
    prefixes = {
        directory_id: os.path.join(decode_path(path), "")
        for directory_id, path in db.execute("SELECT id, path FROM folders")
    }
    query = f"""SELECT slot, pictures.id, pictures.files, folder, files.name,
                {", ".join(map(build_field_expression, fields))}
                FROM pictures CROSS JOIN encodings ON encodings.picture = pictures.id AND space = ?
                LEFT JOIN sidecars ON sidecars.picture = pictures.id
                CROSS JOIN files ON files.picture = pictures.id
                GROUP BY pictures.id ORDER BY pictures.id"""
    cursor = db.execute(query, (space_id,))
    while rows := cursor.fetchmany(batch_size):
        slots, ids, file_counts, directory_ids, names, *columns = map(list, zip(*rows, strict=True))
        # Decoding all names in one call is much faster than decoding them individually.
        decoded_names = os.fsdecode(b"/".join(names)).split("/")
        paths = [prefixes[id] + name for id, name in zip(directory_ids, decoded_names, strict=True)]
        field_values = [
            list(map(field.value_type.decode_value, column))
            if field.value_type.kind == "boolean"
            else column
            for field, column in zip(fields, columns, strict=True)
        ]
        yield PictureColumns(slots, ids, file_counts, paths, field_values)
