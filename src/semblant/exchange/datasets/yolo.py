"""Reader of YOLO data sets: a text file for each picture, and a list of class names."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from semblant.errors import InputError
from semblant.exchange.datasets.builder import DatasetBuilder, DatasetEntry
from semblant.exchange.datasets.outlines import Polygons, compute_polygon_bounds
from semblant.exchange.datasets.types import Dataset, DatasetCategory, ObjectAnnotation
from semblant.exchange.parsing.file_tree import FileTree, get_file_stem
from semblant.exchange.parsing.text import (
    format_name_list,
    format_short_repr,
    make_line_error,
    parse_label_number,
    read_file_head,
    read_numbered_lines,
    read_text_file,
)

YOLO_CONFIG_SUFFIXES = (".yaml", ".yml")
YOLO_CLASS_LIST_SUFFIXES = ("classes.txt", ".names", "darknet.labels")

_LABEL_ROW = re.compile(rb"^[ \t]*\d+(\.0*)?([ \t,;]+-?[01]?[.,]?\d[\d.e-]{0,30}){4}", re.M)
_NAMES_KEY = re.compile(rb"""^["']?names["']?\s*:""", re.M)
_MAX_OVERHANG = 0.5  # a box may extend past the edge; a larger excess indicates pixel units


def has_yolo_rows(head: bytes) -> bool:
    """Return whether a file's `head` starts with a class number and four fractions."""
    return bool(_LABEL_ROW.match(head))


def find_yolo_sources(tree: FileTree) -> list[Path]:
    """Return the YAML files that name classes, else the root if `tree` has YOLO label files."""
    if config_paths := [
        path
        for path in tree.find_by_suffix(*YOLO_CONFIG_SUFFIXES)
        if _NAMES_KEY.search(read_file_head(path))
    ]:
        return config_paths
    # A table of numbers is not enough: it must have a picture's stem, or be below labels/.
    picture_stems = {get_file_stem(path).lower() for path in tree.pictures}
    candidates = (
        path
        for path in tree.find_by_suffix(".txt")
        if path.stem.lower() in picture_stems or _is_in_labels_directory(path)
    )
    return [tree.root] if any(has_yolo_rows(read_file_head(path)) for path in candidates) else []


def has_yolo_label_files(tree: FileTree) -> bool:
    """Return whether any text file in `tree` has YOLO rows.

    This is weaker evidence than `find_yolo_sources` requires.
    """
    return any(has_yolo_rows(read_file_head(path)) for path in tree.find_by_suffix(".txt"))


def read_yolo_dataset(source: Path, builder: DatasetBuilder) -> Dataset:
    """Read `source`: a directory, a YAML configuration, a class list or a single label file.

    A configuration can point to other directories, and then replaces `builder.tree`.
    """
    root = source if source.is_dir() else source.parent
    label_directories = [root]
    is_class_file = source.name.lower().endswith(YOLO_CONFIG_SUFFIXES + YOLO_CLASS_LIST_SUFFIXES)
    is_single_file = not is_class_file and not source.is_dir()
    class_file = source if is_class_file else _find_class_file(builder.tree)
    if class_file and not class_file.is_relative_to(root):
        builder.notes.append(f"Read the class names from {class_file}.")
    config: dict[str, Any] = {}
    if class_file and class_file.name.lower().endswith(YOLO_CONFIG_SUFFIXES):
        config = _load_config(class_file)
        class_names = _parse_class_names(class_file, config.get("names"))
        if class_file == source:
            root, label_directories = _find_label_directories(root, config, builder.notes)
            builder.tree = builder.get_file_tree(root)
    else:
        class_names = _read_class_list(class_file, builder.notes)
    for class_id, name in class_names.items():
        builder.classes[class_id] = DatasetCategory(class_id, name)

    files = [source] if is_single_file else _find_label_files(builder.tree, label_directories)
    entries = [_read_label_file(file, builder, "kpt_shape" in config) for file in files]
    if not entries:
        raise InputError(f"Found no YOLO label files in {root}. Put them in labels/ there.")
    paths_by_name = _match_pictures([entry.name for entry in entries], root, builder)
    for entry in entries:
        if entry.name not in paths_by_name:
            entry.name = os.path.relpath(entry.name, root)
    splits = dict.fromkeys(os.path.relpath(file.parent, root) for file in files)
    if len(splits) > 1:
        builder.notes.append(f"Read these directories as one set: {format_name_list(splits)}.")
    labelled_paths = set(paths_by_name.values())
    unlabelled_paths = [] if is_single_file else builder.find_unlabelled_siblings(labelled_paths)
    if unlabelled_paths:
        builder.notes.append(
            f"Pictures with no label file, which stay unlabelled: {len(unlabelled_paths):,}. "
            "An empty label file marks a picture as having no objects."
        )
    return builder.build_dataset("yolo", entries, paths_by_name)


def _read_class_list(path: Path | None, notes: list[str]) -> dict[int, str]:
    """Return the non-blank lines of `path`, keyed by class id from 0; empty if `path` is None.

    The absence of names, or blank lines between them, is reported in `notes`.
    """
    names_by_line = dict(read_numbered_lines(path)) if path else {}
    if not names_by_line:
        notes.append("No data.yaml or classes.txt names the classes: they are numbers.")
    elif max(names_by_line) > len(names_by_line):
        notes.append(f"Did not count the blank lines of {path} as classes.")
    return dict(enumerate(names_by_line.values()))


def _read_label_file(file: Path, builder: DatasetBuilder, has_keypoints: bool) -> DatasetEntry:
    """Return the annotations in `file`, as an entry named by its path without the extension."""
    annotations = [
        _parse_annotation(file, line, text, builder, has_keypoints)
        for line, text in read_numbered_lines(file)
        if not text.startswith("#")
    ]
    return DatasetEntry(os.path.splitext(file)[0], annotations=annotations, frame=(1, 1))


def _match_pictures(label_names: list[str], root: Path, builder: DatasetBuilder) -> dict[str, str]:
    """Return the picture path of each of `label_names` that matches a picture near `root`.

    `label_names` are the label files' paths without their extension. A directory name that is in
    all of them, and in no picture's path, is treated as `labels`: train/boxes/1 and val/boxes/1
    then match train/images/1 and val/images/1.
    """
    directories = {os.path.dirname(name) for name in label_names}
    prefix = os.path.commonpath(directories)
    relative_parts = {path: Path(path).relative_to(prefix).parts for path in directories}
    shared_parts = set.intersection(*map(set, relative_parts.values()))
    if shared_parts:
        for directory in set(map(os.path.dirname, builder.picture_tree.pictures)):
            shared_parts -= set(Path(directory).parts)
    lookup_directories = {
        path: os.path.join(prefix, *("labels" if part in shared_parts else part for part in parts))
        for path, parts in relative_parts.items()
    }
    lookup_names = {
        name: os.path.join(lookup_directories[os.path.dirname(name)], os.path.basename(name))
        for name in label_names
    }
    paths_by_name = builder.resolve_names(lookup_names.values(), root)
    return {
        name: paths_by_name[lookup]
        for name, lookup in lookup_names.items()
        if lookup in paths_by_name
    }


def _parse_annotation(
    file: Path, line: int, text: str, builder: DatasetBuilder, has_keypoints: bool
) -> ObjectAnnotation:
    """Return the box or polygon in `text`, the row at `line` of `file`, in picture fractions.

    With `has_keypoints`, the values after the box are ignored. Raises InputError for a malformed
    row, coordinates in pixels, or a class that `builder.classes`, unless empty, lacks.
    """
    cells = text.replace(";", " ").split()
    if len(cells) < 2 or cells[0].endswith(","):
        cells = text.replace(",", " ").split()
    class_number, *values = (parse_label_number(cell, file, line) for cell in cells or [text])
    if has_keypoints or len(values) == 5:  # key points or a confidence follow the box
        values = values[:4]
    if len(values) < 4 or len(values) % 2:
        problem = "is neither `class x y width height` nor a class and a polygon. Correct it."
        raise make_line_error(file, line, f"{format_short_repr(text)} {problem}")
    if min(values) < -_MAX_OVERHANG or max(values) > 1 + _MAX_OVERHANG:
        problem = "is not in fractions of the picture. Divide pixels by its width and height."
        raise make_line_error(file, line, f"{format_short_repr(text)} {problem}")
    if (
        class_number < 0
        or class_number % 1
        or (builder.classes and int(class_number) not in builder.classes)
    ):
        problem = "has no name. Number the classes from 0, in the order of their names."
        raise make_line_error(file, line, f"the class {cells[0]} {problem}")
    class_id = int(class_number)
    class_name = builder.classes[class_id].name if builder.classes else str(class_id)
    label = builder.normalize_label(class_name)
    if len(values) > 4:
        bounds = compute_polygon_bounds(values)
        return ObjectAnnotation(label, bounds, outline=Polygons([values]), class_id=class_id)
    x, y, width, height = values
    half_width = abs(width) / 2
    half_height = abs(height) / 2
    box = (x - half_width, y - half_height, x + half_width, y + half_height)
    return ObjectAnnotation(label, box, class_id=class_id)


def _is_in_labels_directory(path: Path) -> bool:
    """Return whether the parent or grandparent of `path` is named `labels`."""
    return "labels" in (part.lower() for part in path.parts[-3:-1])


def _find_label_files(tree: FileTree, label_directories: list[Path]) -> list[Path]:
    """Return the YOLO label files of `tree` below `label_directories`, including empty ones."""
    prefixes = tuple(os.path.join(directory, "") for directory in label_directories)
    candidates = [
        path
        for path in tree.find_by_suffix(".txt")
        if os.fspath(path).startswith(prefixes)
        and not path.name.lower().endswith(YOLO_CLASS_LIST_SUFFIXES)
        and not path.name.lower().startswith(("readme", "license"))
    ]
    picture_stems = {get_file_stem(path).lower() for path in tree.pictures}
    label_files = {
        path
        for path in candidates
        if path.stem.lower() in picture_stems
        or _is_in_labels_directory(path)
        or has_yolo_rows(read_file_head(path))
    }
    # An empty file has no rows to identify it, so its directory does.
    directories = {path.parent for path in label_files}
    return [
        path
        for path in candidates
        if path in label_files
        or ((path.parent in directories or not picture_stems) and not read_file_head(path))
    ]


def _find_class_file(tree: FileTree) -> Path | None:
    """Return the class list or YAML configuration for `tree`, or None.

    Parent directories are searched too if `tree` has only labels. Raises InputError if it has class
    lists that differ.
    """
    class_files = tree.find_by_suffix(*YOLO_CLASS_LIST_SUFFIXES)
    distinct_lists = {tuple(text for _, text in read_numbered_lines(path)) for path in class_files}
    if len(distinct_lists) > 1:
        names = format_name_list(path.relative_to(tree.root) for path in class_files)
        raise InputError(f"{tree.root} holds lists of classes that differ: {names}. Name one.")
    parents: Sequence[Path] = ()
    if _is_in_labels_directory(tree.root / "_"):
        parents = tree.root.parents[:2]
    elif not tree.pictures and not class_files:
        parents = tree.root.parents[:1]
    for directory in (tree.root, *parents):
        for path in sorted(directory.iterdir()):
            name = path.name.lower()
            is_config = name.endswith(YOLO_CONFIG_SUFFIXES) and _NAMES_KEY.search(
                read_file_head(path)
            )
            if not name.startswith(".") and (is_config or name.endswith(YOLO_CLASS_LIST_SUFFIXES)):
                class_files.append(path)
    return class_files[0] if class_files else None


def _load_config(path: Path) -> dict[str, Any]:
    """Return the YAML mapping in `path`, or {} if the document is not a mapping.

    All scalars are strings. Raises InputError for invalid YAML.
    """
    import yaml  # type: ignore[import-untyped, unused-ignore]

    text = read_text_file(path)
    try:
        # This loader creates only strings, so a class named "no" does not become False.
        config = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        problem = getattr(error, "problem", "a control character, or too much nesting")
        raise make_line_error(path, line, f"not valid YAML ({problem}). Correct it.") from error
    except (ValueError, OverflowError) as error:  # PyYAML converts these without validation
        raise InputError(
            f"{path} is not valid YAML: a \\U escape or the %YAML version is too large. Correct it."
        ) from error
    return config if isinstance(config, dict) else {}


def _parse_class_names(path: Path, names: object) -> dict[int, str]:
    """Return `names`, the list or mapping in the configuration at `path`, keyed by class id.

    Raises InputError if `names` is empty or malformed.
    """
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if not names or not isinstance(names, dict):
        raise InputError(f"{path} lists no classes. Add a line such as `names: [cat, dog]`.")
    for key, name in names.items():
        if not (key.isdecimal() and len(key) < 20 and isinstance(name, str) and name.strip()):
            raise InputError(
                f"{path}: {format_short_repr(key)} in `names` is not written like `0: cat`."
            )
    return {int(key): name for key, name in names.items()}


def _find_label_directories(
    config_directory: Path, config: dict[str, Any], notes: list[str]
) -> tuple[Path, list[Path]]:
    """Return the data set's root, and the directories that may have its splits' label files.

    If no split has a labels directory, as when the paths in `config` are stale, the entire root
    is searched. Otherwise, splits that are not directories are reported in `notes`.
    """
    configured_path = config.get("path")
    base_directory = config_directory
    if isinstance(configured_path, str):
        base_directory /= configured_path.replace("\\", "/")
    split_roots = []
    search_directories = []
    missing_splits = []
    has_labels_directory = False
    for split in _list_split_paths(config):
        name = split.replace("\\", "/")
        candidates = (
            base_directory / name,
            # Roboflow writes ../train/images for a directory beside the configuration.
            config_directory / name.removeprefix("../"),
            config_directory / name,
        )
        if not (split_directory := next(filter(os.path.isdir, candidates), None)):
            missing_splits.append(split)
            continue
        parts = Path(os.path.normpath(split_directory)).parts
        images_index = max(
            (index for index, part in enumerate(parts) if part == "images"), default=len(parts)
        )
        labels_directory = Path(*parts[:images_index], "labels", *parts[images_index + 1 :])
        if labels_directory.is_dir():
            has_labels_directory = True
            split_roots.append(Path(*parts[:images_index]))
        else:
            split_roots.append(Path(*parts))
        search_directories += [labels_directory, Path(*parts)]
    if not has_labels_directory:
        root = config_directory
        if split_roots:
            root = Path(os.path.commonpath([config_directory, *split_roots]))
        if os.path.isdir(base_directory / "labels"):
            root = Path(os.path.normpath(base_directory))
        return root, [root]
    if missing_splits:
        notes.append(f"Splits skipped, not being directories: {format_name_list(missing_splits)}.")
    return Path(os.path.commonpath(split_roots)), search_directories


def _list_split_paths(config: dict[str, Any]) -> list[str]:
    """Return the paths under `train`, `val` and `test`, each of which has one or a list."""
    paths = []
    for split in ("train", "val", "test"):
        value = config.get(split) or []
        paths += value if isinstance(value, list) else [value]
    return [path for path in paths if isinstance(path, str) and path not in ("null", "~")]
