"""Define albums, saved searches and tag corrections."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Album:
    """A named set of pictures. One whose files are deleted is omitted until it is restored."""

    id: int
    name: str
    picture_count: int
    cover_id: int | None  # of the picture that was added first; None if the album is empty
    condition: str  # the `where` that selects its pictures


@dataclass(frozen=True)
class SavedSearch:
    """A named search. `Library.run_saved_search` runs it on the current pictures."""

    id: int
    name: str
    # Arguments of `Library.search`. `where` is a list of conditions, and a picture is its digest.
    # The examples that are vectors are under `vectors`.
    options: dict[str, Any] = field(hash=False)


@dataclass(frozen=True)
class TagCorrection:
    """The user's statement that a picture has a tag, or that a tag is wrong."""

    picture_id: int
    path: Path
    label: str
    concept: str
    is_present: bool
