"""Read one snapshot of a library, for one encoder and one detector."""

import sqlite3
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask
from semblant.concepts.custom_concepts import build_library_taxonomy
from semblant.concepts.user_labels import LabelFile, LabelFileRule, list_label_files
from semblant.filters.syntax_tree import split_source_qualifier
from semblant.ontology.library_taxonomy import LibraryTaxonomy, UserConcepts
from semblant.ranking.calibration import load_calibration_models
from semblant.ranking.terms import CandidateBatch
from semblant.session.cache import SessionCache, Value
from semblant.session.concept_arrays import (
    ObjectCounts,
    compute_examined_mask,
    compute_merged_center_ranges,
    compute_merged_confidences,
    count_merged_objects,
)
from semblant.session.tag_corrections import TagCorrections
from semblant.session.video_frames import VideoFrames
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.catalogue_values import get_catalogue_field_kinds
from semblant.storage.custom_concepts import list_custom_concepts, merge_concept_changes
from semblant.storage.database import get_revision, has_face_database
from semblant.storage.frames import list_frame_slots
from semblant.storage.index_files import (
    get_index_file_signatures,
    list_index_file_names,
    map_index_files,
)
from semblant.storage.keywords import (
    UserConceptRow,
    has_keyword_concepts,
    list_person_names,
    list_user_concepts,
)
from semblant.storage.pictures import PictureRepository
from semblant.storage.postings import StructuredArray, dequantize_confidences
from semblant.storage.predictions import PredictionRepository
from semblant.vector_store.embeddings import StoredEmbeddings, map_embeddings
from semblant.vector_store.similarity import compute_stored_similarity
from semblant.vision.model_pair import ModelPair

if TYPE_CHECKING:
    from semblant.index.auto.quantized_index import QuantizedIndex
    from semblant.session.library_facts import FactLog
    from semblant.storage.pending_concepts import PendingConcept
    from semblant.storage.user_data import StoredCorrection

_TYPICAL_PEAK_SCORE = 11


class ReadSession:
    """Read the snapshot that `db` sees, with the embeddings and predictions of `models`.

    Sessions that share a `cache` reuse the values computed for the same database revision. With
    `ignore_user_data`, the user's labels, keywords, corrections and catalogues are excluded.

    A `concept` argument includes its descendants, and may have a source qualifier.
    """

    def __init__(
        self,
        library: Path,
        db: sqlite3.Connection,
        models: ModelPair,
        cache: SessionCache | None = None,
        *,
        ignore_user_data: bool = False,
    ) -> None:
        self.library_path = library
        self.db = db
        self.models = models
        self.ignore_user_data = ignore_user_data
        self.space = models.encoder.space
        self.pictures = PictureRepository(db, self.space)
        self.predictions = PredictionRepository(self.pictures, models.detector.name)
        self.custom_concepts = list_custom_concepts(
            db, self.pictures.space_id, self.space.dimensions
        )
        self.pending_concepts: list[PendingConcept] = []
        if USER_DATABASE.fetch_rows(db, "SELECT 1 FROM pending_lessons"):
            self._load_pending_concepts()
        self.cache = cache or SessionCache()
        self.fact_log: FactLog | None = None  # in a shard's search
        self._revision = get_revision(db)
        self._embeddings: StoredEmbeddings | None = None
        self._query_confidences: dict[str, Floats] = {}

    def _load_pending_concepts(self) -> None:
        """Apply the concepts that were taught while another process held the writer lock."""
        from semblant.storage import pending_concepts

        self.pending_concepts = pending_concepts.list_pending_concepts(self.db, self.space)
        self.predictions = pending_concepts.PendingPredictionRepository(
            self.pictures, self.models.detector.name, self.pending_concepts
        )
        changes = {each.name: each.custom_concept for each in self.pending_concepts}
        self.custom_concepts = merge_concept_changes(self.custom_concepts, changes)

    def get_cached(self, compute_value: Callable[..., Value], *args: Hashable) -> Value:
        """Return `compute_value(self, *args)`, cached until the database revision changes.

        The value must not reference this session, because the cache outlives its connection.
        """
        return self.cache.database_values.get_or_compute(
            self._revision, (compute_value, args), lambda: compute_value(self, *args)
        )

    @cached_property
    def library_taxonomy(self) -> LibraryTaxonomy:
        """The built-in taxonomy, extended with the library's custom and user concepts."""
        return self.get_cached(_build_taxonomy)

    @property
    def tagged_mask(self) -> Mask:
        """The slots that have been tagged."""
        return self.get_cached(_read_state_mask, "tagged")

    @property
    def detected_mask(self) -> Mask:
        """The slots that were tagged with the detector's results."""
        return self.get_cached(_read_state_mask, "detected")

    @property
    def inferred_mask(self) -> Mask:
        """The slots that were examined for the whole vocabulary. Empty without its calibration."""
        if "concept" in load_calibration_models(self.space):
            return self.tagged_mask
        return np.zeros_like(self.tagged_mask)

    @property
    def has_files_mask(self) -> Mask:
        """The slots whose picture has at least one file. Of a video, only the first frame does."""
        return self.get_cached(_compute_has_files_mask)

    @property
    def searchable_mask(self) -> Mask:
        """`has_files_mask`, with all frames of each video in it."""
        return self.get_cached(_compute_searchable_mask)

    @property
    def frames(self) -> VideoFrames:
        """The relation between the slots of frames and of their videos."""
        return self.get_cached(_read_video_frames, self.pictures.slot_count)

    @cached_property
    def label_rules(self) -> list[LabelFileRule]:
        """The rule of each imported label file."""
        return self.get_cached(_create_label_rules)

    @property
    def person_names(self) -> tuple[str, ...]:
        """The sorted names of the people in the pictures' metadata, and of the named faces."""
        return self.get_cached(_read_person_names)

    @cached_property
    def has_keywords(self) -> bool:
        """Whether any picture's keyword names a concept. False with `ignore_user_data`."""
        return not self.ignore_user_data and has_keyword_concepts(self.db)

    @cached_property
    def tag_corrections(self) -> TagCorrections:
        """The tags that the user added or marked wrong. Empty with `ignore_user_data`."""
        return self.get_cached(_index_tag_corrections)

    def register_query_concept(self, confidences: Floats) -> str:
        """Store `confidences`, one for each slot, as a temporary concept, and return its name.

        Only this session's `get_confidences` knows that name.
        """
        name = f"query:{len(self._query_confidences)}"
        self._query_confidences[name] = confidences
        return name

    def get_confidences(self, concept: str, slots: Ids | slice = slice(None)) -> Floats:
        """Return the confidence in `concept`, from 0 to 1, for each of `slots`."""
        if concept in self._query_confidences:
            return self._query_confidences[concept][slots]
        quantized = self.get_cached(compute_merged_confidences, *split_source_qualifier(concept))
        return dequantize_confidences(quantized[slots])

    def get_object_counts(self, concept: str) -> ObjectCounts:
        """Return each slot's object count for `concept`, and the mask of incomplete counts."""
        return self.get_cached(count_merged_objects, *split_source_qualifier(concept))

    def get_center_ranges(self, concept: str, axis: int) -> Floats:
        """Return the minimum and maximum box center of `concept` on `axis` (0 is x, 1 is y).

        The shape is (2, slots). Values are pixels, or NaN where the concept has no box.
        """
        return self.get_cached(compute_merged_center_ranges, *split_source_qualifier(concept), axis)

    def get_examined_mask(self, concept: str) -> Mask:
        """Return the mask of the slots in which a lack of evidence means `concept` is absent."""
        return self.get_cached(compute_examined_mask, *split_source_qualifier(concept))

    def get_embeddings(self) -> StoredEmbeddings:
        """Return the memory-mapped embeddings, remapping them if the slot count has changed."""
        slot_count = self.pictures.slot_count
        if self._embeddings is None or len(self._embeddings.global_embeddings) != slot_count:
            self._embeddings = map_embeddings(self.library_path, self.pictures)
        return self._embeddings

    def load_vector_index(self) -> "QuantizedIndex | None":
        """Return the cached vector index, or None if the library is too small to have one.

        If any of its files are missing or corrupt, the index covers fewer slots.
        """
        names = list_index_file_names(self.db, self.pictures.space_id)
        return self.cache.vector_indexes.get_or_compute(
            get_index_file_signatures(self.library_path, names),
            None,
            partial(_load_quantized_index, self.library_path, names),
        )

    def get_hub_scores(self) -> Floats:
        """Return how much each slot resembles captions in general: see `ranking.hubness`."""
        return self.get_cached(_read_hub_scores)

    def create_candidate_batch(self, slots: Ids) -> CandidateBatch:
        """Return a batch that lazily computes the ranking inputs of `slots`."""
        return CandidateBatch(
            partial(compute_stored_similarity, self.get_embeddings(), slots),
            partial(self.get_confidences, slots=slots),
            lambda: self.get_cached(_read_peak_scores).take(slots),
            lambda: self.get_hub_scores().take(slots),
            load_calibration_models(self.space),
        )


def _load_quantized_index(library: Path, names: tuple[str, ...]) -> "QuantizedIndex | None":
    """Load the index from the files `names`. Its module is imported only if there are any."""
    if not names:
        return None
    from semblant.index.auto.quantized_index import QuantizedIndex

    return QuantizedIndex.from_parts(map_index_files(library, names))


def _read_peak_scores(session: ReadSession) -> Floats:
    """Return each slot's peak score, or a typical one if it is not tagged."""
    peak_scores = PredictionRepository.decode_peak_scores(session.get_cached(_read_tagging_states))
    return np.nan_to_num(peak_scores, nan=_TYPICAL_PEAK_SCORE)


def _read_hub_scores(session: ReadSession) -> Floats:
    return PredictionRepository.decode_hub_scores(session.get_cached(_read_tagging_states))


def _build_taxonomy(session: ReadSession) -> LibraryTaxonomy:
    """Return the taxonomy with the custom concepts and, unless ignored, the user's concepts."""
    label_files = session.get_cached(_read_label_files)
    user_concepts = None
    if not session.ignore_user_data:
        labelled_concepts = set()
        spellings = set()
        boxed_concepts = set()
        for label_file in label_files:
            for label_class in label_file.classes:
                labelled_concepts.add(label_class.concept)
                spellings.add((label_class.name, label_class.concept))
                if label_file.has_boxes:
                    boxed_concepts.add(label_class.concept)
        corrections, corrected_concepts = session.get_cached(_read_corrections)
        concept_rows = (*corrected_concepts, *list_user_concepts(session.db))
        if session.cache.vocabulary:
            concept_rows += session.cache.vocabulary.concepts
        user_concepts = UserConcepts(
            sorted({row[0]: row for row in concept_rows}.values()),
            labelled_concepts,
            spellings,
            boxed_concepts,
            get_catalogue_field_kinds(session.db),
            session.person_names,
            {correction.concept for correction in corrections if not correction.is_present},
        )
    detector_name = session.models.detector.name
    return build_library_taxonomy(session.custom_concepts, detector_name, user_concepts)


def _read_corrections(
    session: ReadSession,
) -> "tuple[list[StoredCorrection], list[UserConceptRow]]":
    """Return the tag corrections, and the user concepts that they define."""
    db = session.db
    if session.ignore_user_data or not USER_DATABASE.is_attached(db):
        return [], []
    from semblant.storage.user_data import list_corrected_user_concepts, list_stored_corrections

    return list_stored_corrections(db, session.pictures.space_id), list_corrected_user_concepts(db)


def _index_tag_corrections(session: ReadSession) -> TagCorrections:
    corrections, _ = session.get_cached(_read_corrections)
    return TagCorrections(
        corrections,
        session.library_taxonomy.taxonomy,
        session.frames,
        session.pictures.slot_count,
    )


def _read_person_names(session: ReadSession) -> tuple[str, ...]:
    if session.cache.vocabulary:
        return session.cache.vocabulary.person_names
    names = list_person_names(session.db)
    if not has_face_database(session.db):
        return names
    from semblant.storage.faces import list_face_names

    return tuple(sorted({*names, *list_face_names(session.db)}))


def _read_label_files(session: ReadSession) -> list[LabelFile]:
    return [] if session.ignore_user_data else list_label_files(session.db)


def _create_label_rules(session: ReadSession) -> list[LabelFileRule]:
    return [
        LabelFileRule(file, session.library_taxonomy)
        for file in session.get_cached(_read_label_files)
    ]


def _read_tagging_states(session: ReadSession) -> StructuredArray:
    return session.predictions.get_tagging_states()


def _read_state_mask(session: ReadSession, field: str) -> Mask:
    """Return a contiguous copy of the boolean `field` of each slot's tagging state."""
    mask: Mask = session.get_cached(_read_tagging_states)[field].copy()
    return mask


def _read_video_frames(session: ReadSession, slot_count: int) -> VideoFrames:
    return VideoFrames(list_frame_slots(session.db, session.pictures.space_id), slot_count)


def _compute_searchable_mask(session: ReadSession) -> Mask:
    return session.frames.copy_to_frames(session.has_files_mask)


def _compute_has_files_mask(session: ReadSession) -> Mask:
    has_files = np.ones(session.pictures.slot_count, bool)
    has_files[session.pictures.list_slots_without_files()] = False
    return has_files
