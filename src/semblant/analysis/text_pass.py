"""Text recognition, as an analyzer and the task that gates its pictures and stores its results."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from semblant.analysis.runner import AnalysisTask
from semblant.common.arrays import Floats, Ids, Mask
from semblant.common.batching import iterate_batches
from semblant.datatypes.results import Report
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME, TextLine
from semblant.ocr.gate import compute_gate_margins
from semblant.ocr.reader import INPUT_SIZE, TextReader
from semblant.ocr.repository import TextRepository
from semblant.plugins import AnalysisInput, Analyzer
from semblant.progress import OnProgress, Progress
from semblant.session.read_session import ReadSession
from semblant.storage.detections import OnlineFile
from semblant.vector_store.similarity import compute_stored_similarity

_GATE_BATCH_SIZE = 4096
_MAX_FRAMES_PER_VIDEO = 16


class TextAnalyzer(Analyzer[list[TextLine]]):
    """Read the lines of text in each picture."""

    name = TEXT_ANALYZER_NAME
    version = "1"
    input_size = INPUT_SIZE

    def __init__(self) -> None:
        self._reader = TextReader()

    def analyze_batch(self, inputs: Sequence[AnalysisInput]) -> list[list[TextLine]]:
        return [
            self._reader.read_lines(picture.image, (picture.width, picture.height))
            for picture in inputs
            if picture.image
        ]


class TextTask(AnalysisTask):
    """Read the unread pictures that pass the gate, likeliest first, and count them in `report`.

    With `reads_all`, the gate only orders them, and those that it passed over earlier are read too.
    """

    stage = "Reading text"
    skip_reason = "not examined for text"

    def __init__(
        self, session: ReadSession, reads_all: bool, report: Report, progress: OnProgress
    ) -> None:
        self.analyzer = TextAnalyzer()
        self._session = session
        self._reads_all = reads_all
        self._report = report
        self._progress = progress
        self._repository = TextRepository(session.db, session.pictures.space_id)
        self._counted_video_paths: set[bytes] = set()
        self._margins = np.zeros(session.pictures.slot_count, np.float32)

    def find_pending_slots(self) -> Mask:
        """Return the slots to read, and dequeue those that the gate passes over."""
        is_pending = np.full(len(self._margins), self._reads_all)
        if self._reads_all:
            is_pending[self._repository.list_read_slots()] = False
        else:
            is_pending[self._repository.list_unread_slots()] = True
        is_pending &= self._session.searchable_mask
        slots = np.flatnonzero(is_pending)
        for start in range(0, len(slots), _GATE_BATCH_SIZE):
            if start:
                self._progress(Progress("Looking for text", start, len(slots), "pictures"))
            batch = slots[start : start + _GATE_BATCH_SIZE]
            self._margins[batch] = self._compute_margins(batch)
        if not self._reads_all:
            is_rejected = (self._margins[slots] < 0) | self._find_excess_frames(slots)
            for rejected_slots in iterate_batches(slots[is_rejected].tolist(), _GATE_BATCH_SIZE):
                picture_ids, _ = self._session.pictures.get_ids_and_sizes(rejected_slots)
                self._repository.dequeue_pictures(picture_ids)
            is_pending[slots[is_rejected]] = False
        return is_pending

    def sort_slots(self, slots: list[int]) -> list[int]:
        return [slots[index] for index in np.argsort(-self._margins[slots], kind="stable")]

    def load_dependencies(self, slots: Sequence[int]) -> list[Mapping[str, Any]]:
        return [{} for _ in slots]

    def write_result(self, file: OnlineFile, result: list[TextLine]) -> None:
        self._repository.store_lines(file.picture_id, result)
        if file.time is not None:
            if file.path in self._counted_video_paths:
                return
            self._counted_video_paths.add(file.path)
        picture_counts = self._report.analyzed
        picture_counts[TEXT_ANALYZER_NAME] = picture_counts.get(TEXT_ANALYZER_NAME, 0) + 1

    def _find_excess_frames(self, slots: Ids) -> Mask:
        """Return a mask over `slots` of the frames that are not among their video's likeliest."""
        video_slots = self._session.frames.get_video_slots(slots)
        order = np.lexsort((-self._margins[slots], video_slots))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(slots)) - np.searchsorted(video_slots, video_slots[order])
        return ranks >= _MAX_FRAMES_PER_VIDEO

    def _compute_margins(self, slots: Ids) -> Floats:
        """Return a score for each of `slots`, which is negative if it need not be read."""
        session = self._session
        _, sizes = session.pictures.get_ids_and_sizes(slots.tolist())
        compute_similarity = partial(compute_stored_similarity, session.get_embeddings(), slots)
        return compute_gate_margins(session.space, compute_similarity, sizes)
