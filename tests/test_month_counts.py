"""`count_by_month` agrees with the order of a search by date."""

import os
from datetime import datetime
from itertools import groupby

import pytest
from PIL.ExifTags import Base
from support import open_fake_library, write_solid_picture
from tagged_pictures import write_picture

from semblant import InputError

CAPTURE_DATES = (
    "2021:06:30 23:59:59",
    "2021:07:01 00:00:00",
    "2021:07:31 10:00:00",
    "1969:12:31 23:59:59",
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for index, date in enumerate(CAPTURE_DATES):
        write_picture(directory / f"dated {index}.jpg", {Base.DateTimeOriginal: date})
    for colour, year in (("red", 2015), ("blue", 2016)):
        path = write_solid_picture(directory / f"{colour}.png", colour)
        os.utime(path, (0, datetime(year, 3, 15).timestamp()))
    library = open_fake_library(tmp_path_factory.mktemp("library"))
    library.index(directory, objects=False, text=False)
    return library


def test_an_undated_picture_counts_in_the_month_of_its_file(library):
    counts = [(each.month, each.pictures) for each in library.count_by_month()]

    assert counts == [
        ("2021-07", 2),
        ("2021-06", 1),
        ("2016-03", 1),
        ("2015-03", 1),
        ("1969-12", 1),
    ]


@pytest.mark.parametrize(
    "search",
    [{"where": "taken < 2021-07"}, {"text": "blue"}, {"like": 1}, {"where": "taken = 1900"}],
)
def test_counts_follow_the_hits_of_a_search(library, search):
    hits = library.search(**search, sort="date", limit=None)
    groups = groupby(hit.date[: len("YYYY-MM")] for hit in hits)
    expected = [(month, len(list(group))) for month, group in groups]

    assert [(each.month, each.pictures) for each in library.count_by_month(**search)] == expected


def test_an_invalid_condition_is_an_input_error(library):
    with pytest.raises(InputError, match="no date"):
        library.count_by_month(where="taken = soon")
