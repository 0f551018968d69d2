"""Copy pictures into one directory, without overwriting any file."""

import filecmp
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from semblant.common.atomic_write import replace_atomically
from semblant.media.output_files import create_directories
from semblant.media.verification import compute_file_digest


class ContentChangedError(Exception):
    """A source file does not have the expected digest."""


class PictureCopier:
    """Copies pictures and their companions to `output_directory`, reusing identical copies."""

    def __init__(self, output_directory: Path) -> None:
        """Create `output_directory` if necessary, and register the files that it contains."""
        self._output_directory = output_directory
        create_directories(output_directory)
        self._used_stems: set[str] = set()  # case-folded, as some file systems ignore case
        # Files of the output directory, keyed by source name and size until a lookup hashes them.
        self._unhashed_paths: dict[tuple[str, int], list[Path]] = defaultdict(list)
        self._paths_by_digest: dict[tuple[str, str], Path] = {}  # keyed by source name and digest
        self._last_suffix_by_stem: dict[str, int] = defaultdict(lambda: 1)
        for path in sorted(output_directory.iterdir()):
            self._register_file(path)

    def copy_picture(
        self, picture: Path, expected_digest: str, companions: Sequence[Path]
    ) -> tuple[list[Path], list[Path]]:
        """Copy `picture` and `companions`. Return the copies, and the conflicting `companions`.

        The names of `companions` start with the stem of `picture`, and their copies get the stem of
        its copy. A companion conflicts if its target exists with other content. Raises
        ContentChangedError, and copies nothing, unless the hexadecimal SHA-256 of `picture` is
        `expected_digest`.
        """
        picture_copy = self._find_existing_copy(picture, expected_digest)
        if picture_copy:
            _verify_digest(picture, expected_digest)  # `companions` may belong to a replacement
        else:
            stem = self._find_unused_stem(picture.stem)
            picture_copy = self._output_directory / (stem + picture.suffix)
            self._copy_file(picture, picture_copy, expected_digest)
        copies = [picture_copy]
        conflicts = []
        for source in companions:
            target = self._output_directory / (picture_copy.stem + source.name[len(picture.stem) :])
            if not os.path.lexists(target):
                self._copy_file(source, target)
            elif not filecmp.cmp(source, target, shallow=False):
                conflicts.append(source)
                continue
            copies.append(target)
        return copies, conflicts

    def _find_existing_copy(self, picture: Path, digest: str) -> Path | None:
        """Return an earlier copy of `picture` with the hexadecimal SHA-256 `digest`, if any.

        Each candidate is hashed once, so the total cost is linear in the number of files.
        """
        candidates = self._unhashed_paths[picture.name, picture.stat().st_size]
        while candidates:
            path = candidates.pop()
            with suppress(OSError):  # an unreadable file is not a usable copy
                self._paths_by_digest[picture.name, compute_file_digest(path).hex()] = path
        return self._paths_by_digest.get((picture.name, digest))

    def _copy_file(self, source: Path, target: Path, expected_digest: str | None = None) -> None:
        """Copy `source` with its timestamps to `target`, and register the copy.

        Raises FileExistsError if `target` exists, and ContentChangedError if `expected_digest` is
        given and differs from the copy's.
        """
        with replace_atomically(target) as temporary_path:
            shutil.copyfile(source, temporary_path)
            if expected_digest:
                _verify_digest(temporary_path, expected_digest)
            status = source.stat()
            os.utime(temporary_path, ns=(status.st_atime_ns, status.st_mtime_ns))
            target.touch(exist_ok=False)  # fails if the name was taken after the listing
        self._register_file(target)

    def _find_unused_stem(self, stem: str) -> str:
        """Return `stem`, or else `stem_N`, such that no output file has it with any extension.

        Otherwise another shot's a.cr2 would become the companion of this a.jpg.
        """
        key = stem.casefold()
        candidate = stem
        while candidate.casefold() in self._used_stems:
            self._last_suffix_by_stem[key] += 1
            candidate = f"{stem}_{self._last_suffix_by_stem[key]}"
        return candidate

    def _register_file(self, path: Path) -> None:
        """Mark the stem of `path` as used, and record `path` as a candidate for reuse."""
        stem = path.stem.casefold()
        self._used_stems.add(stem)
        if path.suffix.lower() == ".xmp":  # a.jpg.xmp also uses the stem "a"
            self._used_stems.add(Path(stem).stem)
        if path.is_file():
            unnumbered_name = re.sub(r"_\d+$", "", path.stem) + path.suffix
            for name in {path.name, unnumbered_name}:
                self._unhashed_paths[name, path.stat().st_size].append(path)


def _verify_digest(path: Path, expected_digest: str) -> None:
    """Raise ContentChangedError unless `expected_digest` is the hexadecimal SHA-256 of `path`."""
    if compute_file_digest(path).hex() != expected_digest:
        raise ContentChangedError
