"""Reader of SAIAPR TC-12 (ImageCLEF): numbered directories of pictures, masks and labels."""

import os
from pathlib import Path

from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.outlines import MatlabMask
from semblant.exchange.datasets.types import Dataset, DatasetCategory, ObjectAnnotation
from semblant.exchange.parsing.file_tree import FileTree
from semblant.exchange.parsing.text import (
    format_short_repr,
    make_line_error,
    parse_label_number,
    read_numbered_lines,
)

_CLASS_LIST_NAME = "wlist.txt"
_REGION_TABLE_NAMES = ("features.txt", "labels.txt")  # the last has priority


def find_saiapr_sources(tree: FileTree) -> list[Path]:
    """Return the root of `tree` if it has a region table such as 00/labels.txt."""
    return [tree.root] if _find_region_tables(tree) else []


def read_saiapr_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read the region tables in `builder.tree`, or only `source` if it is one.

    Any other file `source` is the class list. A region without a mask file becomes a label of its
    picture.
    """
    root = builder.tree.root
    is_table = _is_region_table(source)
    if not (tables := [source] if is_table else _find_region_tables(builder.tree)):
        raise InputError(f"Found no table like 00/labels.txt in {root}. Name SAIAPR's directory.")
    class_list = _find_class_list(builder.tree) if is_table or source.is_dir() else source
    class_names = _read_class_names(class_list)
    mask_paths = {os.fspath(path) for path in builder.tree.find_by_suffix(".mat")}
    entries: dict[str, DatasetEntry] = {}
    for table in tables:
        for line, text in read_numbered_lines(table):
            cells = text.split()
            if len(cells) < 3:
                problem = "is not the numbers of a picture, a region and a label. Correct it."
                raise make_line_error(table, line, f"{format_short_repr(text)} {problem}")
            picture_id = int(parse_label_number(cells[0], table, line))
            region_id = int(parse_label_number(cells[1], table, line))
            class_id = int(parse_label_number(cells[-1], table, line))
            if class_id not in class_names:
                raise make_line_error(
                    table, line, f"the label {class_id} is not in {class_list.name}. Add it there."
                )
            name = f"{table.parent.name}/images/{picture_id}.jpg"
            entry = entries.setdefault(name, DatasetEntry(name, id=picture_id, frame=(1, 1)))
            label = builder.normalize_label(class_names[class_id])
            annotation_id = f"{picture_id}_{region_id}"
            mask_path = table.parent / "segmentation_masks" / f"{annotation_id}.mat"
            if os.fspath(mask_path) in mask_paths:
                outline = MatlabMask(mask_path)
                entry.annotations.append(
                    ObjectAnnotation(label, None, annotation_id, outline, class_id=class_id)
                )
            else:
                entry.labels.append(label)
    if unmasked_count := sum(len(entry.labels) for entry in entries.values()):
        builder.notes.append(f"Regions with a label but no mask file: {unmasked_count:,}.")
    for class_id, class_name in class_names.items():
        builder.classes[class_id] = DatasetCategory(class_id, class_name)
    return builder.build_dataset("saiapr", entries.values(), builder.resolve_names(entries, root))


def _find_region_tables(tree: FileTree) -> list[Path]:
    """Return the labels.txt, or else the features.txt, of each two-digit directory in `tree`.

    Some distributions have only features.txt, whose rows start and end like those of labels.txt.
    """
    files = [path for name in _REGION_TABLE_NAMES for path in tree.find_by_suffix(os.sep + name)]
    tables_by_directory = {path.parent: path for path in files if _is_region_table(path)}
    return sorted(tables_by_directory.values())


def _is_region_table(path: Path) -> bool:
    """Return whether `path` is named and located like 00/labels.txt."""
    directory = path.parent
    return (
        path.name.lower() in _REGION_TABLE_NAMES
        and len(directory.name) == 2
        and directory.name.isdecimal()
        and any((directory / name).is_dir() for name in ("images", "segmentation_masks"))
    )


def _find_class_list(tree: FileTree) -> Path:
    """Return the path of wlist.txt, in `tree` or up to two levels above it.

    Raises InputError if there is none.
    """
    root = tree.root
    parent_paths = [directory / _CLASS_LIST_NAME for directory in root.parents[:2]]
    parent_lists = [path for path in parent_paths if path.is_file()]
    class_lists = tree.find_by_suffix(os.sep + _CLASS_LIST_NAME) or parent_lists
    if not class_lists:
        raise InputError(
            f"Found no {_CLASS_LIST_NAME}, which names the labels. Copy it into {root}."
        )
    return class_lists[0]


def _read_class_names(class_list: Path) -> dict[int, str]:
    """Return the names in the file `class_list` by class id.

    A line that does not start with an id has its 1-based position as its id.
    """
    class_names = {}
    for position, (line, text) in enumerate(read_numbered_lines(class_list), 1):
        first_word, *remainder = text.split(maxsplit=1)
        if first_word.isdecimal():
            class_id = int(parse_label_number(first_word, class_list, line))
            class_names[class_id] = remainder[0] if remainder else first_word
        else:
            class_names[position] = text
    return class_names
