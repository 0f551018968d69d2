"""Reader of caption files: Flickr8k's and Flickr30k's numbered lines, or a table."""

import re
from pathlib import Path

from semblant.exchange.datasets import table_labels
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.types import Dataset
from semblant.exchange.parsing import format_detection
from semblant.exchange.parsing.file_tree import FileTree
from semblant.exchange.parsing.text import (
    format_short_repr,
    make_line_error,
    read_file_head,
    read_numbered_lines,
)

# The lines are not parsed as CSV, because a caption may have an unclosed quote.
_CAPTION_LINE = re.compile(format_detection.NUMBERED_CAPTION_PATTERN + r"\s*(.*)")
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')


def find_caption_sources(tree: FileTree) -> list[Path]:
    """Return the files in `tree` that have numbered captions or a caption column."""
    heads = (
        (path, read_file_head(path))
        for path in tree.find_by_suffix(".txt", ".token", ".csv", ".tsv")
    )
    return [
        path
        for path, head in heads
        if format_detection.has_numbered_captions(head)
        or (format_detection.has_picture_names(head) and format_detection.has_caption_header(head))
    ]


def read_caption_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read the lines such as `name.jpg#0<TAB>A caption` in `source`.

    A file without such lines, or any file if `builder.column` is set, is read as a table. Raises
    InputError for a malformed line, other than a title, a header or a comment.
    """
    if builder.column or not format_detection.has_numbered_captions(read_file_head(source)):
        return table_labels.read_table_dataset(source, builder, captions_only=True)
    entries: dict[str, DatasetEntry] = {}
    for line, text in read_numbered_lines(source, builder.encoding):
        if match := _CAPTION_LINE.match(text + " "):
            separator = "\t" if text.startswith("#", match.end(1)) else "|"
            name = match[1]
            entry = entries.setdefault(name, DatasetEntry(name, declared_name=name))
            entry.captions.append(_extract_caption(match[2], separator))
        elif text.startswith("#") or not text.strip(',;|\t" '):
            continue
        # Before the first entry, a line without a picture's name is a title or the header.
        elif entries or format_detection.has_picture_names(text.encode()):
            problem = "is not like `name.jpg#0<TAB>A caption`. Correct it or remove it."
            raise make_line_error(source, line, f"{format_short_repr(text)} {problem}")
    return builder.build_dataset(
        "captions", entries.values(), builder.resolve_names(entries, source)
    )


def _extract_caption(text: str, separator: str) -> str:
    """Return the first cell of `text`, without the quoting that a spreadsheet adds."""
    quoted = _QUOTED_CELL.match(text)
    if quoted and not text[quoted.end() :].partition(separator)[0].strip():
        return quoted[1].replace('""', '"')
    return text.partition(separator)[0].strip()
