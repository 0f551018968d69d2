"""Type inference and parsing of a catalogue's columns.

Every cell that is dropped or resolved by inference is reported in a note.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from semblant.common.field_names import is_date_header
from semblant.datatypes.date_cells import parse_date_cell
from semblant.datatypes.date_ranges import parse_date_range
from semblant.errors import InputError
from semblant.exchange.catalogue.numbers import parse_amount
from semblant.exchange.parsing.cells import (
    NULL_CELL_VALUES,
    normalize_cell_text,
    parse_boolean_cell,
)
from semblant.exchange.parsing.headers import is_amount_header, is_code_header
from semblant.exchange.parsing.text import (
    format_name_list,
    format_short_repr,
    make_line_error,
    normalize_name,
)

CatalogueFieldKind = Literal["integer", "number", "date", "boolean", "text"]
CatalogueCellValue = int | float | bool | str
_Parsed = TypeVar("_Parsed")
# Each cell's value in each of two formats, or None where that format does not apply.
_CandidateValues = Mapping[str, tuple[CatalogueCellValue | None, CatalogueCellValue | None]]

_UNKNOWN_VALUES = NULL_CELL_VALUES | set(
    "unknown|not known|unk|undated|no date|date unknown|not recorded|n.d|n. d|nd|n/d|s.d|o.j|n.a|"
    "unbekannt|inconnu|inconnue|none|nat|tbd|?|??|???|--|\u2013|\u2014|0000-00-00|"
    "0000:00:00 00:00:00|#value!|#div/0!|#ref!".split("|")
)
_APPROXIMATION_MARK = re.compile(
    r"^\[?(?:(?:circa|ca?|about|approx|around|um|vers)\.? ?|~ ?)?| ?\(?\?\)?|\]$"
)
_ACCESSION_NUMBER = re.compile(r"(1[6-9]|20)\d\d(\.\d+)+")
_YEAR_PAIR = re.compile(r"(\d\d)(\d\d)[-/](\d\d)")
# Without one of these, a range such as 120-125 is more probably one of pages or sizes.
_DATE_RANGE_MARK = re.compile(
    r"(?<!\d)(1\d|20)\d[\dx](?!\d)|cent|millenni|th c|jh|jahrh|si[èg][cl]|b\.?c|a\.?d|\bce\b|chr"
)
_SUPERSCRIPT = re.compile("[¹²³\u2070-\u2079]")  # normalization would turn 1890¹ into 18901


@dataclass(frozen=True)
class CatalogueField:
    """A parsed column. `name` is unique in its catalogue, and is the name that filters use."""

    name: str
    header: str
    kind: CatalogueFieldKind
    # By row. A date is a prefix of the form 1887-06-30T17:05:00, as precise as its cell.
    values: list[CatalogueCellValue | None]


class TypedColumn(NamedTuple):
    """A column's type, and the parsed value of each distinct cell."""

    header: str
    kind: CatalogueFieldKind
    values: Mapping[str, CatalogueCellValue]  # by cell; blank cells are absent


class FormatOption(NamedTuple):
    """An option that selects one of two `formats` for ambiguous cells, such as dmy or mdy."""

    name: str  # of the keyword argument
    formats: tuple[str, str]
    selected_format: str | None
    # Returns the format that the table's other columns determine, or None.
    infer_format: Callable[[], str | None] = lambda: None

    def validate_selection(self) -> None:
        """Raise InputError unless `selected_format` is None or one of `formats`."""
        if self.selected_format not in (None, *self.formats):
            accepted = " or ".join(self.formats)
            raise InputError(
                f"`{self.name}=` is {format_short_repr(self.selected_format)}. Give {accepted}."
            )


class _ValueType(NamedTuple):
    """The functions that parse one cell's text, and a column's texts, as dates or numbers."""

    name: str
    parse_text: Callable[[str], object]
    convert_texts: Callable[[dict[str, str]], TypedColumn | None]


class ColumnParser:
    """A parser of one column of the catalogue at `path`.

    `lines_by_cell` has the first line number of each distinct cell. `notes` collects messages for
    the user.
    """

    def __init__(
        self,
        path: Path,
        header: str,
        lines_by_cell: dict[str, int],
        date_option: FormatOption,
        decimal_option: FormatOption,
    ) -> None:
        self.notes: list[str] = []
        self._path = path
        self._header = header
        self._lines_by_cell = lines_by_cell
        self._date_option = date_option
        self._decimal_option = decimal_option
        self._has_date_header = is_date_header(header)
        self._parse_date = cache(partial(parse_date_cell, allow_compact=self._has_date_header))
        self._parse_amount = cache(parse_amount)
        self._texts_by_cell = {
            cell: text for cell in lines_by_cell if (text := normalize_cell_text(cell))
        }
        normalized_texts = {
            cell: normalize_name(_SUPERSCRIPT.sub("^", text))
            for cell, text in self._texts_by_cell.items()
        }
        # The normalized text of each cell that is neither blank nor a value such as "unknown".
        self._known_texts = {
            cell: text for cell, text in normalized_texts.items() if _is_known_value(text)
        }

    def parse_cells(self, cell_counts: Counter[str], is_key: bool) -> list[TypedColumn]:
        """Return the column with its inferred type, given the number of rows with each cell.

        If only some cells are dates or numbers, the column is text, and a second column may
        follow with the values that can be parsed. A key column is never a date or a boolean.
        """
        texts = self._known_texts
        text_column = TypedColumn(self._header, "text", self._texts_by_cell)
        if not texts:
            return [text_column]
        if is_key or is_code_header(self._header) or self._has_accession_numbers():
            if not self._are_plain_integers():
                return [text_column]
            return [self._note_unknown_cells(self._convert_numbers(texts))]
        if _are_booleans(set(texts.values())):
            booleans = {cell: bool(parse_boolean_cell(text)) for cell, text in texts.items()}
            return [self._note_unknown_cells(TypedColumn(self._header, "boolean", booleans))]
        if all(map(str.isdecimal, texts.values())):
            for cell, text in texts.items():
                if not self._parse_amount(text):
                    self._add_note(
                        f"stays text: as a number, {format_short_repr(cell)} would lose digits."
                    )
                    return [text_column]
        columns = self._parse_dates_or_numbers(cell_counts) or [text_column]
        if columns[0].kind == "text" and self._has_date_ranges(cell_counts):
            self._add_note("is compared and sorted as date ranges.")
            if columns[-1].kind != "date":  # this column marks the first one as dates
                columns.append(TypedColumn(f"{self._header} (as date)", "date", {}))
        return columns

    def _parse_dates_or_numbers(self, cell_counts: Counter[str]) -> list[TypedColumn]:
        """Return the columns for cells that are mostly dates or numbers, or else none."""
        if not (value_type := self._infer_value_type(cell_counts)):
            return []
        texts = self._known_texts
        invalid_cells = [cell for cell, text in texts.items() if not value_type.parse_text(text)]
        if invalid_cells:
            return self._parse_mixed_column(value_type, invalid_cells)
        column = value_type.convert_texts(texts)
        return [self._note_unknown_cells(column)] if column else []

    def _has_date_ranges(self, cell_counts: Counter[str]) -> bool:
        """Return whether most known cells are dates or ranges, and some of those are no numbers."""
        if is_amount_header(self._header):
            return False
        max_other_count = sum(cell_counts[cell] for cell in self._known_texts) / 2
        other_count = 0
        has_range = False
        for cell, text in self._known_texts.items():
            if _DATE_RANGE_MARK.search(text) and parse_date_range(text):
                has_range = has_range or not self._parse_amount(text)
            else:
                other_count += cell_counts[cell]
                if other_count > max_other_count:
                    return False
        return has_range

    def _are_plain_integers(self) -> bool:
        """Return whether all known cells are unsigned 64-bit integers without leading zeros."""
        texts = self._known_texts.values()
        # pandas writes the integer 3 as 3.0 if its column has a blank.
        suffix = ".0" if all(text.endswith(".0") for text in texts) else ""
        stripped_texts = (text.removesuffix(suffix) for text in texts)
        return all(text.isdecimal() and self._parse_amount(text) for text in stripped_texts)

    def _parse_mixed_column(
        self, value_type: _ValueType, invalid_cells: list[str]
    ) -> list[TypedColumn]:
        """Return the column as text, followed if possible by a column of its `value_type` values.

        For the second, `invalid_cells` are parsed again without approximation marks, such as
        "circa". Both columns are reported in `notes`.
        """
        texts = self._known_texts
        self._add_note(
            f"stays text: {len(invalid_cells):,} of its values, "
            f"first on line {self._lines_by_cell[invalid_cells[0]]}, "
            f"are not {value_type.name}s: {format_name_list(invalid_cells, 3)}."
        )
        original_texts = {cell: self._texts_by_cell[cell] for cell in texts}
        text_column = self._note_unknown_cells(TypedColumn(self._header, "text", original_texts))
        stripped_texts = {cell: _APPROXIMATION_MARK.sub("", texts[cell]) for cell in invalid_cells}
        try:
            column = value_type.convert_texts(_omit_year_ranges(texts | stripped_texts))
        except InputError as error:  # the text column is still valid, so this is only a note
            self.notes.append(str(error))
            return [text_column]
        if not column:
            return [text_column]
        header = f"{self._header} (as {value_type.name})"
        self.notes.append(
            f"Added {format_short_repr(header)}, "
            f"with the values that are {value_type.name}s or nearly so."
        )
        return [text_column, column._replace(header=header)]

    def find_decimal_marks(self) -> set[str]:
        """Return the decimal marks, "point" or "comma", of the cells that are valid with only one.

        The result is empty unless all known cells are numbers, and not dates or identifiers.
        """
        if self._has_date_header or is_code_header(self._header) or self._has_accession_numbers():
            return set()
        amounts = _parse_valid_cells(self._known_texts, self._parse_amount)
        if len(amounts) < len(self._known_texts) or all(
            map(self._parse_date, self._known_texts.values())
        ):
            return set()
        return {
            "point" if amount.decimal_comma_value is None else "comma"
            for amount in amounts.values()
            if None in amount.candidate_values
        }

    def _infer_value_type(self, cell_counts: Counter[str]) -> _ValueType | None:
        """Return the date or number type, or None if most known cells are neither.

        A bare year is both, so the header breaks a tie.
        """
        date_count = number_count = other_count = 0
        max_other_count = sum(cell_counts[cell] for cell in self._known_texts) / 2
        for cell, text in self._known_texts.items():
            is_date = is_number = False
            if len(text) <= 60 and re.search(r"\d", text):
                if not (text[0].isdecimal() and text[-1].isdecimal()):
                    text = _APPROXIMATION_MARK.sub("", text)
                is_date = bool(self._parse_date(text))
                is_number = bool(self._parse_amount(text))
            if is_date:
                date_count += cell_counts[cell]
            if is_number:
                number_count += cell_counts[cell]
            if not is_date and not is_number:
                other_count += cell_counts[cell]
            if other_count > max_other_count:
                if self._has_date_header:
                    self._add_note(
                        "stays text: most of it is not single dates, "
                        f"such as {format_short_repr(cell)}."
                    )
                return None
        if date_count > number_count or (self._has_date_header and date_count == number_count):
            return _ValueType("date", self._parse_date, self._convert_dates)
        return _ValueType("number", self._parse_amount, self._convert_amounts)

    def _has_accession_numbers(self) -> bool:
        """Return whether all known cells are like 1987.10, and add a note if so.

        Such cells must stay text, because 1987.10 as a number equals 1987.1.
        """
        texts = self._known_texts.values()
        if is_amount_header(self._header) or self._has_date_header:
            return False
        if not all(map(_ACCESSION_NUMBER.fullmatch, texts)):
            return False
        self._add_note(
            f"stays text: {format_short_repr(next(iter(texts)))} looks like an accession number."
        )
        return True

    def _convert_dates(self, texts: dict[str, str]) -> TypedColumn | None:
        """Return the date column of `texts`, which are keyed by cell, omitting invalid dates.

        A two-digit year raises InputError if the cell is clearly a date, and else gives None. The
        times are dropped if all are midnight.
        """
        dates = _parse_valid_cells(texts, self._parse_date)
        for cell, date in dates.items():
            if date.has_two_digit_year:
                problem = (
                    "has a year of two digits. Save the table with years of four, such as 1887."
                )
                if self._has_date_header or "/" in cell or re.search("[a-z].*-", texts[cell]):
                    raise self._make_cell_error(cell, problem)
                self._add_note(f"stays text: {format_short_repr(cell)} {problem}")
                return None
        candidates = {cell: (date.dmy, date.mdy) for cell, date in dates.items()}
        values = self._resolve_format(candidates, self._date_option)
        # Spreadsheets pad dates with a time of midnight.
        if all(str(value)[10:] in ("", "T00:00:00") for value in values.values()):
            values = {cell: str(value)[:10] for cell, value in values.items()}
        truncated_cells = (cell for cell, date in dates.items() if date.is_time_truncated)
        if truncated_cell := next(truncated_cells, None):
            self._add_note(
                "keeps local times, to the second and with no zone, "
                f"as in {format_short_repr(truncated_cell)}."
            )
        return TypedColumn(self._header, "date", values)

    def _convert_amounts(self, texts: dict[str, str]) -> TypedColumn | None:
        """Return the numeric column of `texts` without their unit, or None if they mix units.

        A dropped unit, or mixed units, are reported in `notes`.
        """
        amounts = _parse_valid_cells(texts, self._parse_amount)
        units = {amount.unit for amount in amounts.values()}
        if {"%", ""} <= units:
            units.add("no sign")  # 0.5 beside 50%
        units.discard("")
        if len(units) > 1:
            self._add_note(f"stays text: it mixes {format_name_list(sorted(units))}.")
            return None
        if units:
            self._add_note(f"is read without its {format_name_list(units)}.")
        column = self._convert_numbers(texts)
        if self._has_date_header and any(re.match(r"\d{5}", text) for text in texts.values()):
            self._add_note(
                "is read as numbers. If a spreadsheet counts days so, format it as dates."
            )
        return column

    def _convert_numbers(self, texts: dict[str, str]) -> TypedColumn:
        """Return an integer column if all numbers in `texts` are integers, else a float column."""
        candidates = {
            cell: amount.candidate_values
            for cell, amount in _parse_valid_cells(texts, self._parse_amount).items()
        }
        values = self._resolve_format(candidates, self._decimal_option)
        if all(isinstance(value, int) for value in values.values()):
            return TypedColumn(self._header, "integer", values)
        return TypedColumn(
            self._header, "number", {cell: float(value) for cell, value in values.items()}
        )

    def _resolve_format(
        self, candidates: _CandidateValues, option: FormatOption
    ) -> dict[str, CatalogueCellValue]:
        """Return one of each cell's two `candidates`, which correspond to `option.formats`.

        An ambiguous cell takes the selected format, else the one that the unambiguous cells have,
        else the one that `option` infers. Raises InputError if that gives no single format, or
        the unambiguous cells contradict the selection.
        """
        # By format index: a cell that is valid only in that format.
        evidence = {1 - pair.index(None): cell for cell, pair in candidates.items() if None in pair}
        ambiguous_cells = (
            cell for cell, pair in candidates.items() if pair[0] != pair[1] and None not in pair
        )
        ambiguous_cell = next(ambiguous_cells, None)
        format_indices = list(evidence)
        if option.selected_format and ambiguous_cell:
            format_indices = [option.formats.index(option.selected_format)]
            if len(evidence) == 1 and format_indices != list(evidence):
                raise self._make_cell_error(
                    next(iter(evidence.values())),
                    f"does not fit `{option.name}={option.selected_format!r}`. "
                    "Correct it, or the option.",
                )
        if ambiguous_cell and not format_indices and (inferred_format := option.infer_format()):
            format_indices = [option.formats.index(inferred_format)]
            self._add_note(
                f"is read with `{option.name}={inferred_format!r}`, as other columns are written."
            )
        if ambiguous_cell and len(format_indices) != 1:
            first, second = candidates[ambiguous_cell]
            choices = " or ".join(f"`{option.name}={name!r}`" for name in option.formats)
            raise self._make_cell_error(
                ambiguous_cell, f"could be {first} or {second}. Give {choices}."
            )
        if len(evidence) > 1:
            self._add_note(
                f"mixes spellings, each read as it must be: {format_name_list(evidence.values())}."
            )
        format_index = format_indices[0] if format_indices else 0
        values = {}
        for cell, pair in candidates.items():
            value = pair[format_index]
            if value is None:
                value = pair[1 - format_index]
            if value is not None:
                values[cell] = value
        return values

    def _note_unknown_cells(self, column: TypedColumn) -> TypedColumn:
        """Add a note that lists placeholder cells, such as "unknown", and return `column`."""
        if unknown_cells := [cell for cell in self._texts_by_cell if cell not in self._known_texts]:
            self._add_note(f"is taken as blank where it has {format_name_list(unknown_cells)}.")
        return column

    def _add_note(self, predicate: str) -> None:
        """Append a sentence to `notes` that has this column as its subject."""
        self.notes.append(f"The column {format_short_repr(self._header)} {predicate}")

    def _make_cell_error(self, cell: str, problem: str) -> InputError:
        location = f"{format_short_repr(cell)} under {format_short_repr(self._header)}"
        return make_line_error(self._path, self._lines_by_cell[cell], f"{location} {problem}")


def _is_known_value(text: str) -> bool:
    """Return whether the normalized `text` is not a placeholder such as "unknown" or "[n.d.]"."""
    return text not in _UNKNOWN_VALUES and text.strip("[]().") not in _UNKNOWN_VALUES


def _omit_year_ranges(texts: dict[str, str]) -> dict[str, str]:
    """Return `texts` without those like 1905-10, if the column shows that they are not months.

    It does so by having a text like 1890-95, and none like 1887-06.
    """
    pairs = {cell: match for cell, text in texts.items() if (match := _YEAR_PAIR.fullmatch(text))}
    years = [(int(match[2]), int(match[3])) for match in pairs.values()]
    has_range = any(last > max(first, 12) for first, last in years)
    has_month = any(last <= min(first, 12) for first, last in years)
    if has_month or not has_range:
        return texts
    return {cell: text for cell, text in texts.items() if cell not in pairs}


def _are_booleans(texts: set[str]) -> bool:
    """Return whether a column's distinct `texts` are all booleans, such as "yes", "n" and "1".

    It is False if none is alphabetic, if one is "-1", and for the letters {"n"} and {"x", "y"}.
    """
    if len(texts) > 12 or any(parse_boolean_cell(text) is None or text == "-1" for text in texts):
        return False
    return any(map(str.isalpha, texts)) and texts not in ({"n"}, {"x", "y"})


def _parse_valid_cells(
    texts: dict[str, str], parse_text: Callable[[str], _Parsed | None]
) -> dict[str, _Parsed]:
    """Return `parse_text` of each of `texts`, keyed by cell, omitting those that it rejects."""
    return {cell: value for cell, text in texts.items() if (value := parse_text(text))}
