"""Keeps the vector index up to date with the committed embeddings."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from semblant.index.auto.quantized_index import (
    deserialize_segment,
    serialize_quantizer,
    serialize_segment,
)
from semblant.index.auto.segment import LazySegment, Segment
from semblant.index.auto.source import VectorSource, WeightedQueries
from semblant.index.auto.updates import update_quantized_index
from semblant.progress import OnProgress, Progress, log_duration
from semblant.ranking.index_rows import build_index_rows, build_query_basis, sample_query_vectors
from semblant.session.read_session import ReadSession
from semblant.storage.index_files import (
    commit_index_files,
    delete_unused_index_files,
    list_index_file_names,
    write_index_file,
)

_MIN_INDEXED_PICTURES = 8192  # scoring fewer in full takes no longer than loading FAISS
_MAX_UNINDEXED_PICTURES = 256  # searches score these in full until they get their codes
_STAGE = "Building the index"

_logger = logging.getLogger(__name__)


class IndexWriter:
    """Updates a space's vector index from the stored embeddings, without opening a picture.

    Creating one drops references to lost index files, and deletes unreferenced files.
    """

    def __init__(self, session: ReadSession, progress: OnProgress) -> None:
        self._session = session
        self._progress = progress
        self._index = session.load_vector_index()
        self._quantizer_file_name = ""
        self._file_names_by_first_id: dict[int, str] = {}
        file_names = list_index_file_names(session.db, session.pictures.space_id)
        if self._index:
            self._quantizer_file_name = file_names[0]
            for segment, name in zip(self._index.segments, file_names[1:], strict=False):
                self._file_names_by_first_id[int(segment.first_id)] = name
        if len(self._list_file_names()) < len(file_names):
            self._commit_file_names()
        delete_unused_index_files(session.library_path, session.db)

    def update_index(self) -> None:
        """Index the new slots and commit, unless the library or the addition is too small."""
        session = self._session
        old_index = self._index
        slot_count = session.pictures.slot_count
        if slot_count < _MIN_INDEXED_PICTURES:
            return
        if old_index and slot_count - old_index.end_id <= _MAX_UNINDEXED_PICTURES:
            return
        embeddings = session.get_embeddings()
        is_present = np.ones(slot_count, bool)
        is_present[session.pictures.list_erased_slots()] = False
        if np.count_nonzero(is_present) < _MIN_INDEXED_PICTURES:
            return

        def sample_queries() -> list[WeightedQueries]:
            encoder = session.models.encoder
            encoder.prepare(self._progress)
            self._progress(Progress(_STAGE, 0, slot_count, "pictures"))
            return sample_query_vectors(embeddings, np.flatnonzero(is_present), encoder)

        source = VectorSource(
            slot_count,
            session.space.regions,
            partial(build_index_rows, embeddings),
            sample_queries,
            partial(build_query_basis, session.space),
            is_present,
        )
        with log_duration(_logger, _STAGE) as counts:
            counts["slots"] = slot_count
            self._index = update_quantized_index(old_index, source, self._write_segment)
        if not old_index or self._index.quantizer is not old_index.quantizer:
            arrays = serialize_quantizer(self._index.quantizer)
            self._quantizer_file_name, _ = write_index_file(session.library_path, arrays)
        self._commit_file_names()

    def replace_codes(self, slots: Sequence[int]) -> bool:
        """Index again from the first of `slots`, whose vectors changed, and commit.

        Return False, and keep the old codes, if `slots` are too few to be worth it.
        """
        if not self._index:
            return True
        if len(slots) <= _MAX_UNINDEXED_PICTURES:
            return False
        first_slot = min(slots)
        kept_count = sum(segment.end_id <= first_slot for segment in self._index.segments)
        session = self._session
        kept_names = self._list_file_names()[: 1 + kept_count] if kept_count else []
        commit_index_files(session.library_path, session.db, session.pictures.space_id, kept_names)
        new_session = ReadSession(session.library_path, session.db, session.models)
        IndexWriter(new_session, self._progress).update_index()
        return True

    def _write_segment(self, lazy_segment: LazySegment) -> Segment:
        """Write a segment to a new index file, record its name, and return it memory-mapped."""
        name, arrays = write_index_file(self._session.library_path, serialize_segment(lazy_segment))
        segment = deserialize_segment(arrays)
        self._file_names_by_first_id[int(segment.first_id)] = name
        if len(segment.leaf_assignments) >= _MIN_INDEXED_PICTURES:
            slot_count = self._session.pictures.slot_count
            self._progress(Progress(_STAGE, segment.end_id, slot_count, "pictures"))
        return segment

    def _list_file_names(self) -> list[str]:
        """Return the names of the quantizer's file and of the segments' files, in order."""
        if not self._index:
            return []
        first_ids = (int(segment.first_id) for segment in self._index.segments)
        return [self._quantizer_file_name, *(self._file_names_by_first_id[id] for id in first_ids)]

    def _commit_file_names(self) -> None:
        """Record the current index's file names in the database, and commit."""
        session = self._session
        file_names = self._list_file_names()
        commit_index_files(session.library_path, session.db, session.pictures.space_id, file_names)
