"""Resolve the pictures that a user marked as relevant or irrelevant, and explain their effect."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from semblant.common.arrays import Ids, Mask
from semblant.common.paths import encode_path_variants
from semblant.datatypes.evidence import FeedbackEvidence
from semblant.datatypes.hits import Hit
from semblant.errors import InputError
from semblant.ranking.feedback import FeedbackModel, Ranker
from semblant.search.feedback_ranker import MarkVectors
from semblant.session.picture_sources import (
    find_slot_by_content,
    get_requested_time,
    require_stored_picture,
    resolve_hit,
)
from semblant.session.read_session import ReadSession


class FeedbackSet:
    """The pictures that are marked as `relevant` or `irrelevant`, as sorted arrays of slots.

    The constructor raises `InputError` if a picture is not in the library, or has both marks.
    """

    mark_vectors: MarkVectors | None = None  # only a shard's set has them

    def __init__(
        self,
        session: ReadSession,
        relevant: Iterable[Path | Hit | int],
        irrelevant: Iterable[Path | Hit | int],
    ) -> None:
        self._frames = session.frames
        self._time_by_slot: dict[int, float | None] = {}
        relevant_paths = self._resolve_marks(session, relevant)
        irrelevant_paths = self._resolve_marks(session, irrelevant)
        if conflicting_slots := relevant_paths.keys() & irrelevant_paths.keys():
            path = relevant_paths[conflicting_slots.pop()]
            raise InputError(f"{path} is marked as both relevant and irrelevant.")
        self.relevant_slots = np.array(sorted(relevant_paths), np.int64)
        self.irrelevant_slots = np.array(sorted(irrelevant_paths), np.int64)
        self._path_by_slot = relevant_paths | irrelevant_paths

    @property
    def has_relevant_marks(self) -> bool:
        return bool(len(self.relevant_slots))

    def get_path(self, marked_slot: int) -> Path:
        """Return the path by which the user knows the picture in `marked_slot`."""
        return self._path_by_slot[marked_slot]

    def _resolve_marks(
        self, session: ReadSession, marks: Iterable[Path | Hit | int]
    ) -> dict[int, Path]:
        """Return the display path of each of `marks` by slot, and record the times of hits."""
        paths = {}
        for mark in marks:
            slot, path = _resolve_mark(session, mark)
            paths[slot] = path
            self._time_by_slot[slot] = get_requested_time(mark, None)
        return paths

    def select_frames(self, ranker: Ranker, allowed_mask: Mask) -> None:
        """Replace each marked video with the frame that the user saw.

        That is a hit's own frame, or else the best for `ranker`, preferably in `allowed_mask`.
        """
        for slots in (self.relevant_slots, self.irrelevant_slots):
            for index, video_slot in enumerate(slots.tolist()):
                frame_slots = self._frames.expand_slots([video_slot])
                if len(frame_slots) == 1:
                    continue
                if (time := self._time_by_slot[video_slot]) is not None:
                    slots[index] = self._frames.find_nearest_frame(video_slot, time)
                else:
                    scores = ranker.score_slots(frame_slots).scores
                    slots[index] = frame_slots[np.lexsort((-scores, ~allowed_mask[frame_slots]))[0]]
                self._path_by_slot[int(slots[index])] = self._path_by_slot[video_slot]

    def require_indexed(self, indexed_mask: Mask, index_command: str) -> None:
        """Raise an `InputError` that names `index_command` if a marked slot is not indexed."""
        for slot, path in self._path_by_slot.items():
            if not indexed_mask[slot]:
                raise InputError(f"{path} cannot be marked until it is indexed by: {index_command}")

    def fit_model(self, ranker: Ranker) -> FeedbackModel:
        """Return a model that is fitted to the marked pictures, with the distances of `ranker`."""
        return FeedbackModel(ranker, self.relevant_slots, self.irrelevant_slots)

    def explain_scores(self, model: FeedbackModel, slots: Ids) -> list[FeedbackEvidence]:
        """Return how `model`, a result of `fit_model`, changes the score of each of `slots`."""
        marked_slots = model.marked_slots
        relevant_count = len(model.relevant_slots)
        squared_distances = model.compute_squared_distances(slots)
        adjustments = model.compute_score_adjustments(squared_distances).tolist()
        relevant_frame_slots = self._frames.expand_slots(self.relevant_slots)
        evidence = []
        for slot, adjustment, distances in zip(
            slots, adjustments, squared_distances.T, strict=True
        ):
            rows = slice(relevant_count) if adjustment > 0 else slice(relevant_count, None)
            is_marked_relevant = slot in relevant_frame_slots
            nearest_mark = None
            if len(distances[rows]) and not is_marked_relevant:
                nearest_mark = self._path_by_slot[int(marked_slots[rows][distances[rows].argmin()])]
            evidence.append(FeedbackEvidence(adjustment, is_marked_relevant, nearest_mark))
        return evidence


def _resolve_mark(session: ReadSession, mark: Path | Hit | int) -> tuple[int, Path]:
    """Return the slot and the display path of the picture `mark`: a path, a hit or an id."""
    if isinstance(mark, Hit):
        resolved = resolve_hit(session.pictures, mark)
        if isinstance(resolved, Path):
            raise InputError(f"hit is not in the library, so it cannot be marked: {mark.path}")
        return require_stored_picture(session.pictures, resolved)[0], mark.path
    if isinstance(mark, Path):
        return _require_slot(session, mark), mark
    slot, picture = require_stored_picture(session.pictures, mark)
    return slot, picture.paths[0]


def _require_slot(session: ReadSession, path: Path) -> int:
    """Return the slot of the file at `path`, or raise `InputError` if the library lacks it.

    The path is looked up first, which also works for an offline file, and then the content.
    """
    for encoded_path in encode_path_variants(path):
        if (slot := session.pictures.find_slot_by_path(encoded_path)) is not None:
            return slot
    if (slot := find_slot_by_content(path, session.pictures)) is None:
        raise InputError(f"{path} is not in the library, so it cannot be marked. Index it first.")
    return slot
