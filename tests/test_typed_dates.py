"""Dates in the text of a search."""

from datetime import date, timedelta

import pytest
from support import write_object_picture
from typed_queries import index_pictures, join_stems, list_conditions, write_dated_picture

from semblant.datatypes.hits import InterpretedPhrase

DATES_BY_STEM = {
    "a": "1955-03-05",
    "b": "2018-12-25",
    "c": "2019-01-15",
    "d": "2019-07-04",
    "e": "2020-05-03",
    "f": "2021-04-04",
    "g": "2021-07-20",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dates") / "photos"
    for stem, date_taken in DATES_BY_STEM.items():
        write_dated_picture(directory / f"{stem}.png", date_taken)
    write_object_picture(directory / "undated.png")
    write_object_picture(directory / "Scans 1978/scan.png")
    return index_pictures(directory)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("beach 2019", "c d"),
        ("2019 beach", "c d"),
        ("July 2021", "g"),
        ("photos taken in July", "d g"),
        ("dog in may", "e"),
        ("3 May 2020", "e"),
        ("May 3rd, 2020", "e"),
        ("2020-05-03", "e"),
        ("3.5.2020", "e"),
        ("3/5/2020", "e"),
        ("5/3/2020", "e"),
        ("4th of July", "d"),
        ("christmas 2018", "b"),
        ("easter 2021", "f"),
        ("summer of 2019", "d"),
        ("winter 2018/19", "b c"),
        ("the 50s", "a"),
        ("before 2019", "a b"),
        ("after July 2019", "e f g"),
        ("since July 2019", "d e f g"),
        ("2019-2020", "c d e"),
        ("2019-20", "c d e"),
        ("between 2018 and 2019", "b c d"),
        ("December to February 2019", "b c"),
        ("2018 or 2020", "b e"),
        ("dog not in 2019", "a b e f g"),
        ("2018 2020", "b e"),
        ("2020 to 2019", "c d e"),
        ("April and July 2021", "f g"),
        ("January or July 2019", "c d"),
        ("July '21", "g"),
        ("summer '19", "d"),
        ("the fifties", "a"),
        ("early 2019", "c"),
        ("mid-2019", "d"),
        ("end of December", "b"),
        ("early July", "d"),
        ("1-5 July", "d"),
        ("July 10-20, 2021", "g"),
        ("April 4 to 25 July 2021", "f g"),
        ("1978", "scan"),
        ("Juli 2021", "g"),
        ("été 2019", "d"),
        ("3 de mayo de 2020", "e"),
        ("luglio 2021", "g"),
        ("antes de 2018", "a"),
        ("в июле 2021 года", "g"),
        ("2021年7月", "g"),
        ("2019年の夏", "d"),
        ("2019年之前", "a b"),
    ],
)
def test_date_selects_pictures(library, text, expected):
    assert join_stems(library.search(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "may flowers",
        "a 1950s diner",
        "a 2019 calendar",
        "christmas tree",
        "summer",
        "route 2019",
        "late night",
        "black friday",
        "a man in his sixties",
        "shirt with '19'",
    ],
)
def test_word_that_resembles_a_date_stays_a_word(library, text):
    assert library.search(text).interpretation == ()


@pytest.mark.parametrize(("text", "expected"), [("1950s diner", "a"), ("christmas", "b")])
def test_ambiguous_date_ranks_first_and_excludes_nothing(library, text, expected):
    hits = library.search(text)

    assert hits[0].path.stem == expected
    assert len(hits) == len(DATES_BY_STEM) + 2


def test_relative_dates_count_from_today(library):
    today = date.today()

    assert list_conditions(library.search("yesterday")) == [f"taken = {today - timedelta(days=1)}"]
    for text in ("last year", "letztes Jahr", "l'année dernière", "a year ago", "去年"):
        assert list_conditions(library.search(text)) == [f"taken = {today.year - 1}"]
    year = today.year if today.month >= 9 else today.year - 1
    summer = f"taken >= {year}-06 and taken <= {year}-08"
    assert list_conditions(library.search("beach last summer")) == [summer]


@pytest.mark.parametrize("days_ago", [1, 7])
def test_last_weekday_is_the_latest_one_before_today(library, days_ago):
    day = date.today() - timedelta(days=days_ago)

    assert list_conditions(library.search(f"last {day:%A}")) == [f"taken = {day}"]


def test_year_in_the_name_of_a_scan_is_a_date_but_a_camera_counter_is_not(tmp_path):
    for stem in ("Vienna 1988", "IMG_1988", "DSCF1988"):
        write_object_picture(tmp_path / f"photos/{stem}.png")

    assert join_stems(index_pictures(tmp_path / "photos").search("1988")) == "Vienna 1988"


def test_interpretation_gives_the_phrase_its_kind_and_its_condition(library):
    hits = library.search("cat in July 2021")

    assert hits.interpretation == (InterpretedPhrase("July 2021", "date", "taken = 2021-07"),)


def test_date_that_no_picture_has_matches_nothing_with_a_note(library):
    hits = library.search("beach 2005")

    assert len(hits) == 0
    assert any('No picture has the date "2005"' in note for note in hits.notes)


@pytest.mark.parametrize(
    ("text", "options"), [("beach 2019", {"literal": True}), ('"beach 2019"', {}), ('a "2019"', {})]
)
def test_literal_search_and_quotation_marks_read_no_date(library, text, options):
    hits = library.search(text, **options)

    assert hits.interpretation == ()
    assert len(hits) == len(DATES_BY_STEM) + 2


def test_description_keeps_its_year_in_a_library_without_dates(tmp_path):
    write_object_picture(tmp_path / "photos/a.png")

    hits = index_pictures(tmp_path / "photos").search("a brick clock tower built in 1890")

    assert join_stems(hits) == "a"
    assert hits.notes == ('No picture has a date, so "1890" was searched for as words.',)
