"""Find the RAW files and videos that share their stem with a picture, from names alone."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable

from semblant.media.extensions import (
    RAW_EXTENSIONS,
    VIDEO_EXTENSIONS,
    get_extension,
    get_picture_stem,
    is_raw_file_name,
)

_NON_PICTURE_EXTENSIONS = RAW_EXTENSIONS | VIDEO_EXTENSIONS | {"aae", "json", "xmp"}


def find_same_stem_pictures(names: Collection[bytes]) -> dict[bytes, list[bytes]]:
    """Return the pictures among `names` that each RAW file or video among them may belong to."""
    stem_by_companion = _get_companion_stems(names)
    names_by_stem = _group_pictures_by_stem(names) if stem_by_companion else {}
    return {name: names_by_stem.get(stem, []) for name, stem in stem_by_companion.items()}


def find_affected_companions(names: Iterable[bytes], changed_names: Iterable[bytes]) -> set[bytes]:
    """Return the RAW files and videos among `names` with the stem of a picture in `changed_names`.

    They may have gained or lost that picture.
    """
    stem_by_companion = _get_companion_stems(names)
    changed_stems = _group_pictures_by_stem(changed_names) if stem_by_companion else {}
    return {name for name, stem in stem_by_companion.items() if stem in changed_stems}


def _get_companion_stems(names: Iterable[bytes]) -> dict[bytes, bytes]:
    """Return, for each possible companion in `names`, the stem of its picture."""
    return {
        name: stem
        for name in names
        if (stem := _get_stem(name) if is_raw_file_name(name) else get_picture_stem(name))
    }


def _group_pictures_by_stem(names: Iterable[bytes]) -> dict[bytes, list[bytes]]:
    """Return `names` grouped by stem, without the sidecars, RAW files and videos."""
    groups = defaultdict(list)
    for name in names:
        if get_extension(name) not in _NON_PICTURE_EXTENSIONS:
            groups[_get_stem(name)].append(name)
    return groups


def _get_stem(name: bytes) -> bytes:
    return os.path.splitext(name)[0]
