"""Find a picture's Google Takeout sidecar by its name.

For `a.jpg` it is `a.jpg.json` or `a.jpg.supplemental-metadata.json`, truncated to 46 characters
before `.json`. `a(1).jpg` has `a.jpg(1).json`, and `a-edited.jpg` shares the sidecar of `a.jpg`.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from semblant.media.extensions import PICTURE_EXTENSIONS, VIDEO_EXTENSIONS

_SUPPLEMENT = ".supplemental-metadata"
_MIN_TRUNCATED_BYTES = 46
_MAX_CANDIDATE_COUNT = 20  # long names that share their truncated form
_COUNTER_PATTERN = re.compile(r"\(\d+\)$")
# Takeout writes these in the language of the account.
_EDIT_SUFFIXES = (
    *"""-edited -effects -smile -mix -bearbeitet -modifié -editado -editada -editat -modificato
    -bewerkt -edytowane -upraveno -redigerad -redigeret -redigert -muokattu -измененный -編集済み
    -已修改 -수정됨""".split(),
    "-ha editado",
)
_EDITABLE_EXTENSIONS = (".heic", ".jpg", ".jpeg", ".png", ".dng")  # an edit may change the format


class TakeoutCandidate(NamedTuple):
    """A JSON file whose name suits a picture."""

    name: bytes
    # If the name is ambiguous, the stem with which the sidecar's title must start.
    required_stem: str = ""

    def accepts_title(self, title: str) -> bool:
        """Return whether a sidecar's `title` is empty or starts with `required_stem`.

        Case and punctuation are ignored, because a file name replaces some punctuation.
        """
        title_letters, stem_letters = (
            re.sub(r"[\W_]", "", _fold_name(text)) for text in (title, self.required_stem)
        )
        return not title or title_letters.startswith(stem_letters)


class TakeoutMatcher:
    """Match the JSON files of one directory with its pictures, ignoring letter case."""

    def __init__(self, json_names: Iterable[bytes]) -> None:
        self._names_by_key: dict[tuple[str, str], list[bytes]] = defaultdict(list)
        self._names_by_long_base: dict[str, list[bytes]] = defaultdict(list)
        for name in sorted(json_names):
            base, counter = _split_counter(os.path.splitext(_fold_name(name))[0])
            self._names_by_key[base, counter].append(name)
            if _may_be_truncated(base):
                self._names_by_long_base[base].append(name)

    def list_candidates(self, picture_name: bytes) -> list[TakeoutCandidate]:
        """Return the JSON files that may describe the file `picture_name`, likeliest first."""
        if not self._names_by_key:
            return []
        candidates: dict[bytes, TakeoutCandidate] = {}
        for stem, extension, counter in _iterate_original_names(_fold_name(picture_name)):
            for candidate in self._iterate_candidates(stem, extension, counter):
                candidates.setdefault(candidate.name, candidate)
        # Where a.jpg and a.JPG both exist, each has a sidecar with its own spelling.
        ordered = list(candidates.values())
        ordered.sort(key=lambda candidate: not candidate.name.startswith(picture_name))
        return ordered[:_MAX_CANDIDATE_COUNT]

    def _iterate_candidates(
        self, stem: str, extension: str, counter: str
    ) -> Iterator[TakeoutCandidate]:
        """Yield the JSON files for the uploaded name `stem + extension`, longest name first."""
        full_base = stem + extension + _SUPPLEMENT
        for length in range(len(full_base), 0, -1):
            base = full_base[:length]
            if length >= len(stem + extension):
                yield from map(TakeoutCandidate, self._names_by_key.get((base, counter), ()))
            elif base == stem or _may_be_truncated(base):
                names = self._names_by_key.get((base, counter), [])
                if not counter:  # different names can collide when they are truncated
                    names = names + self._names_by_long_base.get(base, [])[:_MAX_CANDIDATE_COUNT]
                yield from (TakeoutCandidate(name, stem) for name in names)
            elif length < len(stem):
                return


def is_takeout_name(name: bytes) -> bool:
    """Return whether the JSON file `name` has a picture or video extension, as in a.jpg.json.

    Few programs other than Takeout write such names.
    """
    extensions = re.split(r"[.(]", _fold_name(name))[1:]
    return not (PICTURE_EXTENSIONS | VIDEO_EXTENSIONS).isdisjoint(extensions)


def _iterate_original_names(picture_name: str) -> Iterator[tuple[str, str, str]]:
    """Yield each (stem, extension, counter) under which `picture_name` may have been uploaded."""
    literal_stem, extension = os.path.splitext(picture_name)
    yield literal_stem, extension, ""
    stem, counter = _split_counter(literal_stem)
    if counter:
        yield stem, extension, counter
    if original_stem := _remove_edit_suffix(stem):
        for original_extension in dict.fromkeys((extension, *_EDITABLE_EXTENSIONS)):
            yield original_stem + counter, original_extension, ""
            base, inner_counter = _split_counter(original_stem)
            yield base, original_extension, counter or inner_counter


def _remove_edit_suffix(stem: str) -> str | None:
    """Return `stem` without a suffix such as -edited, which may be truncated; None without one."""
    base, hyphen, ending = stem.rpartition("-")
    suffix = hyphen + ending
    is_truncated_suffix = _may_be_truncated(stem) and any(
        each.startswith(suffix) for each in _EDIT_SUFFIXES
    )
    return base if suffix in _EDIT_SUFFIXES or is_truncated_suffix else None


def _split_counter(stem: str) -> tuple[str, str]:
    """Split "a(1)" into ("a", "(1)"). The counter is empty if `stem` has none."""
    match = _COUNTER_PATTERN.search(stem)
    return (stem[: match.start()], match[0]) if match else (stem, "")


def _may_be_truncated(text: str) -> bool:
    """Return whether `text` is long enough for Takeout to have truncated it."""
    return len(os.fsencode(text)) >= _MIN_TRUNCATED_BYTES


def _fold_name(name: str | bytes) -> str:
    """Return `name` as lower-case NFC text."""
    return unicodedata.normalize("NFC", os.fsdecode(name)).lower()
