"""Write conditions for the words of directory names and file names."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from semblant.session.library_facts import declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.storage.files import FileRepository
from semblant.storage.search_names import list_picture_directories, read_picture_file_names
from semblant.understanding.name_index import NameIndex, split_tokens
from semblant.understanding.readings import join_conditions, quote_value

_MAX_LISTED_NAMES = 20  # more are selected by `contains`, which also matches parts of words
_CAMERA_NAME_PATTERN = r"_?(img|dsc|pict|scan|[a-z]{1,4}\d)|[a-z0-9]{3}_\d{4}\b|[0-9a-f-]{12}"
_SEPARATOR = os.fsencode(os.sep)
# Beside one of these, a directory named "train" is a split of a dataset.
_DATASET_SPLITS = frozenset({b"test", b"val", b"valid", b"validation"})

_DirectoryMatch = tuple[list[str], list[str]]  # the distinctive names, and the universal ones


class DirectoryNames(NamedTuple):
    """The names of the indexed directories, and of the directories in them."""

    distinctive: NameIndex  # those that hold only some of the pictures
    universal: NameIndex  # those that hold all of them


def find_directory_names(
    session: ReadSession, words: Sequence[str], include_universal: bool = False
) -> list[str]:
    """Return folded names of directories that have `words`, up to a limit.

    A directory that holds every picture counts only with `include_universal`, if no other matches.
    """
    distinctive_names, universal_names = _match_directory_names(session, *words)
    return distinctive_names or (universal_names if include_universal else [])


def _merge_names(name_lists: Iterable[Iterable[str]]) -> list[str]:
    return sorted(set().union(*name_lists))[: _MAX_LISTED_NAMES + 1]


def _merge_directory_names(matches: list[_DirectoryMatch]) -> _DirectoryMatch:
    """Merge the shards' `matches`. A name is universal only if it is so in every shard."""
    universal_names = set.intersection(*(set(names) for _, names in matches))
    all_names = set().union(*chain(*matches))
    return _merge_names([all_names - universal_names]), _merge_names([universal_names])


@declare_library_fact(_merge_directory_names)
def _match_directory_names(session: ReadSession, *words: str) -> _DirectoryMatch:
    distinctive, universal = session.get_cached(_load_directory_names)
    max_count = _MAX_LISTED_NAMES + 1
    return distinctive.find_names(words, max_count), universal.find_names(words, max_count)


@declare_library_fact(_merge_names)
def _match_file_names(session: ReadSession, *words: str) -> list[str]:
    return session.get_cached(_load_file_names).find_names(words, _MAX_LISTED_NAMES + 1)


def create_directory_condition(session: ReadSession, words: Sequence[str], names: list[str]) -> str:
    """Return the condition for the directory `names` that `words` found, or "" without any."""
    return _create_condition(session, "folder", words, names)


def create_file_name_condition(session: ReadSession, words: Sequence[str]) -> str:
    """Return the condition for the files whose names have `words`, or "" if there are none."""
    return _create_condition(session, "name", words, _match_file_names(session, *words))


def create_file_year_condition(session: ReadSession, year: str) -> str:
    """Return the condition for the files named with `year`, or "". IMG_1988 has no year."""
    names = _match_file_names(session, year)
    names = [name for name in names if not re.match(_CAMERA_NAME_PATTERN, name)]
    return _create_condition(session, "name", [year], names)


def _create_condition(
    session: ReadSession, field_key: str, words: Sequence[str], names: list[str]
) -> str:
    """Return the condition for `names`, or for `words` if the names are too many; "" for none."""
    if not names:
        return ""
    from semblant.understanding.field_names import format_field

    field = format_field(field_key, session.library_taxonomy)
    if len(names) > _MAX_LISTED_NAMES:
        conditions = (f"{field} contains {quote_value(token)}" for token in split_tokens(words))
        return join_conditions("and", conditions)
    # `name =` rejects an asterisk.
    conditions = (
        f"{field} {'contains' if '*' in name else '='} {quote_value(name)}" for name in names
    )
    return join_conditions("or", conditions)


def _load_file_names(session: ReadSession) -> NameIndex:
    return NameIndex(read_picture_file_names(session.db))


def _load_directory_names(session: ReadSession) -> DirectoryNames:
    """Return the directory names from each indexed root down, without those above it."""
    roots = sorted(FileRepository(session.db).get_root_directories(), key=len)
    prefixes = [root.rstrip(_SEPARATOR) + _SEPARATOR for root in roots]
    names: set[bytes] = set()
    universal_names: set[bytes] | None = None
    for path in list_picture_directories(session.db):
        terminated_path = path + _SEPARATOR
        prefix = next((each for each in prefixes if terminated_path.startswith(each)), None)
        components = path.split(_SEPARATOR)[prefix.count(_SEPARATOR) - 1 if prefix else -1 :]
        names.update(components)
        if universal_names is None:
            universal_names = set(components)
        universal_names.intersection_update(components)
    if not _DATASET_SPLITS.isdisjoint(names):
        names.discard(b"train")
    universal_names = universal_names or set()
    return DirectoryNames(_index_names(names - universal_names), _index_names(universal_names))


def _index_names(names: set[bytes]) -> NameIndex:
    return NameIndex(os.fsdecode(b"/".join(sorted(names))))
