"""Box coordinates in a table, which a spreadsheet may have written with thousands separators."""

import re
from collections.abc import Iterable
from pathlib import Path

from semblant.exchange.parsing.text import format_short_repr, make_line_error, parse_label_number

# 1,200 or 1.200. Larger values, such as 123.456, are too large to be pixels in thousands.
_AMBIGUOUS_NUMBER = re.compile(r"[1-9][.,]\d{3}")
_GROUPED_NUMBER = re.compile(r"[1-9]([.,])\d{3}(?:(?!\1)[.,]\d+)?")
_DECIMAL_MARK = re.compile(r"([.,])\d+$")


class CoordinateParser:
    """A parser of the coordinates in the table at `path`.

    `cells` are all its coordinates. The unambiguous ones determine the decimal mark.
    """

    def __init__(self, path: Path, cells: Iterable[str]) -> None:
        self._path = path
        matches = (
            _DECIMAL_MARK.search(cell) for cell in cells if not _AMBIGUOUS_NUMBER.fullmatch(cell)
        )
        self._decimal_marks = {match[1] for match in matches if match}

    def parse_coordinate(self, cell: str, line: int) -> float:
        """Return the number in `cell`. Raises InputError for `line` if invalid or ambiguous."""
        if _AMBIGUOUS_NUMBER.fullmatch(cell) and not self._decimal_marks:
            problem = "could be a fraction or thousands. Write it like 1200 or 1.2."
            raise make_line_error(
                self._path, line, f"the coordinate {format_short_repr(cell)} {problem}"
            )
        grouped = _GROUPED_NUMBER.fullmatch(cell)
        if grouped and grouped[1] not in self._decimal_marks:
            cell = cell.replace(grouped[1], "")
        return parse_label_number(cell, self._path, line)
