"""Read the dates that a library's pictures have."""

import numpy as np

from semblant.filters.fields import PICTURE_FIELDS
from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.session.stored_columns import read_periods

_MAX_YEAR_COUNT = 100  # each lengthens the condition of a date without a year


def _merge_years(year_lists: list[list[int]]) -> list[int]:
    return sorted(set().union(*year_lists))[-_MAX_YEAR_COUNT:]


@declare_library_fact(_merge_years)
def list_years_taken(session: ReadSession) -> list[int]:
    """Return the distinct years in which the pictures were taken, in ascending order.

    Of more than `_MAX_YEAR_COUNT` years, only the latest are returned.
    """
    return session.get_cached(_read_years)


def _read_years(session: ReadSession) -> list[int]:
    (field,) = (field for field in PICTURE_FIELDS if field.name == "taken")
    year_texts = read_periods(session.pictures, field).astype("S4")
    distinct_texts = np.unique(year_texts.view(np.uint32)).view("S4")  # integers sort faster
    years = (int(text) for text in distinct_texts if text)
    return sorted(year for year in years if 1 < year < 9999)[-_MAX_YEAR_COUNT:]
