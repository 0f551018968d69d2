"""Merge the people in the pictures' metadata with the named faces, by picture and by name.

A face's name takes precedence. If the user has given the face in a named region another name, or
none, the picture no longer has the region's name.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Mask
from semblant.datatypes.box import Box
from semblant.datatypes.metadata import KEYWORD_SEPARATOR
from semblant.datatypes.predictions import PersonAppearance
from semblant.filters.syntax_tree import split_person_names
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.vocabulary import qualify_name
from semblant.session.cache import Value
from semblant.session.video_frames import VideoFrames
from semblant.storage.faces import (
    get_faces_by_picture,
    is_face_pass_enabled,
    list_named_faces,
    list_pending_face_slots,
)
from semblant.storage.named_regions import get_named_regions
from semblant.storage.person_queries import get_overruled_names, get_tagged_names, list_tagged_slots
from semblant.storage.pictures import PictureRepository
from semblant.storage.rereading import list_outdated_slots


class PeopleSession(Protocol):
    """The members of `ReadSession` that this module uses."""

    db: sqlite3.Connection
    pictures: PictureRepository

    @property
    def frames(self) -> VideoFrames: ...

    @property
    def library_taxonomy(self) -> LibraryTaxonomy: ...

    def get_cached(self, compute_value: Callable[..., Value], *args: Hashable) -> Value: ...


class PersonBoxes(NamedTuple):
    """Where some people are, as arrays by slot."""

    counts: NDArray[np.uint32]  # of their boxes
    has_boxless: Mask
    center_ranges: list[Floats]  # for each axis: (minimum or maximum, slot); NaN without a box


def get_appearances(
    session: PeopleSession, slots: Sequence[int]
) -> dict[int, list[PersonAppearance]]:
    """Return the named people in each of `slots`, faces first. A slot may be a video's frame."""
    db = session.db
    video_slots = session.frames.get_video_slots(np.array(slots, np.int64)).tolist()
    picture_ids, sizes = session.pictures.get_ids_and_sizes(video_slots)
    times = session.frames.get_times(slots)
    distinct_ids = list(set(picture_ids))
    faces_by_frame = defaultdict(list)
    for face in chain.from_iterable(get_faces_by_picture(db, distinct_ids).values()):
        faces_by_frame[face.picture_id, face.time].append(face)
    names_by_picture = get_tagged_names(db, distinct_ids)
    regions_by_picture = get_named_regions(db, list(names_by_picture))
    overruled_names = session.get_cached(_read_overruled_names)
    appearances_by_slot = {}
    for slot, picture_id, time, size in zip(slots, picture_ids, times, sizes, strict=True):
        faces = faces_by_frame[picture_id, time]
        appearances = [PersonAppearance(face.name, "face", face.box) for face in faces if face.name]
        omitted_names = {each.name.casefold() for each in appearances}
        omitted_names.update(overruled_names.get(picture_id, ()))
        for name in names_by_picture[picture_id]:
            if name.casefold() not in omitted_names:
                boxes = (
                    Box.from_fractions(region.box, *size)
                    for region in regions_by_picture[picture_id]
                    if region.name.casefold() == name.casefold()
                )
                appearances.append(PersonAppearance(name, "metadata", next(boxes, None)))
        appearances_by_slot[slot] = appearances
    return appearances_by_slot


def list_picture_appearances(
    session: PeopleSession, slots: Sequence[int]
) -> list[list[PersonAppearance]]:
    """Return `get_appearances` in the order of `slots`, with a video's people listed once each."""
    if not session.library_taxonomy.user_concepts.person_names:
        return [[] for _ in slots]
    appearances_by_slot = get_appearances(session, session.frames.expand_slots(slots).tolist())
    for slot in slots:
        if session.frames and session.frames.video_mask[slot]:
            frames = map(appearances_by_slot.__getitem__, session.frames.list_slots(slot))
            # A face is sorted last, and so replaces the same name in the metadata.
            appearances = sorted(chain(*frames), key=lambda each: each.source == "face")
            appearances_by_slot[slot] = list({each.name: each for each in appearances}.values())
    return [appearances_by_slot[slot] for slot in slots]


def list_names(appearances: Iterable[PersonAppearance]) -> list[str]:
    return sorted({appearance.name for appearance in appearances})


def join_names(appearances: Iterable[PersonAppearance]) -> str | None:
    """Return the value of the field `people`."""
    return KEYWORD_SEPARATOR.join(list_names(appearances)) or None


def compute_person_mask(session: PeopleSession, joined_names: str) -> Mask:
    """Return the slots that have one of the people of a person concept's `joined_names`."""
    names = split_person_names(joined_names)
    space_id = session.pictures.space_id
    overruled_names = session.get_cached(_read_overruled_names)
    tagged_slots = [
        slot
        for slot, picture_id, name in list_tagged_slots(session.db, space_id, names)
        if name.casefold() not in overruled_names.get(picture_id, ())
    ]
    mask = np.zeros(session.pictures.slot_count, bool)
    mask[session.frames.expand_slots(tagged_slots)] = True
    mask[[face.slot for face in list_named_faces(session.db, space_id, names)]] = True
    return mask


def compute_person_boxes(session: PeopleSession, joined_names: str) -> PersonBoxes:
    """Return the counts and positions of the people of a person concept's `joined_names`."""
    names = set(split_person_names(joined_names))
    slot_count = session.pictures.slot_count
    counts = np.zeros(slot_count, np.uint32)
    has_boxless = np.zeros(slot_count, bool)
    center_ranges = list(np.full((2, 2, slot_count), np.nan, np.float32))
    slots = np.flatnonzero(session.get_cached(compute_person_mask, joined_names)).tolist()
    rows = []
    for slot, appearances in get_appearances(session, slots).items():
        boxes = [appearance.box for appearance in appearances if appearance.name in names]
        rows += [(slot, *box) for box in boxes if box]
        has_boxless[slot] = None in boxes
    table = np.array(rows, np.int64).reshape(-1, 5)
    np.add.at(counts, table[:, 0], 1)
    for axis, (minimums, maximums) in enumerate(center_ranges):
        centers = (table[:, 1 + axis] + table[:, 3 + axis]) / 2
        np.fmin.at(minimums, table[:, 0], centers)
        np.fmax.at(maximums, table[:, 0], centers)
    return PersonBoxes(counts, has_boxless, center_ranges)


def compute_people_examined_mask(session: PeopleSession) -> Mask:
    """Return the slots whose metadata, and faces if those are enabled, `index` has read."""
    space_id = session.pictures.space_id
    mask = np.ones(session.pictures.slot_count, bool)
    mask[list_outdated_slots(session.db, space_id)] = False
    if is_face_pass_enabled(session.db):
        mask[list_pending_face_slots(session.db, space_id)] = False
    return mask


def find_overruled_concepts(session: PeopleSession) -> dict[int, set[str]]:
    """Return {slot: keyword concepts} for the names that the user has overruled."""
    library_taxonomy = session.library_taxonomy
    find_concept = library_taxonomy.taxonomy.find_concept
    names_by_picture = session.get_cached(_read_overruled_names)
    concepts_by_name = {}
    for name in set().union(*names_by_picture.values()):
        concept = find_concept(qualify_name(name, "person")) or find_concept(name)
        if concept and library_taxonomy.is_user_concept(concept.name):
            concepts_by_name[name] = concept.name
    slots_by_picture = session.pictures.get_slots_by_picture_id(list(names_by_picture))
    return {
        slot: set(filter(None, map(concepts_by_name.get, names_by_picture[picture_id])))
        for picture_id, slot in slots_by_picture.items()
    }


def _read_overruled_names(session: PeopleSession) -> dict[int, set[str]]:
    return get_overruled_names(session.db)
