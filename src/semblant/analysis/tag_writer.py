"""Keeps the stored concept predictions up to date with the embeddings and detections."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from semblant.common.batching import iterate_batches
from semblant.concepts.tagging import ConceptTagger, compute_tagging_version
from semblant.datatypes.predictions import EMPTY_PACKED_TAGS, PackedTags
from semblant.execution.threads import commit_periodically
from semblant.progress import OnProgress, Progress, log_duration
from semblant.session.read_session import ReadSession
from semblant.storage.detections import get_detections

_TAGGING_BATCH_SIZE = 64
_RETAGGING_STEP_SIZE = 512  # slots between two progress reports
_MAX_SLOTS_PER_WRITE = 8192  # each write rewrites the postings of all concepts that occur

_logger = logging.getLogger(__name__)


class TagWriter:
    """Derives tags from stored embeddings and detections, without opening a picture."""

    def __init__(self, session: ReadSession, progress: OnProgress) -> None:
        self._session = session
        self._progress = progress
        self._pending_tags: dict[int, PackedTags] = {}

    def update_stale_tags(self) -> None:
        """Tag the slots that are untagged, or that another version of the tagger tagged.

        Searches use the old predictions until they are replaced.
        """
        predictions = self._session.predictions
        slot_count = self._session.pictures.slot_count
        version = compute_tagging_version(self._session.space)
        if predictions.tagging_version != version:
            predictions.set_tagging_progress(version, 0)
        starts = range(predictions.tagged_slot_count, slot_count, _RETAGGING_STEP_SIZE)
        with log_duration(_logger, "Updating stale tags") as counts:
            counts["pictures"] = slot_count - starts.start
            for start in commit_periodically(starts, self._session.db.commit):
                self.tag_new_slots(min(start + _RETAGGING_STEP_SIZE, slot_count))
                self._progress(
                    Progress("Tagging", predictions.tagged_slot_count, slot_count, "pictures")
                )

    def tag_new_slots(self, end_slot: int) -> None:
        """Tag the slots from the first untagged one up to `end_slot`, and record the progress."""
        predictions = self._session.predictions
        self.write_tags(range(predictions.tagged_slot_count, end_slot))
        predictions.set_tagging_progress(predictions.tagging_version, end_slot)

    def add_computed_tags(self, tags_by_slot: Mapping[int, PackedTags]) -> None:
        """Keep tags that a worker computed, until `write_tags` is called for their slots."""
        self._pending_tags.update(tags_by_slot)

    def write_tags(self, slots: Sequence[int]) -> None:
        """Store the tags of `slots`, computing those that no worker has supplied."""
        for stored_slots in iterate_batches(slots, _MAX_SLOTS_PER_WRITE):
            missing_slots = [slot for slot in stored_slots if slot not in self._pending_tags]
            for batch in iterate_batches(missing_slots, _TAGGING_BATCH_SIZE):
                self._pending_tags.update(zip(batch, self._compute_tags(batch), strict=True))
            tags_by_slot = {slot: self._pending_tags.pop(slot) for slot in stored_slots}
            self._session.predictions.store_tags(tags_by_slot, self._tagger.concept_names)

    def _compute_tags(self, slots: Sequence[int]) -> list[PackedTags]:
        """Return each slot's tags from its stored embeddings and detections; empty if erased."""
        session = self._session
        ids, sizes = session.pictures.get_ids_and_sizes(slots)
        detections = [get_detections(session.db, session.predictions.detector_id, id) for id in ids]
        encodings = session.get_embeddings().read_encodings(np.array(slots))
        computed = self._tagger.compute_packed_tags(encodings, detections, sizes)
        return [
            EMPTY_PACKED_TAGS if slot in self._erased_slots else tags
            for slot, tags in zip(slots, computed, strict=True)
        ]

    @cached_property
    def _erased_slots(self) -> set[int]:
        return set(self._session.pictures.list_erased_slots())

    @cached_property
    def _tagger(self) -> ConceptTagger:
        session = self._session
        if session.custom_concepts:
            session.models.encoder.prepare(self._progress)
        return ConceptTagger(
            session.models.encoder, session.library_taxonomy, session.custom_concepts
        )
