"""Serialize columns of cells as CSV that is safe to open in a spreadsheet.

The output equals that of the `csv` module, which tests each character separately and would take a
third of a large export's time. Most columns have nothing to escape, which one search shows.
"""

import re
from collections.abc import Sequence
from typing import Any

_QUOTED_CHARACTERS = ',"\r\n'
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
# In cells that are each preceded by NUL, it matches wherever one may be a formula.
_FORMULA_PATTERN = re.compile(f"\0[ {re.escape(''.join(_FORMULA_PREFIXES))}]")


def serialize_columns(columns: Sequence[Sequence[Any]]) -> bytes:
    """Return the rows of two or more `columns` in UTF-8. None is an empty cell.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.
    """
    rows = zip(*map(_format_column, columns), strict=True)
    return "\r\n".join([*map(",".join, rows), ""]).encode(errors="backslashreplace")


def _format_column(cells: Sequence[Any]) -> list[str]:
    """Return the escaped text of each of `cells`."""
    if cells.count(None) == len(cells):
        return [""] * len(cells)
    texts = ["" if cell is None else str(cell) for cell in cells]
    joined_text = "\0" + "\0".join(texts)
    if _FORMULA_PATTERN.search(joined_text):
        texts = [
            f"'{text}" if _is_formula(cell) else text
            for cell, text in zip(cells, texts, strict=True)
        ]
    if _requires_quotes(joined_text):
        texts = [_quote_text(text) if _requires_quotes(text) else text for text in texts]
    return texts


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_PREFIXES)


def _requires_quotes(text: str) -> bool:
    return any(map(text.__contains__, _QUOTED_CHARACTERS))


def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
