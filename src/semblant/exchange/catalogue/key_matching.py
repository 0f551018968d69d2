"""Matching of a catalogue's keys to pictures, by file name or by an id that several share."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from semblant.exchange.parsing.cells import (
    normalize_cell_text,
    strip_quotes,
    strip_serialization_syntax,
)
from semblant.exchange.parsing.file_resolver import (
    DirectoryParts,
    PathSuffixIndex,
    format_ambiguous_match,
    match_names_to_files,
    select_best_matching_paths,
    split_directory_path,
    split_picture_name,
)
from semblant.exchange.parsing.file_tree import (
    MEDIA_EXTENSIONS,
    LibraryFileTree,
    get_file_stem,
    is_picture_name,
)
from semblant.exchange.parsing.text import (
    format_name_list,
    format_short_repr,
    make_line_error,
    normalize_name,
)
from semblant.media.extensions import is_raw_file_name

# An id ends where a word does. 1987.10.2 is another object, not a picture of 1987.10.
_ID_BOUNDARY = re.compile(r"(?<=[^\W_])(?!(?<=\d)\.\d)[\W_]|(?<=[)\]])[\W_]")
_SEPARATOR_AFTER_EXTENSION = re.compile(
    rf"(\.(?:{'|'.join(sorted(MEDIA_EXTENSIONS))})['\"]?)[, ]+", re.I
)
_KEY_SYNTAX = re.compile(r"[;|,\n/:\[=]|\.\w{3,4} ")
_INVALID_NAME_CHARACTER = re.compile(r"[/:]")
_SLASHED_ID = re.compile(r"[^/\\]+/\d+")


class _PictureKeys(NamedTuple):
    """The normalized parts of a picture's path that a catalogue's id can match."""

    # Best first: its stem, the stem's prefixes, then its directories from the innermost.
    ids: list[str]
    directory_parts: DirectoryParts


class KeyMatcher:
    """A matcher of the key cells of the catalogue at `table_path` to a library's `files`.

    `notes` collects messages for the user about inexact matches.
    """

    def __init__(self, table_path: Path, files: Sequence[Path]) -> None:
        self.notes: list[str] = []
        self._table_path = table_path
        self._tree = LibraryFileTree(table_path.parent, files)
        self._suffix_index = PathSuffixIndex(self._tree)
        self._paths_by_name = self._suffix_index.get_files_by_name(())
        self._keys_by_path = dict(_iter_picture_keys(self._tree.files))
        self._candidate_ids = {
            candidate_id for keys in self._keys_by_path.values() for candidate_id in keys.ids
        }

    def score_name(self, name: str) -> int:
        """Return 3 if `name` matches a picture's file name, 2 if it matches an id, and else 0.

        A picture's ids are its stem, the stem's leading words, and its directories' names. An id
        scores less, because a row number can match one by coincidence.
        """
        base_name = normalize_name(name.replace("\\", "/").rpartition("/")[2])
        file_names = self._paths_by_name
        if is_picture_name(base_name):
            return 3 if base_name in file_names or get_file_stem(base_name) in file_names else 0
        if base_name in file_names and is_raw_file_name(base_name):
            return 3
        return 2 if base_name in self._candidate_ids else 0

    def score_column(self, cells: set[str]) -> int:
        """Return the sum, over a column's distinct `cells`, of each cell's best `score_name`."""
        return sum(
            max(map(self.score_name, self.split_key_cell(cell)), default=0) for cell in cells
        )

    def split_key_cell(self, cell: str) -> list[str]:
        """Return the file names or ids that `cell` lists, without URL or spreadsheet syntax."""
        if cell.endswith(".0") and not self.score_name(cell):
            return [strip_serialization_syntax(cell)]
        if "%" in cell and "://" not in cell and not self._is_file_name(cell):
            cell = unquote(cell) if self._is_file_name(unquote(cell)) else cell
        if not _KEY_SYNTAX.search(cell):
            return [cell]
        if cell.startswith("="):
            cell = normalize_cell_text(cell)
        if "://" in cell:
            cell = unquote(re.sub(r"\?[^\s;|]*", "", cell))
        if normalize_name(cell) in self._paths_by_name:
            return [cell]  # a file name may itself contain a comma or brackets
        if cell.startswith("["):
            cell = strip_serialization_syntax(cell)
        text = _SEPARATOR_AFTER_EXTENSION.sub(r"\1;", cell)
        names: list[str] = []
        for part in map(strip_quotes, re.split(r"[;|\n]", text)):
            is_single_name = is_picture_name(part) or self.score_name(part)
            names += [part] if is_single_name else map(strip_quotes, part.split(","))
        return [self._respell_id(name) for name in names if name]

    def match_names(self, lines_by_name: dict[str, int], are_ids: bool) -> dict[str, list[int]]:
        """Return the indices into `files` for each name that matches any, and append to `notes`.

        Names are matched by file name, then with another extension, then as ids. `lines_by_name`
        has each name's first line number, for the InputError about an ambiguous name. `are_ids` is
        true for a column of ids, each of which may match same-named files in several directories.
        """
        matches, rejected_paths = self._match_file_names(lines_by_name, are_ids)
        # A name with an extension takes precedence over one without.
        fully_named_paths = {
            path for name, paths in matches.items() if is_picture_name(name) for path in paths
        }
        for name in [name for name in matches if not is_picture_name(name)]:
            matches[name] = [path for path in matches[name] if path not in fully_named_paths]
        self._match_other_extensions(lines_by_name, matches)
        self._match_ids(lines_by_name, matches, rejected_paths)
        self._add_note(
            "Keys given pictures of one name in several directories",
            [name for name, paths in matches.items() if _has_same_stem_across_directories(paths)],
        )
        indices = self._tree.indices_by_path
        return {name: [indices[path] for path in paths] for name, paths in matches.items() if paths}

    def _match_file_names(
        self, lines_by_name: dict[str, int], are_ids: bool
    ) -> tuple[dict[str, list[str]], set[str]]:
        """Match catalogue keys to picture files by file name, with or without an extension.

        The parameters are those of `match_names`. Returns the matching paths by name, and the
        paths that have a matching file name but were rejected for a better-matching directory.
        Raises an error with the line number if equally good matches make a name ambiguous.
        """
        rejected_paths: set[str] = set()
        disambiguated_names: dict[str, None] = {}
        base_names = {split_picture_name(name)[1] for name in lines_by_name}

        def select_paths(name: str, paths: list[str]) -> list[str]:
            if not is_picture_name(name):
                # If both 1 and 2 are keys, 1/2.jpg is a picture of 1.
                paths = [
                    path
                    for path in paths
                    if base_names.isdisjoint(self._keys_by_path[path].directory_parts[-1:])
                ]
                if are_ids:
                    return paths
                if len({normalize_name(os.path.basename(path)) for path in paths}) == len(paths):
                    return paths
            root = os.fspath(self._tree.root)
            best_paths = select_best_matching_paths(name, paths, self._table_path, root)
            if len(best_paths) > 1 and (
                is_picture_name(name) or len(_get_directories(best_paths)) > 1
            ):
                problem = format_ambiguous_match(name, best_paths)
                remedy = "Put its directory before the name, as in `2024/a.jpg`."
                raise make_line_error(self._table_path, lines_by_name[name], f"{problem} {remedy}")
            if len(best_paths) < len(paths):
                rejected_paths.update(set(paths) - set(best_paths))
                disambiguated_names[name] = None
            return best_paths

        # The 12 of 1987/12 is not a file name, so such a key is matched only as an id.
        names = [name for name in lines_by_name if not _SLASHED_ID.fullmatch(name)]
        matches = match_names_to_files(names, self._suffix_index, self._table_path, select_paths)
        # `select_paths` is not called for a name that is a valid path relative to the table.
        for name, paths in matches.items():
            directory, base_name = split_picture_name(name)
            has_other_candidates = len(self._paths_by_name.get(base_name, ())) > len(paths)
            if not directory and is_picture_name(name) and has_other_candidates:
                disambiguated_names[name] = None
        self._add_note("Names of several files, given the best match", disambiguated_names)
        return matches, rejected_paths

    def _is_file_name(self, name: str) -> bool:
        """Return whether a picture has the base name of `name`, with or without an extension."""
        return split_picture_name(name)[1] in self._paths_by_name

    def _match_other_extensions(
        self, lines_by_name: dict[str, int], matches: dict[str, list[str]]
    ) -> None:
        """Add to `matches` the unmatched names whose stem identifies one unmatched file.

        A catalogue often names the TIFF masters, while the library has their JPEG copies.
        """
        unmatched_names = [
            name for name in lines_by_name if name not in matches and is_picture_name(name)
        ]
        names_by_stem = {name.rpartition(".")[0]: name for name in unmatched_names}
        matched_paths = {path for paths in matches.values() for path in paths}
        paths_by_stem = match_names_to_files(
            names_by_stem, self._suffix_index, self._table_path, lambda name, paths: []
        )
        new_matches = {
            names_by_stem[stem]: paths
            for stem, paths in paths_by_stem.items()
            if matched_paths.isdisjoint(paths)
        }
        self._add_note("Names matched to a file with another suffix", new_matches)
        matches |= new_matches

    def _match_ids(
        self, lines_by_name: dict[str, int], matches: dict[str, list[str]], excluded_paths: set[str]
    ) -> None:
        """Add unmatched pictures to `matches`, under the names that are their ids, with a note.

        A picture matches the longest id that is a prefix of its name, and else its directory's id.
        `excluded_paths` are skipped.
        """
        names_by_id: dict[str, dict[DirectoryParts, list[str]]] = defaultdict(dict)
        for name in lines_by_name:
            if not is_picture_name(name):
                directory, base_name = split_picture_name(name.rstrip("/\\"))
                names_by_id[base_name].setdefault(directory, []).append(name)
        excluded_paths = excluded_paths.union(*matches.values())
        new_matches = []
        for path, picture in self._keys_by_path.items() if names_by_id else ():
            if path not in excluded_paths and (names := _find_matching_keys(picture, names_by_id)):
                new_matches.append((path, names[0]))
                for name in names:
                    matches.setdefault(name, []).append(path)
        if new_matches:
            path, name = new_matches[0]
            self.notes.append(
                f"Pictures matched by their directory or the start of their name: "
                f"{len(new_matches):,}, "
                f"such as {format_short_repr(os.path.basename(path))} to {format_short_repr(name)}."
            )

    def _respell_id(self, name: str) -> str:
        """Return the id `name` with `/` and `:` replaced by the `_`, `-` or `.` that a picture has.

        No file can be named 1987/12, so it matches 1987_12.jpg or 1987-12.jpg, and never 12.jpg. If
        no picture has such an id, only trailing slashes are removed.
        """
        if is_picture_name(name) or not _INVALID_NAME_CHARACTER.search(name):
            return name
        spellings = [_INVALID_NAME_CHARACTER.sub(separator, name) for separator in "_-."]
        return next(
            (spelling for spelling in spellings if normalize_name(spelling) in self._candidate_ids),
            name.rstrip("/"),
        )

    def _add_note(self, description: str, names: Collection[str]) -> None:
        """Append `description` to `notes`, with a count and examples, unless `names` is empty."""
        if names:
            self.notes.append(
                f"{description}: {len(names):,}, such as {format_name_list(names, 3)}."
            )


def _iter_picture_keys(paths: list[str]) -> Iterator[tuple[str, _PictureKeys]]:
    """Yield each of `paths` with the ids and directories by which a key can match it."""
    directories = _get_directories(paths)
    if not directories:
        return
    # The directories above the common one do not distinguish any pictures.
    common_directory = os.path.commonpath([directory + os.sep for directory in directories])
    prefix_length = len(os.path.dirname(common_directory))
    parts_by_directory = {
        directory: split_directory_path(directory[prefix_length:]) for directory in directories
    }
    for path in paths:
        stem = normalize_name(get_file_stem(path))
        parts = parts_by_directory[path.rpartition(os.sep)[0]]
        prefixes = [stem[: boundary.start()] for boundary in _ID_BOUNDARY.finditer(stem)]
        yield path, _PictureKeys([stem, *reversed(prefixes), *reversed(parts)], parts)


def _find_matching_keys(
    picture: _PictureKeys, names_by_id: dict[str, dict[DirectoryParts, list[str]]]
) -> list[str]:
    """Return the catalogue's names for the best of `picture.ids` that has any.

    `names_by_id` is keyed by a name's base name and then by its directory, which must be a suffix
    of the picture's directories above that id.
    """
    parts = picture.directory_parts
    stem_id_count = len(picture.ids) - len(parts)
    for index, candidate_id in enumerate(picture.ids):
        if candidate_id not in names_by_id or (
            index == 0 and parts[-1:] and parts[-1] in names_by_id
        ):
            continue  # the full stem is still unmatched, so its directory took precedence
        parent_parts = parts if index < stem_id_count else parts[: len(picture.ids) - index - 1]
        for start in range(len(parent_parts) + 1):
            if names := names_by_id[candidate_id].get(parent_parts[start:]):
                return names
    return []


def _get_directories(paths: list[str]) -> set[str]:
    """Return the distinct parent directories of `paths`."""
    return {path.rpartition(os.sep)[0] for path in paths}


def _has_same_stem_across_directories(paths: list[str]) -> bool:
    """Return whether two of `paths` have the same normalized stem in different directories."""
    if len(paths) < 2:
        return False
    locations = {(os.path.dirname(path), normalize_name(get_file_stem(path))) for path in paths}
    return len({stem for _, stem in locations}) < len(locations)
