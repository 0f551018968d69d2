"""Define what a field is. `filters.fields` declares the fields."""

import math
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from semblant.datatypes.dates import get_first_second

ValueRange = tuple[int | float | str, int | float | str]
"""An inclusive minimum and maximum."""

ITEM_SEPARATOR_PATTERN = " ?[;|] ?"  # in a catalogue's cell; valid in Python and in SPARQL
ITEM_DELIMITER = "; "

_INVISIBLE_DELIMITER = "\u2063"  # no value starts or ends with it
_DATE_PATTERN = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d:\d\d(:\d\d)?)?)?)?", re.ASCII)
_MAX_INTEGER = 2**63 - 1  # the limit of SQLite and of the RDF store


class ValueType(NamedTuple):
    """How conditions compare a field: as a range if there is `parse_range`, or else as text."""

    kind: Literal["integer", "number", "date", "boolean", "text"]
    parse_range: Callable[[str, str], ValueRange] | None = None  # takes an operator and a value
    delimiter: str = _INVISIBLE_DELIMITER  # separates the units of text that `=` compares
    # Takes the value after `=`, and returns the substrings to find instead of one whole unit.
    parse_substrings: Callable[[str], tuple[str, ...]] | None = None
    choices: tuple[str, ...] = ()  # if any, the only valid values
    is_list: bool = False  # the text is items joined by `delimiter`; None is empty, not unknown
    # A date without a time is all of its seconds, and matches only a range that covers them.
    is_period: bool = False

    def decode_value(self, value: Any) -> Any:
        """Convert a stored `value` to the form that users see: a boolean is stored as 0 or 1."""
        return bool(value) if self.kind == "boolean" and value is not None else value

    def normalize_value(self, value: Any) -> Any:
        """Convert a stored `value` to the form that is compared: a date is its first second."""
        if self.kind == "date" and value:
            return get_first_second(value)
        return self.decode_value(value)


class Field(NamedTuple):
    """A named value of a picture, as conditions, SPARQL, RDF and CSV all use it."""

    name: str
    value_type: ValueType
    description: str = ""  # the rdfs:comment of a built-in field
    aliases: tuple[str, ...] = ()
    source: Literal["picture", "file", "analyzer", "catalogue"] = "picture"
    # Computes a picture field from the tables `pictures` and `sidecars`. By default, the value is
    # the stored one of the same name.
    sql_expression: str = ""
    analyzer_name: str = ""
    dublin_core_term: str = ""  # a second RDF property for the value
    is_filterable: bool = True
    is_csv_column: bool = True
    is_sensitive: bool = False  # exported only on request
    rdf_name: str = ""  # the local name of its RDF property, if not `name`
    # The library format that added a built-in field. An older picture's value is pending.
    first_format: int = 6
    varies_by_frame: bool = False  # a picture field that each frame of a video has its own value of
    # Whether the text of a catalogue's column can be date ranges, and lists.
    has_dates: bool = False
    has_items: bool = False
    # For a column such as "date_as_date", the text column whose ranges replace its blanks.
    range_column_name: str = ""
    view: Literal["", "dates", "items"] = ""  # which of those a predicate tests, if any

    @property
    def key(self) -> str:
        """The unique identifier. A catalogue's column can have the `name` of another field."""
        if self.source != "catalogue":
            return self.name
        return f"field:{self.name}#{self.view}" if self.view else f"field:{self.name}"

    @property
    def exact_date_name(self) -> str:
        """The name of the column in which an import stores the single dates of this text column."""
        return f"{self.name}_as_date"

    @property
    def is_file_wide(self) -> bool:
        """Whether all frames of a video share its value."""
        return self.source != "analyzer" and not self.varies_by_frame

    @property
    def is_built_in(self) -> bool:
        return self.source in ("picture", "file")


def has_value_kind(value: object, kind: str) -> bool:
    """Return whether `value` is valid for a field whose `ValueType.kind` is `kind`."""
    if isinstance(value, bool):
        return kind == "boolean"
    if isinstance(value, int):
        return kind in ("integer", "number") and abs(value) <= _MAX_INTEGER
    if isinstance(value, float):
        return kind == "number" and math.isfinite(value)
    if isinstance(value, str):
        return kind == "text" or (kind == "date" and _is_valid_date(value))
    return False


def _is_valid_date(text: str) -> bool:
    """Return whether `text` is an existing ISO 8601 year, month, day, minute or second."""
    try:
        datetime.fromisoformat(get_first_second(text))
    except ValueError:
        return False
    return bool(_DATE_PATTERN.fullmatch(text))
