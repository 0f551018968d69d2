"""Match dates that only a catalogue has: "19th century", "c. 1890", "1650s", "500 BC"."""

import re

from semblant.datatypes.date_ranges import parse_date_range
from semblant.understanding.date_grammar import YEAR_RANGE, DateMatch
from semblant.understanding.readings import quote_value
from semblant.understanding.typed_text import TypedText

_MAX_WORD_COUNT = 9
_EXPLICIT_MARK = re.compile(
    r"(?i)centur|millenni|jahrhundert|\bjh|siècle|siglo|secolo|eeuw|(?<![a-z])(?:b\.?c|a\.?d|ce\b)"
    r"|^(?:c|ca|circa|about|around|um|vers)\W*(?:1\d|20)\d\d\b"
)
# A range does not start or end with these, although `parse_date_range` ignores them in a cell.
_EDGE_PATTERN = re.compile(r"(?i)^(?:from|the|of|in|\w+ed|made|cast)\b|\b(?:from|the|of|in)$")


def match_catalogue_date(text: TypedText, start: int) -> DateMatch | None:
    """Return the longest date at the word `start`, unless `DateGrammar` is to read it."""
    for end in range(min(start + _MAX_WORD_COUNT, len(text)), start, -1):
        phrase = text.get_source(start, end)
        is_explicit = bool(_EXPLICIT_MARK.search(phrase))
        years = [int(year) for year in re.findall(r"(?<!\d)\d{4}(?!\d)", phrase)]
        is_early = bool(years) and 1000 <= years[0] < YEAR_RANGE.start
        if not (is_explicit or is_early) or _EDGE_PATTERN.search(phrase):
            continue
        if not re.search("[,;()]", phrase) and parse_date_range(phrase):
            is_year = phrase.isdecimal()
            condition = f"taken = {phrase if is_year else quote_value(phrase)}"
            return DateMatch(
                condition, end, "year" if is_year else "explicit", min(years, default=0)
            )
    return None
