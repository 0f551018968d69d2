"""Define the faces in pictures, and the people that they are clustered into."""

from dataclasses import dataclass
from pathlib import Path

from semblant.datatypes.box import Box

FACE_ANALYZER_NAME = "faces"


@dataclass(frozen=True)
class Face:
    """A detected face."""

    id: int
    picture_id: int
    box: Box
    person_id: int | None  # None if it is too small or too blurred to be recognized
    name: str | None
    time: float | None = None  # in a video, in seconds


@dataclass(frozen=True)
class Person:
    """A group of faces that show one person."""

    id: int
    name: str | None
    paths: tuple[Path, ...]  # a file of each picture
    picture_ids: tuple[int, ...]  # in the order of `paths`
    face_id: int  # the face of the highest quality, for `Library.crop_face`
    hidden: bool
    merged_ids: tuple[int, ...]  # the people that were merged into it, for `unmerge_person`
