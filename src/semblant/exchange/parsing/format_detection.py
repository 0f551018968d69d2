"""Detection of a label file's layout from `head`, the bytes that `read_file_head` returns."""

import re

from semblant.exchange.parsing.file_tree import MEDIA_EXTENSIONS

# Flickr8k's `name.jpg#0<TAB>` and Flickr30k's `name.jpg| 0|`, one line of which lacks a bar.
NUMBERED_CAPTION_PATTERN = (
    r"""[ "]{0,9}([^\t|\n]{1,999}?\.\w{1,4})(?:#\d+"?[ \t]| *\| *\d+ *[| ])"""
)

_NUMBERED_CAPTION_LINE = re.compile(
    b"^" + NUMBERED_CAPTION_PATTERN.encode() + rb"\s?[^\t|\n]*?[^\W\d] \S+ \S", re.M
)
_EXTENSION_PATTERN = rb"\.(%b)(#\d+)?\"? *" % "|".join(sorted(MEDIA_EXTENSIONS)).encode()
_PICTURE_NAME_CELL = re.compile(
    rb"%b[,;\t|]|[,;\t|][^,;\t|\n]{1,300}%b$" % (_EXTENSION_PATTERN, _EXTENSION_PATTERN),
    re.I | re.M,
)
_FILE_HEADER = re.compile(
    rb"(^|[,;\t|])[ \"]{0,9}(file|image|img|id|path|photo|picture)", re.I | re.M
)
_CAPTION_HEADER = re.compile(rb"(^|[,;\t|])[ \"]{0,9}(caption|sentence)", re.I | re.M)
_HEADER_BYTES = 1000


def has_archive_signature(head: bytes) -> bool:
    """Return whether `head` starts a ZIP, gzip or OLE file, which includes workbooks."""
    return head.startswith((b"PK\3\4", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"))


def has_numbered_captions(head: bytes) -> bool:
    """Return whether `head` has a line such as `name.jpg#0<TAB>A caption of several words`."""
    return bool(_NUMBERED_CAPTION_LINE.search(head))


def has_picture_names(head: bytes) -> bool:
    """Return whether `head` has a table cell that ends with a picture extension."""
    return bool(_PICTURE_NAME_CELL.search(head))


def has_file_header(head: bytes) -> bool:
    """Return whether a cell near the start of `head` begins with a word such as `file` or `id`."""
    return bool(_FILE_HEADER.search(head[:_HEADER_BYTES]))


def has_caption_header(head: bytes) -> bool:
    """Return whether a cell near the start of `head` begins with `caption` or `sentence`."""
    return bool(_CAPTION_HEADER.search(head[:_HEADER_BYTES]))
