"""Reading of a catalogue: a museum's or archive's metadata table, matched to pictures."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from semblant.common.field_names import normalize_field_name
from semblant.errors import InputError
from semblant.exchange.catalogue.columns import CatalogueField, ColumnParser, FormatOption
from semblant.exchange.catalogue.key_matching import KeyMatcher
from semblant.exchange.catalogue.table import CatalogueTable, is_summary_row, read_catalogue_table
from semblant.exchange.parsing.cells import normalize_cell_text
from semblant.exchange.parsing.file_tree import is_picture_name
from semblant.exchange.parsing.headers import (
    get_id_header_rank,
    is_file_name_header,
    normalize_header,
)
from semblant.exchange.parsing.text import (
    format_name_list,
    format_short_repr,
    guard_bulk_read,
    make_line_error,
    normalize_name,
    resolve_encoding,
)


@dataclass(frozen=True)
class Catalogue:
    """A catalogue's typed columns, and the files that each of its rows describes."""

    fields: tuple[CatalogueField, ...]
    ids: list[str]  # by row
    matches: list[tuple[int, ...]]  # by row: indices into the `files` of `read_catalogue`
    unmatched: list[tuple[int, str]]  # the line number and key of each row that has no file
    notes: tuple[str, ...]


def read_catalogue(
    path: Path,
    files: Sequence[Path],
    *,
    key: str | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Catalogue:
    """Read the table at `path`, and match its rows to `files`, absolute paths that are not opened.

    `key` is the header or 1-based number of the column that names the pictures, and is inferred by
    default. `dates` (dmy or mdy) and `decimal` (point or comma) resolve ambiguous cells. `encoding`
    defaults to UTF-8. Raises InputError for an invalid option or table, or an unresolved ambiguity.
    """
    format_options = (
        FormatOption("dates", ("dmy", "mdy"), dates),
        FormatOption("decimal", ("point", "comma"), decimal),
    )
    for option in format_options:
        option.validate_selection()
    path = Path(os.path.abspath(path))
    notes: list[str] = []
    with guard_bulk_read(path):
        matcher = KeyMatcher(path, files)
        table = read_catalogue_table(
            path, resolve_encoding(encoding), key, lambda cell: bool(matcher.score_name(cell))
        )
        if key:
            key_index = _find_key_column(path, table, key)
        else:
            key_index = _infer_key_column(path, table, matcher, notes)
        table = _remove_duplicate_rows(table, notes)
        file_indices_by_key = _match_key_cells(table, key_index, matcher, notes)
        table = _remove_summary_rows(table, key_index, file_indices_by_key, notes)
        fields = _parse_fields(path, table, key_index, format_options, notes)
        matches = _assign_files_to_rows(path, table, key_index, file_indices_by_key, fields, files)
        unmatched = [
            (line, cells[key_index])
            for line, cells in table.rows
            if cells[key_index] not in file_indices_by_key
        ]
        ids = _select_row_ids(table, key_index, matcher, notes)
    return Catalogue(tuple(fields), ids, matches, unmatched, tuple(notes))


def _find_key_column(path: Path, table: CatalogueTable, key: str) -> int:
    """Return the index of the column whose header, normalized header or number is `key`.

    Numbers start at 1. Raises InputError if no column matches.
    """
    column_numbers = [str(number) for number in range(1, len(table.header) + 1)]
    for names, target in (
        (table.header, key),
        (list(map(normalize_header, table.header)), normalize_header(key)),
        (column_numbers, key),
    ):
        if target in names:
            return names.index(target)
    raise InputError(
        f"{path} has no column {format_short_repr(key)}. "
        f"Give `key=` one of {format_name_list(table.header, 30)}."
    )


def _infer_key_column(
    path: Path, table: CatalogueTable, matcher: KeyMatcher, notes: list[str]
) -> int:
    """Return the index of the column that best identifies pictures, and report it in `notes`.

    Only distinct cells are scored, so a year that many rows share with a directory counts once.
    Raises InputError if no column matches any picture.
    """
    scores = {}
    for index, header in enumerate(table.header):
        distinct_cells = {cells[index] for _, cells in table.rows} - {""}
        scores[index] = (
            matcher.score_column(distinct_cells),
            is_file_name_header(header),
            get_id_header_rank(header),
        )
    best_index, *other_indices = sorted(scores, key=scores.__getitem__, reverse=True)
    if not scores[best_index][0]:
        line, cells = table.rows[0]
        raise InputError(
            f"{path}: no column names a picture of the library. Line {line}, for one, has "
            f"{format_name_list(filter(None, cells))}. "
            "Index their directory, or add a column of file names."
        )
    alternatives = format_name_list(
        table.header[index]
        for index in other_indices
        if 4 * scores[index][0] > scores[best_index][0]
    )
    hint = f" `key=` could also be {alternatives}." if alternatives else ""
    key_header = format_short_repr(table.header[best_index])
    notes.append(f"Matched rows to pictures by the column {key_header}.{hint}")
    return best_index


def _match_key_cells(
    table: CatalogueTable, key_index: int, matcher: KeyMatcher, notes: list[str]
) -> dict[str, list[int]]:
    """Return the sorted indices of the files that each distinct cell of the key column names.

    A cell may list several names, and is omitted if none matches. Inexact matches, and the
    unmatched names of the other cells, are reported in `notes`.
    """
    lines_by_cell = _get_first_lines_by_cell(table, key_index)
    names_by_cell = {cell: matcher.split_key_cell(cell) for cell in lines_by_cell if cell}
    lines_by_name: dict[str, int] = {}
    for cell, names in names_by_cell.items():
        for name in names:
            lines_by_name.setdefault(name, lines_by_cell[cell])
    are_ids = bool(get_id_header_rank(table.header[key_index]))
    indices_by_name = matcher.match_names(lines_by_name, are_ids)
    notes += matcher.notes
    file_indices_by_key = {}
    unmatched_names: list[str] = []
    for cell, names in names_by_cell.items():
        if indices := sorted({index for name in names for index in indices_by_name.get(name, ())}):
            file_indices_by_key[cell] = indices
            unmatched_names += (name for name in names if name not in indices_by_name)
    if unmatched_names:
        notes.append(
            f"Names not found, in cells of several: {len(unmatched_names):,}, "
            f"as {format_name_list(unmatched_names, 3)}."
        )
    return file_indices_by_key


def _remove_duplicate_rows(table: CatalogueTable, notes: list[str]) -> CatalogueTable:
    """Return `table` with only the first of identical rows, and report the rest in `notes`."""
    rows = {tuple(cells): (line, cells) for line, cells in reversed(table.rows)}
    if not (duplicate_count := len(table.rows) - len(rows)):
        return table
    notes.append(f"Rows skipped as duplicates of earlier ones: {duplicate_count:,}.")
    return table._replace(rows=sorted(rows.values()))


def _remove_summary_rows(
    table: CatalogueTable,
    key_index: int,
    file_indices_by_key: dict[str, list[int]],
    notes: list[str],
) -> CatalogueTable:
    """Return `table` without unmatched rows of totals, units or remarks, and append to `notes`."""
    texts_by_line = {
        line: next(filter(None, cells))
        for row_index, (line, cells) in enumerate(table.rows)
        if cells[key_index] not in file_indices_by_key
        and is_summary_row(cells, key_index, row_index == 0)
    }
    if texts_by_line:
        examples = format_name_list(texts_by_line.values())
        first_line = min(texts_by_line)
        notes.append(
            f"Rows skipped as totals, units or remarks, from line {first_line}: {examples}."
        )
    return table._replace(rows=[row for row in table.rows if row[0] not in texts_by_line])


def _get_first_lines_by_cell(table: CatalogueTable, column_index: int) -> dict[str, int]:
    """Return the line number at which each distinct cell of a column first occurs."""
    lines: dict[str, int] = {}
    for line, cells in table.rows:
        lines.setdefault(cells[column_index], line)
    return lines


def _parse_fields(
    path: Path,
    table: CatalogueTable,
    key_index: int,
    format_options: tuple[FormatOption, FormatOption],
    notes: list[str],
) -> list[CatalogueField]:
    """Return the table's columns as typed fields with unique names, and append to `notes`.

    `format_options` are the date option and the decimal mark option.
    """
    date_option, decimal_option = format_options
    decimal_option = decimal_option._replace(
        infer_format=cache(partial(_infer_decimal_mark, path, table, key_index, format_options))
    )
    # The headers' names are reserved, so that a generated name never displaces one.
    reserved_names = set(map(normalize_field_name, table.header))
    used_names: set[str] = set()
    collision_counts: Counter[str] = Counter()
    fields = []
    for index, header in enumerate(table.header):
        cells = [row_cells[index] for _, row_cells in table.rows]
        lines_by_cell = _get_first_lines_by_cell(table, index)
        parser = ColumnParser(path, header, lines_by_cell, date_option, decimal_option)
        header_name = normalize_field_name(header)
        for column in parser.parse_cells(Counter(cells), is_key=index == key_index):
            name = base_name = normalize_field_name(column.header) or f"column_{index + 1}"
            while name in used_names or (name in reserved_names and name != header_name):
                collision_counts[base_name] += 1
                name = f"{base_name}_{collision_counts[base_name] + 1}"
            if name != normalize_field_name(column.header):
                notes.append(
                    f"The column {format_short_repr(column.header)}, number {index + 1}, is {name}."
                )
            used_names.add(name)
            values = list(map(column.values.get, cells))
            fields.append(CatalogueField(name, column.header, column.kind, values))
        notes += parser.notes
    return fields


def _infer_decimal_mark(
    path: Path,
    table: CatalogueTable,
    key_index: int,
    format_options: tuple[FormatOption, FormatOption],
) -> str | None:
    """Return "point" or "comma", the decimal mark in the numeric columns other than the key.

    Returns None if all their cells are ambiguous, or if both marks occur.
    """
    marks: set[str] = set()
    for index, header in enumerate(table.header):
        if index != key_index:
            lines_by_cell = _get_first_lines_by_cell(table, index)
            marks |= ColumnParser(path, header, lines_by_cell, *format_options).find_decimal_marks()
    return marks.pop() if len(marks) == 1 else None


def _assign_files_to_rows(
    path: Path,
    table: CatalogueTable,
    key_index: int,
    file_indices_by_key: dict[str, list[int]],
    fields: list[CatalogueField],
    files: Sequence[Path],
) -> list[tuple[int, ...]]:
    """Return the indices into `files` for each row. A file belongs to its first matching row.

    Raises InputError if a later row matches the same file with a different value in `fields`.
    """
    value_fields = [field for field in fields if field.header != table.header[key_index]]
    owner_rows: dict[int, int] = {}
    matches = []
    for row_index, (line, cells) in enumerate(table.rows):
        file_indices = file_indices_by_key.get(cells[key_index], ())
        for file_index in file_indices:
            owner_row = owner_rows.setdefault(file_index, row_index)
            if owner_row == row_index:
                continue
            for field in value_fields:
                if field.values[row_index] != field.values[owner_row]:
                    raise make_line_error(
                        path,
                        line,
                        f"{format_short_repr(cells[key_index])} matches {files[file_index]}, "
                        f"as line {table.rows[owner_row][0]} does, "
                        f"but {format_short_repr(field.header)} is "
                        f"{format_short_repr(field.values[row_index])} here and "
                        f"{format_short_repr(field.values[owner_row])} there. "
                        "Merge the rows, or give another `key=`.",
                    )
        matches.append(tuple(index for index in file_indices if owner_rows[index] == row_index))
    return matches


def _select_row_ids(
    table: CatalogueTable, key_index: int, matcher: KeyMatcher, notes: list[str]
) -> list[str]:
    """Return each row's id, from the best id column without blanks or duplicates.

    Without such a column, the ids are derived from the keys. The choice is reported in `notes`.
    """
    ranks = list(map(get_id_header_rank, table.header))
    id_columns = [index for index, rank in enumerate(ranks) if rank]
    for index in sorted(id_columns, key=ranks.__getitem__, reverse=True):
        ids = [normalize_cell_text(cells[index]) for _, cells in table.rows]
        header = format_short_repr(table.header[index])
        if not all(ids) or len(set(map(normalize_name, ids))) < len(ids):
            if index != key_index:
                notes.append(f"The column {header} gives no ids: some are blank or repeated.")
        elif index == key_index and any(map(is_picture_name, ids)):
            break
        else:
            if index != key_index:
                notes.append(f"Took the rows' ids from the column {header}.")
            return ids
    keys = [normalize_cell_text(cells[key_index]) for _, cells in table.rows]
    return _derive_ids_from_keys(keys, matcher)


def _derive_ids_from_keys(keys: list[str], matcher: KeyMatcher) -> list[str]:
    """Return the stem of each key's first name, or the full key if that stem is not unique."""
    stems = []
    for key in keys:
        names = matcher.split_key_cell(key)
        name = names[0] if len(names) > 1 else key
        stems.append(name.rpartition(".")[0] if is_picture_name(name) else name)
    stem_counts = Counter(stems)  # a.jpg and a.png are two objects
    return [stem if stem_counts[stem] == 1 else key for stem, key in zip(stems, keys, strict=True)]
