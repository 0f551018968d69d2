"""Reader of IAPR TC-12: a description of each picture, and keywords that are distributed apart."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from semblant.common.arrays import Mask
from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.types import Dataset
from semblant.exchange.parsing.file_tree import FileTree
from semblant.exchange.parsing.text import read_numbered_lines

_DESCRIPTION_DIRECTORY_NAME = "annotations_complete_eng"
# The files look like XML, but declare no encoding and do not escape their text.
_DESCRIPTION_ELEMENT = re.compile(r"<DESCRIPTION>(.*?)</DESCRIPTION>", re.DOTALL)
_DESCRIPTION_ENCODING = "cp1252"
_DICTIONARY_NAME = "iaprtc12_dictionary.txt"
_LIST_NAME_BY_MATRIX_NAME = {
    "IAPRTC-12_TrainLabels.mat": "iapr_train_list.txt",
    "IAPRTC-12_TestLabels.mat": "iapr_test_list.txt",
}


def find_iapr_sources(tree: FileTree) -> list[Path]:
    """Return the archives, such as `iaprtc12`, whose English descriptions are in `tree`.

    If `tree` is the directory of the keywords, return the archives beside it.
    """
    description_directories: Iterable[Path]
    if _has_keywords(tree.root):
        pattern = f"*/{_DESCRIPTION_DIRECTORY_NAME}"
        description_directories = [*tree.root.glob(pattern), *tree.root.parent.glob(pattern)]
    else:
        directories = {path.parent for path in tree.find_by_suffix(".eng")}
        description_directories = {directory.parent for directory in directories}
    return sorted(
        directory.parent
        for directory in description_directories
        if directory.name == _DESCRIPTION_DIRECTORY_NAME
    )


def read_iapr_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read the archive `source`. Descriptions are captions, and keywords are labels.

    The keywords are in `source`, in its parent, or in a directory directly below either. Without
    them, the pictures have no labels.
    """
    if not source.is_dir():
        raise InputError(f"{source} is a file. Name the directory of IAPR TC-12, `iaprtc12`.")
    entries = {}
    for path in sorted((source / _DESCRIPTION_DIRECTORY_NAME).glob("*/[!.]*.eng")):
        name = _format_picture_name(f"{path.parent.name}/{path.stem}")
        entries[name] = DatasetEntry(name, captions=[_read_description(path)])
    if keyword_directory := _find_keyword_directory(source):
        for name, keywords in _read_keywords(keyword_directory):
            entry = entries.setdefault(name, DatasetEntry(name))
            entry.labels += map(builder.normalize_label, keywords)
    paths_by_name = builder.resolve_names(entries, source)
    if keyword_directory:
        unlabelled_count = sum(not entries[name].labels for name in paths_by_name)
        builder.notes.append(
            f"The labels are the keywords in {keyword_directory}. "
            f"Pictures that have none: {unlabelled_count:,}."
        )
    else:
        builder.notes.append(
            "IAPR TC-12's archive has descriptions and no keywords, so the pictures have captions "
            f"and no labels. For labels, put the keywords' directory IAPRTC beside {source}."
        )
    return builder.build_dataset("iapr", entries.values(), paths_by_name)


def _format_picture_name(picture_id: str) -> str:
    """Return the path in the archive of a `picture_id` such as "00/25"."""
    return f"images/{picture_id}.jpg"


def _read_description(path: Path) -> str:
    """Return the description in the annotation file `path`, or "" if it has none."""
    match = _DESCRIPTION_ELEMENT.search(path.read_text(_DESCRIPTION_ENCODING, errors="replace"))
    return match[1] if match else ""


def _has_keywords(directory: Path) -> bool:
    return any(os.path.isfile(directory / name) for name in _LIST_NAME_BY_MATRIX_NAME)


def _find_keyword_directory(archive: Path) -> Path | None:
    """Return the directory with a keyword matrix that is nearest to `archive`, or None."""
    for parent in (archive, archive.parent):
        for directory in (parent, *sorted(parent.glob("*/"))):
            if _has_keywords(directory):
                return directory
    return None


def _read_keywords(directory: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and the keywords of each picture of the training and test lists.

    Raise `InputError` unless a matrix has a row for each listed picture and a column for each word.
    """
    words = [word for _, word in read_numbered_lines(directory / _DICTIONARY_NAME)]
    for matrix_name, list_name in _LIST_NAME_BY_MATRIX_NAME.items():
        picture_ids = [text for _, text in read_numbered_lines(directory / list_name)]
        matrix = _load_keyword_matrix(directory / matrix_name)
        if matrix.shape != (len(picture_ids), len(words)):
            raise InputError(
                f"{directory / matrix_name} has a matrix of shape {matrix.shape}, but {list_name} "
                f"has {len(picture_ids):,} pictures and {_DICTIONARY_NAME} has {len(words):,} "
                "words. Restore the original files."
            )
        for picture_id, row in zip(picture_ids, matrix, strict=True):
            yield _format_picture_name(picture_id), [words[index] for index in np.flatnonzero(row)]


def _load_keyword_matrix(path: Path) -> Mask:
    """Return the (pictures, words) matrix of `path`, whose only variable has two copies of it."""
    from scipy.io import loadmat

    with path.open("rb") as stream:
        try:
            (cells,) = (value for name, value in loadmat(stream).items() if name[0] != "_")
            matrix: Mask = np.asarray(cells.flat[0]) > 0
        except Exception as error:  # SciPy fails in many ways on a corrupt file
            raise InputError(
                f"{path} has no readable cell array of keywords. Restore the original file."
            ) from error
    return matrix
