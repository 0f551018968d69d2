"""Reader of data sets with a directory for each class, optionally below split directories."""

import os
import re
from pathlib import Path

from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.types import Dataset
from semblant.exchange.parsing.file_resolver import GENERIC_DIRECTORY_NAMES
from semblant.exchange.parsing.file_tree import FileTree
from semblant.exchange.parsing.text import format_name_list

_SPLIT_NAME = re.compile(
    r"(.*[-_ ])?(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval|pred)"
    r"[-_ ]?(\d+|set|data|images)?",
    re.I,
)


def find_class_directory_sources(tree: FileTree) -> list[Path]:
    """Return the root of `tree` if its directories name two or more classes."""
    classes_by_directory, _ = _infer_classes(tree)
    return [tree.root] if len(set(classes_by_directory.values())) > 1 else []


def read_class_directory_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read the pictures below the directory `source`, each labelled by its class directory."""
    if not source.is_dir():
        raise InputError(f"{source} is a file. Name the parent of the class directories.")
    classes_by_directory, splits = _infer_classes(builder.tree)
    entries = [
        DatasetEntry(path, [builder.normalize_label(class_name)])
        for path in builder.tree.pictures
        if (class_name := classes_by_directory.get(os.path.dirname(path)))
    ]
    if splits:
        builder.notes.append(f"Read the splits as one set: {format_name_list(splits)}.")
    if omitted_count := len(builder.tree.pictures) - len(entries):
        builder.notes.append(f"Pictures skipped, in no class directory: {omitted_count:,}.")
    paths_by_name = {entry.name: entry.name for entry in entries}
    if builder.library_tree:
        paths_by_name = builder.resolve_names(paths_by_name, source)
    return builder.build_dataset("folders", entries, paths_by_name)


def _infer_classes(tree: FileTree) -> tuple[dict[str, str], list[str]]:
    """Return the class of each picture directory that has one, and the names of the splits.

    A class is the first directory name below the common directory, or below a split such as
    `train`. Generic names such as `images` are not classes.
    """
    root = os.fspath(tree.root)
    directories = sorted(set(map(os.path.dirname, tree.pictures)) - {root})
    if not directories:
        return {}, []
    # Archives often wrap their contents in one more directory.
    common_directory = os.path.commonpath(directories)
    parts_by_directory = {
        directory: Path(directory).relative_to(common_directory).parts
        for directory in directories
        if directory != common_directory
    }
    top_level_names = {parts[0] for parts in parts_by_directory.values()}
    splits = set(filter(_SPLIT_NAME.fullmatch, top_level_names))
    # Among classes, "train" is a vehicle. It is a split only if it has classes of its own.
    nested_names = {parts[0] for parts in parts_by_directory.values() if len(parts) > 1}
    has_nested_split = bool(splits & nested_names)
    has_flat_class = not top_level_names - splits <= nested_names | GENERIC_DIRECTORY_NAMES
    if splits != top_level_names and (not has_nested_split or has_flat_class):
        splits = set()
    classes_by_directory = {}
    for directory, parts in parts_by_directory.items():
        if parts[0] in splits:
            # Such as train/train/dog and train/images/dog. A last "train" is the vehicle again.
            inner_parts = [
                part for part in parts[1:] if part.lower() not in GENERIC_DIRECTORY_NAMES
            ]
            repeats_split = len(inner_parts) > 1 and inner_parts[0] == parts[0]
            parts = tuple(inner_parts[1:] if repeats_split else inner_parts)
        elif splits:
            continue
        if parts and parts[0].lower() not in GENERIC_DIRECTORY_NAMES:
            classes_by_directory[directory] = parts[0]
    return classes_by_directory, sorted(splits)
