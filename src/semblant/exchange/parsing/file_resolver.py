"""Resolution of the picture names in a label file to file paths.

A name often has no directory, or has a path from another computer.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from semblant.errors import InputError
from semblant.exchange.parsing.file_tree import FileTree, LibraryFileTree, get_file_stem
from semblant.exchange.parsing.original_names import restore_names
from semblant.exchange.parsing.text import format_name_list, format_short_repr, normalize_name

DirectoryParts = tuple[str, ...]

# These are ignored in comparisons, so train/labels/1 and images/train/1 are the same name.
GENERIC_DIRECTORY_NAMES = frozenset("images image imgs img jpegimages labels annotations".split())
_DERIVED_DIRECTORY = re.compile(r"mask|segment|thumb|label|annot")


class _DirectoryMatch(NamedTuple):
    """The files that match the names of one directory, through a suffix of its path."""

    is_partial: bool  # whether leading parts of `directory` were dropped
    suffix_length: int  # the number of trailing parts of `directory` that matched
    directory: DirectoryParts
    paths_by_name: dict[str, list[str]]

    @property
    def rank(self) -> tuple[bool, int]:
        """A sort key that is lower for a better match."""
        return self.is_partial, -self.suffix_length


def resolve_picture_names(
    names: Iterable[str], tree: FileTree, labels_path: Path, preferred_directory: str = ""
) -> dict[str, str]:
    """Return the path in `tree` of each of `names` that matches a file.

    An unmatched name is tried again without percent-encoding or an upload prefix. `labels_path` is
    the source of the names. Files below `preferred_directory` win a tie. Raises InputError if a
    name remains ambiguous.
    """

    def select_paths(name: str, paths: list[str]) -> list[str]:
        best_paths = select_best_matching_paths(name, paths, labels_path, preferred_directory)
        if len(best_paths) == 1:
            return best_paths
        remedy = (
            "Give"
            if isinstance(tree, LibraryFileTree)
            else "Name the right directory with `pictures=`, or give"
        )
        problem = format_ambiguous_match(name, paths)
        raise InputError(f"{labels_path}: {problem} {remedy} fuller names in the labels.")

    names = list(names)
    suffix_index = PathSuffixIndex(tree)
    matches = match_names_to_files(names, suffix_index, labels_path, select_paths)
    unmatched_names = [name for name in names if name not in matches]
    if originals := restore_names(unmatched_names, tree):
        # The matched names take part again, because they determine which directories are valid.
        restored = match_names_to_files(
            dict.fromkeys([*matches, *originals.values()]), suffix_index, labels_path, select_paths
        )
        claim_counts = Counter(paths[0] for paths in matches.values())
        candidates = {
            name: restored[original] for name, original in originals.items() if original in restored
        }
        claim_counts.update(paths[0] for paths in candidates.values())
        matches |= {
            name: paths for name, paths in candidates.items() if claim_counts[paths[0]] == 1
        }
    return {name: paths[0] for name, paths in matches.items()}


def match_names_to_files(
    names: Iterable[str],
    suffix_index: "PathSuffixIndex",
    labels_path: Path,
    select_paths: Callable[[str, list[str]], list[str]],
) -> dict[str, list[str]]:
    """Return the matching paths of each of `names` that has any.

    A name is tried as a path from the tree's root, and then by suffixes of its directory.
    `select_paths(name, paths)` returns the paths to keep if several match. Raises InputError,
    citing `labels_path`, if names from different directories compete for one file.
    """
    tree = suffix_index.tree
    root = os.fspath(tree.root)
    paths_by_name: dict[str, list[str]] = {}
    exact_directories = set()
    unresolved: dict[DirectoryParts, list[tuple[str, str]]] = defaultdict(list)
    for name in names:
        directory, base_name = split_picture_name(name)
        path = os.path.normpath(os.path.join(root, _normalize_slashes(name)))
        if tree.has_file(path):
            paths_by_name[name] = [path]
            exact_directories.add(directory)
        else:
            unresolved[directory].append((name, base_name))
    matches = _match_directory_suffixes(unresolved, exact_directories, suffix_index)

    # A missing cats/1.jpg must not match dogs/1.jpg, so a directory's best match reserves it.
    best_ranks = {paths[0].rpartition(os.sep)[0]: (False, 0) for paths in paths_by_name.values()}
    owners: dict[str, tuple[DirectoryParts, str]] = {}
    for match in sorted(matches, key=lambda match: match.rank):
        rank = match.rank
        for name, paths in match.paths_by_name.items():
            for path in select_paths(name, paths) if len(paths) > 1 else paths:
                best_rank = best_ranks.setdefault(path.rpartition(os.sep)[0], rank)
                if match.is_partial and best_rank != rank:
                    continue
                owner_directory, owner_name = owners.setdefault(path, (match.directory, name))
                if match.is_partial and owner_directory != match.directory:
                    raise InputError(
                        f"{labels_path}: both {format_short_repr(owner_name)} and "
                        f"{format_short_repr(name)} could be {path}. "
                        "Put the pictures in directories named as in that file."
                    )
                paths_by_name.setdefault(name, []).append(path)
    return paths_by_name


def _match_directory_suffixes(
    names_by_directory: dict[DirectoryParts, list[tuple[str, str]]],
    exact_directories: set[DirectoryParts],
    suffix_index: "PathSuffixIndex",
) -> list[_DirectoryMatch]:
    """Return a match for each directory in `names_by_directory` whose names match any pictures.

    The names, (name, normalized base name) pairs, are looked up together under the longest suffix
    of their directory that has any of them. No leading part is dropped from `exact_directories`,
    where other names have matched as full paths.
    """
    matches = []
    # The smallest number of leading parts dropped, keyed by a directory's first part.
    min_dropped = {directory[:1]: 0 for directory in exact_directories}
    for directory, names in names_by_directory.items():
        first_start = max(0, len(directory) - suffix_index.max_depth)
        last_start = 0 if directory in exact_directories else len(directory)
        for start in range(first_start, last_start + 1):
            files = suffix_index.get_files_by_name(directory[start:])
            paths_by_name = {name: files[base] for name, base in names if base in files}
            if paths_by_name:
                suffix_length = len(directory) - start
                matches.append(_DirectoryMatch(start > 0, suffix_length, directory, paths_by_name))
                min_dropped[directory[:1]] = min(start, min_dropped.get(directory[:1], start))
                break
    if not isinstance(suffix_index.tree, LibraryFileTree):
        return matches
    # A library also has unrelated pictures: a missing val/1.jpg must not match trip/1.jpg.
    return [
        match
        for match in matches
        if match.suffix_length or len(match.directory) == min_dropped[match.directory[:1]]
    ]


class PathSuffixIndex:
    """An index of a tree's pictures by every suffix of their directory's path."""

    def __init__(self, tree: FileTree) -> None:
        self.tree = tree
        self._files_by_suffix: dict[DirectoryParts, dict[str, list[str]]] = {}

    @cached_property
    def max_depth(self) -> int:
        """The number of parts in the deepest picture directory, or 0 if there are no pictures."""
        return max(map(len, self._path_groups_by_suffix), default=0)

    def get_files_by_name(self, directory_suffix: DirectoryParts) -> dict[str, list[str]]:
        """Return the paths of the pictures whose directory ends with `directory_suffix`.

        The keys are normalized file names, both with and without the extension.
        """
        if directory_suffix not in self._files_by_suffix:
            files = self._files_by_suffix[directory_suffix] = defaultdict(list)
            for paths in self._path_groups_by_suffix.get(directory_suffix, ()):
                for path in paths:
                    base_name = normalize_name(os.path.basename(path))
                    stem = normalize_name(get_file_stem(path))
                    for key in {base_name, stem}:
                        files[key].append(path)
        return self._files_by_suffix[directory_suffix]

    @cached_property
    def _path_groups_by_suffix(self) -> dict[DirectoryParts, list[list[str]]]:
        """For each suffix, one list of picture paths for each directory that ends with it."""
        paths_by_directory = defaultdict(list)
        for path in self.tree.pictures:
            paths_by_directory[os.path.dirname(path)].append(path)
        path_groups = defaultdict(list)
        for directory, paths in paths_by_directory.items():
            parts = split_directory_path(directory)
            for start in range(len(parts) + 1):
                path_groups[parts[start:]].append(paths)
        return path_groups


def split_picture_name(name: str) -> tuple[DirectoryParts, str]:
    """Return the normalized directory parts and base name of `name`."""
    directory, _, base_name = _normalize_slashes(name).rpartition("/")
    return split_directory_path(directory), normalize_name(base_name)


@lru_cache(maxsize=1024)
def split_directory_path(directory: str) -> DirectoryParts:
    """Return the normalized parts of `directory`, without generic names, `.` and `..`."""
    parts = map(normalize_name, re.split(r"[/\\]", directory))
    return tuple(part for part in parts if part.strip(".") and part not in GENERIC_DIRECTORY_NAMES)


def select_best_matching_paths(
    name: str, paths: list[str], labels_path: Path, preferred_directory: str = ""
) -> list[str]:
    """Return the `paths` that tie as the best match for `name`.

    The criteria, in order: not in a directory of derived files such as masks; below
    `preferred_directory`; in a directory that shares a word with the name of `labels_path` (val.csv
    and val/); the exact spelling of `name`.
    """
    labels_words = set(re.findall(r"[^\W_]+", labels_path.stem.lower())) - GENERIC_DIRECTORY_NAMES
    prefix_length = len(os.path.commonpath(paths))
    base_name = _normalize_slashes(name).rpartition("/")[2]

    def score_path(path: str) -> tuple[bool, ...]:
        directory = os.path.dirname(path)[prefix_length:].lower()
        return (
            not _DERIVED_DIRECTORY.search(directory),
            path.startswith(os.path.join(preferred_directory, "")),
            not labels_words.isdisjoint(re.findall(r"[^\W_]+", directory)),
            base_name in (os.path.basename(path), get_file_stem(path)),
        )

    scores = {path: score_path(path) for path in paths}
    best_score = max(scores.values())
    return [path for path in paths if scores[path] == best_score]


def format_ambiguous_match(name: str, paths: list[str]) -> str:
    """Return a sentence that lists `paths`, without their common prefix, as matches of `name`."""
    prefix_length = len(os.path.join(os.path.commonpath(paths), ""))
    candidates = format_name_list(path[prefix_length:] for path in paths)
    return f"{format_short_repr(name)} could be any of {candidates}."


def _normalize_slashes(name: str) -> str:
    return name.strip().replace("\\", "/")
