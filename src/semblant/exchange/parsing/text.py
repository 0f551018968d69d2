"""Reading of text files, normalization of names, and formatting of values for messages."""

import gc
import math
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from semblant.errors import InputError
from semblant.media.walk import describe_os_error

DEFAULT_ENCODING = "UTF-8"

_HEAD_BYTES = 1 << 16
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\0\xad\u200b\ufeff"))


@contextmanager
def guard_bulk_read(path: Path) -> Iterator[None]:
    """Disable the garbage collector, and translate an OSError into an InputError about `path`.

    A reader allocates millions of acyclic objects, so collection would take most of its time.
    """
    was_gc_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or path}: {describe_os_error(error)}."
        ) from error
    finally:
        if was_gc_enabled:
            gc.enable()


def resolve_encoding(encoding: str | None) -> str:
    """Return `encoding`, or UTF-8 for None. Raises InputError if it is not a text encoding."""
    if encoding is None:
        return DEFAULT_ENCODING
    try:
        "".encode(encoding)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"`encoding=` {format_short_repr(encoding)} is not a text encoding. "
            "Give a Python codec name, such as cp1252, shift_jis or utf-16."
        ) from error
    return encoding


def read_text_file(path: Path, encoding: str | None = None) -> str:
    """Return the text of `path`. Raises InputError, with the line number, if decoding fails.

    `encoding` is None for a format that must be UTF-8. In UTF-8, a byte-order mark is removed.
    """
    codec = "utf-8-sig" if encoding in (None, DEFAULT_ENCODING) else str(encoding)
    remedy = "Save the file as UTF-8"
    if encoding:
        remedy += ", or give its `encoding=`, such as cp1252 or utf-16"
    try:
        return path.read_text(encoding=codec)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(codec, "replace").count("\n") + 1
        byte = f"the byte 0x{error.object[error.start]:02X}"
        raise make_line_error(
            path, line, f"{byte} is not {encoding or DEFAULT_ENCODING}. {remedy}."
        ) from error
    except UnicodeError as error:  # such as utf-16 without a byte-order mark
        raise InputError(f"{path} is not {encoding}: {error}. {remedy}.") from error


def read_numbered_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Yield the 1-based number and the stripped text of each non-blank line of `path`."""
    for line, text in enumerate(read_text_file(path, encoding).split("\n"), 1):
        if text := text.strip(" \t\ufeff\xa0\x1a").strip():
            yield line, text


def read_file_head(path: Path) -> bytes:
    """Return the first 64 KiB of `path`, for layout detection.

    A byte-order mark and leading whitespace are removed, and each CR becomes LF.
    """
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    return head.removeprefix(b"\xef\xbb\xbf").lstrip().replace(b"\r", b"\n")


def make_line_error(path: Path, line: int, problem: str) -> InputError:
    return InputError(f"{path}, line {line}: {problem}")


def parse_label_number(text: str, path: Path, line: int) -> float:
    """Return `text` as a finite number, or raise an InputError that cites `path` and `line`.

    A comma is a decimal mark, because no program groups the digits of a coordinate.
    """
    try:
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise make_line_error(
        path, line, f"{format_short_repr(text)} is not a number. Write one such as 12 or 0.5."
    )


def normalize_name(name: str) -> str:
    """Return `name` in lower case and NFKC, with single spaces and no invisible characters."""
    if not name.isascii() or "\0" in name:
        name = unicodedata.normalize("NFKC", name.translate(_INVISIBLE_CHARACTERS))
        # Some letters compose with their accent only in lower case.
        name = unicodedata.normalize("NFKC", name.lower())
    return " ".join(name.lower().split())


def format_short_repr(value: object) -> str:
    """Return `repr(value)`, which escapes control characters, truncated to 80 characters."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def format_name_list(names: Iterable[object], max_count: int = 8) -> str:
    """Return up to `max_count` of `names`, quoted and comma-separated, then "..." for the rest."""
    items = [format_short_repr(str(name)) for name in islice(names, max_count + 1)]
    if len(items) > max_count:
        items[-1] = "..."
    return ", ".join(items)
