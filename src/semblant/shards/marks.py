"""Give every shard the vectors of the marked pictures, so that each fits the same feedback."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Mask
from semblant.datatypes.hits import Hit
from semblant.ranking.feedback import FeedbackModel, Ranker
from semblant.search.feedback_pictures import FeedbackSet
from semblant.search.feedback_ranker import MarkVectors
from semblant.search.feedback_search import prepare_feedback_ranker
from semblant.search.plan import QueryPlan
from semblant.search.query import SearchQuery
from semblant.session.picture_sources import compute_source_digest
from semblant.session.read_session import ReadSession
from semblant.shards.group import ShardGroup
from semblant.shards.owners import Owner, find_owners

Mark = Path | Hit | int


class ShardMarks(NamedTuple):
    """The marks of the pictures that one shard holds."""

    relevant: list[Mark]
    irrelevant: list[Mark]


class MarkedPicture(NamedTuple):
    """A marked picture, or the marked frame of a video."""

    id: int
    is_relevant: bool
    path: Path
    embedding: Floats
    features: Floats


class SuppliedFeedbackSet(FeedbackSet):
    """The feedback of `marks` from all shards. Its slots are those of the shard's own marks."""

    def __init__(self, session: ReadSession, marks: list[MarkedPicture]) -> None:
        super().__init__(session, (), ())
        marks = sorted(marks, key=lambda mark: (not mark.is_relevant, mark.id))
        self._relevant_count = sum(mark.is_relevant for mark in marks)
        self._mark_slots = np.arange(-len(marks), 0)
        self._path_by_slot = {slot: mark.path for slot, mark in enumerate(marks, -len(marks))}
        self.mark_vectors = MarkVectors(
            np.array([mark.embedding for mark in marks]),
            np.array([mark.features for mark in marks]),
        )
        self.relevant_slots, self.irrelevant_slots = (
            _find_own_slots(session, some_marks)
            for some_marks in (marks[: self._relevant_count], marks[self._relevant_count :])
        )

    @property
    def has_relevant_marks(self) -> bool:
        return self._relevant_count > 0

    def select_frames(self, ranker: Ranker, allowed_mask: Mask) -> None:
        """Do nothing, because the shards of the marked videos have selected their frames."""

    def fit_model(self, ranker: Ranker) -> FeedbackModel:
        relevant_slots, irrelevant_slots = np.split(self._mark_slots, [self._relevant_count])
        return FeedbackModel(ranker, relevant_slots, irrelevant_slots)


def assign_marks(group: ShardGroup, query: SearchQuery) -> dict[int, ShardMarks]:
    """Return the marks of `query` by shard. One that no shard has goes to shard 0, to be rejected.

    Raise ClusterError if a missing shard may have it.
    """
    marks = [*query.relevant, *query.irrelevant]
    keys = [bytes.fromhex(mark.digest) if isinstance(mark, Hit) else mark for mark in marks]
    owners = find_owners(group, keys)
    marks_by_shard: dict[int, ShardMarks] = defaultdict(lambda: ShardMarks([], []))
    for position, (mark, owner) in enumerate(zip(marks, owners, strict=True)):
        if isinstance(mark, Path) and not owner and (owner := _find_owner_of_content(group, mark)):
            mark = owner.picture_id
        if not owner:
            group.require_all_shards()
        relevant, irrelevant = marks_by_shard[owner.shard_index if owner else 0]
        (relevant if position < len(query.relevant) else irrelevant).append(mark)
    return dict(marks_by_shard)


def read_marked_pictures(session: ReadSession, plan: QueryPlan) -> list[MarkedPicture]:
    """Return the marks of `plan`, whose feedback has only the pictures of this shard."""
    ranker = prepare_feedback_ranker(session, plan)
    feedback = plan.feedback
    assert feedback
    slots = np.r_[feedback.relevant_slots, feedback.irrelevant_slots]
    picture_ids, _ = session.pictures.get_ids_and_sizes(slots.tolist())
    vectors = ranker.read_mark_vectors(slots)
    return [
        MarkedPicture(
            picture_ids[index],
            index < len(feedback.relevant_slots),
            feedback.get_path(slot),
            vectors.embeddings[index],
            vectors.features[index],
        )
        for index, slot in enumerate(slots.tolist())
    ]


def _find_owner_of_content(group: ShardGroup, path: Path) -> Owner | None:
    (owner,) = find_owners(group, [compute_source_digest(path) or b""])
    return owner


def _find_own_slots(session: ReadSession, marks: list[MarkedPicture]) -> np.ndarray:
    slots_by_id = session.pictures.get_slots_by_picture_id([mark.id for mark in marks])
    return np.array(sorted(slots_by_id.values()), np.int64)
