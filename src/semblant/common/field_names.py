"""Convert a catalogue's column headers to the field names that queries use."""

import re
import unicodedata
from functools import lru_cache

_DATE_NAME_PATTERN = (
    r"(^|_)dat(e|ing|ier)|(?<!candi)(?<!man)date(_|$)|datum|"
    r"(^|_)(created|made|taken|acquired|modified|born|died|day|when)(_|$)"
)


@lru_cache(1024)  # each condition looks up the aliases of all fields
def normalize_field_name(header: str) -> str:
    """Return the words of `header` in lower case, joined by _: `Height (cm)` gives height_cm.

    The result is empty if `header` has no word.
    """
    characters = []
    for character in unicodedata.normalize("NFKC", header).lower():
        category = unicodedata.category(character)
        if category[0] in "LMN":  # marks (M) are the vowels of many scripts
            characters.append(character)
        elif category != "Cf":  # format characters are invisible, and do not separate words
            characters.append(" ")
    return "_".join("".join(characters).split())


def is_date_header(header: str) -> bool:
    return bool(re.search(_DATE_NAME_PATTERN, normalize_field_name(header)))
