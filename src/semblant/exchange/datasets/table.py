"""Detection of a label table's separator, header and file name column."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from semblant.errors import InputError
from semblant.exchange.parsing.file_tree import is_picture_name
from semblant.exchange.parsing.headers import FILE_NAME_HEADERS, normalize_header
from semblant.exchange.parsing.rows import (
    TABLE_SEPARATORS,
    NumberedRow,
    iter_body_rows,
    pad_table,
    parse_first_rows,
    parse_table_rows,
    read_table_lines,
    strip_trailing_blank_cells,
)


@dataclass(frozen=True)
class LabelTable:
    """A label table's column names and unparsed rows."""

    path: Path
    separator: str
    header: list[str]  # "column 2" and so on, where the file gives no name
    has_header: bool
    key_index: int  # the column of the file names
    # No row is shorter than the header. A longer one has an unquoted separator.
    rows: list[NumberedRow]


def read_label_table(path: Path, encoding: str) -> LabelTable:
    """Read the table at `path`, without titles and comments. The header is optional.

    The separator and the file name column are detected. Raises InputError if there is no such
    column.
    """
    lines = read_table_lines(path, encoding)
    separator = max(
        TABLE_SEPARATORS, key=lambda separator: _score_separator(path, lines, separator)
    )
    rows = list(parse_table_rows(path, lines, separator))
    if not (location := _find_header_and_key(parse_first_rows(path, lines, separator))):
        raise InputError(
            f"{path} is not a table of pictures and labels. Save it as UTF-8 CSV, with a header "
            "such as `file,label`, or name another layout with `layout=`."
        )
    header_index, key_index = location
    header_cells = strip_trailing_blank_cells(rows[header_index][1]) if header_index >= 0 else []
    if header_cells:
        body_start = header_index + 1
    else:
        body_start = next(index for index, row in enumerate(rows) if _find_picture_column(row) >= 0)
    body = [row for row in iter_body_rows(header_cells, rows[body_start:]) if not _is_comment(row)]
    width = max(len(header_cells) or max(len(cells) for _, cells in body), key_index + 1)
    if not header_cells and key_index == 0 and len({len(cells) for _, cells in body} - {1}) > 1:
        width = 2  # all that follows the name is labels, or one caption
    header = pad_table(path, header_cells, body, width)
    return LabelTable(path, separator, header, header_index >= 0, key_index, body)


def _is_comment(row: NumberedRow) -> bool:
    """Return whether `row` starts with "#" and has no picture name."""
    _, cells = row
    return cells[0].startswith("#") and _find_picture_column(row) < 0


def _score_separator(path: Path, lines: list[str], separator: str) -> tuple[bool, int, int]:
    """Return a sort key that is higher if `separator` is more plausible for `lines`.

    The key is whether a file name header appears, the number of rows with a picture name, and the
    number of rows of the most common width.
    """
    split_rows = [cells for _, cells in parse_first_rows(path, lines, separator) if len(cells) > 1]
    picture_row_count = sum(
        any(is_picture_name(cell) and not set(cell) & set(TABLE_SEPARATORS) for cell in cells)
        for cells in split_rows
    )
    same_width_count = max(Counter(map(len, split_rows)).values(), default=0)
    has_header = any(_find_file_name_header(cells) >= 0 for cells in split_rows)
    return has_header, picture_row_count, same_width_count


def _find_header_and_key(rows: list[NumberedRow]) -> tuple[int, int] | None:
    """Return the header's row index (-1 if there is none) and the file name column's index.

    Returns None if `rows` are not a label table.
    """
    picture_rows = (index for index, row in enumerate(rows) if _find_picture_column(row) >= 0)
    body_start = next(picture_rows, len(rows))
    candidates = [
        (index, cells)
        for index, (_, cells) in enumerate(rows[:body_start])
        if len(strip_trailing_blank_cells(cells)) > 1
    ]
    keyed_candidates = [
        (index, cells) for index, cells in candidates if _find_file_name_header(cells) >= 0
    ]
    if body_start == len(rows):  # the names have no extension, so only a header identifies them
        if not keyed_candidates:
            return None
        header_index, header = max(
            keyed_candidates, key=lambda candidate: len(strip_trailing_blank_cells(candidate[1]))
        )
        return header_index, _find_file_name_header(header)
    picture_column = _find_picture_column(rows[body_start])
    if not candidates:
        has_several_columns = any(len(cells) > 1 for _, cells in rows[body_start:])
        return (-1, picture_column) if has_several_columns else None
    header_index, header = (keyed_candidates or candidates)[-1]
    # Another column may name pictures too, such as masks or URLs.
    cells = rows[body_start][1]
    named_column = _find_file_name_header(header)
    is_named_column_valid = 0 <= named_column < len(cells) and (
        is_picture_name(cells[named_column]) or "://" in cells[picture_column]
    )
    return header_index, named_column if is_named_column_valid else picture_column


def _find_picture_column(row: NumberedRow) -> int:
    """Return the index of the first picture name in `row`, preferring one that is no URL, or -1."""
    indices = [index for index, cell in enumerate(row[1]) if is_picture_name(cell)]
    return min(indices, key=lambda index: "://" in row[1][index], default=-1)


def _find_file_name_header(cells: list[str]) -> int:
    """Return the index of the header in `cells` that best names a file name column, or -1.

    `FILE_NAME_HEADERS` lists the normalized headers in order of preference.
    """
    names = list(map(normalize_header, cells))
    return next((names.index(name) for name in FILE_NAME_HEADERS if name in names), -1)
