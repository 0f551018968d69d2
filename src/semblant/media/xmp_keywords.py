"""Read flat and hierarchical keywords, and separate generated keywords from the user's."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from semblant.datatypes.metadata import KEYWORD_SEPARATOR
from semblant.media.xmp import XmpPacket

GENERATED_KEYWORD_ROOT = "Semblant"
FLAT_KEYWORDS_PROPERTY = "dc:subject"
LIGHTROOM_KEYWORDS_PROPERTY = "lr:hierarchicalSubject"
DIGIKAM_KEYWORDS_PROPERTY = "digiKam:TagsList"
# darktable tags every picture, as in darktable|format|jpg.
_GENERATED_ROOTS = (GENERATED_KEYWORD_ROOT, "darktable")
_MAX_KEYWORD_COUNT = 1000
_MAX_KEYWORD_LENGTH = 200
_CONTROLS_TO_SPACES = dict.fromkeys(
    [*range(10), *range(11, 32), *range(127, 160), 0xFFFE, 0xFFFF], " "
)

KeywordPath = tuple[str, ...]
fold_keyword_case = str.casefold


class KeywordLists(NamedTuple):
    """The unparsed entries of the three XMP keyword properties. None means an absent property."""

    flat: list[str] | None = None
    lightroom: list[str] | None = None
    digikam: list[str] | None = None

    @classmethod
    def from_packet(cls, packet: XmpPacket) -> "KeywordLists":
        return cls(
            flat=packet.get_values(FLAT_KEYWORDS_PROPERTY),
            lightroom=packet.get_values(LIGHTROOM_KEYWORDS_PROPERTY),
            digikam=packet.get_values(DIGIKAM_KEYWORDS_PROPERTY),
        )

    def join_user_keywords(self) -> str | None:
        """Return the distinct levels of the user's keywords, joined by KEYWORD_SEPARATOR.

        Returns None if they are unspecified: there is no flat list, no explicitly empty list, and
        no hierarchical keyword other than generated ones.
        """
        paths = self._list_hierarchical_paths()
        has_empty_list = [] in self
        if self.flat is None and not has_empty_list and all(map(_is_generated_path, paths)):
            return None
        return join_keywords(level for path in self.list_user_keyword_paths() for level in path)

    def list_user_keyword_paths(self) -> list[KeywordPath]:
        """Return the user's keywords, without flat ones that repeat a level of another keyword."""
        paths = self._list_hierarchical_paths()
        generated_roots = {
            root
            for root in _GENERATED_ROOTS
            if any(_is_generated_path(path, root) for path in paths)
        }
        user_paths = []
        for path in paths:
            is_bare_root = len(path) == 1 and path[0] in generated_roots
            if not is_bare_root and not _is_generated_path(path):
                user_paths.append(path)
        repeated_levels = _collect_folded_levels(user_paths)
        for root in generated_roots:
            repeated_levels |= self.find_flattened_copies(root)
        flat_paths = [
            path
            for path in map(split_keyword_path, self.flat or ())
            if len(path) == 1 and fold_keyword_case(path[0]) not in repeated_levels
        ]
        return list(dict.fromkeys(flat_paths + user_paths))

    def has_flattened_root(self) -> bool:
        """Return whether GENERATED_KEYWORD_ROOT is a flat keyword but the root of no path."""
        if GENERATED_KEYWORD_ROOT not in (self.flat or ()):
            return False
        return not any(
            fold_keyword_case(path[0]) == fold_keyword_case(GENERATED_KEYWORD_ROOT)
            for path in self._list_hierarchical_paths()
        )

    def find_flattened_copies(self, root: str = GENERATED_KEYWORD_ROOT) -> set[str]:
        """Return the case-folded flat keywords that only duplicate levels of paths below `root`.

        Programs copy every level or every leaf to the flat list. So a flat "dog" without the root
        or the other leaves was typed by the user.
        """
        flat = {fold_keyword_case(normalize_single_line(entry)) for entry in self.flat or ()}
        is_flattened = fold_keyword_case(root) in flat
        generated_levels: set[str] = set()
        for entries, separator in ((self.flat, "|"), (self.lightroom, "|"), (self.digikam, "/")):
            paths = (split_keyword_path(entry, separator) for entry in entries or ())
            generated_paths = [path for path in paths if _is_generated_path(path, root)]
            generated_levels |= _collect_folded_levels(generated_paths)
            if generated_paths and all(
                fold_keyword_case(path[-1]) in flat for path in generated_paths
            ):
                is_flattened = True
        if not is_flattened:
            return set()
        user_paths = [
            path
            for path in self._list_hierarchical_paths()
            if not _is_generated_path(path) and path != (root,)
        ]
        return (flat & generated_levels) - _collect_folded_levels(user_paths)

    def _list_hierarchical_paths(self) -> list[KeywordPath]:
        """Return the paths in both hierarchical lists, and the flat entries with several levels."""
        paths = [split_keyword_path(entry) for entry in self.lightroom or ()]
        # In digiKam's notation. Only the Lightroom list shows that AC/DC is one level.
        lightroom_entries = {"/".join(path) for path in paths}
        paths += [
            split_keyword_path(entry, "/")
            for entry in self.digikam or ()
            if entry not in lightroom_entries
        ]
        paths += [path for path in map(split_keyword_path, self.flat or ()) if len(path) > 1]
        return [path for path in paths if path]


def join_keywords(entries: Iterable[str]) -> str:
    """Return the case-insensitively distinct keywords in `entries`, joined by KEYWORD_SEPARATOR.

    Entries are split at semicolons first. The number and length of the keywords are limited.
    """
    keywords_by_folded: dict[str, str] = {}
    for word in ";".join(entries).split(";"):  # Windows' separator, and ours
        if word := word.strip()[:_MAX_KEYWORD_LENGTH].rstrip():
            keywords_by_folded.setdefault(fold_keyword_case(word), word)
    return KEYWORD_SEPARATOR.join(list(keywords_by_folded.values())[:_MAX_KEYWORD_COUNT])


def is_generated_keyword(entry: str) -> bool:
    """Return whether `entry` is a path below GENERATED_KEYWORD_ROOT."""
    return _is_generated_path(split_keyword_path(entry), GENERATED_KEYWORD_ROOT)


def split_keyword_path(entry: str, separator: str = "|") -> KeywordPath:
    """Return the non-empty levels of `entry`, split at `separator`.

    An entry below GENERATED_KEYWORD_ROOT may use | or /, whatever `separator` is, because programs
    copy entries verbatim from one list to another.
    """
    entry = normalize_single_line(entry)
    root = GENERATED_KEYWORD_ROOT.lower()
    if entry[: len(root) + 1].lower() in (f"{root}|", f"{root}/"):
        separator = entry[len(root)]
    return tuple(filter(None, map(str.strip, entry.split(separator))))


def normalize_single_line(text: str) -> str:
    """Return `text` in NFC, with runs of whitespace and control characters as single spaces."""
    if not text.isprintable():
        text = text.translate(_CONTROLS_TO_SPACES)
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _is_generated_path(path: KeywordPath, *roots: str) -> bool:
    """Return whether `path` lies below one of `roots`, which default to `_GENERATED_ROOTS`."""
    folded_roots = map(fold_keyword_case, roots or _GENERATED_ROOTS)
    return len(path) > 1 and fold_keyword_case(path[0]) in folded_roots


def _collect_folded_levels(paths: list[KeywordPath]) -> set[str]:
    return {fold_keyword_case(level) for path in paths for level in path}
