"""Parsing of delimited text into rows, for both label tables and catalogues."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from semblant.errors import InputError
from semblant.exchange.parsing.file_tree import is_picture_name
from semblant.exchange.parsing.text import (
    format_short_repr,
    make_line_error,
    normalize_name,
    read_text_file,
)

NumberedRow = tuple[int, list[str]]  # the number of its first line, and its stripped cells

TABLE_SEPARATORS = ",;\t|"
_SAMPLE_ROW_COUNT = 100
# Without a limit, padding a small file's rows to a very wide header could exhaust memory.
_BASE_CELL_LIMIT = 1_000_000
_MAX_CELLS_PER_BYTE = 20


def iter_body_rows(header: list[str], rows: list[NumberedRow]) -> Iterator[NumberedRow]:
    """Yield `rows` without trailing blank cells.

    Rows that repeat `header`, as in concatenated files, are skipped.
    """
    header_names = list(map(normalize_name, header and strip_trailing_blank_cells(header)))
    for line, cells in rows:
        cells = strip_trailing_blank_cells(cells)
        is_header = (
            len(cells) == len(header_names) and normalize_name(cells[-1]) == header_names[-1]
        )
        if not (is_header and list(map(normalize_name, cells)) == header_names):
            yield line, cells


def pad_table(path: Path, header: list[str], rows: list[NumberedRow], width: int) -> list[str]:
    """Pad `header` and `rows` in place to `width` cells, and return the column names.

    A blank header cell gives a name such as "column 2". Raises InputError if the padded table would
    be far larger than the file at `path`.
    """
    if width * len(rows) > _BASE_CELL_LIMIT + _MAX_CELLS_PER_BYTE * path.stat().st_size:
        raise InputError(
            f"{path} has {width:,} columns, but its {len(rows):,} rows hold far fewer cells. "
            "Remove the columns that are not used."
        )
    for cells in (header, *(cells for _, cells in rows)):
        cells += [""] * (width - len(cells))
    return [name or f"column {number}" for number, name in enumerate(header, 1)]


def make_long_row_error(path: Path, row: NumberedRow, separator: str) -> InputError:
    """Return the error for a `row` that has more cells than the header."""
    line, cells = row
    problem = f"lies past the last column. Quote cells that hold {separator!r}."
    return make_line_error(path, line, f"{format_short_repr(cells[-1])} {problem}")


def read_table_lines(path: Path, encoding: str) -> list[str]:
    """Return the newline-terminated lines of `path`, without byte-order marks or a final Ctrl-Z."""
    text = read_text_file(path, encoding).rstrip("\x1a")
    return [line.lstrip("\ufeff") + "\n" for line in text.split("\n")]


def parse_table_rows(path: Path, lines: list[str], separator: str) -> Iterator[NumberedRow]:
    """Yield the line number and the stripped cells of each non-blank row of `lines`.

    A cell such as name.jpg#0 loses its caption number. Raises InputError, citing `path`, for
    invalid CSV.
    """
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    lines_read = 0
    try:
        for row in reader:
            if reader.line_num > lines_read + 1:  # a multiline cell, or an unclosed quote
                next(csv.reader(lines[lines_read : reader.line_num], reader.dialect, strict=True))
            if any(cells := [_strip_caption_number(cell.strip()) for cell in row]):
                yield lines_read + 1, cells
            lines_read = reader.line_num
    except csv.Error as error:
        problem = "opens a quote that is not closed, or has a huge cell. Correct it."
        raise make_line_error(
            path, lines_read + 1, f"{format_short_repr(lines[lines_read].strip())} {problem}"
        ) from error


def _strip_caption_number(cell: str) -> str:
    """Return `cell` without the caption number that Flickr8k appends, as in name.jpg#0."""
    if "#" not in cell:
        return cell
    name, _, number = cell.rpartition("#")
    return name if number.isdecimal() and is_picture_name(name) else cell


def parse_first_rows(path: Path, lines: list[str], separator: str) -> list[NumberedRow]:
    """Return the first `_SAMPLE_ROW_COUNT` rows, or those before an invalid one, for detection."""
    rows: list[NumberedRow] = []
    with suppress(InputError):  # the full parse reports it, if this separator is selected
        rows.extend(islice(parse_table_rows(path, lines, separator), _SAMPLE_ROW_COUNT))
    return rows


def strip_trailing_blank_cells(cells: list[str]) -> list[str]:
    """Return `cells` up to the last non-blank one, which must exist."""
    end = len(cells)
    while not cells[end - 1]:
        end -= 1
    return cells[:end]
