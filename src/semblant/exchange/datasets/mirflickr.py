"""Reader of MIRFLICKR-25K: pictures im1.jpg, im2.jpg, ..., and a list of numbers per label."""

import os
import re
from collections import Counter
from pathlib import Path

from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.types import Dataset
from semblant.exchange.parsing.file_tree import FileTree
from semblant.exchange.parsing.text import (
    format_short_repr,
    make_line_error,
    read_file_head,
    read_numbered_lines,
)

_PICTURE_NAME = re.compile(r"im\d+\.jpg", re.I)
_NUMBER_LINE = re.compile(rb"\d+[ \t]*([\r\n]|$)")
# A final digit marks the stricter *_r1 lists, and each picture's tags, EXIF and licence.
_LABEL_LIST_NAME = re.compile(r"(?!readme).*\D\.txt", re.I)


def find_mirflickr_sources(tree: FileTree) -> list[Path]:
    """Return the directories of `tree` that have two or more lists of picture numbers.

    The result is empty unless `tree` has a picture such as im1.jpg, or a *_r1.txt list.
    """
    names = map(os.path.basename, tree.pictures)
    if not tree.find_by_suffix("_r1.txt") and not any(map(_PICTURE_NAME.fullmatch, names)):
        return []
    list_counts = Counter(
        path.parent for path in _find_label_lists(tree) if _NUMBER_LINE.match(read_file_head(path))
    )
    return [directory for directory, count in list_counts.items() if count > 1]


def read_mirflickr_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read the lists in the directory `source`. Each file's stem is its pictures' label.

    Unlisted pictures in the same directories are included, without labels.
    """
    if not source.is_dir():
        raise InputError(f"{source} is a file. Name the directory of MIRFLICKR's annotations.")
    entries: dict[str, DatasetEntry] = {}
    for file in _find_label_lists(builder.tree):
        if file.parent != source:
            continue
        for line, text in read_numbered_lines(file):
            if not text.isdecimal():
                problem = "is not a picture's number. Correct it, or move the file elsewhere."
                raise make_line_error(file, line, f"{format_short_repr(text)} {problem}")
            name = f"im{text.lstrip('0')}.jpg"
            entry = entries.setdefault(name, DatasetEntry(name))
            entry.labels.append(builder.normalize_label(file.stem))
    if builder.tree.find_by_suffix("_r1.txt"):
        builder.notes.append("Ignored the stricter *_r1.txt lists, as is customary.")
    paths_by_name = builder.resolve_names(entries, source)
    unlabelled_entries = builder.add_unlabelled_siblings(paths_by_name)
    return builder.build_dataset(
        "mirflickr", [*entries.values(), *unlabelled_entries], paths_by_name
    )


def _find_label_lists(tree: FileTree) -> list[Path]:
    """Return the .txt files of `tree`, except READMEs and those whose stem ends with a digit."""
    return [Path(path) for path in tree.files if _LABEL_LIST_NAME.fullmatch(os.path.basename(path))]
