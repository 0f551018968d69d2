"""The state that the layout readers share while they build a `Dataset`."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from semblant.errors import InputError
from semblant.exchange.datasets.outlines import FrameSize
from semblant.exchange.datasets.types import (
    Dataset,
    DatasetCategory,
    DatasetItemId,
    LabelledPicture,
    ObjectAnnotation,
)
from semblant.exchange.parsing.file_resolver import resolve_picture_names
from semblant.exchange.parsing.file_tree import FileTree, LibraryFileTree
from semblant.exchange.parsing.text import format_name_list, format_short_repr, normalize_name

_LABEL_DIRECTORY = re.compile(r"annot|label|caption|meta|(\b|_)(anns?|text|csv|xmls?|json)\b", re.I)
_PICTURE_DIRECTORY = re.compile(r"(jpeg)?images?|imgs?", re.I)


@dataclass(slots=True)
class DatasetEntry:
    """The labels of one picture, before `name` is resolved to a file."""

    name: str
    labels: list[str] = field(default_factory=list)  # in addition to those of `annotations`
    captions: list[str] = field(default_factory=list)
    annotations: list[ObjectAnnotation] = field(default_factory=list)
    id: DatasetItemId | None = None
    frame: FrameSize | None = None
    declared_name: str | None = None  # the file name, if the label file declares one
    credit: dict[str, object] | None = None


class DatasetBuilder:
    """The arguments of one `read_dataset` call, and the notes and classes that its reader adds.

    `tree` is searched for label files, and `picture_tree` for pictures. `library_tree` is set only
    if names are matched against a library's `files`.
    """

    def __init__(
        self,
        path: Path,
        picture_directory: Path | None,
        column: str | None,
        files: Sequence[Path] | None,
        encoding: str,
    ) -> None:
        self.encoding = encoding  # of tables
        self.path = path
        self.column = column
        self.notes: list[str] = []
        self.classes: dict[DatasetItemId, DatasetCategory] = {}
        self._picture_directory = picture_directory
        self._trees: dict[Path, FileTree] = {}
        self._labels_by_spelling: dict[str, str] = {}
        self.tree = self.get_file_tree(path if path.is_dir() else path.parent)
        self.library_tree = None if files is None else LibraryFileTree(self.tree.root, files)
        self.picture_tree = self.library_tree or (
            self.get_file_tree(picture_directory) if picture_directory else self.tree
        )

    def get_file_tree(self, directory: Path) -> FileTree:
        """Return the cached file tree of `directory`."""
        return self._trees.setdefault(directory, FileTree(directory))

    def normalize_label(self, spelling: str) -> str:
        """Return the normalized label, and record `spelling` for the note on merged spellings."""
        if spelling not in self._labels_by_spelling:
            self._labels_by_spelling[spelling] = normalize_name(spelling)
        return self._labels_by_spelling[spelling]

    def resolve_names(self, names: Collection[str], labels_path: Path) -> dict[str, str]:
        """Return the picture path of each of `names`, omitting those that match no picture.

        `labels_path` is the source of the names. Without a library, the directories near it are
        tried in turn, and the first with any match becomes `picture_tree`.
        """
        if self.library_tree:
            preferred_directory = os.path.realpath(self._list_search_directories(labels_path)[-1])
            return resolve_picture_names(names, self.library_tree, labels_path, preferred_directory)
        directories = chain(
            self._list_search_directories(labels_path), self._find_sibling_directories(labels_path)
        )
        for directory in directories:
            tree = self.get_file_tree(directory)
            if paths_by_name := resolve_picture_names(names, tree, labels_path):
                self.picture_tree = tree
                return paths_by_name
        return {}

    def find_unlabelled_siblings(self, labelled_paths: set[str]) -> list[str]:
        """Return the paths of the other pictures in the directories of `labelled_paths`."""
        directories = set(map(os.path.dirname, labelled_paths))
        return [
            path
            for path in self.picture_tree.pictures
            if path not in labelled_paths and os.path.dirname(path) in directories
        ]

    def add_unlabelled_siblings(self, paths_by_name: dict[str, str]) -> list[DatasetEntry]:
        """Return entries for the unlabelled pictures in the directories of labelled ones.

        Each is also added to `paths_by_name`, with its path as its name. The pictures in other
        directories are counted in `notes`.
        """
        labelled_paths = set(paths_by_name.values())
        siblings = self.find_unlabelled_siblings(labelled_paths)
        unlabelled_count = sum(path not in labelled_paths for path in self.picture_tree.pictures)
        omitted_count = unlabelled_count - len(siblings)
        if omitted_count and not self.library_tree:
            self.notes.append(
                f"Pictures skipped, in directories with no labels: {omitted_count:,}."
            )
        paths_by_name.update(zip(siblings, siblings, strict=True))
        return [DatasetEntry(path) for path in siblings]

    def build_dataset(
        self, layout: str, entries: Iterable[DatasetEntry], paths_by_name: dict[str, str]
    ) -> Dataset:
        """Return the data set of `entries`, merging those that resolve to the same file.

        An entry whose name is not in `paths_by_name` is reported as missing. Raises InputError if
        no entry has a file.
        """
        entries_by_path: dict[str, list[DatasetEntry]] = {}
        missing_names: dict[str, None] = {}
        for entry in entries:
            if path := paths_by_name.get(entry.name):
                entries_by_path.setdefault(path, []).append(entry)
            else:
                missing_names[entry.name] = None
        if not entries_by_path:
            raise self._make_no_pictures_error(missing_names)
        library_tree = self.library_tree
        common_directory = os.path.commonpath(list(set(map(os.path.dirname, entries_by_path))))
        # A library records the real path of each directory that it indexes.
        root = Path(common_directory if library_tree else os.path.realpath(common_directory))
        prefix_length = len(os.path.join(common_directory, ""))
        pictures = []
        for path in sorted(entries_by_path):
            if library_tree:
                picture_path = library_tree.paths[library_tree.indices_by_path[path]]
            else:
                picture_path = root / path[prefix_length:]
            pictures.append(_merge_entries(picture_path, entries_by_path[path]))
        self._note_merged_spellings()
        unreadable_paths = dict.fromkeys(
            path for tree in self._trees.values() for path in tree.unreadable_paths
        )
        if unreadable_paths:
            self.notes.append(f"Could not be read: {format_name_list(unreadable_paths)}.")
        return Dataset(
            layout=layout,
            folder=root,
            pictures=tuple(pictures),
            missing=tuple(missing_names),
            notes=tuple(self.notes),
            outlined=any(item.outline for picture in pictures for item in picture.things),
            classes=tuple(self.classes.values()),
        )

    def _make_no_pictures_error(self, missing_names: Collection[str]) -> InputError:
        """Return the error for labels that have no names, or only `missing_names`."""
        if not missing_names:
            return InputError(f"{self.path} names no pictures. Give labels that name some.")
        example = format_short_repr(next(iter(missing_names)))
        problem = f"No picture that {self.path} names, such as {example}, is in"
        if self.library_tree:
            return InputError(f"{problem} the library. Index their directory.")
        return InputError(
            f"{problem} {self.picture_tree.root}. Name their directory with `pictures=`."
        )

    def _list_search_directories(self, labels_path: Path) -> list[Path]:
        """Return the directories in which to search for pictures, nearest to `labels_path` first.

        An explicit picture directory is the only result. A parent is included only for a directory
        with a name such as `annotations`, because any other directory's parent may be very large.
        """
        if self._picture_directory:
            return [self._picture_directory]
        labels_directory = labels_path if labels_path.is_dir() else labels_path.parent
        parents = [
            directory.parent
            for directory in (labels_directory, labels_directory.parent)
            if _LABEL_DIRECTORY.search(directory.name)
        ]
        return list(dict.fromkeys([labels_directory, self.tree.root, *parents[:1]]))

    def _find_sibling_directories(self, labels_path: Path) -> Iterator[Path]:
        """Yield directories such as `images` beside `labels_path`, if that is a directory.

        Yields nothing if the picture directory was given explicitly.
        """
        if labels_path.is_dir() and not self._picture_directory:
            siblings = sorted(labels_path.parent.glob("*/"))
            yield from (path for path in siblings if _PICTURE_DIRECTORY.fullmatch(path.name))

    def _note_merged_spellings(self) -> None:
        """Add a note that lists the labels that were normalized from several spellings."""
        first_spellings: dict[str, str] = {}
        merged_labels = {
            label: None
            for spelling, label in self._labels_by_spelling.items()
            if first_spellings.setdefault(label, spelling.strip()) != spelling.strip()
        }
        if merged_labels:
            self.notes.append(
                f"Spelt in several ways, and taken as one label: {format_name_list(merged_labels)}."
            )


def _merge_entries(path: Path, entries: list[DatasetEntry]) -> LabelledPicture:
    """Return the picture at `path` with the labels, captions and annotations of all `entries`.

    Its id, frame, name and credit come from the first entry.
    """
    annotations = tuple(chain.from_iterable(entry.annotations for entry in entries))
    labels = [label for entry in entries for label in entry.labels]
    labels += [annotation.label for annotation in annotations]
    captions = tuple(" ".join(text.split()) for entry in entries for text in entry.captions)
    first_entry = entries[0]
    return LabelledPicture(
        path,
        tuple(dict.fromkeys(labels)),
        tuple(filter(None, captions)),
        annotations,
        first_entry.id,
        first_entry.frame,
        first_entry.declared_name,
        first_entry.credit,
    )
