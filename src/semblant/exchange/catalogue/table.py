"""Detection of a catalogue's separator, header and rows.

Unlike a label table, a catalogue need not contain any file name.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from semblant.errors import InputError
from semblant.exchange.parsing import format_detection
from semblant.exchange.parsing.file_tree import is_picture_name
from semblant.exchange.parsing.headers import (
    get_id_header_rank,
    is_file_name_header,
    normalize_header,
)
from semblant.exchange.parsing.rows import (
    TABLE_SEPARATORS,
    NumberedRow,
    iter_body_rows,
    make_long_row_error,
    pad_table,
    parse_first_rows,
    parse_table_rows,
    read_table_lines,
)
from semblant.exchange.parsing.text import format_short_repr, make_line_error, read_file_head

_SEPARATOR_DECLARATION = re.compile(r'"?sep=([^\w"\n])[",;\s]*', re.I)
# "Title" and "Image 2", but not "INV-12".
_HEADER_TEXT = re.compile(r"[^\W\d_]{4}|^(?=\D*$)\W*\w|^#$")
_UNIT_TEXT = re.compile(r"\D{1,4}|\(.*\)|\[.*\]|[-/.: dhmsty]+", re.I)
_TOTAL_TEXT = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale|totaal|average|count)\b([\s:(]+\d.*|:)?",
    re.I,
)


class CatalogueTable(NamedTuple):
    """A catalogue's column names and unparsed rows."""

    header: list[str]
    rows: list[NumberedRow]  # all as long as the header


def read_catalogue_table(
    path: Path, encoding: str, key: str | None, is_picture_key: Callable[[str], bool]
) -> CatalogueTable:
    """Read the table at `path`, without titles, comments and unnamed empty columns.

    `key` is the user's name for the key column, if any. `is_picture_key` returns whether a cell
    identifies a picture. Both help to detect the separator and the header. Raises InputError for a
    workbook, a missing header or body, or a row that is longer than the header.
    """
    if format_detection.has_archive_signature(read_file_head(path)):
        raise InputError(f"{path} is a workbook or an archive. Save the table as UTF-8 CSV.")
    lines = read_table_lines(path, encoding)
    separators = TABLE_SEPARATORS[::-1]  # on a tie, commas are likelier to be part of the cells
    if declaration := _SEPARATOR_DECLARATION.fullmatch(lines[0]):
        separators = declaration[1]
        lines[0] = "\n"
    separator = max(
        separators,
        key=lambda candidate: _score_separator(
            parse_first_rows(path, lines, candidate), key, is_picture_key
        ),
    )
    rows = list(parse_table_rows(path, lines, separator))
    header_index = _find_header_row(parse_first_rows(path, lines, separator), key, is_picture_key)
    if header_index < 0:
        raise InputError(
            f"{path} is not a table of two or more columns. Save it as UTF-8 CSV, with a header "
            "such as `file,title`."
        )
    line, header_cells = rows[header_index]
    if name := _find_picture_key(header_cells, is_picture_key):
        problem = "names a picture, but no header is above it. Add a row that names the columns."
        raise make_line_error(path, line, f"{format_short_repr(name)} {problem}")
    body = [
        row
        for row in iter_body_rows(header_cells, rows[header_index + 1 :])
        if not _is_comment(row[1], is_picture_key)
    ]
    if not body:
        raise make_line_error(
            path, line, "no rows follow the header. Add one for each object or picture."
        )
    if long_row := next((row for row in body if len(row[1]) > len(header_cells)), None):
        raise make_long_row_error(path, long_row, separator)
    column_names = pad_table(path, header_cells, body, len(header_cells))
    used_columns = [
        index
        for index, name in enumerate(header_cells)
        if name or any(cells[index] for _, cells in body)
    ]
    if len(used_columns) < len(column_names):
        body = [(line, [cells[index] for index in used_columns]) for line, cells in body]
    return CatalogueTable([" ".join(column_names[index].split()) for index in used_columns], body)


def is_summary_row(cells: list[str], key_index: int, is_first_row: bool) -> bool:
    """Return whether `cells`, a row that matches no picture, has totals, units or a remark."""
    filled_cells = list(filter(None, cells))
    if is_picture_name(cells[key_index]):
        return False
    if len(filled_cells) == 1 and (
        not normalize_header(cells[key_index]) or len(cells[key_index].split()) > 2
    ):
        return True
    if is_first_row and not cells[key_index] and all(map(_UNIT_TEXT.fullmatch, filled_cells)):
        return True
    has_key = cells[key_index] not in ("", filled_cells[0]) and not cells[key_index].isdecimal()
    return not has_key and bool(_TOTAL_TEXT.fullmatch(filled_cells[0]))


def _is_comment(cells: list[str], is_picture_key: Callable[[str], bool]) -> bool:
    """Return whether the row starts with "# " and none of its `cells` identifies a picture."""
    return cells[0].startswith("# ") and not any(map(is_picture_key, cells))


def _score_separator(
    rows: list[NumberedRow], key: str | None, is_picture_key: Callable[[str], bool]
) -> tuple[int, ...]:
    """Return a sort key that is higher if the separator that split `rows` is more plausible.

    The key is empty, and so the lowest, if `rows` have no header.
    """
    header_index = _find_header_row(rows, key, is_picture_key)
    if header_index < 0:
        return ()
    header = rows[header_index][1]
    body = [cells for _, cells in rows[header_index + 1 :]]
    has_valid_header = not _find_picture_key(header, is_picture_key)
    has_picture_keys = any(is_picture_key(cell) for cells in body for cell in cells)
    width_consistency = sum(1 if 1 < len(cells) <= len(header) else -1 for cells in body)
    return has_valid_header, has_picture_keys, width_consistency, len(header)


def _find_header_row(
    rows: list[NumberedRow], key: str | None, is_picture_key: Callable[[str], bool]
) -> int:
    """Return the index of the header in `rows`, or -1 if there is none.

    It is the first row with the most cells of words, above any row that identifies a picture. A
    title row has fewer such cells.
    """
    scores: dict[int, int] = {}
    max_width = 0
    for index, (_, cells) in enumerate(rows):
        filled_cells = list(filter(None, cells))
        if len(filled_cells) < 2 or cells[0].startswith("# "):
            continue
        if any(map(is_picture_name, filled_cells)) or (
            len(filled_cells) <= max_width and any(map(is_picture_key, filled_cells))
        ):
            scores = scores or {index: 0}
            break
        max_width = max(max_width, len(filled_cells))
        has_key_header = any(
            get_id_header_rank(cell) or is_file_name_header(cell) or _is_key_header(cell, key)
            for cell in filled_cells
        )
        scores[index] = (
            sum(bool(_HEADER_TEXT.search(cell)) for cell in filled_cells) + 2 * has_key_header
        )
        if has_key_header and len(filled_cells) >= max(
            sum(map(bool, other_cells)) for _, other_cells in rows
        ):
            return index
    return max(scores, key=scores.__getitem__, default=-1)


def _is_key_header(cell: str, key: str | None) -> bool:
    """Return whether `cell` is the header that `key` names. A column number names no header."""
    if not key or str(key).isdecimal():
        return False
    return normalize_header(cell) == normalize_header(str(key))


def _find_picture_key(header: list[str], is_picture_key: Callable[[str], bool]) -> str:
    """Return the first cell of `header` that identifies a picture, or "" if there is none.

    Such a cell shows that the row is data, and not a header. A picture may be named `title`, or a
    directory `2024`, so a cell without a picture extension counts only if it is no word, and no
    cell is an id or file name header.
    """
    names = [cell for cell in header if is_picture_name(cell)]
    if not any(get_id_header_rank(cell) or is_file_name_header(cell) for cell in header):
        names += (cell for cell in header if not _HEADER_TEXT.search(cell) and is_picture_key(cell))
    return names[0] if names else ""
