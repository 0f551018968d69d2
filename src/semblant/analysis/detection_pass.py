"""Object detection, as an analyzer and the task that stores its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from semblant.analysis.batch_analyzer import BatchAnalyzer, DetectionResult
from semblant.analysis.executors import Executors
from semblant.analysis.runner import AnalysisTask
from semblant.analysis.tag_writer import TagWriter
from semblant.common.arrays import Mask
from semblant.plugins import OBJECT_ANALYZER_NAME, AnalysisInput, Analyzer
from semblant.progress import OnProgress
from semblant.storage.detections import (
    DetectionRecord,
    OnlineFile,
    find_examined_pictures,
    insert_detections,
)
from semblant.storage.drafts import DraftKind, add_drafts, delete_drafts
from semblant.vision.detector import Detector
from semblant.vision.drafts import is_draft_model


@dataclass
class ObjectAnalyzer(Analyzer[DetectionResult]):
    """Run `detector`. With `tagger`, also compute the tags, which the writer otherwise does."""

    detector: Detector
    tagger: BatchAnalyzer | None

    def __post_init__(self) -> None:
        self.name = OBJECT_ANALYZER_NAME
        self.version = f"{self.detector.name.model} {self.detector.name.revision}"
        self.input_size = self.detector.side

    def prepare(self, progress: OnProgress) -> None:
        self.detector.prepare(progress)

    def analyze_batch(self, inputs: Sequence[AnalysisInput]) -> list[DetectionResult]:
        """Return each picture's detections, with its tags if there is a `tagger`."""
        records = [
            DetectionRecord.from_detections(self.detector.detect(picture.image, bulk=True))
            for picture in inputs
            if picture.image
        ]
        if self.tagger:
            results = self.tagger.tag_detections(
                records,
                [picture.dependencies["embedding"] for picture in inputs],
                [(picture.width, picture.height) for picture in inputs],
            )
        else:
            results = [DetectionResult(record, tags=None) for record in records]
        return [result._replace(is_draft=is_draft_model(self.detector)) for result in results]


class DetectionTask(AnalysisTask):
    """Store detections and the tags that follow from them, except for slots in `is_skipped`.

    The table `detections` is its own version record: it keeps the results of every detector.
    """

    stage = "Finding objects"
    skip_reason = "not examined for objects"

    def __init__(
        self,
        executors: Executors,
        tag_writer: TagWriter,
        is_skipped: Mask,
        draft_slots: Sequence[int],
    ) -> None:
        """`draft_slots` have detections from the draft detector, which are to be replaced."""
        self._session = session = executors.session
        self._report = executors.report
        self._tag_writer = tag_writer
        self._is_skipped = is_skipped
        self._draft_slots = draft_slots
        self._untagged_slots: list[int] = []
        # One writer could not compute tags as fast as a cluster detects.
        tagger = BatchAnalyzer.from_session(session) if executors.cluster else None
        self.analyzer = ObjectAnalyzer(session.models.detector, tagger)

    def find_pending_slots(self) -> Mask:
        """Return the slots that the detector has yet to examine, other than the skipped ones.

        Pictures that it examined under another encoder need only their tags, so they are omitted
        here and queued for `flush_results`.
        """
        session = self._session
        is_pending: Mask = ~(
            session.predictions.get_tagging_states()["detected"] | self._is_skipped
        )
        picture_ids, _ = session.pictures.get_ids_and_sizes(np.flatnonzero(is_pending).tolist())
        examined_ids = find_examined_pictures(
            session.db, session.predictions.detector_id, picture_ids
        )
        examined_slots = sorted(session.pictures.get_slots_by_picture_id([*examined_ids]).values())
        self._untagged_slots += examined_slots
        is_pending[examined_slots] = False
        is_pending[self._draft_slots] = True
        return is_pending

    def load_dependencies(self, slots: Sequence[int]) -> list[Mapping[str, Any]]:
        """Return {"embedding": its stored record} for each of `slots`, for a worker to tag it."""
        batch = self._session.get_embeddings().read_quantized_batch(np.array(slots))
        return [{"embedding": record} for record in batch.pack_records()]

    def write_result(self, file: OnlineFile, result: DetectionResult) -> None:
        """Insert the detections, queue the picture's tags for `flush_results`, and count it."""
        detector_id = self._session.predictions.detector_id
        db = self._session.db
        insert_detections(db, detector_id, {file.picture_id: result.detections})
        if result.is_draft:
            add_drafts(db, DraftKind.DETECTIONS, [file.picture_id])
        elif self._draft_slots:
            delete_drafts(db, DraftKind.DETECTIONS, [file.picture_id])
        if result.tags:
            self._tag_writer.add_computed_tags({file.slot: result.tags})
        self._untagged_slots.append(file.slot)
        self._report.examined += not file.is_later_frame

    def flush_results(self) -> None:
        """Store the tags of the queued slots, computing those that no worker supplied."""
        self._tag_writer.write_tags(self._untagged_slots)
        self._untagged_slots.clear()
