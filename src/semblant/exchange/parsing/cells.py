"""Parsing of table cells as plain text, booleans or lists of labels."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from semblant.exchange.parsing.text import normalize_name

KEYWORD_HEADERS = ("keywords", "tags")
MULTI_LABEL_HEADERS = ("labels", "classes", "categories", "concepts", "objects")

_LABEL_SEPARATOR = re.compile(r"[;|,\n]")
NULL_CELL_VALUES = frozenset(["", "-", "na", "n/a", "#n/a", "nan", "null"])
# pandas and spreadsheets write the class 3 as 3.0.
_INTEGER_AS_DECIMAL = re.compile(r"(\d+)[.,]0{1,2}")
# ="0012" prevents a spreadsheet from dropping the leading zeros.
_TEXT_FORMULA = re.compile(r'="(.*)"')
_BOOLEANS_BY_TEXT = dict.fromkeys(["true", "yes", "y", "x"], True)
_BOOLEANS_BY_TEXT |= dict.fromkeys(["false", "no", "n", *NULL_CELL_VALUES], False)


@lru_cache(maxsize=256)
def parse_boolean_cell(cell: str) -> bool | None:
    """Return the value of a one-hot `cell`, or None if it is not a boolean.

    "true", "yes", "y", "x" and 1 are True. "false", "no", "n", null values, 0 and -1 are False.
    """
    if (text := normalize_name(cell)) in _BOOLEANS_BY_TEXT:
        return _BOOLEANS_BY_TEXT[text]
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value == 1 if value in (-1, 0, 1) else None


def split_label_cells(header: str, cells: Iterable[str]) -> tuple[dict[str, list[str]], str]:
    """Return the labels in each distinct cell of a column, and a note for the user.

    `header` is the column's normalized header. The note is empty unless the cells could be split in
    another way. Cells are split at commas, semicolons, bars and newlines or, if the column has
    none, at spaces where those seem to separate labels.
    """
    texts = {cell: strip_serialization_syntax(cell) for cell in cells}
    note = ""
    if any(_LABEL_SEPARATOR.search(text) or cell.startswith("[") for cell, text in texts.items()):
        tokens_by_cell = {cell: _LABEL_SEPARATOR.split(text) for cell, text in texts.items()}
        if header not in KEYWORD_HEADERS + MULTI_LABEL_HEADERS:
            note = "Split its cells into labels at commas, semicolons and bars."
    elif _are_space_separated_labels(
        header, {tuple(normalize_name(text).split()) for text in texts.values()}
    ):
        tokens_by_cell = {cell: text.split() for cell, text in texts.items()}
        note = "Split its cells into labels at spaces. A semicolon in any cell prevents that."
    else:
        tokens_by_cell = {cell: [text] for cell, text in texts.items()}
        if header in KEYWORD_HEADERS + MULTI_LABEL_HEADERS and any(" " in text for text in texts):
            note = "Took each cell as one label. Put semicolons between several."
    labels_by_cell = {
        cell: [
            token
            for token in map(strip_quotes, tokens)
            if normalize_name(token) not in NULL_CELL_VALUES
        ]
        for cell, tokens in tokens_by_cell.items()
    }
    return labels_by_cell, note


def normalize_cell_text(cell: str) -> str:
    """Return `cell` with collapsed whitespace, without NUL characters or an `="..."` wrapper."""
    formula = cell.startswith('="') and _TEXT_FORMULA.fullmatch(cell)
    return " ".join((formula[1] if formula else cell).replace("\0", "").split())


def strip_serialization_syntax(cell: str) -> str:
    """Return `cell` without the `.0` after an integer or the brackets around a list."""
    if match := _INTEGER_AS_DECIMAL.fullmatch(cell):
        return match[1]
    if cell.startswith("[") and cell.endswith("]"):  # a list, as Python or NumPy prints one
        return cell[1:-1].replace("' '", "','")
    return cell


def strip_quotes(text: str) -> str:
    """Return `text` without surrounding whitespace and one pair of matching quotes."""
    text = text.strip()
    return text[1:-1] if text[:1] in ("'", '"') and text[0] == text[-1] else text


def _are_space_separated_labels(header: str, cells: set[tuple[str, ...]]) -> bool:
    """Return whether spaces separate labels in `cells`, the words of a column's distinct cells.

    Separate labels recur in different combinations, whereas the words of one label, such as
    "traffic light", occur only together.
    """
    multiword_cells = [words for words in cells if len(words) > 1]
    if not multiword_cells:
        return False
    word_counts = Counter(word for words in cells for word in set(words))
    if all(word.isdecimal() for word in word_counts):
        return True
    if header in KEYWORD_HEADERS:
        votes = [
            len(words) > 2 or max(word_counts[word] for word in words) > 1
            for words in multiword_cells
        ]
    elif header in MULTI_LABEL_HEADERS:
        distinct_words = {word for words in multiword_cells for word in words}
        votes = [word_counts[word] > 1 for word in distinct_words]
    else:
        return len(cells) > 4 * len(word_counts)  # far more combinations than words
    return sum(votes) > len(votes) / 2
