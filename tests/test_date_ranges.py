"""The spellings of dates in catalogues, and the ranges that they denote."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semblant.datatypes.date_ranges import parse_date_range, parse_iso_date

# The spellings of one range, separated by "|"; its first and last date, where "" is open.
RANGES = [
    ("1890|1890?|[1890]|[1890?]|1890 (?)|probably 1890|dated 1890|AD 1890|1890-XX", "1890", "1890"),
    ("1890, printed 1920|1890 (cast 1920)|1890.|1890; reworked 1895", "1890", "1890"),
    ("1890-95|1890\u201395|1890 \u2014 1895|1890/1895|1890-5|1890 to 1895", "1890", "1895"),
    ("between 1890 and 1895|1890 or 1895|[1890..1895]|from 1890 to 1895", "1890", "1895"),
    ("1905-10|1905/10", "1905", "1910"),
    ("1898\u201302|1898-1902", "1898", "1902"),
    ("c. 1890|c.1890|c1890|ca. 1890|Circa 1890|about 1890|um 1890|1890~|~1890", "1885", "1895"),
    ("c. 1890-95|ca. 1890\u20131895|c. 1890 - c. 1895", "1885", "1900"),
    ("1890s|1890's|189X|189-|189-?|1890er|c. 1890s", "1890", "1899"),
    ("1880s-90s|1880s\u20131890s", "1880", "1899"),
    ("early 1890s", "1890", "1892"),
    ("1900s", "1900", "1909"),
    ("19th century|Nineteenth century|19th-century|19th c.|C19|18XX|1800s", "1800", "1899"),
    ("19. Jh.|XIXe siècle|siglo XIX|19de eeuw|19th century AD|19th century?", "1800", "1899"),
    ("early 20th century|beginning of the 20th century|Anfang 20. Jh.", "1900", "1932"),
    ("mid-19th century|mid 19th century", "1833", "1866"),
    ("mid-late 19th century|mid to late 19th century|mid-to-late 1800s", "1833", "1899"),
    ("19th century (late)|19th century, last third", "1867", "1899"),
    ("turn of the 20th century", "1895", "1905"),
    ("after 1850, before 1900", "1851", "1899"),
    ("AH 1100 / AD 1688|dated A.H. 1100/A.D. 1688|1688 (1100 AH)", "1688", "1688"),
    ("1899-00", "1899", "1900"),
    ("second half of the 19th century|2nd half 19th century", "1850", "1899"),
    ("last quarter of the 19th century", "1875", "1899"),
    ("18th-19th century|18th or 19th century|18th/19th centuries", "1700", "1899"),
    ("late 19th\u2013early 20th century|late 19th century - early 20th century", "1867", "1932"),
    ("before 1900|pre-1900|vor 1900|by 1899|../1899|1899 or earlier|not after 1899", "", "1899"),
    ("after 1900|post-1900|1901-|1901/..|1901 or later|not before 1901", "1901", ""),
    ("500 BC|500 B.C.|500 BCE|500BC|500 v. Chr.|-0499", "-0499", "-0499"),
    ("500-450 BC|500 BC - 450 BC|500\u2013450 B.C.E.", "-0499", "-0449"),
    ("c. 500 BC", "-0504", "-0494"),
    ("5th century BC", "-0499", "-0400"),
    ("early 5th century BC", "-0499", "-0467"),
    ("2nd millennium BC", "-1999", "-1000"),
    ("27 BC - AD 14|27 BCE\u201314 CE", "-0026", "0014"),
    ("AD 50-75|50-75 CE", "0050", "0075"),
    ("10,000 BC", "-9999", "-9999"),
    ("Edo period (1615\u20131868)", "1615", "1868"),
    ("1887-06|June 1887|1887-06?|1887-06-XX", "1887-06", "1887-06"),
    ("June-August 1887|summer 1887|1887-22|1887-06/1887-08", "1887-06", "1887-08"),
    ("3-5 June 1887|1887-06-03/1887-06-05", "1887-06-03", "1887-06-05"),
    ("June 3, 1887|3 June 1887|1887-06-03|1887, June 3", "1887-06-03", "1887-06-03"),
]


@pytest.mark.parametrize(("spellings", "first", "last"), RANGES)
def test_spellings_denote_their_range(spellings, first, last):
    expected = (
        parse_iso_date(first).first if first else -math.inf,
        parse_iso_date(last).last if last else math.inf,
    )
    actual = {text: parse_date_range(text) for text in spellings.split("|")}
    assert actual == dict.fromkeys(actual, expected)


def test_other_text_is_no_date():
    texts = "|Paris|n.d.|12|1895-1890|31/02/1900|INV-1890|1890 cm|century|early|-|Feb 30, 1900"
    assert [text for text in texts.split("|") if parse_date_range(text)] == []


WORDS = "c. early late 19th century BC AD 1890 95 0 00 99999 - / .. , ( ) before or s x half 2nd"


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*WORDS.split(), " ", " "]), max_size=9).map("".join))
def test_any_text_gives_an_ordered_range_or_none(text):
    date_range = parse_date_range(text)
    assert date_range is None or date_range.first <= date_range.last
