"""Declare the columns of catalogues as fields, and find the dates and lists in their text.

A text column is stored as it was written. Its dates and items are derived when it is read, so they
do not depend on the version that imported it.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from semblant.common.field_names import is_date_header
from semblant.datatypes.field import Field
from semblant.filters.value_types import VALUE_TYPES_BY_KIND

if TYPE_CHECKING:
    from semblant.datatypes.date_ranges import DateRange

_PERIOD_NAME = re.compile(r"(^|_)(years?|jahr|année|period|century|era|temporal)(_|$)")
# In these, a semicolon is punctuation.
_PROSE_NAME = re.compile(
    r"(^|_)(title|titel|titre|description|caption|abstract|summary|note|comment|remark|text|"
    r"inscription|provenance|credit|right|copyright|dimension|citation|biography)s?(_|$)"
)
_MAX_CACHED_DATES = 50_000


def iterate_catalogue_fields(kinds_by_name: Mapping[str, str]) -> Iterator[Field]:
    """Yield a field for each column, given the stored types of all columns."""
    for name, kind in kinds_by_name.items():
        field = Field(name, VALUE_TYPES_BY_KIND[kind], source="catalogue")
        if kind == "text":
            has_date_name = is_date_header(name) or bool(_PERIOD_NAME.search(name))
            has_dates = has_date_name or field.exact_date_name in kinds_by_name
            field = field._replace(has_dates=has_dates, has_items=not _PROSE_NAME.search(name))
        elif kind == "date" and kinds_by_name.get(name.removesuffix("_as_date")) == "text":
            field = field._replace(range_column_name=name.removesuffix("_as_date"))
        yield field


@lru_cache(maxsize=_MAX_CACHED_DATES)
def parse_cell_range(cell: str, exact_date: object) -> "DateRange | None":
    """Return the range of `cell`, or None if it is no date.

    `exact_date` is the row's value under `Field.exact_date_name`. It decides cells such as 1/2/1890
    and 1905-10, because the import saw the whole column and the option `dates`.
    """
    from semblant.datatypes.date_cells import parse_date_cell
    from semblant.datatypes.date_ranges import parse_date_range, parse_iso_date

    date = parse_date_cell(cell.lower(), allow_compact=True)
    if date and isinstance(exact_date, str) and exact_date in (date.dmy, date.mdy):
        return parse_iso_date(exact_date)
    return parse_date_range(cell)
