"""Classification of a table's columns by their headers."""

import re

from semblant.common.field_names import normalize_field_name
from semblant.exchange.parsing.text import normalize_name

FILE_NAME_HEADERS = (
    "filepath imagepath imgpath path filename file imagefile imagefilename imagename imgname "
    "image img picture photo fname imageid imgid photoid name id"
).split()

_NUMBER_WORD = "(id|no|nr|num|number|nummer|code)"
# In order of preference: a museum cites its accession number, not its database's row id.
_ID_HEADER_PATTERNS = (
    f"(accession|acc|inventory|inventar|inv){_NUMBER_WORD}?|object(no|nr|num|number)",
    "(dc|dcterms)?identifier",
    f"id|(object|objekt|item|record|catalog|catalogue|cat|reference|ref){_NUMBER_WORD}",
    "(image|img|photo|picture)(id|no|number)|shelfmark|callnumber",
)
_CODE_HEADER = re.compile(f"(^|_)({_NUMBER_WORD}|ref|reference|version|zip|postcode|isbn|phone)$")
_AMOUNT_HEADER = re.compile(r"price|value|cost|amount|height|width|depth|length|weight|size")


def normalize_header(header: str) -> str:
    """Return `header` in a form in which `File name`, `file_name` and `FILENAME` are equal."""
    return re.sub(r"[\W_]+", "", normalize_name(header))


def get_id_header_rank(header: str) -> int:
    """Return 0 if `header` names no id column, else a rank that is higher for a preferred id."""
    name = normalize_header(header)
    for index, pattern in enumerate(_ID_HEADER_PATTERNS):
        if re.fullmatch(pattern, name):
            return len(_ID_HEADER_PATTERNS) - index
    return 0


def is_file_name_header(header: str) -> bool:
    """Return whether `header` names a column of file names, and not one of ids."""
    return normalize_header(header) in FILE_NAME_HEADERS and not get_id_header_rank(header)


def is_code_header(header: str) -> bool:
    """Return whether `header` names identifiers, such as ids or postcodes, and not quantities."""
    return bool(get_id_header_rank(header) or _CODE_HEADER.search(normalize_field_name(header)))


def is_amount_header(header: str) -> bool:
    """Return whether `header` names a quantity, such as a price or a height."""
    return bool(_AMOUNT_HEADER.search(normalize_field_name(header)))
