"""Restoring file names that a labelling tool percent-encoded or renamed on upload."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import unquote

from semblant.exchange.parsing.file_tree import FileTree, get_file_stem
from semblant.exchange.parsing.text import normalize_name

# Label Studio prefixes 8 hexadecimal digits, as in 1a2b3c4d-photo.jpg or 1a2b3c4d__photo.jpg.
_HASH_PREFIXED = re.compile(r"([0-9a-f]{8})(?:-|__)(.+)")
_LOCAL_FILES_URL = "/local-files/?d="  # precedes the path of a file that Label Studio serves


def restore_names(names: Sequence[str], tree: FileTree) -> dict[str, str]:
    """Return the probable original of each of `names` that is encoded or has a hash prefix.

    A prefix is removed only if the rest identifies one file name in `tree`. Other names are
    omitted.
    """
    originals = {name: _decode_url(name) for name in names}
    prefixed = {
        name: match
        for name, decoded in originals.items()
        if (match := _HASH_PREFIXED.fullmatch(re.split(r"[/\\]", decoded)[-1]))
    }
    # If no prefix has a letter, they are dates or serial numbers, as in 20240131-beach.jpg.
    if not all(match[1].isdecimal() for match in prefixed.values()):
        names_by_upload_name = _index_upload_names(tree)
        for name, match in prefixed.items():
            file_names = names_by_upload_name.get(_sanitize_name(match[2]), set())
            if len(file_names) == 1:
                originals[name] = originals[name].removesuffix(match[0]) + next(iter(file_names))
    return {name: original for name, original in originals.items() if original != name}


def _decode_url(name: str) -> str:
    """Return `name` percent-decoded, without Label Studio's URL prefix or a URL's query string."""
    path = name.rpartition(_LOCAL_FILES_URL)[2]
    return unquote(path.partition("?")[0] if "://" in path else path)


def _index_upload_names(tree: FileTree) -> dict[str, set[str]]:
    """Return the pictures' names, with and without the suffix, keyed by their sanitized form."""
    names: dict[str, set[str]] = defaultdict(set)
    for path in tree.pictures:
        for name in (os.path.basename(path), get_file_stem(path)):
            names[_sanitize_name(name)].add(normalize_name(name))
    return names


def _sanitize_name(name: str) -> str:
    """Return `name` normalized, with `_` for spaces, and without symbols other than `-` and `.`.

    That is the rule of Django's file storage, which Label Studio uses for uploads.
    """
    return re.sub(r"[^-\w.]", "", normalize_name(name).replace(" ", "_"))
