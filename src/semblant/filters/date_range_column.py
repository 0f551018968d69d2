"""Store and test a catalogue's text column as date ranges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.datatypes.date_ranges import DateRange, parse_iso_date
from semblant.datatypes.dates import get_first_second
from semblant.filters.catalogue_fields import parse_cell_range
from semblant.filters.column import FieldColumn


class DateRangeColumn(FieldColumn):
    """The ranges of `cells`, each with its row of `exact_dates`. A value is the cell's text.

    A cell that is no date is unknown. With `prefer_exact`, an exact date replaces its row's range,
    and counts as its first second, as in any column of single dates.
    """

    def __init__(
        self, cells: Sequence[str | None], exact_dates: Sequence[str | None], *, prefer_exact: bool
    ) -> None:
        rows = list(zip(cells, exact_dates, strict=True))
        indexes = {row: index for index, row in enumerate(dict.fromkeys(rows))}
        texts: list[str | None] = []
        ranges: list[DateRange | None] = []
        for cell, date in indexes:
            if prefer_exact and date:
                ranges.append(parse_iso_date(get_first_second(date)))
                texts.append(date)
            else:
                ranges.append(parse_cell_range(cell, date) if cell else None)
                texts.append(cell if ranges[-1] else None)
        super().__init__(texts, np.fromiter(map(indexes.__getitem__, rows), np.int64))
        bounds = np.array([each for each in ranges if each], np.float64).reshape(-1, 2)
        self._first_seconds, self._last_seconds = bounds.T

    def match_range(self, min_value: Any, max_value: Any) -> tuple[Mask, Mask]:
        """Return the rows within and outside the bounds. A date that overlaps one is in neither."""
        first, last = self._first_seconds, self._last_seconds
        inside_mask = (first >= min_value) & (last <= max_value)
        outside_mask = (last < min_value) | (first > max_value)
        return self._expand_to_rows(inside_mask), self._expand_to_rows(outside_mask)

    def _rank_values(self, value_indexes: Ids) -> Ids:
        """Order by start and then by end. "before 1900" comes just before 1900."""
        first, last = self._first_seconds[value_indexes], self._last_seconds[value_indexes]
        keys = np.stack([np.where(np.isfinite(first), first, last), last], axis=1)
        return np.unique(keys, axis=0, return_inverse=True)[1].ravel()
