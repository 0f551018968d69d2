"""Reading a labelled data set in any known layout."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from semblant.errors import InputError
from semblant.exchange.datasets import (
    captions,
    class_directories,
    coco,
    iapr,
    mirflickr,
    saiapr,
    table_labels,
    voc,
    yolo,
)
from semblant.exchange.datasets.builder import DatasetBuilder
from semblant.exchange.datasets.types import Dataset
from semblant.exchange.parsing import format_detection
from semblant.exchange.parsing.file_tree import FileTree, is_picture_name
from semblant.exchange.parsing.text import (
    format_name_list,
    format_short_repr,
    guard_bulk_read,
    read_file_head,
    resolve_encoding,
)


class _Layout(NamedTuple):
    """The functions that detect and read one data set layout."""

    find_sources: Callable[[FileTree], list[Path]]  # returns the readable files or directories
    read_source: Callable[[Path, DatasetBuilder], Dataset]


# The most specific first, because a directory may match several layouts.
_LAYOUTS = {
    "saiapr": _Layout(saiapr.find_saiapr_sources, saiapr.read_saiapr_dataset),
    "iapr": _Layout(iapr.find_iapr_sources, iapr.read_iapr_dataset),
    "mirflickr": _Layout(mirflickr.find_mirflickr_sources, mirflickr.read_mirflickr_dataset),
    "coco": _Layout(coco.find_coco_sources, coco.read_coco_dataset),
    "voc": _Layout(voc.find_voc_sources, voc.read_voc_dataset),
    "yolo": _Layout(yolo.find_yolo_sources, yolo.read_yolo_dataset),
    "csv": _Layout(table_labels.find_table_sources, table_labels.read_table_dataset),
    "captions": _Layout(captions.find_caption_sources, captions.read_caption_dataset),
    "folders": _Layout(
        class_directories.find_class_directory_sources,
        class_directories.read_class_directory_dataset,
    ),
}
DATASET_LAYOUTS = tuple(_LAYOUTS)
_TABLE_LAYOUTS = ("csv", "captions")

# Words in a label file's path, in order of priority. Test sets often have no labels.
_AVOIDED_WORDS = ("submission|lemma|image_info|panoptic", "keypoints|stuff", "caption")
_PREFERRED_WORDS = (
    "val|valid|validation",
    "train|training",
    "instances|labels?|annotations?|token",
)


def read_dataset(
    path: Path,
    *,
    layout: str | None = None,
    pictures: Path | None = None,
    column: str | None = None,
    files: Sequence[Path] | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read the data set at `path`, a label file or a directory.

    `layout` is one of `DATASET_LAYOUTS`, and is detected from the content by default. `pictures` is
    the directory of the pictures, if they are not near the labels. `column` names the label column
    of a table. With `files`, a library's pictures, names are matched against those instead of the
    file system. `encoding` applies to tables and caption lists; the other layouts ignore it. Raises
    InputError for invalid options or labels, or if no labelled picture is found.
    """
    if layout and layout not in DATASET_LAYOUTS:
        raise InputError(
            f"There is no layout {format_short_repr(layout)}. "
            f"Choose from {', '.join(DATASET_LAYOUTS)}."
        )
    path = Path(os.path.abspath(path))
    pictures = Path(os.path.abspath(pictures)) if pictures and files is None else None
    with guard_bulk_read(path):
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} does not exist. Name a label file or a data set.")
        if pictures and not pictures.is_dir():
            raise InputError(
                f"{pictures} is not a directory. Set `pictures=` to the pictures' directory."
            )
        builder = DatasetBuilder(path, pictures, column, files, resolve_encoding(encoding))
        if path.is_dir():
            layout, path = _select_source(builder, layout)
        layout = layout or _detect_file_layout(path)
        if column and layout not in _TABLE_LAYOUTS:
            raise InputError(f"The {layout} layout of {path} has no columns. Leave out `column=`.")
        return _LAYOUTS[layout].read_source(path, builder)


def _detect_file_layout(file: Path) -> str:
    """Return the layout of the label `file`, from its name and first bytes.

    The default is "csv". Raises InputError for a picture, an archive or a workbook.
    """
    head = read_file_head(file)
    name = file.name.lower()
    if is_picture_name(name) or format_detection.has_archive_signature(head):
        raise InputError(
            f"{file} is not a label file. Name a data set's directory or its labels; "
            "unpack an archive, and save a workbook as CSV."
        )
    if head.startswith(b"<") or name.endswith(".xml"):
        return "voc"
    if name.endswith(yolo.YOLO_CONFIG_SUFFIXES + yolo.YOLO_CLASS_LIST_SUFFIXES):
        return "yolo"
    if head.startswith(b"{") or name.endswith(".json"):
        return "coco"
    if name == "wlist.txt":
        return "saiapr"
    if yolo.has_yolo_rows(head):
        return "yolo"
    return "captions" if format_detection.has_numbered_captions(head) else "csv"


def _select_source(builder: DatasetBuilder, layout: str | None) -> tuple[str, Path]:
    """Return the layout and the file or directory to read in `builder.tree`.

    `layout` restricts the search. Alternatives are reported in `builder.notes`. Raises InputError
    if there is no source, or the best two tie.
    """
    tree = builder.tree
    os.scandir(tree.root).close()  # the walk would silently skip an unreadable root
    candidate_layouts = (layout,) if layout else DATASET_LAYOUTS
    sources_by_layout = {}
    for name in candidate_layouts:
        if sources := _LAYOUTS[name].find_sources(tree):
            sources_by_layout[name] = sources
    if not sources_by_layout and "yolo" in candidate_layouts and yolo.has_yolo_label_files(tree):
        return "yolo", tree.root
    if not sources_by_layout:
        raise InputError(
            f"Found no labels in {tree.root}, looking for: {', '.join(candidate_layouts)}. "
            "Name the label file itself, or put the pictures in two or more directories, "
            "one for each class."
        )
    table_layouts = [
        name for name in sources_by_layout if builder.column and name in _TABLE_LAYOUTS
    ]
    layout = (table_layouts or list(sources_by_layout))[0]
    relative_paths = {
        source: os.path.relpath(source, tree.root) for source in sources_by_layout.pop(layout)
    }
    scores = {source: _score_source_path(path) for source, path in relative_paths.items()}
    best_source, *other_sources = sorted(scores, key=scores.__getitem__, reverse=True)
    if other_sources and scores[best_source] == scores[other_sources[0]]:
        raise InputError(
            f"{tree.root} holds several sets of labels: "
            f"{format_name_list(relative_paths.values())}. Name one."
        )
    if other_sources:
        alternatives = format_name_list(relative_paths[source] for source in other_sources)
        builder.notes.append(
            f"Read {format_short_repr(relative_paths[best_source])}. "
            f"To read another, name it: {alternatives}."
        )
    if layout not in _TABLE_LAYOUTS:
        sources_by_layout.pop("folders", None)  # mask and split directories are not classes
    if sources_by_layout:
        other_layouts = ", ".join(sources_by_layout)
        builder.notes.append(f"Read as {layout}. `layout=` could also be: {other_layouts}.")
    return layout, best_source


def _score_source_path(relative_path: str) -> tuple[int, ...]:
    """Return a sort key that is higher for the source that should be read by default.

    In order: no `_AVOIDED_WORDS` in the path, each of `_PREFERRED_WORDS`, and fewer directories.
    """
    relative_path = relative_path.lower()
    lacks_avoided = (not re.search(words, relative_path) for words in _AVOIDED_WORDS)
    has_preferred = (
        bool(re.search(f"(?<![a-z])({words})(?![a-z])", relative_path))
        for words in _PREFERRED_WORDS
    )
    return *lacks_avoided, *has_preferred, -relative_path.count(os.sep)
