"""Walk a directory tree, reading names and file status without opening any file."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from semblant.common.file_signature import FileSignature, get_file_signature
from semblant.media.bundles import is_application_cache
from semblant.media.cloud import is_placeholder, parse_stub_name
from semblant.media.exclusions import ExclusionRules

# System directories. Names that start with a dot are ignored too: ._*, .thumbnails, .Trash-1000.
_IGNORED_NAMES = frozenset(
    b"@eadir @recycle @recently-snapshot #recycle #snapshot $recycle.bin recycler __macosx "
    b"lost+found node_modules".split()
) | {b"system volume information"}
# A fast filter that precedes `is_ignored_name`.
_IGNORED_FIRST_BYTES = {
    ord("."),
    *(name[0] for name in _IGNORED_NAMES),
    *(name.upper()[0] for name in _IGNORED_NAMES),
}


@dataclass
class DirectoryListing:
    """The files of one directory. Names and paths are bytes in the file system's encoding."""

    directory: bytes
    is_link: bool = False
    is_mount: bool = False  # on another device than its parent
    files: dict[bytes, FileSignature] = field(default_factory=dict)
    errors_by_path: dict[bytes, str] = field(default_factory=dict)  # messages, by full path
    has_excluded_entries: bool = False
    # Names of placeholders, which are in `files` too, and of files that a stub has replaced.
    cloud_only_names: set[bytes] = field(default_factory=set)


def is_ignored_name(name: bytes) -> bool:
    """Return whether the base name `name` is hidden or belongs to a system directory."""
    return name.startswith(b".") or name.lower() in _IGNORED_NAMES


def is_within_directory(path: bytes, directory: bytes) -> bool:
    """Return whether `path` is `directory` or lies below it, without resolving links."""
    return path == directory or path.startswith(os.path.join(directory, b""))


def iterate_reaching_ancestors(directory: bytes, skipped_directory: bytes) -> Iterator[bytes]:
    """Yield the ancestors of `directory`, nearest first, from which a walk would reach it.

    Stops at an ignored name, an application cache or `skipped_directory`, which a walk omits.
    """
    parent, name = os.path.split(directory)
    while (
        name
        and not is_ignored_name(name)
        and not is_application_cache(directory)
        and parent != skipped_directory
    ):
        yield parent
        directory = parent
        parent, name = os.path.split(directory)


def walk_directory_tree(
    root: bytes, skipped_directory: bytes, exclusions: ExclusionRules | None = None
) -> Iterator[DirectoryListing]:
    """Yield a listing of `root` and of each directory below it, parents first.

    Omits the tree at the real path `skipped_directory`, ignored names, application caches and
    `exclusions`. A link is followed only if the walk does not otherwise reach its target. Errors
    are recorded in `errors_by_path`.
    """
    real_root = os.path.realpath(root)
    match_exclusion = exclusions.match_path if exclusions else None
    covered_roots = {real_root}  # the real paths of the trees that this walk covers
    stack = [(DirectoryListing(root), real_root)]
    while stack:
        listing, real_path = stack.pop()
        if real_path == skipped_directory:
            continue
        try:
            subdirectories = _scan_directory(listing, match_exclusion)
            device = os.stat(listing.directory).st_dev if subdirectories else 0
        except OSError as error:
            subdirectories = []
            listing.errors_by_path[listing.directory] = describe_os_error(error)
            listing.files.clear()
            listing.cloud_only_names.clear()
        for entry in sorted(subdirectories, key=lambda entry: entry.name):
            if not _is_link(entry):
                real_child = os.path.join(real_path, entry.name)
                if real_child not in covered_roots:
                    is_mount = entry.stat().st_dev not in (device, 0)  # Windows leaves it at 0
                    stack.append((DirectoryListing(entry.path, is_mount=is_mount), real_child))
                continue
            target = os.path.realpath(entry.path)
            if is_within_directory(real_path, target) or is_within_directory(real_root, target):
                listing.errors_by_path[entry.path] = "a link to an ancestor directory"
                continue
            ancestors = iterate_reaching_ancestors(target, skipped_directory)
            if covered_roots.isdisjoint([target, *ancestors]):
                covered_roots.add(target)
                stack.append((DirectoryListing(entry.path, is_link=True), target))
        yield listing


def _scan_directory(
    listing: DirectoryListing, match_exclusion: Callable[[bytes], object] | None
) -> list[os.DirEntry[bytes]]:
    """Add the files and errors of `listing.directory` to `listing`; return its subdirectories.

    Paths for which `match_exclusion` is truthy are skipped. Raises OSError if the directory cannot
    be listed. Most of a rescan is spent in this loop.
    """
    files = listing.files
    subdirectories = []
    evicted_names = []
    with os.scandir(listing.directory) as entries:
        for entry in entries:
            name = entry.name
            if name[0] in _IGNORED_FIRST_BYTES and is_ignored_name(name):
                if evicted_name := parse_stub_name(name):
                    evicted_names.append(evicted_name)
                continue
            if match_exclusion and match_exclusion(entry.path):
                listing.has_excluded_entries = True
                continue
            try:
                status = entry.stat()
            except OSError as error:
                prefix = "a broken link: " if entry.is_symlink() else ""
                listing.errors_by_path[entry.path] = prefix + describe_os_error(error)
                continue
            if stat.S_ISREG(status.st_mode):
                files[name] = get_file_signature(status)
                if is_placeholder(status):
                    listing.cloud_only_names.add(name)
            elif stat.S_ISDIR(status.st_mode) and not is_application_cache(entry.path):
                subdirectories.append(entry)
    for name in evicted_names:
        is_excluded = match_exclusion and match_exclusion(os.path.join(listing.directory, name))
        if name not in files and not is_ignored_name(name) and not is_excluded:
            listing.cloud_only_names.add(name)
    return subdirectories


def _is_link(entry: os.DirEntry[bytes]) -> bool:
    """Return whether the directory `entry` is a symbolic link or a Windows junction."""
    if sys.platform == "win32" and not entry.is_symlink():  # a junction can make a loop too
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return entry.is_symlink()


def describe_os_error(error: OSError) -> str:
    """Return the operating system's message for `error`, in lower case."""
    return (error.strerror or str(error)).lower()
